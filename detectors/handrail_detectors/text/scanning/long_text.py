"""Scans a long text block by block, which bounds memory and lets other threads have their turn."""

import re
from collections.abc import Iterator
from itertools import chain

from handrail_detectors.text.rules.rule import Span
from handrail_detectors.text.scanning.automaton import Automaton
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.search import Search
from handrail_detectors.text.scanning.shared_pass import CURRENT_PASS

LONG_TEXT = 1 << 18

_BLOCK = 1 << 17
_HUGE_TEXT = 1 << 21
_LOOK_BACKS = (192, 1024)
_LONG_MATCH = 4096
_LONGEST_OPENING = 64  # A match that spans lines has fired its trigger by then.
_OUTSIDE_ESCAPES = re.compile(r'(?=[\s"\',(){}<>=:])|[^%&\\\x1b％＆＼]{40}')


def find_in_blocks(search: Search, text: str) -> list[Found]:
    if len(text) <= LONG_TEXT:
        return search.find(text)
    return list(chain.from_iterable(found for _, found in settled_blocks(search, text, 0, is_whole=True)))


def settled_blocks(search: Search, text: str, start: int, *, is_whole: bool) -> Iterator[tuple[int, list[Found]]]:
    """Each block's end and findings, from a `start` that no match spans. If more text may come, a tail is left."""
    automaton = search.automaton
    # Small blocks stay in the processor's cache. Over many megabytes, the cost of finding cuts weighs more.
    block = _BLOCK * (8 if not is_whole else 2 if len(text) > _HUGE_TEXT else 1)
    end = start
    while end < len(text):
        # Blocks double while no cut is found, so that a long token costs few tries.
        end += max(block, end - start)
        if len(text) - end < block // 4:  # A short rest is not worth a cut of its own.
            end = len(text)
        is_last = is_whole and end == len(text)
        cut = end if is_last else _shared_cut(automaton, text, start, end)
        if cut <= start:
            continue
        found, openings = _find(search, text, start, cut)
        if not is_last and openings and _may_reach(search.multiline_automaton, text, openings, cut):
            # An exact cut takes far longer than a scan, so it is sought only where memory or a stream calls for one.
            needs_cut = not is_whole or len(text) - start > _HUGE_TEXT
            cut = (needs_cut and _exact_cut(search, text, start, end)) or len(text) * is_whole
            if not cut:
                return
            found, _ = _find(search, text, start, cut)
        yield cut, found
        start, end = cut, max(cut, end)


def _find(search: Search, text: str, start: int, end: int) -> tuple[list[Found], list[Span]]:
    """A block's findings, and the stretches in which a match that spans lines may start."""
    shift = max(0, start - search.context)
    openings: list[Span] = []
    found = search.find(text[shift:end], start - shift, openings)
    return (
        [(low + shift, high + shift, index) for low, high, index in found] if shift else found,
        [(max(first, 0) + shift, last + shift) for first, last in openings],
    )


def _may_reach(automaton: Automaton, text: str, openings: list[Span], cut: int) -> bool:
    """Whether a match that starts in one of the `openings` may still be under way at `cut`. A long one counts."""
    state = idle = automaton.idle
    done = 0
    for first, last in sorted(openings):
        if last < done:
            continue
        for index in range(max(first, done), min(cut, last + _LONG_MATCH)):
            state = state[text[index]]
            if state is idle and index >= last:
                done = index + 1
                break
        else:
            return state is not idle
    return False


def _shared_cut(automaton: Automaton, text: str, start: int, end: int) -> int:
    """Find a quick cut. One that another detector has made is preferred, since the two then share a block."""
    if (shared := CURRENT_PASS.get()) is None:
        return next(_quick_cuts(automaton, text, start, end), 0)
    if start < (taken := shared.cuts.get(end, 0)) and taken in _quick_cuts(automaton, text, start, taken):
        return taken
    shared.cuts[end] = cut = next(_quick_cuts(automaton, text, start, end), 0)
    return cut


def _quick_cuts(automaton: Automaton, text: str, start: int, end: int) -> Iterator[int]:
    """Yield cuts up to `end`, and near it. They hold only if no match that spans lines is under way."""
    for look_back in _LOOK_BACKS:
        first = _fresh_start(text, max(start, end - look_back), end)
        state, idle, earliest = automaton.unknown, automaton.idle, first + _LONGEST_OPENING
        for index, character in enumerate(text[first:end], first):
            state = state[character]
            if state is idle and index >= earliest:
                yield index + 1


def _exact_cut(search: Search, text: str, start: int, end: int) -> int:
    """The last cut up to `end`, or else the first after it, or else 0."""
    automaton = search.automaton
    state = idle = automaton.idle
    across = across_idle = search.multiline_automaton.idle
    cut = 0
    opening = start
    for index in range(start, len(text)):
        across = across[character := text[index]]
        # Inside a long table the full automaton would build new states all the way, and could find no cut.
        state = state[character] if index - opening < _LONG_MATCH else automaton.unknown
        if across is across_idle:
            opening = index
            if state is idle:
                cut = index + 1
        if cut and index >= end:
            break
    return cut


def _fresh_start(text: str, start: int, end: int) -> int:
    """Find an index that is inside no escape, or else give `end`. A newline is best, as few matches outlive one."""
    if (newline := text.find('\n', start, (start + end) // 2)) >= 0:
        return newline
    outside = _OUTSIDE_ESCAPES.search(text, start, end)
    return outside.end() if outside else end
