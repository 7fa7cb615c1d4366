"""Writes placeholders or stand-ins into a text, so that JSON in it stays valid."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Final, TypeAlias

from handrail.protocols import TextStream
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.scanning.json_position import NUMBER, SIGN, JsonPosition, may_hold_json

Edit: TypeAlias = tuple[int, int, str]
"""A start, an end and what takes the place of the text between them."""
OnFinding: TypeAlias = Callable[[Finding], object]

_END: Final = itemgetter(1)
_HUGE_TEXT: Final = 1 << 21
_STEPS: Final = 24
_LONGEST_NUMBER: Final = 64
_LONGEST_ESCAPE: Final = 16
_IN_NUMBER: Final = '0123456789.eE+-'
# A log line may start with "[4111] INFO".
_VALUE: Final = re.compile(rf'{NUMBER}(?![^\s,)\]}}\\]|\] ?[^\s,\]}}"\\])')
_UNSETTLED: Final = re.compile(r'(?:[-0-9][0-9.eE+-]*+(?:\] ?)?)\Z')


def written(text: str, edits: Sequence[Edit]) -> str:
    """Make edits, which must be in order and not overlap, in a whole text."""
    if edits and may_hold_json(text):
        edits = _JsonFitter(text, JsonPosition()).fit(edits)
    if len(text) <= _HUGE_TEXT:
        return spliced(text, edits)
    # One huge `join` would hold the GIL throughout, while `+=` mostly grows a string in place. Where it copies
    # instead, the fixed number of steps keeps the time linear.
    result = ''
    start = first = 0
    for step in range(1, _STEPS + 1):
        reach = len(text) * step // _STEPS
        after = bisect_left(edits, (reach + 1,), first)
        end = max(reach, edits[after - 1][1] if after else 0)
        result += spliced(text, edits[first:after], start, end)
        start, first = end, after
    return result


def spliced(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """Make edits just as they are, in `text[start:end]`."""
    parts = []
    for low, high, new in edits:
        parts.append(text[start:low])
        parts.append(new)
        start = high
    parts.append(text[start:end])
    return ''.join(parts)


def edits_for(findings: Iterable[Finding], placeholder: str) -> list[Edit]:
    return [(each.start, each.end, placeholder.replace('{name}', each.name)) for each in findings]


class WritingStream:
    """Gives what `written` gives, for a stream that `start` opens and that writes bare placeholders."""

    def __init__(
        self, start: Callable[[OnFinding], TextStream], placeholder: str, on_finding: OnFinding | None
    ) -> None:
        self._stream = start(self._note)
        self._placeholder = placeholder
        self._on_finding = on_finding
        self._position = JsonPosition()
        self._held: list[str] = []
        self._edits: list[Edit] = []
        self._passed = 0  # Characters of the text as it came, like `_settled` and the places of the edits.
        self._settled = 0

    def feed(self, chunk: str, /) -> str:
        self._held.append(chunk)
        released = self._stream.feed(chunk)
        self._settled += len(released)
        return self._release(is_last=False) if released else ''

    def finish(self) -> str:
        released = self._stream.finish()
        self._settled += len(released)
        return self._release(is_last=True)

    def _note(self, finding: Finding) -> None:
        [(start, end, new)] = edits = edits_for([finding], self._placeholder)
        self._edits += edits
        self._settled += end - start - len(new)
        if self._on_finding is not None:
            self._on_finding(finding)

    def _release(self, *, is_last: bool) -> str:
        held, passed = ''.join(self._held), self._passed
        cut = self._settled - passed
        if not is_last and (number := _UNSETTLED.search(held, max(0, cut - 2 * _LONGEST_NUMBER), cut)):
            cut = number.start()
        count = bisect_right(self._edits, passed + cut, key=_END)
        if count < len(self._edits):
            cut = min(cut, self._edits[count][0] - passed)
        self._held, self._passed = [held[cut:]], passed + cut
        if not count:
            self._position.advance(text := held[:cut])
            return text
        fitter = _JsonFitter(held, self._position)
        edits = fitter.fit([(start - passed, end - passed, new) for start, end, new in self._edits[:count]])
        del self._edits[:count]
        fitter.at(cut)
        return spliced(held, edits, 0, cut)


class _JsonFitter:
    """Adjusts the edits that would break JSON. The text is read only up to the last edit that may be one."""

    def __init__(self, text: str, position: JsonPosition) -> None:
        self._text = text
        self._position = position
        self._done = 0

    def fit(self, edits: Sequence[Edit]) -> list[Edit]:
        text = self._text
        fitted: list[Edit] = []
        quotes: list[Edit] = []
        free = 0  # Where the last edit or quoted number ends.
        for start, end, new in edits:
            old = text[start:end]
            if quotes and start < quotes[-1][0] < end:  # It runs on past the number.
                quotes[-1] = end, end, quotes[-1][2]
            number = None if old.strip(_IN_NUMBER) or start < free else self._number_around(start, end, free)
            if number and (quote := self.at(number.start()).quote()):
                quotes += [(place, place, quote) for place in number.span()]
                free = number.end()
            elif SIGN.search(old) or start < _LONGEST_ESCAPE or '\\' in text[start - _LONGEST_ESCAPE : end]:
                start, end, new = self._within_structure(start, end, new)
            fitted.append((start, end, new))
            free = max(free, end)
        return sorted(fitted + quotes) if quotes else fitted

    def at(self, index: int) -> JsonPosition:
        """Move on to a place in the text."""
        self._position.advance(self._text[self._done : index])
        self._done = index
        return self._position

    def _number_around(self, start: int, end: int, free: int) -> re.Match[str] | None:
        before = self._text[max(free, start - _LONGEST_NUMBER) : start]
        number = _VALUE.match(self._text, start - len(before) + len(before.rstrip(_IN_NUMBER)))
        return number if number and end <= number.end() <= number.start() + _LONGEST_NUMBER else None

    def _within_structure(self, start: int, end: int, new: str) -> Edit:
        """Fit an edit so that it takes no escape by half, and no quote or bracket that JSON needs."""
        first = start
        while first < end and self.at(first).is_in_escape():
            first += 1
        if first > start and not self.at(first).is_in_string():  # The backslash started no escape.
            return start, end, new
        new = self.at(first).in_place_of(self._text[first:end], new)
        places = range(max(first, end - _LONGEST_ESCAPE), end + 1)
        return first, max((place for place in places if not self.at(place).is_in_escape()), default=end), new
