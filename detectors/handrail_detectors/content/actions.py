"""The `action` option: the verdict of a content check that objects to a value."""

from typing import Literal, TypeAlias, get_args

from handrail.verdicts import GuardrailResult
from handrail_detectors.options import check_choice

CheckAction: TypeAlias = Literal['block', 'retry', 'approve']


def verdict_for(
    action: CheckAction, message: str | None, *, owner: str, reason: str, advice: str = 'Try again, and avoid that.'
) -> GuardrailResult:
    """Make the verdict. With no `message`, an approver is told `reason`, and a model gets `advice` as well."""
    check_choice(action, get_args(CheckAction), owner, 'action')
    if action == 'retry':
        return GuardrailResult.retry(message or f'{reason} {advice}')
    return GuardrailResult.block(message) if action == 'block' else GuardrailResult.approve(message or reason)
