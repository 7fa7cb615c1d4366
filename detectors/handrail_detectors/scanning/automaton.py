"""Tells where a text can be cut so that its pieces give the same findings as the whole.

The automaton follows every match that could be under way, in both readings of the text. It accepts more than the
patterns do, so where it is idle no match can span, and where it never accepted there is nothing to find. Its states are
built as they are needed and shared by all streams, so a character costs one dict look-up.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

from handrail_detectors.folding import LONG_DASHES, PLAIN
from handrail_detectors.scanning.escapes import decode_so_far
from handrail_detectors.scanning.syntax import Ahead, Char, Choice, Repeat, Tree, nodes

# A position is one character of a pattern. A set of them is what has just been read, or what may be read next.
Positions: TypeAlias = frozenset[int]

_ACCEPT = -1
_NONE: Positions = frozenset()
_MOST_TRANSITIONS = 200_000
_LONGEST_COUNT = 200


class State(dict[str, 'State']):
    """Maps a character to the next state."""

    __slots__ = ('accepts', 'automaton', 'decoded', 'escape', 'plain')

    def __init__(self, automaton: Automaton, plain: Positions, decoded: Positions, escape: str, accepts: bool) -> None:
        self.automaton, self.plain, self.decoded, self.escape, self.accepts = automaton, plain, decoded, escape, accepts

    def __missing__(self, character: str) -> State:
        self[character] = following = self.automaton.step(self, character)
        return following


class Automaton:
    def __init__(self, trees: Sequence[Tree], blocks: Iterable[int]) -> None:
        """`blocks` are the indices of trees that `unknown` leaves out."""
        self._chars: dict[Char, int] = {}
        self._char_at: list[int] = []
        self._follow: list[set[int]] = []
        self._first: set[int] = set()
        under_way: set[int] = set()
        left_out = set(blocks)
        for index, tree in enumerate(trees):
            before = len(self._follow)
            self._first |= self._add(tree, {_ACCEPT}, exact=False)
            under_way.update(() if index in left_out else range(before, len(self._follow)))
        self._first.discard(_ACCEPT)
        self._accepting = frozenset(position for position, follow in enumerate(self._follow) if _ACCEPT in follow)
        self._char_at.append(-1)  # What `_ACCEPT` indexes: no character fits it.
        self._fits = lru_cache(maxsize=16384)(self._chars_that_fit)
        self._advance = lru_cache(maxsize=16384)(self._after)
        self._starts = lru_cache(maxsize=1024)(lambda fits: self._fitting(self._first, fits))
        self._states: dict[tuple[Positions, Positions, str, bool], State] = {}
        self._transitions = 0
        self.idle = self._state(_NONE, _NONE, '', False)
        self.unknown = self._state(frozenset(under_way), frozenset(under_way), '', False)
        """Stands for any state outside an escape, so that reading can start in the middle of a text."""

    def step(self, state: State, character: str) -> State:
        self._transitions += 1
        if self._transitions > _MOST_TRANSITIONS:
            self._forget()
        plain = self._advance(state.plain, self._fits(character))
        accepts = not self._accepting.isdisjoint(plain)
        decoded = state.decoded
        if state.escape or not character.isalnum():
            folded = PLAIN.get(character, character)
            characters, escape = decode_so_far(state.escape + folded)
        else:
            characters, escape = character, ''
        for each in characters:
            decoded = self._advance(decoded, self._fits(each))
            accepts = accepts or not self._accepting.isdisjoint(decoded)
        # A value can end in an escape that is still held when the text ends.
        return self._state(plain, decoded, escape, accepts or bool(escape and decoded))

    def _state(self, plain: Positions, decoded: Positions, escape: str, accepts: bool) -> State:
        key = plain, decoded, escape, accepts
        state = self._states.get(key)
        return self._states.setdefault(key, State(self, *key)) if state is None else state

    def _forget(self) -> None:
        states, self._states = self._states, {(_NONE, _NONE, '', False): self.idle}
        self._transitions = 0
        for state in [*states.values(), self.unknown]:
            state.clear()

    def _after(self, read: Positions, fits: frozenset[int]) -> Positions:
        return self._starts(fits) | self._fitting(set().union(*map(self._follow.__getitem__, read)), fits)

    def _fitting(self, positions: set[int], fits: frozenset[int]) -> Positions:
        char_at = self._char_at
        return frozenset([position for position in positions if char_at[position] in fits])

    def _chars_that_fit(self, character: str) -> frozenset[int]:
        forms = character + ('-' if character in LONG_DASHES else PLAIN.get(character, ''))
        return frozenset(number for char, number in self._chars.items() if _accepts(char, forms))

    def _add(self, tree: Tree, then: set[int], *, exact: bool) -> set[int]:
        """Add the positions of a tree that `then` may follow, and return those that can come first."""
        for node in reversed(tree):
            if isinstance(node, Char):
                self._char_at.append(self._chars.setdefault(node, len(self._chars)))
                self._follow.append(then)
                then = {len(self._follow) - 1}
            elif isinstance(node, Choice):
                then = set().union(*(self._add(option, then, exact=exact) for option in node.options))
            elif isinstance(node, Repeat):
                then = self._add_repeat(node, then, exact=exact)
            elif isinstance(node, Ahead):
                then = then | self._add(node.body, set(), exact=exact)
        return then

    def _add_repeat(self, node: Repeat, then: set[int], *, exact: bool) -> set[int]:
        # Counts multiply the states. They are kept only where a loop in their place could run on from word to word.
        crosses_words = _crosses_words(node.body)
        if node.most <= 1 or (node.most <= _LONGEST_COUNT and crosses_words and _size((node,)) < 10 * _LONGEST_COUNT):
            first = then
            for _ in range(node.most - node.least):
                first = then | self._add(node.body, first, exact=exact or node.most > 1)
            copies = node.least
        else:
            before = len(self._follow)
            again = -2 - id(node)  # Stands for the loop's first positions until they are known.
            first = (then | self._add(node.body, then | {again}, exact=crosses_words)) - {again}
            self._follow[before:] = [f - {again} | first if again in f else f for f in self._follow[before:]]
            copies = min(node.least, 64 if exact else 2)
        for _ in range(copies):
            first = self._add(node.body, first, exact=exact)
        return first


@lru_cache(maxsize=1024)
def _crosses_words(tree: Tree) -> bool:
    return any(isinstance(node, Char) and _accepts(node, ' 가') for node in nodes(tree))


def _size(tree: Tree) -> int:
    """At most how many positions a tree takes with its counts written out."""
    size = 0
    for node in tree:
        if isinstance(node, Repeat):
            size += _size(node.body) * (node.most if node.most <= _LONGEST_COUNT else 3)
        else:
            size += sum(map(_size, node.options)) if isinstance(node, Choice) else 1
    return size


def _accepts(char: Char, forms: str) -> bool:
    if char.is_literal and char.flags & re.ASCII:
        literal = chr(char.ranges[0][0])
        return literal.lower() in forms.lower() if char.flags & re.IGNORECASE else literal in forms
    return _compiled(char).search(forms) is not None


@lru_cache(maxsize=2048)
def _compiled(char: Char) -> re.Pattern[str]:
    return re.compile(char.source, char.flags)
