"""The entries of `allowed_commands`, and whether a command starts with one."""

import re
import shlex
from collections.abc import Sequence
from typing import Final

from handrail.errors import PolicyError
from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.commands.words import Word
from handrail_detectors.tools.otherwise import Refusal

_PLAIN_WORDS: Final = re.compile(r"""(?:\[(?= |\Z))?(?:[^;&|<>()'"`$\\*?\[{~#]|(?<=\w)[~#]|'[^']*'|"[^"$`\\]*")*+""")
_ASSIGNMENT: Final = re.compile(r'\w+\+?=')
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
        for word in command:
            if not word.is_literal:
                raise Refusal(refusals.EXPANDED_NAME, word.text)
            start += (word.known,)
            if start in self._entries:
                return
            if start not in self._starts:
                break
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
    if words[0] in _SHELL_SYNTAX or _ASSIGNMENT.match(words[0]):
        raise PolicyError(f'allowed_commands: {entry!r} starts with shell syntax or an assignment, not with a program.')
    return tuple(words)
