"""Finding values that already have a stand-in, where no rule would: a phone number without its label, say."""

from collections.abc import Sequence
from functools import cached_property

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from handrail_detectors.text.redactors import Finding

_FEW = 8  # Values that are quicker to look for one by one than to build an automaton from.


class KnownValues:
    def __init__(self, known: Sequence[tuple[str, str]]) -> None:
        """Take pairs of a stand-in and its value."""
        self._known = known

    def __len__(self) -> int:
        return len(self._known)

    def any_in(self, strings: Sequence[str]) -> bool:
        text = '\0'.join(strings)
        if len(self._known) <= _FEW:
            return any(value in text for _, value in self._known)
        return bool(self._find(text))

    def find_all(self, strings: Sequence[str], names: Sequence[str | None]) -> list[list[Finding]]:
        """Find the known values in each string. A finding's name is the value's stand-in."""
        return [self._find(text) for text in strings]

    def _find(self, text: str) -> list[Finding]:
        return [
            Finding(self._known[index][0], start, end)
            for index, start, end in self._automaton.find_matches_as_indexes(_encodable(text))
            if not _runs_on(text[end : end + 1]) and (not _runs_on(text[start - 1 : start]) or _is_escape(text, start))
        ]

    @cached_property
    def _automaton(self) -> AhoCorasick:
        values = [_encodable(value) for _, value in self._known]
        return AhoCorasick(values, MatchKind.LeftmostLongest, False, Implementation.NoncontiguousNFA)


def _runs_on(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _is_escape(text: str, end: int) -> bool:
    return text[end - 2 : end - 1] == '\\' or text[end - 3 : end - 2] == '%'


def _encodable(text: str) -> str:
    """Put a question mark in place of each lone surrogate, which keeps every offset."""
    return text if text.isascii() else text.encode('utf-8', 'replace').decode()
