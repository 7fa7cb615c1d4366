"""Calls that leave the run, for approval or to be executed elsewhere, and the results that come back."""

import dataclasses
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    CallToolsNode,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    ToolApproved,
    ToolDenied,
    ToolFailed,
)
from pydantic_ai.messages import (
    AgentStreamEvent,
    DeferredToolRequestsEvent,
    DeferredToolResultsEvent,
    FunctionToolResultEvent,
    ModelResponse,
    RetryPromptPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_core import to_jsonable_python

from handrail import ToolBlocked, ToolCallInfo, ToolResultInfo
from handrail_pydantic_ai.calls import Calls, Refused
from handrail_pydantic_ai.history import args_of, is_output_call, parts_of, start_of_turn
from handrail_pydantic_ai.results import Results, as_reply
from handrail_pydantic_ai.state import RunState


class Deferred:
    def __init__(self, state: RunState, calls: Calls, results: Results) -> None:
        self._state = state
        self._calls = calls
        self._results = results
        self._may_end_in_results = True
        self._masked: dict[str, dict[str, Any]] = {}
        """By call id, the arguments of revealed external calls before they were revealed."""

    async def watch(self, ctx: RunContext[Any], events: AsyncIterable[AgentStreamEvent]) -> AsyncIterator[Any]:
        """No hook stands between the SDK and a handler of deferred calls, but these events carry their very objects."""
        async for event in events:
            if isinstance(event, DeferredToolRequestsEvent):
                await self.present(ctx, event.requests)
            elif isinstance(event, DeferredToolResultsEvent):
                await self._judge_handled(ctx, event.results)
            elif isinstance(event, FunctionToolResultEvent) and event.part.outcome == 'success':
                await self._judge_part(ctx, event.part)  # In case another capability answered from a cache.
            yield event

    # Going out

    async def present(self, ctx: RunContext[Any], requests: DeferredToolRequests) -> None:
        """Show the final arguments. The calls are copies, so history keeps the model's own."""
        requests.approvals = [await self._shown(ctx, requests, call, is_external=False) for call in requests.approvals]
        requests.calls = [await self._handed_out(ctx, requests, call) for call in requests.calls]

    async def _shown(
        self, ctx: RunContext[Any], requests: DeferredToolRequests, call: ToolCallPart, *, is_external: bool
    ) -> ToolCallPart:
        try:
            await self._calls.admit_if_missed(_context_of(ctx, call), call, is_external=is_external)
        except ApprovalRequired as asked:
            requests.metadata[call.tool_call_id] = asked.metadata or {}
        except Refused as refusal:  # The run is over, so the model cannot be told.
            raise ToolBlocked(call.tool_name, refusal.message) from None
        args = self._calls.replaced.get(call.tool_call_id)
        return call if args is None else _with_args(requests, call, args)

    async def _handed_out(
        self, ctx: RunContext[Any], requests: DeferredToolRequests, call: ToolCallPart
    ) -> ToolCallPart:
        if call.tool_call_id in self._masked:
            return call
        call = await self._shown(ctx, requests, call, is_external=True)
        if call.tool_name not in self._state.policy.revealed:
            return call
        self._masked[call.tool_call_id] = args = args_of(call)
        return _with_args(requests, call, await self._calls.reveal(_context_of(ctx, call), call.tool_name, args))

    def with_stand_ins(self, requests: DeferredToolRequests) -> DeferredToolRequests:
        """A copy for the run's span."""
        masked = dataclasses.replace(requests, validated_args=dict(requests.validated_args))
        masked.calls = [
            _with_args(masked, call, self._masked[call.tool_call_id]) if call.tool_call_id in self._masked else call
            for call in requests.calls
        ]
        return masked

    # Coming back

    async def resume(self, ctx: RunContext[Any], node: CallToolsNode[Any, Any]) -> None:
        self._may_end_in_results = False  # Those in the history were judged before the pause.
        results: dict[str, Any] = node.tool_call_results or {}
        for call in node.model_response.tool_calls:
            if (result := results.get(call.tool_call_id, 'skip')) != 'skip':
                results[call.tool_call_id] = await self._judge_supplied(ctx, call, result)

    async def _judge_handled(self, ctx: RunContext[Any], handled: DeferredToolResults) -> None:
        supplied = handled.to_tool_call_results()
        handled.calls, handled.approvals = dict(handled.calls), dict(handled.approvals)
        for call in _latest_calls(ctx):
            if (result := supplied.get(call.tool_call_id)) is not None:
                answers: dict[str, Any] = handled.calls if call.tool_call_id in handled.calls else handled.approvals
                if (judged := await self._judge_supplied(ctx, call, result)) is not result:
                    answers[call.tool_call_id] = judged

    async def _judge_supplied(self, ctx: RunContext[Any], part: ToolCallPart, result: Any) -> Any:
        if isinstance(result, ToolApproved) or not self._state.policy.covers('tool_result', part.tool_name):
            return result
        call = self._info(part)
        if isinstance(result, ToolDenied):  # A person's words, and no result: a guard for results may not fit them.
            denial = ToolResultInfo(call.name, call.args, call.tool_call_id, result=result.message)
            changes = await self._state.run.scrub([denial], native=ctx)
            return ToolDenied(str(changes[0])) if changes else result
        if isinstance(result, ToolReturn):
            # The SDK wraps each bare result. Guards get it as they would from a function tool.
            is_bare = result.content is None and result.metadata is None and result.tools is None
            decision = await self._results.judge(ctx, call, result.return_value if is_bare else result)
            if decision.refused:
                return as_reply(ToolFailed, decision)
            if not decision.replaced:
                return result
            return decision.value if isinstance(decision.value, ToolReturn) else ToolReturn(decision.value)
        message = result.content if isinstance(result, RetryPromptPart) else result.message
        decision = await self._results.judge(ctx, call, message)
        if decision.action == 'allow':
            return result
        return as_reply(ToolFailed if isinstance(result, ToolFailed) else ModelRetry, decision)

    async def start_step(self, ctx: RunContext[Any]) -> None:
        # Results at the end of a supplied history are as new to the model as any: a UI's tools answer that way.
        if self._may_end_in_results and self._state.policy.covers('tool_result'):
            for part in parts_of(ctx.messages[start_of_turn(ctx.messages) :]):
                if isinstance(part, ToolReturnPart) and part.outcome not in ('denied', 'skipped'):
                    await self._judge_part(ctx, part)
        self._may_end_in_results = False
        # Some models number the calls of each response from zero.
        self._calls.forget()
        self._results.forget()
        self._masked.clear()

    async def _judge_part(self, ctx: RunContext[Any], part: ToolReturnPart) -> None:
        if self._results.was_judged(part.tool_call_id) or not self._state.policy.covers('tool_result', part.tool_name):
            return
        calls = (call for call in _latest_calls(ctx) if call.tool_call_id == part.tool_call_id)
        call = next(calls, ToolCallPart(part.tool_name, None, part.tool_call_id))
        if not is_output_call(call, part.content):
            decision = await self._results.judge(ctx, self._info(call), part.content)
            part.content = decision.message if decision.refused else decision.value
            if decision.refused:
                part.outcome, part.retry = 'failed', None

    def _info(self, call: ToolCallPart) -> ToolCallInfo:
        args = self._calls.replaced.get(call.tool_call_id) or args_of(call)
        return ToolCallInfo(call.tool_name, args, call.tool_call_id)


def _context_of(ctx: RunContext[Any], call: ToolCallPart) -> RunContext[Any]:
    return dataclasses.replace(ctx, tool_name=call.tool_name, tool_call_id=call.tool_call_id)


def _latest_calls(ctx: RunContext[Any]) -> list[ToolCallPart]:
    return next((message.tool_calls for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), [])


def _with_args(requests: DeferredToolRequests, call: ToolCallPart, args: dict[str, Any]) -> ToolCallPart:
    plain = requests.validated_args[call.tool_call_id] = to_jsonable_python(args, serialize_unknown=True)
    return dataclasses.replace(call, args=plain)
