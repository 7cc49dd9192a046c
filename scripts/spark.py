"""Exchanges Parquet cubes of sketches with real Spark, in both directions.

    pip install 'pyspark==4.3.*' polars crates/nigh-python    # and Java 17 or later
    python scripts/spark.py

Spark runs locally, on one core and on loopback.
"""

import os
import tempfile
from pathlib import Path
from typing import Any, Literal

import nigh
import polars as pl
from pyspark.sql import SparkSession

# Each land has so many users. They cover every mode of an HLL, and an exact and a sampled Theta.
USERS = [0, 1, 9, 700, 60_000, 1_000_000]
DAYS = 3
RULES: dict[str, Literal["text", "integers"]] = {"id": "integers", "name": "text"}
# Four standard errors, at 4,096 registers or entries.
TOLERANCE = 4 * 1.04 / 64


def make_events() -> pl.DataFrame:
    """Every tenth user comes on two days. The land without users has a row of nulls."""
    parts = [pl.DataFrame({"land": [0], "day": [0], "id": pl.Series([None], dtype=pl.Int64)})]
    for land in USERS[1:]:
        users = pl.DataFrame({"n": pl.int_range(land, eager=True)})
        for shift, visits in enumerate([users, users.gather_every(10)]):
            day, user = (pl.col("n") + shift) % DAYS, pl.col("n") * 7919 - 5_000_000
            parts.append(visits.select(land=pl.lit(land, pl.Int64), day=day, id=user))
    return pl.concat(parts).with_columns(name="usér-" + pl.col("id").cast(pl.String))


def require_counts(what: str, counts: dict[int, float]) -> None:
    assert sorted(counts) == USERS, (what, counts)
    assert all(abs(count - land) <= TOLERANCE * land for land, count in counts.items()), (
        what,
        counts,
    )
    print(f"{what}: {[counts[land] for land in USERS]}")


def query(spark: Any, sql: str) -> dict[int, Any]:
    return {land: value for land, value in spark.sql(sql).collect()}


def our_cube(events: pl.DataFrame) -> pl.DataFrame:
    measures: dict[str, Any] = {}
    for column, rule in RULES.items():
        counter = nigh.HyperLogLog(precision=12, layout="datasketches", items=rule)
        measures[f"hll_{column}"] = column, counter
        measures[f"theta_{column}"] = column, nigh.Theta(items=rule)
    cube: pl.DataFrame = nigh.aggregate(events, by=["land", "day"], **measures)
    return cube


def by_land(cube: pl.DataFrame, name: str) -> dict[int, Any]:
    lands = nigh.rollup(cube.select("land", name), by=["land"])
    return {land: nigh.from_bytes(cell) for land, cell in lands.select("land", name).iter_rows()}


def theirs_rolls_up_here(spark: Any, folder: Path, ours: pl.DataFrame) -> None:
    measures = [f"{kind}_sketch_agg({it}) {kind}_{it}" for kind in ("hll", "theta") for it in RULES]
    cube = spark.sql(f"SELECT land, day, {', '.join(measures)} FROM events GROUP BY land, day")
    cube.write.parquet(str(folder / "theirs"))
    spark.read.parquet(str(folder / "theirs")).createTempView("theirs")
    theirs = pl.read_parquet(folder / "theirs" / "*.parquet")
    for kind in ("hll", "theta"):
        for column, rule in RULES.items():
            name = f"{kind}_{column}"
            cells = nigh.from_datasketches(theirs[name], items=rule)
            lands, own = by_land(theirs.with_columns(cells), name), by_land(ours, name)
            require_counts(f"Spark's {name} in nigh", {it: len(lands[it]) for it in lands})
            for land, sketch in lands.items():
                if kind == "hll":
                    assert sketch.to_datasketches() == own[land].to_datasketches(), (name, land)
                else:
                    assert len(sketch - own[land]) == len(own[land] - sketch) == 0, (name, land)


def ours_rolls_up_there(spark: Any, folder: Path, ours: pl.DataFrame) -> None:
    names = ours.columns[2:]
    ours.with_columns(nigh.to_datasketches(ours[it]) for it in names).write_parquet(folder / "ours")
    spark.read.parquet(str(folder / "ours")).createTempView("ours")
    for name in names:
        kind = name.split("_")[0]
        both = f"(SELECT land, {name} FROM ours UNION ALL SELECT land, {name} FROM theirs)"
        count = f"SELECT land, {kind}_sketch_estimate({kind}_union_agg({name}))"
        alone, united = (query(spark, f"{count} FROM {it} GROUP BY land") for it in ("ours", both))
        require_counts(f"nigh's {name} in Spark", alone)
        require_counts(f"both cubes' {name} in Spark", united)


def quantiles_come_in(spark: Any) -> None:
    types: dict[str, Any] = {"bigint": "long", "float": "float", "double": "double"}
    for column, values in types.items():
        sketch = f"kll_sketch_agg_{column}(CAST(id AS {column}))"
        image = spark.sql(f"SELECT {sketch} FROM range(100000)").first()[0]
        digest = nigh.from_datasketches(image, values=values)
        median, error = digest.quantile(0.5), digest.info()["error"]
        assert len(digest) == 100_000 and abs(median / 100_000 - 0.5) <= error, (column, median)
        print(f"Spark's KLL of {column} in nigh: median {median}, stated error {error:.2%}")


def start_spark(folder: Path) -> Any:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings: dict[str, Any] = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": 1,
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, events = Path(name), make_events()
        events.write_parquet(folder / "events")
        ours, spark = our_cube(events), start_spark(folder)
        try:
            spark.read.parquet(str(folder / "events")).createTempView("events")
            theirs_rolls_up_here(spark, folder, ours)
            ours_rolls_up_there(spark, folder, ours)
            quantiles_come_in(spark)
            print(f"Spark {spark.version} and nigh agree.")
        finally:
            spark.stop()


if __name__ == "__main__":
    main()
