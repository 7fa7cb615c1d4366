"""Scrubs what a person wrote in their decisions, before LangGraph stores the resume value."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langgraph.types import Command, StateSnapshot

from handrail_langchain.invocation import Invocation
from handrail_langchain.messages import NOTE


async def scrubbed_resume(
    invocation: Invocation, given: Any, load: Callable[[], Awaitable[StateSnapshot | None]]
) -> Any:
    """A graph's input. In a resume, each message and edit has passed the result redactors of its tool."""
    if not (isinstance(given, Command) and isinstance(given.resume, dict) and invocation.wiring.guards_results):
        return given
    resume, state = given.resume, await load()
    for pause in state.interrupts if state else ():
        if pause.id in resume:
            resume = {**resume, pause.id: await _answer(invocation, pause.value, resume[pause.id])}
        else:
            resume = await _answer(invocation, pause.value, resume)
    return replace(given, resume=resume)


async def _answer(invocation: Invocation, question: Any, answer: Any) -> Any:
    if not (isinstance(question, dict) and isinstance(answer, dict)):
        return answer
    if question.get('type') == 'tool_approval':  # `HumanInTheLoopMiddleware` in per-call mode.
        return await _decision(invocation, question, question, answer)
    if not ((actions := question.get('action_requests')) and isinstance(answer.get('decisions'), list | tuple)):
        return answer
    pairs = zip(itertools.cycle(actions), answer['decisions'])
    return {**answer, 'decisions': [await _decision(invocation, question, *pair) for pair in pairs]}


async def _decision(invocation: Invocation, question: dict[str, Any], call: dict[str, Any], decision: Any) -> Any:
    async def scrubbed(value: Any) -> Any:
        return await invocation.scrubbed(value, call['name'], call.get('tool_call_id', ''))

    if not isinstance(decision, dict):
        return decision
    if isinstance(decision.get('message'), str):
        decision = {**decision, 'message': await scrubbed(decision['message'])}
    # Only a guarded agent, which has put its note on the question, takes the real arguments back.
    if NOTE not in question or not isinstance(edit := decision.get('edited_action'), dict):
        return decision
    if not isinstance(real := edit.get('args'), dict) or (stored := await scrubbed(real)) == real:
        return decision
    if call is question:  # LangGraph checks these against the tool's schema, which a placeholder may not fit.
        stored = {name: new if new == real.get(name) else call['args'].get(name, new) for name, new in stored.items()}
    return {**decision, 'edited_action': {**edit, 'args': invocation.pauses.edited_calls.put_aside(real, stored)}}
