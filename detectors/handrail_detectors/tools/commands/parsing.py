"""Parsing a command with tree-sitter-bash, in bounded time, and listing the leaves of the syntax that we allow."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from importlib.metadata import version
from typing import Final

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.otherwise import Refusal

# Another package may have installed an older one, whose progress callback crashes the interpreter.
if [int(number) for number in version('tree-sitter').split('.')[:2]] < [0, 27]:
    raise ImportError('tree-sitter 0.27 or later is needed')

_BASH: Final = Language(tree_sitter_bash.language())
# Bash marks its own quoting with some of these, and the parser takes others for spaces where a shell does not.
_CONTROL_CHARACTER: Final = re.compile(r'[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]')
# To a shell, a byte past ASCII is just part of a word. The parser takes some such characters for spaces, and can crash
# on others, so it is given an underscore for each byte.
_TO_ASCII: Final = bytes(range(128)) + b'_' * 128
_CHUNK: Final = 64
_READS_PER_CHUNK: Final = 16
_SPARE_READS: Final = 256


class Leaf(Enum):
    """A kind of node that is read whole."""

    UNQUOTED = auto()
    SINGLE_QUOTED = auto()
    DOUBLE_QUOTED = auto()
    SUBSTITUTION = auto()
    OPERATOR = auto()
    COMMENT = auto()
    HEREDOC_START = auto()
    HEREDOC_BODY = auto()
    HEREDOC_END = auto()


_LEAF_TYPES: Final = {
    Leaf.UNQUOTED: (
        'word number variable_name file_descriptor test_operator extglob_pattern regex brace_expression '
        'simple_expansion expansion arithmetic_expansion $ = == != =~ - [ ] '
        '! { } if then elif else fi for in while until do done'
    ),
    Leaf.SINGLE_QUOTED: 'raw_string ansi_c_string',
    Leaf.DOUBLE_QUOTED: 'string',
    Leaf.SUBSTITUTION: 'command_substitution process_substitution',
    Leaf.OPERATOR: '; & && || | |& ( ) < > >> >| &> &>> <& >& <&- >&- << <<- <<<',
    Leaf.COMMENT: 'comment',
    Leaf.HEREDOC_START: 'heredoc_start',
    Leaf.HEREDOC_BODY: 'heredoc_body',
    Leaf.HEREDOC_END: 'heredoc_end',
}
_LEAVES: Final = {name: leaf for leaf, names in _LEAF_TYPES.items() for name in names.split()}
_BLOCKS: Final = frozenset({'subshell', 'compound_statement', 'if_statement', 'for_statement', 'while_statement'})
_BRANCHES: Final = _BLOCKS | {
    *('list', 'pipeline', 'negated_command', 'elif_clause', 'else_clause', 'do_group'),
    *('command', 'command_name', 'concatenation', 'test_command', 'unary_expression', 'binary_expression'),
    *('redirected_statement', 'file_redirect', 'heredoc_redirect', 'herestring_redirect'),
    *('variable_assignment', 'variable_assignments'),
}
_PROBLEMS: Final = {
    'array': refusals.ASSIGNMENT,
    'subscript': refusals.ASSIGNMENT,
    '+=': refusals.ASSIGNMENT,
    'declaration_command': refusals.ASSIGNMENT,
    'unset_command': refusals.ASSIGNMENT,
    'function_definition': refusals.FUNCTION,
    '``': refusals.UNCLEAR,
}


def encode(text: str) -> bytes:
    """Return the bytes that a shell would get, or refuse text that is not worth parsing."""
    if len(text) > refusals.MAX_LENGTH:
        raise Refusal(refusals.TOO_LONG)
    if text.count('|') > refusals.MAX_PIPES:  # An error after a long pipeline takes quadratic time to give up on.
        raise Refusal(refusals.TOO_MANY_PIPES)
    if found := _CONTROL_CHARACTER.search(text):
        raise Refusal(refusals.CONTROL_CHARACTER, ascii(found[0]))
    return text.encode()


def parse(source: bytes) -> list[Node]:
    """Return the top-level nodes of a script that has no syntax error.

    Two things take tree-sitter quadratic time. Recovery from errors is stopped at the first one. The scanner's habit
    of running to the end of the text for each token is stopped by a ration of reads.
    """
    ascii_only = source.translate(_TO_ASCII)
    reads_left = _SPARE_READS + _READS_PER_CHUNK * len(source) // _CHUNK

    def read(offset: int, _point: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return ascii_only[offset : offset + _CHUNK] if reads_left > 0 else b''

    problem = refusals.SYNTAX_WITH_HERE_DOCUMENT if b'<<' in source else refusals.SYNTAX
    try:
        # A parser serves one thread, and costs little to make.
        tree = Parser(_BASH).parse(read, progress_callback=lambda _offset, has_error: has_error or reads_left <= 0)
    except ValueError:  # The callback stopped it.
        raise Refusal(problem) from None
    if reads_left <= 0 or tree.root_node.has_error:
        raise Refusal(problem)
    return tree.root_node.children


def leaves(source: bytes, nodes: Sequence[Node], depth: int) -> Iterator[tuple[Leaf, Node, int]]:
    """Yield the leaves under `nodes` in order, each with its depth of nesting. Refuse any type that is not listed."""
    # Not recursive, since a flat `a && b && c` is a tree as deep as it is long.
    stack = [(node, depth) for node in reversed(nodes)]
    while stack:
        node, depth = stack.pop()
        if depth > refusals.MAX_DEPTH:
            raise Refusal(refusals.TOO_DEEP)
        name = node.type
        if name in _LEAVES:
            yield _LEAVES[name], node, depth
        elif name in _BRANCHES:
            inner = depth + (name in _BLOCKS)
            stack += [(child, inner) for child in reversed(node.children)]
        else:
            raise Refusal(_PROBLEMS.get(name, refusals.UNSUPPORTED), source[node.start_byte : node.end_byte])
