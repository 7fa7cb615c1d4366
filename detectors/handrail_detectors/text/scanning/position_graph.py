"""Patterns as a graph of positions, each of which reads one character."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from handrail_detectors.text.scanning.regex_tree import Ahead, Char, Choice, Repeat, Tree, nodes

Positions: TypeAlias = frozenset[int]

ACCEPT = -1
"""Follows the positions at which a match can end."""

_LONGEST_COUNT = 200


class Graph:
    """Holds the positions of many patterns. Those that end alike share positions, so that few are live at once."""

    def __init__(self) -> None:
        self.chars: dict[Char, int] = {}
        self.char_at: list[int] = []
        self.follow: list[Positions] = []
        self._positions: dict[tuple[Char, Positions], Positions] = {}
        self._loops: dict[tuple[Tree, Positions], Positions] = {}

    def add(self, tree: Tree, then: Positions, *, exact: bool = False) -> Positions:
        """Add the positions of a tree that `then` may follow, and return those that can come first."""
        for node in reversed(tree):
            if isinstance(node, Char):
                then = self._positions.get((node, then)) or self._add_char(node, then)
            elif isinstance(node, Choice):
                then = frozenset().union(*(self.add(option, then, exact=exact) for option in node.options))
            elif isinstance(node, Repeat):
                then = self._add_repeat(node, then, exact=exact)
            elif isinstance(node, Ahead):
                then |= self.add(node.body, frozenset(), exact=exact)
        return then

    def reachable(self, firsts: Iterable[Positions]) -> Positions:
        seen = {ACCEPT}
        new = set().union(*firsts)
        while new:
            seen |= new
            new = set().union(*map(self.follow.__getitem__, new)) - seen
        return frozenset(seen - {ACCEPT})

    def _add_char(self, char: Char, then: Positions) -> Positions:
        self.char_at.append(self.chars.setdefault(char, len(self.chars)))
        self.follow.append(then)
        self._positions[char, then] = added = frozenset((len(self.follow) - 1,))
        return added

    def _add_repeat(self, node: Repeat, then: Positions, *, exact: bool) -> Positions:
        # Counts multiply the states. They are kept only where a loop in their place could run on from word to word.
        if node.most <= 1 or (_crosses_words(node.body) and node.most <= _LONGEST_COUNT and _size((node,)) < 2000):
            first, copies = then, node.least
            for _ in range(node.most - node.least):
                first = then | self.add(node.body, first, exact=exact)
        else:
            first, copies = self._add_loop(node.body, then), min(node.least, 64 if exact else 1)
        for _ in range(copies):
            first = self.add(node.body, first, exact=exact)
        return first

    def _add_loop(self, body: Tree, then: Positions) -> Positions:
        if (body, then) not in self._loops:
            self._loops[body, then] = then
            before = len(self.follow)
            again = ACCEPT - len(self._loops)  # Stands for the loop's first positions until they are known.
            first = (then | self.add(body, then | {again}, exact=_crosses_words(body))) - {again}
            self.follow[before:] = [
                (each - {again}) | first if again in each else each for each in self.follow[before:]
            ]
            self._loops[body, then] = first
        return self._loops[body, then]


@lru_cache(maxsize=1024)
def _crosses_words(tree: Tree) -> bool:
    return any(isinstance(node, Char) and fits_any(node, ' 가') for node in nodes(tree))


def _size(tree: Tree) -> int:
    """At most how many positions a tree takes with its counts written out."""
    size = 0
    for node in tree:
        if isinstance(node, Repeat):
            size += _size(node.body) * (node.most if node.most <= _LONGEST_COUNT else 3)
        else:
            size += sum(map(_size, node.options)) if isinstance(node, Choice) else 1
    return size


def fits_any(char: Char, forms: str) -> bool:
    """Whether any of the characters in `forms` is one that `char` reads."""
    if char.is_literal and char.flags & re.ASCII:
        literal = chr(char.ranges[0][0])
        return literal.lower() in forms.lower() if char.flags & re.IGNORECASE else literal in forms
    return _compiled(char).search(forms) is not None


@lru_cache(maxsize=2048)
def _compiled(char: Char) -> re.Pattern[str]:
    return re.compile(char.source, char.flags)
