"""The Python package beside threads, forks, limits on memory, subclasses and a type checker."""

import copy
import os
import pickle
import stat
import subprocess
import sys

import nigh
import numpy as np
import pytest
from servers import ROOT
from test_package import filled


def run(script, *arguments):
    """In a process of its own, which the watchdog can end even if the interpreter is frozen."""
    command = [
        sys.executable,
        "-W",
        "ignore::DeprecationWarning",
        "-c",
        script,
        *map(str, arguments),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


MIX = """
import random, sys, threading
from datetime import timedelta
import nigh, numpy

sys.setswitchinterval(1e-4)
HOUR, LONG = timedelta(hours=1), numpy.arange(5000)
NEW = [
    lambda: nigh.Bloom(9999), lambda: nigh.CountingBloom(9999), nigh.HyperLogLog, nigh.Theta, nigh.TopK,
    lambda: nigh.CountMin(0.01), nigh.TDigest, lambda: nigh.Windowed(nigh.CountMin(0.01), HOUR),
    lambda: nigh.RecentFilter(9999, 0.01, HOUR), lambda: nigh.Bloomier({1: 2}),
    lambda: nigh.Groups(nigh.Windowed(nigh.HyperLogLog(), HOUR)),
]
pairs = [(new(), new()) for new in NEW]
rows = lambda chance: chance.choice([LONG, LONG[:2], list(range(2000)), [1, 2]])
CALLS = {
    "update": lambda it, _, column: it.update(*[column] * (1 + isinstance(it, nigh.Groups))),
    **{name: lambda it, _, column, name=name: getattr(it, name)(column)
       for name in ["add_many", "contains_many", "count_many", "get_many"]},
    **{name: lambda it, _, __, name=name: getattr(it, name)(1)
       for name in ["add", "__contains__", "count", "remove", "get", "quantile", "cdf"]},
    **{name: lambda it, _, __, name=name: getattr(it, name)()
       for name in ["copy", "empty_like", "to_bytes", "info", "top", "cardinality", "merged", "advance",
                    "trimmed_mean", "to_datasketches", "__len__", "__repr__", "__reduce__"]},
    **{name: lambda it, other, _, name=name: getattr(it, name)(other)
       for name in ["__or__", "__and__", "__sub__", "__eq__", "jaccard", "intersection_size"]},
    "merge": lambda it, other, _: it.merge(other.copy() if isinstance(it, nigh.Groups) else other.empty_like()),
}
made, failures, total = set(), [], nigh.CountMin(0.01)

def work(seed):
    chance = random.Random(seed)
    for _ in range(1500):
        pair = chance.choice(pairs[:1] if int(sys.argv[1]) == 0 else pairs)
        it, other = chance.choice(pair), chance.choice(pair)
        name = chance.choice([name for name in CALLS if hasattr(it, name)])
        name = "copy" if (name, type(it)) == ("empty_like", nigh.Bloomier) else name
        name = "to_bytes" if (name, type(it)) == ("to_datasketches", nigh.HyperLogLog) else name
        CALLS[name](it, other, rows(chance) if not isinstance(it, nigh.Groups) else [1, 2] * 600)
        total.add(0)
        total.update(LONG[1:1100])
        made.add(name)

threading.excepthook = failures.append
threads = [threading.Thread(target=work, args=[int(sys.argv[1]) * 10 + n]) for n in range(4)]
for action in [threading.Thread.start, threading.Thread.join]:
    list(map(action, threads))
expected = nigh.CountMin(0.01)
expected.update(LONG[:1100], [6000] * 1100)
assert not failures and total == expected, failures
assert int(sys.argv[1]) == 0 or made == CALLS.keys()
"""


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_mix_of_all_calls_on_several_threads_ends_and_loses_nothing(seed):
    run(MIX, seed)


def test_a_child_that_is_forked_during_an_update_can_use_the_sketch():
    script = """
import os, signal, threading
import nigh, numpy
counts, column = nigh.CountMin(), numpy.arange(1_000_000)
def work():
    while True:
        counts.update(column)
threading.Thread(target=work, daemon=True).start()
while counts.count(7) == 0:
    pass
for _ in range(20):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        counts.update(column[:5000])
        os._exit(0 if counts.count(7) > 1 else 1)
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""
    run(script)


HUNGRY = {
    "large groups": "nigh.group_by(range(100_000), range(100_000), nigh.CountMin())",
    "small groups": "nigh.group_by(range(10**8), range(10**8), nigh.HyperLogLog())",
    "copies of groups": "[groups.copy() for _ in range(10**6)]",
    "files of groups": "[nigh.from_bytes(groups.to_bytes()) for _ in range(10**6)]",
    "keys": "[list(groups) for _ in range(10**6)]",
    "to_bytes": "[dense.to_bytes() for _ in range(10**6)]",
    "copies": "[top | top for _ in range(10**6)]",
    "bloomier": "nigh.Bloomier(range(10**8))",
    "map": "nigh.Bloomier(range(10**8), range(10**8))",
    "count_many": "nigh.CountMin().count_many(range(10**8))",
    "long items": "nigh.TopK().update(str(n) * 10**6 for n in range(10**4))",
}


@pytest.mark.parametrize("spare_megabytes", [30, 75])
@pytest.mark.parametrize("name", HUNGRY)
def test_memory_that_is_refused_is_a_memory_error(name, spare_megabytes):
    script = f"""
import resource, nigh
dense, top = nigh.Bloom(10**6, 1e-9), nigh.TopK(2000)
dense.update(range(10**6))
top.update(range(10**5))
groups = nigh.group_by(range(30_000), range(30_000), nigh.Theta())
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + ({spare_megabytes} << 20),) * 2)
try:
    {HUNGRY[name]}
except MemoryError:
    print("refused", 7 in dense)
"""
    assert run(script) == "refused True\n"


def test_an_array_is_read_from_copies_that_no_other_thread_can_write_to():
    values = np.zeros(2000, int)

    def weights():
        # By now the items' first piece has been taken.
        values[:] = 1
        yield from [1] * len(values)

    assert filled(nigh.CountMin(), values, weights()).count_many([0, 1]) == [2000, 0]


def test_a_cuckoo_filter_that_fills_has_no_row_after_the_refused_one():
    singly, whole = nigh.Cuckoo(100), nigh.Cuckoo(100)
    for fill in [lambda: [singly.add(n) for n in range(9999)], lambda: whole.update(range(9999))]:
        with pytest.raises(nigh.FullError):
            fill()
    assert whole == singly


class Labelled(nigh.HyperLogLog):
    __slots__ = ("__dict__", "owner")

    def __init__(self, labels):
        super().__init__()
        self.labels, self.owner = labels, "ada"


class LabelledGroups(nigh.Groups):
    def __init__(self, labels):
        super().__init__(nigh.Theta())
        self.labels, self.owner = labels, "ada"


@pytest.mark.parametrize("kind", [Labelled, LabelledGroups])
def test_a_subclass_keeps_its_attributes(kind):
    first = kind(["daily"])
    deep = [copy.deepcopy(first), pickle.loads(pickle.dumps(first))]
    for twin in [first.copy(), copy.copy(first), first | first, *deep]:
        assert (type(twin), twin.labels, twin.owner, twin) == (kind, ["daily"], "ada", first)
    assert all(twin.labels is not first.labels for twin in deep)


def test_pickles_of_the_last_release_open():
    sketch, groups = pickle.loads((ROOT / "tests/python/fixtures/sketches.pickle").read_bytes())
    assert sketch == filled(nigh.HyperLogLog(), ["ada", "ben"])
    assert groups == nigh.group_by(["DE"], ["ada"], nigh.Theta())


def test_save_syncs_the_file_and_then_its_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os,
        "fsync",
        lambda it: synced.append((stat.S_ISDIR(os.fstat(it).st_mode), (tmp_path / "s").exists())),
    )
    nigh.Theta().save(tmp_path / "s")
    assert synced == [(False, False), (True, True)]


def test_mypy_finds_a_misuse_of_add(tmp_path):
    lines = [
        "import nigh",
        "nigh.Bloom(9).add('a')",
        "nigh.Bloom(9).add(['a'])",
        "nigh.Theta().add({})",
        "nigh.TDigest().add('1')",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "use.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert [line.split(":")[1] for line in done.stdout.splitlines() if ": error:" in line] == [
        "3",
        "4",
        "5",
    ]
