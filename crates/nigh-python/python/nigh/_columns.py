"""Readies columns and times for the compiled module. It imports no library that they come from."""

import contextlib
import math
import sys
import time as clock
from collections.abc import Iterable, Sized
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol, SupportsIndex, TypeAlias

Cell: TypeAlias = str | bytes | bytearray | memoryview | SupportsIndex | None
Item: TypeAlias = Cell | tuple[Cell, ...]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self) -> tuple[object, object]: ...


Column: TypeAlias = Iterable[Any] | ArrowStream | ArrowArray


class Exported:
    """An Arrow stream that has been asked for already."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __arrow_c_stream__(self) -> object:
        return self.capsule


def is_from(values: object, module: str, *names: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(values, tuple(getattr(loaded, n) for n in names))


def column(values: Any) -> object:
    """The same values, in a form whose nulls the compiled module sees."""
    if is_from(values, "numpy.ma", "MaskedArray"):
        return values.tolist()
    if is_from(values, "pandas", "DataFrame"):
        raise TypeError("this is a table: pick one of its columns")
    if is_from(values, "pandas", "Index") or is_from(
        values, "pandas.api.extensions", "ExtensionArray"
    ):
        values = sys.modules["pandas"].Series(values, copy=False)
    if not is_from(values, "pandas", "Series"):
        return values
    if (
        is_from(values.dtype, "numpy", "dtype")
        and values.dtype.kind in "iuf"
        and not values.hasnans
    ):
        return values.to_numpy()
    # pandas exports through pyarrow, which may be missing, and refuses a column of mixed types.
    if values.dtype != object:
        with contextlib.suppress(ImportError, AttributeError, TypeError, ValueError):
            return Exported(values.__arrow_c_stream__())
    return values.astype(object).where(values.notna(), None).to_numpy()


def columns(*all_values: object) -> list[object]:
    """Columns to be read side by side, and None for None. Those that tell their length must agree."""
    lengths = {len(it) for it in all_values if isinstance(it, Sized) and not isinstance(it, str)}
    if len(lengths) > 1:
        raise ValueError(f"the columns have different lengths: {sorted(lengths)}")
    return [column(values) for values in all_values]


def moment(time: datetime | None) -> int:
    """Milliseconds since 1970. None is now, and a naive time is local, as for its `timestamp`."""
    if time is None:
        return clock.time_ns() // 1_000_000
    if not isinstance(time, datetime):
        raise TypeError(f"a time is a datetime, and not {type(time).__name__}")
    milliseconds = round(time.timestamp() * 1e6) // 1000
    if milliseconds < 0:
        raise ValueError("a window takes no time before 1970")
    return milliseconds


def moments(time: Any) -> object:
    """One time, or a column of them."""
    if time is None or isinstance(time, datetime | int | float | str):
        return moment(time)  # type: ignore[arg-type]
    if is_from(time, "numpy", "ndarray") and time.dtype.kind == "M":
        milliseconds = time.astype("datetime64[ms]").view("int64")
        missing = sys.modules["numpy"].isnat(time)
        return (
            sys.modules["numpy"].where(missing, None, milliseconds)
            if missing.any()
            else milliseconds
        )
    time = column(time)
    if hasattr(time, "__arrow_c_stream__") or hasattr(time, "__arrow_c_array__"):
        return time
    return [
        None if each is None or type(each).__name__ == "NaTType" else moment(each) for each in time
    ]


def span(length: timedelta | None) -> int | None:
    """Whole milliseconds, rounded up."""
    if length is None:
        return None
    if not isinstance(length, timedelta):
        raise TypeError(f"a span is a timedelta, and not {type(length).__name__}")
    return max(0, math.ceil(length / MILLISECOND))


def text(item: bytes) -> str | bytes:
    """An item that a sketch has kept: a str, unless it is not UTF-8."""
    try:
        return item.decode()
    except UnicodeDecodeError:
        return item
