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
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    RetryPromptPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_core import to_jsonable_python

from handrail import ToolBlocked, ToolCallInfo
from handrail.adapter import Ask, Part, Refuse, decode
from handrail_pydantic_ai.messages import last_response
from handrail_pydantic_ai.sdk_internals import set_field
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.tool_calls import Refused, ToolCalls, part_of
from handrail_pydantic_ai.tool_results import ToolResults, as_reply, info_of


class DeferredTools:
    def __init__(self, state: RunState, calls: ToolCalls, results: ToolResults) -> None:
        self._state = state
        self._calls = calls
        self._results = results

    async def watch(self, ctx: RunContext[Any], events: AsyncIterable[AgentStreamEvent]) -> AsyncIterator[Any]:
        """Guard what a handler of deferred calls gets and gives. It has no hook, but events carry its very objects."""
        async for event in events:
            if isinstance(event, DeferredToolRequestsEvent):
                await self.show_final_arguments(ctx, event.requests)
            elif isinstance(event, FunctionToolCallEvent):
                event = self._as_asked(event)
            elif isinstance(event, DeferredToolResultsEvent):
                await self._judge_handled(ctx, event.results)
            elif isinstance(event, FunctionToolResultEvent) and event.part.outcome == 'success':
                await self._judge_cached(ctx, event.part)
            yield event

    # Going out

    async def show_final_arguments(self, ctx: RunContext[Any], requests: DeferredToolRequests) -> None:
        """Show the final arguments. The calls are copies, so history keeps the model's own."""
        for field, is_external in (('approvals', False), ('calls', True)):
            shown = [await self._shown(ctx, requests, call, is_external) for call in getattr(requests, field)]
            set_field(requests, field, shown)

    async def _shown(
        self, ctx: RunContext[Any], requests: DeferredToolRequests, call: ToolCallPart, is_external: bool
    ) -> ToolCallPart:
        call_ctx = dataclasses.replace(ctx, tool_name=call.tool_name, tool_call_id=call.tool_call_id)
        try:
            await self._calls.judge_if_missed(call_ctx, call, is_external=is_external)
        except ApprovalRequired as asked:
            requests.metadata[call.tool_call_id] = asked.metadata or {}
        except Refused as refusal:  # The run is over, so the model cannot be told. The end user gets no instruction.
            reason = None if refusal.is_retry else await self._state.run.restore(refusal.message)
            raise ToolBlocked(call.tool_name, reason) from None
        step, run, call_id = self._calls.step, self._state.run, call.tool_call_id
        if (verdict := step.verdicts.get(call_id)) is None:
            return call
        if is_external:
            args = await self._calls.real_args(call_id, verdict.call.args)
            return _with_args(requests, call, args) if verdict.is_changed or verdict.revealed else call
        if run.tool(call.tool_name).enforces('tool_call') and run in step.own_verdicts[call_id]:
            run.show(part_of(call), step.own_verdicts[call_id][run].raw)
        if call_id in step.new_edits:
            step.kept_edits[call_id] = verdict.raw if verdict.is_redacted else step.new_edits[call_id]
        if not (verdict.is_changed or call_id in step.kept_edits):
            return call
        # Not the validated form: a person may send these back as their edit, to be converted again.
        return dataclasses.replace(_with_args(requests, call, verdict.call.args), args=verdict.raw)

    def _as_asked(self, event: FunctionToolCallEvent) -> FunctionToolCallEvent:
        """The event of a call that a guard asks about, with the final arguments. A chat UI shows the person these."""
        verdict = self._calls.step.verdicts.get(event.part.tool_call_id)
        if not isinstance(verdict, Ask) or verdict.raw == decode(event.part.args):
            return event
        return dataclasses.replace(event, part=dataclasses.replace(event.part, args=verdict.raw))

    def with_stand_ins(self, requests: DeferredToolRequests) -> DeferredToolRequests:
        """A copy for the run's span."""
        masked, verdicts = (
            dataclasses.replace(requests, validated_args=dict(requests.validated_args)),
            self._calls.step.verdicts,
        )
        masked.calls = [
            _with_args(masked, call, verdicts[call.tool_call_id].call.args) if call.tool_call_id in verdicts else call
            for call in requests.calls
        ]
        return masked

    # Coming back

    async def resume(self, ctx: RunContext[Any], node: CallToolsNode[Any, Any]) -> None:
        """Judge the results in `deferred_tool_results`."""
        results: dict[str, Any] = node.tool_call_results or {}
        for call in node.model_response.tool_calls:
            if (result := results.get(call.tool_call_id, 'skip')) != 'skip':
                results[call.tool_call_id] = await self._judge_supplied(ctx, call, result)

    async def _judge_handled(self, ctx: RunContext[Any], handled: DeferredToolResults) -> None:
        supplied, calls, approvals = handled.to_tool_call_results(), dict(handled.calls), dict(handled.approvals)
        for call in _latest_calls(ctx):
            if (result := supplied.get(call.tool_call_id)) is not None:
                answers: dict[str, Any] = calls if call.tool_call_id in calls else approvals
                if (judged := await self._judge_supplied(ctx, call, result)) is not result:
                    answers[call.tool_call_id] = judged
        set_field(handled, 'calls', calls)
        set_field(handled, 'approvals', approvals)

    async def _judge_supplied(self, ctx: RunContext[Any], part: ToolCallPart, result: Any) -> Any:
        if isinstance(result, ToolApproved):
            return await self._approved(part, result)
        if isinstance(result, ToolDenied):
            await self._state.run.answer(part_of(part), approved=False)
        if not self._guards_results(part.tool_name):
            return result
        call = self._info(part)
        if isinstance(result, ToolDenied):  # A person's words, and no result: a guard for results may not fit them.
            outcome = await self._state.run.scrub([Part(0, 'notice', result.message, call.name, call.tool_call_id)])
            if outcome.error is not None:
                raise outcome.error
            return ToolDenied(str(outcome.edits[0])) if outcome.edits else result
        if not isinstance(result, ToolReturn):
            message = result.content if isinstance(result, RetryPromptPart) else result.message
            kind = ToolFailed if isinstance(result, ToolFailed) else ModelRetry
            return as_reply(kind, await self._results.judge(ctx, call, message), result)
        # The SDK wraps each bare result. Guards get it as they would from a function tool.
        is_bare = result.content is None and result.metadata is None and result.tools is None
        if isinstance(
            verdict := await self._results.judge(ctx, call, result.return_value if is_bare else result), Refuse
        ):
            return ToolFailed(verdict.message)
        if not verdict.is_changed:
            return result
        return verdict.value if isinstance(verdict.value, ToolReturn) else ToolReturn(verdict.value)

    async def _approved(self, call: ToolCallPart, approval: ToolApproved) -> ToolApproved:
        """Report an approval. If it is for a person's earlier edit, give the SDK that edit again."""
        state, step, call_id = self._state, self._calls.step, call.tool_call_id
        kept = step.kept_edits.get(call_id)
        edit = None if approval.override_args is kept else approval.override_args  # Another policy may have put it in.
        await state.run.answer(part_of(call), approved=True, edit=edit, is_unrecorded=state.is_unrecorded)
        if edit is not None:
            step.new_edits[call_id] = edit
            return approval
        step.new_edits.pop(call_id, None)
        return approval if kept is None else dataclasses.replace(approval, override_args=kept)

    def _guards_results(self, name: str) -> bool:
        return self._state.run.tool(name).covers('tool_result')

    async def _judge_cached(self, ctx: RunContext[Any], part: ToolReturnPart) -> None:
        """Judge a result that another capability gave from outside our hooks."""
        if part.tool_call_id in self._results.judged or not self._guards_results(part.tool_name):
            return
        calls = (call for call in _latest_calls(ctx) if call.tool_call_id == part.tool_call_id)
        call = next(calls, ToolCallPart(part.tool_name, None, part.tool_call_id))
        verdict = await self._results.judge(ctx, self._info(call), part.content)
        set_field(part, 'content', verdict.message if isinstance(verdict, Refuse) else verdict.value)
        if isinstance(verdict, Refuse):
            part.outcome, part.retry = 'failed', None

    def _info(self, call: ToolCallPart) -> ToolCallInfo:
        verdict = self._calls.step.verdicts.get(call.tool_call_id)
        return info_of(call) if verdict is None else verdict.call


def _latest_calls(ctx: RunContext[Any]) -> list[ToolCallPart]:
    return response.tool_calls if (response := last_response(ctx.messages)) else []


def _with_args(requests: DeferredToolRequests, call: ToolCallPart, args: dict[str, Any]) -> ToolCallPart:
    plain = requests.validated_args[call.tool_call_id] = to_jsonable_python(args, serialize_unknown=True)
    return dataclasses.replace(call, args=plain)
