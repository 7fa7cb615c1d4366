"""Keeping a shell tool to a list of commands."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final

from handrail.calls import ToolCallInfo
from handrail.masking import Quoter
from handrail.verdicts import ALLOW, GuardrailResult
from handrail_detectors.options import check_arg, needs_extra, strings_in
from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.commands.builtins import check_builtin
from handrail_detectors.tools.commands.entries import Entries
from handrail_detectors.tools.commands.words import Word
from handrail_detectors.tools.otherwise import Objection, Otherwise, Refusal

_NAME: Final = 'allowed_commands'
_MAX_WORD: Final = 100
_SHELLS: Final = frozenset(folder + name for folder in ('', '/bin/', '/usr/bin/') for name in ('bash', 'dash', 'sh'))
_LISTS_OF_SCRIPTS: Final = ('commands', 'cmds', 'scripts')


def allowed_commands(
    commands: Sequence[str], *, arg: str = 'command', otherwise: Otherwise = 'block'
) -> Callable[[ToolCallInfo], GuardrailResult]:
    """Allow a tool call only if every command that the shell would run for `arg` starts with one of `commands`.

    Each entry is the first words of a command, such as `'git status'`. Changes to the environment, function
    definitions, redirections that write a file, and text that does not parse get the `otherwise` verdict. Needs the
    `commands` extra.
    """
    entries = Entries(strings_in(commands, _NAME, 'commands'))
    check_arg(arg, _NAME)
    objection = Objection(otherwise, _NAME)
    with needs_extra('commands', _NAME):
        from handrail_detectors.tools.commands.simple_commands import simple_commands
    return _AllowedCommands(entries, arg, objection, simple_commands)


class _AllowedCommands:
    __name__ = _NAME
    stages = ('tool_call',)

    def __init__(
        self, entries: Entries, arg: str, objection: Objection, read_script: Callable[[str], Iterable[list[Word]]]
    ) -> None:
        self._entries = entries
        self._arg = arg
        self._objection = objection
        self._read_script = read_script

    def __call__(self, call: ToolCallInfo) -> GuardrailResult:
        try:
            commands = list(self._commands_in(call.args.get(self._arg)))
            if not commands:
                raise Refusal(refusals.NO_COMMAND)
            for command in commands:
                self._entries.check(command)
                check_builtin(command)
        except Refusal as refusal:
            return self._objection.to(refusal, _MAX_WORD)
        return ALLOW

    def code_in(self, arguments: Mapping[str, Any]) -> dict[str, Quoter]:
        from handrail_detectors.tools.commands.quoting import quote_for_shell  # It needs the extra.

        try:
            return dict.fromkeys(self._scripts_in(arguments.get(self._arg)) or (), quote_for_shell)
        except Refusal:  # The guard will say so.
            return {}

    def _commands_in(self, given: object) -> Iterator[list[Word]]:
        if (scripts := self._scripts_in(given)) is not None:
            for script in scripts:
                yield from self._read_script(script)
        elif items := self._items_of(given):
            yield [Word(f"'{item}'", item, is_literal=True) for item in items]  # With no shell, each is as if quoted.

    def _scripts_in(self, given: object) -> Sequence[str] | None:
        """The texts that a shell will read, or `None` for a program and its arguments."""
        if isinstance(given, str):
            return [given]
        items = self._items_of(given)
        if self._arg.lower().endswith(_LISTS_OF_SCRIPTS):
            return items
        return items[2:] if len(items) == 3 and items[0] in _SHELLS and items[1] in ('-c', '-lc') else None

    def _items_of(self, given: object) -> Sequence[str]:
        if isinstance(given, list | tuple) and len(given) > refusals.MAX_LENGTH:
            raise Refusal(refusals.TOO_LONG)
        if not isinstance(given, list | tuple) or not all(isinstance(item, str) for item in given):
            raise Refusal(f'the call must give a command, as text, in {self._arg!r}')
        if sum(map(len, given)) > refusals.MAX_LENGTH:
            raise Refusal(refusals.TOO_LONG)
        return given
