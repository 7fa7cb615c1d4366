"""Which redirections are harmless: they write no file, open no connection and set no variable."""

from typing import Final

from handrail_detectors.tools.commands import refusals
from handrail_detectors.tools.commands.words import Operator, Word
from handrail_detectors.tools.otherwise import Refusal

_OUTPUTS: Final = frozenset({'>', '>>', '>|', '>&', '&>', '&>>'})
_INPUTS: Final = frozenset({'<', '<&', '<<', '<<-', '<<<'})
REDIRECTIONS: Final = _OUTPUTS | _INPUTS
_SOCKETS: Final = ('/dev/tcp/', '/dev/udp/')  # Bash itself connects to these.


def check_redirection(operator: Operator, target: Word) -> None:
    # `{name}>` sets a variable, and dash takes the 10 of `10>` for an argument.
    if len(operator.descriptor) > 1:
        raise Refusal(refusals.REDIRECTION, operator.descriptor)
    if operator.text in _OUTPUTS:
        if not _is_harmless_output(operator, target):
            raise Refusal(refusals.WRITES, target.text)
    elif operator.descriptor not in ('', '0') or (operator.text == '<&' and target.text != '-'):
        raise Refusal(refusals.REDIRECTION, operator.descriptor + operator.text)
    elif operator.text == '<' and _may_be_socket(target):
        raise Refusal(refusals.READS, target.text)


def _is_harmless_output(operator: Operator, target: Word) -> bool:
    # Not /dev/stdout or /dev/stderr: opening one empties the file that the tool may be logging to.
    if target.is_literal and target.known == '/dev/null':
        return True
    if operator.text == '>&':
        return target.text in ('1', '2', '-')
    return target.text.startswith('>(') and target.has_one_part


def _may_be_socket(target: Word) -> bool:
    if target.text.startswith(('~/', '<(')):
        return False
    if target.known.startswith(_SOCKETS):
        return True
    return not target.is_literal and any(socket.startswith(target.known) for socket in _SOCKETS)
