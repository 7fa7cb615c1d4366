"""Reads keys and values out of text: JSON, Python's repr, YAML, XML, `key=value` and "Label: value" lines."""

import re
from collections.abc import Iterator

from handrail.values import FieldNames
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.field_values import Entry, as_key
from handrail_detectors.text.rules.surroundings import QUOTE

JOINT = rf'(?:{QUOTE}\]?|\*\*|\])?[ \t]{{0,8}}[:=](?!\x02)|>'
"""What follows a key."""
RECORD = r'[^\n\x00]*+(?:\n(?:[ \t"\'*{}\]-]|[^\s:=\x00]{1,32}(?: [^\s:=\x00]{1,16}){0,2} ?[:=])[^\n\x00]*+)*+'
"""The rest of a line, and the lines after it that are indented or start with a key."""

_LONGEST_KEY = 64
_MARK = lazy_pattern(
    r'(?P<placeholder>\[redacted:[^\[\]]*+\])|[{\[(]|[}\])]|(?<![:=!<>])(?:=>|:(?!:|//)|=(?!=))|(?<=\w)>(?=[^<>\n]*+</)'
)
# These two are matched against the reversed text before a mark.
_QUOTED_KEY = lazy_pattern(r"""[ \t]*+\]?(["'`])\\{0,3}([^"'`\\\n]++)\1""")
_WORD = r'(?:[\w.\[\]-](?<![nrt](?=\\)))++'
_PLAIN_KEY = lazy_pattern(rf'[ \t]*+(?:\*\*)?({_WORD}(?: {_WORD}){{0,3}})')
_STARTS_LINE = lazy_pattern(r'(?:\A|[\n\x02]|\\n)([ \t*•-]*)\Z')

_STRING = (
    r"""[bu]?(?:"(?P<double>(?:[^"\\\n]++|\\.)*+)"|'(?P<single>(?:[^'\\\n]++|\\.|(?<=\w)'(?=\w)|'')*+)'"""
    r'|\\"(?P<escaped>(?:[^"\\\n]++|\\[^"])*+)\\"|`(?P<ticked>[^`\n]*+)`|“(?P<curly>[^“”\n]*+)”)'
)
_NEXT_KEY = (
    r'(?:[,;/] ?[^\W\d]++(?: (?![A-Z])[^\W\d]++){1,2} ?:(?!//)'  # Of several words, after a separator.
    r'|[,;&/]? ?(?<![^,;&/ ])[^\W\d][\w.\[\]-]*+ ?(?:=|:(?!//)))'
)
_UNQUOTED = lazy_pattern(rf'(?:(?!{_NEXT_KEY}|\\[nr"]|</| \| | # [A-Za-z][a-z]|, ?["\'])[^\n\r\t"{{}}])++')
_ITEM = rf'\s*+(?:{_STRING}|(?P<number>-?\d[\d.]*+))\s*+(?:,|(?=[\])]))'
_LISTED = rf'\r?\n[ \t]*+- (?!{_NEXT_KEY})(?:{_STRING}|(?P<plain>[^\r\n]++))'
_OPENS = lazy_pattern(r'(?:(?:(?:[\w<>]++\.)*+[A-Z]\w*+|dict|namespace)(?=\())?[{\[(]')
_BUILT = lazy_pattern(r'(?:datetime\.)?date(?:time)?\(\d[\d, ]*+\)|(?:Decimal|UUID)\(\'[\w.-]++\'\)')
_CLOSERS = {')': '(', ']': '['}


def values_in(text: str, start: int, key: int, end: int, fields: FieldNames) -> Iterator[tuple[Entry, int]]:
    """Yield each value of a field, with where it starts, from the key at `key` on. That key may begin at `start`."""
    record = _Record(text, start, end, fields)
    record.read(key)
    yield from record.values


class _Record:
    """Walks the marks of a text (colons, equals signs and brackets), and keeps track of which key holds which."""

    def __init__(self, text: str, start: int, end: int, fields: FieldNames) -> None:
        self.values: list[tuple[Entry, int]] = []
        self._text, self._start, self._end, self._fields = text, start, end, fields
        self._place = self._unquoted_end = self._string_end = 0
        self._bracketed: list[str | None] = []  # The name that holds each open bracket.
        self._indented: list[tuple[int, str]] = []  # The keys that hold the lines below them, with their indents.
        self._opening: tuple[int, str | None] = (-1, None)  # Where the last key's bracket is.

    def read(self, first: int) -> None:
        """Read the keys that end from `first` on."""
        for mark in _MARK.finditer(self._text, first, self._end):
            if mark['placeholder'] or (mark.start() < self._string_end and mark[0] in '{[()]}'):
                continue
            if mark[0] in '{[(':
                at, name = self._opening
                self._bracketed.append(name if at == mark.start() else self._holder(None))
            elif mark[0] in '}])':
                del self._bracketed[-1:]
            elif key := self._key_before(mark.start(), mark[0]):
                self._read_pair(*key, mark)

    def _key_before(self, end: int, mark: str) -> tuple[str, int | None] | None:
        """The key that ends at `end`, and its indent if it starts a line."""
        before = self._text[max(self._start, end - _LONGEST_KEY) : end]
        if re.search(r'redacted:\w*\][* ]*\Z', before):  # A speaker's name in a transcript, say.
            return None
        if quoted := _QUOTED_KEY.match(before[::-1]):
            return as_key(quoted[2][::-1]), None
        if not (plain := _PLAIN_KEY.match(before[::-1])):
            return None
        key = plain[1][::-1].lstrip('- ')
        if mark == '>':
            return (key, None) if before[: -plain.end()].endswith('<') else None
        if mark == '=':
            return key.rpartition(' ')[2] if key.isascii() else key, None
        line = _STARTS_LINE.search(before[: before.rindex(key)])
        return key, len(line[1]) if line else None

    def _holder(self, indent: int | None) -> str | None:
        if self._bracketed:
            return self._bracketed[-1]
        while indent is not None and self._indented and self._indented[-1][0] >= indent:
            self._indented.pop()
        return self._indented[-1][1] if self._indented else None

    def _read_pair(self, key: str, indent: int | None, mark: re.Match[str]) -> None:
        text, end = self._text, self._end
        name = self._fields.prefix_for(self._holder(indent)) + key
        self._place += 1
        start = re.compile(r'(?:\*\*)?[ \t]*+').match(text, mark.end(), end).end()  # type: ignore[union-attr]
        is_field = self._fields[name]
        if is_field and (built := _BUILT.match(text, start, end)):
            self._add(name, *built.span())
        elif (opens := _OPENS.match(text, start, end)) and not text.startswith('[redacted:', start):
            self._opening = opens.end() - 1, name
            if is_field and len(opens[0]) == 1:
                self._read_items(name, _ITEM, opens.end())
        elif below := re.compile(r'([|>][+-]?)?\r?\n').match(text, start, end):
            self._indented.append((indent or 0, name))
            if is_field:
                self._read_below(name, indent or 0, start, below)
        elif is_field and (string := re.compile(_STRING).match(text, start, end)):
            self._add(name, *string.span(string.lastgroup or 0))
            self._string_end = string.end()  # A bracket in it is a part of the value.
        elif is_field:
            self._read_unquoted(name, start, mark)

    def _read_unquoted(self, name: str, start: int, mark: re.Match[str]) -> None:
        # A value inside the last one is cut short, or a run of keys would take quadratic time.
        text, end = self._text, min(self._end, start + _LONGEST_KEY) if start < self._unquoted_end else self._end
        if unquoted := _UNQUOTED.match(text, start, end):
            self._unquoted_end = max(self._unquoted_end, unquoted.end())
            value = _without_surroundings(unquoted[0])
            end = start + len(value)
            if not _is_code(value, text[mark.start() - 1 : start], text[end : end + 1]):
                self._add(name, start, end, is_unquoted=mark[0] != '>')

    def _read_items(self, name: str, pattern: str, start: int) -> None:
        while item := re.compile(pattern).match(self._text, start, self._end):
            self._add(name, *item.span(item.lastgroup or 0))
            start = item.end()

    def _read_below(self, name: str, indent: int, start: int, opening: re.Match[str]) -> None:
        """Read a YAML block or list that stands under its key."""
        lines = re.compile(rf'(?:[ \t]{{{indent + 1}}}[^\n]*+\n?)++')
        if not opening[1]:
            self._read_items(name, _LISTED, start)
        elif block := lines.match(self._text, opening.end(), self._end):
            self._add(name, *block.span())

    def _add(self, name: str, start: int, end: int, *, is_unquoted: bool = False) -> None:
        self.values.append((Entry(self._place, name, self._text[start:end], is_unquoted), start))
        self._place += 1


def _without_surroundings(value: str) -> str:
    """Cut an unquoted value at a bracket that it did not open, and drop the punctuation after it."""
    opened: list[str] = []
    for bracket in re.finditer(r'[()\[\]]', value):
        if bracket[0] not in _CLOSERS:
            opened.append(bracket[0])
        elif not opened or opened.pop() != _CLOSERS[bracket[0]]:
            value = value[: bracket.start()]
            break
    return value.rstrip(' ,;.')


def _is_code(value: str, joint: str, following: str) -> bool:
    """Whether an unquoted value is an expression or a variable. `joint` starts one character before the mark."""
    if re.match(
        r'[a-z_]\w*+(?:\[|\(|\.[a-z_]\w*+(?![\w.]*@))|_*[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+(?![\w-])|[A-Z]\w*\[', value
    ):
        return True
    is_variable = re.fullmatch(r'[a-z_]+\d?|[A-Z]+(?:_[A-Z]+)+', value.partition(' ')[0].rstrip(',')) is not None
    return is_variable and '=' in joint and (joint.startswith(' ') or following in (',', ')'))
