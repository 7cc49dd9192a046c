"""Times `distinct` on Parquet and `profile` on CSV beside DuckDB, with the method of files.py."""

import argparse
import json
import shlex
from collections.abc import Iterator
from pathlib import Path

import duckdb
from files import Case, Contender, json_column, python, race, relative_error

ROWS = 6_000_000
USERS = 2_000_000
COPIES = 10
TABLE = f"""
    select date '2026-04-01' + (n * 30 // {ROWS})::int as day, md5((n * 7919 % {USERS})::text) as user,
        '/page/' || floor(pow(1000000, hash(n, 1) % 100000 / 100000))::int as page,
        ['US', 'IN', 'DE', 'BR', 'JP', 'GB', 'FR', 'NG'][(1 + hash(n, 2) % 8)::int] as country,
        round(exp(hash(n, 3) % 100000 / 14000), 2) as latency, hash(n, 4) % 50000 as bytes
    from range({ROWS}) rows(n)
"""


def write_data(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "tenfold.parquet").exists():
        duckdb.sql(f"copy ({TABLE}) to '{folder}/visits.csv'")
        duckdb.sql(f"copy ({TABLE}) to '{folder}/visits.parquet'")
        copies = " union all ".join([f"select user from '{folder}/visits.parquet'"] * COPIES)
        duckdb.sql(f"copy ({copies}) to '{folder}/tenfold.parquet'")


def cases(nigh: str) -> Iterator[Case]:
    def rival(query: str) -> Contender:
        query = f"set enable_progress_bar = false; {query}"
        return Contender("DuckDB", python("duckdb", f"duckdb.sql({query!r}).fetchall()[0]"))

    def distinct(file: str) -> Contender:
        return Contender("nigh", f"{nigh} distinct -c user {file} --json", json_column("estimate"))

    def profile(files: str) -> Contender:
        command = f"{nigh} profile {files} --json"
        return Contender("nigh", command, lambda printed: [json.loads(printed)[1]["distinct"]])

    users = relative_error(USERS)
    approximate = rival("select approx_count_distinct(user) from 'visits.parquet'")
    summary = rival("select approx_unique from (summarize 'visits.csv') where column_name = 'user'")
    yield Case("distinct visits.parquet", users, 0.025, [distinct("visits.parquet"), approximate])
    yield Case("profile visits.csv", users, 0.025, [profile("visits.csv"), summary])
    yield Case("profile visits.parquet", users, 0.025, [profile("visits.parquet")])
    yield Case("distinct tenfold.parquet", users, 0.025, [distinct("tenfold.parquet")])
    yield Case("profile tenfold CSV", users, 0.025, [profile("visits.csv " * COPIES)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nigh", type=Path, default=Path("target/release/nigh"))
    parser.add_argument("--data", type=Path, default=Path("/tmp/nigh-bench-tables"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases with this in their name")
    options = parser.parse_args()
    write_data(options.data.resolve())
    print("| Case | Program | Seconds | Ratio | Query alone | Ratio | Peak MB | Error |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for case in cases(shlex.quote(str(options.nigh.resolve()))):
        if options.only in case.name:
            race(case, options.data.resolve(), options.rounds)


if __name__ == "__main__":
    main()
