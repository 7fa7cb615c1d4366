"""Lets a table's heading say that a number in its column is no personal data, as a key does in a structured value.

Only a text that starts with its header counts, as a file or an export does. A stream can follow that with no delay.
"""

import csv
import re
from typing import Final

from handrail_detectors.text.rules.other_numbers import follows_any_id_label
from handrail_detectors.text.rules.surroundings import END, FIELD
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.search import Search

_LONGEST_LINE: Final = 4096
_SEPARATORS: Final = '\t,;|'
_NUMBER: Final = re.compile(r'[A-Z]{0,2}[\d .-]+')
_QUOTED: Final = re.compile(r'"[^"]*"')
# A blank line, a title or another table's header. The line under a Markdown header is none of those.
_ENDS_TABLE: Final = re.compile(r'(?m)^(?![ |:-]*--[ |:-]*\r?$)[^\d\n]*$')


class IdColumns:
    """Follows a text as it is read, to tell which column a finding is in."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._separator = ''
        self._id_headings: dict[int, str] = {}
        self._line = ''
        self.is_over = False
        """Whether no more of the text can be in such a table."""

    def kept(self, text: str, found: list[Found], start: int = 0, end: int | None = None) -> list[Found]:
        """Read `text[start:end]`, and return those of its findings that no heading excuses."""
        kept: list[Found] = []
        for at, finding in enumerate(found):
            if self.is_over:
                return kept + found[at:]
            if self._is_in_other_column(text, start, finding[0]):
                kept.append(finding)
                continue
            self.advance(text[start : finding[0]])
            start = finding[0]
            if self.is_over or not self._is_excused(text, finding):
                kept.append(finding)
        if end is not None and not self.is_over:
            self.advance(text[start:end])
        return kept

    def advance(self, text: str) -> None:
        lines, has_ended, self._line = (self._line + text).rpartition('\n')
        if has_ended and not self._separator:
            header, has_ended, lines = lines.partition('\n')
            self._read_header(header.removeprefix('\ufeff').rstrip('\r'))
        if has_ended and not self.is_over:
            self.is_over = bool(_ENDS_TABLE.search(lines)) or max(map(len, lines.split('\n'))) > _LONGEST_LINE
        self.is_over |= len(self._line) > _LONGEST_LINE

    def _read_header(self, header: str) -> None:
        self._separator = max(_SEPARATORS, key=_QUOTED.sub('', header).count)
        if self._separator in header and len(header) <= _LONGEST_LINE and '\r' not in header:
            headings = enumerate(map(str.strip, next(csv.reader([header], delimiter=self._separator))))
            self._id_headings = {at: name for at, name in headings if follows_any_id_label(f'{name}=', len(name) + 1)}
        self.is_over = not self._id_headings

    def _is_in_other_column(self, text: str, read: int, at: int) -> bool:
        """Whether a glance at its line shows that a place is under no id's heading, as holds for most findings."""
        line = text.rfind('\n', max(read, at - _LONGEST_LINE), at)
        is_plain = line >= 0 and bool(self._separator) and text.find('"', line, at) < 0
        return is_plain and text.count(self._separator, line, at) not in self._id_headings

    def _is_excused(self, text: str, finding: Found) -> bool:
        start, end, index = finding
        search, number, following = self._search, text[start:end], text[end : end + 1]
        is_by_shape = index < len(search.rules) and search.rules[index].label is None
        if not (self._id_headings and is_by_shape and _NUMBER.fullmatch(number)):
            return False
        *cells, opening = _QUOTED.sub('', self._line).split(self._separator)
        heading = self._id_headings.get(len(cells))
        if heading is None or opening.strip() not in ('', '"') or not (cells or following in (self._separator, '"')):
            return False
        by_field = any(search.field_finder.find([number], [heading]))
        return not (by_field or search.find_rules(f'{END}{heading}{FIELD}{number}') or search.find_extras(number))


def outside_id_columns(search: Search, text: str, found: list[Found]) -> list[Found]:
    """The findings of a whole text that no heading excuses."""
    return IdColumns(search).kept(text, found) if found and '\n' in text[: _LONGEST_LINE + 1] else found
