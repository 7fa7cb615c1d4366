"""A proxy that changes a few methods of an object that the application owns."""

import copy
from typing import Any


class Overlay:
    """Passes for `wrapped` in all that a subclass leaves undefined.

    The SDK looks for optional methods on models and sessions, and tests their types. A plain wrapper would hide both,
    and so change default settings, prompt caching and clean-up.
    """

    __slots__ = ('__dict__', '__weakref__', '_wrapped')

    def __init__(self, wrapped: Any) -> None:
        object.__setattr__(self, '_wrapped', bare(wrapped))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, '_wrapped'), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._wrapped, name, value)

    def __eq__(self, other: object) -> bool:
        return bool(self._wrapped == bare(other))

    def __hash__(self) -> int:
        return hash(self._wrapped)

    def __copy__(self) -> Any:
        return type(self)(copy.copy(self._wrapped))

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), (self._wrapped,)

    def __repr__(self) -> str:
        return repr(self._wrapped)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._wrapped.__class__  # type: ignore[no-any-return]


def bare(value: Any) -> Any:
    """`value` without its overlay, if it has one."""
    return value._wrapped if issubclass(type(value), Overlay) else value


def original(tool: Any) -> Any:
    """The application's own tool, given either it or a guarded copy."""
    return tool.handrail_guard.tool if hasattr(tool, 'handrail_guard') else tool
