"""Times the file commands beside Polars, DuckDB, sort and awk, and checks every answer.

Run it with a Python that has the polars and duckdb packages. It needs GNU time, and 5 GB in the
data folder, which it fills on the first run.
"""

import argparse
import bisect
import itertools
import json
import random
import shlex
import statistics
import subprocess
import sys
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

ROWS = 10_000_000
USERS = 4_000_000
PAGES = 1_000_000
COUNTRIES = ["US", "IN", "DE", "BR", "JP", "GB", "FR", "NG"]
QUANTILES = [0.5, 0.9, 0.99, 0.999]
COPIES = 10


@dataclass
class Exact:
    users: int
    pages: int
    top_pages: dict[str, int]
    latencies: list[float]


def write_data(folder: Path) -> Exact:
    """Visits by uniform users to Zipf pages with log-normal latencies, and two columns as lines."""
    chance = random.Random(1)
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, PAGES + 1)))
    seen, latencies = bytearray(USERS), array("d")
    pages: Counter[str] = Counter()
    with (
        open(folder / "visits.csv", "w") as table,
        open(folder / "users.txt", "w") as user_lines,
        open(folder / "pages.txt", "w") as page_lines,
    ):
        table.write("day,user,page,country,latency\n")
        for row in range(ROWS):
            number = int(chance.random() * USERS)
            user = f"u{number * 2654435761 % 2**32:08x}"
            page = f"/page/{bisect.bisect(zipf, chance.random() * zipf[-1])}"
            latency = f"{chance.lognormvariate(3, 1):.2f}"
            day, country = 1 + row * 30 // ROWS, COUNTRIES[number % len(COUNTRIES)]
            table.write(f"2026-04-{day:02},{user},{page},{country},{latency}\n")
            user_lines.write(f"{user}\n")
            page_lines.write(f"{page}\n")
            seen[number] = 1
            pages[page] += 1
            latencies.append(float(latency))
    header, rows = (folder / "visits.csv").read_bytes().split(b"\n", 1)
    with open(folder / "tenfold.csv", "wb") as tenfold:
        tenfold.write(header + b"\n")
        tenfold.writelines(rows.replace(b",u", b",%d" % copy) for copy in range(COPIES))
    ordered = sorted(latencies)
    at_quantiles = [ordered[int(quantile * ROWS)] for quantile in QUANTILES]
    return Exact(sum(seen), len(pages), dict(pages.most_common(10)), at_quantiles)


def data_in(folder: Path) -> Exact:
    answers = folder / "exact.json"
    if not answers.exists():
        folder.mkdir(parents=True, exist_ok=True)
        answers.write_text(json.dumps(asdict(write_data(folder))))
    return Exact(**json.loads(answers.read_text()))


# From what a program printed to its answer: a count, some items or some values.
Reader = Callable[[str], list[str]]


@dataclass
class Contender:
    name: str
    command: str
    read: Reader = str.split


@dataclass
class Run:
    seconds: float
    # Without starting Python and importing the package, for those that report it.
    query_seconds: float | None
    megabytes: float
    answer: list[str]


def run(contender: Contender, folder: Path) -> Run:
    peak, printed = folder / "peak", folder / "printed"
    with open(printed, "wb") as output:
        command = ["time", "-f", "%M", "-o", str(peak), "sh", "-c", contender.command]
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=folder, stdout=output, stderr=subprocess.PIPE, text=True, check=False
        )
        seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{contender.command} failed: {done.stderr}")
    query_seconds = float(done.stderr) if done.stderr else None
    megabytes = int(peak.read_text()) * 1024 / 1e6
    return Run(seconds, query_seconds, megabytes, contender.read(printed.read_text()))


def python(package: str, answer: str) -> str:
    script = (
        f"import sys, time, {package}; start = time.perf_counter(); answer = {answer}; "
        "print(time.perf_counter() - start, file=sys.stderr); print(*answer)"
    )
    return shlex.join([sys.executable, "-c", script])


def duckdb(expression: str) -> Contender:
    # After two seconds its progress bar would be printed among the answers.
    query = f"set enable_progress_bar = false; select {expression} from 'visits.csv'"
    return Contender("DuckDB", python("duckdb", f"duckdb.sql({query!r}).fetchall()[0][0]"))


def json_column(key: str) -> Reader:
    return lambda printed: [str(row[key]) for row in json.loads(printed)]


def line_count(printed: str) -> list[str]:
    return [str(printed.count("\n"))]


# From an answer to its error, as a share.
Judge = Callable[[list[str]], float]


def relative_error(*exact: float) -> Judge:
    return lambda answer: max(abs(float(a) / e - 1) for a, e in zip(answer, exact, strict=True))


def share_missed(exact: dict[str, int]) -> Judge:
    return lambda answer: len(exact.keys() - set(answer)) / len(exact)


@dataclass
class Case:
    name: str
    judge: Judge
    # The most that the first contender, nigh, may be off.
    tolerance: float
    contenders: list[Contender]


def cases(nigh: str, exact: Exact) -> Iterator[Case]:
    def ours(arguments: str, key: str) -> Contender:
        return Contender("nigh", f"{nigh} {arguments} --json", json_column(key))

    def summaries(file: str, copies: int, rivals: list[list[Contender]]) -> Iterator[Case]:
        distinct = ours(f"distinct -c user {file}", "estimate")
        top = ours(f"top -c page {file}", "item")
        quantiles = ours(f"quantiles -q {','.join(map(str, QUANTILES))} -c latency {file}", "value")
        users, latencies = relative_error(copies * exact.users), relative_error(*exact.latencies)
        yield Case(f"distinct {file}", users, 0.025, [distinct, *rivals[0]])
        yield Case(f"top {file}", share_missed(exact.top_pages), 0, [top, *rivals[1]])
        yield Case(f"quantiles {file}", latencies, 0.005, [quantiles, *rivals[2]])

    scan = "polars.scan_csv('visits.csv').select(polars.col('user').approx_n_unique())"
    polars = Contender("Polars", python("polars", f"{scan}.collect(engine='streaming').row(0)"))
    rivals = [
        [polars, duckdb('[approx_count_distinct("user")]')],
        [duckdb("approx_top_k(page, 10)")],
        [duckdb(f"approx_quantile(latency, {QUANTILES}::float[])")],
    ]
    yield from summaries("visits.csv", 1, rivals)
    for file, count in [("users.txt", exact.users), ("pages.txt", exact.pages)]:
        sort = Contender("sort", f"LC_ALL=C sort -u {file} | wc -l")
        distinct = ours(f"distinct {file}", "estimate")
        yield Case(f"distinct {file}", relative_error(count), 0.025, [distinct, sort])
        dedup = Contender("nigh", f"{nigh} dedup {file}", line_count)
        awk = Contender("awk", f"LC_ALL=C awk '!s[$0]++' {file}", line_count)
        yield Case(f"dedup {file}", relative_error(count), 3e-6, [dedup, awk])
    yield from summaries("tenfold.csv", COPIES, [[], [], []])


def race(case: Case, folder: Path, rounds: int) -> None:
    """Prints a row for each contender, with the median of its times over nigh's in each round."""
    # This also brings the file into the page cache.
    if (error := case.judge(run(case.contenders[0], folder).answer)) > case.tolerance:
        sys.exit(f"{case.name}: nigh is off by {error}")
    by_round = [[run(contender, folder) for contender in case.contenders] for _ in range(rounds)]

    def timing(seconds: list[float]) -> str:
        if not seconds:
            return " | "
        ratios = [own / runs[0].seconds for own, runs in zip(seconds, by_round, strict=True)]
        return f"{statistics.median(seconds):.3f} | {statistics.median(ratios):.1f}"

    for contender, runs in zip(case.contenders, zip(*by_round, strict=True), strict=True):
        whole = timing([run.seconds for run in runs])
        query = timing([run.query_seconds for run in runs if run.query_seconds])
        peak = max(run.megabytes for run in runs)
        error = statistics.median(case.judge(run.answer) for run in runs)
        cells = f"{case.name} | {contender.name} | {whole} | {query} | {peak:.0f} | {error:.4%}"
        print(f"| {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nigh", type=Path, default=Path("target/release/nigh"))
    parser.add_argument("--data", type=Path, default=Path("/tmp/nigh-bench-files"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases with this in their name")
    options = parser.parse_args()
    folder = options.data.resolve()
    exact = data_in(folder)
    print("| Case | Program | Seconds | Ratio | Query alone | Ratio | Peak MB | Error |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for case in cases(shlex.quote(str(options.nigh.resolve())), exact):
        if options.only in case.name:
            race(case, folder, options.rounds)


if __name__ == "__main__":
    main()
