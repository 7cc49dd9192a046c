"""The Python package: its containers, its files, its errors, and its docs."""

import array
import copy
import doctest
import importlib
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime, timedelta
from functools import partial

import nigh
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from servers import ROOT, built, nigh_server

IDS = [n * 7919 % 30011 * 10**9 - 9 for n in range(20_000)]
TEXTS = [str(n) for n in IDS]
NOON, HOUR = datetime(2026, 1, 2, 12, tzinfo=UTC), timedelta(hours=1)


def with_nulls(values):
    return [each for value in values for each in (None, value)]


def chunked(column):
    return pa.chunked_array([column[:0], column[:7], column[7:9000], column[9000:]])


CONTAINERS = {
    "ints": lambda: IDS,
    "mixed objects": lambda: with_nulls(
        (n, str(n), b"%d" % n, np.int64(n), bytearray(b"%d" % n))[n // 10**9 % 5] for n in IDS
    ),
    "generator": lambda: (text for text in TEXTS),
    "array": lambda: array.array("q", IDS),
    "numpy": lambda: np.array(IDS),
    "numpy strided": lambda: np.repeat(IDS[::-1], 2)[::-2],
    "numpy big-endian": lambda: np.array(IDS, ">i8"),
    "numpy masked": lambda: np.ma.masked_equal([each for n in IDS for each in (5, n)], 5),
    "numpy bytes": lambda: np.array(TEXTS, "S"),
    "numpy str": lambda: np.array(TEXTS),
    "numpy StringDType": lambda: np.array(TEXTS, np.dtypes.StringDType()),
    "pandas": lambda: pd.Series(IDS),
    "pandas Int64": lambda: pd.Series(with_nulls(IDS), dtype="Int64"),
    "pandas str": lambda: pd.Series(with_nulls(TEXTS)),
    "pandas objects": lambda: pd.Series([np.nan, *IDS[:5], pd.NA, *TEXTS[5:]], dtype=object),
    "pandas category": lambda: pd.Categorical(with_nulls(TEXTS)),
    "pandas index": lambda: pd.Index(TEXTS),
    "polars": lambda: pl.Series([1, *with_nulls(IDS)])[1:],
    "polars views": lambda: pl.concat([pl.Series(with_nulls(TEXTS[:99])), pl.Series(TEXTS[99:])]),
    "polars categorical": lambda: pl.Series(with_nulls(TEXTS), dtype=pl.Categorical),
    "arrow sliced": lambda: pa.array(["x", None, "y", *with_nulls(TEXTS)])[3:],
    "arrow large": lambda: chunked(pa.array(TEXTS, pa.large_binary())),
    "arrow views": lambda: chunked(pa.array(with_nulls(TEXTS), pa.string_view())),
    "arrow coded": lambda: chunked(pa.array(with_nulls(IDS)).dictionary_encode("encode")),
}


def filled(sketch, *columns, **options):
    sketch.update(*columns, **options)
    return sketch


def shell(words, folder, text=None):
    command = [built("NIGH_BIN"), *words.split()]
    return subprocess.run(
        command, cwd=folder, input=text, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_sketch_and_answers(container):
    for new in [nigh.CountMin, nigh.HyperLogLog]:
        assert filled(new(), CONTAINERS[container]()).to_bytes() == filled(new(), TEXTS).to_bytes()
    found = filled(nigh.Bloom(30_000, 1e-9), IDS[::2]).contains_many(CONTAINERS[container]())
    assert sum(found) == len(IDS) // 2 and len(found) == sum(1 for _ in CONTAINERS[container]())


@pytest.mark.parametrize("layout", ["native", "redis"])
def test_single_adds_give_what_a_column_does(layout):
    filters = [partial(new, 30_000) for new in [nigh.Bloom, nigh.ScalableBloom, nigh.Cuckoo]]
    kinds = [
        partial(new, layout=layout)
        for new in [*filters, nigh.HyperLogLog, nigh.CountMin, nigh.TopK, nigh.TDigest]
    ]
    for new in [*kinds, nigh.Theta, partial(nigh.CountingBloom, 30_000)]:
        singly = new()
        for item in IDS:
            singly.add(item)
        assert singly.to_bytes() == filled(new(), np.array(IDS)).to_bytes()


def test_every_stored_kind_loads_copies_and_pickles(tmp_path):
    kinds = set()
    for file in (ROOT / "crates/nigh/tests/fixtures").glob("*.nigh"):
        sketch = nigh.load(file)
        sketch.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == file.read_bytes()
        for twin in [pickle.loads(pickle.dumps(sketch)), copy.copy(sketch), copy.deepcopy(sketch)]:
            assert twin == sketch != 5 and type(twin) is type(sketch) and twin is not sketch
        assert repr(sketch).startswith(f"<nigh.{type(sketch).__name__} ")
        kinds.add(type(sketch).__name__)
    assert kinds == {it.__name__ for it in nigh.Stored._classes.values()}


@pytest.mark.parametrize("layout", ["native", "redis"])
def test_numbers_from_any_container_give_one_digest(layout):
    values = [float(n % 997) for n in IDS]
    columns = [
        np.array(values, "f4"),
        np.array(values, "u2"),
        pl.Series(with_nulls(values)),
        pd.Series(with_nulls(values)),
    ]
    digest = filled(nigh.TDigest(layout=layout), values)
    assert all(filled(nigh.TDigest(layout=layout), column) == digest for column in columns)
    assert digest.quantile(0.5) == pytest.approx(np.median(values), abs=10) and digest.max() == 996
    cuckoo = filled(nigh.Cuckoo(100, layout=layout), ["a", "a"])
    assert (cuckoo.remove("a"), cuckoo.count("a")) == (True, 1)


def test_answers_mask_a_data_frame():
    rows = {"id": ["a", None, "b", "c"] * 30}
    found = filled(nigh.Bloom(9, 1e-6), ["b"]).contains_many(pl.Series(rows["id"]))
    assert pl.DataFrame(rows).filter(pl.Series(found))["id"].to_list() == ["b"] * 30
    assert list(pd.DataFrame(rows)[found.to_numpy()]["id"]) == ["b"] * 30
    assert pa.table(rows).filter(pa.array(found)).num_rows == np.asarray(found).sum() == 30
    values = nigh.Bloomier(["a", "b"], np.array([0, 7]), error=1e-9).get_many(["b", "z", None, "a"])
    assert (
        pa.array(values).to_pylist()
        == values.to_numpy().tolist()
        == list(values)
        == [7, None, None, 0]
    )


def test_uuids_tuples_and_large_integers_have_their_text():
    ids = [uuid.UUID(int=n) for n in range(9)]
    assert filled(nigh.TopK(), pa.array([it.bytes for it in ids], pa.uuid())) == filled(
        nigh.TopK(), map(str, ids)
    )
    top = filled(nigh.TopK(), [("a", 1), ("a", None), 2**70, np.uint64(2**64 - 1), b"\xff"]).top()
    assert {it.item for it in top} == {"a\t1", str(2**70), str(2**64 - 1), b"\xff"}


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "cast", lambda: nigh.Bloom(9).add(1.5)),
        (TypeError, "datetime", lambda: nigh.Bloom(9).add(NOON)),
        (TypeError, "cast", lambda: nigh.Theta().update(np.array([0.5]))),
        (TypeError, "2\\^53", lambda: nigh.Theta().update(pd.Series([2**60, None]))),
        (TypeError, "list", lambda: nigh.Theta().add(["a"])),
        (TypeError, "bool", lambda: nigh.TDigest().add(True)),
        (TypeError, "window", lambda: nigh.group_by([1], [1], nigh.Theta(), time=NOON)),
        (ValueError, "error does not apply", lambda: nigh.HyperLogLog(0.1, layout="redis")),
        (TypeError, "cast", lambda: nigh.Theta().update(pa.array([NOON]))),
        (TypeError, "list", lambda: nigh.Theta().update("abc")),
        (TypeError, "list", lambda: nigh.Bloom(9).contains_many(b"abc")),
        (TypeError, "columns", lambda: nigh.Theta().update(pl.DataFrame({"a": [1]}))),
        (TypeError, "columns", lambda: nigh.Theta().update(pd.DataFrame({"a": [1]}))),
        (TypeError, "dimension", lambda: nigh.Theta().update(np.ones((2, 2), int))),
        (TypeError, "numbers", lambda: nigh.TDigest().update(pl.Series(["1"]))),
        (TypeError, "timedelta", lambda: nigh.RecentFilter(9, 0.1, 60)),
        (ValueError, "finite", lambda: nigh.TDigest().update(np.array([np.nan]))),
        (ValueError, "quantile", lambda: nigh.TDigest().quantile(99)),
        (ValueError, "whole", lambda: nigh.Bloom(-1)),
        (ValueError, "whole", lambda: nigh.TopK().update(["a"], [0.5])),
        (ValueError, "lengths", lambda: nigh.TopK().update(iter("ab"), [1])),
        (ValueError, "layout", lambda: nigh.TopK(layout="other")),
        (ValueError, "span", lambda: nigh.Windowed(nigh.Theta(), timedelta())),
        (nigh.MismatchError, "capacity: 9 and 9999", lambda: nigh.Bloom(9) | nigh.Bloom(9999)),
        (nigh.MismatchError, "Theta", lambda: nigh.Theta.from_bytes(nigh.TopK().to_bytes())),
        (nigh.FullError, "", lambda: nigh.Cuckoo(9).update(range(9999))),
        (nigh.CorruptError, "cut off", lambda: nigh.from_bytes(nigh.Theta().to_bytes()[:-1])),
        (MemoryError, "", lambda: nigh.Bloom(10**14)),
        (MemoryError, "", lambda: nigh.from_bytes(nigh.Bloom(4 * 10**8).to_bytes())),
        (MemoryError, "", lambda: nigh.from_bytes(nigh.Bloom(10**6).to_bytes(), max_bytes=999)),
    ],
)
def test_bad_input_gets_a_clear_error(error, words, call):
    with pytest.raises(error, match=words or None):
        call()


def test_a_batch_that_fails_leaves_a_start_of_its_items():
    counts = nigh.CountMin()
    with pytest.raises(TypeError):
        counts.update([*TEXTS, 0.5])
    assert 0 < (kept := counts.info()["items"]) < len(TEXTS)
    assert counts == filled(nigh.CountMin(), TEXTS[:kept])


def test_windows_take_a_time_or_a_column_of_them():
    times = [NOON + n * HOUR / 2000 for n in range(len(IDS))]
    singly = nigh.Windowed(nigh.CountMin(), HOUR)
    for item, time in zip(IDS, times, strict=True):
        singly.add(item, time)
    naive = np.array([time.replace(tzinfo=None) for time in times], "datetime64[us]")
    for column in [times, naive, pd.Series(times), pl.Series(times), pa.array(times)]:
        assert filled(nigh.Windowed(nigh.CountMin(), HOUR), IDS, column, timezone="UTC") == singly
    assert singly.merged(times[-1], last=HOUR / 2).info()["items"] == 1166
    assert (singly.time, singly.window, singly.merged().info()["items"]) == (times[-1], HOUR, 0)
    seen = nigh.RecentFilter(9, 1e-6, HOUR)
    assert seen.add_many(["a"] * 3, [NOON, NOON + HOUR, NOON + 3 * HOUR]) == [True, False, True]


def test_groups_share_their_file_with_the_shell(tmp_path):
    table = pl.DataFrame(
        {"day": [n % 3 for n in range(len(IDS))], "land": ["DE", None] * 10_000, "id": IDS}
    )
    table.write_csv(tmp_path / "t.csv")
    by = ["day", "land"]
    for keys, names in [(table["day"], None), ([table[name] for name in by], by)]:
        groups = nigh.group_by(keys, table["id"], nigh.HyperLogLog(), by=names)
        shell(f"distinct -c id --by {','.join(groups.by)} --save g.nigh t.csv", tmp_path)
        assert nigh.load(tmp_path / "g.nigh") == groups == groups | groups
    assert list(groups) == [(day, land) for day in "012" for land in ["DE", None]]
    assert (9, "DE") not in groups
    groups.save(tmp_path / "mine.nigh")
    assert shell("distinct --load mine.nigh", tmp_path).startswith(
        f"0\tDE\t{len(groups[0, 'DE'])}\t"
    )


def test_threads_that_share_sketches_get_right_answers():
    counts, other, column = nigh.CountMin(), nigh.CountMin(), np.array(IDS)

    def work():
        for _ in range(5):
            counts.update(column)
            counts.update(IDS)
            counts.add("one")
            assert (counts | other).count("one") >= 1 and (other | counts) != other

    threads = [threading.Thread(target=work) for _ in range(4)]
    for action in [threading.Thread.start, threading.Thread.join]:
        list(map(action, threads))
    assert counts == filled(nigh.CountMin(), [*IDS, "one"], [40] * len(IDS) + [20])


def test_a_long_call_lets_other_threads_run_and_answers_ctrl_c():
    endless, counts = np.broadcast_to(np.int64(7), 10**13), nigh.CountMin()

    def interrupt():
        while counts.count(7) == 0:
            pass
        signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        counts.update(endless)
    signal.signal(signal.SIGINT, handler)


def test_it_needs_no_other_package_and_pandas_needs_no_pyarrow():
    script = """
import sys, nigh
assert not {"numpy", "pandas", "polars", "pyarrow"} & sys.modules.keys()
sys.modules["pyarrow"] = None
import pandas
top = nigh.TopK()
for dtype in ["str", "category"]:
    top.update(pandas.Series(["7", None], dtype=dtype))
top.update(pandas.Series([7, None], dtype="Int64"))
assert top.top() == [("7", 3, 3, 3)], top.top()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_dask_gives_what_one_process_does(tmp_path, monkeypatch):
    rows = range(len(IDS))
    columns = {
        "user": IDS,
        "ms": [n % 200 for n in rows],
        "day": [n % 3 for n in rows],
        "land": [f"L{n % 2}" for n in rows],
    }
    pyarrow.parquet.write_to_dataset(pa.table(columns), tmp_path, partition_cols=["day", "land"])
    monkeypatch.syspath_prepend(ROOT / "examples")
    example, folder = importlib.import_module("dask_rollup"), str(tmp_path)
    lands, alone = example.on_cluster(folder), example.summarize(example.files_of(folder), folder)
    assert lands.drop(["ms"]) == alone.drop(["ms"]) and len(lands) == 2
    for cube in [lands, alone]:
        total = nigh.rollup(cube)["ms"]
        assert nigh.quantiles(total, [0, 0.5, 0.99]).to_pylist() == [[0, 99, 197]]


def test_the_examples_in_the_docstrings_and_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["nigh", *(f"nigh.{module.name}" for module in pkgutil.iter_modules(nigh.__path__))]
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"nigh": nigh}) for name in names
    ]
    with nigh_server() as port:
        for page in ["README.md", "docs/python.md", "docs/drift.md", "docs/cubes.md"]:
            text = (ROOT / page).read_text().replace("```", "").replace("port=6379", f"port={port}")
            results.append(
                doctest.DocTestRunner().run(
                    doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
                )
            )
            assert results[-1].attempted > 3
    assert sum(result.failed for result in results) == 0


def test_the_stubs_match_the_module(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", "nigh._native"], cwd=tmp_path, check=True
    )
