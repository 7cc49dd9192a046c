"""Cubes and roll-ups beside exact answers, in each library."""

import datetime as dt
import decimal
import subprocess
import uuid

import duckdb
import nigh
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from servers import built

ROWS = 150_000
HLL = nigh.HyperLogLog()
KINDS = {
    "polars": pl.from_arrow,
    "lazy": lambda table: pl.from_arrow(table).lazy(),
    "pandas": pa.Table.to_pandas,
    "pyarrow": lambda table: table,
    "batch": lambda table: table.combine_chunks().to_batches()[0],
    "stream": lambda table: table.to_reader(max_chunksize=7001),
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
}


@pytest.fixture(scope="module")
def events():
    random = np.random.default_rng(1)
    some = lambda share: random.random(ROWS) < share
    lands = np.array(["", "DE", "a\tb", *(f"land number {n}" for n in range(40))])
    return pa.table(
        {
            "day": pa.array(random.integers(0, 30, ROWS).astype("datetime64[D]")),
            "land": pa.array(lands[random.zipf(1.6, ROWS) % len(lands)], mask=some(0.02)),
            "user": pa.array(random.integers(0, 40_000, ROWS), mask=some(0.05)),
            "ms": pa.array(random.lognormal(4, 1, ROWS), mask=some(0.05)),
        }
    )


def as_polars(table):
    if isinstance(table, pd.DataFrame):
        return pl.from_pandas(table)
    return table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)


def cube_of(table, by=("day", "land")):
    return nigh.aggregate(table, by=by, users=("user", HLL), ms=("ms", nigh.TDigest()))


@pytest.mark.parametrize("kind", KINDS)
def test_a_cube_and_its_roll_ups_have_the_exact_groups_and_nearly_the_exact_answers(events, kind):
    table = KINDS[kind](events)
    cube = cube_of(table)
    assert type(cube) is (pa.Table if kind in ("stream", "duckdb") else type(table))
    assert as_polars(cube).equals(as_polars(cube_of(events)))
    for by in [["day", "land"], ["land"], ["day"], []]:
        rows, rolled = pl.from_arrow(events), as_polars(nigh.rollup(cube, by=by))
        exact = rows.group_by(by or pl.lit(0), maintain_order=True).agg(
            pl.col("user").drop_nulls().n_unique(), pl.col("ms").drop_nulls().sort()
        )
        assert rolled.select(by).equals(exact.select(by))
        assert rolled["users"].equals(cube_of(rows, by)["users"])
        assert np.allclose(nigh.estimates(rolled["users"]), exact["user"], rtol=0.03, atol=0)
        for values, found in zip(
            exact["ms"], nigh.quantiles(rolled["ms"], [0.5, 0.99]), strict=True
        ):
            for share, value in zip([0.5, 0.99], found, strict=True):
                if values.is_empty():
                    assert value is None
                else:
                    rank = values.search_sorted(value, "right")
                    assert abs(rank - share * len(values)) <= 1 + 0.002 * len(values)


@pytest.mark.parametrize(
    "sketch",
    [
        HLL,
        nigh.HyperLogLog(layout="redis"),
        nigh.HyperLogLog(layout="datasketches", items="integers"),
        nigh.Theta(0.05),
        nigh.TDigest(),
        nigh.TopK(3),
        nigh.TopK(3, layout="redis"),
        nigh.CountMin(0.01),
        nigh.Bloom(1000),
    ],
    ids=lambda it: f"{it.layout} {it.kind}",
)
def test_a_cell_is_the_sketch_of_its_rows_on_any_number_of_threads(events, sketch):
    # One group is large enough to be fed several times, while the others wait.
    rows = pl.concat([pl.from_arrow(events).filter(pl.col("land") == "DE")] * 3)
    rows = pl.concat([pl.from_arrow(events).head(500), rows, pl.from_arrow(events).tail(500)])
    assert rows.height > 2 * 65_536
    groups = nigh.group_by(rows["land"], rows["user"], sketch)
    try:
        for threads in [1, 3]:
            nigh.set_threads(threads)
            cube = nigh.aggregate(rows, by="land", cell=("user", sketch))
            assert dict(cube.iter_rows()) == {
                key: groups.get(key, sketch).to_bytes() for key in rows["land"].unique()
            }
    finally:
        nigh.set_threads(None)


def test_the_command_line_makes_the_same_cells_and_rolls_them_up_alike(events, tmp_path):
    events = events.drop_null()
    pl.from_arrow(events).write_parquet(tmp_path / "events.parquet")
    distinct = [built("NIGH_BIN"), "distinct"]
    for words in [
        "-c user --by day,land --save cube.nigh events.parquet",
        "--load cube.nigh --by Land --save lands.nigh",
    ]:
        subprocess.run(distinct + words.split(), cwd=tmp_path, check=True, capture_output=True)
    cube, (saved, lands) = (
        cube_of(events),
        [nigh.load(tmp_path / f"{it}.nigh") for it in ("cube", "lands")],
    )
    assert nigh.Groups.from_table(cube, ["day", "land"], "users") == saved
    assert nigh.Groups.from_table(cube, "land", "users") == lands == nigh.rollup(saved, "land")


NOON = dt.datetime(2026, 1, 2, 12, tzinfo=dt.UTC)
KEYS = [
    pa.array([NOON, NOON + dt.timedelta(microseconds=1)], pa.timestamp("us", "Asia/Tokyo")),
    pa.array([1, 2], pa.timestamp("ns")),
    pa.array([1, 2], pa.duration("ms")),
    pa.array([dt.date(1969, 1, 1), dt.date(2026, 1, 1)]),
    pa.array([dt.time(1), dt.time(2)], pa.time64("ns")),
    pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
    pa.array([0, -1], pa.int8()),
    pa.array([0.5, 1e300]),
    pa.array([True, False]),
    pa.array([decimal.Decimal("1.50"), decimal.Decimal("-1.50")]),
    pa.array(["", "a text too long for a view"], pa.large_string()),
    pa.array([b"\xff", b""]),
    pa.array(["b", "a"]).dictionary_encode(),
]


@pytest.mark.parametrize("kind", [it for it in KINDS if it != "duckdb"])
@pytest.mark.parametrize("keys", KEYS, ids=lambda it: str(it.type))
def test_keys_keep_their_type_and_a_null_is_a_group(keys, kind):
    rows = pa.table(
        {"key": keys.take(pa.array([1, 0, None, 0, 1, None])), "user": [1, 2, 3, 4, 1, None]}
    )
    table = KINDS[kind](rows.slice(1))
    if kind == "pandas" and pa.types.is_integer(keys.type):
        table = rows.slice(1).to_pandas(types_mapper=pd.ArrowDtype)
    cube = nigh.rollup(nigh.aggregate(table, by="key", users=("user", HLL)), by="key")
    if kind == "pandas":
        firsts = table["key"].iloc[[0, 1, 3]].reset_index(drop=True)
        pd.testing.assert_series_equal(cube["key"], firsts)
    elif kind in ("polars", "lazy"):
        found, firsts = as_polars(cube)["key"], as_polars(table)["key"][[0, 1, 3]]
        assert found.equals(firsts, check_dtypes=True)
    else:
        assert cube["key"].type == keys.type
        assert cube["key"].to_pylist() == rows["key"].take([1, 2, 4]).to_pylist()
    assert list(map(int, nigh.estimates(list(as_polars(cube)["users"])))) == [2, 1, 1]


def test_the_keys_of_each_library_s_own_types_are_kept():
    users = {"users": ("user", HLL)}
    sizes = pl.Enum(["small", "unused", "large"])
    for dtype, keys in [(sizes, ["large", "small"]), (pl.Int128, [2**100, 1])]:
        frame = pl.DataFrame({"^key$": pl.Series(keys * 2, dtype=dtype), "user": range(4)})
        for table in [frame, frame.lazy()]:
            cube = as_polars(nigh.aggregate(table, by="^key$", **users))
            assert cube.to_series().equals(frame.to_series()[:2], check_dtypes=True)
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2026-01", "2026-02"] * 2, freq="M"),
            "size": pd.Categorical(["L", "S"] * 2, ["S", "M", "L"], ordered=True),
            0: pd.Series([1, "x"] * 2, dtype=object),
            "user": [1, "1", uuid.UUID(int=1), 1.0],
        }
    )
    by = ["month", "size", 0]
    for table in [frame, frame.set_index(["month", "size"])]:
        cube = nigh.aggregate(table, by=by, **users)
        pd.testing.assert_frame_equal(cube[by], frame[by].head(2))
        assert nigh.estimates(cube["users"]).tolist() == [2, 1]

    ids = pa.array([uuid.UUID(int=n).bytes for n in (1, 2, 1)], pa.uuid())
    views = pa.array(
        ["a text too long for a view", "b", "a text too long for a view"], pa.string_view()
    )
    table = pa.table(
        {"id": ids, "view": views, "zero": [0.0, float("nan"), -0.0], "user": [1, 2, 3]}
    )
    cube = nigh.aggregate(table.to_reader(1), by=["id", "view", "zero"], **users)
    assert cube.select(["id", "view"]) == table.select(["id", "view"]).slice(0, 2)


def test_a_stream_may_change_its_dictionary_and_the_first_keeps_its_order():
    def batch(names, codes):
        keys = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), names, ordered=True)
        return pa.record_batch({"size": keys, "user": range(len(codes))})

    table = pa.Table.from_batches(
        [batch(["S", "M", "L"], [2, 0]), batch(["XL", "L"], [0, 1, None])]
    )
    cube = nigh.aggregate(table, by="size", users=("user", HLL))
    assert cube["size"].type == table["size"].type
    assert cube["size"].to_pylist() == ["L", "S", "XL", None]
    assert cube["size"].chunk(0).dictionary.to_pylist() == ["S", "M", "L", "XL"]
    assert nigh.estimates(cube["users"]).to_pylist() == [2, 1, 1, 1]


def test_keys_are_not_confused_across_columns():
    pairs = [("a", "b"), ("b", "a"), ("ab", ""), ("", "ab"), ("", None), (None, ""), (None, None)]
    frame = pl.DataFrame(pairs, ["x", "y"], orient="row")
    assert nigh.aggregate(frame, by=["x", "y"], n=("x", HLL)).drop("n").equals(frame)


@pytest.mark.parametrize("kind", [it for it in KINDS if it != "batch"])
def test_no_rows_give_no_groups_or_one_empty_total(events, kind):
    cube = as_polars(cube_of(KINDS[kind](events.slice(0, 0))))
    assert (cube.height, cube.columns) == (0, ["day", "land", "users", "ms"])
    total = cube_of(KINDS[kind](events.slice(0, 0)), by=[])
    assert as_polars(total)["users"].to_list() == [HLL.to_bytes()]


def test_lists_weights_and_durations_are_read_as_update_reads_them():
    frame = pl.DataFrame(
        {
            "land": ["DE", "NG", "DE", "NG"],
            "tags": [["a", "b"], [], ["a", None], ["c"]],
            "views": [2, 3, 5, None],
            "took": [dt.timedelta(seconds=n) for n in (1, 2, 3, 4)],
        }
    )
    cube = nigh.aggregate(
        frame,
        by="land",
        tags=nigh.Measure("tags", nigh.TopK(), weights="views"),
        ms=nigh.Measure("took", nigh.TDigest(), unit="ms"),
    )
    rows = [{"item": item, "count": n, "low": n, "high": n} for item, n in [("a", 7), ("b", 2)]]
    assert nigh.tops(cube["tags"]).to_list() == [rows, []]
    assert nigh.quantiles(cube["ms"], 1).to_list() == [3000, 4000]
    assert nigh.tops(cube["tags"].to_list()) == [rows, []]


def test_answers_are_columns_of_the_same_kind_and_null_for_a_null():
    sketch = nigh.Theta()
    sketch.update(range(5))
    cells = [sketch.to_bytes(), None]
    assert nigh.estimates(cells) == [5, None]
    assert nigh.bounds(cells) == [{"low": 5, "high": 5}, None]
    assert nigh.estimates(pl.Series("n", cells)).equals(pl.Series("n", [5, None]), check_names=True)
    assert nigh.estimates(pa.array(cells)) == pa.array([5, None])
    assert (
        nigh.estimates(pa.chunked_array([cells, cells]).dictionary_encode()).to_pylist()
        == [5, None] * 2
    )
    pd.testing.assert_series_equal(
        nigh.estimates(pd.Series(cells, ["x", "y"], name="n")),
        pd.Series([5, None], ["x", "y"], "Int64", "n"),
    )
    rolled = nigh.rollup(pl.DataFrame({"key": [1, 1, 2], "n": [None, *cells]}), by="key")
    assert rolled["n"].to_list() == cells


def test_several_columns_make_the_item_of_a_tuple():
    flights = pl.DataFrame({"line": ["UA", "UA", "A\tA", None, "UA"], "n": [1, 11, 1, 2, 1]})
    expected = nigh.TopK()
    expected.update(flights.rows())
    cube = nigh.aggregate(flights, top=(["line", "n"], nigh.TopK()))
    assert cube.rows() == [(expected.to_bytes(),)] and len(expected.top()) == 3


def test_a_pandas_cube_keeps_every_measure_however_it_was_read(events):
    cube = cube_of(events.slice(0, 1000))
    read = duckdb.connect().from_arrow(cube).df().assign(unused=None)
    rolled = nigh.rollup(read, by="land")
    assert list(rolled) == ["land", "users", "ms", "unused"]
    assert list(rolled["ms"]) == nigh.rollup(cube, by="land")["ms"].to_pylist()
    assert list(nigh.rollup(read.head(0), by="land")) == list(rolled)


def test_sketches_are_not_counted_as_items(db, tmp_path):
    cube = nigh.aggregate(SMALL, by="x", users=("key", HLL))
    cube.write_parquet(path := tmp_path / "cube.parquet")
    with pytest.raises(TypeError, match="are sketches"):
        nigh.aggregate(cube, users=("users", HLL))
    with pytest.raises(TypeError, match="are sketches"):
        nigh.HyperLogLog().update(cube["users"])
    with pytest.raises(duckdb.Error, match="are sketches"):
        db.execute("select nigh_hll(users) from read_parquet(?)", [str(path)]).fetchall()
    command = [built("NIGH_BIN"), "distinct", "-c", "users", path]
    assert b"are sketches" in subprocess.run(command, capture_output=True, check=False).stderr


def test_theta_columns_give_retention(events):
    rows = pl.from_arrow(events).filter(pl.col("user") < 3000)
    days = nigh.aggregate(rows, by="day", users=("user", nigh.Theta())).sort("day")["users"]
    sets = [set(it) for it in rows.group_by("day").agg("user").sort("day")["user"]]
    first = nigh.from_bytes(days[0])
    for combine, exact in [
        (nigh.intersect, set.__and__),
        (nigh.subtract, set.__sub__),
        (nigh.union, set.__or__),
    ]:
        counts = lambda *sides, combine=combine: nigh.estimates(combine(*sides)).to_list()
        assert counts(days, days.shift()) == [None, *map(len, map(exact, sets[1:], sets))]
        assert counts(days, days[0]) == [len(exact(it, sets[0])) for it in sets]
        assert counts(first, days) == [len(exact(sets[0], it)) for it in sets]


@pytest.mark.parametrize("library", ["pyarrow", "polars", "pandas"])
def test_groups_convert_to_a_table_and_back(library):
    groups = nigh.group_by([["a\tb", None, ""], [1, 2, None]], [1, 2, 3], HLL, by=["x", "y"])
    table = groups.to_table("users", library=library)
    assert set(as_polars(table).drop("users").rows()) == set(groups)
    assert nigh.Groups.from_table(table, ["x", "y"]) == groups


SMALL = pl.DataFrame({"key": [1, 1], "x": [1.0, 1.5], "list": [[1], [2]], "bytes": [b"a", b"b"]})
MIXED = pl.DataFrame({"cells": [HLL.to_bytes(), nigh.Theta().to_bytes()]})
HOUR = nigh.Windowed(HLL, dt.timedelta(hours=1))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nigh.aggregate(SMALL, by="kee", n=("key", HLL)), KeyError, "no column 'kee'"),
        (lambda: nigh.aggregate(SMALL, n=("x", HLL)), TypeError, 'column "x", row 1'),
        (lambda: nigh.aggregate(SMALL, by="list", n=("key", HLL)), TypeError, "explode"),
        (lambda: nigh.aggregate(SMALL, by="key", key=("key", HLL)), ValueError, "two columns"),
        (lambda: nigh.aggregate(SMALL, n=("key", nigh.HyperLogLog)), TypeError, "and a sketch"),
        (lambda: nigh.aggregate(SMALL, n=("key", HOUR)), ValueError, "no window"),
        (lambda: nigh.aggregate(SMALL, n=("key", HLL, "key")), ValueError, "no weights"),
        (lambda: nigh.aggregate(SMALL, n=("bytes", nigh.TDigest())), TypeError, "no numbers"),
        (lambda: nigh.aggregate(SMALL, n=(["key", "x"], nigh.TDigest())), TypeError, "one column"),
        (lambda: nigh.aggregate(SMALL, by=pl.col("x"), n=("key", HLL)), TypeError, "names of"),
        (
            lambda: nigh.aggregate(pl.DataFrame({"x": [None, np.nan]}), n=("x", nigh.TDigest())),
            ValueError,
            'column "x", row 1: NaN',
        ),
        (lambda: nigh.aggregate([1], n=("key", HLL)), TypeError, "found list"),
        (lambda: nigh.rollup(SMALL), nigh.CorruptError, 'column "bytes", row 0: not a nigh'),
        (lambda: nigh.rollup(SMALL.drop("bytes")), ValueError, "no binary column"),
        (lambda: nigh.rollup(MIXED), nigh.MismatchError, "row 1"),
        (lambda: nigh.estimates([HLL.to_bytes()[:-1]]), nigh.CorruptError, "row 0"),
        (lambda: nigh.estimates(SMALL["key"]), TypeError, "binary column"),
        (lambda: nigh.estimates(pl.col("users")), TypeError, "expression"),
        (lambda: nigh.quantiles(MIXED["cells"], 0.5), TypeError, "hyperloglog has no quantiles"),
        (lambda: nigh.quantiles([], 99), ValueError, "from 0 to 1"),
        (lambda: nigh.intersect(MIXED["cells"], []), ValueError, "lengths"),
        (lambda: nigh.union(pd.Series([None], [1]), pd.Series([None])), ValueError, "indexes"),
        (
            lambda: nigh.Groups.from_table(MIXED.with_row_index(), "index"),
            nigh.MismatchError,
            "kind",
        ),
    ],
)
def test_a_wrong_call_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
