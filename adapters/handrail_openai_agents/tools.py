"""The seam round a function tool: before approval, before the call, and round the call itself."""

import copy
import inspect
import json
from dataclasses import dataclass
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

from handrail import Decision, Policy, ToolCallInfo, ToolResultInfo
from handrail_openai_agents import endings, pauses, results
from handrail_openai_agents.items import policy_name
from handrail_openai_agents.parameters import Parameters, check_schema
from handrail_openai_agents.scope import Scope, scope_for

_SEAM: Final = '_handrail_seam'
_MALFORMED: Final = '{'
_NOT_AN_OBJECT: Final = 'The arguments must be a JSON object. Call the tool again.'
_NOT_APPROVED: Final = 'Blocked: this call needs an approval that it did not get.'


@dataclass(slots=True)
class Call:
    """One call, judged once however many of the SDK's hooks ask."""

    info: ToolCallInfo | None
    """With the final arguments. `None` if the model's do not fit the tool, which then must not run."""
    raw: dict[str, Any]
    """The final arguments as JSON values."""
    decision: Decision | None = None
    refusal: str | None = None
    """The message that stands for the result."""

    @property
    def awaits_approval(self) -> bool:
        return self.decision is not None and self.decision.action == 'approve'

    @property
    def arguments(self) -> str | None:
        """The JSON to run with, if it is not the model's own."""
        return json.dumps(self.raw) if self.decision is not None and self.decision.replaced else None


def name_of(policy: Policy, tool: FunctionTool) -> str:
    return policy_name(policy, tool.name, tool.qualified_name.removesuffix(tool.name).removesuffix('.'))


def guard_tool(tool: FunctionTool, policy: Policy, *, may_answer: bool) -> FunctionTool:
    """A copy of `tool` under `policy`, or `tool` itself if no guard applies. `may_answer`: its result can end a run."""
    seam: _Seam | None = getattr(tool, _SEAM, None)
    if seam is not None and seam.policy is policy:
        return tool
    name = name_of(policy, tool)
    if not (may_answer or policy.covers('tool_call', name) or policy.covers('tool_result', name)):
        return tool
    return _Seam(tool, policy, name).attach()


def decode(arguments: str) -> dict[str, Any] | None:
    try:
        raw = json.loads(arguments) if arguments.strip() else {}
    except (ValueError, RecursionError):
        return None
    return raw if isinstance(raw, dict) else None


class _Seam:
    def __init__(self, tool: FunctionTool, policy: Policy, name: str) -> None:
        self.policy = policy
        self._tool = tool
        self._name = name
        self._parameters = Parameters(tool)
        self._judges_calls = policy.covers('tool_call', name)
        self._judges_results = policy.covers('tool_result', name)

    def attach(self) -> FunctionTool:
        tool = copy.copy(self._tool)
        setattr(tool, _SEAM, self)
        tool.on_invoke_tool = self.invoke
        if self._judges_calls or callable(tool.needs_approval):
            tool.needs_approval = self.needs_approval
        if self._judges_calls:
            ours = ToolInputGuardrail[Any](self.admit, 'handrail')
            tool.tool_input_guardrails = [ours, *(tool.tool_input_guardrails or ())]
        if tool.output_json_schema is not None:  # Only a native rejection may bypass the schema.
            last = ToolOutputGuardrail[Any](self.reject_refused, 'handrail')
            tool.tool_output_guardrails = [last, *(tool.tool_output_guardrails or ())]
        return tool

    async def needs_approval(self, context: RunContextWrapper[Any], raw: dict[str, Any] | None, call_id: str) -> bool:
        scope = scope_for(self.policy, context, derived=True)
        call = await self._judge(scope, context, raw, call_id, approved=False)
        if call.info is None or call.refusal is not None:
            return False
        if not (call.awaits_approval or await self._asks_itself(context, call, call.info)):
            return False
        reason = call.decision.message if call.decision and call.awaits_approval else None
        if reason is not None or call.arguments is not None:
            pauses.note_call(scope, call_id, reason, call.arguments)
        return True

    async def _asks_itself(self, context: RunContextWrapper[Any], call: Call, info: ToolCallInfo) -> bool:
        own = self._tool.needs_approval
        if not callable(own):
            return own
        # The SDK's rule, which it cannot apply through this seam: the callback sees JSON, so pause if the tool will not.
        if {k: repr(v) for k, v in info.args.items()} != {k: repr(v) for k, v in call.raw.items()}:
            return True
        answer: Any = own(context, call.raw, info.tool_call_id)
        return bool(await answer if inspect.isawaitable(answer) else answer)

    async def admit(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        scope = scope_for(self.policy, context, derived=True)
        call = await self._recall(scope, context)
        if call.refusal is not None:
            scope.transcript.add_result(context.tool_call_id, call.refusal, self._name)
            return ToolGuardrailFunctionOutput.reject_content(call.refusal)
        context.tool_arguments = call.arguments or context.tool_arguments
        return ToolGuardrailFunctionOutput.allow()

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        scope = scope_for(self.policy, context, derived=True)
        call = await self._recall(scope, context)
        if call.awaits_approval and not self._is_approved(context):
            call.refusal = _NOT_APPROVED
        arguments = _MALFORMED if call.info is None else await self._reveal(scope, call, call.info) or arguments
        if call.refusal is not None:
            return call.refusal

        info = call.info or ToolCallInfo(self._name, {}, context.tool_call_id)
        result = await self._run_tool(scope, context, info, arguments)
        if result is None and results.origin_of(self._tool) is ToolOriginType.AGENT_AS_TOOL:
            return None  # The agent paused for approval. Its result is still to come.
        if self._judges_results:
            result = await self._judge_result(scope, context, call, info, result)
        if endings.will_answer(scope, context.tool_call_id):
            result = await endings.judge_early(scope, call, context.tool_call_id, result)
        return result

    async def _run_tool(self, scope: Scope, context: ToolContext[Any], info: ToolCallInfo, arguments: str) -> Any:
        try:
            return await self._tool.on_invoke_tool(context, arguments)
        except Exception as error:
            if not self._judges_results or scope.failure is not None:
                raise
            failure = error
        with scope:  # Out here, so that the raw error is chained to nothing that follows.
            failure = await scope.run.tool_error(info, failure, native=context)
        raise failure

    async def _judge_result(
        self, scope: Scope, context: ToolContext[Any], call: Call, info: ToolCallInfo, result: Any
    ) -> Any:
        results.hide_handled_error()
        shown = ToolResultInfo(info.name, info.args, info.tool_call_id, result=results.for_guards(result, self._tool))
        with scope:
            decision = await scope.run.tool_result(shown, native=context)
        results.fit_output_schema(decision, self._tool)
        if decision.refused:
            call.refusal = decision.message
            return call.refusal
        return results.like(result, decision.value) if decision.replaced else result

    def reject_refused(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = scope_for(self.policy, data.context, derived=True).calls.get(data.context.tool_call_id)
        if call is None or call.refusal is None:
            return ToolGuardrailFunctionOutput.allow()
        return ToolGuardrailFunctionOutput.reject_content(call.refusal)

    async def _recall(self, scope: Scope, context: ToolContext[Any]) -> Call:
        """The SDK asks `needs_approval` about neither an approved call nor one under a standing approval."""
        if (call := scope.calls.get(context.tool_call_id)) is not None:
            return call
        approved = self._judges_calls and self._is_approved(context)
        return await self._judge(scope, context, decode(context.tool_arguments), context.tool_call_id, approved)

    def _is_approved(self, context: ToolContext[Any]) -> bool:
        if context.tool_call is None or context.agent is None:
            return False
        asked = ToolApprovalItem(context.agent, context.tool_call)  # type: ignore[arg-type]
        return True is context.get_approval_status(
            self._tool.name, context.tool_call_id, tool_namespace=context.tool_namespace, current_invocation=asked
        )

    async def _judge(
        self, scope: Scope, context: RunContextWrapper[Any], raw: dict[str, Any] | None, call_id: str, approved: bool
    ) -> Call:
        if (call := scope.calls.get(call_id)) is not None:
            return call
        call = Call(None, raw or {})
        with scope:
            if raw is None:
                # A function tool fails as the application configured it to. Another kind might run on anything.
                call.refusal = None if self._parameters.model else _NOT_AN_OBJECT
            elif (args := await self._validate(scope, raw)) is not None:
                call.info = ToolCallInfo(self._name, args, call_id)
                if self._judges_calls:
                    await self._run_chain(scope, context, call, call.info, approved)
        scope.calls[call_id] = call
        return call

    async def _validate(self, scope: Scope, raw: dict[str, Any]) -> dict[str, Any] | None:
        try:
            args: dict[str, Any] = await scope.run.validate_args(self._name, raw, self._parameters.validate)
        except ValueError:
            return None
        return args

    async def _run_chain(
        self, scope: Scope, context: RunContextWrapper[Any], call: Call, info: ToolCallInfo, approved: bool
    ) -> None:
        # Guards get a copy: one that edits its argument and returns it would otherwise seem to have changed nothing.
        shown = ToolCallInfo(info.name, copy.deepcopy(info.args), info.tool_call_id)
        attempts: list[dict[str, Any]] = []

        def fit(args: dict[str, Any]) -> dict[str, Any]:
            attempts.append(self._parameters.dump(args, info.args, call.raw))
            return self._fit(attempts[-1], call)

        call.decision = decision = await scope.run.tool_call(shown, validate=fit, approved=approved, native=context)
        if decision.refused:
            call.refusal = decision.message
        elif decision.replaced:  # The first attempt is the one with stand-ins.
            call.info, call.raw = ToolCallInfo(info.name, decision.value, info.tool_call_id), attempts[0]

    def _fit(self, raw: dict[str, Any], call: Call) -> dict[str, Any]:
        if self._parameters.model is None:
            check_schema(raw, self._tool.params_json_schema, before=call.raw)
        return self._parameters.validate(raw)

    async def _reveal(self, scope: Scope, call: Call, info: ToolCallInfo) -> str | None:
        """The JSON to run with, if it is not the model's own. Real values go into nothing else."""
        if call.refusal is not None or self._name not in self.policy.revealed:
            return call.arguments

        def fit(raw: dict[str, Any]) -> dict[str, Any]:
            self._fit(raw, call)
            return raw

        with scope:
            decision = await scope.run.reveal(ToolCallInfo(info.name, call.raw, info.tool_call_id), validate=fit)
        if decision.refused:
            call.refusal = decision.message
        return json.dumps(decision.value) if decision.replaced else call.arguments


async def settle_unreadable(scope: Scope, context: RunContextWrapper[Any], response: list[Any]) -> None:
    """Decide the calls with blank or malformed arguments, at which the SDK would pause without asking the seam."""
    for item in response:
        if item.type == 'function_call' and ((raw := _decode_odd(item.arguments)) is not _ORDINARY):
            namespace = getattr(item, 'namespace', None)
            names = {item.name, f'{namespace}.{item.name}'} if namespace else {item.name}
            tool = next((tool for tool in scope.tools if getattr(tool, 'qualified_name', None) in names), None)
            seam: _Seam | None = getattr(tool, _SEAM, None)
            asked = ToolApprovalItem(scope.agent, item)
            if seam is None or not callable(tool.needs_approval):  # type: ignore[union-attr]
                continue
            status = context.get_approval_status(
                item.name, item.call_id, tool_namespace=namespace, current_invocation=asked
            )
            if status is None and not await seam.needs_approval(context, raw, item.call_id):
                context.approve_tool(asked)


_ORDINARY: Final[dict[str, Any]] = {}


def _decode_odd(arguments: str) -> dict[str, Any] | None:
    raw = decode(arguments)
    return _ORDINARY if raw is not None and arguments.strip() else raw
