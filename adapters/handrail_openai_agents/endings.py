"""Answers that no model wrote: a tool's result that ends the run, and the output of an error handler."""

import contextlib
import dataclasses
import inspect
from typing import Any, Final, cast

from agents import (
    FunctionToolResult,
    ItemHelpers,
    RunContextWrapper,
    RunErrorHandlerInput,
    RunErrorHandlerResult,
    ToolCallOutputItem,
    ToolsToFinalOutputResult,
)
from openai.types.responses import ResponseFunctionToolCall

from handrail import Decision, Policy
from handrail.verdicts import BLOCKED_ANSWER
from handrail_openai_agents.calls import Call
from handrail_openai_agents.items import as_item, texts_of, with_texts
from handrail_openai_agents.output_types import fit_output
from handrail_openai_agents.scope import Scope, scope_for

_GO_ON: Final = ToolsToFinalOutputResult(is_final_output=False)


class ToolEnding:
    """Takes the place of an agent's `tool_use_behavior`, judges the answer that it picks, and lets retries go on."""

    def __init__(self, behavior: Any, policy: Policy) -> None:
        self.behavior = behavior
        self._policy = policy
        self.chooses_late = callable(behavior) and policy.enforces('output')
        """Whether output guards learn only after the tools have finished which results they must judge."""

    def stops_at(self, *names: str) -> bool:
        """Whether a tool's result is known to be the answer, unless an earlier call's is."""
        if isinstance(self.behavior, dict):
            return any(name in self.behavior.get('stop_at_tool_names', ()) for name in names)
        return not callable(self.behavior)

    async def __call__(
        self, context: RunContextWrapper[Any], results: list[FunctionToolResult]
    ) -> ToolsToFinalOutputResult:
        scope = scope_for(self._policy, context)
        calls = [scope.calls.get(_call_id(result)) for result in results]
        if any(call and call.is_retried for call in calls):
            return _GO_ON
        if callable(self.behavior):
            choice = self.behavior(context, results)
            choice = await choice if inspect.isawaitable(choice) else choice
            if not isinstance(choice, ToolsToFinalOutputResult):
                return cast(ToolsToFinalOutputResult, choice)  # The SDK reports it.
            sources = [result for result in results if result.output is choice.final_output]
        else:
            sources = [result for result in results if self.stops_at(result.tool.name, result.tool.qualified_name)][:1]
            choice = ToolsToFinalOutputResult(bool(sources), sources[0].output if sources else None)
        if not (choice.is_final_output and self._policy.covers('output')):
            return choice

        early = (call.as_answer for call in calls if call and call.as_answer)
        verdict = next((verdict for returned, verdict in early if returned is choice.final_output), None)
        if verdict is None:
            verdict = await _judge(scope, choice.final_output)
            if isinstance(verdict, Exception) or verdict.refused or (verdict.replaced and sources):
                for source in sources or results:  # With no one source, all may show it.
                    _overwrite(source, _kept(scope, verdict))
            elif verdict.replaced:
                await _clean_ingredients(scope, results, verdict)
        if isinstance(verdict, Exception):
            raise scope.fail(verdict)
        if verdict.refused:
            return _GO_ON
        scope.answer_is_judged = True
        return ToolsToFinalOutputResult(is_final_output=True, final_output=verdict.value)


def will_answer(scope: Scope, call_id: str) -> bool:
    """Whether this call's result is to be the run's answer, and output guards will want it."""
    ending = scope.agent.tool_use_behavior
    if not (isinstance(ending, ToolEnding) and scope.policy.covers('output')):
        return False
    calls = [(item.call_id, item.name) for item in scope.response if item.type == 'function_call']
    if not {name for _, name in calls} <= {tool.name for tool in scope.tools}:  # A handoff comes before an answer.
        return False
    calls = calls or [(known, call.info.name) for known, call in scope.calls.items()]  # A resumed step.
    return call_id == next((known for known, name in calls if ending.stops_at(name)), None)


async def judge_early(scope: Scope, call: Call, result: Any) -> Any:
    """Judge a result as the answer before the tool returns it, since its span and hooks get it next."""
    verdict = await _judge(scope, result)
    if isinstance(verdict, Exception) or verdict.refused:
        result = call.refusal = _kept(scope, verdict)
    elif verdict.replaced:
        result = verdict.value
    call.as_answer = result, verdict
    return result


async def _judge(scope: Scope, answer: Any) -> Decision | Exception:
    """An error is returned, to be raised once history is clean."""
    agent = scope.agent
    try:
        answer = str(answer) if agent.output_type in (None, str) else answer
        return await scope.run.output(answer, validate=lambda value: fit_output(value, agent), native=scope.context)
    except Exception as error:
        return error


async def _clean_ingredients(scope: Scope, results: list[FunctionToolResult], answer: Decision) -> None:
    """An answer that a function made from these results was changed, and they may hold what was taken out of it."""
    asides = scope.run.asides(native=scope.context)
    asides.note_answer(answer)
    for result in results:
        item = result.run_item
        if not isinstance(item, ToolCallOutputItem):
            continue
        raw = as_item(item.raw_item)
        try:
            texts = [await asides.judge(text, is_prose=False) for text in texts_of(raw)]
        except Exception as error:
            scope.fail(error)  # Raised once history is clean.
            texts = [None for _ in texts_of(raw)]
        if texts != texts_of(raw):
            raw.update(with_texts(raw, [BLOCKED_ANSWER if text is None else text for text in texts]))
            result.output = item.output = raw['output']
    if scope.failure is not None:
        raise scope.stop()


def _kept(scope: Scope, verdict: Decision | Exception) -> Any:
    """What history keeps as the tool's result."""
    if isinstance(verdict, Exception):
        return scope.placeholder(verdict)
    return verdict.message if verdict.refused else verdict.value


def _call_id(result: FunctionToolResult) -> str:
    raw: Any = result.run_item.raw_item if result.run_item else {}
    return str(raw.get('call_id', ''))


def _overwrite(result: FunctionToolResult, output: Any) -> None:
    if isinstance(item := result.run_item, ToolCallOutputItem):
        call = ResponseFunctionToolCall(arguments='', call_id=_call_id(result), name='', type='function_call')
        result.output = item.output = output
        item.raw_item['output'] = ItemHelpers.tool_call_output_item(call, output)['output']  # type: ignore[index,arg-type]


def guard_error_handlers(scope: Scope, handlers: dict[str, Any]) -> dict[str, Any]:
    def guard(handler: Any) -> Any:
        async def guarded(problem: RunErrorHandlerInput[Any]) -> RunErrorHandlerResult | None:
            handled = handler(problem)
            if (handled := await handled if inspect.isawaitable(handled) else handled) is None:
                return None
            if isinstance(handled, dict) and 'final_output' in handled:
                handled = RunErrorHandlerResult(**handled)
            elif not isinstance(handled, RunErrorHandlerResult):
                handled = RunErrorHandlerResult(handled)
            agent, answer = problem.run_data.last_agent, handled.final_output
            if agent.output_type not in (None, str):
                with contextlib.suppress(ValueError):  # The SDK reports it.
                    answer = fit_output(answer, agent)  # A handler may give a dict, but guards see the typed object.
            with scope:
                decision = await scope.run.output(
                    answer, validate=lambda value: fit_output(value, agent), can_retry=False, native=problem.context
                )
            scope.answer_is_judged = True
            return dataclasses.replace(handled, final_output=decision.value)

        return guarded

    return {kind: handler and guard(handler) for kind, handler in handlers.items()}
