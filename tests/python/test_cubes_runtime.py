"""Cubes beside Ctrl-C, limits on memory and long streams."""

import pytest
from test_package_runtime import run

START = """
import itertools, resource, signal
import nigh, numpy, pyarrow
table = pyarrow.table({"n": numpy.arange(400_000), "few": numpy.arange(400_000) % 9})
cube = nigh.aggregate(table.slice(0, 20_000), by=["n", "few"], x=("n", nigh.Theta()))
dense = nigh.HyperLogLog(0.002)
dense.update(range(10**6))
slow = pyarrow.table({"x": pyarrow.DictionaryArray.from_arrays(numpy.zeros(10**6, int), [dense.to_bytes()])})
"""


@pytest.mark.parametrize(
    "call",
    [
        "nigh.rollup(slow)",
        "nigh.estimates(slow['x'])",
        "nigh.aggregate(table, by='n', x=('n', nigh.Bloom(10**7)))",
    ],
)
def test_ctrl_c_stops_work_that_would_take_hours(call):
    script = f"""{START}
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    {call}
except KeyboardInterrupt:
    print("stopped")
"""
    assert run(script) == "stopped\n"


HUNGRY = {
    "groups": "nigh.aggregate(stream(lambda n: table['n'].to_numpy() + n * 400_000), by='n', x=('n', nigh.HyperLogLog()))",
    "cubes": "[nigh.aggregate(table, by='n', x=('n', nigh.TDigest())) for _ in range(10**4)]",
    "large cells": "nigh.aggregate(table, by='few', x=('n', nigh.Bloom(10**9)))",
    "roll-ups": "[nigh.rollup(cube, by='n') for _ in range(10**6)]",
    "answers": "[nigh.bounds(cells) for _ in range(10**6)]",
}


# Only the larger room lets a second thread start.
@pytest.mark.parametrize(
    ("name", "spare_megabytes"), [*((it, 40) for it in HUNGRY), ("groups", 300), ("cubes", 300)]
)
def test_memory_that_is_refused_is_a_memory_error(name, spare_megabytes):
    script = f"""{START}
cells = cube["x"].to_pylist()
def stream(keys):
    batches = (pyarrow.record_batch({{"n": keys(n)}}) for n in itertools.count())
    return pyarrow.RecordBatchReader.from_batches(table.select(["n"]).schema, batches)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + ({spare_megabytes} << 20),) * 2)
try:
    {HUNGRY[name]}
except MemoryError:
    print("refused")
"""
    assert run(script) == "refused\n"


def test_no_batch_of_a_stream_is_kept_for_the_key_that_it_brought():
    script = """
import nigh, pyarrow
held = []
def batches():
    for n in range(150):
        held.append(pyarrow.total_allocated_bytes())
        yield batch(n)
def batch(n):
    view = pyarrow.array([f"{n:02000}"] * 1000, pyarrow.string_view())
    codes = pyarrow.DictionaryArray.from_arrays([0] * 1000, [f"{n + m:02000}" for m in range(1000)])
    return pyarrow.record_batch({"view": view, "codes": codes})
reader = pyarrow.RecordBatchReader.from_batches(batch(0).schema, batches())
cube = nigh.aggregate(reader, by=["view", "codes"], x=("view", nigh.HyperLogLog()))
print(len(cube), max(held) < 100 << 20)
"""
    assert run(script) == "150 True\n"
