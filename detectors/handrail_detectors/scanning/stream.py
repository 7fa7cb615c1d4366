"""Redaction of text that arrives in pieces."""

import re
from collections.abc import Callable

from handrail.errors import OutputBlocked
from handrail.values.limits import MAX_TEXT, TOO_LONG
from handrail_detectors.scanning.matcher import Found
from handrail_detectors.scanning.search import Search

# Sized so that no single call holds the GIL for more than a few milliseconds.
BLOCK = 1 << 17

_SMALL_CHUNK = 2048
_LOOK_BACKS = (512, 8192)
_LONGEST_OPENING = 64
_OUTSIDE_ESCAPES = re.compile(r'[^\w\x1b/\[;\uff01-\uff5e%\\]', re.ASCII)


class Stream:
    """Holds text back from the last point at which no match could be under way."""

    def __init__(self, search: Search, report: Callable[[int, list[Found]], None] | None = None) -> None:
        """`report` gets findings, after the offset that makes their indices absolute."""
        self._search = search
        self._report = report
        self._automaton = search.automaton
        self._idle = self._state = self._automaton.idle
        self._context = search.context
        self._before = ''
        self._held: list[str] = []
        self._held_size = 0
        self._released = 0
        self._suspect = False

    def feed(self, chunk: str, /) -> str:
        if len(chunk) > _SMALL_CHUNK:
            return ''.join([self._feed_block(chunk[at : at + BLOCK]) for at in range(0, len(chunk), BLOCK)])
        return self._feed_each(chunk)

    def finish(self) -> str:
        self._state = self._idle
        return self._release('', '', suspect=True)

    def _feed_each(self, chunk: str) -> str:
        state, idle = self._state, self._idle
        read = cut = accepted = 0
        for character in chunk:
            state = state[character]
            read += 1
            if state is idle:
                cut = read
            elif state.accepts:
                accepted = read
        self._state = state
        suspect = self._suspect or accepted > 0
        if not cut:
            self._suspect = suspect
            return self._hold(chunk)
        self._suspect = accepted > cut
        return self._release(chunk[:cut], chunk[cut:], suspect)

    def _feed_block(self, block: str) -> str:
        """Read only the end of a block one character at a time, starting from a state that could be any."""
        for look_back in _LOOK_BACKS:
            cut = self._first_cut(block, _fresh_start(block, look_back))
            if not cut:
                continue
            text = ''.join((self._before, *self._held, block[:cut]))
            fired: set[int] = set()
            found = self._search.find(text, len(self._before), fired)
            if not fired.isdisjoint(self._search.blocks):
                break
            self._state, self._suspect = self._idle, False
            self._held.clear()
            self._held_size = 0
            return self._emit(text, found) + self._feed_each(block[cut:])
        return self._feed_each(block)

    def _first_cut(self, block: str, start: int) -> int:
        state = self._automaton.unknown
        for index in range(start, len(block)):
            state = state[block[index]]
            if state is self._idle and index >= start + _LONGEST_OPENING:
                return index + 1
        return 0

    def _hold(self, chunk: str) -> str:
        self._held.append(chunk)
        self._held_size += len(chunk)
        if self._held_size > MAX_TEXT:
            raise OutputBlocked(TOO_LONG)
        return ''

    def _release(self, head: str, tail: str, suspect: bool) -> str:
        self._held.append(head)
        text = ''.join(self._held)
        self._held, self._held_size = [tail], len(tail)
        if suspect:
            text = self._before + text
            return self._emit(text, self._search.find(text, len(self._before)))
        self._before = (self._before + text)[-self._context :]
        self._released += len(text)
        return text

    def _emit(self, text: str, found: list[Found]) -> str:
        """Pass on a text that starts with the context."""
        start = len(self._before)
        if found and self._report:
            self._report(self._released - start, found)
        self._before = text[-self._context :]
        self._released += len(text) - start
        return self._search.replace(text, found, start)


def find_in_blocks(search: Search, text: str) -> list[Found]:
    """`Search.find`, in pieces if the text is large, so that other threads get their turn."""
    if len(text) <= BLOCK:
        return search.find(text)
    findings: list[Found] = []
    stream = Stream(search, lambda at, found: findings.extend([(a + at, b + at, index) for a, b, index in found]))
    for start in range(0, len(text), BLOCK):
        stream.feed(text[start : start + BLOCK])
    stream.finish()
    return findings


def _fresh_start(block: str, look_back: int) -> int:
    """A place near the end that is inside no escape. At a newline, few matches can be under way."""
    start = max(0, len(block) - look_back)
    if (newline := block.find('\n', start, start + look_back // 2)) >= 0:
        return newline
    match = _OUTSIDE_ESCAPES.search(block, start)
    return match.start() if match else len(block)
