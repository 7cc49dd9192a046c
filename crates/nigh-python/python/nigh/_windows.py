"""The same questions, of the last hour."""

from datetime import datetime, timedelta
from typing import Generic, TypeVar, cast

from . import _native
from ._answers import Answers
from ._columns import EPOCH, MILLISECOND, Column, Item, column, columns, moment, moments, span
from ._counts import CountMin, HyperLogLog, TDigest, Theta, TopK
from ._sketch import Mergeable, Sketch

S = TypeVar("S", HyperLogLog, Theta, CountMin, TopK, TDigest)


class Forgetting(Sketch):
    """An answer covers the whole window, and at most one pane more. A `time` of None is now."""

    __slots__ = ()

    @property
    def window(self) -> timedelta:
        """The least time that an item is remembered."""
        return MILLISECOND * int(self._info()["span"])

    @property
    def time(self) -> datetime:
        """The latest time that it has been given. A read at an earlier one is answered as of this."""
        return EPOCH + MILLISECOND * int(self._info()["time"])

    @property
    def dropped(self) -> int:
        """The events that came too late for the window."""
        return int(self._info()["dropped"])

    def advance(self, time: datetime | None = None) -> None:
        """Moves its time forward, and frees what leaves the window."""
        self._advance(moment(time))


class Windowed(Forgetting, Mergeable, Generic[S], kind="windowed"):
    """A sketch that forgets, with a copy of the empty `sketch` for each pane.

    >>> from datetime import UTC, datetime, timedelta
    >>> noon = datetime(2026, 1, 2, 12, tzinfo=UTC)
    >>> visitors = nigh.Windowed(nigh.HyperLogLog(), timedelta(hours=1))
    >>> visitors.update(["ada", "ben"], noon)
    >>> visitors.merged(noon).estimate(), visitors.merged(noon + timedelta(hours=2)).estimate()
    (2, 0)
    """

    __slots__ = ()

    def __init__(self, sketch: S, window: timedelta, *, panes: int = 12) -> None:
        self._swap(_native.windowed(sketch, span=span(window), panes=panes))

    def add(self, item: Item | float, time: datetime | None = None, *, weight: int = 1) -> None:
        """Adds an item, or a value to a t-digest."""
        self._add_row(item, weight, moment(time))

    def update(
        self, items: Column, time: datetime | Column | None = None, *, weights: Column | None = None
    ) -> None:
        """Adds a column. `time` is one for all rows, or a column too."""
        self._update(*columns(items, weights, moments(time)))

    def merged(self, time: datetime | None = None, *, last: timedelta | None = None) -> S:
        """A plain sketch of the window that ends at `time`, or of its `last` part."""
        return cast(S, Sketch._holding(self._merged(moment(time), span(last))))

    def count_many(
        self, items: Column, time: datetime | None = None, *, last: timedelta | None = None
    ) -> Answers[int]:
        """What `merged` would count for each item. For a Count-Min it is far quicker."""
        return Answers("Q", self._count_many(column(items), moment(time), span(last)))


class RecentFilter(Forgetting, kind="recent-filter"):
    """Has this item been seen within the window? It sizes itself, so `capacity` is only a hint.

    Adding an item again starts its window anew, unless `refresh` is False.

    >>> from datetime import timedelta
    >>> seen = nigh.RecentFilter(1000, 0.001, timedelta(days=1))
    >>> seen.add("order-17"), seen.add("order-17"), "order-17" in seen
    (True, False, True)
    """

    __slots__ = ()

    def __init__(
        self,
        capacity: int,
        error: float,
        window: timedelta,
        *,
        panes: int = 12,
        refresh: bool = True,
        seed: int | None = None,
    ) -> None:
        self._swap(
            _native.create(
                "recent-filter",
                "native",
                capacity=capacity,
                error=error,
                span=span(window),
                panes=panes,
                refresh=refresh,
                seed=seed,
            )
        )

    def add(self, item: Item, time: datetime | None = None) -> bool:
        """Adds an item, and tells whether it was new."""
        return self._add_many((item,), moment(time)) == b"\1"

    def update(self, items: Column, time: datetime | Column | None = None) -> None:
        """Adds a column. `time` is one for all rows, or a column too."""
        self._update(*columns(items, None, moments(time)))

    def add_many(self, items: Column, time: datetime | Column | None = None) -> Answers[bool]:
        """As `update`, telling for each item whether it was new."""
        return Answers("?", self._add_many(*columns(items, moments(time))))

    def contains_many(
        self, items: Column, time: datetime | None = None, *, last: timedelta | None = None
    ) -> Answers[bool]:
        """Whether each item is in the window that ends at `time`, or in its `last` part."""
        return Answers("?", self._contains_many(column(items), moment(time), span(last)))

    def contains(self, item: Item, time: datetime | None = None) -> bool:
        """The same for one item. `item in self` asks as of now."""
        return self._contains_many((item,), moment(time)) == b"\1"

    def __contains__(self, item: Item) -> bool:
        return self.contains(item)
