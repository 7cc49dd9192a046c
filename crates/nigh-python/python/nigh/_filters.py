"""Has this item been seen?"""

from collections.abc import Mapping

from . import _native
from ._answers import Answers, add_telling_new, answers, optional_answers
from ._columns import Column, column, columns
from ._sketch import Intersectable, Layout, Mergeable, Sketch
from ._stored import StrPath, replace_file
from ._values import Item


class Filter(Sketch):
    """It finds every item that it holds, and others at about its error rate: 0.1% by default."""

    __slots__ = ()

    __contains__ = _native.Core._contains

    def contains_many(self, items: Column) -> Answers[bool]:
        """`item in self` for each item, and False for a null."""
        return answers("?", self._contains_many(column(items)))

    def save(self, path: StrPath, *, compress: bool = True) -> None:
        """Writes its file, and replaces any that is there in one step.

        A filter that is far from full is compressed, and each process that maps it then expands its own
        copy. With `compress=False` they always share it.
        """
        replace_file(path, self._to_bytes() if compress else self._to_uncompressed_bytes())


class Growing(Filter):
    """A filter that takes more items."""

    __slots__ = ()

    def update(self, items: Column) -> None:
        """Adds the items of a list, an iterator, or a numpy, pandas, Polars or Arrow column."""
        self._update(column(items))


class Removing(Growing):
    """A filter that keeps a copy for each add, and can remove one."""

    __slots__ = ()

    def remove(self, item: Item) -> bool:
        """Removes one copy, and tells whether there was one. Remove only what you have added."""
        return self._remove(item)

    def count(self, item: Item) -> int:
        """The item's copies, or more at about the error rate."""
        return Answers[int]("Q", self._count_many([item]))[0]


class Bloom(Growing, Intersectable, kind="bloom"):
    """A Bloom filter for `capacity` items. Beyond that its error rises, unless it has Redis's layout.

    >>> seen = nigh.Bloom(1000, 0.001)
    >>> seen.update(["ada", 42])
    >>> "ada" in seen, b"42" in seen, "ben" in seen
    (True, True, False)
    """

    __slots__ = ()

    def __init__(
        self,
        capacity: int,
        error: float | None = None,
        *,
        seed: int | None = None,
        layout: Layout = "native",
    ) -> None:
        kind = "scalable-bloom" if isinstance(self, ScalableBloom) else "bloom"
        self._create(kind, layout=layout, capacity=capacity, error=error, seed=seed)

    add = _native.Core._add_new

    def add_many(self, items: Column) -> Answers[bool]:
        """As `update`, telling for each item whether it was new. If it fails midway, the exception's
        `answers` tell that for the rows that went in."""
        return add_telling_new(self, column(items))


class ScalableBloom(Bloom, kind="scalable-bloom"):
    """A Bloom filter that grows within its error, as `BF.RESERVE` makes. It merges until it has grown.

    >>> seen = nigh.ScalableBloom(10, 0.001)
    >>> seen.update(range(5000))
    >>> seen.info()["error"] < 0.001
    True
    """

    __slots__ = ()


class CountingBloom(Removing, Mergeable, kind="counting-bloom"):
    """A Bloom filter with removal, whose adds cannot fail.

    >>> held = nigh.CountingBloom(100)
    >>> held.update(["a", "a"])
    >>> held.remove("a"), held.count("a")
    (True, 1)
    """

    __slots__ = ()

    def __init__(
        self, capacity: int, error: float | None = None, *, seed: int | None = None
    ) -> None:
        self._create("counting-bloom", capacity=capacity, error=error, seed=seed)

    add = _native.Core._add_new


class Cuckoo(Removing, kind="cuckoo"):
    """A small filter with removal. It raises FullError if it has no room and `grows` is False.

    In Redis's layout the error is fixed, and the filter always grows.

    >>> held = nigh.Cuckoo(100)
    >>> held.add("a")
    >>> held.remove("a"), "a" in held
    (True, False)
    """

    __slots__ = ()

    def __init__(
        self,
        capacity: int,
        error: float | None = None,
        *,
        grows: bool = False,
        seed: int | None = None,
        layout: Layout = "native",
    ) -> None:
        self._create(
            "cuckoo", layout=layout, capacity=capacity, error=error, grows=grows, seed=seed
        )

    add = _native.Core._add


class Bloomier(Filter, kind="bloomier"):
    """A fixed set, or a fixed map to whole numbers, from a mapping or from two columns.

    >>> stock = nigh.Bloomier({"fig": 3, "pear": 40}, error=0.001)
    >>> stock["pear"], stock.get("plum")
    (40, None)
    """

    __slots__ = ()

    def __init__(
        self,
        items: Column,
        values: Column | None = None,
        *,
        error: float | None = None,
        seed: int | None = None,
    ) -> None:
        if isinstance(items, Mapping) and values is None:
            values = items.values()
        keys, numbers = columns(items, values)
        self._adopt(_native.bloomier(keys, numbers, error, seed))

    def get_many(self, items: Column) -> Answers[int | None]:
        """The value of each item, or None. Other items get one at the error rate."""
        return optional_answers(self._get_many(column(items)))

    def get(self, item: Item) -> int | None:
        """The item's value, or None."""
        return self.get_many([item])[0]

    def __getitem__(self, item: Item) -> int:
        if (value := self.get(item)) is None:
            raise KeyError(item)
        return value

    __iter__ = None
