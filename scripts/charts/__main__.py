"""Measures nigh and draws the charts of docs/charts. Build first:

cargo build --release -p nigh-cli -p nigh-bench --features nigh-bench/rivals
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import accuracy
import speed
import stored_size
import style
from workbench import Workbench

ROOT = Path(__file__).resolve().parents[2]
MEASURED = {
    "filter-bits": accuracy.filter_bits,
    "hyperloglog-error": accuracy.hyperloglog_error,
    "stored-size": stored_size.draw,
}
CHARTS = [*MEASURED, "speed"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=CHARTS, default=CHARTS, help="draw only these charts")
    add("--nigh", type=Path, default=ROOT / "target/release/nigh", help="the nigh binary")
    add("--benchmarks", type=Path, default=ROOT / "target/release", help="nigh-bench's binaries")
    add("--out", type=Path, default=ROOT / "docs/charts", help="the folder for the charts")
    add("--raw", type=Path, default=ROOT / "target/benchmarks", help="keeps each NAME.tsv printed")
    add("--reuse", action="store_true", help="run only the benchmarks that --raw lacks")
    add("--redisbloom", type=Path, help="RedisBloom, to run the server beside redis-server too")
    add("--quick", action="store_true", help="take small, noisy samples, to try the script")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    style.apply()
    for name in options.only:
        if name == "speed":
            runs = speed.Runs(options.benchmarks, options.raw, options.reuse, options.redisbloom)
            figure = speed.draw(runs)
        else:
            with TemporaryDirectory() as folder:
                workbench = Workbench(options.nigh.resolve(), Path(folder), options.quick)
                figure = MEASURED[name](workbench)
        path = options.out / f"{name}.svg"
        figure.savefig(path, metadata={"Date": None, "Creator": None})
        print(path)


try:
    main()
except FileNotFoundError as error:
    raise SystemExit(f"{error.filename} is missing: --help tells how to build it") from None
