"""Visitors and latency by country, of partitioned Parquet, on a Dask cluster of several processes.

Usage: python examples/dask_rollup.py FOLDER

Each file becomes a small cube on its worker, and only the cubes travel to be rolled up.
"""

import sys
from pathlib import Path

import nigh
import pyarrow.dataset
from dask.bag.core import from_sequence
from distributed import Client, LocalCluster


def summarize(files: list[str], folder: str) -> pyarrow.Table:
    events = pyarrow.dataset.dataset(files, partitioning="hive", partition_base_dir=folder)
    return nigh.aggregate(
        events.scanner(columns=["land", "user", "ms"]).to_reader(),
        by="land",
        users=("user", nigh.HyperLogLog()),
        ms=("ms", nigh.TDigest()),
    )


def unite(ours: pyarrow.Table, theirs: pyarrow.Table) -> pyarrow.Table:
    return nigh.rollup(pyarrow.concat_tables([ours, theirs]), by="land")


def files_of(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).rglob("*.parquet"))


def on_cluster(folder: str) -> pyarrow.Table:
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        parts = from_sequence([[file] for file in files_of(folder)]).map(summarize, folder)
        return parts.fold(unite).compute()


if __name__ == "__main__":
    lands = on_cluster(sys.argv[1])
    answers = lands["land"], nigh.estimates(lands["users"]), nigh.quantiles(lands["ms"], 0.99)
    for land, visitors, slow in zip(*answers, strict=True):
        print(f"{land}: {visitors} visitors, p99 {slow} ms")
