"""Regular expressions as trees, from which triggers and stream hold-back are derived.

A tree may accept more than its pattern does, never less. This is the only module that touches `re`'s own parser, which
is used so that a pattern cannot mean one thing to `re` and another here.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple, TypeAlias

UNBOUNDED: int = int(_parser.MAXREPEAT)


class Char(NamedTuple):
    """One character, out of some ranges and categories."""

    ranges: tuple[tuple[int, int], ...]
    categories: str = ''
    negated: bool = False
    flags: int = 0

    @property
    def is_literal(self) -> bool:
        return (
            len(self.ranges) == 1 and self.ranges[0][0] == self.ranges[0][1] and not (self.categories or self.negated)
        )

    @property
    def is_wide(self) -> bool:
        """Whether it may be a character outside ASCII."""
        is_plain = self.flags & re.ASCII and not self.negated and self.categories == self.categories.lower()
        return not is_plain or any(high > 127 for _, high in self.ranges)

    @property
    def source(self) -> str:
        ranges = ''.join(rf'\U{low:08x}-\U{high:08x}' for low, high in self.ranges)
        return f'[{"^" * self.negated}{ranges}{self.categories}]'


class Choice(NamedTuple):
    options: tuple[Tree, ...]


class Repeat(NamedTuple):
    body: Tree
    least: int
    most: int


class Ahead(NamedTuple):
    """Text that is read but not consumed."""

    body: Tree


class Behind(NamedTuple):
    width: int
    is_start: bool = False


Node: TypeAlias = Char | Choice | Repeat | Ahead | Behind
Tree: TypeAlias = tuple[Node, ...]

_ANY = Char((), r'\s\S')
_ANYTHING = Repeat((_ANY,), 0, UNBOUNDED)
_NEWLINE = Char(((10, 10),))
_CATEGORIES = {members[0][1]: escape for escape, (op, members) in _parser.CATEGORIES.items() if op is _parser.IN}
_CHAR_FLAGS = int(re.IGNORECASE | re.ASCII)
_DOTALL = int(re.DOTALL)


@lru_cache(maxsize=2048)
def parse(pattern: str, flags: int = re.ASCII) -> Tree:
    parsed = _parser.parse(pattern, int(flags))
    return _convert(parsed, parsed.state.flags, {})


def width(tree: Tree) -> tuple[int, int]:
    """The least and the most characters that a match consumes."""
    least = most = 0
    for node in tree:
        if isinstance(node, Char):
            least, most = least + 1, most + 1
        elif isinstance(node, Choice):
            lows, highs = zip(*map(width, node.options), strict=True)
            least, most = least + min(lows), most + max(highs)
        elif isinstance(node, Repeat):
            low, high = width(node.body)
            least, most = least + low * node.least, most + high * node.most
    return least, min(most, UNBOUNDED)


def source(tree: Tree) -> str:
    """A pattern for `re` that accepts what a tree does, with no assertion but `^`."""
    parts = []
    for node in tree:
        if isinstance(node, Char):
            parts.append(f'(?i:{node.source})' if node.flags & re.IGNORECASE else node.source)
        elif isinstance(node, Choice):
            parts.append(f'(?:{"|".join(map(source, node.options))})')
        elif isinstance(node, Repeat):
            parts.append(f'(?:{source(node.body)}){{{node.least},{node.most if node.most < UNBOUNDED else ""}}}')
        elif isinstance(node, Behind) and node.is_start:
            parts.append('^')
    return ''.join(parts)


@cache
def _literal(code: int, flags: int) -> Char:
    return Char(((code, code),), '', False, flags & _CHAR_FLAGS)


def _convert(items: Any, flags: int, groups: dict[int, tuple[Tree, int]]) -> Tree:
    tree: list[Node] = []
    for op, argument in items:
        match op.name:
            case 'LITERAL':
                tree.append(_literal(argument, flags))
            case 'NOT_LITERAL':
                tree.append(_literal(argument, flags)._replace(negated=True))
            case 'IN':
                tree.append(_class(argument, flags))
            case 'ANY':
                tree.append(_ANY if flags & _DOTALL else _NEWLINE._replace(negated=True))
            case 'MAX_REPEAT' | 'MIN_REPEAT' | 'POSSESSIVE_REPEAT':
                tree.append(Repeat(_convert(argument[2], flags, groups), argument[0], int(argument[1])))
            case 'BRANCH':
                tree.append(Choice(tuple(_convert(option, flags, groups) for option in argument[1])))
            case 'SUBPATTERN':
                number, added, removed, body = argument
                outer = flags & ~_parser.TYPE_FLAGS if added & _parser.TYPE_FLAGS else flags
                groups[number] = _convert(body, (outer | added) & ~removed, groups), (outer | added) & ~removed
                tree += groups[number][0]
            case 'ATOMIC_GROUP':
                tree += _convert(argument, flags, groups)
            case 'ASSERT' | 'ASSERT_NOT':
                tree += _assertion(argument[0], _convert(argument[1], flags, groups), argument[1].getwidth()[1])
            case 'AT':  # `$` looks past a newline, to see whether the text ends there.
                tree.append(
                    Ahead((_NEWLINE,)) if argument is _parser.AT_END else Behind(1, argument is _parser.AT_BEGINNING)
                )
            case 'GROUPREF':
                body, group_flags = groups[argument]
                tree += body if group_flags == flags else (_ANYTHING,)
            case 'GROUPREF_EXISTS':
                tree.append(Choice(tuple(_convert(option or (), flags, groups) for option in argument[1:])))
            case 'FAILURE':
                pass
            case _:
                tree.append(_ANYTHING)
    return tuple(tree)


def _class(members: Any, flags: int) -> Char:
    ranges = tuple(
        value if op is _parser.RANGE else (value, value) for op, value in members if op.name in ('RANGE', 'LITERAL')
    )
    categories = ''.join(_CATEGORIES[value] for op, value in members if op is _parser.CATEGORY)
    return Char(ranges, categories, members[0][0] is _parser.NEGATE, flags & _CHAR_FLAGS)


def _assertion(direction: int, body: Tree, most: int) -> Tree:
    if direction > 0:
        return (Ahead(body),)
    nested = list(nodes(body))
    behind = Behind(most + sum(node.width for node in nested if isinstance(node, Behind)))
    return (behind, Ahead((_ANYTHING,))) if any(isinstance(node, Ahead) for node in nested) else (behind,)


def nodes(tree: Tree) -> list[Node]:
    """Every node, at any depth."""
    found = list(tree)
    for node in found:
        if isinstance(node, Choice):
            found += (inner for option in node.options for inner in option)
        elif isinstance(node, Repeat | Ahead):
            found += node.body
    return found
