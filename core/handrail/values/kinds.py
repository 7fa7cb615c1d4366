"""How to take apart, and put together again, each kind of value other than a plain string, dict or list."""

import copy
import dataclasses
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache
from itertools import repeat
from operator import attrgetter, is_
from typing import Any, Final, TypeAlias

from handrail.values.multimodal import PartFormat, TextRuns
from handrail.values.renderings import Renderer, renderers_of
from handrail.values.shapes import Shape, shape_of

SMALL_NUMBER: Final = 1_000_000
"""Numbers below this are too short to identify anyone or unlock anything, and are read only in a field."""
_UNPRINTABLE: Final = 10**4300  # `str` refuses such a number, and no card or key is one.
_EXTRAS: Final = '__pydantic_extra__'

Children: TypeAlias = Sequence[Any]


class Kind:
    """A value with nothing inside to read, and the base of the other kinds."""

    renderers: tuple[Renderer, ...] = ()
    labels: Iterable[str | None] = repeat(None)
    """The name of each child. With `None`, a child goes by the name that holds the value."""
    levels = 1
    """What it adds to the depth of its children."""

    def open(self, value: Any) -> Children:
        return []

    def build(self, value: Any, old: Children, new: list[Any], blank: Any) -> Any:
        """Copy `value` with new children, into `blank` if one was handed out."""
        return value

    def blank(self, value: Any) -> Any:
        """The copy-to-be, for a child that refers back to it, or `None` if it cannot exist before its children."""
        return None

    def from_rendering(self, value: Any, rendering: Any) -> Any:
        """Make the replacement for a value whose text cannot be changed through its children."""
        return rendering


class Scalar(Kind):
    """A value that is one piece of text. Changed, it becomes a string unless `from_text` does better."""

    def __init__(self, text_of: Callable[[Any], str], from_text: Callable[[Any, str], Any] | None = None) -> None:
        self.text_of = text_of
        self.from_text = from_text


class Opaque(Kind):
    renderers = (str, repr)

    def from_rendering(self, value: Any, rendering: Any) -> Any:
        return _same_type_or_text(value, rendering) if _is_location(type(value)) else rendering


class OneShot(Kind):
    """An iterator. The reader drains it, and a list takes its place."""

    def build(self, value: Any, old: Children, new: list[Any], blank: Any) -> Any:
        return new


class Wrapper(Kind):
    """A value that converts to a plainer one and back."""

    levels = 0

    def __init__(self, cls: type, unwrap: Callable[[Any], Any], wrap: Callable[[Any, Any], Any]) -> None:
        self.renderers = renderers_of(cls)
        self._unwrap = unwrap
        self._wrap = wrap

    def open(self, value: Any) -> Children:
        return [self._unwrap(value)]

    def build(self, value: Any, old: Children, new: list[Any], blank: Any) -> Any:
        try:
            return self._wrap(value, new[0])
        except Exception:  # A subclass with a constructor of its own: the plain value says the same.
            return new[0]


class NamedTuple(Kind):
    def __init__(self, cls: Any) -> None:
        self.renderers = renderers_of(cls)
        self.labels = cls._fields

    def open(self, value: Any) -> Children:
        return tuple(value)

    def build(self, value: Any, old: Children, new: list[Any], blank: Any) -> Any:
        return value._make(new)


class Record(Kind):
    """An object with attributes. It is copied without running its validators, which a placeholder may not pass."""

    def __init__(self, cls: type, fields: Sequence[str], labels: Iterable[str | None]) -> None:
        self.renderers = renderers_of(cls)
        self.labels = labels
        self._fields = fields
        self._cached = _cached_properties(cls)
        self._get_all = attrgetter(*fields) if len(fields) > 1 else None

    def open(self, value: Any) -> Children:
        if self._get_all is not None:
            try:
                return self._get_all(value)
            except AttributeError:  # A field was never set.
                pass
        return [getattr(value, field, None) for field in self._fields]

    def build(self, value: Any, old: Children, new: list[Any], blank: Any) -> Any:
        rebuilt = self.blank(value) if blank is None else blank
        for field, child in self._changed(old, new).items():
            self._set(rebuilt, field, child)
        return rebuilt

    def blank(self, value: Any) -> Any:
        rebuilt = copy.copy(value)
        if rebuilt is value:  # An immutable class may claim to be its own copy.
            rebuilt = object.__new__(type(value))
            vars(rebuilt).update(vars(value))
        for cached in self._cached:  # They were worked out from the old text.
            vars(rebuilt).pop(cached, None)
        return rebuilt

    def _set(self, rebuilt: Any, field: str, child: Any) -> None:
        object.__setattr__(rebuilt, field, child)

    def _changed(self, old: Children, new: list[Any]) -> dict[str, Any]:
        fields = zip(self._fields, old, new, strict=True)
        return {field: after for field, before, after in fields if after is not before}


class Model(Record):
    """A Pydantic model. Its fields are reached through `__dict__`, as a deprecated one warns and cannot be set."""

    def __init__(self, cls: Any) -> None:
        named = _named_fields(cls)
        self._declared = [field for field, _ in named]
        labels = [None if cls.__pydantic_root_model__ else label for _, label in named]
        super().__init__(cls, [*self._declared, _EXTRAS], [*labels, None])

    def open(self, value: Any) -> Children:
        return *map(value.__dict__.get, self._declared), value.__pydantic_extra__ or None

    def _set(self, rebuilt: Any, field: str, child: Any) -> None:
        if field == _EXTRAS:
            super()._set(rebuilt, field, child)
        else:
            rebuilt.__dict__[field] = child


class Shaped(Record):
    """An SDK's type, of which the model sees what its adapter registered."""

    def __init__(self, cls: type, shape: Shape) -> None:
        super().__init__(cls, shape.fields, Kind.labels)
        self.renderers = ()
        self._shape = shape

    def open(self, value: Any) -> Children:
        children = []
        for field in self._fields:
            child = getattr(value, field)
            if field in self._shape.parts and isinstance(child, Sequence) and not isinstance(child, str):
                child = TextRuns(child, self._shape.parts[field])
            children.append(child)
        return children

    def build(self, value: Any, old: Children, new: list[Any], blank: Any) -> Any:
        if self._shape.replace is None or blank is not None:
            return super().build(value, old, new, blank)
        return self._shape.replace(value, self._changed(old, new))


class File(Kind):
    """An SDK's attachment, which is read if it is a text file."""

    def __init__(self, format: PartFormat) -> None:
        self._format = format

    def open(self, value: Any) -> Children:
        return [] if (text := self._format.text_of(value)) is None else [text]

    def build(self, value: Any, old: Children, new: list[Any], blank: Any) -> Any:
        return self._format.with_text(value, new[0])


class Parts(Kind):
    """Multimodal parts: the joined texts, then each other part as a value of its own."""

    def open(self, value: TextRuns) -> Children:
        return [*value.texts, *(part for part in value.parts if value.format.text_of(part) is None)]

    def build(self, value: TextRuns, old: Children, new: list[Any], blank: Any) -> Any:
        count = len(value.texts)
        others = dict(zip(map(id, old[count:]), new[count:], strict=True))
        parts = [others.get(id(part), part) for part in value.rebuild(new[:count])]
        return tuple(parts) if isinstance(value.parts, tuple) else parts


def _digits(number: Any, smallest: int = SMALL_NUMBER) -> str:
    # Spreadsheets and data frames hold long numbers as floats.
    is_whole = isinstance(number, int) or number.is_integer()
    return str(int(number)) if is_whole and smallest <= abs(number) < _UNPRINTABLE else ''


NUMBER: Final = Scalar(_digits)
FIELD_NUMBER: Final = Scalar(lambda number: _digits(number, 0) or (str(number) if abs(number) < SMALL_NUMBER else ''))
_BYTES: Final = Scalar(
    lambda value: str(value, 'utf-8', 'surrogateescape'),
    lambda value, text: type(value)(text.encode('utf-8', 'surrogateescape')),
)
_PRINTED: Final = Scalar(str)
_PRINTED_TYPES: Final = frozenset({'datetime', 'decimal', 'fractions', 'ipaddress', 'uuid'})  # By module.


def _classify(cls: Any) -> Kind:
    if cls is type(None) or cls is bool:
        return Kind()
    if cls is TextRuns:
        return Parts()
    if shape := shape_of(cls):
        return Shaped(cls, shape) if shape.file is None else File(shape.file)
    if issubclass(cls, Enum):
        return Wrapper(cls, lambda member: member.value, lambda member, value: value)
    return _scalar_kind(cls) or _record_kind(cls) or _collection_kind(cls) or Opaque()


kind_of: Callable[[Any], Kind] = lru_cache(maxsize=1024)(_classify)


def _scalar_kind(cls: Any) -> Kind | None:
    if issubclass(cls, str):
        return Wrapper(cls, str.__str__, _same_string_type)
    if issubclass(cls, int | float):
        return Opaque() if renderers_of(cls) else NUMBER
    if cls in (bytes, bytearray):
        return _BYTES
    if issubclass(cls, bytes | bytearray):
        return Wrapper(cls, lambda value: bytes(memoryview(value)), lambda value, data: type(value)(data))
    if cls.__module__ in _PRINTED_TYPES:
        return _PRINTED
    if cls.__module__ == 'urllib.parse' and issubclass(cls, tuple):  # A password shows as one only in the whole URL.
        return Wrapper(cls, cls.geturl, lambda value, url: url)
    return None


def _record_kind(cls: Any) -> Kind | None:
    if hasattr(cls, '__pydantic_root_model__'):
        return Model(cls)
    if hasattr(cls, '__dataclass_fields__') and not issubclass(cls, dict | list):
        named = _named_fields(cls)
        return Record(cls, [field for field, _ in named], [label for _, label in named])
    return NamedTuple(cls) if issubclass(cls, tuple) and hasattr(cls, '_make') else None


def _named_fields(cls: Any) -> list[tuple[str, str]]:
    """Pair each field with each of its names. JSON shows the alias and `str` the name; either may mark a secret."""
    declared = getattr(cls, '__pydantic_fields__', {})
    fields = [field.name for field in dataclasses.fields(cls)] if hasattr(cls, '__dataclass_fields__') else declared
    aliases = {field: info.serialization_alias or field for field, info in declared.items()}
    return [(field, label) for field in fields for label in dict.fromkeys([field, aliases.get(field, field)])]


def _collection_kind(cls: Any) -> Kind | None:
    if issubclass(cls, Mapping):
        return Wrapper(cls, lambda mapping: dict(mapping.items()), _same_mapping_type)
    if (cls.__module__, cls.__name__) == ('sqlite3', 'Row'):  # It prints as an address, until it is made a dict.
        return Wrapper(cls, dict, lambda row, items: items)
    if issubclass(cls, list | tuple | set | frozenset | deque):
        return Wrapper(cls, list, _same_collection_type)
    return OneShot() if issubclass(cls, Iterator) else None


def _same_string_type(value: str, text: str) -> str:
    rebuilt = str.__new__(type(value), text)
    if hasattr(value, '__dict__'):
        vars(rebuilt).update(vars(value))
    return rebuilt


def _same_mapping_type(value: Any, items: dict[Any, Any]) -> Any:
    cls = type(value)
    rebuilt = cls(value.default_factory, items) if isinstance(value, defaultdict) else cls(items)
    return rebuilt if list(rebuilt) == list(items) else items


def _same_collection_type(value: Any, items: list[Any]) -> Any:
    cls = type(value)
    rebuilt = cls(items, value.maxlen) if isinstance(value, deque) else cls(items)
    is_faithful = isinstance(value, set | frozenset) or (len(rebuilt) == len(items) and all(map(is_, rebuilt, items)))
    return rebuilt if is_faithful else items


def _is_location(cls: type) -> bool:
    """Whether it is a URL or a path: the only unknown classes whose constructor is safe to call with a string."""
    return any(base.__name__.lower().endswith(('url', 'purepath')) for base in cls.__mro__)


def _same_type_or_text(value: Any, text: str) -> Any:
    with suppress(Exception):
        rebuilt = type(value)(text)
        if str(rebuilt) == text:
            return rebuilt
    return text


def _cached_properties(cls: Any) -> list[str]:
    return [name for base in cls.__mro__ for name, member in vars(base).items() if isinstance(member, cached_property)]
