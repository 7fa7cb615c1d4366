"""Lets an adapter register which attributes of its SDK's types a model sees."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from handrail.values.multimodal import PartFormat

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints


@dataclass(frozen=True, slots=True)
class Shape:
    fields: tuple[str, ...]
    parts: Mapping[str, PartFormat]
    text: str | None
    replace: Callable[[Any, dict[str, Any]], Any] | None
    file: PartFormat | None


_SHAPES: dict[type, Shape] = {}


def register_shape(
    cls: type,
    *,
    fields: Sequence[str] = (),
    parts: Mapping[str, PartFormat] | None = None,
    text: str | None = None,
    replace: Callable[[Any, dict[str, Any]], Any] | None = None,
    file: PartFormat | None = None,
) -> None:
    """Say what the model sees of `cls` and its subclasses, before any is walked. The rest is kept and never read.

    With no options, `cls` is an attachment.

    fields   Attributes that hold any value.
    parts    Attributes that hold a string, `None` or a list of multimodal parts, each with the format of its parts.
    text     One more field: the one that makes the object a text result when it holds text.
    replace  Makes the copy from the object and its changed attributes. The default sets them on a shallow copy.
    file     In place of all those, for an attachment that may be a text file: how to read and write its text.
    """
    parts = parts or {}
    names = dict.fromkeys([*([text] if text else []), *fields, *parts])
    _SHAPES[cls] = Shape(tuple(names), parts, text, replace, file)


def shape_of(cls: type) -> Shape | None:
    for base in cls.__mro__:
        package = base.__module__.partition('.')[0]
        if base not in _SHAPES and package not in sys.stdlib_module_names:
            for entry_point in _entry_points().select(name=package):
                entry_point.load()
        if base in _SHAPES:
            return _SHAPES[base]
    return None


def is_text(value: object) -> bool:
    """Whether a tool result is text: a string, an SDK's wrapper around one, or a list of SDK content with some."""
    if isinstance(value, str):
        return True
    if isinstance(value, list | tuple):
        shapes = [shape_of(cls) for cls in set(map(type, value))]
        texts = [item for item in value if (shape := shape_of(type(item))) and shape.fields] if all(shapes) else []
        return bool(texts) and all(map(is_text, texts))
    shape = shape_of(type(value))
    return shape is not None and shape.text is not None and is_text(getattr(value, shape.text))


@cache
def _entry_points() -> 'EntryPoints':
    from importlib.metadata import entry_points  # Slow to import, and plain values never need it.

    return entry_points(group='handrail.shapes')
