"""Follows a text line by line, to tell where a stand-in is a cell of CSV."""

import csv
import re
from collections.abc import Iterable
from typing import Final, Literal, TypeAlias, final

from handrail_detectors.stand_ins.syntax import Spelling

Cell: TypeAlias = Literal['bare', 'quoted']

_NEEDS_QUOTES: Final = re.compile(r'[,"\r\n]')
_FENCE: Final = re.compile(r' {0,3}(?:`{3,}|~{3,}) *(\w*)')
_NAME: Final = r'(?:No\.|\w[\w/()#%$₩-]*+)(?: (?:[Nn]o\.|[\w/()#%$₩-]++)){0,3}+'
_HEADER: Final = re.compile(rf'\ufeff?(?:{_NAME}|"{_NAME}")?(?:,(?:{_NAME}|"{_NAME}"))++')
"""Short names, with no space after a comma and none of a sentence's punctuation. An index has no name."""


def needs_quotes(value: str) -> bool:
    return _NEEDS_QUOTES.search(value) is not None


@final
class CsvCells:
    """Finds the tables in one text: the content of a `csv` fence, and rows under a header that opens the text.

    Nothing after a line bears on it, so a stream need hold back only the rest of a row.
    """

    def __init__(self) -> None:
        self._line: list[str] = []
        """The pieces of the line that has not ended."""
        self._is_first_line = True
        self._fence: str | None = None
        """The language of the fence that is open."""
        self._columns = 0
        """How many cells a row has, or 0 outside a table."""
        self._is_in_quotes = False
        """Whether a quoted cell goes on from an earlier line."""

    @property
    def may_be_in_row(self) -> bool:
        return self._columns > 0 or self._fence == 'csv'

    def read(self, text: str, spellings: Iterable[Spelling] = ()) -> dict[Spelling, Cell]:
        """Take the next piece of the text, and tell which of its stand-ins are cells. Their rows must end in it."""
        cells: dict[Spelling, Cell] = {}
        ahead, start = list(spellings)[::-1], 0
        for piece in text.split('\n'):
            if start:
                self._end_line(''.join(self._line).rstrip('\r'))
            own = []
            while ahead and ahead[-1].start < start + len(piece):
                own.append(ahead.pop())
            if own and self.may_be_in_row:
                before = ''.join(self._line)
                cells |= self._cells_in((before + piece).rstrip('\r'), own, len(before) - start)
            self._line.append(piece)
            start += len(piece) + 1
        return cells

    def _cells_in(self, line: str, spellings: list[Spelling], shift: int) -> dict[Spelling, Cell]:
        cells: dict[Spelling, Cell] = {}
        if self._is_in_quotes or not self._is_row(line):
            return cells
        quotes = done = 0
        for each in spellings:
            start, end = each.start + shift, each.end + shift
            quotes, done = quotes + line.count('"', done, start), start
            if quotes % 2:
                cells[each] = 'quoted'
            elif line[start - 1 : start] in ('', ',') and line[end : end + 1] in ('', ','):
                cells[each] = 'bare'
        return cells

    def _is_row(self, line: str) -> bool:
        """Whether it has the table's cells. With fewer, a stand-in may be for several: a street, a city and a state."""
        cells = _split(line)
        if self._fence == 'csv':
            return bool(cells) and self._columns in (0, len(cells))
        return len(cells) == self._columns and ', ' not in ''.join(line.split('"')[::2])  # As prose has it.

    def _end_line(self, line: str) -> None:
        self._line = []
        if fence := _FENCE.match(line):
            self._fence = fence[1].lower() if self._fence is None else None
            self._columns, self._is_in_quotes = 0, False
        elif self._is_first_line and _HEADER.fullmatch(line):
            self._columns = line.count(',') + 1
        elif self._fence == 'csv' and not self._columns:
            self._columns = len(_split(line))
        elif self._columns and (self._is_in_quotes or self._fence or ',' in line or line.startswith('"')):
            self._is_in_quotes ^= line.count('"') % 2 == 1
        else:
            self._columns = 0
        self._is_first_line = self._is_first_line and not line.strip()


def _split(line: str) -> list[str]:
    """The cells of a line, or none if it is not a whole row."""
    try:
        return next(csv.reader([line], strict=True))
    except csv.Error:
        return []
