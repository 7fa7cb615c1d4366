"""Asking a person before a tool runs."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import Any

from handrail.calls import ToolCallInfo
from handrail.context import GuardContext
from handrail.errors import PolicyError
from handrail.guards import is_async
from handrail.verdicts import ALLOW, GuardrailResult
from handrail_detectors.wrapper_guard import Awaiting, Delegating


def require_approval(
    when: Callable[[ToolCallInfo], object] | Callable[[GuardContext[Any], ToolCallInfo], object] | None = None,
    *,
    reason: str | None = None,
) -> Callable[..., Any]:
    """Pause a tool call until a person approves it: always, or when `when` holds.

    `when` takes `(call)` or `(ctx, call)`, and may be async.
    """
    if when is not None and not callable(when):
        raise PolicyError(
            f'require_approval: `when` must be a function of the call, not {type(when).__name__}. '
            'To ask for every call, use require_approval(), with the parentheses.'
        )
    when = _always if when is None else when
    return (_AsyncApproval if is_async(when) else _Approval)(when, GuardrailResult.approve(reason))


def _always(call: ToolCallInfo) -> bool:
    return True


class _Approval(Delegating):
    __name__ = 'require_approval'
    stages = ('tool_call',)

    def __init__(self, when: Callable[..., object], approve: GuardrailResult) -> None:
        super().__init__(when)
        self._approve = approve

    def __call__(self, *arguments: Any) -> Any:
        holds = self._function(*arguments)
        if isawaitable(holds):
            return self._once_known(holds)
        return self._approve if holds else ALLOW

    async def _once_known(self, holds: Awaitable[object]) -> GuardrailResult:
        return self._approve if await holds else ALLOW


class _AsyncApproval(Awaiting, _Approval):
    pass
