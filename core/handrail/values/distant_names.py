"""Names a value after a label that is not its key.

That is the other half of a pair, as in `{'name': 'DB_PASSWORD', 'value': ...}` and `('X-Api-Key', ...)`, or the heading
of a table's column. A value that is in a field already keeps that name.
"""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, Final, NamedTuple, Self

from handrail.values.field_names import FieldNames

LABEL_KEY: Final = '(?:type|kind|name|key|label|header|field|variable|setting|property|path|system|종류|유형|구분|항목)'
VALUE_KEY: Final = (
    r'(?:(?:(?:doc|document|id|identity|identification|신분증|문서)[ _-]?)?(?:number|num|no|번호)'
    r'|(?:[a-z]{1,16}[ _-]?)?value|val|default|old|new|값)'
)
HEADINGS_KEY: Final = '(?:columns|cols|column_?names|headers?|fields|keys|description)'
ROWS_KEY: Final = '(?:rows|row|data|data_?array|values|records|results)'

_MOST_KEYS: Final = 24
_LONGEST_LABEL: Final = 128
_DB_API_ITEMS: Final = 7  # In the description of a cursor's column, of which the first is its name.
_NONE: Final[Mapping[Any, str]] = {}


class _Headings(str):
    """Stands for the name of a table's rows, and of each row, until the cells are reached."""

    columns: Sequence[str | None]

    def __new__(cls, columns: Sequence[str | None]) -> Self:
        headings = super().__new__(cls, repr(columns))
        headings.columns = columns
        return headings


class _Layout(NamedTuple):
    """The keys of a record that hold labels, the values that those label, headings and rows."""

    labels: list[str]
    values: list[str]
    headings: list[str]
    rows: list[str]
    is_error: bool
    """It has the keys of one of Pydantic's validation errors."""


def names_in_record(record: Mapping[Any, Any], prefix: str, fields: FieldNames) -> Mapping[Any, str]:
    """The names of the values that do not go by their keys."""
    if len(record) > _MOST_KEYS or (layout := _layout_of(tuple(record))) is None:
        return _NONE
    names = _refused_input(record) if layout.is_error else {}
    if layout.values and (labels := [record[key] for key in layout.labels if _is_label(record[key])]):
        names = dict.fromkeys(layout.values, next(filter(fields.__getitem__, labels), labels[0]))
    for key in layout.headings:
        if _is_row(record[key]) and any(columns := list(map(_column_name, record[key]))):
            names |= {rows: _Headings(columns) for rows in layout.rows if _is_row(record[rows])}
    return {key: name for key, name in names.items() if not fields[prefix + key]}


def names_in_list(items: Sequence[Any], name: str | None, fields: FieldNames) -> Iterable[str | None] | None:
    """The name of each item, or `None` if all go by the name of the list."""
    if isinstance(name, _Headings):
        if items and _is_row(items[0]):
            return (name if _is_row(item) else None for item in items)
        return chain(name.columns, repeat(None))
    if not items or fields[name]:
        return None
    if not _is_row(items[0]):
        return (name, items[0]) if type(items) is tuple and _is_pair(items, fields) else None
    if len(items) > 1 and is_header(items[0], fields):
        headings = _Headings(items[0])
        return (headings if at and _is_row(item) else name for at, item in enumerate(items))
    return (_Headings((name, item[0])) if _is_pair(item, fields) else name for item in items)


@lru_cache(maxsize=1024)
def _layout_of(keys: tuple[Hashable, ...]) -> _Layout | None:
    def matching(pattern: str) -> list[str]:
        return [key for key in keys if type(key) is str and re.fullmatch(pattern, key, re.IGNORECASE)]

    values, rows = matching(VALUE_KEY), matching(ROWS_KEY)
    labels = matching(f'.{{0,48}}{LABEL_KEY}') if values else []
    headings = matching(HEADINGS_KEY) if rows else []
    is_error = 'loc' in keys and 'input' in keys
    return _Layout(labels, values, headings, rows, is_error) if labels or headings or is_error else None


def _refused_input(error: Mapping[Any, Any]) -> dict[str, str]:
    """Name the input after its field. For a missing field, the input is the whole record, whose keys name its parts."""
    path = list(filter(_is_label, error['loc'])) if _is_row(error['loc']) else []
    return {'input': path[-1]} if path and isinstance(error['input'], str | int) else {}


def _is_row(value: object) -> bool:
    return type(value) is list or type(value) is tuple


def _is_label(value: object) -> bool:
    return type(value) is str and 0 < len(value) <= _LONGEST_LABEL


def _is_pair(items: Any, fields: FieldNames) -> bool:
    return _is_row(items) and len(items) == 2 and _is_label(items[0]) and fields[items[0]]


def is_header(row: Sequence[Any], fields: FieldNames) -> bool:
    """Whether a first row names the columns. With two, it may rather be the first of a list of pairs."""
    if not all(_is_label(cell) and not re.search(r'\d{3}|[@=]', cell) for cell in row):
        return False
    if _is_pair(row, fields):
        return (
            fields[row[1]] or re.search(r'(?i)(?:user|login|name|mail|(?<![a-z])id|아이디|이름)\Z', row[1]) is not None
        )
    return any(map(fields.__getitem__, row))


def _column_name(column: Any) -> str | None:
    if type(column) is dict:
        column = column.get('name')
    elif isinstance(column, Sequence) and not isinstance(column, str) and len(column) == _DB_API_ITEMS:
        column = column[0]
    return column if _is_label(column) else None
