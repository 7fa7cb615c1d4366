"""Tells whether a value is still the one that was judged."""

from typing import Any, final


@final
class Snapshot:
    """A value as it is now. Its `repr` catches later edits in place, without consuming or copying anything."""

    __slots__ = ('_repr', 'value')

    def __init__(self, value: Any) -> None:
        self.value = value
        self._repr = None if isinstance(value, str) else repr(value)

    def matches(self, other: Any) -> bool:
        return is_same(self.value, other) and (self._repr is None or repr(other) == self._repr)


def is_same(one: object, other: object) -> bool:
    """Whether two values are equal and of one type."""
    try:
        return one is other or (type(one) is type(other) and bool(one == other))
    except ValueError:  # Arrays compare element by element.
        return False
