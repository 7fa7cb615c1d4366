"""Tells where a text can be cut so that its pieces give the same findings as the whole.

The automaton follows every match that could be under way, in both readings of the text. It accepts more than the
patterns do, so where it is idle no match can span, and where it never accepted there is nothing to find. Its states are
built as they are needed and shared by all streams, so a character costs one dict look-up.
"""

from __future__ import annotations

import string
from collections.abc import Collection, Sequence
from functools import lru_cache

from handrail_detectors.text.scanning.escapes import decode_so_far
from handrail_detectors.text.scanning.position_graph import ACCEPT, Graph, Positions, fits_any
from handrail_detectors.text.scanning.regex_tree import Tree
from handrail_detectors.text.unicode_forms import LONG_DASHES, PLAIN

_NONE: Positions = frozenset()
_MOST_STATES = 12_000
_MOST_TRANSITIONS = 200_000
_MOST_POSITIONS = 1_500_000  # Some 60 MB. A state that comes from `unknown` may hold thousands.


class State(dict[str, 'State']):
    """Maps a character to the next state."""

    __slots__ = ('accepts', 'automaton', 'decoded', 'escape', 'plain')

    def __init__(self, automaton: Automaton, plain: Positions, decoded: Positions, escape: str, accepts: bool) -> None:
        self.automaton, self.plain, self.decoded, self.escape, self.accepts = automaton, plain, decoded, escape, accepts

    def __missing__(self, character: str) -> State:
        self[character] = following = self.automaton.step(self, character)
        return following


class Automaton:
    """Reads a text with `state = state[character]`, from `idle`. Wherever it is `idle` again, the text can be cut."""

    def __init__(self, trees: Sequence[Tree], multiline: Collection[int]) -> None:
        """Compile `trees`. `multiline` holds the indices of those whose matches can span many lines."""
        graph = Graph()
        firsts = [graph.add(tree, frozenset((ACCEPT,))) - {ACCEPT} for tree in trees]
        self._chars, self._follow = graph.chars, graph.follow
        self._char_at = [*graph.char_at, -1]  # `ACCEPT` indexes the last: no character fits it.
        self._wide_chars = {char: number for char, number in graph.chars.items() if char.is_wide}
        self._first = _NONE.union(*firsts)
        self._accepting = frozenset(position for position, follow in enumerate(self._follow) if ACCEPT in follow)
        single_line = graph.reachable(first for index, first in enumerate(firsts) if index not in multiline)
        self._fits = lru_cache(maxsize=16384)(self._chars_that_fit)
        self._advance = lru_cache(maxsize=16384)(self._after)
        self._starts = lru_cache(maxsize=1024)(lambda fits: self._fitting(self._first, fits))
        self._states: dict[tuple[Positions, Positions, str, bool], State] = {}
        self._transitions = self._positions = 0
        self.idle = self._state(_NONE, _NONE, '', False)
        self.unknown = self._state(single_line, single_line, '', False)
        """Stands for any state outside an escape and a multiline match, so that reading can start mid-text."""

    def warm_up(self) -> None:
        """Take the first steps, which are the slowest: each new character is tried against every class."""
        for character in string.printable + '가':
            _ = self.idle[character]

    def step(self, state: State, character: str) -> State:
        self._transitions += 1
        if (
            self._transitions > _MOST_TRANSITIONS
            or len(self._states) > _MOST_STATES
            or self._positions > _MOST_POSITIONS
        ):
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
        self._transitions = self._positions = 0
        self._advance.cache_clear()
        for state in [*states.values(), self.unknown]:
            state.clear()

    def _after(self, read: Positions, fits: frozenset[int]) -> Positions:
        after = self._starts(fits) | self._fitting(_NONE.union(*map(self._follow.__getitem__, read)), fits)
        self._positions += len(after)
        return after

    def _fitting(self, positions: Positions, fits: frozenset[int]) -> Positions:
        char_at = self._char_at
        return frozenset([position for position in positions if char_at[position] in fits])

    def _chars_that_fit(self, character: str) -> frozenset[int]:
        forms = character + ('-' if character in LONG_DASHES else PLAIN.get(character, ''))
        tried = self._chars if forms[-1].isascii() else self._wide_chars
        return frozenset(number for char, number in tried.items() if fits_any(char, forms))
