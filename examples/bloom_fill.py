"""Charts a Bloom filter's false-positive rate as it fills up, scaling and NONSCALING."""

from collections.abc import Iterator
from pathlib import Path

import redis
from common import batches, option_parser, positive, scratch_keys
from matplotlib.figure import Figure

ERROR = 0.01
FILLS = [25, 50, 100, 150]


def measure(client: redis.Redis, key: str, capacity: int) -> Iterator[tuple[float, int]]:
    """Yields, at each fill, the percentage of false positives and the count of items left out."""
    bloom = client.bf()
    members = [f"member-{number}" for number in range(capacity * FILLS[-1] // 100)]
    strangers = [f"stranger-{number}" for number in range(2 * capacity)]
    added = 0
    for fill in FILLS:
        count = capacity * fill // 100
        for batch in batches(members[added:count]):
            # A full NONSCALING filter ends this reply with an error, which redis-py does not raise.
            bloom.madd(key, *batch)
        added = count
        false = sum(sum(bloom.mexists(key, *batch)) for batch in batches(strangers))
        held = sum(sum(bloom.mexists(key, *batch)) for batch in batches(members[:count]))
        yield 100 * false / len(strangers), count - held


def draw(results: dict[str, list[tuple[float, int]]]) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(100 * ERROR, color="grey", linestyle="--", label="error asked for")
    for name, points in results.items():
        axes.plot(FILLS, [rate for rate, _ in points], marker="o", label=name)
        rate, left_out = points[-1]
        axes.text(FILLS[-1], rate + 0.04, f"{left_out:,} items left out", ha="right")
    axes.set(xlabel="Items offered (% of capacity)", ylabel="False positives (%)", xticks=FILLS)
    axes.set(title="A Bloom filter as it fills up", ylim=(0, 130 * ERROR))
    axes.legend(loc="lower right")
    return figure


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--capacity", type=positive, default=100_000, help="of each filter")
    parser.add_argument("--chart", type=Path, default="bloom-fill.svg", help="the file to write")
    options = parser.parse_args()

    results = {}
    with scratch_keys(options) as (client, prefix):
        for name, fixed in [("scaling", False), ("NONSCALING", True)]:
            client.bf().reserve(f"{prefix}:{name}", ERROR, options.capacity, noScale=fixed)
            results[name] = list(measure(client, f"{prefix}:{name}", options.capacity))

    print("filter      fill  false positives  left out")
    for name, points in results.items():
        for fill, (rate, left_out) in zip(FILLS, points, strict=True):
            print(f"{name:<11}{fill:>4}%{rate:>16.3f}%{left_out:>10}")
    draw(results).savefig(options.chart)


if __name__ == "__main__":
    main()
