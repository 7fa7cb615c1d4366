"""Decides which values are findings because of the key that holds them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import compress
from typing import NamedTuple, TypeAlias

from handrail.values import FieldNames
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.rule import Field, Span
from handrail_detectors.text.rules.surroundings import KEY_ENDING, NOTE

_LONGEST_KEY = 128
_NEARBY = 12  # Strings of a value, keys included, between a companion and the field that it accompanies.

_NOTE_AT_END = lazy_pattern(rf'(?<=\S){NOTE}\Z')
_ROW_LABEL = lazy_pattern(
    r'\.(?:(?:[A-Z]{1,2}[_-]?)?\d[\w:-]*)?\Z'
)  # `dob.12`, `dob.P001`. A key that is no text is blank.
_ID = lazy_pattern(r'[0-9A-Fa-f-]{16,}|\d+')
_UP_TO_LAST_NUMBER = lazy_pattern(r'.*\d\d')
_REPLACED = lazy_pattern(
    r'(?i:standin\\?-([\w\\]{1,64}?)\\?-[a-z]{16}(?:@masked\.example)?|\[redacted:([^\[\]]{1,64})\])'
)
_SCHEMA_TYPES = frozenset({'string', 'integer', 'number', 'boolean', 'object', 'array', 'null'})
_TYPE = (
    r'str|string|text|int|integer|long|number|float|double|decimal|bool|boolean|bytes|date|datetime|object|array|list'
    r'|dict|any|uuid|(?:var)?char'
)
_NO_VALUE = lazy_pattern(
    r'(?i:null|none|nil|nan|undefined|true|false|n/?a|unknown|tbd|required|optional|redacted|not (?:set|provided|given)'
    rf'|없음|미입력|미정|필수|선택|(?:{_TYPE})(?:[?!;]|\(\d+\)|\[.*| ?[|=].*)?|optional\[.*)'
    r'|[\W_]*|[xX]{3,}|<[^<>]*>|\$?\{.*\}|\$[A-Za-z_]+|%(?:\(\w+\))?[sd]|\[[A-Za-z _]*\]'
)


class Entry(NamedTuple):
    """A value, with the key that holds it and its place among the values around it."""

    place: int
    name: str
    value: str
    is_unquoted: bool = False


_Owned: TypeAlias = tuple[int, Field]


class FieldFinder:
    """Finds the values of some fields. Each rule is given as its name and fields, and is reported by its index."""

    def __init__(self, rules: Sequence[tuple[str, tuple[Field, ...]]]) -> None:
        self._kinds = [name for name, _ in rules]
        self._fields = [(index, field) for index, (_, fields) in enumerate(rules) for field in fields]
        self._fields_of = lru_cache(maxsize=4096)(self._fields_named)
        self.field_names = FieldNames(self._is_field)
        self.has_fields = bool(self._fields)
        self._has_own_fields = any(field.is_users for _, field in self._fields)

    def find(self, strings: Sequence[str], names: Sequence[str | None]) -> Iterable[tuple[int, int, int, int]]:
        """Yield the index of a string, a span in it and the index of a rule, for each finding in a structured value."""
        if not self.has_fields or not (fields := set(filter(self.field_names.__getitem__, set(names)))):
            return ()
        held = compress(range(len(names)), map(fields.__contains__, names))
        return self.select([Entry(at, as_key(names[at] or ''), strings[at]) for at in held])

    def select(self, entries: Sequence[Entry]) -> Iterator[tuple[int, int, int, int]]:
        """As `find`, for entries in order. A finding starts with the place of its entry."""
        schemas = {name.removesuffix('type') for _, name, value, _ in entries if value in _SCHEMA_TYPES}
        places: dict[int, list[int]] = {}
        companions = []
        for entry in entries:
            if schemas and (field_name := entry.name.partition('.'))[1] and f'{field_name[0]}.' in schemas:
                continue
            for index, field in self._fields_of(entry.name[-_LONGEST_KEY:]):
                spans = self._spans(entry, index, field)
                if spans is None:
                    continue
                found = [(entry.place, start, end, index) for start, end in spans]
                if field.is_companion:
                    companions += found
                else:
                    places.setdefault(index, []).append(entry.place)
                    yield from found
                break
        for companion in companions:
            if _is_near(companion[0], places.get(companion[3], ())):
                yield companion

    def _is_field(self, name: str) -> bool:
        name = _NOTE_AT_END.sub('', name[-_LONGEST_KEY:])
        # A value may have very many keys that are ids. Only a user's own field can have a long number in its name.
        if self._has_own_fields and self._own_key.search(name):
            return True
        if _ID.fullmatch(name):
            return False
        number = _UP_TO_LAST_NUMBER.match(name.partition('.')[0])
        start = number.end() if number else 0
        return bool(any(self._built_in_key.search(key, start) for key in _readings(name)) and self._fields_of(name))

    def _fields_named(self, name: str) -> list[_Owned]:
        return [
            (index, field)
            for key in _readings(name)
            for index, field in self._fields
            if _keys_of((field,)).search(key) and not (field.unless and field.unless(key))
        ]

    @cached_property
    def _built_in_key(self) -> re.Pattern[str]:
        return _keys_of(tuple(field for _, field in self._fields if not field.is_users))

    @cached_property
    def _own_key(self) -> re.Pattern[str]:
        return _keys_of(tuple(field for _, field in self._fields if field.is_users))

    def _spans(self, entry: Entry, index: int, field: Field) -> Iterable[Span] | None:
        """Where the entry's value is of the field's kind. It is empty if that was replaced, and `None` if it is not."""
        _, name, value, is_unquoted = entry
        replaced = list(_REPLACED.finditer(value))
        for each in replaced:
            if (each[1] or each[2]).replace('\\', '').lower() == self._kinds[index].lower():
                return ()
        if is_unquoted:
            value = value[: replaced[0].start()] if replaced else value
            value, replaced = field.unquoted(value) if field.unquoted else value, []
        spans = []
        for start, end in _between(replaced, len(value)) if replaced else ((0, len(value)),):
            piece = value[start:end].strip()
            if not _NO_VALUE.fullmatch(piece) and field.fits(piece):
                start = value.index(piece, start)
                spans.append((start, start + len(piece)))
        return spans if spans and not _repeats_key(entry.value, name) else None


def _readings(name: str) -> tuple[str, ...]:
    """A name, and its holder's if its own key only says which row it is, as in a column that is written as a record."""
    label = _ROW_LABEL.search(name) if '.' in name else None
    return (name, name[: label.start()]) if label else (name,)


def _between(matches: list[re.Match[str]], length: int) -> Iterable[Span]:
    edges = [0, *(edge for match in matches for edge in match.span()), length]
    return zip(edges[::2], edges[1::2], strict=True)


@lru_cache(maxsize=512)
def _keys_of(fields: tuple[Field, ...]) -> re.Pattern[str]:
    """Make the pattern that finds the key of any of the fields, in one search."""
    endings: dict[str, list[str]] = {}
    for field in fields:
        end = '(?:$|[.])' if field.is_users else '$'
        endings.setdefault(field.before, []).append(rf'(?i:{field.names}){KEY_ENDING}?[\]*: _]*{end}')
    keys = '|'.join(f'(?:{before})(?:{"|".join(each)})' for before, each in endings.items())
    return re.compile(keys or r'\A(?!)', re.ASCII)


def as_key(name: str) -> str:
    """Join the words of a key that is known whole, less any note. In prose, a space may also start a key."""
    return _NOTE_AT_END.sub('', name.strip()).replace(' ', '_')


def _repeats_key(value: str, name: str) -> bool:
    """Whether a value only spells its key, as a form's caption or a variable does."""
    return len(value) <= _LONGEST_KEY and _letters(value) in _spellings(name)


@lru_cache(maxsize=512)
def _spellings(name: str) -> tuple[str, str]:
    return _letters(name), _letters(name.rpartition('.')[2])


def _letters(text: str) -> str:
    return ''.join(filter(str.isalnum, text)).lower()


def _is_near(place: int, places: Sequence[int]) -> bool:
    first = bisect_left(places, place - _NEARBY)
    return first < len(places) and places[first] <= place + _NEARBY
