"""From events to a Parquet cube, to SQL, to a key in the server.

It needs Polars, DuckDB, the extension that scripts/build-duckdb writes, and a running `nigh serve`.
"""

import random
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import nigh
import polars as pl
from common import option_parser, scratch_keys

ROWS = 200_000


def page_views() -> pl.DataFrame:
    chance = random.Random(1)
    return pl.DataFrame(
        {
            "day": [date(2026, 1, 1) + timedelta(chance.randrange(30)) for _ in range(ROWS)],
            "land": chance.choices(["DE", "IN", "NG"], [3, 10, 1], k=ROWS),
            "user": [f"user-{chance.randrange(50_000)}" for _ in range(ROWS)],
            "ms": [chance.lognormvariate(4, 1) for _ in range(ROWS)],
        }
    )


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument(
        "--extension", default="target/release/nigh.duckdb_extension", help="its file"
    )
    options, events = parser.parse_args(), page_views()

    cube = nigh.aggregate(
        events, by=["day", "land"], users=("user", nigh.HyperLogLog()), ms=("ms", nigh.TDigest())
    )
    database = duckdb.connect(config={"allow_unsigned_extensions": True})
    database.load_extension(options.extension)
    with TemporaryDirectory() as folder:
        cube.write_parquet(path := Path(folder, "cube.parquet"))
        lands = database.execute(
            """SELECT land, nigh_merge(users), nigh_quantile(nigh_merge(ms), 0.99)
               FROM read_parquet(?) GROUP BY land ORDER BY land""",
            [str(path)],
        ).fetchall()

    print("land  exact  served  p99 ms")
    with scratch_keys(options) as (client, prefix):
        send: Callable[..., object] = client.execute_command
        for land, users, p99 in lands:
            send("SKETCH.IMPORT", f"{prefix}:{land}", users)
            served = send("DISTINCT.COUNT", f"{prefix}:{land}")
            exact = events.filter(land=land)["user"].n_unique()
            print(f"{land:4} {exact:6} {served:7} {p99:7.0f}")


if __name__ == "__main__":
    main()
