"""Hands the core what people have answered about calls, before the SDK acts on it. It has no hook for that."""

from typing import Any

from agents import RunContextWrapper

from handrail.adapter import Part, decode
from handrail_openai_agents import sdk_internals
from handrail_openai_agents.scope import Scope
from handrail_openai_agents.tools import approval_of, tool_for
from handrail_openai_agents.wiring import name_for_guards


async def take_answers(scope: Scope, context: RunContextWrapper[Any], *, is_resumed: bool) -> None:
    """Go through the step's calls: those that a resumed run waited on, or new ones that a standing answer covers."""
    agent, policy = scope.step.agent, scope.policy
    if not (is_resumed or policy.on_decision or policy.mentioned):
        return
    for call in scope.step.output:
        if (tool := tool_for(scope.step.tools, call)) is None:
            continue
        if is_resumed and (agent.name, call.call_id) not in scope.waiting:
            continue
        if (approved := approval_of(context, call, agent)) is None:
            continue
        part = Part(None, 'call', call.arguments, name_for_guards(tool, policy), call.call_id)
        if is_resumed:
            note = scope.waiting[agent.name, call.call_id]
            scope.run.show(call.call_id, decode(note.get('arguments') or call.arguments) or {}, note.get('reason'))
        with scope:
            await scope.run.answer(part, approved=approved)
        if approved and is_resumed and hasattr(tool, 'handrail_guard'):
            can_pause = not sdk_internals.is_always_approved(context, call.call_id)
            if await tool.handrail_guard.asks_again(context, call, can_pause=can_pause):
                sdk_internals.take_back_approval(context, call.call_id)
