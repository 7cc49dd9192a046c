"""Sketches answer how many, seen before, how often, which are heaviest and what is p99, in a little
memory and with a known error.

An item is bytes: text is its UTF-8, and an integer its decimal text. So 42, "42" and b"42" are one
item, here as on the command line and in the server.

>>> import nigh
>>> visitors = nigh.HyperLogLog()
>>> visitors.update([42, "42", b"42", None, "ada"])
>>> visitors.estimate()
2
"""

from importlib import metadata
from pathlib import Path
from typing import Any

from . import _native
from ._answers import Answers
from ._cells import bounds, estimates, intersect, quantiles, subtract, tops, union
from ._counts import CountMin, Estimate, HyperLogLog, TDigest, Theta, TopItem, TopK
from ._cubes import Measure, aggregate, rollup
from ._errors import CorruptError, Error, FullError, MismatchError
from ._exchange import from_datasketches, to_datasketches
from ._filters import Bloom, Bloomier, CountingBloom, Cuckoo, ScalableBloom
from ._groups import Groups, group_by
from ._mapped import MappedFilter
from ._profiles import ColumnProfile, Drift, Profile, compare, profile
from ._rates import Decision, RateLimiter
from ._sketch import Sketch
from ._stored import Stored, StrPath
from ._threads import set_threads, threads
from ._windows import RecentFilter, Windowed

__all__ = [
    "Answers",
    "Bloom",
    "Bloomier",
    "ColumnProfile",
    "CorruptError",
    "CountMin",
    "CountingBloom",
    "Cuckoo",
    "Decision",
    "Drift",
    "Error",
    "Estimate",
    "FullError",
    "Groups",
    "HyperLogLog",
    "MappedFilter",
    "Measure",
    "MismatchError",
    "Profile",
    "RateLimiter",
    "RecentFilter",
    "ScalableBloom",
    "Sketch",
    "TDigest",
    "Theta",
    "TopItem",
    "TopK",
    "Windowed",
    "aggregate",
    "bounds",
    "compare",
    "estimates",
    "from_bytes",
    "from_datasketches",
    "group_by",
    "intersect",
    "load",
    "profile",
    "quantiles",
    "rollup",
    "set_threads",
    "subtract",
    "threads",
    "to_datasketches",
    "tops",
    "union",
]
__version__ = metadata.version("nigh")


def from_bytes(data: bytes, *, max_bytes: int | None = None) -> Any:
    """Reads a sketch of any kind, `Groups` or a `Profile`.

    A few bytes can describe a huge sketch. So they may expand to 256 MiB, or to 256 times their length
    if that is more, unless `max_bytes` sets another limit. Beyond it comes a MemoryError.
    """
    is_profile = _native.Profile.is_file(bytes(memoryview(data)[:6]))
    return (Profile if is_profile else Stored).from_bytes(data, max_bytes=max_bytes)


def load(path: StrPath, *, max_bytes: int | None = None, mmap: bool = False) -> Any:
    """As `from_bytes`, for a file. With `mmap` it gives a `MappedFilter`, which stays in the file."""
    if mmap and max_bytes is not None:
        raise ValueError("a mapped filter is not loaded, so max_bytes does not apply to it")
    if mmap:
        return MappedFilter(path)
    return from_bytes(Path(path).read_bytes(), max_bytes=max_bytes)
