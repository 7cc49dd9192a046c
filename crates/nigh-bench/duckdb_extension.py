"""Times the DuckDB extension beside DuckDB's own aggregates, by CPU time, in turns, in one process.

Run `scripts/build-duckdb` first. Each table of the scaling has a process of its own, for its memory.
"""

import argparse
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from cube_table import GROUPS, GROWTH, ROWS, events
from numpy.typing import NDArray

KEYS = "day, land, device"
SHARES = [0.5, 0.99]


@dataclass(frozen=True)
class Case:
    """Two queries that each make a table with a column `v`, and how to read our estimates from ours."""

    name: str
    ours: str
    rival: str
    exact: str
    keys: str
    most_error: float


def selecting(value: str, keys: str = "", source: str = "events") -> str:
    return f"select {value} as v, {keys or '0 as whole'} from {source} group by all"


def counting(name: str, column: str, rival: str, keys: str = "") -> Case:
    exact = selecting(f"count(distinct {column})", keys)
    ours = selecting(f"nigh_hll({column})", keys)
    return Case(name, ours, selecting(rival, keys), exact, keys or "whole", 0.025)


def cases() -> list[Case]:
    by_land = selecting("count(distinct user)", "land")
    return [
        counting("ungrouped text, beside approx", "user", "approx_count_distinct(user)"),
        counting("ungrouped integers, beside approx", "id", "approx_count_distinct(id)"),
        counting("grouped, beside exact", "user", "count(distinct user)", KEYS),
        counting("by land, beside exact", "user", "count(distinct user)", "land"),
        Case(
            "roll-up to land, beside exact",
            selecting("nigh_merge(v)", "land", "cells"),
            by_land,
            by_land,
            "land",
            0.025,
        ),
    ]


def connect(extension: Path, file: str = ":memory:") -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(file, config={"allow_unsigned_extensions": True})
    db.load_extension(str(extension))
    db.execute("set enable_progress_bar = false")
    return db


def load_events(db: duckdb.DuckDBPyConnection, rows: int, groups: int) -> None:
    db.register("made", events(rows, groups))
    db.execute("create table events as select *, user[6:]::bigint as id from made")
    db.unregister("made")


def cpu_seconds(db: duckdb.DuckDBPyConnection, table: str, query: str) -> float:
    db.execute(f"drop table if exists {table}")
    start = time.process_time()
    db.execute(f"create temp table {table} as {query}")
    return time.process_time() - start


def race(db: duckdb.DuckDBPyConnection, ours: str, rival: str, rounds: int) -> str:
    """Leaves the tables `ours` and `rival`, and gives the cells for both times and their ratio."""
    times = [
        (cpu_seconds(db, "ours", ours), cpu_seconds(db, "rival", rival)) for _ in range(rounds)
    ]
    own, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    ratio = statistics.median(theirs / own for own, theirs in times)
    return f"{own:.3f} | {theirs:.3f} | {ratio:.2f}x"


def column(db: duckdb.DuckDBPyConnection, query: str) -> NDArray[np.float64]:
    return np.array([value for (value,) in db.execute(query).fetchall()], dtype=np.float64)


def rms(errors: NDArray[np.float64]) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def compare(db: duckdb.DuckDBPyConnection, rounds: int, is_wanted: Callable[[str], bool]) -> None:
    print("| Case | nigh, CPU s | DuckDB, CPU s | Speed | Our error | Its error |")
    print("|---|--:|--:|--:|--:|--:|")
    db.execute(f"create table cells as {selecting('nigh_hll(user)', KEYS)}")
    for case in filter(lambda it: is_wanted(it.name), cases()):
        times = race(db, case.ours, case.rival, rounds)
        exact = f"({case.exact}) exact using ({case.keys})"
        ours = rms(column(db, f"select nigh_estimate(ours.v) / exact.v - 1 from ours join {exact}"))
        theirs = rms(column(db, f"select rival.v / exact.v - 1 from rival join {exact}"))
        assert ours < case.most_error, f"{case.name}: the error is {ours}"
        print(f"| {case.name} | {times} | {ours:.2%} | {theirs:.2%} |", flush=True)
    if is_wanted(name := "grouped quantiles, beside exact"):
        exact = selecting(f"quantile_disc(ms, {SHARES})", KEYS)
        times = race(db, selecting("nigh_tdigest(ms)", KEYS), exact, rounds)
        medians = f"(select nigh_quantile(v, 0.5) median, {KEYS} from ours) using ({KEYS})"
        ranks = f"select avg((ms <= median)::int) - 0.5 from events join {medians} group by {KEYS}"
        ours = rms(column(db, f"{ranks} having count(*) > 500"))
        assert ours < 0.01, f"{name}: the error is {ours}"
        print(f"| {name} | {times} | {ours:.2%} | 0.00% |", flush=True)


def compare_errors(db: duckdb.DuckDBPyConnection, runs: int = 100) -> None:
    """One estimate says little about an error, so each run counts other items."""
    query = f"""
        select {{}} / count(*) - 1 from (select run, run || '-' || n as x from range({runs}) runs(run),
        range(200000) items(n)) group by run
    """
    ours = rms(column(db, query.format("nigh_estimate(nigh_hll(x))")))
    theirs = rms(column(db, query.format("approx_count_distinct(x)")))
    print(f"\nThe error over {runs} sets of 200,000: nigh {ours:.2%}, approx {theirs:.2%}\n")


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def write_events(extension: Path, file: str, rows: int, groups: int) -> None:
    with connect(extension, file) as db:
        load_events(db, rows, groups)


def cost_of_cube(extension: Path, file: str, rounds: int) -> tuple[int, float, int]:
    """Its groups, the CPU time to build it, and the most memory that this took beyond the table's."""
    db = connect(extension, file)
    db.execute(f"select max(columns(*)) from (select {KEYS}, user from events)").fetchall()
    resident, done = [resident_bytes()], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            resident.append(resident_bytes())

    watcher, cube = threading.Thread(target=watch), selecting("nigh_hll(user)", KEYS)
    watcher.start()
    times = [cpu_seconds(db, "ours", cube)]
    done.set()
    watcher.join()
    times += [cpu_seconds(db, "ours", cube) for _ in range(rounds - 1)]
    whole = "select nigh_merge(v) = (select nigh_hll(user) from events), count(*) from ours"
    [(is_right, groups)] = db.execute(whole).fetchall()
    assert is_right
    return groups, statistics.median(times), max(resident) - resident[0]


def scale(extension: Path, rounds: int) -> None:
    print("| Rows | Groups | CPU s | Peak MB |\n|--:|--:|--:|--:|")
    spawn = multiprocessing.get_context("spawn")
    for rows, groups in GROWTH:
        with (
            TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
        ):
            file = f"{folder}/table.db"
            pool.submit(write_events, extension, file, rows, groups).result()
            found, seconds, peak = pool.submit(cost_of_cube, extension, file, rounds).result()
        print(f"| {rows:,} | {found:,} | {seconds:.2f} | {peak / 1e6:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--extension", type=Path, default="target/release/nigh.duckdb_extension")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="run the cases with this in their name")
    options = parser.parse_args()
    extension = options.extension.resolve()
    if options.only != "scaling":
        with connect(extension) as db:
            load_events(db, ROWS, GROUPS)
            compare(db, options.rounds, lambda name: options.only in name)
            if options.only in "errors":
                compare_errors(db)
    if options.only in "scaling":
        scale(extension, options.rounds)


if __name__ == "__main__":
    main()
