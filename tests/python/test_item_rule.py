"""The rule for a sketch's items, and the DataSketches layout, in Python and on the command line."""

import pickle
import subprocess
from datetime import UTC, datetime, timedelta

import datasketches
import nigh
import numpy as np
import polars as pl
import pytest
from servers import built

NEW = {
    "theta": nigh.Theta,
    "hyperloglog": lambda **options: nigh.HyperLogLog(layout="datasketches", **options),
}
IDS = [-(2**63), 2**63 - 1, *range(-500, 3000)]


def filled(sketch, column):
    sketch.update(column)
    return sketch


def run(words, text):
    command = [built("NIGH_BIN"), *words.split()]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def test_the_same_ids_are_shared_with_datasketches():
    theirs = datasketches.update_theta_sketch()
    for each in IDS:
        theirs.update(each)
    assert (
        filled(nigh.Theta(items="integers"), IDS).to_datasketches() == theirs.compact().serialize()
    )


@pytest.mark.parametrize("kind", NEW)
def test_an_integer_is_one_item_in_every_form(kind):
    expected, singly = filled(NEW[kind](items="integers"), IDS), NEW[kind](items="integers")
    for each in [*IDS, None, 7.0, "7", b"7"]:
        singly.add(each)
    columns = [pl.Series([*IDS, None]), np.array(IDS).view(np.uint64), pl.Series(IDS).cast(str)]
    assert all(filled(NEW[kind](items="integers"), column) == expected for column in columns)
    assert singly == expected == pickle.loads(pickle.dumps(expected))
    assert expected.info()["item_rule"] == "integers" and NEW[kind]().info()["item_rule"] == "text"


@pytest.mark.parametrize("kind", NEW)
@pytest.mark.parametrize("rows", [10, 400_000])
def test_a_column_stops_at_the_first_item_that_is_no_integer(kind, rows):
    column, sketch = pl.int_range(rows, eager=True).cast(str), NEW[kind](items="integers")
    with pytest.raises(ValueError, match='"ada" is not one'):
        sketch.update(pl.concat([column, pl.Series(["ada", "ben"]), "9" + column]))
    assert sketch == filled(NEW[kind](items="integers"), range(rows))


@pytest.mark.parametrize("kind", NEW)
def test_groups_and_windows_keep_the_rule(kind):
    ids, now = NEW[kind](items="integers"), datetime.now(UTC)
    groups, ring = nigh.group_by(["a", "b"], [1, 2], ids), nigh.Windowed(ids, timedelta(hours=1))
    ring.update([1], now)
    assert groups["a"] == ring.merged() == filled(ids.copy(), [1])
    refusals = [
        lambda: nigh.group_by(["a"], ["ada"], ids),
        lambda: ring.add("ada"),
        lambda: ids.add(True),
        lambda: ids.add(2**64),
    ]
    for refused in refusals:
        with pytest.raises((ValueError, TypeError)):
            refused()
    with pytest.raises(nigh.MismatchError, match="items: integers and text"):
        ids | NEW[kind]()


def test_options_that_would_do_nothing_are_refused():
    assert nigh.HyperLogLog(precision=14) == nigh.HyperLogLog()
    assert NEW["hyperloglog"](precision=12) == NEW["hyperloglog"]()
    for cause, refused in [
        ("unless its layout is datasketches", lambda: nigh.HyperLogLog(items="integers")),
        ("not both", lambda: nigh.HyperLogLog(0.01, precision=12)),
        ("from 4 to 21", lambda: NEW["hyperloglog"](precision=22)),
        ("seed", lambda: NEW["hyperloglog"](seed=1)),
        ("text or integers", lambda: nigh.Theta(items="unknown")),
        ("items: text and integers", lambda: nigh.Theta().jaccard(nigh.Theta(items="integers"))),
    ]:
        with pytest.raises(ValueError, match=cause):
            refused()


@pytest.mark.parametrize("flags", ["-c id", "-c id --by land", "-c id --time at --window 1d"])
def test_the_command_line_locates_or_skips_a_row_that_is_no_integer(flags):
    words = f"distinct --layout datasketches --items integers --format csv {flags}"
    rows = "".join(f"{each},DE,2026-01-02T03:04:05Z\n" for each in ["7", "007", "", "ada", "-8"])
    stopped, skipped = (
        run(words + more, "id,land,at\n" + rows) for more in ["", " --skip-invalid"]
    )
    assert stopped.returncode == 2 and "line 5" in stopped.stderr and '"ada"' in stopped.stderr
    assert skipped.returncode == 0 and skipped.stdout.split()[-3:] == ["2", "2", "2"]
