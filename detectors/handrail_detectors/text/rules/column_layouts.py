"""Works out the columns of lines that are lined up with spaces, from where their words start and end.

A right-aligned table is a left-aligned one read backwards, so places count from the side that the lines agree on.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.rule import Span

_WORD = lazy_pattern(r'[^ ]+')
_HEADING_WORD = lazy_pattern(r'[^ ]+(?: (?i:of) [^ ]+| (?i:number)\b| 번호| #)?')  # These head no column of their own.
_WIDE = lazy_pattern('[\u1100-\u115f\u2e80-\ua4cf가-힣\uf900-\ufaff\uff01-\uff60]')
_REPLACED = lazy_pattern(r'\[redacted:|standin-')
_SENTENCE = lazy_pattern(r'\S++(?: \S++)*+(?<=[.:?!])')
_NEARBY = 3
_LONGEST_INDEX = 4  # In words.


class Word(NamedTuple):
    """The places of a word's near and far edges, and its span in its line."""

    near: int
    far: int
    span: Span


class Ruler(NamedTuple):
    """One way to measure a line. pandas counts characters, and other programs count a Korean one as two."""

    from_right: bool
    by_width: bool

    def words(self, line: str, *, is_header: bool = False) -> list[Word]:
        words, extra = [], 0
        for word in (_HEADING_WORD if is_header else _WORD).finditer(line):
            start, end = span = word.span()
            start += extra
            extra += len(_WIDE.findall(word[0])) if self.by_width else 0
            words.append(Word(start, end + extra, span))
        if not self.from_right:
            return words
        width = len(line) + extra
        return [Word(width - far, width - near, span) for near, far, span in reversed(words)]


class Layout:
    """A header's columns, by one ruler. One space divides two headings only where the rows are divided too."""

    def __init__(self, ruler: Ruler, header: str, rows: Sequence[str]) -> None:
        self.ruler = ruler
        self._header = ruler.words(header, is_header=True)
        self._width = len(header)
        self._starts = [word.near for word in self._header]
        self._start_set = frozenset(self._starts)
        placed = [self._words(row) for at, row in enumerate(rows) if at == 0 or not _SENTENCE.fullmatch(row)]
        self._divide_at([at for at, word in enumerate(self._header) if not self._is_joined(at)])
        placed = [words for words in placed if self._by_column(words) is not None]
        if ruler.from_right and placed:  # Such rows are of one length, unlike a sentence below them.
            placed = [words for words in placed if abs(words[-1].far - placed[0][-1].far) < 2 or self._is_padded(words)]
        self._divide_at(list(self._first_words(placed)))

    @classmethod
    def best(cls, header: str, rows: Sequence[str], *, sees_start: bool) -> Self | None:
        """The layout that the rows agree with most, if the first has a place in any."""
        widths = (False, True) if any(map(_WIDE.search, (header, *rows))) else (False,)
        sides = (False, True) if sees_start else (True,)
        layouts = (cls(Ruler(side, width), header, rows) for side in sides for width in widths)
        fitting = (layout for layout in layouts if any(map(layout._is_model_row, rows[:2])))
        return max(fitting, key=lambda layout: layout.agreement(rows), default=None)

    def agreement(self, rows: Sequence[str]) -> int:
        """How many words start where a heading does. One that had to be moved there counts half as much."""
        starts = set(self._column_starts)
        words = (word for row in rows if self.cells(row) for word in (*self.ruler.words(row), *self._words(row)))
        return sum(word.near in starts for word in words)

    @property
    def headings(self) -> list[Span]:
        """Where each heading is in the header, from left to right."""
        return sorted(column.span for column in self._columns)

    def cells(self, row: str) -> dict[int, Span]:
        """Where a row's cells are, by the index of their headings. It is empty for a line that is not lined up."""
        last, from_right = len(self._columns) - 1, self.ruler.from_right
        return {last - at if from_right else at: cell.span for at, cell in self._cells(self._words(row)).items()}

    def _cells(self, words: list[Word]) -> dict[int, Word]:
        cells = {at: _joined(some) for at, some in (self._by_column(words) or {}).items()}
        lined_up = sum(map(self._is_lined_up, cells, cells.values()))
        return cells if lined_up >= min(2, len(self._columns)) and 2 * lined_up >= len(cells) else {}

    def _is_lined_up(self, at: int, cell: Word) -> bool:
        column, following = self._columns[at], self._column_starts[at + 1 : at + 2] or [self._width + 1]
        return cell.near == column.near or cell.far in (column.far, following[0] - 1)

    def _is_model_row(self, row: str) -> bool:
        """Whether a row fits too well for chance: no cell has a gap in it, and no more than an index is left over."""
        cells = [row[start:end] for start, end in self.cells(row).values()]
        left_over = len(row.split()) - sum(len(cell.split()) for cell in cells)
        return bool(cells) and left_over <= _LONGEST_INDEX and not any('  ' in cell for cell in cells)

    def _by_column(self, words: list[Word]) -> dict[int, list[Word]] | None:
        """Group a row's words, unless one runs from a column into the next."""
        cells: dict[int, list[Word]] = {}
        for word in words:
            if (at := bisect_left(self._column_starts, word.far) - 1) < 0:
                continue  # The index, which has no heading.
            column = self._columns[at]
            # A number may be aligned on the other side than the text.
            if word.near < column.near and (word.far != column.far or (at and word.near <= self._columns[at - 1].far)):
                return None
            cell = cells.setdefault(at, [])
            # The index follows the last column of a right-aligned table, after a gap.
            is_index = cell and self.ruler.from_right and word.near > max(column.far, cell[-1].far + 1)
            if not is_index:
                cell.append(word)
        return cells

    def _first_words(self, rows: list[list[Word]]) -> Iterator[int]:
        """Yield the index of each word of the header that starts a heading."""
        nears = {word.near for words in rows for word in words}
        fars = {word.far for words in rows for word in words}
        covered = {place for words in rows for word in words for place in self._gaps_under(word)}
        for at, word in enumerate(self._header):
            ends_before = word.near - 1 in fars and any(place in nears for place in range(word.near, word.far))
            if not self._is_joined(at) or (word.near not in covered and (word.near in nears or ends_before)):
                yield at

    def _gaps_under(self, word: Word) -> list[int]:
        """The starts of the header's words that have a part of this word under the space before them."""
        return self._starts[bisect_right(self._starts, word.near) : bisect_right(self._starts, word.far)]

    def _is_joined(self, at: int) -> bool:
        return at > 0 and self._header[at].near - self._header[at - 1].far == 1

    def _is_padded(self, words: list[Word]) -> bool:
        is_wide = any(after.near - word.far > 1 for word, after in pairwise(words))
        return is_wide or all(word.near in self._start_set for word in words)

    def _divide_at(self, firsts: list[int]) -> None:
        self._columns = [_joined(self._header[low:high]) for low, high in pairwise([*firsts, len(self._header)])]
        self._column_starts = [column.near for column in self._columns]

    def _words(self, row: str) -> list[Word]:
        """A row's words, in the places that they had before another guard replaced some and so moved the rest."""
        words = self.ruler.words(row)
        if not _REPLACED.search(row):
            return words
        pieces: list[list[Word]] = [[]]
        for word in words:
            is_replaced = _REPLACED.search(row, *word.span)
            pieces[-1].append(word._replace(far=word.near + 1) if is_replaced else word)
            if is_replaced:
                pieces.append([])
        placed = pieces[0]
        for piece in filter(None, pieces[1:]):
            shift = self._shift(piece, placed[-1].far)
            placed += [Word(near + shift, far + shift, span) for near, far, span in piece]
        return placed

    def _shift(self, piece: list[Word], edge: int) -> int:
        """The move that lines up most of some words with the headings after `edge`."""
        first = bisect_right(self._starts, edge)
        shifts = [start - word.near for word in piece[:_NEARBY] for start in self._starts[first : first + _NEARBY]]
        return max(
            (shift for shift in shifts if piece[0].near + shift > edge),
            key=lambda shift: sum(word.near + shift in self._start_set for word in piece),
            default=max(edge, self._header[-1].far) + 2 - piece[0].near,
        )


def _joined(words: Sequence[Word]) -> Word:
    first, last = words[0], words[-1]
    if first is last:
        return first
    return Word(first.near, last.far, (min(first.span[0], last.span[0]), max(first.span[1], last.span[1])))
