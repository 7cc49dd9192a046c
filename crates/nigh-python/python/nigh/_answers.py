"""The answers to a batch."""

import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, cast, overload

from . import _native

T = TypeVar("T")
Format: TypeAlias = Literal["?", "Q"]
Bytes: TypeAlias = bytes | bytearray
SHOWN = 8
INVERSE = bytes.maketrans(b"\0\1", b"\1\0")


class Answers(Sequence[T]):
    """One answer for each item. Where numpy is installed it is one of its arrays too, and so a mask
    or a column for numpy, pandas and Polars. That leaves out a Bloomier's, which may be missing.

    >>> seen = nigh.Bloom(100, 0.001)
    >>> ~seen.add_many(["ada", "ben", "ada"])
    Answers([False, False, True])
    """

    __slots__ = ("_format", "_missing", "_values")

    def __init__(self, format: Format, values: Bytes, missing: Bytes | None = None) -> None:
        self._format, self._values, self._missing = format, values, missing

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
        is_missing = self._missing is not None and self._missing[index]
        return cast(T, None if is_missing else self._view()[index])

    def __iter__(self) -> Iterator[T]:
        return iter(self.tolist())

    def __eq__(self, other: object) -> bool:
        return self.tolist() == list(other) if isinstance(other, Answers | list) else NotImplemented

    def __invert__(self) -> "Answers[bool]":
        if self._format != "?":
            raise TypeError("only answers that are True or False can be inverted")
        return answers("?", self._values.translate(INVERSE))

    def __bool__(self) -> bool:
        raise ValueError("the truth of many answers is ambiguous: use any() or all()")

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:SHOWN]))
        return f"Answers([{shown}{f', ... of {len(self)}' if len(self) > SHOWN else ''}])"

    def tolist(self) -> list[T]:
        """The answers as a list."""
        return cast(list[T], self._view().tolist()) if self._missing is None else self[:]

    def to_numpy(self) -> Any:
        """A plain numpy array that shares its memory. Where answers may be missing, it is masked."""
        numpy = importlib.import_module("numpy")
        values = numpy.frombuffer(self._values, self._format)
        if self._missing is None:
            return values
        return numpy.ma.masked_array(values, numpy.frombuffer(self._missing, "?"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        values = self.to_numpy()
        if self._missing is not None and values.mask.any():
            values = values.astype(object)
            values.data[values.mask] = None
        return importlib.import_module("numpy").array(values, dtype, copy=bool(copy) or None)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        format = "b" if self._format == "?" else "L"
        return _native.export_arrow((format, len(self), self._values, self._missing))


@functools.cache
def array_class() -> Any:
    """pandas and Polars take nothing of ours as a mask, unless it is a numpy array."""
    try:
        numpy = importlib.import_module("numpy")
    except ImportError:
        return None

    class AnswersArray(numpy.ndarray):  # type: ignore[misc, name-defined]
        # The views and copies that numpy makes lack this, and so behave as any array does.
        _answers: Answers[Any] | None = None

        def to_numpy(self) -> Any:
            return self.view(numpy.ndarray)

        def __array_wrap__(self, result: Any, context: Any = None, is_scalar: bool = False) -> Any:
            return result[()] if is_scalar or not result.ndim else result.view(numpy.ndarray)

        def __getitem__(self, index: Any) -> Any:
            is_one = self._answers is not None and isinstance(index, int)
            return (
                self._answers[index]
                if self._answers is not None and is_one
                else self.to_numpy()[index]
            )

        def __iter__(self) -> Iterator[Any]:
            return iter(
                cast(list[Any], self.to_numpy() if self._answers is None else self.tolist())
            )

        def __eq__(self, other: object) -> Any:
            is_whole = isinstance(other, list) or getattr(other, "_answers", None) is not None
            return (
                self.tolist() == list(cast(Any, other))
                if self._answers is not None and is_whole
                else self.to_numpy() == other
            )

        def __ne__(self, other: object) -> Any:
            is_equal = self == other
            return not is_equal if isinstance(is_equal, bool) else ~is_equal

        def __invert__(self) -> Any:
            return ~(self.to_numpy() if self._answers is None else self._answers)

        def __repr__(self) -> str:
            return repr(self.to_numpy() if self._answers is None else self._answers)

        def __reduce_ex__(self, protocol: Any) -> Any:
            if self._answers is None:
                return self.to_numpy().__reduce_ex__(protocol)
            return answers, (self._answers._format, self._answers._values)

    return Answers.register(AnswersArray)


def answers(format: Format, values: Bytes) -> Answers[Any]:
    plain: Answers[Any] = Answers(format, values)
    array = array_class()
    if array is None:
        return plain
    wrapped = plain.to_numpy().view(array)
    wrapped._answers = plain
    return cast(Answers[Any], wrapped)


def optional_answers(pairs: bytearray) -> Answers[int | None]:
    """Of two words for each: the value, and 1 if there is none."""
    return Answers("Q", memoryview(pairs).cast("Q")[::2].tobytes(), pairs[8::16])


def add_telling_new(sketch: _native.Core, items: object, timing: Any = None) -> Answers[bool]:
    """The rows before a failure are new no more, so the exception carries their answers."""
    news = bytearray()
    try:
        sketch._add_many(items, timing, news)
    except BaseException as error:
        vars(error)["answers"] = answers("?", news)
        if news:
            error.add_note(f"The first {len(news)} rows went in: see this error's `answers`.")
        raise
    return answers("?", news)
