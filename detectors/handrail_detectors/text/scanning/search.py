"""Runs a detector's rules and a user's patterns, and merges their matches into findings that do not overlap."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from operator import itemgetter, le

from handrail.values import FieldNames
from handrail_detectors.text.rules.field_values import FieldFinder
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import lead_of
from handrail_detectors.text.scanning.automaton import Automaton
from handrail_detectors.text.scanning.regex_tree import Behind, Tree, nodes, parse
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.rule_scanner import scanner_of
from handrail_detectors.text.scanning.writing import Edit, spliced

DEFAULT_PLACEHOLDER = '[redacted:{name}]'

_NEUTRAL_PLACEHOLDER = '[redacted:value]'
_STAND_IN = r'standin-[a-z_]{1,32}-[a-z]{16}(?:@masked\.example)?'
_RULE_CONTEXT = 128
_SPARSE = 1000  # Characters for each finding.
_MOST_PASSES = 8
_START, _END = itemgetter(0), itemgetter(1)
_CROWDED_BEFORE = re.compile(r'(?:[A-Za-z0-9]|\d\W|[^ -~\n가-힣])\Z')
_CROWDED_AFTER = re.compile(r"[^\s\x00,]?[A-Za-z0-9]|,\d|[._+'%-][._+'%(-]|[ (]\d|[+(%\\]|[^ -~\n\r가-힣]")


class Search:
    """One detector's rules, patterns and placeholder. A finding's third item indexes `names` and `placeholders`."""

    def __init__(
        self,
        rules: tuple[Rule, ...],
        extra: Mapping[str, re.Pattern[str]],
        placeholder: str,
        is_allowed: Callable[[str], bool] | None = None,
    ) -> None:
        self.rules = rules
        self._is_allowed = is_allowed
        self.extra = extra
        self._extras = list(enumerate(extra.values(), len(rules)))
        self.has_extras = bool(extra)
        self.names = [*(rule.name for rule in rules), *extra]
        self.placeholders = [placeholder.replace('{name}', name) for name in self.names]
        self._is_generic = [*(rule.generic for rule in rules), *(False for _ in extra)]
        self._may_match_placeholder = bool(extra) or placeholder != DEFAULT_PLACEHOLDER
        # A second look reads these, since a placeholder that is empty or a bare word would let a match reach past the
        # point at which a stream has cut the text.
        self._neutral_placeholders = [
            *(DEFAULT_PLACEHOLDER.replace('{name}', rule.name) for rule in rules),
            *(_NEUTRAL_PLACEHOLDER for _ in extra),
        ]

    def warm_up(self, *, streams: bool = False) -> None:
        """Compile now what a scan, and with `streams` a stream, would compile on first use."""
        if self.rules:
            scanner_of(self.rules).warm_up()
        if streams:
            self.automaton.warm_up()
            self.multiline_automaton.warm_up()

    def find(self, text: str, start: int = 0, openings: list[Span] | None = None) -> list[Found]:
        """The findings from `start` on, in order. What comes before is only context. See `Scanner.find`."""
        found = self.find_rules(text, openings)
        if self.has_extras:
            found += self.find_extras(text, start)
        return self.settle(text, found, start) if found else found

    def find_extras(self, text: str, start: int = 0) -> list[Found]:
        matches = ((match.span(), index) for index, pattern in self._extras for match in pattern.finditer(text, start))
        return [(low, high, index) for (low, high), index in matches if low < high]

    def settle(self, text: str, found: list[Found], start: int = 0) -> list[Found]:
        """Merge raw findings, and add those that would appear only once these are replaced."""
        if start:
            found = [each for each in found if each[0] >= start]
        found = self._merge(self._to_redact(text, found))
        if not found or found[0][1] - found[0][0] == len(text):  # As most are in a structured value.
            return found
        for _ in range(_MOST_PASSES):
            more = self._hidden_from_rules(text, found, start) if _is_crowded(text, found) else []
            if self.has_extras:
                more += self._hidden_from_extras(text, found, start)
            if not (more := self._to_redact(text, more)):
                break
            found, before = self._merge(found + more), found
            if found == before:
                break
        return found

    def replace(self, text: str, found: Sequence[Found], start: int = 0, end: int | None = None) -> str:
        """Put bare placeholders in place of findings, with no regard for JSON."""
        return spliced(text, self.edits(found), start, end)

    def edits(self, found: Sequence[Found]) -> list[Edit]:
        """The edits that put placeholders in place of findings."""
        return _edits(found, self.placeholders)

    def protected_spans(self, text: str) -> list[Span]:
        """Where stand-ins and placeholders are. A bare word does not count, since it may be a part of a name."""
        return [match.span() for match in self._protected.finditer(text) if not match[0].isalnum()]

    @cached_property
    def automaton(self) -> Automaton:
        trees = (*map(_tree_of, self.rules), *self._extra_trees, parse(self._protected_source))
        return _automaton_of(trees, frozenset(index for index, rule in enumerate(self.rules) if rule.is_multiline))

    @cached_property
    def multiline_automaton(self) -> Automaton:
        """Follows only the rules whose matches can be of any number of lines, so it has far fewer states."""
        return _automaton_of(tuple(_tree_of(rule) for rule in self.rules if rule.is_multiline), frozenset())

    @cached_property
    def field_finder(self) -> FieldFinder:
        return FieldFinder([(rule.name, rule.fields) for rule in self.rules])

    @property
    def fields(self) -> FieldNames | None:
        """The names of the rules' fields, if they have any."""
        return self.field_finder.field_names if self.field_finder.has_fields else None

    @cached_property
    def context(self) -> int:
        """How many characters before a match can bear on it."""
        behind = (node.width for tree in self._extra_trees for node in nodes(tree) if isinstance(node, Behind))
        return _RULE_CONTEXT + max(behind, default=0)

    @cached_property
    def find_rules(self) -> Callable[..., list[Found]]:
        return scanner_of(self.rules).find if self.rules else lambda *_, **__: []

    @cached_property
    def _extra_trees(self) -> list[Tree]:
        return [parse(pattern.pattern, pattern.flags) for _, pattern in self._extras]

    @cached_property
    def _protected_source(self) -> str:
        """The pattern for text that is never redacted: stand-ins, and this detector's and the built-in placeholders."""
        own = [re.escape(text) for text in dict.fromkeys(self.placeholders) if text and self._may_match_placeholder]
        return '|'.join((_STAND_IN, r'\[redacted:[a-z_]{2,24}\d?[a-z_]{0,24}\]', *sorted(own, key=len, reverse=True)))

    @cached_property
    def _protected(self) -> re.Pattern[str]:
        return re.compile(self._protected_source, re.ASCII)

    def _to_redact(self, text: str, found: list[Found]) -> list[Found]:
        found = self._outside_protected(text, found)
        return found if self._is_allowed is None else _outside_allowed(text, found, self._is_allowed)

    def _outside_protected(self, text: str, found: list[Found]) -> list[Found]:
        if not found or not (self._may_match_placeholder or _may_touch_stand_in(text, found)):
            return found
        spans: list[Span] = [(-1, -1)]
        for match in self._protected.finditer(text):
            low = spans.pop()[0] if spans[-1][1] == match.start() else match.start()
            spans.append((low, match.end()))
        return [each for each in found if each[1] > spans[bisect_right(spans, (each[0], len(text))) - 1][1]]

    def _merge(self, found: list[Found]) -> list[Found]:
        found.sort()
        if len(found) < 2 or all(map(le, map(_END, found), map(_START, found[1:]))):
            return found
        merged: list[Found] = []
        end = 0
        best = found[0]
        for each in found:
            if each[0] >= end:
                merged.append(each)
                best, end = each, each[1]
            else:
                best, end = min(best, each, key=self._rank), max(end, each[1])
                merged[-1] = merged[-1][0], end, best[2]
        return merged

    def _rank(self, found: Found) -> tuple[bool, int, int]:
        """Order findings that overlap, so that the first gives its name to the result."""
        start, end, index = found
        return self._is_generic[index], start - end, index

    def _hidden_from_rules(self, text: str, found: list[Found], start: int) -> list[Found]:
        """Take the second look: find what the rules match only once the findings are replaced."""
        redacted = spliced(text, _edits(found, self._neutral_placeholders))
        more = [each for each in self.find_rules(redacted, reads_tables=False) if each[0] >= start]
        return self._originals(more, found) if more else more

    def _hidden_from_extras(self, text: str, found: list[Found], start: int) -> Iterator[Found]:
        """Yield the matches of users' patterns that appear only once a finding that they touch is gone.

        A word boundary is one cause. No stream is cut between the two.
        """
        for at, (low, high, _) in enumerate(found):
            gap_start = found[at - 1][1] if at else start
            gap_end = found[at + 1][0] if at + 1 < len(found) else len(text)
            shift = max(0, gap_start - self.context)
            before = text[shift:low] + _NEUTRAL_PLACEHOLDER
            after = _NEUTRAL_PLACEHOLDER + text[high:gap_end] + _NEUTRAL_PLACEHOLDER * (gap_end < len(text))
            for index, pattern in self._extras:
                for match in pattern.finditer(before, gap_start - shift):
                    if match.start() < match.end() == low - shift:
                        yield match.start() + shift, low, index
                if (next_to := pattern.match(after, len(_NEUTRAL_PLACEHOLDER))) and 0 < len(
                    next_to[0]
                ) <= gap_end - high:
                    yield high, high + len(next_to[0]), index

    def _originals(self, more: list[Found], found: list[Found]) -> list[Found]:
        """Map findings in the redacted text back to the text."""
        moved: list[tuple[int, int, int, int]] = [(0, 0, 0, 0)]
        for start, end, index in found:
            new_start = moved[-1][1] + start - moved[-1][3]
            moved.append((new_start, new_start + len(self._neutral_placeholders[index]), start, end))

        def extent(offset: int) -> Span:
            _, new_end, start, end = moved[bisect_right(moved, offset, key=_START) - 1]
            return (start, end) if offset < new_end else (end + offset - new_end, end + offset - new_end + 1)

        return [(extent(start)[0], extent(end - 1)[1], index) for start, end, index in more]


def _edits(found: Sequence[Found], placeholders: list[str]) -> list[Edit]:
    return [(start, end, placeholders[index]) for start, end, index in found]


def _outside_allowed(text: str, found: list[Found], is_allowed: Callable[[str], bool]) -> list[Found]:
    """Drop the findings that are allowed values, or lie inside one."""
    staying = sorted(each for each in found if is_allowed(text[each[0] : each[1]]))
    reach = [0, *accumulate(map(_END, staying), max)]
    return [each for each in found if each[1] > reach[bisect_right(staying, each[0], key=_START)]]


def _may_touch_stand_in(text: str, found: list[Found]) -> bool:
    if len(found) * _SPARSE > len(text):
        return text.rfind('standin-') >= 0  # `rfind` skips through ordinary text several times as fast as `in` does.
    return any('standin-' in text[max(0, start - _RULE_CONTEXT) : end + _RULE_CONTEXT] for start, end, _ in found)


def _is_crowded(text: str, found: list[Found]) -> bool:
    """Whether any finding stands so close to a letter or digit that it may have hidden another."""
    before = {text[start - 2 if start > 1 else 0 : start] for start, _, _ in found}
    after = {text[end : end + 2] for _, end, _ in found}
    return any(map(_CROWDED_BEFORE.search, before)) or any(map(_CROWDED_AFTER.match, after))


def _tree_of(rule: Rule) -> Tree:
    return tuple(node for part in (*lead_of(rule), rule.shape) for node in parse(part))


_automaton_of = lru_cache(maxsize=64)(Automaton)
