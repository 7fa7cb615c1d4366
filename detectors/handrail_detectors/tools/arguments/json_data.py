"""Turns a validated argument into the data that a JSON Schema describes."""

import dataclasses
import math
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from itertools import count
from typing import Any, Final

from pydantic import BaseModel, RootModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

MAX_DEPTH: Final = 32
MAX_VALUES: Final = 10_000


class Unreadable(Exception):
    """The value has no JSON form that can be checked. The message says why, and quotes nothing."""


def as_json_data(value: Any) -> Any:
    """The value as the tool will get it, in JSON's types. A `Decimal` stays a number, where JSON would make it text."""
    visits = count(1)

    def convert(item: Any, depth: int) -> Any:
        if depth > MAX_DEPTH or next(visits) > MAX_VALUES:
            raise Unreadable(f'has more than {MAX_VALUES:,} values or {MAX_DEPTH} levels')
        if isinstance(item, Enum | RootModel):
            return convert(item.value if isinstance(item, Enum) else item.root, depth)
        if item is None or isinstance(item, str | int):
            return item
        if isinstance(item, float | Decimal):
            return _number(item)
        if isinstance(item, list | tuple | set | frozenset):
            return [convert(each, depth + 1) for each in item]
        if (fields := _fields_of(item)) is not None:
            return {str(convert(key, depth)): convert(each, depth + 1) for key, each in fields.items()}
        return _text_of(item)

    return convert(value, 0)


def _number(number: float | Decimal) -> float | Decimal:
    if not (number.is_finite() if isinstance(number, Decimal) else math.isfinite(number)):
        raise Unreadable('is not a finite number')
    # A schema's 0.1 is a float, and equals no Decimal. One that no float spells keeps its digits.
    return float(number) if Decimal(repr(float(number))) == number else number


def _fields_of(item: Any) -> Mapping[Any, Any] | None:
    if isinstance(item, BaseModel):
        return dict(iter(item))
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return item if isinstance(item, Mapping) else None


def _text_of(item: Any) -> str:
    """The JSON string for a date, a path, a URL or the like."""
    if hasattr(item, '__next__') or hasattr(item, 'get_secret_value'):  # One would be used up, the other masked.
        raise Unreadable('is of a type that cannot be checked')
    try:
        text = to_jsonable_python(item)
    except (PydanticSerializationError, ValueError):
        text = None
    if not isinstance(text, str):
        raise Unreadable('is of a type that cannot be checked')
    return text
