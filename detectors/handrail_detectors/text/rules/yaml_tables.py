"""Reads the columns of a table that YAML writes as a list of lists, with an item or a row on each line."""

import re
from collections.abc import Iterator

from handrail.values import FieldNames
from handrail.values.distant_names import ROWS_KEY, is_header
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.field_values import Entry, as_key
from handrail_detectors.text.rules.tables import cells_under

_DASH = r'\r?\n *+- '
_REST_OF_LINE = r'[^\r\n\x00]*+'
_FURTHER_ITEMS = rf'(?:{_DASH}(?!- |\[(?!redacted:)){_REST_OF_LINE}){{0,256}}+'  # Bounded, to stay linear.
_ROW = rf'{_DASH}(?:- {_REST_OF_LINE}{_FURTHER_ITEMS}|\[{_REST_OF_LINE})'
_ENDS_BRACKETS = r'(?:, [\w가-힣]++){0,256}+\]'
TABLE = rf'(?:{_ENDS_BRACKETS}|{_FURTHER_ITEMS})(?:\r?\n *+{ROWS_KEY}:)?(?P<yaml_rows>(?:{_ROW})++)'
"""What follows a heading: the rest of its list, and the rows."""
AFTER_HEADING = rf'(?:{_ENDS_BRACKETS})?\r?\n *(?:- |{ROWS_KEY}:)'

_ROWS = lazy_pattern(_ROW)
_QUOTED = r"""'(?P<single>[^'\n]*+)'|"(?P<double>[^"\n]*+)\""""
_CELL = rf'(?<=- )(?!- )(?:{_QUOTED}|(?P<plain>[^\r\n]++))'
_CELL_IN_BRACKETS = rf'(?:(?<=\[)|(?<=, ))(?:{_QUOTED}|(?P<plain>[^,\]\r\n]++))'
_OPENS_ITEM = lazy_pattern(r'(?:(?P<first>- - |- \[)|- |, |\[)(?P<opening>\w*)\Z')


def cells_in(match: re.Match[str], start: int, fields: FieldNames) -> Iterator[tuple[Entry, int]]:
    """Yield each cell in the column of a field, with where it starts. It looks back no further than `start`."""
    text, rows = match.string, match.start('yaml_rows')
    if not (item := _OPENS_ITEM.search(text, start, match.start('whole'))):
        return
    header = re.split(rf'\]|\r?\n *{ROWS_KEY}:', text[item.start('opening') : rows])[0]
    names = [as_key(name) for name in re.split(f'{_DASH}|, ', header)]
    if item['first'] and len(names) == 2 and not is_header(names, fields):
        return  # A list of pairs.
    cell = _CELL_IN_BRACKETS if match['yaml_rows'].lstrip().startswith('- [') else _CELL
    yield from cells_under(names, _ROWS.finditer(text, rows, match.end()), cell, fields)
