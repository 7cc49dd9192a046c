"""Times cubes and roll-ups in Python beside DuckDB's exact answers, by CPU time, and checks the answers."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import nigh
import polars as pl
from cube_table import GROUPS, GROWTH, ROWS, events

KEYS = ["day", "land", "device"]
SHARES = [0.5, 0.99]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def error(ours: pl.DataFrame, exact: pl.DataFrame) -> float:
    """The worst relative error of the groups' counts, or of their medians."""
    both = ours.join(exact, on=exact.columns[:-1], validate="1:1")
    assert both.height == ours.height == exact.height
    if "users" in both.columns:
        found, true = nigh.estimates(both["users"]), both["exact"]
    else:
        found, true = nigh.quantiles(both["ms"], 0.5), both["exact"].list.first()
    return float((found / true - 1).abs().max())


def race(rounds: int) -> None:
    table, database = events(ROWS, GROUPS), duckdb.connect()
    frame = pl.DataFrame(table)
    database.from_arrow(table).create("events")
    users, ms = {"users": ("user", nigh.HyperLogLog())}, {"ms": ("ms", nigh.TDigest())}
    counts, digests = nigh.aggregate(frame, KEYS, **users), nigh.aggregate(frame, KEYS, **ms)
    distinct, quantiles = "count(distinct user)", f"quantile_disc(ms, {SHARES})"
    cases: list[tuple[str, Callable[[], Any], list[str], str]] = [
        ("Build the distinct column", lambda: nigh.aggregate(frame, KEYS, **users), KEYS, distinct),
        ("Build the quantile column", lambda: nigh.aggregate(frame, KEYS, **ms), KEYS, quantiles),
        ("Roll distinct up to a country", lambda: nigh.rollup(counts, "land"), ["land"], distinct),
        ("Roll quantiles up", lambda: nigh.rollup(digests, "land"), ["land"], quantiles),
    ]
    print("| Job | nigh, s | DuckDB exact, s | Ratio | Worst error |\n|---|--:|--:|--:|--:|")
    for name, ours, by, exact in cases:
        query = database.sql(f"select {', '.join(by)}, {exact} as exact from events group by all")
        pairs = [(timed(ours), timed(query.to_arrow_table)) for _ in range(rounds)]
        worst = max(error(cube, pl.DataFrame(truth)) for (_, cube), (_, truth) in pairs)
        assert worst < 0.05, worst
        ratio = statistics.median(theirs / own for (own, _), (theirs, _) in pairs)
        own, theirs = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
        print(f"| {name} | {own:.3f} | {theirs:.3f} | {ratio:.2f} | {worst:.1%} |", flush=True)
    for name, cube in [("distinct", counts["users"]), ("quantile", digests["ms"])]:
        print(f"A {name} cell has {cube.bin.size().median()!s} bytes at the median.")


def memory(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) // 1024


def grow(rows: int, groups: int, rounds: int) -> None:
    frame, sketches = pl.DataFrame(events(rows, groups)), [nigh.HyperLogLog(), nigh.TDigest()]
    # This resets the peak, so that making the table does not count.
    Path("/proc/self/clear_refs").write_text("5")
    before = memory("VmRSS")
    measures = {"users": ("user", sketches[0]), "ms": ("ms", sketches[1])}
    times = []
    for _ in range(rounds):
        building, cube = timed(lambda: nigh.aggregate(frame, KEYS, **measures))
        rolling, _ = timed(partial(nigh.rollup, cube, "land"))
        times.append((cube.height, building, rolling, memory("VmHWM") - before))
        del cube
    found, building, rolling, _ = map(statistics.median_low, zip(*times, strict=True))
    # Later rounds find memory that the allocator has kept.
    print(json.dumps([found, building, rolling, times[0][-1]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--growth", action="store_true", help="try ten times the rows, and groups")
    parser.add_argument("--size", type=int, nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.size:
        return grow(*options.size)
    if not options.growth:
        return race(options.rounds)
    print("| Rows | Groups | Build both, s | Roll up, s | Peak MB |\n|--:|--:|--:|--:|--:|")
    for rows, groups in GROWTH:
        command = [sys.executable, __file__, "--size", *map(str, [rows, groups, options.rounds])]
        found, building, rolling, peak = json.loads(subprocess.check_output(command))
        print(f"| {rows:,} | {found:,} | {building:.2f} | {rolling:.2f} | {peak} |", flush=True)
    return None


if __name__ == "__main__":
    main()
