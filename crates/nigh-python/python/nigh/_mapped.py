"""A filter that stays in its file."""

from pathlib import Path
from typing import Any

from . import _native
from ._answers import Answers, answers, optional_answers
from ._columns import Column, column
from ._stored import StrPath
from ._values import Item


class MappedFilter:
    """A read-only filter that is asked where its file lies, so that processes share its memory.

    `nigh.load(path, mmap=True)` gives one. It keeps its contents if the file is replaced, as `save` does.
    A program that writes into the file instead, as `cp` does, can crash it. Its pickle has only the path.
    """

    __slots__ = ("_core", "path")
    __iter__ = None

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).absolute()
        self.path.stat()
        self._core = _native.Mapped(self.path)

    @property
    def kind(self) -> str:
        """Its name on the command line and in the server, such as `bloom`."""
        return self._core.kind()

    def info(self) -> dict[str, Any]:
        """Its size, items, fill, present error and parameters. This may read the whole file."""
        return self._core.info()

    def __contains__(self, item: Item) -> bool:
        return self._core.contains(item)

    def contains_many(self, items: Column) -> Answers[bool]:
        """`item in self` for each item, and False for a null."""
        return answers("?", self._core.contains_many(column(items)))

    def count(self, item: Item) -> int:
        """The item's copies in a cuckoo filter or a counting Bloom filter."""
        return Answers[int]("Q", self._core.count_many([item]))[0]

    def get_many(self, items: Column) -> Answers[int | None]:
        """The value of each item in a Bloomier filter, or None."""
        return optional_answers(self._core.get_many(column(items)))

    def get(self, item: Item) -> int | None:
        """The same for one item."""
        return self.get_many([item])[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"<nigh.MappedFilter kind={self.kind} path={str(self.path)!r}>"
