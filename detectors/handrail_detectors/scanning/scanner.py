"""Finds a set of rules in a text: one prefilter pass, then confirmation where it fired."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

from handrail_detectors.folding import fold_in_place
from handrail_detectors.prefilter import Prefilter
from handrail_detectors.rules.record import Rule
from handrail_detectors.scanning import escapes
from handrail_detectors.scanning.matcher import Found, Matcher

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Scanner:
    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self._matchers = [Matcher(rule) for rule in rules]
        self._triggers = [matcher.trigger.for_hyperscan() for matcher in self._matchers]
        self._scan = Prefilter(self._triggers, once=[escapes.TRIGGER]).scan
        self._escape = len(rules)

    def find(self, text: str, fired: set[int] | None = None) -> list[Found]:
        """Findings in no order, which may overlap. The rules that had a candidate are added to `fired`."""
        if text.isascii():
            data, has_invisible = text.encode(), False
        else:
            text, data, has_invisible = fold_in_place(text)
        hits = self._scan(data)
        if hits is not None and not hits and not has_invisible:
            return []
        candidates = self._candidates(text, data, hits)
        has_escape = candidates.pop(self._escape, None) is not None
        found = self._confirm(text, candidates, fired)
        if has_escape or has_invisible:
            decoded = escapes.Decoded(text)
            data = decoded.text.encode('utf-8', 'replace')
            candidates = self._candidates(decoded.text, data, self._scan(data))
            candidates.pop(self._escape, None)
            if more := self._confirm(decoded.text, candidates, fired):
                found += escapes.unless_run_on(decoded.originals(more), found, text)
        return found

    def _candidates(self, text: str, data: bytes, hits: list[tuple[int, int]] | None) -> dict[int, Iterable[int]]:
        """For each rule that fired, the indices in the text where its trigger ends."""
        if hits is None:
            fired = self._which_fire.matching(data)
            return {index: () if index == self._escape else self._matchers[index].sweep(text) for index in fired}
        ends: dict[int, list[int]] = {}
        if len(data) != len(text):
            hits = _in_characters(sorted(hits), data)
        for end, index in hits:
            if index in ends:
                ends[index].append(end)
            else:
                ends[index] = [end]
        return ends  # type: ignore[return-value]

    def _confirm(self, text: str, candidates: dict[int, Iterable[int]], fired: set[int] | None) -> list[Found]:
        found: list[Found] = []
        for index, ends in candidates.items():
            self._matchers[index].confirm(text, ends, index, found)
        if fired is not None:
            fired.update(candidates)
        return found

    @cached_property
    def _which_fire(self) -> Prefilter:
        return Prefilter(once=[*self._triggers, escapes.TRIGGER])


def _in_characters(hits: list[tuple[int, int]], data: bytes) -> list[tuple[int, int]]:
    converted = []
    offset = count = 0
    for end, index in hits:
        count += len(data[offset:end].translate(None, _CONTINUATION_BYTES))
        offset = end
        converted.append((count, index))
    return converted


scanner_of = lru_cache(maxsize=64)(Scanner)
