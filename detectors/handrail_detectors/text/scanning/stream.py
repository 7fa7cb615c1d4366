"""Redaction of text that arrives in chunks."""

from collections.abc import Callable

from handrail.errors import OutputBlocked
from handrail.values.limits import MAX_TEXT, TOO_LONG
from handrail_detectors.text.scanning.id_columns import IdColumns
from handrail_detectors.text.scanning.long_text import settled_blocks
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.search import Search

_SMALL_CHUNK = 512
_LONG_TAIL = 4096


class Stream:
    """Redacts a stream, holding text back from the last point at which no match could be under way."""

    def __init__(self, search: Search, report: Callable[[int, list[Found]], None] | None = None) -> None:
        """Start a stream. `report` is called with an offset and findings whose indices count from it."""
        self._search = search
        self._report = report
        self._idle = self._state = search.automaton.idle
        self._context = search.context
        self._columns = IdColumns(search)
        self._before = ''
        self._held: list[str] = []
        self._unread: list[str] = []  # Held too, after the rest, but the state does not account for it yet.
        self._held_size = 0
        self._next_try = 0
        self._released = 0
        self._may_hold_finding = False

    @property
    def settled(self) -> int:
        """How many of the characters fed have been judged and passed on."""
        return self._released

    def feed(self, chunk: str, /) -> str:
        if len(chunk) > _SMALL_CHUNK:
            return self._feed_large(chunk)
        if self._unread:
            unread, self._unread = ''.join(self._unread), []
            self._held_size -= len(unread)
            return self.feed_in_pieces(unread + chunk)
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
            self._held.append(chunk)
            self._held_size += len(chunk)
            if self._held_size > MAX_TEXT:
                raise OutputBlocked(TOO_LONG)
            return ''
        self._may_hold_finding = accepted > cut
        text = ''.join(self._held) + chunk[:cut]
        self._held, self._held_size = [chunk[cut:]], len(chunk) - cut
        if may_hold_finding:
            return self._scan(text)
        if not self._columns.is_over:
            self._columns.advance(text)
        self._before = (self._before + text)[-self._context :]
        self._released += len(text)
        return text

    def finish(self) -> str:
        return self._emit_blocks(is_whole=True)[0]

    def hold(self, chunk: str) -> None:
        """Take a chunk, and leave it unread until the next call."""
        self._unread.append(chunk)
        self._held_size += len(chunk)

    def _feed_large(self, chunk: str) -> str:
        self.hold(chunk)
        if self._held_size < self._next_try:
            return ''
        released, tail = self._emit_blocks(is_whole=False)
        if len(tail) <= _LONG_TAIL:
            return released + self.feed_in_pieces(tail)
        if len(tail) > MAX_TEXT:
            raise OutputBlocked(TOO_LONG)
        # Each try reads all that is held, so waiting for it to double keeps an endless token linear.
        self._unread, self._held_size, self._next_try = [tail], len(tail), min(2 * len(tail), MAX_TEXT + 1)
        return released

    def feed_in_pieces(self, text: str) -> str:
        """Feed a text a character at a time, which is slower than `feed` on a long one but misses no cut."""
        return ''.join([self.feed(text[at : at + _SMALL_CHUNK]) for at in range(0, len(text), _SMALL_CHUNK)])

    def _emit_blocks(self, *, is_whole: bool) -> tuple[str, str]:
        """Empty the stream. Return what can be passed on, and the tail that cannot."""
        start = cut = len(self._before)
        text = ''.join((self._before, *self._held, *self._unread))
        self._state, self._held, self._unread = self._idle, [], []
        self._held_size, self._next_try, self._may_hold_finding = 0, 0, False
        found: list[Found] = []
        for end, more in settled_blocks(self._search, text, start, is_whole=is_whole):
            cut = end
            found += more
        return self._emit(text, cut, found), text[cut:]

    def _scan(self, text: str) -> str:
        text = self._before + text
        return self._emit(text, len(text), self._search.find(text, len(self._before)))

    def _emit(self, text: str, end: int, found: list[Found]) -> str:
        """Pass on a text that starts with the context, up to `end`."""
        start = len(self._before)
        found = self._columns.kept(text, found, start, end)
        if found and self._report:
            self._report(self._released - start, found)
        self._before = text[max(0, end - self._context) : end]
        self._released += end - start
        return self._search.replace(text, found, start, end)
