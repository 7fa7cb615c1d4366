"""Reads the columns of an HTML table with a header row."""

import re
from collections.abc import Iterator

from handrail.values import FieldNames
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.field_values import Entry, as_key

AFTER_HEADING = r'\s*+(?:</(?:[abip]|em|strong|span|div|font)>\s*+){0,3}</[Tt][HhDd]>'
# The closing tag is spelled out, since a stream cannot tell from a look-ahead that the table is over.
TABLE = rf'(?P<html>{AFTER_HEADING})(?:[^<\x00]++|<[^/\x00]|</[^Tt\x00]|</[Tt][^Aa\x00])*+'
"""What follows a heading: the rest of the table."""

_LONGEST_LOOK_BACK = 96
_OPENING = lazy_pattern(r'[^<>\x02]*\Z')
_IN_FIRST_ROW = lazy_pattern(r'(?is)<t(?:able|head|body)\b(?!.*</tr)')
_TAG_OR_TEXT = lazy_pattern(r'(?i)<(?P<tag>t[rhd])\b(?P<attributes>[^<>]*+)>|<[^<>]*+>|(?P<text>[^<]++)')
_COLUMN_SPAN = lazy_pattern(r'(?i)colspan=\W{0,3}(\d\d?)')

_Cell = tuple[str, list[re.Match[str]]]
"""A cell's tag, and the pieces of text in it."""


def cells_in(match: re.Match[str], start: int, fields: FieldNames) -> Iterator[tuple[Entry, int]]:
    """Yield each piece of text in the column of a field, with where it starts. Columns count from the right."""
    text, heading = match.string, match.start('whole')
    opening = _OPENING.search(text, start, heading).start()  # type: ignore[union-attr]
    rows = _rows(text, opening, match.end(), match['html'][-3:-1].lower())
    # A first row of plain cells may as well be a key and its value, so under it a cell needs a digit.
    is_first = _IN_FIRST_ROW.search(text, max(0, heading - _LONGEST_LOOK_BACK), heading)
    columns: dict[int, str] = {}
    place, is_sure = 0, False
    for number, row in enumerate(rows):
        tags = {tag for tag, _ in row}
        if tags == {'th'} or (number == 0 and is_first and tags == {'td'}):
            names = (as_key(' '.join(''.join(piece[0] for piece in pieces).split())) for _, pieces in row)
            columns = {column: name for column, name in enumerate(names, -len(row)) if fields[name]} or columns
            is_sure = tags == {'th'}
            continue
        for column, name in columns.items():
            for piece in row[column][1] if -column <= len(row) else ():
                if is_sure or re.search(r'\d', piece[0]):
                    place += 1
                    yield Entry(place, name, piece[0]), piece.start()


def _rows(text: str, start: int, end: int, first_tag: str) -> Iterator[list[_Cell]]:
    """Yield the rows from inside a cell on. A cell that spans columns is followed by empty ones."""
    pieces: list[re.Match[str]] = []
    row: list[_Cell] = [(first_tag, pieces)]
    for found in _TAG_OR_TEXT.finditer(text, start, end):
        tag = (found['tag'] or '').lower()
        if found['text']:
            pieces.append(found)
        elif tag == 'tr':
            yield row
            row, pieces = [], []
        elif tag:
            span, pieces = _COLUMN_SPAN.search(found['attributes']), []
            row += [(tag, pieces), *((tag, []) for _ in range(int(span[1]) - 1 if span else 0))]
        elif found[0].lower() in ('</td>', '</th>'):
            pieces = []
    yield row
