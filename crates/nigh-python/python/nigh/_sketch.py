"""What every sketch can do."""

import os
from typing import Any, Literal, Self, TypeAlias

from . import _native
from ._stored import Stored
from ._times import moment

Layout: TypeAlias = Literal["native", "redis"]
ItemRule: TypeAlias = Literal["text", "integers"]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=lambda: _native.after_fork(False),
        after_in_child=lambda: _native.after_fork(True),
    )


class Sketch(Stored):
    """The base of all sketches. Threads may share one.

    >>> import pickle
    >>> visitors = nigh.HyperLogLog()
    >>> visitors.update(["ada", "ben"])
    >>> pickle.loads(pickle.dumps(visitors)) == visitors == nigh.from_bytes(visitors.to_bytes())
    True
    """

    __slots__ = ()

    def __init__(self) -> None:
        raise TypeError("create one of its kinds, such as nigh.Bloom")

    def _create(self, kind: str, **settings: Any) -> None:
        self._adopt(_native.create(kind, settings))

    @property
    def kind(self) -> str:
        """Its name on the command line and in the server, such as `count-min`."""
        return self._type()[0]

    @property
    def layout(self) -> str:
        """`native`, or `redis` or `datasketches` for one with the hashes of those."""
        return self._type()[1]

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return self._type()[2]

    def info(self) -> dict[str, Any]:
        """Its size, items, fill, present error and parameters, as `nigh inspect` gives them."""
        return self._info()

    def empty_like(self) -> Self:
        """An empty sketch that is made alike, and so merges with this one."""
        return self._like(self._empty_like())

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
        result._combine(other, operator, moment(None))
        return result


class Mergeable(Sketch):
    """A sketch that unites with another which was made alike. A refusal changes nothing."""

    __slots__ = ()

    def merge(self, other: Self) -> None:
        """Adds the items of `other`, as `|=` does."""
        self._combine(other, "+", moment(None))

    def __or__(self, other: Self) -> Self:
        return self._combined(other, "|")

    def __ior__(self, other: Self) -> Self:
        return self._combined(other, "+", in_place=True)


class Intersectable(Mergeable):
    """One that also keeps just the items which another has too."""

    __slots__ = ()

    def __and__(self, other: Self) -> Self:
        return self._combined(other, "&")

    def __iand__(self, other: Self) -> Self:
        return self._combined(other, "&", in_place=True)
