"""Questions and set operations on a column that has a sketch in each cell.

Each takes a Polars, pandas or pyarrow column and gives one of the same kind, or a list for a list. A null
cell has a null answer.
"""

from collections.abc import Iterable
from typing import Any, SupportsFloat

from . import _native
from ._columns import Column, column
from ._frames import column_like
from ._sketch import Sketch
from ._times import moment
from ._values import is_from


def cells(sketches: Any) -> Any:
    if isinstance(sketches, str) or is_from(sketches, "polars", "Expr"):
        raise TypeError("this takes a column, and not a name or an expression: pass cube['users']")
    if isinstance(sketches, bytes | bytearray | Sketch):
        raise TypeError("this takes a column of sketches: put one sketch's bytes in a list")
    return column(sketches)


def asked(sketches: Column, question: str, dtype: str = "object", *shares: float) -> Any:
    answers = _native.ask_column(cells(sketches), question, list(shares), moment(None))
    return column_like(sketches, answers, dtype)


def estimates(sketches: Column) -> Any:
    """The number of distinct items in each HyperLogLog or Theta sketch.

    >>> nigh.estimates([nigh.HyperLogLog().to_bytes(), None])
    [0, None]
    """
    return asked(sketches, "estimates", "int64")


def bounds(sketches: Column) -> Any:
    """The 95% interval of each of the `estimates`, as a struct of `low` and `high`."""
    return asked(sketches, "bounds")


def quantiles(sketches: Column, q: float | Iterable[float]) -> Any:
    """A quantile of each t-digest, or a list of them for a list. An empty digest has nulls.

    >>> latency = nigh.TDigest()
    >>> latency.update([12, 80, 15])
    >>> nigh.quantiles([latency.to_bytes()], 0.5), nigh.quantiles([latency.to_bytes()], [0, 1])
    ([15.0], [[12.0, 80.0]])
    """
    if isinstance(q, SupportsFloat) and not getattr(q, "ndim", 0):
        return asked(sketches, "quantile", "float64", float(q))
    return asked(sketches, "quantiles", "object", *q)  # type: ignore[misc]


def tops(sketches: Column) -> Any:
    """The items of each Top-K, heaviest first, as a list of structs: `item`, `count`, `low` and `high`."""
    return asked(sketches, "tops")


def combined(left: Column | Sketch, right: Column | Sketch, operator: str) -> Any:
    left, right = (
        Sketch.from_bytes(bytes(it)) if isinstance(it, bytes | bytearray) else it
        for it in (left, right)
    )
    sides: list[Any] = [it for it in (left, right) if not isinstance(it, Sketch)]
    if not sides:
        raise TypeError(f"one side must be a column: for two sketches, use {operator}")
    are_indexed = all(is_from(it, "pandas", "Series") for it in sides)
    if are_indexed and not sides[0].index.equals(sides[-1].index):
        raise ValueError("the two columns have different indexes: join their frames first")
    ours, theirs = (it if isinstance(it, Sketch) else cells(it) for it in (left, right))
    return column_like(sides[0], _native.combine_columns(ours, theirs, operator))


def union(left: Column | Sketch, right: Column | Sketch) -> Any:
    """Row by row, the sketch of the items of both. One side may be a single sketch or cell, for every row."""
    return combined(left, right, "|")


def intersect(left: Column | Sketch, right: Column | Sketch) -> Any:
    """As `union`, for the items that two Theta sketches or Bloom filters share.

    >>> monday, tuesday = nigh.Theta(), nigh.Theta()
    >>> monday.update(["ada", "ben"]), tuesday.update(["ben", "cai"])
    (None, None)
    >>> nigh.estimates(nigh.intersect([monday.to_bytes(), tuesday.to_bytes()], monday))
    [2, 1]
    """
    return combined(left, right, "&")


def subtract(left: Column | Sketch, right: Column | Sketch) -> Any:
    """As `union`, for the items of a left Theta sketch that the right one lacks."""
    return combined(left, right, "-")
