"""The answers to a batch."""

import importlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar, cast, overload

from . import _native

T = TypeVar("T")
SHOWN = 8


class Answers(Sequence[T]):
    """One answer for each item. numpy, Polars and pyarrow take it whole, without a loop.

    >>> seen = nigh.Bloom(100, 0.001)
    >>> seen.add_many(["ada", "ben", "ada"])
    Answers([True, True, False])
    """

    __slots__ = ("_format", "_present", "_values")

    def __init__(
        self, format: Literal["?", "Q"], values: bytes, present: bytes | None = None
    ) -> None:
        self._format, self._values, self._present = format, values, present

    def _view(self) -> "memoryview[Any]":
        return memoryview(self._values).cast(self._format)

    def __len__(self) -> int:
        return len(self._view())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        is_present = self._present is None or self._present[index]
        return cast(T, self._view()[index] if is_present else None)

    def __iter__(self) -> Iterator[T]:
        return iter(self.tolist())

    def __eq__(self, other: object) -> bool:
        return self.tolist() == list(other) if isinstance(other, Answers | list) else NotImplemented

    def __bool__(self) -> bool:
        raise ValueError("the truth of many answers is ambiguous: use any() or all()")

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:SHOWN]))
        return f"Answers([{shown}{f', ... of {len(self)}' if len(self) > SHOWN else ''}])"

    def tolist(self) -> list[T]:
        """The answers as a list."""
        return cast(list[T], self._view().tolist()) if self._present is None else self[:]

    def to_numpy(self) -> Any:
        """A numpy array that shares its memory. Where answers may be missing, it is masked."""
        numpy = importlib.import_module("numpy")
        values = numpy.frombuffer(self._values, self._format)
        if self._present is None:
            return values
        return numpy.ma.masked_array(values, ~numpy.frombuffer(self._present, "?"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        values = self.to_numpy()
        if self._present is not None and values.mask.any():
            values = values.astype(object)
            values.data[values.mask] = None
        return importlib.import_module("numpy").asarray(values, dtype).copy() if copy else values

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _native.export_arrow(self._format, self._values, self._present)
