"""The entries of `allowed_commands`, and whether a command starts with one."""

import re
import shlex
from collections.abc import Sequence
from itertools import dropwhile
from typing import Final

from handrail.errors import PolicyError
from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.commands.words import ASSIGNMENT, Word
from handrail_detectors.tools.otherwise import Refusal

_PLAIN_WORDS: Final = re.compile(r"""(?:\[(?= |\Z))?(?:[^;&|<>()'"`$\\*?\[{~#]|(?<=\w)[~#]|'[^']*'|"[^"$`\\]*")*+""")
_SHELL_SYNTAX: Final = frozenset(
    {
        *('!', '{', '}', '[[', ']]', 'if', 'then', 'elif', 'else', 'fi', 'case', 'esac', 'function', 'time', 'coproc'),
        *('for', 'select', 'in', 'while', 'until', 'do', 'done'),
        *('declare', 'typeset', 'export', 'readonly', 'local', 'unset', 'unsetenv'),
    }
)
_MAX_SHOWN: Final = 1000  # Characters of entries in a message.


class Entries:
    def __init__(self, entries: Sequence[str]) -> None:
        self._entries = frozenset(map(_words_in, entries))
        self._starts = frozenset(entry[:length] for entry in self._entries for length in range(1, len(entry)))
        shown = ', '.join(dict.fromkeys(entries))
        self._unlisted = 'the command runs something that is not permitted'
        if len(shown) <= _MAX_SHOWN:
            self._unlisted += f' (each part must start with one of: {shown})'

    def check(self, command: Sequence[Word]) -> None:
        """Raise `Refusal`, with the first word that fits no entry, unless the command starts with one."""
        start: tuple[str, ...] = ()
        is_before_program = True
        for word in command:
            is_assignment = is_before_program and ASSIGNMENT.match(word.text) is not None
            start += (word.known,)
            if is_assignment and not (word.is_literal and start in self._starts):
                raise Refusal(refusals.ASSIGNMENT, word.text)
            if not word.is_literal:
                raise Refusal(refusals.EXPANDED_NAME, word.text)
            if is_before_program and not is_assignment and ASSIGNMENT.match(word.known):
                break  # In quotes, `"CI=1"` is a program's name.
            if start in self._entries:
                return
            if start not in self._starts:
                break
            is_before_program = is_assignment
        raise Refusal(self._unlisted, start[-1])


def _words_in(entry: str) -> tuple[str, ...]:
    words = shlex.split(entry) if entry.isprintable() and _PLAIN_WORDS.fullmatch(entry) else []
    if not words or not words[0]:
        raise PolicyError(
            f"allowed_commands: {entry!r} must be the first words of one command, such as 'git status', "
            'with no wildcard, expansion or operator. Any arguments may follow an entry.'
        )
    if words[0].endswith(','):
        raise PolicyError(f'allowed_commands: {entry!r} is one entry. Give each command an item of its own.')
    program = next(dropwhile(ASSIGNMENT.match, words), '')
    if not program or program in _SHELL_SYNTAX or '=' in program:
        raise PolicyError(f'allowed_commands: {entry!r} must name a program, and not shell syntax or only a variable.')
    return tuple(words)
