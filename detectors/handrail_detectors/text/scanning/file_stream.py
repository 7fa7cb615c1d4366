"""Redaction of a file in bounded memory, even where all of it is one table or one run of records."""

import re
from collections.abc import Callable
from itertools import takewhile

from handrail_detectors.text.scanning.automaton import Automaton
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.search import Search
from handrail_detectors.text.scanning.stream import Stream

_MOST_HELD = 1 << 14
_AHEAD = 1 << 11
_BEHIND = 1 << 13
_LONG_LINE = 1 << 20
_AHEAD_IN_LINE = 1 << 16
_HEADER_LINES = 2  # Markdown's has a rule under it.


class FileStream:
    """A `Stream` that does not wait for the end of a long table or run of records, which may be the end of the file.

    Once it holds too much, it passes on all but the last lines, and starts again from those, with the header and the
    lines before them as context. A field whose key lies further back is missed, so this is not for a guard, whose
    stream must agree exactly with its verdict.
    """

    def __init__(self, search: Search, report: Callable[[int, list[Found]], None]) -> None:
        self.settled = 0
        self._search = search
        self._report = report
        self._stream = Stream(search, self._note)
        self._origin = 0  # Where in the file `_stream` started, as if its context stood right before what is held.
        # Nothing bounds a user's pattern, so no cut is made where one may be under way.
        self._extras = Stream(Search((), search.extra, '')) if search.extra else None
        self._found: list[Found] = []
        self._held: list[str] = []
        self._context = ''
        self._received = 0
        self._limit = _MOST_HELD
        self._is_in_table = False  # Or in a run of records: the stream has found no cut since the last forced one.

    def feed(self, chunk: str, /) -> str:
        self._held.append(chunk)
        self._received += len(chunk)
        if self._is_in_table and self._received - self.settled > self._limit:
            self._stream.hold(chunk)  # A search for a cut would most likely be in vain, and takes longer than a scan.
        else:
            self._stream.feed(chunk)
        if self._extras is not None:
            self._extras.feed_in_pieces(chunk)
        released = ''
        if (end := self._origin + self._stream.settled) > self.settled:
            released, self._limit, self._is_in_table = self._release(end), _MOST_HELD, False
        return released + self._force_a_cut() if self._received - self.settled > self._limit else released

    def finish(self) -> str:
        self._stream.finish()
        return self._release(self._received)

    def _note(self, offset: int, found: list[Found]) -> None:
        offset += self._origin
        self._found += [
            (max(start + offset, self.settled), end + offset, index)
            for start, end, index in found
            if end + offset > self.settled
        ]

    def _release(self, end: int) -> str:
        start, held = self.settled, ''.join(self._held)
        text, self._held = held[: end - start], [held[end - start :]]
        found = [(low - start, high - start, index) for low, high, index in self._found if high <= end]
        del self._found[: len(found)]
        self.settled, self._context = end, (self._context + text)[-_BEHIND:]
        if found:
            self._report(start, found)
        return self._search.replace(text, found)

    def _force_a_cut(self) -> str:
        text = ''.join((self._context, *self._held))
        base = self.settled - len(self._context)
        idle = self._origin + self._stream.settled - base  # A place at which no match is under way.
        self._stream.finish()
        cut = base + _cut_in(text)
        cut = max(self.settled, cut if self._extras is None else min(cut, self._extras.settled))
        released = self._release(next((start for start, end, _ in self._found if start < cut < end), cut))

        before = text[: self.settled - base]
        idle = _last_idle_place(self._search.multiline_automaton, before, idle)
        self._context = context = _context_in(before, before.rfind('\n', 0, idle) + 1)
        self._stream, self._origin, self._found = Stream(self._search, self._note), self.settled - len(context), []
        self._stream.feed(context + self._held[0])
        self._is_in_table = self._origin + self._stream.settled <= self.settled
        # Each try reads all that is held, so waiting for it to double keeps the time linear.
        self._limit = max(_MOST_HELD, 2 * len(self._held[0]))
        return released


def _last_idle_place(automaton: Automaton, text: str, start: int) -> int:
    state = idle = automaton.idle
    for index, character in enumerate(text[start:], start + 1):
        state = state[character]
        if state is idle:
            start = index
    return start


def _cut_in(text: str) -> int:
    """Choose a place with enough text after it to judge what comes before: a line's start, if there is one."""
    line_start = text.rfind('\n', 0, len(text) - _AHEAD) + 1
    return line_start if len(text) - line_start < _LONG_LINE else len(text) - _AHEAD_IN_LINE


def _context_in(text: str, opening: int) -> str:
    """Give the last lines of a text, after the header of a table that starts further back, at `opening`."""
    if (start := len(text) - _BEHIND) <= opening + _BEHIND:
        return text[max(0, min(start, opening)) :]
    lines = text[opening : opening + _BEHIND].split('\n')[:-1][:_HEADER_LINES]
    # A line that opens a record would claim all that follows it.
    return ''.join(f'{line}\n' for line in takewhile(_opens_nothing, lines)) + text[start:].split('\n', 1)[-1]


def _opens_nothing(line: str) -> bool:
    is_balanced = sum(map(line.count, '{[(')) <= sum(map(line.count, '}])'))
    return is_balanced and not re.search(r':\s*(?:[|>][+-]?\s*)?\Z', line)
