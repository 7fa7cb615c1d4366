"""Redaction of text that arrives in chunks."""

from collections.abc import Callable

from handrail.errors import OutputBlocked
from handrail.values.limits import MAX_TEXT, TOO_LONG
from handrail_detectors.scanning.blocks import settled_blocks
from handrail_detectors.scanning.matcher import Found
from handrail_detectors.scanning.search import Search

_SMALL_CHUNK = 512


class Stream:
    """Holds text back from the last point at which no match could be under way."""

    def __init__(self, search: Search, report: Callable[[int, list[Found]], None] | None = None) -> None:
        """`report` gets findings, after the offset that makes their indices absolute."""
        self._search = search
        self._report = report
        self._idle = self._state = search.automaton.idle
        self._context = search.context
        self._before = ''
        self._held: list[str] = []
        self._held_size = 0
        self._released = 0
        self._may_hold_finding = False

    def feed(self, chunk: str, /) -> str:
        # Blocks read the held text again, which is linear only while the chunk is the larger part.
        if len(chunk) > _SMALL_CHUNK and len(chunk) > self._held_size:
            return self._feed_blocks(chunk)
        state, idle = self._state, self._idle
        cut = accepted = 0
        for read, character in enumerate(chunk, 1):
            state = state[character]
            if state is idle:
                cut = read
            elif state.accepts:
                accepted = read
        self._state = state
        may_hold_finding = self._may_hold_finding or accepted > 0
        if not cut:
            self._may_hold_finding = may_hold_finding
            self._hold(chunk)
            return ''
        self._may_hold_finding = accepted > cut
        text = ''.join(self._held) + chunk[:cut]
        self._held, self._held_size = [chunk[cut:]], len(chunk) - cut
        if may_hold_finding:
            return self._scan(text)
        self._before = (self._before + text)[-self._context :]
        self._released += len(text)
        return text

    def finish(self) -> str:
        text = ''.join(self._held)
        self._forget_held()
        return self._scan(text)

    def _feed_blocks(self, chunk: str) -> str:
        start = cut = len(self._before)
        text = ''.join((self._before, *self._held, chunk))
        found: list[Found] = []
        for end, more in settled_blocks(self._search, text, start, is_whole=False):
            cut = end
            found += more
        self._forget_held()
        parts = [self._emit(text[:cut], found)]
        parts += (self.feed(text[at : at + _SMALL_CHUNK]) for at in range(cut, len(text), _SMALL_CHUNK))
        return ''.join(parts)

    def _hold(self, chunk: str) -> None:
        self._held.append(chunk)
        self._held_size += len(chunk)
        if self._held_size > MAX_TEXT:
            raise OutputBlocked(TOO_LONG)

    def _forget_held(self) -> None:
        self._state, self._held, self._held_size, self._may_hold_finding = self._idle, [], 0, False

    def _scan(self, text: str) -> str:
        text = self._before + text
        return self._emit(text, self._search.find(text, len(self._before)))

    def _emit(self, text: str, found: list[Found]) -> str:
        """Pass on a text that starts with the context."""
        start = len(self._before)
        if found and self._report:
            self._report(self._released - start, found)
        self._before = text[-self._context :]
        self._released += len(text) - start
        return self._search.replace(text, found, start)
