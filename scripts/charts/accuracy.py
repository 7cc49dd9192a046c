"""Error against memory, as measured on real sketches."""

import math
from statistics import fmean

import style
from matplotlib.figure import Figure
from workbench import Workbench

ERRORS = [0.1, 0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001]
FILTERS = [
    ("Counting Bloom", "counting-bloom", style.PURPLE, "v"),
    ("Bloom", "bloom", style.BLUE, "o"),
    ("Bloom, Redis layout", "bloom --layout redis", style.SKY, "s"),
    ("Cuckoo", "cuckoo", style.RED, "D"),
    ("Bloomier, no values", "bloomier", style.GREEN, "^"),
]


def filter_point(bench: Workbench, recipe: str, items: int, probes: int) -> tuple[float, float]:
    """The false-positive rate, and the bits of memory for each item."""
    built = bench.build(recipe, items)
    return bench.false_positives(built, probes) / probes, 8 * built.memory_bytes / items


def filter_bits(bench: Workbench) -> Figure:
    items, probes = (10_000, 50_000) if bench.quick else (1_000_000, 10_000_000)
    # A rate is charted only where some hundred false positives measure it.
    errors = [error for error in ERRORS if error * probes >= 500]
    figure = style.figure("What a filter costs for its error", height=5.4)
    axes = figure.subplots()
    for label, kind, colour, marker in FILTERS:
        points = [filter_point(bench, f"{kind} --error {error}", items, probes) for error in errors]
        axes.plot(*zip(*points, strict=True), label=label, color=colour, marker=marker)
    # Its error follows from how full its power of two of slots is. By 60% it has had to grow.
    slots = 2 ** items.bit_length()
    recipe = f"cuckoo --layout redis --capacity {slots // 2}"
    points = [filter_point(bench, recipe, int(fill * slots), probes) for fill in (0.3, 0.4, 0.5)]
    label = "Cuckoo, Redis layout, 30-50% full"
    axes.plot(*zip(*points, strict=True), label=label, color=style.ORANGE, marker="*", ms=8)
    limit = [-math.log2(error) for error in errors]
    axes.plot(errors, limit, "--", label="The least that any filter can take", color=style.GREY)

    axes.set(xscale="log", yscale="log", yticks=[3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96])
    axes.set(xlabel="Measured false-positive rate", ylabel="Bits of memory for each item")
    axes.set_title(f"{items:,} items, and {probes:,} probes for each point. Lower is better.")
    axes.invert_xaxis()
    axes.xaxis.set_major_formatter(style.PERCENT)
    axes.yaxis.set_major_formatter(style.PLAIN)
    axes.tick_params(which="minor", labelleft=False, labelbottom=False)
    axes.legend(loc="lower right", ncols=2)
    return figure


def hyperloglog_error(bench: Workbench) -> Figure:
    precisions, trials = (range(8, 11), 8) if bench.quick else (range(8, 17), 300)
    kibibytes, theory, measured = [], [], []
    for precision in precisions:
        error, count = 1.04 / math.sqrt(2**precision), 20 * 2**precision
        recipe = f"hyperloglog --error {error * 1.001}"
        sketches = [bench.build(f"{recipe} --seed {seed}", count) for seed in range(trials)]
        kibibytes.append(sketches[0].memory_bytes / 1024)
        theory.append(error)
        measured.append(math.sqrt(fmean((built.items / count - 1) ** 2 for built in sketches)))

    figure = style.figure("HyperLogLog: four times the memory halves the error")
    axes = figure.subplots()
    axes.plot(kibibytes, theory, "--", color=style.GREY, label="Theory: 1.04 / √registers")
    # Two standard errors of a root mean square.
    spread = [2 * error / math.sqrt(2 * trials) for error in measured]
    label = "Measured, with its 95% interval"
    axes.errorbar(kibibytes, measured, spread, fmt="o", color=style.BLUE, capsize=3, label=label)
    for precision, size, error, line in zip(precisions, kibibytes, measured, theory, strict=True):
        note = f"p = {precision}\n{error:.2%}"
        axes.annotate(
            note, (size, max(error, line)), (5, 7), textcoords="offset points", fontsize=8.5
        )

    axes.set(xscale="log", yscale="log", xlabel="Memory (KiB)", ylabel="Standard error")
    axes.margins(0.08, 0.13)
    axes.set_xticks([size for size in (0.25, 1, 3, 12, 48) if size < 2 * kibibytes[-1]])
    axes.set_yticks([error for error in (0.005, 0.01, 0.02, 0.04, 0.08) if error > theory[-1] / 2])
    axes.set_title(f"Precision p has 2^p registers. {trials} seeds, with 20 items a register.")
    axes.xaxis.set_major_formatter(style.PLAIN)
    axes.yaxis.set_major_formatter(style.PERCENT)
    axes.tick_params(which="minor", labelleft=False, labelbottom=False)
    axes.legend()
    return figure
