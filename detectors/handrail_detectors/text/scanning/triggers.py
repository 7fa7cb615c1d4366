"""Derives a rule's trigger: a short stretch that every match holds, for the prefilter to look for."""

import re
from functools import cache
from typing import NamedTuple

from handrail_detectors.text.rules.rule import Rule
from handrail_detectors.text.scanning.regex_tree import (
    UNBOUNDED,
    Behind,
    Char,
    Choice,
    Node,
    Repeat,
    Tree,
    parse,
    width,
)

# A stretch is scored by how rare it is likely to be. Longer ones cost compile time and gain nothing.
_LITERAL_SCORE = 4
_GOOD_SCORE = 20
_AMPLE_SCORE = 44
_LONGEST_RUN = 10

_REST_OF_CHARACTER = r'[\x80-\xbf]*'
_NOT_AFTER_DIGIT = '(?:^|[^0-9])'
_NOT_INSIDE_WORD = '(?:^|[^0-9A-JL-Zac-eg-lo-qsuw-z])'  # The letters let through can end an escape or a colour.


class Trigger(NamedTuple):
    tree: Tree
    lead: int
    """At most how many characters of a match come before the trigger."""
    forms: tuple[tuple[bytes, int], ...]
    """Hyperscan patterns, each with at most how many characters before its end a match starts."""
    slack: int
    """How much later than that a match can start."""


def trigger_of(rule: Rule) -> Trigger:
    words = rule.setting or rule.label
    skipped: Tree = ()
    if rule.trigger:
        tree = parse(rule.trigger)
    else:
        skipped, tree = _rarest_stretch(parse(f'(?i:{words})' if words else rule.shape))
    if rule.rewind:
        return Trigger(tree, 0, ((_bytes_source(tree, is_last=True).encode(), 0),), 0)
    # Alternatives are told apart, so that each hit leaves few starts to try.
    options = tree[0].options if words and len(tree) == 1 and isinstance(tree[0], Choice) else (tree,)
    edge = '' if skipped or words else _left_edge(tree)
    if rule.trigger and rule.trigger.startswith(r'(?<!\d)'):
        edge = _NOT_AFTER_DIGIT
    widths = [width(skipped + option) for option in options]
    sources = [(edge + _bytes_source(option, is_last=True)).encode() for option in options]
    forms = tuple((source, most) for source, (_, most) in zip(sources, widths, strict=True))
    return Trigger(tree, width(skipped)[1], forms, max(most - least for least, most in widths))


def _rarest_stretch(whole: Tree) -> tuple[Tree, Tree]:
    """Split a pattern at its rarest stretch: return what comes before the stretch, and the stretch."""
    start, best = 0, _head(whole, _AMPLE_SCORE)
    for index in range(1, len(whole)):
        if best.score >= _GOOD_SCORE or width(whole[:index])[1] == UNBOUNDED:
            break
        if (head := _head(whole[index:], _AMPLE_SCORE)).score > best.score:
            start, best = index, head
    optional = next(at for at, node in enumerate(best.tree) if not isinstance(node, Repeat) or node.least)
    return whole[:start] + best.tree[:optional], best.tree[optional:]


class _Head(NamedTuple):
    tree: Tree
    score: int
    is_whole: bool


def _head(tree: Tree, wanted: int) -> _Head:
    """The start of a tree, up to about the wanted score."""
    taken: list[Node] = []
    score = 0
    for node in tree:
        if score >= wanted:
            return _Head(tuple(taken), score, False)
        if isinstance(node, Char):
            taken.append(node)
            score += _LITERAL_SCORE if node.is_literal else 1
        elif isinstance(node, Choice | Repeat):
            head = (_choice_head if isinstance(node, Choice) else _repeat_head)(node, wanted - score)  # type: ignore[arg-type]
            taken += head.tree
            score += head.score
            if not head.is_whole:
                return _Head(tuple(taken), score, False)
    return _Head(tuple(taken), score, True)


def _choice_head(node: Choice, wanted: int) -> _Head:
    trees, scores, wholes = zip(*(_head(option, wanted) for option in node.options), strict=True)
    return _Head((Choice(trees),), min(scores), all(wholes))


def _repeat_head(node: Repeat, wanted: int) -> _Head:
    body = _head(node.body, wanted)
    if not body.is_whole:
        return body if node.least else _Head((), 0, False)
    if node.most <= _LONGEST_RUN:
        return _Head((node._replace(body=body.tree),), body.score * node.least, True)
    count = min(node.least, _LONGEST_RUN, wanted)
    return _Head((Repeat(body.tree, count, count),) if count else (), body.score * count, False)


def _left_edge(tree: Tree) -> str:
    """Make a prefix that keeps a trigger that starts with a class from firing at every character of a run."""
    first = next(node for node in tree if isinstance(node, Char | Choice | Repeat))
    while isinstance(first, Repeat) and first.least:
        first = first.body[0]  # type: ignore[assignment]
    if not isinstance(first, Char) or first.is_literal or first.negated or first.categories not in ('', r'\d'):
        return ''
    members = ''.join(chr(code) for low, high in first.ranges for code in range(low, high + 1)) or '0'
    return _NOT_AFTER_DIGIT if members.isdigit() else _NOT_INSIDE_WORD if members.isalnum() else ''


def _bytes_source(tree: Tree, *, is_last: bool = False) -> str:
    """A Hyperscan pattern over UTF-8 that accepts at least what the tree does."""
    parts = []
    for count, node in enumerate(tree, 1):
        ends = is_last and count == len(tree)
        if isinstance(node, Char):  # At the end of a trigger, one byte of a character is enough.
            parts.append(_char_source(node).removesuffix(_REST_OF_CHARACTER if ends else ''))
        elif isinstance(node, Choice):
            parts.append(f'(?:{"|".join(_bytes_source(option, is_last=ends) for option in node.options)})')
        elif isinstance(node, Behind) and node.is_start:
            parts.append('^')
        elif isinstance(node, Repeat):
            # A loop compiles far faster than a long count.
            most = node.most if node.most - node.least < 4 else ''
            first = node.body[0]
            if most == '' and len(node.body) == 1 and isinstance(first, Char) and not first.is_literal:
                parts.append(f'{_class_source(first)}{{{node.least},}}')
            else:
                parts.append(f'(?:{_bytes_source(node.body)}){{{node.least},{most}}}')
    return ''.join(parts)


@cache
def _char_source(char: Char) -> str:
    if char.is_literal and (char.ranges[0][0] > 127 or not char.flags & re.IGNORECASE):
        return ''.join(rf'\x{byte:02x}' for byte in chr(char.ranges[0][0]).encode())
    wide = [(low, high) for low, high in char.ranges if high > 127]
    if wide and not char.negated and all(low == high for low, high in wide):
        narrow = char._replace(ranges=tuple(each for each in char.ranges if each not in wide))
        options = [_char_source(Char((each,))) for each in wide]
        return f'(?:{"|".join(options + [_char_source(narrow)] * bool(narrow.ranges or narrow.categories))})'
    return _class_source(char) + _REST_OF_CHARACTER * char.is_wide


def _class_source(char: Char) -> str:
    members = ''.join(rf'\x{low:02x}-\x{min(high, 127):02x}' for low, high in char.ranges if low < 128)
    if not char.negated and any(high > 127 for _, high in char.ranges):
        members += r'\x80-\xff'
    source = f'[{"^" * char.negated}{members}{char.categories}]'
    return f'(?i:{source})' if char.flags & re.IGNORECASE else source
