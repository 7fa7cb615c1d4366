"""Reads the columns of a table that is lined up with spaces, as pandas and many commands print one."""

import re
from collections.abc import Iterator, Sequence
from typing import Self

from handrail.values import FieldNames
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.column_layouts import Layout
from handrail_detectors.text.rules.field_values import Entry, as_key
from handrail_detectors.text.rules.rule import Span
from handrail_detectors.text.rules.surroundings import KEY_ENDING, NOTE
from handrail_detectors.text.rules.tables import LINE

# A stream holds back what may be a header. So only a few of a sentence's words may follow one another in it.
_PLAIN_WORDS = r'(?: [a-z가-힣]++(?![\w(/-])){0,4}+'
_HEADING_WORD = r'(?:  ++[^\s\x00=\\]++| (?:[A-Z\d(%#]|[a-z가-힣]++[A-Z\d_(/-]|\.\.\.)[\w가-힣()%$#/-]*+)'
HEADER = rf'(?:{_PLAIN_WORDS}{_HEADING_WORD}){{0,256}}+{_PLAIN_WORDS}(?:  \\\\?)? *+'
"""What follows a heading on its line."""
LONG_HEADER = rf'(?:{_PLAIN_WORDS}{_HEADING_WORD}){{32,256}}+'
"""One that is taken even with no rows, or it would be tried again at each of its headings."""
_NO_LIST_ITEM = r'(?:[^\s\x00\d*•#-]|\d++(?:[^.)\r\n\x00]|\.\d)|\d\d\d|--|-  )'
TABLE = rf'{HEADER}\r?\n *+{_NO_LIST_ITEM}{LINE}(?:\n *+[^\s\x00]{LINE})*+'
"""What follows a heading: the rest of the header, and the lines up to a blank one."""

_LOOK_BACK = 96
_SAMPLE_ROWS = 12
_FREE_TRIES = 8  # At a header among the lines. Each try reads the sample, so more must be earned.
_LINES_FOR_A_TRY = 100
_LINES = lazy_pattern(r'[^\r\n]+')
_REST_OF_HEADER = lazy_pattern(rf'[A-Za-z\d]*+(?:{KEY_ENDING}|{NOTE})?{HEADER}', re.ASCII)
_BEFORE_HEADER = lazy_pattern(r""".*[=:,;"'`{}<>\[\]\t]""")
_CODE_OR_PROSE = lazy_pattern(r"""[="'`{},;]|:\Z""")
_BETWEEN_GAPS = lazy_pattern(r'\S+(?: \S+)*')
_GAP = lazy_pattern(r'\S  +\S')
_NUMBERED = lazy_pattern(r' *\d+ ')
_DIGIT = lazy_pattern(r'\d')


def cells_in(match: re.Match[str], fields: FieldNames, headings: re.Pattern[str]) -> Iterator[tuple[Entry, int]]:
    """Yield each cell in the column of a field, with where it starts. `headings` finds a header among the lines.

    A stream does not keep the start of a long header, so its columns are then measured from the right.
    """
    text, heading = match.string, match.start('whole')
    start = max(0, heading - _LOOK_BACK)
    line_start = max(text.rfind(mark, start, heading) for mark in '\r\n\x02') + 1
    sees_start = line_start > 0 or start == 0
    found = list(_LINES.finditer(text, max(start, line_start), match.end()))
    lines = [line[0] for line in found]
    table: _Table | None = None
    place = tries = 0
    for number, line in enumerate(lines):
        cells = table.cells(line) if table else {}
        if (not cells or not _DIGIT.search(line)) and tries < _FREE_TRIES + number // _LINES_FOR_A_TRY:
            at = heading - found[0].start() if number == 0 else _heading_in(line, headings)
            if at is not None:
                rows = lines[number + 1 : number + 1 + _SAMPLE_ROWS]
                new = _Table.under(line, at, rows, fields, sees_start=sees_start or number > 0)
                tries += 1
                if new and (not table or not cells or new.agreement(rows) > table.agreement(rows)):
                    table = new
                    continue
        if table:
            for column, name in table.fields.items():
                low, high = cells.get(column, (0, 0))
                if low < high and (column not in table.doubtful or _DIGIT.search(line, low, high)):
                    yield Entry(place + column, name, line[low:high]), found[number].start() + low
            place += table.width


def _heading_in(line: str, headings: re.Pattern[str]) -> int | None:
    heading = None if _CODE_OR_PROSE.search(line) else headings.search(line)
    return heading.start() if heading and _REST_OF_HEADER.fullmatch(line, heading.end()) else None


class _Table:
    """A header. A row's cells are those lined up under it, or else those between gaps of two spaces or more."""

    def __init__(self, header: str, layout: Layout | None, fields: FieldNames) -> None:
        self._layout = layout
        spans = layout.headings if layout else [heading.span() for heading in _BETWEEN_GAPS.finditer(header)]
        names = [as_key(header[low:high]) for low, high in spans]
        self.width, self._groups = len(names), len(_BETWEEN_GAPS.findall(header))
        self.fields = {column: name for column, name in enumerate(names) if fields[name]}
        self.doubtful: set[int] = set()
        """The columns in which a cell needs a digit."""

    @classmethod
    def under(
        cls, line: str, heading: int, rows: Sequence[str], fields: FieldNames, *, sees_start: bool
    ) -> Self | None:
        """The table that a line heads, if it heads one with a field."""
        if not rows or _NUMBERED.match(line):
            return None
        before = _BEFORE_HEADER.match(line, 0, heading)
        header = ' ' * before.end() + line[before.end() :] if before else line
        has_gaps = bool(_GAP.search(header))
        if not (has_gaps or _is_padded(header, rows)):
            return None
        layout = Layout.best(header, rows, sees_start=sees_start)
        if layout is None and not (has_gaps and _GAP.search(rows[0])):
            return None
        table = cls(header, layout, fields)
        is_indented = layout and layout.ruler.from_right and _is_ragged(header, *rows)
        if table.width == 1 and (before or not is_indented):
            return None  # Only its padding tells one column from any lines of one length.
        if layout and not has_gaps and not set(header.split()).isdisjoint(rows[0].split()):
            return None  # Two statements or sentences of one form.
        # The first column may rather be the keys of a list of keys and values.
        if not (header.isupper() or (is_indented and (table.width > 1 or _NUMBERED.match(rows[0])))):
            table.doubtful.add(0)
        return table if table.fields else None

    def agreement(self, rows: Sequence[str]) -> int:
        return self._layout.agreement(rows) if self._layout else 0

    def cells(self, row: str) -> dict[int, Span]:
        spans = [cell.span() for cell in _BETWEEN_GAPS.finditer(row)]
        cells = self._layout.cells(row) if self._layout else {}
        # Where gaps give every column a cell too, they keep whole a cell that is wider than its heading.
        if cells and not len(spans) == len(cells) == self.width == self._groups > 1:
            return cells
        return dict(enumerate(spans[-self.width :])) if len(spans) >= self.width > 1 else {}


def _is_padded(header: str, rows: Sequence[str]) -> bool:
    """Whether rows show the padding that a header with single spaces does not, or end where it ends."""
    if any(map(_GAP.search, rows[:2])):
        return True
    is_flush = all(len(row) == len(header) for row in rows[:3])
    is_word_for_word = len(header) == len(rows[0]) and _word_ends(header) >= _word_ends(rows[0])
    return is_word_for_word or (is_flush and _is_ragged(header, *rows[:3]))


def _word_ends(line: str) -> set[int]:
    return {word.end() for word in re.finditer(r'\S+', line)}


def _is_ragged(*lines: str) -> bool:
    """Whether lines differ in their indent."""
    return len({len(line) - len(line.lstrip(' ')) for line in lines}) > 1
