"""Tables that have a sketch in each cell."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from . import _native
from ._columns import column
from ._frames import Frame, frame_of, listed
from ._groups import Groups
from ._sketch import Sketch

Names: TypeAlias = Hashable | Sequence[Hashable]


class Measure(NamedTuple):
    """What `aggregate` makes of a column. A plain pair of the column's name and the sketch will do.

    Several columns make one item, such as an airline and a flight number.
    `weights` names a column that says how often each row counts. `unit` is the one that a t-digest converts
    durations to, such as "ms".
    """

    column: Names
    sketch: Sketch
    weights: Hashable | None = None
    unit: str | None = None


def grouped(frame: Frame, by: list[Any], measures: dict[Any, tuple[Any, Any, Any, Any]]) -> Any:
    """Each measure is a column, the sketch to make or None to merge, a column of weights and a unit."""
    for name in by:
        if name in measures or by.count(name) > 1:
            raise ValueError(f"the result would have two columns named {name!r}")
    names, wanted = list(by), []
    for name, (source, sketch, weights, unit) in measures.items():
        if not (sources := listed(source)):
            raise ValueError(f"{name} needs a column")
        names += sources if weights is None else [*sources, weights]
        wanted.append((str(name), len(sources), sketch, weights is not None, unit))
    frame.require(names)
    batches = (
        [*map(frame.key, batch[: len(by)]), *map(column, batch[len(by) :])]
        for batch in frame.batches(names)
    )
    columns, first_rows = _native.aggregate(batches, list(map(str, names)), len(by), wanted)
    return frame.like(by, dict(zip([*by, *measures], columns, strict=True)), first_rows)


def aggregate(table: Any, /, by: Names = (), **measures: Measure | tuple[Names, Sketch]) -> Any:
    """A row for each group of `table`, with its keys and a sketch for each measure, in one pass.

    The table is a Polars or pandas frame, a pyarrow table or any Arrow stream, and the result is of the same
    kind, or a pyarrow table for a stream. Its groups are in the order of their first rows, and a null key is
    one of them. Each sketch is made like the one that its measure shows, and its cell has its file.

    >>> import polars as pl
    >>> events = pl.DataFrame({"land": ["NG", "DE", "NG"], "user": [7, 7, 8]})
    >>> cube = nigh.aggregate(events, by="land", users=("user", nigh.HyperLogLog()))
    >>> cube["land"].to_list(), nigh.estimates(cube["users"]).to_list()
    (['NG', 'DE'], [2, 1])
    """
    if not measures:
        raise TypeError("name a measure, such as users=('user', nigh.HyperLogLog())")
    for name, it in measures.items():
        if not (isinstance(it, tuple) and 2 <= len(it) <= 4 and isinstance(it[1], Sketch)):
            raise TypeError(
                f"{name} must be a column's name and a sketch, such as ('user', nigh.HyperLogLog())"
            )
    complete = {name: Measure(*measure) for name, measure in measures.items()}
    return grouped(frame_of(table), listed(by), dict(complete))


def rollup(cube: Any, /, by: Names = (), *, columns: Names | None = None) -> Any:
    """Merges the sketches of the rows that agree in the keys `by`. Without keys it gives one row.

    The sketches are in `columns`, which are by default all other binary ones. The rest are dropped. A null
    cell is skipped. `cube` may be any table that `aggregate` takes, or `Groups`.

    >>> import polars as pl
    >>> events = pl.DataFrame({"day": [1, 2, 2], "user": ["ada", "ada", "ben"]})
    >>> days = nigh.aggregate(events, by="day", users=("user", nigh.HyperLogLog()))
    >>> nigh.estimates(nigh.rollup(days)["users"]).to_list()
    [2]
    """
    by = listed(by)
    if isinstance(cube, Groups):
        if not by or columns is not None:
            raise ValueError("Groups are rolled up to some of their keys: give by, and no columns")
        return cube._like(_native.roll_up_groups(cube, by))
    frame = frame_of(cube)
    frame.require(by)
    return grouped(frame, by, {it: ([it], None, None, None) for it in frame.sketches(by, columns)})
