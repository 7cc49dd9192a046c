"""Visitors by country and latency, of partitioned Parquet, on a Dask cluster of several processes.

Usage: python examples/dask_rollup.py FOLDER

Each partition becomes a few sketches, which are pickled and merged. The rows never leave their worker.
"""

import sys
from pathlib import Path

import nigh
import pyarrow.dataset
from dask.bag.core import from_sequence
from distributed import Client, LocalCluster

Summary = tuple[nigh.Groups[nigh.HyperLogLog], nigh.TDigest]


def summarize(files: list[str], folder: str) -> Summary:
    table = pyarrow.dataset.dataset(
        files, partitioning="hive", partition_base_dir=folder
    ).to_table()
    latency = nigh.TDigest()
    latency.update(table["ms"])
    return nigh.group_by(table["land"], table["user"], nigh.HyperLogLog(), by="land"), latency


def unite(ours: Summary, theirs: Summary) -> Summary:
    return ours[0] | theirs[0], ours[1] | theirs[1]


def files_of(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).rglob("*.parquet"))


def on_cluster(folder: str) -> Summary:
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        parts = from_sequence([[file] for file in files_of(folder)]).map(summarize, folder)
        summary: Summary = parts.fold(unite).compute()
        return summary


if __name__ == "__main__":
    visitors, latency = on_cluster(sys.argv[1])
    for land, sketch in visitors.items():
        print(f"{land}: {sketch.estimate()} visitors")
    print(f"p99: {latency.quantile(0.99)} ms")
