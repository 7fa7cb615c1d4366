"""Follows a text as it is read, to tell whether its end lies in JSON or a Python repr, and in how many strings."""

from __future__ import annotations

import json
import re
from typing import Final

from handrail_detectors.text.lazy_pattern import lazy_pattern

NUMBER: Final = r'-?(?:0|[1-9][0-9]{0,99}+)(?:\.[0-9]{1,99}+)?+(?:[eE][+-]?[0-9]{1,9}+)?+'
SIGN: Final = lazy_pattern(r'["\[\]{},]')

_MOST_UNREAD: Final = 1 << 14
_MOST_STRINGS: Final = 3  # One inside another.
_MOST_BRACKETS: Final = 1000

# An object may start anywhere, as in a log line. Prose is full of square brackets and quotes, so those start a line.
_OPENING: Final = lazy_pattern(r'\{|\n[ \t]*+[\["]')
_FIRST_ARRAY: Final = lazy_pattern(r'[ \t]*+\[')
_LATER_ARRAY: Final = lazy_pattern(r'\n[ \t]*+\[')
_BLANKS: Final = lazy_pattern(r'[ \t\r\n]*+')
_CONTENT: Final = r'(?:[^"\\\n]++|\\["\\/bfnrt]|\\u[0-9A-Fa-f]{4})*+'
_WORD: Final = r'true|false|null|NaN|-?Infinity|True|False|None'
# A repr's string is passed over, unless it may hold JSON or is too long to wait for.
_REPR_CONTENT: Final = r"""(?:[^'"{\\\n]|\\[^"{\n]){0,256}+"""
_IN_STRING: Final = lazy_pattern(_CONTENT)
_TOKENS: Final = lazy_pattern(
    rf"""(?:[ \t\r\n,:]++|"{_CONTENT}"|'{_REPR_CONTENT}'|(?:{NUMBER}|{_WORD})(?=[ \t\r\n,:)\]}}]))*+"""
)
_UNFINISHED_WORD: Final = lazy_pattern(rf"[\w.+-]{{0,256}}|'{_REPR_CONTENT}\\?")
_UNFINISHED_ESCAPE: Final = lazy_pattern(r'(?:\\(?:u[0-9A-Fa-f]{0,3})?)?')
_ESCAPE: Final = lazy_pattern(r'\\(?:u....|.)')
_MEANINGS: Final = {r'\"': '"', r'\\': '\\', r'\n': '\n', r'\r': '\r', r'\t': '\t'}
_PIECE: Final = lazy_pattern(rf'(?P<kept>[\s,:{{}}\[\]]++|{_WORD})|{NUMBER}|(?P<opens>"){_CONTENT}(?P<closes>"?)')
_FIRST_VALUE: Final = lazy_pattern('["1]')
_BETWEEN_ITEMS: Final = lazy_pattern(r'(?:"\s*+,\s*+")++')


def may_hold_json(text: str) -> bool:
    """A quick test, which most texts fail that are no JSON."""
    return '"' in text or "{'" in text or ('[' in text and bool(_FIRST_ARRAY.match(text) or _LATER_ARRAY.search(text)))


class JsonPosition:
    """Where a text has got to. The answers do not depend on how it was cut, and nothing is read until one is needed."""

    def __init__(self, level: int = 0, *, starts_line: bool = True) -> None:
        self._level = level
        self._unread: list[str] = []
        self._unread_size = 0
        self._unfinished = '\n' * starts_line  # The end of what was read, if its meaning depends on what follows.
        self._brackets: list[str] = []
        self._last_sign = ''
        self._string: JsonPosition | None = None  # The place in the open string, whose content may be JSON too.

    def advance(self, text: str) -> None:
        self._unread.append(text)
        self._unread_size += len(text)
        if self._unread_size > _MOST_UNREAD:
            self._read()

    def quote(self) -> str:
        """The quote for a string that starts here, escaped as need be. It is empty where no JSON value can start."""
        self._read()
        if self._unfinished:
            return ''
        if self._string is not None:
            return _escaped(self._string.quote())
        return '"' if self._brackets and self._last_sign in '[(,:' else ''

    def is_in_string(self) -> bool:
        self._read()
        return self._string is not None

    def is_in_escape(self) -> bool:
        self._read()
        return self._string is not None and (bool(self._unfinished) or self._string.is_in_escape())

    def in_place_of(self, old: str, new: str) -> str:
        """What to write for a text that starts here: `new`, and as much of the structure of `old` as JSON needs."""
        self._read()
        if self._string is None:
            structure, end = _structure_of(old)
            first = _FIRST_VALUE.search(structure) if self.quote() and SIGN.search(old) and end == len(old) else None
            if first is None:
                return new
            opening, rest = structure[: first.start()], structure[first.end() :]
            return f'{opening}"{new}"{rest}' if first[0] == '1' else f'{opening}"{new}{rest}'
        end = _end_of(_IN_STRING, old, 0)
        if not old.startswith('"', end):
            # `new` is written as it is, so it goes in once the rest has been escaped.
            return _escaped(self._string.in_place_of(_unescaped(old[:end]), '?')).replace('?', new)
        structure = '"' + _structure_of(old[end + 1 :] if self._brackets else '')[0]
        return new if self._brackets[-1:] == ['['] and _BETWEEN_ITEMS.fullmatch(structure) else new + structure

    def _read(self) -> None:
        text = ''.join((self._unfinished, *self._unread))
        self._unfinished, self._unread, self._unread_size = '', [], 0
        # Nothing before the last record of JSON Lines bears on what follows.
        at = self._give_up(last + 2) if (last := text.rfind('}\n{')) >= 0 else 0
        while at < len(text):
            if self._string is not None:
                at = self._read_string(self._string, text, at)
            else:
                at = self._read_tokens(text, at) if self._brackets else self._read_other_text(text, at)

    def _read_other_text(self, text: str, at: int) -> int:
        if opening := _OPENING.search(text, at):
            return self._take(text, opening.end() - 1)
        self._unfinished = '\n' * text[at:].rstrip(' \t').endswith('\n')
        return len(text)

    def _read_tokens(self, text: str, at: int) -> int:
        if self._last_sign == '{' and text[(at := _end_of(_BLANKS, text, at)) : at + 1] not in ('"', "'", '}', ''):
            return self._give_up(at)
        end = _end_of(_TOKENS, text, at)
        self._last_sign = text[at:end].rstrip(' \t\r\n')[-1:] or self._last_sign
        if text.startswith(('"', *'{[()]}'), end):
            return self._take(text, end)
        return self._stop(_UNFINISHED_WORD, text, end)

    def _read_string(self, string: JsonPosition, text: str, at: int) -> int:
        end = _end_of(_IN_STRING, text, at)
        if text.startswith('"', end):
            self._string = None
            return end + 1
        if self._level < _MOST_STRINGS:
            string.advance(_unescaped(text[at:end]))
        return self._stop(_UNFINISHED_ESCAPE, text, end)

    def _take(self, text: str, at: int) -> int:
        """Read a bracket or an opening quote."""
        if text[at] == '{' and self._last_sign == '}':  # With no comma between, it starts a new document.
            self._brackets = []
        self._last_sign = sign = text[at]
        if sign == '"':
            # A string that stands alone may be a cell of a table.
            self._string = JsonPosition(self._level + 1, starts_line=bool(self._brackets))
        elif sign in ')]}':
            self._brackets.pop()
        else:
            self._brackets.append(sign)
        return self._give_up(at + 1) if len(self._brackets) > _MOST_BRACKETS else at + 1

    def _stop(self, unfinished: re.Pattern[str], text: str, at: int) -> int:
        """Keep the rest of the text if it may yet become JSON."""
        if not unfinished.fullmatch(text, at):
            return self._give_up(at)
        self._unfinished = text[at:]
        return len(text)

    def _give_up(self, at: int) -> int:
        self._brackets, self._string = [], None
        return at


def _structure_of(text: str) -> tuple[str, int]:
    """The JSON that a text starts with, with empty strings and a 1 for each number, and where that JSON ends."""
    parts, end = [], 0
    while piece := _PIECE.match(text, end):
        parts.append(piece['kept'] or ('"' + piece['closes'] if piece['opens'] else '1'))
        end = piece.end()
    return ''.join(parts), end


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


def _unescaped(content: str) -> str:
    """Decode the escapes that bear on the structure of JSON in a string."""
    return _ESCAPE.sub(lambda escape: _MEANINGS.get(escape[0], '?'), content)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
