"""Speed beside the rivals, from the lines that nigh-bench prints. Every race with a rival shows."""

import math
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

FAMILIES = ["bloom", "cuckoo", "bloomier", "hyperloglog", "count_min", "top_k", "t_digest"]
SERVER_LOADS = {
    "Batched": ("1,000 items a command", style.BLUE, "o"),
    "Pipelined": ("1 item a command, pipelined", style.GREEN, "s"),
    "Concurrent": ("50 connections, no pipeline", style.ORANGE, "^"),
}


@dataclass(frozen=True)
class Runs:
    programs: Path
    raw: Path
    reuse: bool
    redisbloom: Path | None

    def lines(self, name: str, *arguments: str | Path) -> list[list[str]]:
        """Runs a benchmark, keeps what it printed, and gives the fields of each line."""
        kept = self.raw / f"{name}.tsv"
        if not (self.reuse and kept.exists()):
            printed = subprocess.check_output([self.programs.resolve() / name, *arguments])
            self.raw.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(printed)
        return [line.split("\t") for line in kept.read_text().splitlines()]

    def server_lines(self) -> list[list[str]]:
        if self.redisbloom:
            return self.lines("server", "--redisbloom", self.redisbloom)
        return self.lines("server") if self.reuse and (self.raw / "server.tsv").exists() else []


@dataclass(frozen=True)
class Race:
    """Each time is a ratio to that of nigh's batch call in the same round."""

    work: str
    rival: str
    rival_time: float
    single_time: float


def races(family: str, lines: list[list[str]]) -> list[Race]:
    times: dict[str, dict[str, float]] = defaultdict(dict)
    for work, contender, figure, ratio in lines:
        if figure.endswith(" ns"):
            times[work][contender] = float(ratio.removesuffix("x"))
    found = []
    for work, field in times.items():
        if rivals := [name for name in field if not name.startswith(("nigh", "floor"))]:
            rival = min(rivals, key=field.__getitem__)
            single_time = field.get("nigh, one at a time", math.nan)
            found.append(Race(work, rival.split(",")[0], field[rival], single_time))
    if not found:
        raise SystemExit(f"the {family} benchmark printed no race against a rival")
    return found


def draw(runs: Runs) -> Figure:
    library = [race for family in FAMILIES for race in races(family, runs.lines(family))]
    server = [line for line in runs.server_lines() if line[0] in SERVER_LOADS]
    rows = [len(library), len({line[1] for line in server})][: 2 if server else 1]
    heights = [0.25 * count + 1.2 for count in rows]
    figure = style.figure("Speed beside the rivals", height=sum(heights) + 0.4)
    panels = figure.subplots(len(rows), squeeze=False, height_ratios=heights)[:, 0]
    draw_library(panels[0], library)
    if server:
        draw_server(panels[1], server)
    return figure


def draw_library(axes: Axes, library: list[Race]) -> None:
    rows = range(len(library))
    axes.plot(
        [race.rival_time for race in library], rows, "o", color=style.BLUE, label="in batches"
    )
    singles = [race.rival_time / race.single_time for race in library]
    axes.plot(singles, rows, "x", color=style.RED, label="one item at a time")
    names = axes.secondary_yaxis("right")
    names.set_ticks(rows, [race.rival for race in library], fontsize=8, color=style.GREY)
    names.tick_params(length=0)
    names.spines["right"].set_visible(False)
    axes.set_title("The library, beside the fastest rival crate")
    label_rows(axes, [race.work for race in library], "Times as fast as the rival on the right")


def draw_server(axes: Axes, lines: list[list[str]]) -> None:
    commands = list(dict.fromkeys(line[1] for line in lines))
    for load, (label, colour, marker) in SERVER_LOADS.items():
        ratios = {line[1]: float(line[4].removesuffix("x")) for line in lines if line[0] == load}
        rows = [commands.index(command) for command in ratios]
        axes.plot(list(ratios.values()), rows, marker, color=colour, label=label)
    axes.set_title("The server, beside Redis with RedisBloom")
    label_rows(axes, commands, "Times as many items for each second of the server's CPU")


def label_rows(axes: Axes, titles: list[str], meaning: str) -> None:
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda ratio, _: f"{ratio:g}×")
    axes.set_yticks(range(len(titles)), titles, fontsize=8.5)
    # The space above the first row is for the legend.
    axes.set(xlabel=meaning, ylim=(len(titles) - 0.4, -2.2))
    axes.legend(loc="upper center", ncols=3, fontsize=8, columnspacing=0.6, handletextpad=0)
