"""The `otherwise` option: what becomes of a call that an allow-list does not cover."""

from collections.abc import Callable
from typing import Final, Literal, TypeAlias

from handrail.verdicts import GuardrailResult
from handrail_detectors.options import check_choice

Otherwise: TypeAlias = Literal['block', 'retry', 'approve']

_WORDINGS: Final[dict[Otherwise, str]] = {
    'block': 'Blocked: {}.',
    'retry': 'Rejected: {}. Change the call and try again.',
    'approve': 'Needs approval: {}.',
}


class Objection:
    """Gives the verdict that `otherwise` chose, worded for the model or for the person who is asked."""

    def __init__(self, otherwise: Otherwise, owner: str) -> None:
        check_choice(otherwise, tuple(_WORDINGS), owner, 'otherwise')
        self._verdict: Callable[..., GuardrailResult] = getattr(GuardrailResult, otherwise)
        self._wording = _WORDINGS[otherwise]

    def __call__(self, problem: str, info: object = None) -> GuardrailResult:
        """`problem` is a clause, such as "the command writes a file". It quotes nothing that the model wrote."""
        return self._verdict(self._wording.format(problem), info=info)
