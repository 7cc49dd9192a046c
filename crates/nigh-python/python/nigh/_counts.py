"""How many distinct items, how often, which are the heaviest, and what is p99?"""

from collections.abc import Iterable
from typing import Generic, Literal, NamedTuple, Self, TypeVar

from . import _native
from ._answers import Answers, answers
from ._columns import Column, column, columns
from ._exchange import Exchanged, Imported
from ._sketch import Intersectable, ItemRule, Layout, Mergeable
from ._times import Timing, Unit
from ._values import Item, Number, text

N = TypeVar("N", int, float)


class Estimate(NamedTuple, Generic[N]):
    """An estimate, and the ends of its 95% interval."""

    estimate: N
    low: N
    high: N


class TopItem(NamedTuple):
    """An item, as a str unless it is not UTF-8. Its true count is within the bounds, which Redis's
    layout lacks."""

    item: str | bytes
    count: int  # type: ignore[assignment]
    low: int | None
    high: int | None


class Distinct(Mergeable):
    """It counts distinct items."""

    __slots__ = ()

    add = _native.Core._add

    def update(self, items: Column) -> None:
        """Adds the items of a list, an iterator, or a numpy, pandas, Polars or Arrow column."""
        self._update(column(items))

    def cardinality(self) -> Estimate[int]:
        """The number of distinct items, with its interval."""
        return Estimate(*self._cardinality([]))

    def estimate(self) -> int:
        """The number of distinct items, which `len` gives too."""
        return self._cardinality([])[0]

    def __len__(self) -> int:
        return self.estimate()


class HyperLogLog(Distinct, Exchanged, kind="hyperloglog"):
    """Counts distinct items to a standard error of `error`: by default 0.81%, in 12 KiB.

    `precision` gives it 2 ** precision registers instead. With `layout="datasketches"` it has the
    hash of Spark, Snowflake and Druid, a precision of 12 by default, and `items` as a Theta has.

    >>> monday, tuesday = nigh.HyperLogLog(), nigh.HyperLogLog()
    >>> monday.update(range(600)); tuesday.update(range(400, 900))
    >>> (monday | tuesday).estimate()
    900
    """

    __slots__ = ()

    def __init__(
        self,
        error: float | None = None,
        *,
        precision: int | None = None,
        seed: int | None = None,
        layout: Layout | Literal["datasketches"] = "native",
        items: ItemRule | None = None,
    ) -> None:
        self._create(
            "hyperloglog", layout=layout, error=error, precision=precision, seed=seed, items=items
        )

    def intersection_size(self, other: Self, *more: Self) -> Estimate[int]:
        """The items that it shares with up to seven others. For small overlaps, use Theta."""
        return Estimate(*self._cardinality([other, *more]))


class Theta(Distinct, Intersectable, Exchanged, kind="theta"):
    """Counts distinct items, and has `|`, `&` and `-`. By default its error is 1.6%, in 64 KiB.

    With `items="integers"` it hashes integers as Spark does, and refuses other items. By default
    they are `"text"`. Sketches combine only if their `items` are the same.

    >>> monday, tuesday = nigh.Theta(), nigh.Theta()
    >>> monday.update(range(600)); tuesday.update(range(400, 900))
    >>> len(monday & tuesday), len(monday - tuesday)
    (200, 400)
    """

    __slots__ = ()

    def __init__(self, error: float | None = None, *, items: ItemRule | None = None) -> None:
        self._create("theta", error=error, items=items)

    def __sub__(self, other: Self) -> Self:
        return self._combined(other, "-")

    def __isub__(self, other: Self) -> Self:
        return self._combined(other, "-", in_place=True)

    def jaccard(self, other: Self) -> Estimate[float]:
        """The share of the items of either that both have."""
        return Estimate(*self._jaccard(other))


class Frequency(Mergeable):
    """It tells how often an item came."""

    __slots__ = ()

    def add(self, item: Item, weight: int = 1) -> None:
        """Counts an item. A null is skipped."""
        self._add_row(item, weight)

    def update(self, items: Column, weights: Column | None = None) -> None:
        """Adds a list, an iterator, or a numpy, pandas, Polars or Arrow column."""
        self._update(*columns(items, weights))

    def count_many(self, items: Column) -> Answers[int]:
        """The count of each item, and 0 for a null."""
        return answers("Q", self._count_many(column(items)))

    def count(self, item: Item) -> int:
        """The item's count."""
        return Answers[int]("Q", self._count_many([item]))[0]


class CountMin(Frequency, kind="count-min"):
    """A count is too high by over `error` times the total only with that `probability`, and never low.

    They are 0.01% and 1% by default.

    >>> hits = nigh.CountMin()
    >>> hits.update(["/", "/cart", "/"], weights=[2, 1, 3])
    >>> hits.count("/")
    5
    """

    __slots__ = ()

    def __init__(
        self,
        error: float | None = None,
        probability: float | None = None,
        *,
        conservative: bool = False,
        seed: int | None = None,
        layout: Layout = "native",
    ) -> None:
        self._create(
            "count-min",
            layout=layout,
            error=error,
            probability=probability,
            conservative=conservative,
            seed=seed,
        )


class TopK(Frequency, Imported, kind="top-k"):
    """The `k` heaviest items, or 10. `error` bounds a count's, as a share of the total.

    >>> pages = nigh.TopK(1)
    >>> pages.update(["/", "/cart", "/"])
    >>> pages.top()
    [TopItem(item='/', count=2, low=2, high=2)]
    """

    __slots__ = ()

    def __init__(
        self, k: int | None = None, error: float | None = None, *, layout: Layout = "native"
    ) -> None:
        self._create("top-k", layout=layout, k=k, error=error)

    def top(self) -> list[TopItem]:
        """The listed items, heaviest first."""
        return [
            TopItem(text(item), count, *(bounds or (None, None)))
            for item, count, bounds in self._top()
        ]


class TDigest(Mergeable, Exchanged, kind="t-digest"):
    """Quantiles of finite numbers, sized by the error of a rank (1% by default) or by its compression.

    An empty digest answers None. Durations are converted to the `unit` that a call names.

    >>> latency = nigh.TDigest()
    >>> latency.update([12, 80, 15, 9])
    >>> latency.quantile(0.5), latency.max(), len(latency)
    (12.0, 80.0, 4)
    """

    __slots__ = ()

    def __init__(
        self,
        error: float | None = None,
        *,
        compression: int | None = None,
        layout: Layout = "native",
    ) -> None:
        self._create("t-digest", layout=layout, error=error, compression=compression)

    def add(self, value: Number, weight: int = 1, *, unit: Unit | None = None) -> None:
        """Adds a value. A null is skipped."""
        self._add_row(value, weight, Timing(unit=unit) if unit else None)

    def update(
        self, items: Column, weights: Column | None = None, *, unit: Unit | None = None
    ) -> None:
        """Adds a list, an iterator, or a numpy, pandas, Polars or Arrow column."""
        values, counts = columns(items, weights)
        self._update(values, counts, Timing(unit=unit))

    def quantiles(self, shares: Iterable[float]) -> list[float | None]:
        """`quantile` for each share."""
        return self._quantiles(list(shares), False)

    def quantile(self, share: float) -> float | None:
        """The value that has this share of the values, from 0 to 1, at or below it."""
        return self._quantiles([share], False)[0]

    def cdf(self, value: float) -> float | None:
        """The share of the values below this one, with half of those that equal it."""
        return self._quantiles([value], True)[0]

    def trimmed_mean(self, low: float = 0.0, high: float = 1.0) -> float | None:
        """The mean of the values between two quantiles."""
        return self._trimmed_mean(low, high)

    def min(self) -> float | None:
        """The least value."""
        return self.quantile(0.0)

    def max(self) -> float | None:
        """The greatest value."""
        return self.quantile(1.0)

    def __len__(self) -> int:
        return int(self._info()["items"])
