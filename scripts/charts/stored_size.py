"""The size of a sketch file as its sketch fills up."""

import style
from accuracy import FILTERS
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from workbench import Workbench

FILLS = [0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]


def draw(bench: Workbench) -> Figure:
    figure = style.figure("A sketch file grows with what it holds")
    filters, counters = figure.subplots(1, 2)
    draw_filters(filters, bench)
    draw_hyperloglog(counters, bench)
    return figure


def draw_filters(axes: Axes, bench: Workbench) -> None:
    capacity, fills = (10_000, FILLS[::4]) if bench.quick else (1_000_000, FILLS)
    for label, kind, colour, marker in FILTERS:
        if kind == "bloomier":
            continue  # It is built full.
        recipe = f"{kind} --error 0.01 --capacity {capacity}"
        sketches = [bench.build(recipe, round(fill * capacity)) for fill in fills]
        shares = [built.file_bytes / built.memory_bytes for built in sketches]
        label += f" ({sketches[-1].memory_bytes / 1e6:.2f} MB)"
        axes.plot(fills, shares, label=label, color=colour, marker=marker, ms=4)
    axes.set(xlabel="Items, as a share of capacity", ylabel="File size, as a share of memory")
    axes.set(title=f"Filters for {capacity:,} items at 1%", ylim=(0, 1.04))
    axes.xaxis.set_major_formatter(style.PERCENT)
    axes.yaxis.set_major_formatter(style.PERCENT)
    axes.legend(loc="lower right", title="Filter (its memory)", title_fontsize=9)


def draw_hyperloglog(axes: Axes, bench: Workbench) -> None:
    counts = [round(10 ** (step / 4)) for step in range(4, 9 if bench.quick else 25)]
    for layout, colour in [("native", style.BLUE), ("redis", style.ORANGE)]:
        sketches = [bench.build(f"hyperloglog --layout {layout}", count) for count in counts]
        name = f"{layout.capitalize()} layout"
        memory = [built.memory_bytes / 1000 for built in sketches]
        axes.plot(counts, memory, ":", label=f"{name}, memory", color=colour)
        files = [built.file_bytes / 1000 for built in sketches]
        axes.plot(counts, files, label=f"{name}, file", color=colour, marker="o", ms=3)
    axes.set(xscale="log", xlabel="Distinct items", ylabel="Size (KB)", ylim=(0, None))
    axes.set_title("HyperLogLog at 0.81%")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(loc="lower right", fontsize=8)
