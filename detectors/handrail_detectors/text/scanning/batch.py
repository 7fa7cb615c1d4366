"""Scans the strings of a structured value as one text, each after its name."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress
from operator import eq
from typing import Any

from handrail.values import Texts, read_texts
from handrail_detectors.text.rules.surroundings import END, FIELD
from handrail_detectors.text.scanning.id_columns import outside_id_columns
from handrail_detectors.text.scanning.long_text import LONG_TEXT, find_in_blocks
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.search import Search

_LONGEST_NAME = 64


def read_for(search: Search, value: Any) -> Texts:
    """Read a value's text, with the short numbers and the nested keys of the fields that the search's rules name."""
    return read_texts(value, fields=search.fields)


def find_in_each(search: Search, strings: Sequence[str], names: Sequence[str | None]) -> dict[int, list[Found]]:
    """The findings of each string that has any, by its index."""
    apart = _find_apart(search, strings, names)
    more = {at: list(found) for at, found in _find_across_lines(search, strings, names, apart)}
    for at, start, end, index in search.field_finder.find(strings, names):
        more.setdefault(at, []).append((start, end, index))
    if search.has_extras:
        for at, text in enumerate(strings):
            if len(text) <= LONG_TEXT and (found := search.find_extras(text)):
                more.setdefault(at, []).extend(found)
    findings: dict[int, list[Found]] = {}
    for at in apart | more:
        text, found = strings[at], apart.get(at, []) + more.get(at, [])
        if at in more or len(text) <= LONG_TEXT:  # A long string was settled block by block.
            found = search.settle(text, found)
        if kept := outside_id_columns(search, text, found):
            findings[at] = kept
    return findings


def _find_apart(search: Search, strings: Sequence[str], names: Sequence[str | None]) -> dict[int, list[Found]]:
    """What the rules find in each string on its own."""
    if max(map(len, strings), default=0) <= LONG_TEXT:
        return _find_rules(search, strings, names)
    in_long = {at: find_in_blocks(search, text) for at, text in enumerate(strings) if len(text) > LONG_TEXT}
    return _find_rules(search, ['' if at in in_long else text for at, text in enumerate(strings)], names) | in_long


def _find_across_lines(
    search: Search, strings: Sequence[str], names: Sequence[str | None], apart: dict[int, list[Found]]
) -> Iterator[tuple[int, list[Found]]]:
    """Read each run of strings with one name as one text, since it may be a file's lines or a command's words."""
    gone = {at for at, found in apart.items() if found and found[0][1] - found[0][0] == len(strings[at])}
    if not (runs := [run for run in _runs(names) if not gone.issuperset(run)]):
        return
    lines = [[strings[at].removesuffix('\n') for at in run] for run in runs]
    pieces: dict[tuple[str, str | None], list[Found]] = {}
    in_runs = _find_apart(search, ['\n'.join(each) for each in lines], [names[run[0]] for run in runs])
    for number, found in in_runs.items():
        # The others were judged under their own name, which may have shown them to be something else.
        by_context = [each for each in found if each[2] < len(search.rules) and search.rules[each[2]].reads_context]
        for line, piece in _cut_into_lines(lines[number], by_context):
            at = runs[number][line]
            pieces.setdefault((strings[at], names[at]), []).append(piece)
    if pieces:  # Equal strings under one name change together.
        yield from ((at, pieces[key]) for at, key in enumerate(zip(strings, names, strict=True)) if key in pieces)


def _cut_into_lines(lines: list[str], found: list[Found]) -> Iterator[tuple[int, Found]]:
    """Yield each line's part of what was found in the joined lines, after the line's index."""
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    for start, end, index in found:
        for line in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            low, high = max(start - starts[line], 0), min(end - starts[line], len(lines[line]))
            if low < high:
                yield line, (low, high, index)


def _runs(names: Sequence[str | None]) -> list[range]:
    """The stretches of two or more equal names."""
    runs: list[range] = []
    for at in compress(range(len(names)), map(eq, names, names[1:])):
        start = runs.pop().start if runs and runs[-1].stop == at + 1 else at
        runs.append(range(start, at + 2))
    return runs


def _find_rules(search: Search, strings: Sequence[str], names: Sequence[str | None]) -> dict[int, list[Found]]:
    leads = {name: f'{END}{(name or "")[-_LONGEST_NAME:]}{FIELD}' for name in set(names)}
    parts = [''] * (2 * len(strings))
    parts[::2] = map(leads.__getitem__, names)
    parts[1::2] = strings
    offsets = [0, *accumulate(map(len, parts))]
    raw: dict[int, list[Found]] = {}
    first = 0
    while first < len(parts):
        base = offsets[first]
        after = max(first + 2, (bisect_right(offsets, base + LONG_TEXT) - 1) & ~1)
        for start, end, index in search.find_rules(''.join(parts[first:after])):
            part = bisect_right(offsets, base + end - 1, first, after) - 1
            if part % 2:  # Names are judged where they are listed as strings.
                shift = offsets[part] - base
                raw.setdefault(part // 2, []).append((max(0, start - shift), end - shift, index))
        first = after
    return raw
