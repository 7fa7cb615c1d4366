"""Reads a string in JSON or a repr with its line breaks restored, so that a table in it has rows again."""

from bisect import bisect_left

from handrail_detectors.text.lazy_pattern import lazy_pattern

# In a repr, a table's quoted cells need no escapes.
_QUOTED_CELL = r'(?:(?<=[,;])|(?<=\\n))"(?![,}\]])[^"\r\n\x00]*+"'
_APOSTROPHE = r"'(?![,:)}\]]|$)"
_REST_OF_STRING = lazy_pattern(rf"""(?m)(?:[^"'\\\r\n\x00]++|\\.|{_QUOTED_CELL}|{_APOSTROPHE})*+""")
_UP_TO_OPENING_QUOTE = lazy_pattern(r"""(?s).*(?<![\\\w])["']|""")
_ESCAPE = lazy_pattern(r"""\\([nrt"'\\])""")
_CONTROLS = {'n': '\n', 'r': '\r', 't': '\t'}


class StringLiteral:
    """The string that `text[at]` lies in, from no further back than `start` and no further on than `end`."""

    def __init__(self, text: str, start: int, at: int, end: int) -> None:
        self._start = _UP_TO_OPENING_QUOTE.match(text, start, at).end()  # type: ignore[union-attr]
        self.end = _REST_OF_STRING.match(text, at, end).end()  # type: ignore[union-attr]
        written = text[self._start : self.end]
        self.text = _ESCAPE.sub(lambda escape: _CONTROLS.get(escape[1], escape[1]), written)
        self._escapes = [escape.start() - count for count, escape in enumerate(_ESCAPE.finditer(written))]

    def original(self, index: int) -> int:
        """Where a place in `text` is in the text as it was written."""
        return self._start + index + bisect_left(self._escapes, index)
