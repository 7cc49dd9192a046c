"""Estimates p50, p95 and p99 of log-normal latencies by t-digest, beside the exact ones."""

import random
from typing import cast

from common import batches, option_parser, positive, scratch_keys

QUANTILES = [0.5, 0.95, 0.99]


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--requests", type=positive, default=1_000_000, help="latencies to add")
    options = parser.parse_args()

    chance = random.Random(1)
    latencies = [chance.lognormvariate(3, 1) for _ in range(options.requests)]
    ordered = sorted(latencies)

    print("layout  percentile  exact ms  estimate ms   error  sketch bytes")
    with scratch_keys(options) as (client, prefix):
        for layout in ["redis", "native"]:
            key = f"{prefix}:{layout}"
            # Only the creation names the layout. The stock helpers do the rest.
            client.execute_command("TDIGEST.CREATE", key, "LAYOUT", layout)  # type: ignore[no-untyped-call]
            for batch in batches(latencies):
                client.tdigest().add(key, list(batch))
            estimates = cast(list[float], client.tdigest().quantile(key, *QUANTILES))
            size = client.memory_usage(key)
            for quantile, estimate in zip(QUANTILES, estimates, strict=True):
                exact = ordered[int(quantile * len(ordered))]
                name, error = f"p{100 * quantile:g}", estimate / exact - 1
                print(
                    f"{layout:<8}{name:<10}{exact:>10.2f}{estimate:>13.2f}{error:>+8.2%}{size:>14}"
                )


if __name__ == "__main__":
    main()
