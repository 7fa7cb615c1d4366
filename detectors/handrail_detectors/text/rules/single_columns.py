"""Reads a table of one column: a heading on a line of its own, and a value on each line below it."""

import re
from collections.abc import Iterator

from handrail.values import FieldNames
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.field_values import Entry, as_key

_NUMBER = r'"?[\d+(][\d ()./:+년월일-]*+"?'
_WORD = r'[^\s\x00,;|:=]++'
_ENDS_LINE = r'(?![^\r\n\x00])'
# An empty cell is a blank line, which only a number may follow.
_ROW = rf'(?:(?:\r?\n){{1,8}}{_NUMBER}{_ENDS_LINE}|\r?\n{_WORD}{_ENDS_LINE})'
TABLE = rf'"?(?P<column>{_ROW}{_ROW}++)'
"""What follows a heading: the rows."""
AFTER_HEADING = rf'"?{_ROW}{_ROW}'

_OPENING = lazy_pattern(r'(?:(?P<first>\A|\x02)|\n)\ufeff?"?(?P<words>(?:\w[\w .]*)?)\Z')
_CELL = lazy_pattern(r'[^"\r\n]+')
_DIGIT = lazy_pattern(r'\d')
_ANOTHER_HEADING = lazy_pattern(r'(?im)(?:name|mail|phone|user|address|password|\bid)\r?$')


def cells_in(match: re.Match[str], start: int, fields: FieldNames) -> Iterator[tuple[Entry, int]]:
    """Yield each cell, with where it starts. It looks back no further than `start`.

    A list of words looks the same. So a cell needs a digit, unless the column is all of a file.
    """
    text, heading, (rows, end) = match.string, match.start('whole'), match.span('column')
    opening = _OPENING.search(text, start, heading)
    if not opening or not fields[name := as_key(opening['words'] + text[heading:rows].rstrip('"'))]:
        return
    is_file = (
        opening['first'] is not None
        and re.match(r'\r?\n(?:\x00|\Z)', text[end : end + 3])
        and not _ANOTHER_HEADING.search(text, rows, end)
    )
    cells = list(_CELL.finditer(text, rows, end))
    if is_file or any(_DIGIT.search(cell[0]) for cell in cells[:2]):
        for place, cell in enumerate(cells):
            if is_file or _DIGIT.search(cell[0]):
                yield Entry(place, name, cell[0]), cell.start()
