"""Copies for guards, so that one which edits its argument in place changes nothing."""

import copy
import dataclasses
import sys
from typing import Any, Final

_IMMUTABLE: Final = frozenset([str, int, float, bool, type(None)])


def copy_of_data(value: Any, _copies: dict[int, Any] | None = None) -> Any:
    """A deep copy of containers, dataclasses and Pydantic models. Any other object, such as a connection, is shared."""
    if type(value) in _IMMUTABLE:
        return value
    copies = {} if _copies is None else _copies
    if id(value) in copies:
        return copies[id(value)]
    if type(value) is tuple:
        return tuple(copy_of_data(item, copies) for item in value)
    if not (isinstance(value, dict | list | set | bytearray) or is_record(value)):
        return value
    copied = copies[id(value)] = copy.copy(value)
    if isinstance(copied, list):
        copied[:] = [copy_of_data(item, copies) for item in copied]
    elif isinstance(copied, dict):
        for key, item in value.items():
            copied[key] = copy_of_data(item, copies)
    elif is_record(copied):
        slots = getattr(type(copied), '__slots__', ())
        for name in {*getattr(copied, '__dict__', ()), *slots, '__pydantic_extra__'} - {'__dict__', '__weakref__'}:
            if hasattr(copied, name):
                object.__setattr__(copied, name, copy_of_data(getattr(copied, name), copies))
    return copied


def is_record(value: object) -> bool:
    """Whether `value` is an instance of a dataclass or of a Pydantic model."""
    if dataclasses.is_dataclass(value):
        return not isinstance(value, type)
    return 'pydantic' in sys.modules and isinstance(value, sys.modules['pydantic'].BaseModel)  # It is slow to import.
