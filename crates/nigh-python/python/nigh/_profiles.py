"""The sketches of every column of a table, and how far two tables differ."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Self, overload

from . import _native
from ._columns import ArrowArray, ArrowStream, Column, Raw, column
from ._counts import TDigest
from ._stored import StrPath, replace_file
from ._values import elements, is_from, is_null, text


@dataclass(frozen=True)
class ColumnProfile:
    """One column of a `Profile`. `missing` is the share of its cells that are null or NaN, and `top` has
    its three commonest values, with the least that their counts can be."""

    name: str
    type: str
    nulls: int
    nan: int
    missing: float
    distinct: int
    top: list[tuple[str, int]]
    _of: "Profile" = field(repr=False, compare=False)

    def quantile(self, q: float) -> float | None:
        """The number that has the share `q` of the column's at or below it, or None if it has none."""
        if not 0 <= q <= 1:
            raise ValueError("a quantile is from 0 to 1")
        return self._of._core.quantile(
            self.name.encode() if isinstance(self.name, str) else self.name, q
        )

    @property
    def min(self) -> float | None:
        """It is exact: an integer that a float would round comes as an int."""
        return self.quantile(0)

    @property
    def max(self) -> float | None:
        """As `min`."""
        return self.quantile(1)


@dataclass(frozen=True)
class Drift:
    """How far a column has moved, from 0 to 1.

    `cause` is "added", "dropped", "retyped", "nulls", "numbers", "values" or "distinct", or None for no
    drift. `ks` is the Kolmogorov-Smirnov distance of its numbers. `came` and `went` are common values
    that are new or gone, with their counts.
    """

    column: str
    drift: float
    cause: str | None
    ks: float | None
    came: list[tuple[str, int]]
    went: list[tuple[str, int]]
    before: ColumnProfile | None
    after: ColumnProfile | None


def counted(values: list[tuple[bytes, int]]) -> list[tuple[str, int]]:
    return [(text(value), count) for value, count in values]


class Profile(Mapping[str, ColumnProfile]):
    """A read-only mapping from each column's name to its profile. `nigh.profile` makes one, and `|` merges
    two. The file is that of `nigh profile --save`."""

    __slots__ = ("_core", "_described", "_merging")

    def __init__(self, core: _native.Profile) -> None:
        self._core, self._merging = core, threading.Lock()
        self._described: dict[str, ColumnProfile] | None = None

    @property
    def _columns(self) -> dict[str, ColumnProfile]:
        with self._merging:
            if self._described is None:
                # A later merge must not change a column that has been handed out.
                same = Profile(self._core)
                self._described = {
                    text(name): ColumnProfile(
                        text(name), kind, nulls, nan, missing, distinct, counted(top), same
                    )
                    for name, kind, nulls, nan, missing, distinct, top in self._core.columns()
                }
            return self._described

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self._core.rows()

    def __getitem__(self, name: str) -> ColumnProfile:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        return self._core == other._core if isinstance(other, Profile) else NotImplemented

    def merge(self, other: Self) -> None:
        """Adds the rows of `other`. A column that only one has is null in the other's rows."""
        with self._merging:
            self._core, self._described = (self | other)._core, None

    def __or__(self, other: Self) -> Self:
        if not isinstance(other, Profile):
            return NotImplemented
        return type(self)(self._core.merged(other._core))

    @classmethod
    def from_bytes(cls, data: bytes, *, max_bytes: int | None = None) -> Self:
        """As `nigh.from_bytes`, for a file that must hold a profile."""
        return cls(_native.Profile.decode(bytes(memoryview(data)), max_bytes))

    def to_bytes(self) -> bytes:
        """Its file, which the command line takes too."""
        return self._core.to_bytes()

    def save(self, path: StrPath) -> None:
        """Writes that file. It replaces any that is there in one step."""
        replace_file(path, self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<nigh.Profile rows={self.rows} columns={len(self)}>"


def spelled(value: Any) -> Any:
    """Floats, times and durations are no items, but a profile takes their text."""
    if type(value) is str or is_null(value):
        return value
    if isinstance(value, float) or is_from(value, "numpy", "floating"):
        return repr(float(value))
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return repr(value.total_seconds())
    listed = elements(value)
    return value if listed is None else [spelled(each) for each in listed]


def cells(values: Any) -> Any:
    ready = column(values)
    is_typed = isinstance(ready, Raw | str | bytes) or any(
        hasattr(ready, f"__arrow_c_{form}__") for form in ("stream", "array")
    )
    return ready if is_typed else map(spelled, ready)


def named_columns(frame: Any) -> Iterable[tuple[object, Any]] | None:
    """None for a table that is read whole, through Arrow."""
    if isinstance(frame, Mapping) or is_from(frame, "pandas", "DataFrame"):
        return list(frame.items())
    if is_from(frame, "polars", "DataFrame"):
        return [(values.name, values) for values in frame]
    if is_from(frame, "polars", "LazyFrame"):
        raise TypeError("a LazyFrame has no rows yet: pass its collect()")
    if not any(hasattr(frame, f"__arrow_c_{form}__") for form in ("stream", "array")):
        raise TypeError(f"a {type(frame).__name__} is no table: pass a frame, or a dict of columns")
    return None


def profile(frame: Mapping[str, Column] | ArrowStream | ArrowArray) -> Profile:
    """Describes every column of a pandas, Polars, Arrow or DuckDB table, or of a dict of columns.

    Durations are in seconds. A column of a type that has no text is left out with a warning.

    >>> visits = nigh.profile({"land": ["DE", "NG", "DE"], "ms": [12, None, 7.5]})
    >>> visits["land"].top, visits["ms"].nulls, visits["ms"].max
    ([('DE', 2), ('NG', 1)], 1, 12.0)
    """
    named = named_columns(frame)
    parts: list[tuple[str | None, Any]] = [(None, frame)]
    if named is not None:
        parts = [(str(name), cells(values)) for name, values in named]
        if len(dict(parts)) < len(parts):
            raise ValueError("several columns have the same name")
    core, left_out = _native.Profile.of(parts)
    for name, reason in left_out:
        warnings.warn(f"the column {name!r} is left out: {reason}", stacklevel=2)
    return Profile(core)


@overload
def compare(before: Profile, after: Profile) -> list[Drift]: ...
@overload
def compare(before: TDigest, after: TDigest) -> float: ...
def compare(before: Profile | TDigest, after: Profile | TDigest) -> list[Drift] | float:
    """For two profiles, every column, with those that have moved furthest first. For two t-digests, their
    Kolmogorov-Smirnov distance, which for Redis's layout is right only if no value repeats much.

    >>> monday, tuesday = nigh.profile({"ms": [1, 2, 3, 4]}), nigh.profile({"ms": [3, 4, 5, 6]})
    >>> [(it.column, it.drift, it.cause) for it in nigh.compare(monday, tuesday)]
    [('ms', 0.5, 'numbers')]
    """
    if isinstance(before, TDigest) and isinstance(after, TDigest):
        return _native.ks_distance(before, after)
    if not (isinstance(before, Profile) and isinstance(after, Profile)):
        found = f"{type(before).__name__} and {type(after).__name__}"
        raise TypeError(f"expected two profiles or two t-digests, and found {found}")
    drifts = []
    for raw_name, drift, cause, ks, came, went in before._core.compare(after._core):
        name = text(raw_name)
        sides = before.get(name), after.get(name)
        drifts.append(Drift(name, drift, cause, ks, counted(came), counted(went), *sides))
    return drifts
