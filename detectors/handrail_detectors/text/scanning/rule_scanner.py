"""Finds a set of rules in a text: one prefilter pass, then confirmation where it fired."""

import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache, partial
from itertools import chain

from handrail_detectors.text import unicode_forms
from handrail_detectors.text.prefilter import Hits, Prefilter
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.scanning import escapes, shared_pass
from handrail_detectors.text.scanning.rule_matcher import Found, Matcher
from handrail_detectors.text.unicode_forms import Encoded

_ESCAPE, _ODD = -1, -2  # Used like a rule's index, for the signs of an escape and of a pasted character.


class Scanner:
    """Holds the compiled form of a set of rules. Detectors with the same rules share one, through `scanner_of`."""

    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self._matchers = [Matcher(rule) for rule in rules]
        self._multiline = frozenset(index for index, rule in enumerate(rules) if rule.is_multiline)
        self._table_rules = frozenset(index for index in self._multiline if rules[index].exhaustive)
        owners: dict[bytes, list[tuple[int, int]]] = {}
        for index, matcher in enumerate(self._matchers):
            for pattern, back in matcher.trigger.forms:
                owners.setdefault(pattern, []).append((index, back))
        self._patterns = list(owners)
        self._signs = [*unicode_forms.signs(), *escapes.SIGNS]
        self._odd_signs = frozenset(range(len(owners), len(owners) + len(unicode_forms.signs())))
        # For each pattern and sign, the rules that it triggers and how far back their matches may start.
        self._owners = [*owners.values(), *[[(_ODD, 0)]] * len(self._odd_signs), *[[(_ESCAPE, 0)]] * len(escapes.SIGNS)]
        self._is_warm = False
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        """Compile all that a scan would compile on first use."""
        with self._lock:  # A burst of first requests must not do this once each.
            if self._is_warm:
                return
            with ThreadPoolExecutor() as threads:  # Hyperscan compiles without the GIL.
                prefilters = threads.map(partial(getattr, self), ('_where_fire', '_which_fire'))
                for matcher in self._matchers:
                    matcher.warm_up()
                list(prefilters)
            self._is_warm = True

    def find(self, text: str, openings: list[Span] | None = None, *, reads_tables: bool = True) -> list[Found]:
        """Find what the rules match, in no order. Findings may overlap.

        The first and last place of each stretch in which a match that spans lines may start are added to `openings`.
        Without `reads_tables`, the rules that read whole tables and records are left out.
        """
        encoded, scan = shared_pass.encoded(text), self._where_fire.scan
        if text.isascii():
            hits = scan(encoded.data)
        elif encoded.folded or (hits := scan(encoded.data, 0, self._odd_signs)) is None:
            encoded = encoded.fold()
            text, hits = encoded.text, scan(encoded.data)
        if hits is not None and not hits and not encoded.has_invisible:
            return []
        candidates = self._candidates(encoded, hits)
        if not reads_tables:
            candidates = {index: places for index, places in candidates.items() if index not in self._table_rules}
        found = self._confirm(text, candidates, openings)
        if encoded.has_invisible or (_ESCAPE in candidates and self._escapes_may_matter(encoded.data)):
            decoded = escapes.Decoded(text)
            more, decoded_openings = self._read(decoded.text)
            if openings is not None:
                openings += map(decoded.stretch, decoded_openings)
            if more:
                return escapes.reconcile(text, found, decoded.originals(more))
        return found

    def _escapes_may_matter(self, data: bytes) -> bool:
        """Whether decoding escapes could reveal a finding.

        It tries only the lines around them, which rules out most texts.
        """
        lines = escapes.lines_with_escapes(data)
        return lines is None or any(self._read(escapes.Decoded(lines).text))

    def _read(self, text: str) -> tuple[list[Found], list[Span]]:
        """The findings in a text as it is, and the stretches in which a match that spans lines may start."""
        encoded = Encoded(text)
        openings: list[Span] = []
        return self._confirm(text, self._candidates(encoded, self._where_fire.scan(encoded.data)), openings), openings

    def _candidates(self, encoded: Encoded, hits: Hits | None) -> Mapping[int, Iterable[int]]:
        """The places to try, in order, for each rule that has any."""
        text, data = encoded.text, encoded.data
        if hits is None:
            fired = {index for form in self._which_fire.matching(data) for index, _ in self._owners[form]}
            return {index: self._matchers[index].sweep(text) if index >= 0 else () for index in fired}
        in_characters = None if len(data) == len(text) else encoded.indices(chain(*hits.values())).__getitem__
        candidates: dict[int, list[int]] = {}
        for form, ends in hits.items():
            offsets = list(map(in_characters, ends)) if in_characters else ends
            for index, back in self._owners[form]:
                candidates.setdefault(index, []).extend([end - back for end in offsets] if back else offsets)
        for places in candidates.values():
            places.sort()
        return candidates

    def _confirm(self, text: str, candidates: Mapping[int, Iterable[int]], openings: list[Span] | None) -> list[Found]:
        found: list[Found] = []
        for index, places in candidates.items():
            if index >= 0:
                self._matchers[index].confirm(
                    text, places, index, found, openings if index in self._multiline else None
                )
        return found

    @cached_property
    def _where_fire(self) -> Prefilter:
        return Prefilter(self._patterns, once=self._signs)

    @cached_property
    def _which_fire(self) -> Prefilter:
        return Prefilter(once=[*self._patterns, *self._signs])


scanner_of = lru_cache(maxsize=64)(Scanner)
