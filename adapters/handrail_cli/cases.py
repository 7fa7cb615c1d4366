"""Reads labelled cases from JSON Lines, a JSON array or CSV."""

import csv
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Final, TypeVar

from handrail import Action, HistoryItem, Stage
from handrail.files.faults import unknown
from handrail.stages import VALID_ACTIONS
from handrail_cli.case_deps import deps_in, resembles_deps
from handrail_cli.case_history import history_in, resembles_history
from handrail_cli.exits import Misuse
from handrail_cli.input_files import MAX_BYTES, label_of, parse_json, read_text
from handrail_cli.policies import arguments_in, subject_of

Name = TypeVar('Name', bound=str)
Row = tuple[int, dict[str, Any]]

ACTIONS: Final = VALID_ACTIONS['tool_call']
UNSET: Final = object()
_STAGES: Final = tuple(VALID_ACTIONS)
_REQUIRED: Final = ('stage', 'value', 'expect')
_FIELDS: Final = (*_REQUIRED, 'tool', 'args', 'expect_value')
_CONTEXT: Final = {'history': (history_in, resembles_history), 'deps': (deps_in, resembles_deps)}
"""For each field that fills `ctx`: how to read it, and how to tell it from a note under the same name."""
_DELIMITERS: Final = ',;\t|'
_HEADER_WITHIN: Final = 20
_BETWEEN_ITEMS: Final = re.compile(r'[\s,]*+')
_STARTS_AS_JSON: Final = re.compile(r'\s*+(?:\[|(?:(?://|#).*+\s*+)*+\{)')  # Also below comment lines.


@dataclass(slots=True)
class Case:
    line: int
    stage: Stage
    tool: str | None
    subject: Any
    expect: Action
    expect_value: Any
    history: tuple[HistoryItem, ...] = ()
    deps: dict[str, Any] | None = None


@dataclass(slots=True)
class CaseFile:
    cases: list[Case]
    ignored: dict[str, int]
    """Each field that holds something and was not used, with the first line where that is so."""


class _BadRow(Exception):
    """A row that is not a valid case. Its arguments are the line and the problem."""


def read_cases(name: str, encoding: str, *, context_matters: bool) -> CaseFile:
    """Read a file of cases. If `context_matters`, a history or deps that is misspelt or malformed is refused."""
    text = read_text(name, encoding)
    if text.lstrip().startswith('```'):
        raise Misuse(f'{label_of(name)}: starts with a Markdown fence. Remove the ``` lines.')
    rows = _json_rows(text) if _STARTS_AS_JSON.match(text) else _csv_rows(text)
    cases: list[Case] = []
    ignored: dict[str, int] = {}
    try:
        for line, row in rows:
            context, unused = _context(line, row, context_matters)
            cases.append(_case(line, row, context))
            for field in unused:
                ignored.setdefault(field, line)
    except _BadRow as error:
        line, problem = error.args
        raise Misuse(f'{label_of(name)}:{line}: {problem}') from None
    if not cases:
        raise Misuse(f'{label_of(name)}: holds no cases, so nothing would be tested.')
    return CaseFile(cases, ignored)


def _context(line: int, row: dict[str, Any], matters: bool) -> tuple[dict[str, Any], list[str]]:
    """A row's history and deps, and the names of the fields that nothing reads."""
    context: dict[str, Any] = {}
    unused: list[str] = []
    for field, value in row.items():
        if field in _FIELDS or value in (None, ''):
            continue
        meant = _context_field_like(field)
        try:
            if field == meant:
                context[field] = _CONTEXT[field][0](value)
                continue
            problem = f'unknown field {field!r}. Did you mean {meant!r}?'
        except ValueError as error:
            problem = f'{error} If it is a note, rename the field.'
        if matters and meant and _CONTEXT[meant][1](value):
            raise _BadRow(line, problem)
        unused.append(field)
    if matters and context.keys() == {'deps'} and resembles_history(context['deps'].get('history')):
        raise _BadRow(line, "'history' belongs beside 'deps'. If the deps have one of their own, add \"history\": [].")
    return context, unused


@lru_cache(maxsize=256)
def _context_field_like(field: str) -> str | None:
    return next(iter(get_close_matches(field[:20], _CONTEXT, 1, 0.7)), None)


def _case(line: int, row: dict[str, Any], context: dict[str, Any]) -> Case:
    try:
        for field in _REQUIRED:
            if field not in row:
                raise ValueError(f'{field!r} is missing.')
        stage, expect = _choose('stage', row['stage'], _STAGES), _choose('action', row['expect'], ACTIONS)
        if expect not in VALID_ACTIONS[stage]:
            raise ValueError(f'{expect!r} never happens at {stage}. Expect one of: {", ".join(VALID_ACTIONS[stage])}.')
        if not isinstance(tool := row.get('tool'), str | None):
            raise ValueError("'tool' must be a name.")
        tool = tool.strip() if tool else None
        # Exports write null in a field that a row does not use.
        if (expect_value := row.get('expect_value')) is None:
            expect_value = UNSET
        elif stage == 'tool_call':
            expect_value = arguments_in(expect_value, 'expect_value')
        subject = subject_of(stage, row['value'], tool, row.get('args'))
        return Case(line, stage, tool, subject, expect, expect_value, **context)
    except ValueError as error:
        raise _BadRow(line, str(error)) from None


def _choose(kind: str, given: object, valid: Sequence[Name]) -> Name:
    name = _normal(given) if isinstance(given, str) else ''
    if name in valid:
        return valid[valid.index(name)]
    if re.fullmatch('[a-z_]{1,16}', name):
        raise ValueError(unknown(kind, name, valid))
    # Anything else may be a value that slipped into this column, so it is not quoted.
    raise ValueError(f'the {kind} must be one of: {", ".join(valid)}.')


@lru_cache(maxsize=256)
def _normal(name: str) -> str:
    return re.sub(r'[\s-]+', '_', unicodedata.normalize('NFKC', name).strip().strip('\ufeff\u200b')).lower()


@lru_cache(maxsize=256)
def _fields(names: tuple[str, ...]) -> tuple[str, ...]:
    """Normalise column names, and refuse a repeat or a likely typo. Other columns, such as notes, are ignored."""
    fields = tuple(map(_normal, names))
    for field in (*_FIELDS, *_CONTEXT):
        if fields.count(field) > 1:
            raise ValueError(f'{field!r} appears twice.')
    absent = [field for field in _FIELDS if field not in fields]
    for field in fields:
        if field not in _FIELDS and len(field) < 20 and (nearest := get_close_matches(field, absent, 1, 0.75)):
            raise ValueError(f'unknown field {field!r}. Did you mean {nearest[0]!r}?')
    return fields


def _json_rows(text: str) -> Iterator[Row]:
    # Not `splitlines`, which also cuts at characters that a JSON string may hold.
    items = _items_of_array(text) if text.lstrip().startswith('[') else enumerate(text.split('\n'), 1)
    for line, content in items:
        if not (content := content.strip().lstrip('\ufeff')):
            continue
        try:
            if content == '{' or not content.startswith('{'):
                raise ValueError('expected one whole JSON object on each line, or an array of them, with no comments.')
            row = parse_json(content, 'the line')
            yield line, dict(zip(_fields(tuple(row)), row.values(), strict=True))
        except ValueError as error:
            raise _BadRow(line, str(error)) from None


def _items_of_array(text: str) -> Iterator[tuple[int, str]]:
    """The text of each item of a JSON array, with the line on which it starts."""
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, text.index('[') + 1
    while not text.startswith(']', start := _BETWEEN_ITEMS.match(text, end).end()):  # type: ignore[union-attr]
        line, counted = line + text.count('\n', counted, start), start
        try:
            _, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            raise _BadRow(line, 'the item that starts here is not valid JSON, or the array is not closed.') from None
        yield line, text[start:end]
    if text[start + 1 :].strip():
        raise _BadRow(text.count('\n', 0, start) + 1, 'text follows the array, and its cases would be lost.')


def _csv_rows(text: str) -> Iterator[Row]:
    if not text.strip():
        return
    csv.field_size_limit(MAX_BYTES)
    lines = io.StringIO(text)
    header_line, delimiter, fields = _header(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if any(cell.strip() for field, cell in itertools.zip_longest(fields, cells, fillvalue='') if not field):
                raise _BadRow(line, f'has a cell under no heading. Put a value that holds {delimiter!r} in "quotes".')
            if any(map(str.strip, cells)):
                yield (
                    line,
                    {field: cell for field, cell in zip(fields, cells, strict=False) if cell or field == 'value'},
                )
            line = header_line + reader.line_num + 1
    except csv.Error:
        raise _BadRow(line, 'a quote is left open, or text follows it. Inside quotes, write " twice.') from None


def _header(lines: Iterator[str]) -> tuple[int, str, tuple[str, ...]]:
    """Find the header, below any titles, and return its line, its delimiter and its fields."""
    for line, content in enumerate(itertools.islice(lines, _HEADER_WITHIN), 1):
        for delimiter in _DELIMITERS:
            names = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True), [])
            if len({*map(_normal, names)} & {*_REQUIRED}) < 2:
                continue
            try:
                fields = _fields(tuple(names))
            except ValueError as error:
                raise _BadRow(line, str(error)) from None
            if missing := [field for field in _REQUIRED if field not in fields]:
                raise _BadRow(line, f'the header has no column {missing[0]!r}.')
            # Only past the last name can a cell have slipped: an unnamed first column is a table's index.
            last = max(index for index, field in enumerate(fields) if field)
            return line, delimiter, tuple(field or 'unnamed' for field in fields[: last + 1])
    raise _BadRow(1, f'expected JSON Lines, or CSV under a header with the columns {", ".join(_REQUIRED)}.')
