"""What every sketch can do."""

import os
import shutil
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeAlias

from . import _native
from ._errors import MismatchError

Layout: TypeAlias = Literal["native", "redis"]
StrPath: TypeAlias = str | os.PathLike[str]


def save(path: StrPath, data: bytes) -> None:
    """Replaces a file so that an interrupted call leaves the old one whole."""
    target = Path(path).resolve()
    temporary = target.with_name(f".nigh-{uuid.uuid4().hex}")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


class Sketch(_native.Core):
    """The base of all sketches. Threads may share one.

    >>> import pickle
    >>> visitors = nigh.HyperLogLog()
    >>> visitors.update(["ada", "ben"])
    >>> pickle.loads(pickle.dumps(visitors)) == visitors == nigh.from_bytes(visitors.to_bytes())
    True
    """

    __slots__ = ()
    _classes: ClassVar[dict[str, type["Sketch"]]] = {}

    def __init_subclass__(cls, kind: str | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if kind is not None:
            Sketch._classes[kind] = cls

    def __init__(self) -> None:
        raise TypeError("create one of its kinds, such as nigh.Bloom")

    @classmethod
    def _holding(cls, core: object) -> Self:
        """The sketch as this class if that suits its kind, or else as the subclass that does."""
        if not isinstance(core, _native.Core):
            raise MismatchError("the file holds a sketch for each of several groups")
        kind = core._type()[0]
        own = Sketch._classes[kind]
        if not issubclass(own, cls) and not issubclass(cls, own):
            raise MismatchError(f"expected a {cls.__name__}, and found a {kind} sketch")
        sketch: Self = _native.Core.__new__(own if issubclass(own, cls) else cls)
        sketch._swap(core)
        return sketch

    @classmethod
    def from_bytes(cls, data: bytes, *, max_bytes: int | None = None) -> Self:
        """As `nigh.from_bytes`, for a sketch that must be of this class."""
        return cls._holding(_native.decode(bytes(memoryview(data)), max_bytes))

    def to_bytes(self) -> bytes:
        """The sketch file, which the shell and `SKETCH.IMPORT` take too."""
        return self._to_bytes()

    def save(self, path: StrPath) -> None:
        """Writes the sketch file, and replaces any that is there in one step."""
        save(path, self._to_bytes())

    @property
    def kind(self) -> str:
        """Its name in the shell and the server, such as `count-min`."""
        return self._type()[0]

    @property
    def layout(self) -> str:
        """`native`, or `redis` for one with the hashes and bytes of Redis."""
        return self._type()[1]

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return self._type()[2]

    def info(self) -> dict[str, Any]:
        """Its size, items, fill, present error and parameters, as `nigh inspect` gives them."""
        return self._info()

    def copy(self) -> Self:
        """A sketch of its own with the same contents."""
        twin = _native.Core.__new__(type(self))
        twin._swap(self._copy())
        return twin

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self._unpickle, (self._to_bytes(),)

    @classmethod
    def _unpickle(cls, data: bytes) -> Self:
        # A pickle can run any code, so it is trusted already.
        return cls.from_bytes(data, max_bytes=sys.maxsize)

    def __eq__(self, other: object) -> bool:
        return self._equals(other) if isinstance(other, Sketch) else NotImplemented

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + self.nbytes

    def __repr__(self) -> str:
        def shown(value: object) -> str:
            return f"{value:.3g}" if isinstance(value, float) else str(value)

        info = self._info()
        names = [name for name in info if info[name] is not None and name not in ("kind", "seed")]
        return f"<nigh.{type(self).__name__} {' '.join(f'{n}={shown(info[n])}' for n in names)}>"

    def _combined(self, other: object, operator: str, *, in_place: bool = False) -> Self:
        if not isinstance(other, Sketch):
            return NotImplemented  # type: ignore[no-any-return]
        result = self if in_place else self.copy()
        result._combine(other, operator)
        return result


class Mergeable(Sketch):
    """A sketch that unites with another which was made alike. A refusal changes nothing."""

    __slots__ = ()

    def merge(self, other: Self) -> None:
        """Adds the items of `other`, as `|=` does."""
        self._combine(other, "|")

    def __or__(self, other: Self) -> Self:
        return self._combined(other, "|")

    def __ior__(self, other: Self) -> Self:
        return self._combined(other, "|", in_place=True)


class Intersectable(Mergeable):
    """One that also keeps just the items which another has too."""

    __slots__ = ()

    def __and__(self, other: Self) -> Self:
        return self._combined(other, "&")

    def __iand__(self, other: Self) -> Self:
        return self._combined(other, "&", in_place=True)
