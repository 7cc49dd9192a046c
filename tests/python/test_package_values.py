"""What the Python package makes of values, keys and times, and what its answers can do."""

import enum
import hashlib
import json
import pickle
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import nigh
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from test_package import HOUR, NOON, filled, shell

NAIVE = NOON.replace(tzinfo=None)


def counts(column):
    return {it.item: it.count for it in filled(nigh.TopK(), column).top()}


def visitors():
    return nigh.Windowed(nigh.HyperLogLog(), HOUR)


def test_objects_are_read_as_values_and_not_as_addresses():
    ids = pl.Series([uuid.UUID(int=n % 10) for n in range(1000)])
    assert counts(ids) == {str(uuid.UUID(int=n)): 100 for n in range(10)}
    assert counts(pl.Series([2**100, None], dtype=pl.Int128)) == {str(2**100): 1}
    assert counts(pl.Series([[2**100]], dtype=pl.List(pl.Int128))) == {str(2**100): 1}
    words = [enum.StrEnum("Land", {"DE": "de"}).DE, enum.IntEnum("Status", {"OK": 200}).OK]
    assert counts([*words, Decimal("1E+2"), np.True_, (date(2026, 1, 2), 1.0)]) == dict.fromkeys(
        ["de", "200", "100", "true", "2026-01-02\t1"], 1
    )


MONTHS = pd.Series(pd.period_range("2026-01", periods=2, freq="M"))


@pytest.mark.parametrize(
    "column",
    [MONTHS, MONTHS.astype("category"), MONTHS.astype(object), pd.Index(MONTHS), pd.cut([1, 5], 2)],
)
def test_an_extension_type_is_not_read_as_its_storage(column):
    for call in [counts, nigh.TDigest().update, lambda it: nigh.group_by(it, [1, 2], nigh.Theta())]:
        with pytest.raises(TypeError, match=r"(?i)period|interval"):
            call(column)


def test_a_filter_finds_what_a_column_gave_it():
    digest, ids = hashlib.md5(b"").digest(), pd.Series([1, 2, None, 3])
    assert digest in filled(nigh.Bloom(9), pa.array([digest], pa.binary(16)))
    for column in [ids, ids.tolist(), ids.to_numpy(), pl.Series(ids.to_numpy())]:
        seen = filled(nigh.Bloom(9, 1e-6), column)
        assert seen == filled(nigh.Bloom(9, 1e-6), ["1", "2", "3"])
        assert seen.contains_many(column) == [True, True, False, True]


def test_durations_are_numbers_only_in_a_stated_unit(tmp_path):
    column = pd.Series([timedelta(seconds=1.5), None, timedelta(microseconds=250)])
    for values in [
        column,
        column.tolist(),
        column.to_numpy(),
        list(column.to_numpy()),
        pl.Series(column),
    ]:
        assert filled(nigh.TDigest(), values, unit="ms") == filled(nigh.TDigest(), [1500, 0.25])
        with pytest.raises(TypeError, match="unit="):
            nigh.TDigest().update(values)
    column.to_frame("took").to_parquet(tmp_path / "t")
    assert shell("quantiles -q 1 -c took --unit ms t", tmp_path).endswith(
        "min\t0.25\np100\t1500\nmax\t1500\n"
    )


def test_lists_are_read_side_by_side_and_have_no_one_answer():
    tags, weights, lands = [["a", "b"], None, ["a"]], [[1, 2], [4], [8]], ["DE", "DE", None]
    for convert in [list, pl.Series, pa.array, pd.Series]:
        groups = nigh.group_by(convert(lands), convert(tags), nigh.TopK(), weights=convert(weights))
        assert [it.count_many(["a", "b"]) for it in groups.values()] == [[1, 2], [8, 0]]
        with pytest.raises(TypeError, match="lists"):
            nigh.Bloom(9).contains_many(convert(tags))
        with pytest.raises(ValueError, match="pair up"):
            nigh.TopK().update(convert(tags), convert([[1, 2, 3], [1], [1]]))


def test_a_null_key_is_a_group_that_differs_from_the_empty_text(tmp_path):
    table = pl.DataFrame({"land": ["DE", None, None, ""], "user": list("abcd")})
    for keys in [table["land"], table["land"].to_list(), table["land"].to_pandas()]:
        groups = nigh.group_by(keys, table["user"], nigh.HyperLogLog(), by="land")
        assert {key: len(it) for key, it in groups.items()} == {"": 1, "DE": 1, None: 2}
    table.write_parquet(tmp_path / "t.parquet")
    table.write_ndjson(tmp_path / "t.jsonl")
    for file in ["t.parquet", "t.jsonl"]:
        printed = shell(f"distinct -c user --by land --save g.nigh {file}", tmp_path)
        assert printed == "\t1\t1\t1\nDE\t1\t1\t1\n\\N\t2\t2\t2\n"
        assert nigh.load(tmp_path / "g.nigh") == groups
    rows = json.loads(shell("distinct --load g.nigh --json", tmp_path))
    assert [row["group"] for row in rows] == ["", "DE", None]
    pairs = nigh.group_by([[1, None], [None, "x"]], ["a", "b"], nigh.Theta(), by=["n", "t"])
    assert list(pairs) == [("1", None), (None, "x")] and len(pairs[1, None]) == 1


def test_a_group_starts_without_the_items_of_its_template():
    template = filled(nigh.HyperLogLog(0.1), ["stray"])
    groups = nigh.group_by(["DE"], ["ada"], template)
    assert groups["DE"] == filled(template.empty_like(), ["ada"]) and len(groups["DE"]) == 1


NAIVE_TIMES = [NAIVE, pd.Timestamp(NAIVE), np.datetime64(NAIVE), np.datetime64("2026-01-02T12")]
NAIVE_COLUMNS = [
    [NAIVE],
    np.array([NAIVE], "M8[m]"),
    pd.Series([NAIVE]),
    pl.Series([NAIVE]),
    pa.array([NAIVE]),
]


@pytest.mark.parametrize("time", NAIVE_TIMES + NAIVE_COLUMNS, ids=lambda it: type(it).__name__)
def test_a_naive_time_needs_its_zone(time):
    with pytest.raises(TypeError, match="timezone="):
        visitors().update(["ada"], time)
    for zone in ["America/New_York", ZoneInfo("America/New_York"), timezone(-5 * HOUR), "-05:00"]:
        window = filled(visitors(), ["ada"], time, timezone=zone)
        assert window.time == NOON + 5 * HOUR and len(window.merged(NAIVE, timezone=zone)) == 1
    for read in [
        window.merged,
        window.advance,
        lambda it: nigh.RecentFilter(9, 0.1, HOUR).contains(1, it),
    ]:
        with pytest.raises(TypeError, match="timezone="):
            read(NAIVE)


@pytest.mark.parametrize("text", ["2026-11-01T01:30", "2026-03-08T02:30"])
def test_a_local_time_that_is_no_one_instant_is_refused(text):
    with pytest.raises(ValueError, match="twice|skipped"):
        visitors().update(["ada"], np.array([text], "M8[s]"), timezone="America/New_York")


@pytest.mark.parametrize(
    "convert", [lambda it: it[0], list, np.array, pd.Series, pl.Series, pa.array]
)
def test_a_number_is_a_time_only_in_a_stated_unit(convert):
    seconds = int(NOON.timestamp())
    for unit, number in [
        ("s", seconds),
        ("s", seconds + 0.0),
        ("ms", seconds * 1000),
        ("ns", seconds * 10**9),
    ]:
        assert filled(visitors(), ["ada"], convert([number]), unit=unit).time == NOON
        with pytest.raises(TypeError, match="unit="):
            visitors().update(["ada"], convert([number]))


@pytest.mark.parametrize("place", [0, 500, 999])
def test_one_mistyped_year_does_not_empty_a_window(place):
    times = [NOON + timedelta(seconds=n) for n in range(1000)]
    times[place] = times[place].replace(year=2062)
    window, groups, singly = visitors(), nigh.Groups(visitors()), visitors()
    for fill in [
        lambda: window.update(range(1000), pl.Series(times)),
        lambda: groups.update(range(1000), range(1000), time=times),
        lambda: [singly.add(item, time) for item, time in enumerate(times)],
    ]:
        with pytest.raises(ValueError, match=r"2062-01-02T12:.*far ahead"):
            fill()
    assert len(window.merged(max(window.time, NOON))) == len(groups) == place
    assert (
        filled(visitors(), range(1000), times, max_gap=timedelta(days=20_000)).time == times[place]
    )


def test_the_clock_and_an_advance_may_jump_any_distance():
    window = filled(visitors(), ["ada"], datetime(2001, 1, 1, tzinfo=UTC))
    window.advance(datetime(2002, 1, 1, tzinfo=UTC))
    window.add("ben", datetime(2002, 1, 1, tzinfo=UTC))
    window.add("cai")
    assert len(window.merged()) == 1


def test_a_row_too_late_to_judge_is_an_error_unless_it_is_allowed():
    items, times = [n // 2 for n in range(100)], [NOON - n * HOUR / 10 for n in range(100)]
    with pytest.raises(ValueError, match="allow_late"):
        nigh.RecentFilter(99, 1e-6, HOUR).add_many(items, times)
    seen = nigh.RecentFilter(99, 1e-6, HOUR)
    assert seen.add_many(items, times, allow_late=True)[:4].tolist() == [True, False] * 2
    assert seen.dropped == 89 and seen.add("new", times[-1], allow_late=True)
    with pytest.raises(ValueError, match="allow_late"):
        seen.add("new", times[-1])


def test_answers_are_a_mask_or_a_column():
    ids = ["a", None, "b", "b"]
    found, frame, table = (
        filled(nigh.Bloom(9, 1e-6), ["b"]).contains_many(ids),
        pd.DataFrame({"id": ids}),
        pl.DataFrame({"id": ids}),
    )
    for picked in [
        frame[found],
        frame.iloc[found],
        frame.loc[found],
        frame["id"][found],
        frame[found & frame["id"].notna()],
    ]:
        assert list(picked.index) == [2, 3]
    assert list(frame[~found].index) == np.arange(4)[~found].tolist() == [0, 1]
    assert table.filter(found)["id"].to_list() == table["id"].filter(found).to_list() == ["b", "b"]
    assert pa.array(ids).filter(found).to_pylist() == ["b", "b"]
    times = filled(nigh.CountMin(), ids).count_many(ids)
    frame["found"], frame["times"] = found, times
    table = table.with_columns(found=found, times=times)
    for name, expected in [("found", [False, False, True, True]), ("times", [1, 0, 2, 2])]:
        assert frame[name].tolist() == table[name].to_list() == expected
    assert (frame["found"] == [True] * 4).tolist() == (times > 1).tolist() == found
    assert (
        isinstance(found, nigh.Answers)
        and found[2] is True
        and json.dumps(list(times)) == "[1, 0, 2, 2]"
    )
    assert pickle.loads(pickle.dumps(found)) == found != ~found


def test_answers_need_no_numpy():
    script = """
import sys
sys.modules["numpy"] = None
import nigh, polars
found = nigh.Bloom(9).add_many(["a", "a"])
assert (found, ~found) == ([True, False], [False, True])
assert polars.Series(["x", "y"]).filter(polars.Series(found)).to_list() == ["x"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_categorical_of_objects_has_their_values():
    for values in [[(1, 2), (3, 4)], [Decimal("1.5"), Decimal(2)], [2**70, 1]]:
        assert counts(pd.Series(values).astype("category")) == counts(values)
    assert counts(pd.MultiIndex.from_tuples([(1, "a")])) == {"1\ta": 1}
    keys = pd.DataFrame({"n": [1, 1], "t": ["a", None]})
    assert list(nigh.group_by(keys, [1, 2], nigh.Theta(), by=["n", "t"])) == [
        ("1", "a"),
        ("1", None),
    ]
    assert list(nigh.group_by([("a", None)], [1], nigh.Theta())) == [("a", None)]


def test_ids_with_nulls_are_the_same_in_json_and_in_partitions(tmp_path):
    frame = pd.DataFrame({"id": [1, 2, None], "land": ["DE", None, ""]})
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    pl.from_pandas(frame).write_parquet(tmp_path / "polars", partition_by="land")
    frame.to_parquet(tmp_path / "pyarrow", partition_cols=["land"])
    for file in ["t.jsonl", "polars", "pyarrow"]:
        assert shell(f"top -c id --by land {file}", tmp_path) == "DE\t1\t1\t1\t1\n\\N\t2\t1\t1\t1\n"
    assert shell("top -c land polars", tmp_path) == "\t1\t1\t1\nDE\t1\t1\t1\n"


@pytest.mark.parametrize("wrong", [2, 10])
def test_several_mistyped_years_at_the_start_are_outvoted(wrong):
    times, window, singly = [NOON.replace(year=2062)] * wrong + [NOON] * 18, visitors(), visitors()
    for fill in [
        lambda: window.update(range(len(times)), times),
        lambda: [singly.add(1, it) for it in times],
    ]:
        with pytest.raises(ValueError, match="far ahead of the rows after it"):
            fill()
    assert window == visitors()


def test_a_window_of_events_never_reads_the_clock():
    window = filled(nigh.Windowed(nigh.HyperLogLog(), HOUR, clock="event"), ["ada"], NOON)
    with pytest.raises(ValueError, match="needs the time"):
        window.add("ben", None)
    assert len(window.merged()) == 1 and window.info()["clock"] == "event"


def test_an_item_without_its_time_is_not_called_a_repeat():
    seen = nigh.RecentFilter(9, window=HOUR)
    with pytest.raises(ValueError, match="time is null"):
        seen.add_many(["a", "b"], [NOON, None])
    assert seen.add_many(["b", None], [NOON, None]) == [True, False]


@pytest.mark.parametrize("rows", [70_000, 200_000])
def test_a_failed_add_many_has_the_answers_of_the_rows_that_went_in(rows):
    for items in (
        [None, 0, *range(rows), 0.5, -1],
        pl.Series([None, 0, *range(rows), 0.5, -1], dtype=float),
    ):
        seen = nigh.Bloom(10 * rows, 1e-9)
        with pytest.raises((TypeError, ValueError)) as failure:
            seen.add_many(items)
        news = list(failure.value.answers)
        assert news == [False, True, False, *[True] * (rows - 1)][: len(news)]
        assert sum(seen.contains_many(range(-1, rows))) == sum(news)
        assert news


def test_a_row_that_is_too_late_leaves_the_answers_before_it():
    seen = nigh.RecentFilter(100, 0.001, timedelta(minutes=1), clock="event")
    times = [1767355680 + seconds for seconds in (300, 301, 302, 0, 303)]
    with pytest.raises(ValueError, match="older") as failure:
        seen.add_many(["a", None, "a", "b", "c"], times, unit="s")
    assert failure.value.answers == [True, False, False]
