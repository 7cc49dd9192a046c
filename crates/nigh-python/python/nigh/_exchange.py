"""The images of Apache DataSketches, which Spark, Snowflake and Druid store."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypeAlias

from . import _native
from ._cells import cells
from ._columns import Column
from ._frames import column_like
from ._sketch import ItemRule, Sketch

ValueType: TypeAlias = Literal["float", "double", "int", "long", "string"]


class Imported(Sketch):
    """A sketch that an image can become."""

    __slots__ = ()

    @classmethod
    def from_datasketches(
        cls, image: bytes, *, items: ItemRule | None = None, values: ValueType | None = None
    ) -> Self:
        """As `nigh.from_datasketches`, for an image that must become this class."""
        return cls._holding(_native.from_datasketches(bytes(memoryview(image)), items, values))


class Exchanged(Imported):
    """One that can become an image too."""

    __slots__ = ()

    def to_datasketches(self) -> bytes:
        """Its image for Apache DataSketches. A HyperLogLog needs `layout="datasketches"`."""
        return self._to_datasketches()


def from_datasketches(
    data: bytes | Column, *, items: ItemRule | None = None, values: ValueType | None = None
) -> Any:
    """The sketch in an image of Apache DataSketches, or for a column of images, one of sketch files.

    HLL and Theta keep their kind. `items` tells whether they were given `"text"` or `"integers"`, and
    without it they can only be counted and combined with each other. KLL and t-digest become a
    `TDigest`, and frequent items a `TopK`. For KLL and frequent items, `values` must name the type.

    >>> ids = nigh.HyperLogLog(layout="datasketches", items="integers")
    >>> ids.update([1, 2, 3])
    >>> nigh.from_datasketches(ids.to_datasketches(), items="integers") == ids
    True
    """
    if isinstance(data, str | bytes | bytearray | memoryview):
        # No text is an image, but the error can tell what it encodes.
        image = data.encode() if isinstance(data, str) else bytes(data)
        return Imported.from_datasketches(image, items=items, values=values)
    return column_like(data, _native.import_column(cells(data), items, values))


def to_datasketches(sketches: Sketch | Column) -> Any:
    """The image of a sketch, or for a column of sketch files, one of images.

    >>> nigh.estimates(nigh.from_datasketches(nigh.to_datasketches([nigh.Theta().to_bytes(), None])))
    [0, None]
    """
    if isinstance(sketches, Sketch):
        return sketches._to_datasketches()
    if isinstance(sketches, Mapping):
        raise TypeError(f"expected a sketch or a column, and found {type(sketches).__name__}")
    return column_like(sketches, _native.export_column(cells(sketches)))
