"""Checks the everyday builtins that can be given a variable's name, in whose subscript bash would run commands."""

import re
from collections.abc import Callable, Sequence
from itertools import dropwhile, pairwise
from typing import Final

from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.commands.words import ASSIGNMENT, OWN_VARIABLE, Word
from handrail_detectors.tools.otherwise import Refusal

_STATUS_OR_PATH: Final = re.compile(r'\$[?#]|(?:~|"\$\w+"|"\$\{\w+\}")[\w./-]*')
_ASSIGNING_FORMAT: Final = re.compile(r'%[^A-Za-z%]*+[hjlLtz]*+n')


def check_builtin(command: Sequence[Word]) -> None:
    """Raise `Refusal` if `test`, `[`, `printf` or `read` could run a command, or set a variable such as PATH."""
    program, *arguments = dropwhile(lambda word: ASSIGNMENT.match(word.known), command)
    if check := _CHECKS.get(program.known):
        check(arguments)


def _check_test(arguments: Sequence[Word]) -> None:
    for word in arguments:
        if not (word.is_literal or _stays_one_word(word)):
            raise Refusal(refusals.TEST, word.text)
    for word, following in pairwise(arguments):
        may_take_a_name = word.known == '-v' or not word.is_literal
        if may_take_a_name and ('[' in following.known or not following.is_literal):
            raise Refusal(refusals.TEST, following.text)


def _stays_one_word(word: Word) -> bool:
    is_quoted = word.has_one_part and word.text.startswith('"') and '@' not in word.text
    return is_quoted or _STATUS_OR_PATH.fullmatch(word.text) is not None


def _check_printf(arguments: Sequence[Word]) -> None:
    for pattern in arguments[1:2] if arguments and arguments[0].known == '--' else arguments[:1]:
        if not pattern.is_literal or pattern.known.startswith('-v') or _ASSIGNING_FORMAT.search(pattern.known):
            raise Refusal(refusals.PRINTF, pattern.text)


def _check_read(arguments: Sequence[Word]) -> None:
    for word in arguments:
        if not (word.is_literal and (word.known == '-r' or OWN_VARIABLE.fullmatch(word.known))):
            raise Refusal(refusals.READ, word.text)


_CHECKS: Final[dict[str, Callable[[Sequence[Word]], None]]] = {
    '[': _check_test,
    'test': _check_test,
    'printf': _check_printf,
    'read': _check_read,
}
