"""The look that the charts share."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

# Okabe and Ito's colours, which stay distinct to colour-blind readers.
BLUE, SKY, GREEN = "#0072b2", "#56b4e9", "#009e73"
ORANGE, RED, PURPLE = "#e69f00", "#d55e00", "#cc79a7"
GREY = "#666666"

PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")
PERCENT = FuncFormatter(lambda share, _: f"{100 * share:g}%")


def apply() -> None:
    matplotlib.rcParams.update(
        {
            # An opaque ground keeps the text legible on a dark page.
            "savefig.facecolor": "white",
            "svg.fonttype": "none",
            # The same measurements then give the same file.
            "svg.hashsalt": "nigh",
            "text.parse_math": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "axes.titlesize": 10,
            "grid.color": "#e4e4e4",
            "legend.fontsize": 9,
            "legend.framealpha": 1,
            "lines.markersize": 5,
            "xtick.minor.size": 0,
            "ytick.minor.size": 0,
        }
    )


def figure(title: str, height: float = 4.8) -> Figure:
    page = Figure(figsize=(9, height), layout="constrained")
    page.suptitle(title, x=0.01, ha="left", fontweight="bold")
    return page
