"""Finding, in an edited text, the places at which the original was cut into parts."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, compress, count
from operator import ne

# An address or a key is one token, so that a stand-in is never matched piecemeal with the value that it replaced.
_TOKEN = r'(?s)[A-Za-z0-9]++(?:[@._+-][A-Za-z0-9]++)*+|.'
_LONG = 10_000  # Characters. Longer texts are matched by line first, and by token only around the cuts.
_MAX_DIFF = 40_000  # Pairs of tokens: `difflib` is quadratic.
_ROUNDS = 4  # Each is linear.


def move_cuts(old: str, new: str, cuts: list[int]) -> list[int | None]:
    """For each ascending offset into `old`, its offset in `new`, or `None` if a change crosses it. Never descending."""
    moved: dict[int, int] = {}

    def cuts_in(start: int, end: int) -> list[int]:
        return cuts[bisect_left(cuts, start) : bisect_right(cuts, end)]

    def align(old_start: int, old_end: int, new_start: int, new_end: int, rounds: int) -> None:
        if not (rounds and old_start < old_end and new_start < new_end and cuts_in(old_start + 1, old_end - 1)):
            return
        by_line = rounds == _ROUNDS and old_end - old_start > _LONG
        before, after = _split(old[old_start:old_end], by_line), _split(new[new_start:new_end], by_line)
        old_offsets = list(accumulate(map(len, before), initial=old_start))
        new_offsets = list(accumulate(map(len, after), initial=new_start))
        for i, j, length in _matches(before, after):
            align(old_start, old_offsets[i], new_start, new_offsets[j], rounds - 1)
            old_start, new_start = old_offsets[i + length], new_offsets[j + length]
            for cut in cuts_in(old_offsets[i], old_start):
                moved.setdefault(cut, cut - old_start + new_start)

    align(0, len(old), 0, len(new), _ROUNDS)
    # A cut at either end, beside an empty part, stays there.
    return [0 if cut == 0 else len(new) if cut == len(old) else moved.get(cut) for cut in cuts]


def _split(text: str, by_line: bool) -> list[str]:
    return text.splitlines(keepends=True) if by_line else re.findall(_TOKEN, text)


def _matches(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Runs of tokens that both lists share, in order: two starts and a length. The last run reaches both ends."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    middle: Iterable[tuple[int, int, int]]
    if len(before) * len(after) <= _MAX_DIFF:
        from difflib import SequenceMatcher

        middle = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()[:-1]
    else:
        middle = _anchors(before, after)
    shifted = ((head + i, head + j, length) for i, j, length in middle)
    return chain([(0, 0, head)], shifted, [(len(old) - tail, len(new) - tail, tail)])


def _common_length(old: list[str], new: list[str]) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _anchors(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Pair off the tokens that occur equally often in both texts: no change is likely to have touched those."""
    stable = {token for token, _ in Counter(old).items() & Counter(new).items()}
    if [token for token in old if token in stable] != [token for token in new if token in stable]:
        stable = set(filter(str.isalnum, stable))  # One change took away the punctuation that another added.
    in_old = compress(count(), map(stable.__contains__, old))
    in_new = compress(count(), map(stable.__contains__, new))
    return ((i, j, 1) for i, j in zip(in_old, in_new, strict=True) if old[i] == new[j])
