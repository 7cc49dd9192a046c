"""The same questions, of the last hour."""

from datetime import datetime, timedelta
from typing import Generic, Literal, TypeAlias, TypeVar, Unpack, cast

from . import _native
from ._answers import Answers, add_telling_new, answers
from ._columns import Column, column, columns
from ._counts import CountMin, HyperLogLog, TDigest, Theta, TopK
from ._sketch import Mergeable, Sketch
from ._times import EPOCH, MILLISECOND, Reading, Time, Writing, moment, span, timing
from ._values import Item, Number

Clock: TypeAlias = Literal["server", "event"]
S = TypeVar("S", HyperLogLog, Theta, CountMin, TopK, TDigest)


def optional_span(last: timedelta | None) -> int | None:
    return None if last is None else span(last)


class Forgetting(Sketch):
    """An answer covers the whole window, and at most one pane more.

    A `time` of None is now. With `clock="event"` a write needs a time, and a read is by default as of the
    latest one. A time without a zone needs `timezone`, and a number needs `unit`. A write
    refuses a time that is more than `max_gap` ahead of those before it: 7 days, or two windows. With the
    server's clock, a time that is up to 5 minutes ahead of it counts as now. A read of a span whose start
    has been forgotten is a ValueError.
    """

    __slots__ = ()

    @property
    def window(self) -> timedelta:
        """The least time that an item is remembered."""
        return MILLISECOND * int(self._info()["span"])

    @property
    def time(self) -> datetime:
        """The latest time that it has been given."""
        return EPOCH + MILLISECOND * int(self._info()["time"])

    @property
    def dropped(self) -> int:
        """The events that came too late for the window."""
        return int(self._info()["dropped"])

    def _as_of(self, time: Time, reading: Reading) -> tuple[int, bool]:
        return moment(time, **reading), time is None

    def advance(self, time: Time = None, **reading: Unpack[Reading]) -> None:
        """Moves its time forward, however far, and frees what leaves the window."""
        self._advance(moment(time, **reading))

    def rewind(self, time: Time, **reading: Unpack[Reading]) -> None:
        """Moves its time back, to undo a wrong one, and keeps every event."""
        self._rewind(moment(time, **reading))


class Windowed(Forgetting, Mergeable, Generic[S], kind="windowed"):
    """A sketch that forgets, with a copy of the empty `sketch` for each of its 12 or so many `panes`.

    >>> from datetime import UTC, datetime, timedelta
    >>> noon = datetime(2026, 1, 2, 12, tzinfo=UTC)
    >>> visitors = nigh.Windowed(nigh.HyperLogLog(), timedelta(hours=1))
    >>> visitors.update(["ada", "ben"], noon)
    >>> visitors.merged(noon).estimate(), visitors.merged(noon + timedelta(hours=2)).estimate()
    (2, 0)
    """

    __slots__ = ()

    def __init__(
        self, sketch: S, window: timedelta, *, panes: int | None = None, clock: Clock = "server"
    ) -> None:
        self._adopt(_native.windowed(sketch, (span(window), panes, clock)))

    def add(
        self, item: Item | Number, time: Time = None, *, weight: int = 1, **writing: Unpack[Writing]
    ) -> None:
        """Adds an item, or a value to a t-digest."""
        self._add_row(item, weight, timing(time, **writing))

    def update(
        self,
        items: Column,
        time: Time | Column = None,
        *,
        weights: Column | None = None,
        **writing: Unpack[Writing],
    ) -> None:
        """Adds a column. `time` is one for all rows, or a column too."""
        values, counts = columns(items, weights)
        self._update(values, counts, timing(time, items, **writing))

    def merged(
        self, time: Time = None, *, last: timedelta | None = None, **reading: Unpack[Reading]
    ) -> S:
        """A plain sketch of the window that ends at `time`, or of its `last` part."""
        return cast(
            S, Sketch._holding(self._merged(self._as_of(time, reading), optional_span(last)))
        )

    def count_many(
        self,
        items: Column,
        time: Time = None,
        *,
        last: timedelta | None = None,
        **reading: Unpack[Reading],
    ) -> Answers[int]:
        """What `merged` would count for each item. For a Count-Min it is far quicker."""
        return answers(
            "Q", self._count_many(column(items), self._as_of(time, reading), optional_span(last))
        )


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
        error: float | None = None,
        window: timedelta | None = None,
        *,
        panes: int | None = None,
        clock: Clock = "server",
        refresh: bool = True,
        seed: int | None = None,
    ) -> None:
        if window is None:
            raise TypeError("a RecentFilter needs a window")
        settings = {"capacity": capacity, "error": error, "refresh": refresh, "seed": seed}
        self._create("recent-filter", window=(span(window), panes, clock), **settings)

    def add(
        self, item: Item, time: Time = None, *, allow_late: bool = False, **writing: Unpack[Writing]
    ) -> bool:
        """Adds an item, and tells whether it was new.

        Nothing can tell that if its time is older than the window, so that is a ValueError. With
        `allow_late` it is only looked up.
        """
        return self._add_row(item, 1, timing(time, None, allow_late, **writing), True)

    def update(self, items: Column, time: Time | Column = None, **writing: Unpack[Writing]) -> None:
        """Adds a column. `time` is one for all rows, or a column too. Late rows are `dropped`."""
        self._update(column(items), None, timing(time, items, **writing))

    def add_many(
        self,
        items: Column,
        time: Time | Column = None,
        *,
        allow_late: bool = False,
        **writing: Unpack[Writing],
    ) -> Answers[bool]:
        """`add` for each item, in order."""
        return add_telling_new(self, column(items), timing(time, items, allow_late, **writing))

    def contains_many(
        self,
        items: Column,
        time: Time = None,
        *,
        last: timedelta | None = None,
        **reading: Unpack[Reading],
    ) -> Answers[bool]:
        """Whether each item is in the window that ends at `time`, or in its `last` part."""
        return answers(
            "?", self._contains_many(column(items), self._as_of(time, reading), optional_span(last))
        )

    def contains(self, item: Item, time: Time = None, **reading: Unpack[Reading]) -> bool:
        """The same for one item. `item in self` asks as of now."""
        return self._contains_many([item], self._as_of(time, reading)) == b"\1"

    def __contains__(self, item: Item) -> bool:
        return self.contains(item)
