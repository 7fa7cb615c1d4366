"""The `otherwise` option: what becomes of a call that an allow-list does not cover."""

from collections.abc import Callable
from typing import Final, Literal, TypeAlias

from handrail.verdicts import GuardrailResult, stock_block
from handrail_detectors.options import check_choice

Otherwise: TypeAlias = Literal['block', 'retry', 'approve']

_VERDICTS: Final[dict[Otherwise, tuple[Callable[..., GuardrailResult], str]]] = {
    'block': (stock_block, 'Blocked: {}.'),
    'retry': (GuardrailResult.retry, 'Rejected: {}. Change the call and try again.'),
    'approve': (GuardrailResult.approve, 'Needs approval: {}.'),
}


class Refusal(Exception):
    """Ends the reading of an argument. `problem` is a clause; `word` is the text at fault, which no message quotes."""

    def __init__(self, problem: str, word: bytes | str | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.word = word.decode(errors='ignore') if isinstance(word, bytes) else word


class Objection:
    """Gives the verdict that `otherwise` chose, worded for the model or for the person who is asked."""

    def __init__(self, otherwise: Otherwise, owner: str) -> None:
        check_choice(otherwise, tuple(_VERDICTS), owner, 'otherwise')
        self._verdict, self._wording = _VERDICTS[otherwise]

    def __call__(self, problem: str, info: object = None) -> GuardrailResult:
        """`problem` is a clause, such as "the command writes a file". It quotes nothing that the model wrote."""
        return self._verdict(self._wording.format(problem), info=info)

    def to(self, refusal: Refusal, max_word: int) -> GuardrailResult:
        """The verdict for a refusal, with at most `max_word` characters of its word in `info`."""
        return self(refusal.problem, {'word': refusal.word[:max_word]} if refusal.word else None)
