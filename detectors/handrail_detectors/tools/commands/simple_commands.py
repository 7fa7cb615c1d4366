"""Finding every simple command, a program's name with its arguments, that a script could run."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Final

from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.commands.redirections import REDIRECTIONS, check_redirection
from handrail_detectors.tools.commands.tokens import tokenize
from handrail_detectors.tools.commands.words import ASSIGNMENT, OWN_VARIABLE, Operator, Token, Word
from handrail_detectors.tools.otherwise import Refusal

# Any other reserved word is taken for a program's name, which no entry may have.
_BEFORE_COMMAND: Final = frozenset({'!', '{', '(', 'if', 'then', 'elif', 'else', 'while', 'until', 'do'})
_AFTER_BLOCK: Final = frozenset({'}', ')', 'fi', 'done'})


def simple_commands(text: str) -> Iterator[list[Word]]:
    """Yield the words of each command, without its redirections. Raise `Refusal` at anything else that has effects."""
    for script in tokenize(text):
        for statement in _statements(script):
            if words := _words_of(statement):
                yield words


def _statements(script: Sequence[Token]) -> Iterator[list[Token]]:
    """Split at the operators that end a command. A parenthesis starts a statement, as a reserved word would."""
    statement: list[Token] = []
    open_subshells = 0
    for token in script:
        if isinstance(token, Word) or token.text in REDIRECTIONS or token.text == '(':
            open_subshells += token.text == '('
            statement.append(token)
            continue
        yield statement
        statement = []
        if token.text == ')':
            open_subshells -= 1
            if open_subshells < 0:
                raise Refusal(refusals.SYNTAX)
            statement.append(token)
    if open_subshells:
        raise Refusal(refusals.SYNTAX)
    yield statement


def _words_of(statement: Sequence[Token]) -> list[Word]:
    start = len(list(takewhile(_is_block_syntax, statement)))
    rest = statement[start:]
    if not rest:
        return []
    if rest[0].text == 'for':
        _check_loop(rest)
        return []
    words = _without_redirections(rest)
    follows_block = start > 0 and statement[start - 1].text in _AFTER_BLOCK
    if follows_block and words:
        raise Refusal(refusals.SYNTAX, words[0].text)
    if not follows_block and not words:  # As in `$(<file)`, which reads a file with no listed program.
        raise Refusal(refusals.REDIRECTION, rest[0].text)
    return [] if all(map(_sets_own_variable, words)) else words


def _sets_own_variable(word: Word) -> bool:
    assignment = ASSIGNMENT.match(word.text)
    return assignment is not None and OWN_VARIABLE.fullmatch(assignment[1]) is not None


def _is_block_syntax(token: Token) -> bool:
    if token.text not in _BEFORE_COMMAND and token.text not in _AFTER_BLOCK:
        return False
    if isinstance(token, Word) and not token.is_syntax:  # The parser takes a stray `fi` for a program's name.
        raise Refusal(refusals.SYNTAX, token.text)
    return True


def _check_loop(header: Sequence[Token]) -> None:
    if len(header) < 3 or header[2].text != 'in' or not all(isinstance(token, Word) for token in header):
        raise Refusal(refusals.LOOP)
    if not OWN_VARIABLE.fullmatch(header[1].text):
        raise Refusal(refusals.LOOP, header[1].text)


def _without_redirections(command: Sequence[Token]) -> list[Word]:
    words: list[Word] = []
    has_ended_for_dash = False
    tokens = iter(command)
    for token in tokens:
        if isinstance(token, Operator):
            target = next(tokens, None)
            if token.text not in REDIRECTIONS or not isinstance(target, Word):
                raise Refusal(refusals.SYNTAX, token.text)
            check_redirection(token, target)
            has_ended_for_dash |= token.text.startswith('&')  # Dash reads `a &>/dev/null b` as `a &`, then `b`.
        elif has_ended_for_dash:
            raise Refusal(refusals.REDIRECTION, token.text)
        else:
            words.append(token)
    return words
