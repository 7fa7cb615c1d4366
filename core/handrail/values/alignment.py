"""Finding, in an edited text, the places at which the original was cut into parts."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, compress, count
from operator import ne

# An address or a key is one token, so that a stand-in is never matched piecemeal with the value that it replaced.
_TOKEN = r'(?s)[A-Za-z0-9]++(?:[@._+-][A-Za-z0-9]++)*+|.'
_MAX_DIFF = 40_000  # Pairs of tokens: `difflib` is quadratic.
_MAX_ROUNDS = 4  # Each is linear.


def move_cuts(old: str, new: str, cuts: list[int]) -> list[int | None]:
    """For each ascending offset into `old`, its offset in `new`, or `None` if a change crosses it. Never descending."""
    if not cuts:
        return []
    alignment = _Alignment(old, new, cuts)
    alignment.align(range(len(alignment.old)), range(len(alignment.new)), _MAX_ROUNDS)
    return [alignment.moved.get(cut) for cut in cuts]


class _Alignment:
    def __init__(self, old: str, new: str, cuts: list[int]) -> None:
        self.old: list[str] = re.findall(_TOKEN, old)
        self.new: list[str] = re.findall(_TOKEN, new)
        self.old_offsets = [0, *accumulate(map(len, self.old))]
        self.new_offsets = [0, *accumulate(map(len, self.new))]
        self.cuts = cuts
        self.moved: dict[int, int] = {}

    def align(self, old: range, new: range, rounds: int) -> None:
        """Place the cuts within one stretch of tokens, from left to right."""
        if not self._cuts_in(old.start, old.stop):
            return
        before, after = self.old[old.start : old.stop], self.new[new.start : new.stop]
        head = _common_length(before, after)
        tail = _common_length(before[head:][::-1], after[head:][::-1])
        self._match(old.start, new.start, head)
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        if old and new and rounds and self._cuts_in(old.start, old.stop):
            self._align_changed(old, new, rounds)
        self._match(old.stop, new.stop, tail)

    def _align_changed(self, old: range, new: range, rounds: int) -> None:
        before, after = self.old[old.start : old.stop], self.new[new.start : new.stop]
        if len(old) * len(new) <= _MAX_DIFF:
            from difflib import SequenceMatcher

            for i, j, length in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks():
                self._match(old.start + i, new.start + j, length)
            return
        old_done = new_done = 0
        for i, j in _anchors(before, after):
            self.align(old[old_done : i + 1], new[new_done : j + 1], rounds - 1)
            old_done, new_done = i + 1, j + 1
        if old_done:
            self.align(old[old_done:], new[new_done:], rounds - 1)

    def _match(self, old_start: int, new_start: int, length: int) -> None:
        shift = self.new_offsets[new_start] - self.old_offsets[old_start]
        for cut in self._cuts_in(old_start, old_start + length):
            self.moved.setdefault(cut, cut + shift)

    def _cuts_in(self, start: int, stop: int) -> list[int]:
        cuts, offsets = self.cuts, self.old_offsets
        return cuts[bisect_left(cuts, offsets[start]) : bisect_right(cuts, offsets[stop])]


def _common_length(old: list[str], new: list[str]) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _anchors(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Pair off the tokens that occur equally often in both texts: no change is likely to have touched those."""
    stable = {token for token, _ in Counter(old).items() & Counter(new).items()}
    if [token for token in old if token in stable] != [token for token in new if token in stable]:
        stable = set(filter(str.isalnum, stable))  # One change took away the punctuation that another added.
    in_old = compress(count(), map(stable.__contains__, old))
    in_new = compress(count(), map(stable.__contains__, new))
    return ((i, j) for i, j in zip(in_old, in_new, strict=True) if old[i] == new[j])
