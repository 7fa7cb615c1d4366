"""The seam round a function tool: before approval, before the call, and round the call itself."""

import copy
import functools
import inspect
from typing import Any, Final

from agents import (
    FunctionTool,
    RunContextWrapper,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOriginType,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool_context import ToolContext

from handrail import Policy, ToolResultInfo
from handrail_openai_agents import endings, results
from handrail_openai_agents.calls import Call, CallJudge
from handrail_openai_agents.items import policy_name
from handrail_openai_agents.parameters import decode
from handrail_openai_agents.recording import clear_tool_span
from handrail_openai_agents.scope import Scope, scope_for

_NAME: Final = 'handrail'
_SEAM: Final = '_handrail_seam'
# The SDK inspects an invoker at every call, which takes longer than a whole chain unless the answer is at hand.
_INVOKE: Final = inspect.signature(lambda context, arguments: None)
_NOT_APPROVED: Final = 'Blocked: this call needs an approval that it did not get.'
_NOT_SHOWN: Final = (
    'Blocked: this call needs approval, but its changed arguments cannot be shown outside GuardedRunner.'
)


def guard_tool(tool: FunctionTool, policy: Policy, *, may_answer: bool) -> FunctionTool:
    """A copy of `tool` under `policy`, or `tool` itself if no guard applies. `may_answer`: its result can end a run."""
    seam: _Seam | None = getattr(tool, _SEAM, None)
    if seam is not None and seam.policy is policy:
        return tool
    name = policy_name(policy, tool.name, tool.qualified_name.removesuffix(tool.name).removesuffix('.'))
    if not (may_answer or policy.covers('tool_call', name) or policy.covers('tool_result', name)):
        return tool
    return _Seam(tool, policy, name).attach()


def without_passes(verdicts: list[Any]) -> list[Any]:
    """A run's native tool guardrail results, less those in which the seam only let a call through."""
    return [v for v in verdicts if v.guardrail.name != _NAME or v.output.behavior['type'] != 'allow']


class _Seam:
    def __init__(self, tool: FunctionTool, policy: Policy, name: str) -> None:
        self.policy = policy
        self._tool = tool
        self._calls = CallJudge(tool, policy, name)
        self._judges_calls = policy.covers('tool_call', name)
        self._judges_results = policy.covers('tool_result', name)
        self._clears_span = policy.enforces('tool_result', name) or policy.enforces('output')

    def attach(self) -> FunctionTool:
        tool = copy.copy(self._tool)
        setattr(tool, _SEAM, self)
        tool.on_invoke_tool = invoke = functools.partial(self.invoke)
        invoke.__signature__ = _INVOKE  # type: ignore[attr-defined]
        if self._judges_calls or callable(tool.needs_approval):
            tool.needs_approval = self.needs_approval
        if self._judges_calls:
            admit = ToolInputGuardrail[Any](self.admit, _NAME)
            tool.tool_input_guardrails = [admit, *(tool.tool_input_guardrails or ())]
        if tool.output_json_schema is not None:  # Only a native rejection may bypass the schema.
            reject = ToolOutputGuardrail[Any](self.reject_refused, _NAME)
            tool.tool_output_guardrails = [reject, *(tool.tool_output_guardrails or ())]
        return tool

    # Before the call

    async def needs_approval(self, context: RunContextWrapper[Any], raw: dict[str, Any] | None, call_id: str) -> bool:
        scope = scope_for(self.policy, context, derived=True)
        call = await self._calls.judge(scope, context, raw, call_id, approved=False)
        if call.refusal is not None or (not call.is_valid and call.arguments is not None):
            return False
        if not (call.approval or await self._asks_itself(context, call)):
            return False
        if scope.notes is not None:
            scope.notes[call_id] = {'reason': call.approval and call.approval.message, 'arguments': call.arguments}
        elif call.arguments is not None:
            call.refusal = _NOT_SHOWN
        return call.refusal is None

    async def _asks_itself(self, context: RunContextWrapper[Any], call: Call) -> bool:
        own = self._tool.needs_approval
        if not callable(own):
            return own
        # The SDK's rule, which it cannot apply through this seam: the callback reads JSON, so it may decide only if
        # validation changes nothing.
        if not call.is_valid or _spelled(call.info.args) != _spelled(call.raw):
            return True
        answer: Any = own(context, call.raw, call.info.tool_call_id)
        return bool(await answer if inspect.isawaitable(answer) else answer)

    async def admit(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        scope = scope_for(self.policy, context, derived=True)
        call = await self._recall(scope, context)
        if call.refusal is not None:
            scope.transcript.add_result(context.tool_call_id, call.refusal, call.info.name)
            return ToolGuardrailFunctionOutput.reject_content(call.refusal)
        if call.is_valid and call.arguments is not None:  # For the application's own guardrails and hooks.
            context.tool_arguments = call.arguments
        return ToolGuardrailFunctionOutput.allow()

    async def _recall(self, scope: Scope, context: ToolContext[Any]) -> Call:
        """The SDK asks `needs_approval` about neither an approved call nor one under a standing approval."""
        if (call := scope.calls.get(context.tool_call_id)) is not None:
            return call
        raw, approved = decode(context.tool_arguments), self._judges_calls and _is_approved(context, context.tool_call)
        return await self._calls.judge(scope, context, raw, context.tool_call_id, approved=approved is True)

    # The call

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        scope = scope_for(self.policy, context, derived=True)
        call = await self._recall(scope, context)
        if call.approval and not _is_approved(context, context.tool_call):
            call.refusal = _NOT_APPROVED
        arguments = await self._calls.reveal(scope, call) or arguments
        if call.refusal is not None:
            return call.refusal
        result = await self._run_tool(scope, context, call, arguments)
        if result is None and results.origin_of(self._tool) is ToolOriginType.AGENT_AS_TOOL:
            return None  # The agent paused for approval. Its result is still to come.
        if self._judges_results:
            result = await self._judge_result(scope, context, call, result)
        if not call.is_retried and endings.will_answer(scope, context.tool_call_id):
            result = await endings.judge_early(scope, call, result)
        return result

    async def _run_tool(self, scope: Scope, context: ToolContext[Any], call: Call, arguments: str) -> Any:
        try:
            return await self._tool.on_invoke_tool(context, arguments)
        except Exception as error:
            if not self._judges_results or scope.failure is not None:
                raise
            failure = error
        finally:
            if self._clears_span:
                clear_tool_span(hide_error=self._judges_results)
        with scope:  # Out here, so that the raw error is chained to nothing that follows.
            failure = await scope.run.tool_error(call.info, failure, native=context)
        raise failure

    async def _judge_result(self, scope: Scope, context: ToolContext[Any], call: Call, result: Any) -> Any:
        info = call.info
        shown = ToolResultInfo(info.name, info.args, info.tool_call_id, result=results.for_guards(result, self._tool))
        with scope:
            decision = await scope.run.tool_result(
                shown, validate=lambda value: results.fit_output_schema(value, self._tool), native=context
            )
        if decision.refused:
            call.refuse(decision)
            return call.refusal
        return results.like(result, decision.value) if decision.replaced else result

    def reject_refused(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = scope_for(self.policy, data.context, derived=True).calls.get(data.context.tool_call_id)
        if call is None or call.refusal is None:
            return ToolGuardrailFunctionOutput.allow()
        return ToolGuardrailFunctionOutput.reject_content(call.refusal)


async def settle_unreadable(scope: Scope, context: RunContextWrapper[Any]) -> None:
    """Decide the calls with blank or malformed arguments, at which the SDK would pause without asking the seam."""
    for item in scope.response:
        if item.type != 'function_call' or ((raw := decode(item.arguments)) is not None and item.arguments.strip()):
            continue
        name = f'{item.namespace}.{item.name}' if item.namespace else item.name
        tool = next((tool for tool in scope.tools if getattr(tool, 'qualified_name', None) == name), None)
        seam: _Seam | None = getattr(tool, _SEAM, None)
        is_undecided = seam and callable(getattr(tool, 'needs_approval', None))
        is_undecided = is_undecided and _is_approved(context, item, scope.agent) is None
        if seam and is_undecided and not await seam.needs_approval(context, raw, item.call_id):
            context.approve_tool(ToolApprovalItem(scope.agent, item))


def _is_approved(context: Any, call: Any, agent: Any = None) -> bool | None:
    """What a person decided about this call, or about all of its tool's."""
    asked = ToolApprovalItem(agent or context.agent, call)
    status: bool | None = context.get_approval_status(
        call.name, call.call_id, tool_namespace=asked.tool_namespace, current_invocation=asked
    )
    return status


def _spelled(args: dict[str, Any]) -> dict[str, str]:
    return {name: repr(value) for name, value in args.items()}
