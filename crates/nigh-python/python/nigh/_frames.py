"""The tables and columns of Polars, pandas and pyarrow: how each is read, and how one like it is made."""

import importlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from ._columns import column, is_opaque
from ._native import ArrowColumn
from ._values import is_from


class Frame:
    """A table that is read a batch at a time."""

    names: list[Any]

    def batches(self, names: Sequence[Any]) -> Iterable[list[Any]]:
        """These columns of each batch, as the table's library has them."""
        raise NotImplementedError

    def key(self, values: Any) -> Any:
        """A column of a batch in which equal keys, and no others, have equal bytes."""
        return column(values)

    def is_binary(self, name: Any) -> bool:
        raise NotImplementedError

    def like(self, by: list[Any], columns: dict[Any, ArrowColumn], first_rows: bytes) -> Any:
        """A table of this kind. The keys `by` are among the columns, and are those of `first_rows`."""
        raise NotImplementedError

    def require(self, names: Iterable[Any]) -> None:
        for name in names:
            if name not in self.names:
                raise KeyError(f"there is no column {name!r}: the columns are {self.names}")
            if self.names.count(name) > 1:
                raise ValueError(f"several columns are named {name!r}")

    def sketches(self, by: list[Any], named: Any) -> list[Any]:
        """The columns that have sketches: those that are named, or else the binary ones."""
        if named is not None:
            found = listed(named)
        else:
            found = [name for name in self.names if name not in by and self.is_binary(name)]
        if not found:
            raise ValueError("the table has no binary column of sketches: make one with aggregate")
        return found


def listed(names: Any) -> list[Any]:
    found = [] if names is None else list(names) if isinstance(names, list | tuple) else [names]
    if any(is_from(name, "polars", "Expr") for name in found):
        raise TypeError(
            "this takes the names of columns: add an expression with with_columns first"
        )
    return found


class PolarsFrame(Frame):
    def __init__(self, frame: Any) -> None:
        self.polars, self.frame, self.schema = sys.modules["polars"], frame, frame.collect_schema()
        self.names, self.is_lazy = self.schema.names(), is_from(frame, "polars", "LazyFrame")

    def batches(self, names: Sequence[Any]) -> Iterable[list[Any]]:
        parts = [self.frame]
        if self.is_lazy:
            # `pl.col` would take some names for patterns.
            places = sorted({self.names.index(name) for name in names})
            parts = self.frame.select(self.polars.nth(places)).collect_batches()
        return ([part.get_column(name) for name in names] for part in parts)

    def key(self, values: Any) -> Any:
        return values.cast(self.polars.String) if is_opaque(values.dtype) else values

    def is_binary(self, name: Any) -> bool:
        return bool(self.schema[name] == self.polars.Binary)

    def like(self, by: list[Any], columns: dict[Any, ArrowColumn], first_rows: bytes) -> Any:
        series = {name: self.polars.Series(values) for name, values in columns.items()}
        series |= {name: series[name].cast(self.schema[name]) for name in by}
        frame = self.polars.DataFrame(series)
        return frame.lazy() if self.is_lazy else frame


class PandasFrame(Frame):
    """A named level of the index is a column too."""

    def __init__(self, frame: Any) -> None:
        self.pandas, self.frame = sys.modules["pandas"], frame
        levels = [it for it in frame.index.names if it is not None and it not in frame.columns]
        self.names = [*levels, *frame.columns]

    def series(self, name: Any) -> Any:
        if name in self.frame.columns:
            return self.frame[name]
        return self.frame.index.get_level_values(name).to_series()

    def batches(self, names: Sequence[Any]) -> Iterable[list[Any]]:
        return [[self.series(name) for name in names]]

    def key(self, values: Any) -> Any:
        is_plain = is_from(values.dtype, "numpy", "dtype") and values.dtype.kind in "iufbMm"
        is_arrow = getattr(values.dtype, "storage", None) == "pyarrow"
        return column(values if is_plain or is_arrow else self.pandas.factorize(values)[0])

    def is_binary(self, name: Any) -> bool:
        values = self.series(name)
        if values.dtype != object:
            return values.dtype.type is bytes
        # DuckDB gives bytearrays. A column without a value may be one of sketches, and must not vanish.
        return isinstance(next(iter(values.dropna()), b""), bytes | bytearray | memoryview)

    def like(self, by: list[Any], columns: dict[Any, ArrowColumn], first_rows: bytes) -> Any:
        rows = sys.modules["numpy"].frombuffer(first_rows, "int64")
        return self.pandas.DataFrame(
            {
                name: self.series(name).iloc[rows].reset_index(drop=True)
                if name in by
                else self.pandas.Series(values.to_list(), dtype=object)
                for name, values in columns.items()
            }
        )


class ArrowFrame(Frame):
    """A pyarrow table or batch, or any Arrow stream, which gives a table."""

    def __init__(self, table: Any) -> None:
        self.pyarrow = importlib.import_module("pyarrow")
        self.is_batch = isinstance(table, self.pyarrow.RecordBatch)
        is_whole = self.is_batch or isinstance(table, self.pyarrow.Table)
        source = table if is_whole else self.pyarrow.RecordBatchReader.from_stream(table)
        self.parts, self.schema = [source] if is_whole else source, source.schema
        self.names = self.schema.names

    def batches(self, names: Sequence[Any]) -> Iterable[list[Any]]:
        for name in names:
            # A column alone does not carry the name of an extension that pyarrow does not know.
            if extension := (self.schema.field(name).metadata or {}).get(b"ARROW:extension:name"):
                raise TypeError(f"column {name!r} has the unknown type {extension!r}: cast it")
        return ([part.column(name) for name in names] for part in self.parts)

    def is_binary(self, name: Any) -> bool:
        found, types = self.schema.field(name).type, self.pyarrow.types
        found = found.value_type if types.is_dictionary(found) else found
        return any(
            it(found) for it in (types.is_binary, types.is_large_binary, types.is_binary_view)
        )

    def like(self, by: list[Any], columns: dict[Any, ArrowColumn], first_rows: bytes) -> Any:
        pyarrow = self.pyarrow
        fields = [
            self.schema.field(name).with_nullable(True)
            if name in by
            else pyarrow.field(name, pyarrow.large_binary())
            for name in columns
        ]
        arrays = [
            pyarrow.array(values) if first_rows else pyarrow.nulls(0, field.type)
            for field, values in zip(fields, columns.values(), strict=True)
        ]
        kind = pyarrow.RecordBatch if self.is_batch else pyarrow.Table
        return kind.from_arrays(arrays, schema=pyarrow.schema(fields))


def frame_of(table: Any) -> Frame:
    if is_from(table, "polars", "DataFrame", "LazyFrame"):
        return PolarsFrame(table)
    if is_from(table, "pandas", "DataFrame"):
        return PandasFrame(table)
    is_column = is_from(table, "polars", "Series") or is_from(table, "pandas", "Series")
    if hasattr(type(table), "__arrow_c_stream__") and not is_column:
        return ArrowFrame(table)
    raise TypeError(
        f"expected a Polars or pandas frame, a pyarrow table or an Arrow stream, and found {type(table).__name__}"
    )


def new_table(library: str, columns: dict[str, ArrowColumn]) -> Any:
    if library not in ("pyarrow", "polars", "pandas"):
        raise ValueError(f"the library is 'pyarrow', 'polars' or 'pandas', and not {library!r}")
    module = importlib.import_module(library)
    if library == "pandas":
        return module.DataFrame({name: values.to_list() for name, values in columns.items()})
    if library == "polars":
        return module.DataFrame({name: module.Series(values) for name, values in columns.items()})
    return module.table({name: module.array(values) for name, values in columns.items()})


def column_like(source: Any, values: ArrowColumn, dtype: str = "object") -> Any:
    """A column of the same library, name and index as `source`, or else a list. `dtype` is for pandas."""
    if is_from(source, "polars", "Series"):
        return sys.modules["polars"].Series(values).alias(source.name)
    if is_from(source, "pyarrow", "Array", "ChunkedArray"):
        pyarrow = sys.modules["pyarrow"]
        array = pyarrow.array(values)
        return pyarrow.chunked_array([array]) if isinstance(source, pyarrow.ChunkedArray) else array
    cells = values.to_list()
    if is_from(source, "pandas", "Series"):
        dtype = "Int64" if dtype == "int64" and None in cells else dtype
        return sys.modules["pandas"].Series(cells, source.index, dtype, source.name)
    return cells
