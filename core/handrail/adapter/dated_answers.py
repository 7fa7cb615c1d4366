"""Respells the restored birth dates in a typed answer, for the fields that want a date."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Final

from handrail.adapter.answer_formats import TEXT, AnswerFormat, unfenced
from handrail.adapter.parts import Outcome
from handrail.chain.checker import Checker
from handrail.chain.stand_ins import STAND_IN_LABEL, refusal_for
from handrail.chain.typed_dates import UnclearDate, refused_as_dates
from handrail.errors import OutputBlocked
from handrail.masking import Restored

_LABEL: Final = replace(STAND_IN_LABEL, max_retries=1)


async def with_dates(
    checker: Checker, answer: Restored, tool: str, formats: Sequence[AnswerFormat], outcome: Outcome, can_retry: bool
) -> str:
    """The answer's real text. For a date with no one reading, this sets `outcome.retry` or raises `OutputBlocked`."""
    assert checker.stand_ins is not None
    text: str = answer.value
    try:
        shown, real = json.loads(unfenced(answer.original)), json.loads(unfenced(text))
    except (ValueError, RecursionError):
        return text

    async def probe(data: Any) -> dict[str, bool]:
        wanted: dict[str, bool] = {}
        for format in formats:
            if format.tool == tool:
                wanted |= await refused_as_dates(format.parse, json.dumps(data))
        return wanted

    try:
        dated = await checker.stand_ins.with_dates(shown, real, probe)
    except UnclearDate as error:
        message = refusal_for(error)
    else:
        return text if dated is real else json.dumps(dated, ensure_ascii=False)
    # A model that can only fill in the type has no way to ask the user, and might make up a date.
    outcome.retry = await _instruction(checker, message, can_ask=can_retry and TEXT in formats)
    return text


async def _instruction(checker: Checker, message: str, *, can_ask: bool) -> str:
    """Report a refusal, and return it for the model. Raises `OutputBlocked` if it cannot be asked again."""
    decision = checker.new_decision('output', None)
    decision.settle(_LABEL, 'retry' if can_ask else 'block', message)
    is_retry = can_ask and checker.spend_retry(decision)
    await checker.report(decision)
    if not is_retry:
        raise OutputBlocked(decision.message, decision=decision)
    return message
