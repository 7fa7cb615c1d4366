"""Reads the columns of a table with a header row: CSV with commas or semicolons, tabs, Markdown, or rows as lists."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TypeAlias

from handrail.values import FieldNames
from handrail.values.distant_names import ROWS_KEY, is_header
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.field_values import Entry, as_key
from handrail_detectors.text.rules.surroundings import STRAY_NUL


def text_without(marks: str) -> str:
    """Make the pattern for text up to one of some marks, or to the end of a structured value's string."""
    return rf'[^{marks}\x00]*+(?:{STRAY_NUL}[^{marks}\x00]*+)*+'


def _quoted(separator: str) -> str:
    """Make the pattern for a cell in quotes. One of several lines must end with its quote, or that is a stray one."""
    line, lines = text_without(r'"\n'), text_without('"')
    return rf'"{line}(?:""{line})*+(?:"|\n{lines}(?:""{lines})*+"(?![^{separator} \r\n\x00]))'


def _row(separators: str) -> str:
    rest = text_without(rf'\r\n{separators}')
    cell = f'(?:{_quoted(separators)})?{rest}'
    return f'{cell}(?:[{separators}]{cell})++'


_LONGEST_LOOK_BACK = 96
_HEADING = r'[^\s,|"\x00][^\r\n\t,|"\x00]*+'
_NEXT_ROW = r'(?:\r*+\n|\r)'
_ROW, _SEMICOLON_ROW, _TAB_ROW = map(_row, ',;\t')
LINE = text_without(r'\n')
_BARRED_ROW = text_without(r'\n|') + rf'\|{LINE}'
# Another table may follow a blank line. So that ends this one, unless a number follows or the header has one under it.
_ROW_AFTER_GAP = r'\r?\n[ \t]{0,8}\r?\n"?\d[^\r\n\x00,]*+,[^ \r\n\x00][^\r\n\x00]*+'
# A cell with no quotes may break its line too. A row with a number must follow, since a header may follow a title.
_TO_ROW = rf'{_NEXT_ROW}(?:[^\r\n\x00,;\t|:="]++{_NEXT_ROW}(?=[^\r\n\x00]*\d\d\d))?'
_ROWS = rf'{_NEXT_ROW}{_ROW}(?:{_TO_ROW}{_ROW}|{_ROW_AFTER_GAP})*+|(?:\r?\n\r?\n{_ROW})++'
# After the last heading, nothing tells which separator the rows have.
_ANY_ROW = _row(',;\t')
_WORD = r'[\w가-힣-]++'
SPACED_HEADINGS = rf'(?:, {_WORD}){{0,256}}+'
"""The rest of a header with a space after each comma. Its headings are single words, unlike a sentence's clauses."""
TABLE = (
    rf'"? ?(?:{_NEXT_ROW}{_ANY_ROW}(?:{_TO_ROW}{_ANY_ROW}|{_ROW_AFTER_GAP})*+'
    rf'|(?:(?:,"?(?:{_HEADING})?"?)*+|{SPACED_HEADINGS})(?:{_ROWS})'
    rf'|(?:;(?:"?[^\s;,"\x00][^\r\n;"\x00]*+"?)?)++(?:{_TO_ROW}{_SEMICOLON_ROW})++'
    rf'|(?:\t"?(?:{_HEADING})?"?)++(?:{_TO_ROW}{_TAB_ROW})++'
    rf'| *+(?:\|[^\n\x00]*+)?\n[ |:+]*+--[ |:+\r-]*+(?:\n{_BARRED_ROW})++)'
)
"""What follows a heading: the rest of the header, and the rows."""

_ITEM = (
    r"""(?:"(?P<double>(?:[^"\\\n\x00]++|\\.)*+)"|'(?P<single>(?:[^'\\\n\x00]++|\\.)*+)'"""
    r'|(?P<bare>[\w.+-]++(?:\(\))?))'
)
_ANY_ITEM = re.sub(r'\?P<\w+>', '?:', _ITEM)
_LIST = rf'[\[(]\s*+(?:{_ANY_ITEM},?\s*+)++[\])]'
_OTHER_KEY = rf"""["']\w{{1,32}}["']: ?(?:{_ANY_ITEM}|{_LIST}),\s*+"""
_AFTER_HEADINGS = (
    rf"""["'](?:,\s*+{_ANY_ITEM})*+,?\s*+[\])],\s*+(?:(?:{_OTHER_KEY}){{0,2}}?["']{ROWS_KEY}["']: ?\[\s*+)?"""
)
_AFTER_SQL_COLUMNS = r'["`]?(?:,\s*+["`\w]++)*+\s*+\)\s*+(?i:values)\s*+'
LISTS = rf'(?:{_AFTER_HEADINGS}|{_AFTER_SQL_COLUMNS})(?P<rows>(?:{_LIST},?\s*+)++)'
"""What follows a heading in JSON, Python's `repr` or an SQL INSERT: the rest of its list, and the rows as lists."""

# A sentence, a number or a placeholder on the header's line is no part of it, so a second reading sees the same header.
_BEFORE_A_HEADER = r'[\r\n\x02]|[.:*"}\]\d],? '
_AS_TEXT = r"(?:'(?=\d))?"  # With this or an equals sign, a spreadsheet keeps a number's leading zeros.
_RAW_CELLS = {
    **{mark: rf'(?: *+=?{_quoted(mark)})?[^{mark}\r\n]*+' for mark in ',;\t'},
    '|': r'(?:[^\\|\r\n]++|\\\|?)*+',
}
_CSV_VALUE = lazy_pattern(rf' *+=?"(?P<quoted>(?:[^"]++|"")*+)"|{_AS_TEXT}(?P<plain>.*)')
_IN_DATA = lazy_pattern(r'[\d@=!?]')
_DIGIT = lazy_pattern(r'\d')
_LONGEST_HEADING = 40
_MOST_STRAY_SEPARATORS = 8
_SPACED_HEADER = lazy_pattern(rf'(?:,? ?){_WORD}{SPACED_HEADINGS}')
_SPACED_ROW = lazy_pattern(r'[^\s,][^,]*+(?:, [^,]++)++(?<![.:;?(){}])')
_AFTER_GAP = lazy_pattern(r'\n[ \t\r]*\n\Z')
_RULE = lazy_pattern(r'[ :]*--')

_Row: TypeAlias = tuple[int, list[str]]
"""Where a row starts, and its cells as they are written."""


def cells_in(
    text: str, start: int, heading: int, end: int, fields: FieldNames, headings: re.Pattern[str]
) -> Iterator[tuple[Entry, int]]:
    """Yield each cell in the column of a field, with where it starts. `heading` is an index into the first to read.

    A stream does not keep the start of a long header, so this looks back no further than `start`, and counts columns
    from the right. `headings` finds the header of a further table, with no blank line before it.
    """
    rest, first_row, *_ = re.split(r'[\r\n]+', text[heading:end], maxsplit=2)
    before = re.split(_BEFORE_A_HEADER, text[start:heading])[-1]
    separator = _separator(before, rest, first_row)
    *others, opening = before.split(separator)
    header = opening + rest
    names = _names_in(next(_rows(header, 0, len(header), separator))[1], separator)
    if sum(map(bool, [*others, *names])) + (separator in '\t|' and bool(others)) < 2:
        return
    if _is_no_header(text[start:heading], rest, first_row, separator):
        return
    ends_open = rest.rstrip().endswith(separator)
    has_spaces = opening.startswith(' ') or rest.startswith(', ', len(rest.partition(',')[0]))
    is_prose = (
        has_spaces
        and re.search(rf'{re.escape(separator)}(?: |$)', first_row)
        and not _is_spaced_table(text, start, heading + len(rest), first_row)
    )
    if separator in ',;' and (is_prose or (ends_open and not _ends_open_too(first_row, separator))):
        return
    columns = {index - len(names): name for index, name in enumerate(names) if fields[name]}
    if not columns:
        return
    rows = list(_rows(text, heading + len(rest), end, separator))[separator == '|' :]
    is_doubtful = _may_be_a_row(text[max(0, heading - _LONGEST_LOOK_BACK) : heading], rest, separator)
    seen = len(others) + len(names)
    width = _width(rows, seen, len(names))
    is_seen_whole = (edge := heading - len(before)) == 0 or (edge > start and text[edge - 1] in '\r\n\x02')
    fewest = min(width, seen) if is_seen_whole else max(width, _width(rows, 0, 0))
    is_double_spaced = bool(rows) and _follows_gap(text, rows[0][0])
    place = 0
    for (row_start, cells), (_, next_cells) in pairwise([*rows, (end, [])]):
        place += max(width, len(cells))
        if (
            not is_doubtful
            and len(next_cells) == len(cells)
            and (more := _columns_under(cells, separator, fields, headings))
        ):
            # One of the same width may yet be a row, so the columns so far are kept.
            is_new_table = len(cells) != width or _RULE.match(next_cells[-1])
            columns, width = more if is_new_table else more | columns, len(cells)
            fewest = width
            if is_new_table:
                continue
        if len(cells) != width and not is_double_spaced and _follows_gap(text, row_start):
            columns = {}
        missing = width - len(cells) if len(cells) < width else 0
        if missing and (separator == '|' or any(_value_of(cell, separator)[0].startswith(' ') for cell in cells)):
            continue  # A sentence below the table.
        # A stray separator may stand on either side of a cell, so each place that the cell may have is read.
        shifts = (missing,) if missing else range(max(fewest - len(cells), -_MOST_STRAY_SEPARATORS), 1)
        needs_digit = is_doubtful or len(cells) == 1
        for column, name in columns.items():
            for shift in shifts:
                if 0 <= (at := len(cells) + column + shift) < len(cells):
                    value, offset = _value_of(cells[at], separator)
                    if not needs_digit or _DIGIT.search(value):
                        cell_start = row_start + sum(map(len, cells[:at])) + at
                        yield Entry(place + column + shift, name, value), cell_start + offset


def _names_in(header: list[str], separator: str) -> list[str]:
    return [as_key(_value_of(cell, separator)[0].strip('"* ')) for cell in header]


def _columns_under(cells: list[str], separator: str, fields: FieldNames, headings: re.Pattern[str]) -> dict[int, str]:
    """If a row reads as a header, the names of its fields by their columns, counted from the right."""
    line = ','.join(cells)
    if _IN_DATA.search(line) or max(map(len, cells)) > _LONGEST_HEADING or not headings.search(line):
        return {}
    names = enumerate(_names_in(cells, separator), -len(cells))
    return {column: name for column, name in names if headings.search(name) and fields[name]}


def listed_cells_in(text: str, heading: int, rows: int, end: int, fields: FieldNames) -> Iterator[tuple[Entry, int]]:
    """As `cells_in`, for a table of lists whose first row starts at `rows`."""
    before = text[max(0, heading - 32) : heading]
    *earlier, opening = re.split(r'[,\[(]', before)
    header = re.split(r'[\])]', opening + text[heading:rows])[0]
    names = [as_key(name.strip().strip('"\'`')) for name in header.rstrip(', \r\n').split(',')]
    is_first = earlier and before[-len(opening) - 1] != ','
    is_list_of_lists = re.search(r'[\])],\s*\Z', text[heading:rows])
    if is_first and is_list_of_lists and len(names) == 2 and not is_header(names, fields):
        return  # A list of pairs.
    yield from cells_under(names, re.compile(_LIST).finditer(text, rows, end), _ITEM, fields)


def cells_under(
    names: list[str], rows: Iterable[re.Match[str]], cell: str, fields: FieldNames
) -> Iterator[tuple[Entry, int]]:
    """Yield the cells of fields, where `names` head the last columns. If `cell` has groups, one holds the value."""
    for number, row in enumerate(rows):
        cells = list(re.finditer(cell, row[0]))[-len(names) :]
        if len(cells) < len(names):
            continue
        for column, (name, found) in enumerate(zip(names, cells, strict=True)):
            if fields[name]:
                form = found.lastgroup or 0
                yield Entry(number * len(names) + column, name, found[form]), row.start() + found.start(form)


def _separator(before: str, rest: str, first_row: str) -> str:
    """Choose by the header from its heading on, or else by what stands before that and in the first row."""
    if re.match(r'[ |:+]*--', first_row):
        return '|'
    in_header = (mark for part in (rest, before) for mark in '\t,;' if mark in part)
    return next(in_header, '\t' if '\t' in first_row else ',')


def _is_no_header(before: str, rest: str, first_row: str, separator: str) -> bool:
    """Whether a line that holds a heading's word is a row of data or a line of code."""
    is_indented = separator not in rest and (first_row.startswith('\t') or re.search(r'\n\t+[\w.]*\Z', before))
    is_statement = re.search(r' :?= [\w.]*\Z', before)
    return bool(is_indented or is_statement or re.search(rf'{re.escape(separator)}-?\d*\.\d|\w ?:?= ?\w', rest))


def _is_spaced_table(text: str, start: int, header_end: int, first_row: str) -> bool:
    """Whether a header and a row with a space after each comma are a table's, and not two lines of prose or code."""
    *earlier, header = re.split(r'[\n\x02]', text[start:header_end])
    if not (_SPACED_HEADER.fullmatch(header) and _SPACED_ROW.fullmatch(first_row)):
        return False
    more_cells = re.sub('"[^"]*"', '', first_row).count(',') - header.count(',')
    return more_cells == 0 and header[0] != ' ' if earlier or not start else more_cells >= 0


def _follows_gap(text: str, row_start: int) -> bool:
    return _AFTER_GAP.search(text, max(0, row_start - 12), row_start) is not None


def _may_be_a_row(before: str, rest: str, separator: str) -> bool:
    """Whether a row like the heading's line comes just before it, as in a table of translations or a form's fields."""
    earlier, _, opening = before.rpartition('\n')
    previous = earlier.rstrip('\r').rpartition('\n')[2]
    cells = re.sub('"[^"]*"', 'x', previous).split(separator)
    if any(map(str.isdigit, cells)) and not _DIGIT.search(opening + rest):
        return False
    return separator != '|' and len(cells) > 1 and all(cell and not cell.startswith(' ') for cell in cells[1:])


def _ends_open_too(row: str, separator: str) -> bool:
    """Whether a row ends with a separator as an export's may, and not as a line of prose or code does."""
    return row.rstrip().endswith(separator) and not re.search(rf'^\s|{separator} .', re.sub('"[^"]*"', '', row))


def _width(rows: list[_Row], headings_seen: int, fewest: int) -> int:
    """How many cells a whole row has. One with fewer is short of its last ones."""
    widths = Counter(len(cells) for _, cells in rows)
    if headings_seen in widths:
        return headings_seen
    return max(fewest, max(widths, key=widths.__getitem__, default=0))


def _rows(text: str, start: int, end: int, separator: str) -> Iterator[_Row]:
    cell, mark = _RAW_CELLS[separator], re.escape(separator)
    # Most rows have no quote or backslash, and can simply be split.
    rows = re.compile(rf'(?:(?P<simple>[^"\\\r\n]*+)(?![^\r\n])|(?P<other>(?:{cell})(?:{mark}(?:{cell}))*+))[\r\n]*+')
    cells_of = re.compile(f'{mark}({cell})').findall
    for row in rows.finditer(text, start, end):
        simple, other = row.groups()
        cells = simple.split(separator) if other is None else cells_of(separator + other)
        if separator == '|' and not cells[-1].strip():  # The closing bar.
            cells.pop()
        if len(cells) > 1 or (cells and _value_of(cells[0], separator)[0]):
            yield row.start(), cells


def _value_of(cell: str, separator: str) -> tuple[str, int]:
    """A cell's value, and where in the cell it starts."""
    if separator != '|' and ('"' in cell or "'" in cell) and (found := _CSV_VALUE.match(cell)):
        return found[found.lastgroup or 0], found.start(found.lastgroup or 0)
    return cell.replace('\0', ' '), 0
