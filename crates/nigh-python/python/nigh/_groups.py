"""A sketch for each key of a column."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack, cast

from . import _native
from ._columns import Column, columns
from ._frames import frame_of, listed, new_table
from ._sketch import Sketch
from ._stored import Stored
from ._times import Reading, Time, Timing, Writing, moment, timing
from ._values import Item, is_from, text

S = TypeVar("S", bound=Sketch)


class Groups(Stored, Mapping[Any, S], kind="groups"):
    """A read-only mapping from each key to a copy of its sketch, which starts empty and like `sketch`.

    `by` names the column of the keys, or several. A key comes back as a str, or a tuple of them. Rows
    whose key is null are the group of None. The file is that of `nigh distinct --by ... --save`.

    >>> visitors = nigh.group_by(["NG", "DE", "NG"], ["ada", "ben", "cai"], nigh.HyperLogLog())
    >>> {land: len(sketch) for land, sketch in visitors.items()}
    {'DE': 1, 'NG': 2}
    """

    __slots__ = ()

    def __init__(self, sketch: S, by: str | Sequence[str] = "group") -> None:
        names = [by] if isinstance(by, str) else list(by)
        if not names:
            raise ValueError("name at least one column to group by")
        self._adopt(_native.groups(names, sketch))

    @property
    def by(self) -> tuple[str, ...]:
        """The names of the columns that make a key."""
        return tuple(self._shape()[0])

    def update(
        self,
        keys: Column | Sequence[Column],
        items: Column,
        *,
        weights: Column | None = None,
        time: Time | Column = None,
        **writing: Unpack[Writing],
    ) -> None:
        """Adds each item to the sketch of its key. With several names, `keys` is a column for each."""
        if len(self.by) > 1 and is_from(keys, "pandas", "DataFrame"):
            keys = [values for _, values in cast(Any, keys).items()]
        cells = [keys] if len(self.by) == 1 else list(cast(Sequence[Column], keys))
        if len(cells) != len(self.by):
            raise ValueError(f"give a column of keys for each of {self.by}")
        values, counts, *ready = columns(items, weights, *cells)
        has_window = self._shape()[2]
        if time is not None and not has_window:
            raise TypeError("only sketches that have a window take a time")
        times = timing(time, items, **writing)
        self._update(values, counts, times if has_window else Timing(unit=times.unit), ready)

    def advance(self, time: Time = None, **reading: Unpack[Reading]) -> None:
        """Moves the window of every group forward, however far, and drops the groups that leave it."""
        self._advance(moment(time, **reading))

    def __getitem__(self, key: Item) -> S:
        if (core := self._group(key)) is None:
            raise KeyError(key)
        return cast(S, Sketch._holding(core))

    def __iter__(self) -> Iterator[Any]:
        keys = (tuple(map(text, cells)) for cells in self._keys())
        return (key if len(key) > 1 else key[0] for key in keys)

    def __len__(self) -> int:
        return self._shape()[1]

    def merge(self, other: Self) -> None:
        """Adds the groups of `other`, and merges those that both have. A refusal changes nothing."""
        if not isinstance(other, Groups):
            raise TypeError(f"expected Groups, and found {type(other).__name__}")
        self._combine(other, "+", moment(None))

    def to_table(
        self, name: str = "sketch", *, library: Literal["pyarrow", "polars", "pandas"] = "pyarrow"
    ) -> Any:
        """A row for each group: its keys as text, and its sketch in the column `name`, as `aggregate` gives."""
        made = _native.groups_to_table(self, name)
        return new_table(library, dict(zip([*self.by, name], made, strict=True)))

    @classmethod
    def from_table(cls, table: Any, by: str | Sequence[str], name: str | None = None) -> Self:
        """The groups of a table's column of sketches, which is by default its only one.

        Each key becomes its item, so a date is its text and a timestamp is refused. Rows of one key are merged.
        """
        frame, keys = frame_of(table), listed(by)
        if not keys:
            raise ValueError("name at least one column to group by")
        found = frame.sketches(keys, name)
        if len(found) > 1:
            raise ValueError(f"the table has several columns of sketches: name one of {found}")
        frame.require(names := [*keys, *found])
        batches = (columns(*batch) for batch in frame.batches(names))
        return cls._holding(_native.table_to_groups(batches, list(map(str, names))))

    def __ior__(self, other: Self) -> Self:
        self.merge(other)
        return self

    def __or__(self, other: Self) -> Self:
        return self.copy().__ior__(other)

    def __repr__(self) -> str:
        return f"<nigh.Groups by={','.join(self.by)} groups={len(self)}>"


def group_by(
    keys: Column | Sequence[Column],
    items: Column,
    sketch: S,
    *,
    by: str | Sequence[str] | None = None,
    weights: Column | None = None,
    time: Time | Column = None,
    **writing: Unpack[Writing],
) -> Groups[S]:
    """The `Groups` of these rows. `by` is by default the name of a pandas or Polars column of keys."""
    name = getattr(keys, "name", None)
    groups = Groups(sketch, by or (name if isinstance(name, str) and name else "group"))
    groups.update(keys, items, weights=weights, time=time, **writing)
    return groups
