"""Counts unique visitors for 30 days and for the month, by HyperLogLog and by exact sets."""

import random

from common import batches, option_parser, positive, scratch_keys

DAYS = 30


def print_row(period: str, exact: int, estimate: int, set_bytes: int, sketch_bytes: int) -> None:
    error = estimate / exact - 1
    print(f"{period:<7}{exact:>10}{estimate:>10}{error:>+8.2%}{set_bytes:>12}{sketch_bytes:>14}")


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--visits", type=positive, default=100_000, help="visits a day")
    options = parser.parse_args()
    chance = random.Random(1)

    with scratch_keys(options) as (client, prefix):

        def compare(period: str, exact: str, sketch: str) -> None:
            sizes = (client.memory_usage(key) or 0 for key in (exact, sketch))
            print_row(period, client.scard(exact), client.pfcount(sketch), *sizes)

        print("period      exact  estimate   error   set bytes  sketch bytes")
        sketches = [f"{prefix}:sketch:{day}" for day in range(1, DAYS + 1)]
        for day, sketch in enumerate(sketches, 1):
            # People come back, within a day and on other days.
            visits = [
                f"user-{chance.randrange(10 * options.visits)}" for _ in range(options.visits)
            ]
            for batch in batches(visits):
                client.pfadd(sketch, *batch)
                client.sadd(f"{prefix}:set:{day}", *batch)
                client.sadd(f"{prefix}:set:month", *batch)
            compare(f"day-{day}", f"{prefix}:set:{day}", sketch)

        # Adding up the days would count a returning visitor again. Merging does not.
        client.pfmerge(f"{prefix}:sketch:month", *sketches)
        compare("month", f"{prefix}:set:month", f"{prefix}:sketch:month")


if __name__ == "__main__":
    main()
