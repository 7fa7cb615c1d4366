"""Turning a syntax tree into the words and operators that a shell would see.

tree-sitter-bash is made for editors, and misreads some scripts without an error: it may join two lines, split a word,
or miss a substitution. So each leaf must end where the shell's own rule for it ends, each byte between leaves must be
white space, and words are grouped by what touches, whatever the shape of the tree.
"""

import re
import sys
from collections.abc import Sequence
from typing import Final, NamedTuple

from tree_sitter import Node

from handrail_detectors.tools.commands import lexical_rules as rules
from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.commands.parsing import Leaf, encode, leaves, parse
from handrail_detectors.tools.commands.words import Operator, Token, Word
from handrail_detectors.tools.otherwise import Refusal

_WORD_PARTS: Final = frozenset({Leaf.UNQUOTED, Leaf.SINGLE_QUOTED, Leaf.DOUBLE_QUOTED, Leaf.SUBSTITUTION})
_CONTINUATION: Final = b'\\\n'
_CLOSERS: Final = {'>&-': '>&', '<&-': '<&'}
_DESCRIPTOR: Final = re.compile(r'[0-9]+|\{.*\}', re.DOTALL)


class Reading(NamedTuple):
    scripts: list[list[Token]]
    """The tokens of a script and of each substitution in it, a list for each."""
    stretches: list[re.Match[bytes]]
    """Each stretch of the source, as the match of the lexical rule that it was read by."""


def read_script(text: str) -> Reading:
    source, reading = encode(text), Reading([], [])
    _Tokenizer(source, 0, reading).read(parse(source), len(source), depth=0)
    return reading


def tokenize(text: str) -> list[list[Token]]:
    """Return the tokens of a script and of each substitution in it, a list for each."""
    return read_script(text).scripts


class _Heredoc(NamedTuple):
    delimiter: bytes
    expands: bool
    strips_tabs: bool

    def find_end(self, source: bytes, start: int) -> tuple[int, int]:
        """Return where the closing line starts and ends."""
        while start < len(source):
            end = source.find(b'\n', start)
            end = len(source) if end < 0 else end
            line = source[start:end].lstrip(b'\t' if self.strips_tabs else b'')
            if line == self.delimiter:
                return start, end
            if line.startswith(self.delimiter):  # In a substitution, bash also ends at a line such as `EOF)`.
                break
            start = end + 1
        raise Refusal(refusals.HERE_DOCUMENT, self.delimiter)


class _Tokenizer:
    """Reads one script or substitution. Every byte before `_position` has been accounted for."""

    def __init__(self, source: bytes, start: int, reading: Reading) -> None:
        self._source = source
        self._position = start
        self._reading = reading
        self._tokens: list[Token] = []
        self._word_start = start
        self._word_is_syntax = False
        self._parts: list[tuple[bytes, bool]] = []  # Of the open word: the literal start of each, and if that is all.
        self._heredoc: _Heredoc | None = None  # Opened on this line, with its body still to come.
        reading.scripts.append(self._tokens)

    def read(self, nodes: Sequence[Node], end: int, depth: int) -> None:
        for leaf, node, leaf_depth in leaves(self._source, nodes, depth):
            if leaf is Leaf.HEREDOC_BODY:
                self._read_heredoc_body(node, leaf_depth)
            elif leaf in (Leaf.UNQUOTED, Leaf.HEREDOC_END) and node.end_byte <= self._position:
                continue  # It was read along with the leaf before it.
            else:
                self._skip_space()
                self._read_dropped_dash(node)
                self._read_leaf(leaf, node, leaf_depth)
        self._skip_space()
        self._end_word()
        if self._heredoc:
            raise Refusal(refusals.HERE_DOCUMENT)
        if self._position != end:
            raise self._unclear()

    def _read_leaf(self, leaf: Leaf, node: Node, depth: int) -> None:
        # Within [ ], the parser takes `<<` for a shift.
        if (leaf is Leaf.HEREDOC_START) != self._awaits_delimiter():
            raise Refusal(refusals.HERE_DOCUMENT)
        if leaf in _WORD_PARTS and not self._parts:
            self._start_word(is_syntax=not node.is_named)
        match leaf:
            case Leaf.UNQUOTED:
                self._read_unquoted(node)
                return
            case Leaf.SINGLE_QUOTED:
                text = self._take(rules.SINGLE_QUOTED)[0]
                self._parts.append((b'', False) if text.startswith(b'$') else (text[1:-1], True))
            case Leaf.DOUBLE_QUOTED:
                self._read_double_quoted(node, depth)
            case Leaf.SUBSTITUTION:
                self._read_substitution(node, depth)
                self._parts.append((b'', False))
            case Leaf.OPERATOR:
                self._read_operator(node)
            case Leaf.COMMENT if not self._parts:
                self._take(rules.COMMENT)
            case Leaf.HEREDOC_START:
                self._read_heredoc_start()
            case _:
                raise self._unclear()
        if self._position != node.end_byte:
            raise self._unclear()

    def _skip_space(self) -> None:
        """Pass over white space, which ends a word. A line break ends a command too."""
        space = self._match(rules.SPACE_OR_LINES)[0]
        if not space:
            return
        blanks = space.replace(_CONTINUATION, b'')
        if not blanks and self._would_join(self._position + len(space)):
            raise self._unclear()
        self._end_word()
        self._position += len(space)
        if b'\n' in blanks:
            if self._heredoc:
                raise Refusal(refusals.HERE_DOCUMENT)
            self._tokens.append(Operator('\n'))

    def _would_join(self, end: int) -> bool:
        """Whether a line continuation with no space beside it could make one token of its neighbours."""
        after = self._source[end : end + 1]
        if self._parts:
            return after not in (b'|', b'&', b';')
        return not after.isalpha()

    def _start_word(self, *, is_syntax: bool = False) -> None:
        self._word_start = self._position
        self._word_is_syntax = is_syntax

    def _end_word(self) -> None:
        if not self._parts:
            return
        whole = next((n for n, (_, is_whole) in enumerate(self._parts) if not is_whole), len(self._parts))
        known = b''.join(text for text, _ in self._parts[: whole + 1])
        text = self._source[self._word_start : self._position]
        count = len(self._parts)
        is_literal, has_one_part = whole == count, count == 1
        self._tokens.append(Word(text.decode(), known.decode(), is_literal, has_one_part, self._word_is_syntax))
        self._parts = []

    def _read_unquoted(self, node: Node) -> None:
        """Read up to the next quote, substitution or end of word. The parser may have cut that into several leaves."""
        if not self._parts and self._source.startswith(b'#', self._position):
            raise self._unclear()
        text = self._take(rules.UNQUOTED)[0]
        if self._position < node.end_byte:
            raise self._unclear()
        known = _matched(rules.LITERAL_UNQUOTED, text)
        self._parts.append((rules.ESCAPE.sub(rb'\1', known) if b'\\' in known else known, known == text))

    def _read_dropped_dash(self, following: Node) -> None:
        """Read the dash in `python - <<END`, for which the parser gives no node."""
        if not self._parts and self._source[self._position : following.start_byte].rstrip(b' \t') == b'-':
            self._start_word()
            self._parts.append((b'-', True))
            self._position += 1
            self._skip_space()

    def _read_double_quoted(self, node: Node, depth: int) -> None:
        self._take_exactly(b'"')
        start = self._position
        self._read_expanding_text(node, rules.IN_DOUBLE_QUOTES, node.end_byte, depth)
        text = self._source[start : self._position]
        self._take_exactly(b'"')
        known = _matched(rules.LITERAL_IN_DOUBLE_QUOTES, text)
        self._parts.append((known, known == text))

    def _read_expanding_text(self, node: Node, rule: re.Pattern[bytes], end: int, depth: int) -> None:
        """Read text in which the shell expands. A substitution that the parser missed stops the reading short."""
        for child in node.children:
            if child.type == 'command_substitution':
                self._take(rule, end)
                self._read_substitution(child, depth)
        self._take(rule, end)

    def _read_substitution(self, node: Node, depth: int) -> None:
        opener, *inside, _ = node.children
        in_backticks = self._source.startswith(b'`', self._position)
        if in_backticks and self._match(rules.BACKTICKS).end() != node.end_byte:
            raise self._unclear()
        if self._match(rules.SUBSTITUTION_START).end() != opener.end_byte:
            raise self._unclear()
        # Shells differ on which line break starts the body.
        if self._heredoc and self._source.find(b'\n', self._position, node.end_byte) >= 0:
            raise Refusal(refusals.HERE_DOCUMENT)
        _Tokenizer(self._source, opener.end_byte, self._reading).read(inside, node.end_byte - 1, depth + 1)
        self._position = node.end_byte - 1
        self._take_exactly(b'`' if in_backticks else b')')

    def _read_operator(self, node: Node) -> None:
        touches_word = bool(self._parts)
        self._end_word()
        text = self._take(rules.OPERATOR)[0].decode()
        if text != _CLOSERS.get(node.type, node.type):
            raise self._unclear()
        descriptor = ''
        if touches_word and text[0] in '<>' and _DESCRIPTOR.fullmatch(self._tokens[-1].text):
            descriptor = self._tokens.pop().text
        self._tokens.append(Operator(text, descriptor))
        if node.type in _CLOSERS:  # To a shell, the dash starts a word.
            self._start_word()
            self._read_unquoted(node)

    def _awaits_delimiter(self) -> bool:
        return bool(self._tokens) and self._tokens[-1].text in ('<<', '<<-')

    def _read_heredoc_start(self) -> None:
        found = rules.HEREDOC_START.match(self._source, self._position)
        if self._heredoc or not found:
            raise Refusal(refusals.HERE_DOCUMENT)
        operator = self._tokens[-1].text
        self._heredoc = _Heredoc(found['word'], expands=found[0] == found['word'], strips_tabs=operator == '<<-')
        self._tokens.append(Word(found[0].decode(), found['word'].decode(), is_literal=True))
        self._position = found.end()

    def _read_heredoc_body(self, node: Node, depth: int) -> None:
        """Read from the end of the line that opened a here-document to the end of the line that closes it."""
        self._end_word()
        self._take(rules.SPACE)
        heredoc = self._heredoc
        if not heredoc or not self._source.startswith(b'\n', self._position):
            raise Refusal(refusals.HERE_DOCUMENT)
        body_end, end = heredoc.find_end(self._source, self._position + 1)
        if heredoc.expands:
            # Bash joins continued lines before it looks for the delimiter, and dash does not.
            if self._source.find(_CONTINUATION, self._position, body_end) >= 0:
                raise Refusal(refusals.HERE_DOCUMENT)
            self._read_expanding_text(node, rules.IN_HEREDOC, body_end, depth)
            if self._position != body_end:
                raise Refusal(refusals.HERE_DOCUMENT, self._rest_of_word())
        else:
            self._take(rules.IN_QUOTED_HEREDOC, body_end)
        self._heredoc = None
        self._position = end

    def _match(self, rule: re.Pattern[bytes], end: int = sys.maxsize) -> re.Match[bytes]:
        found = rule.match(self._source, self._position, end)
        if not found:
            raise self._unclear()
        return found

    def _take(self, rule: re.Pattern[bytes], end: int = sys.maxsize) -> re.Match[bytes]:
        found = self._match(rule, end)
        self._reading.stretches.append(found)
        self._position = found.end()
        return found

    def _take_exactly(self, text: bytes) -> None:
        if not self._source.startswith(text, self._position):
            raise self._unclear()
        self._position += len(text)

    def _unclear(self) -> Refusal:
        is_expansion = rules.OTHER_EXPANSION.match(self._source, self._position)
        return Refusal(refusals.EXPANSION if is_expansion else refusals.UNCLEAR, self._rest_of_word())

    def _rest_of_word(self) -> bytes:
        return b''.join(self._source[self._position :].split(maxsplit=1)[:1])


def _matched(rule: re.Pattern[bytes], text: bytes) -> bytes:
    found = rule.match(text)
    return found[0] if found else b''
