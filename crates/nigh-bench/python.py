"""Times the Python package beside its rivals, in turns and by wall time, and checks every answer.

Run it with a Python that has a release build of nigh, and abloom, datasketches, fastdigest, numpy and
polars.
"""

import argparse
import random
import statistics
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Literal

import abloom
import datasketches
import fastdigest
import nigh
import numpy
import polars

ITEMS = 1_000_000
Work = Callable[[], Any]


def items_of(shape: str) -> list[Any]:
    chance = random.Random(1)
    make: Callable[[int], Any] = {
        "uuids": lambda n: str(uuid.UUID(int=chance.getrandbits(128))),
        "urls": lambda n: f"https://example.org/{'p' * chance.randrange(5, 120)}/{n}",
        "names": lambda n: f"user-{n}",
        "integers": lambda n: n * 7919,
    }[shape]
    return [make(n) for n in range(ITEMS)]


def singly(new: Work, method: str, items: list[Any]) -> Work:
    def work() -> Any:
        sketch = new()
        add = getattr(sketch, method)
        for item in items:
            add(item)
        return sketch

    return work


def at_once(new: Work, items: Work, method: str = "update") -> Work:
    def work() -> Any:
        sketch = new()
        getattr(sketch, method)(items())
        return sketch

    return work


def is_near(found: float, exact: float, share: float) -> bool:
    return abs(found / exact - 1) < share


def races(shape: str) -> Iterator[tuple[str, Work, Work, Callable[[Any, Any], bool]]]:
    """Each has its name, our work, the rival's, and a check of both results."""
    items = items_of(shape)
    column = polars.Series(items)

    def ours() -> nigh.Bloom:
        return nigh.Bloom(ITEMS, 0.01)

    def theirs() -> Any:
        return abloom.BloomFilter(ITEMS, 0.01, serializable=True)

    def hold(*filters: Any) -> bool:
        return all(item in each for each in filters for item in items[::999])

    yield "Bloom add", singly(ours, "add", items), singly(theirs, "add", items), hold
    yield "Bloom update, list", at_once(ours, lambda: items), at_once(theirs, lambda: items), hold
    yield (
        "Bloom update, Polars",
        at_once(ours, lambda: column),
        at_once(theirs, column.to_list),
        hold,
    )
    yield (
        "HyperLogLog add",
        singly(nigh.HyperLogLog, "add", items),
        singly(lambda: datasketches.hll_sketch(14), "update", items),
        lambda a, b: is_near(a.estimate(), ITEMS, 0.04) and is_near(b.get_estimate(), ITEMS, 0.04),
    )
    yield (
        "HyperLogLog update, Polars",
        at_once(nigh.HyperLogLog, lambda: column),
        column.approx_n_unique,
        lambda a, b: is_near(a.estimate(), ITEMS, 0.04) and is_near(b, ITEMS, 0.2),
    )
    rule: Literal["text", "integers"] = "integers" if shape == "integers" else "text"

    def new_hll() -> Any:
        return datasketches.hll_sketch(12, datasketches.tgt_hll_type.HLL_8)

    # The rival takes no column, and gets a list that is ready. The registers follow 40 bytes.
    yield (
        "DataSketches HLL update, Polars",
        at_once(lambda: nigh.HyperLogLog(layout="datasketches", items=rule), lambda: column),
        singly(new_hll, "update", items),
        lambda a, b: a.to_datasketches()[40:] == b.serialize_compact()[40:],
    )
    if shape == "uuids":
        values = numpy.random.default_rng(1).lognormal(3, 1, 2 * ITEMS)
        p99 = float(numpy.quantile(values, 0.99))
        yield (
            "t-digest update, two million floats",
            at_once(nigh.TDigest, lambda: values),
            at_once(fastdigest.TDigest, lambda: values, "batch_update"),
            lambda *both: all(is_near(each.quantile(0.99), p99, 0.02) for each in both),
        )


def timed(work: Work) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", default="uuids,urls,names,integers")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="only the work whose name contains this")
    options = parser.parse_args()
    print("| Work | Items | nigh, ms | Rival, ms | Ratio |\n|---|---|--:|--:|--:|")
    for shape in options.shapes.split(","):
        for name, ours, theirs, check in races(shape):
            if options.only not in name:
                continue
            rounds = []
            for _ in range(options.rounds):
                (our_time, our_result), (their_time, their_result) = timed(ours), timed(theirs)
                if not check(our_result, their_result):
                    raise SystemExit(f"{name}: an answer is wrong")
                rounds.append((1000 * our_time, 1000 * their_time, their_time / our_time))
            cells = " | ".join(
                f"{statistics.median(each):.2f}" for each in zip(*rounds, strict=True)
            )
            print(f"| {name} | {shape} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
