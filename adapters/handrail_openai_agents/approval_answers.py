"""Hands the core what people have answered about calls, before the SDK acts on it. It has no hook for that."""

import functools
from collections.abc import Iterator
from typing import Any

from agents import RunContextWrapper

from handrail.adapter import Part, decode
from handrail_openai_agents import sdk_internals
from handrail_openai_agents.scope import Scope
from handrail_openai_agents.tools import approval_of, tool_for
from handrail_responses.items import tool_name


def note_what_was_shown(scope: Scope, agent: Any) -> None:
    """Tell the core of each call that a resumed run waited on, as `approval_request` showed it."""
    for call, part in _waiting_calls(scope, agent):
        note = scope.waiting[agent.name, call.call_id]
        if 'arguments' in note or scope.run.tool(part.tool).checks_calls:
            scope.run.show(part, decode(note.get('arguments') or call.arguments) or {}, note.get('reason'))


async def take_answers(scope: Scope, context: RunContextWrapper[Any]) -> None:
    """Report the answers that a resumed run brings, and take back the approval of a call that has since changed."""
    agent = scope.step.agent
    for call, part in _waiting_calls(scope, agent):
        guard = getattr(tool_for(scope.step.tools, call), 'handrail_guard', None)
        if (approved := await _answer(scope, context, call, part)) is False:
            await sdk_internals.change_rejection(context, call.call_id, functools.partial(_scrubbed, scope, part))
        if approved and guard is not None:
            sdk_internals.take_back_approval(trial := sdk_internals.copy_of_context(context), call.call_id)
            can_pause = approval_of(trial, call, agent) is None  # Not if all the tool's calls are approved.
            if await guard.asks_again(context, call, can_pause=can_pause):
                sdk_internals.take_back_approval(context, call.call_id)


async def take_standing_answers(scope: Scope, context: RunContextWrapper[Any]) -> None:
    """Report the new calls that an answer for all of a tool's calls covers."""
    if scope.policy.on_decision or scope.policy.mentioned:
        for call in scope.step.output:
            if tool_for(scope.step.tools, call) is not None:
                await _answer(scope, context, call, _part_of(call, scope))


async def _answer(scope: Scope, context: RunContextWrapper[Any], call: Any, part: Part) -> bool | None:
    if (approved := approval_of(context, call, scope.step.agent)) is not None:
        with scope:
            await scope.run.answer(part, approved=approved)
    return approved


async def _scrubbed(scope: Scope, call: Part, message: str) -> str:
    """A rejection's message as the tool's result redactors and stand-ins leave it. The SDK stores it as the result."""
    with scope:
        outcome = await scope.run.scrub([call._replace(ref=0, kind='notice', value=message)])
    return str(outcome.edits.get(0, message))


def _waiting_calls(scope: Scope, agent: Any) -> Iterator[tuple[Any, Part]]:
    for call in scope.step.output:
        if call.type == 'function_call' and (agent.name, call.call_id) in scope.waiting:
            yield call, _part_of(call, scope)


def _part_of(call: Any, scope: Scope) -> Part:
    return Part(
        None, 'call', call.arguments, tool_name(call.name, call.namespace, scope.policy.mentioned), call.call_id
    )
