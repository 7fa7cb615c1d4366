"""Reads the columns of a table that a command prints: in a drawn box, between bars, as a dump, or in an error."""

import re
from collections.abc import Iterator

from handrail.values import FieldNames
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.field_values import Entry, as_key
from handrail_detectors.text.rules.tables import LINE, cells_under

_FORMS = {
    'boxed': rf' *+[│┃]{LINE}(?:\n *+[│┃├┡┣╞]{LINE})++',
    'barred': rf'(?:\|\w++)*+(?:\r?\n[^\s\x00|][^\n\x00|]*+\|{LINE})++',
    'dumped': rf'"?(?:, "?\w++"?)*+\) FROM stdin;(?:\r?\n[^\n\x00\t]*+\t{LINE})++',
    # Postgres: Key (a, b)=(1, 2) already exists, is not present, or conflicts.
    'keyed': r'"?(?:, "?\w++"?)*+\)=\((?P<key_values>(?:[^()\n\x00]++|\([^()\n\x00]*+\))*+)\)(?= [aic])',
}
TABLE = '|'.join(f'(?P<{form}>{pattern})' for form, pattern in _FORMS.items())
"""What follows a heading: the rest of the header, and the rows."""
AFTER_HEADING = r' *[│┃]|\r?\n\w+\||"?(?:, "?\w+"?){0,256}+\)(?: FROM|=\()'

_CELLS = {
    'boxed': r'(?<=[│┃])[^│┃\r\n]*+(?=[│┃])',
    'barred': r'(?:^|(?<=\|))[^|\r\n]*',
    'dumped': r'(?:^|(?<=\t))[^\t\r\n]*',
    'keyed': r'(?:^|(?<=, ))(?:[^,]|,(?! ))*',
}
_LINES = lazy_pattern(r'[^\r\n]+')
_NULL = r'\N'


def cells_in(match: re.Match[str], start: int, fields: FieldNames) -> Iterator[tuple[Entry, int]]:
    """Yield each cell in the column of a field, with where it starts. It looks back no further than `start`."""
    if (form := next((form for form in _FORMS if match[form]), None)) is None:
        return
    text, heading = match.string, match.start('whole')
    before = re.split(r'[\n\x02]', text[start:heading])[-1]
    opening = re.search(r'[\w-]*\Z', before)[0]  # type: ignore[index]
    rest, *rows = _LINES.finditer(text, heading, match.end())
    if form == 'keyed':
        rows = list(_LINES.finditer(text, *match.span('key_values')))
    header = opening + re.split(r'\)(?: FROM|=\()', rest[0])[0]
    names = [as_key(name.strip('" ')) for name in re.split(r', |[│┃|]|  +', header.rstrip(' │┃'))]
    if _is_header(form, before.removesuffix(opening), names):
        yield from ((entry, at) for entry, at in cells_under(names, rows, _CELLS[form], fields) if entry.value != _NULL)


def _is_header(form: str, before: str, names: list[str]) -> bool:
    """Whether a heading has others beside it, and is no key in a list of keys and values."""
    if form == 'keyed':
        return re.search(r'(?:\(|\w"?, )"?\Z', before) is not None
    return form != 'barred' or len(names) > 1 or before.endswith('|')
