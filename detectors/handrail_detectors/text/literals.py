"""Finds every occurrence of many literal strings, at a cost that hardly depends on how many there are."""

from collections.abc import Sequence
from typing import Any, Final, final

import hyperscan

_HEAD: Final = 256
"""Only so many bytes of a literal are compiled, since Hyperscan refuses very long ones."""
_WINDOW: Final = 2**14


@final
class Literals:
    """Strings that are not empty, compiled. Immutable and safe to share between threads.

    Hyperscan tells which of them a window of the text may hold, and `str.find` tells where. So offsets count
    characters, and Python is called back once for a literal, not for each occurrence: every call takes the GIL back.
    """

    __slots__ = ('_database', '_spare', 'longest', 'strings')

    def __init__(self, strings: Sequence[str]) -> None:
        self.strings = strings
        self.longest = max(map(len, strings))
        self._database = hyperscan.Database()
        heads = [_encoded(string)[:_HEAD] for string in strings]
        self._database.compile(heads, ids=list(range(len(heads))), flags=hyperscan.HS_FLAG_SINGLEMATCH, literal=True)
        # A pool needs no lock, so it survives a fork and a scan from a signal handler.
        self._spare: list[hyperscan.Scratch] = []

    def spans_in(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each occurrence, overlapping ones included, in no particular order."""
        spans = []
        for first in range(0, len(text), _WINDOW):
            window = text[first : first + _WINDOW + self.longest]
            for index in self._candidates(window):
                string, at = self.strings[index], -1
                while 0 <= (at := window.find(string, at + 1)) < _WINDOW:
                    spans.append((first + at, first + at + len(string)))
        return spans

    def _candidates(self, text: str) -> list[int]:
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = hyperscan.Scratch(self._database)
        indices: list[int] = []
        try:
            self._database.scan(_encoded(text), _note, 0, indices, scratch)
        finally:
            self._spare.append(scratch)
        return indices


def _encoded(text: str) -> bytes:
    # The binding ends a literal at its first NUL.
    return text.encode('utf-8', 'surrogatepass').replace(b'\0', b'\xff')


def _note(index: int, start: int, end: int, flags: int, indices: Any) -> None:
    indices.append(index)
