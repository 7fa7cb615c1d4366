"""Guards a function tool. Each step of a run gets a copy of the tool, whose calls go through a `ToolGuard`."""

import asyncio
import dataclasses
import inspect
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

from agents import (
    FunctionTool,
    ModelBehaviorError,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
)
from agents.tool_context import ToolContext

from handrail import ToolCallInfo
from handrail.adapter import Ask, Invalid, Parameters, Part, Proceed, Refuse, Run, ToolRules, decode
from handrail_openai_agents import sdk_internals
from handrail_openai_agents.overlay import Overlay, bare
from handrail_openai_agents.scope import current_scope, scope_for
from handrail_openai_agents.tool_names import name_for_guards
from handrail_openai_agents.tool_results import guard_answer, guard_result


def guard_tool(tool: Tool, agent: Any, run: Run) -> Tool:
    """A guarded copy of a protected agent's tool, or the tool itself if no guard applies to it."""
    if not isinstance(tool, FunctionTool):
        return tool
    policy = agent.handrail_policy
    rules = run.tool(name := name_for_guards(tool, policy))
    may_answer = policy.covers('output') and agent.tool_use_behavior != 'run_llm_again'
    is_guarded = may_answer or rules.checks_calls or rules.covers('tool_result')
    return cast(Tool, ToolGuard(tool, agent, name, rules).copy) if is_guarded else tool


class ToolGuard:
    """Judges each call once, wherever the SDK first reaches it: approval, a native guardrail, a hook or the call."""

    def __init__(self, tool: FunctionTool, agent: Any, name: str, rules: ToolRules) -> None:
        self.tool, self.agent, self._name, self._policy = tool, agent, name, agent.handrail_policy
        self._judges_calls, self._is_enforced = rules.checks_calls, rules.enforces('tool_call') or rules.is_revealed
        self._verdicts: dict[str, Proceed | Refuse] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        self.copy = cast(Any, object.__new__(type(tool)))  # `copy.copy` would copy and check the schema again.
        vars(self.copy).update(vars(tool), handrail_guard=self)
        # The SDK resolves an invoker's annotations at every call. With none, it passes the whole `ToolContext`.
        self.copy.on_invoke_tool = lambda context, arguments: self._invoke(context, arguments)
        if self._judges_calls or callable(tool.needs_approval):
            self.copy.needs_approval = lambda context, raw, call_id: self.pauses(context, json.dumps(raw), call_id)
        if self._judges_calls and tool.tool_input_guardrails:
            self.copy.tool_input_guardrails = [_AfterGuards(each, self) for each in tool.tool_input_guardrails]
        if (extract := tool.custom_data_extractor) is not None:
            self.copy.custom_data_extractor = lambda data: extract(dataclasses.replace(data, tool=tool))

    async def pauses(self, context: RunContextWrapper[Any], arguments: str, call_id: str) -> bool:
        """Whether a guard, or else the tool's own setting, wants a person to approve this call."""
        verdict = await self._judge(context, arguments, call_id, can_pause=True) if self._judges_calls else None
        # The SDK has a rule of its own for malformed arguments, which no guard has seen.
        if type(verdict) is Refuse and not _is_malformed(arguments):
            return False
        note = _note_for(verdict)
        arguments = note.get('arguments', arguments)
        if not isinstance(verdict, Ask):
            if self.tool.needs_approval is False:
                return False
            own = await sdk_internals.evaluate_function_tool_approval(self.tool, context, arguments, call_id)
            if own.outcome == 'invoke':
                return False
        current_scope().notes[self.agent.name, call_id] = note
        return True

    async def asks_again(self, context: RunContextWrapper[Any], call: Any, *, can_pause: bool) -> bool:
        """Judge an approved call. Returns whether it has changed since the person saw it, and so must pause again."""
        if not self._judges_calls:
            return False
        verdict = await self._judge(context, call.arguments, call.call_id, approved=True, can_pause=can_pause)
        if isinstance(verdict, Ask):
            current_scope().notes[self.agent.name, call.call_id] = _note_for(verdict)
        return isinstance(verdict, Ask)

    async def refusal(self, context: ToolContext[Any]) -> str | None:
        """The guards' message, if they refuse a call that is about to run. `context` gets the final arguments."""
        if (verdict := self._verdicts.get(context.tool_call_id)) is None:  # The SDK asks about no approved call.
            approved = context.tool_call is not None and approval_of(context, context.tool_call, context.agent) is True
            verdict = await self._judge(context, context.tool_arguments, context.tool_call_id, approved=approved)
        if isinstance(verdict, Proceed) and verdict.is_changed:
            context.tool_arguments = json.dumps(verdict.raw)
        return verdict.message if type(verdict) is Refuse else None

    @cached_property
    def _function(self) -> sdk_internals.DecoratedFunction | None:
        """`None` for an MCP, agent or hand-built tool, which has only a JSON schema."""
        return sdk_internals.DecoratedFunction(self.tool) if hasattr(self.tool, '__wrapped__') else None

    async def _judge(
        self, context: Any, arguments: str, call_id: str, *, approved: bool = False, can_pause: bool = False
    ) -> Proceed | Refuse:
        scope, function = scope_for(self._policy, context, derived=True), self._function
        async with self._locks[call_id]:  # Run hooks and agent hooks ask side by side.
            if call_id not in self._verdicts:
                call = Part(None, 'call', arguments, self._name, call_id)
                schema = self.tool.params_json_schema
                takes = Parameters(function.validate, schema, function.model) if function else Parameters(None, schema)
                with scope:
                    verdict = await scope.run.call(call, takes, approved=approved, can_pause=can_pause, native=context)
                if isinstance(verdict, Invalid) and function is None and self._is_enforced:  # Nothing else stops it.
                    verdict = Refuse(verdict.message, verdict.is_retry)
                scope.step.has_retry |= type(verdict) is Refuse and verdict.is_retry
                self._verdicts[call_id] = verdict
        return self._verdicts[call_id]

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        scope, is_refused = scope_for(self._policy, context, derived=True), False
        result = refusal = await self.refusal(context)
        verdict = self._verdicts[context.tool_call_id]
        if refusal is None:
            unread = ToolCallInfo(self._name, decode(arguments) or {}, context.tool_call_id)
            call = verdict.call if isinstance(verdict, Proceed) else unread
            if isinstance(verdict, Proceed):
                with scope:
                    await scope.run.release(verdict)
            running = self._run(context, arguments, verdict)
            result, is_refused = await guard_result(scope, self.tool, call, context, running)
        result, is_withheld = await guard_answer(scope, context, result)
        if refusal is not None or ((is_refused or is_withheld) and self.tool.output_json_schema is not None):
            self._reject(context.tool_call_id, result)
        return result

    async def _run(self, context: ToolContext[Any], arguments: str, verdict: Proceed | Refuse) -> Any:
        if self._function is None:
            if isinstance(verdict, Proceed) and (verdict.is_changed or verdict.real.raw is not verdict.raw):
                arguments = json.dumps(verdict.real.raw)
            return await sdk_internals.invoke(self.tool, context, arguments)
        if isinstance(verdict, Proceed):
            return await self._function.call(context, context.tool_arguments, verdict.real.typed)
        return await self._function.fail(context, arguments, verdict.error if isinstance(verdict, Invalid) else None)

    def _reject(self, call_id: str, message: str) -> None:
        """Make a refusal a native rejection, which alone gets past the tool's output guardrails and output schema."""
        reject, allow = ToolGuardrailFunctionOutput.reject_content(message), ToolGuardrailFunctionOutput.allow()
        native = ToolOutputGuardrail[Any](
            lambda data: reject if data.context.tool_call_id == call_id else allow, 'handrail'
        )
        self.copy.tool_output_guardrails = [native, *(self.copy.tool_output_guardrails or ())]


class _AfterGuards(Overlay):
    """A tool's own input guardrail, which then sees only the calls that guards let through, as they left them."""

    def __init__(self, guardrail: Any, guard: ToolGuard) -> None:
        super().__init__(guardrail)
        vars(self)['_guard'] = guard

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return bare, (self._wrapped,)  # The SDK's records of it may be copied, and the run must not be.

    async def run(self, data: ToolInputGuardrailData) -> Any:
        refusal = await self._guard.refusal(data.context)
        return await self._wrapped.run(data) if refusal is None else ToolGuardrailFunctionOutput.reject_content(refusal)


async def will_run(tool: Any, context: ToolContext[Any]) -> bool:
    """Whether the guards let this call through."""
    return not hasattr(tool, 'handrail_guard') or await tool.handrail_guard.refusal(context) is None


async def refuse_disabled(tools: list[Tool], output: Sequence[Any], context: Any, agent: Any) -> None:
    """End the run if a tool was disabled while the model chose it. The SDK checks this, but not for a copy."""
    for guard, _ in _called(tools, output):
        setting = guard.tool.is_enabled
        enabled = setting(context, agent) if callable(setting) else setting
        if not (await enabled if inspect.isawaitable(enabled) else enabled):
            raise ModelBehaviorError(f'Tool {guard.tool.name} is currently disabled for agent {agent.name}.')


async def settle_unreadable(tools: list[Tool], output: Sequence[Any], context: RunContextWrapper[Any]) -> None:
    """Keep the SDK from pausing at blank or malformed arguments only because the copy has an approval function."""
    for guard, calls in _called(tools, output):
        if any(sdk_internals.parse_function_tool_arguments(call.arguments) is None for call in calls):
            undecided = [call for call in calls if approval_of(context, call, guard.agent) is None]
            if not any([await guard.pauses(context, call.arguments, call.call_id) for call in undecided]):
                guard.copy.needs_approval = False


def tool_for(tools: list[Tool], item: Any) -> Any:
    """The function tool that one of a response's items calls, or `None`."""
    if item.type != 'function_call':
        return None
    name = item.name if item.namespace in (None, item.name) else f'{item.namespace}.{item.name}'
    # Of two tools with one name, the SDK takes the last.
    return next((t for t in reversed(tools) if isinstance(t, FunctionTool) and t.qualified_name == name), None)


def _called(tools: list[Any], output: Sequence[Any]) -> Iterable[tuple[ToolGuard, list[Any]]]:
    """Each guarded tool that a response calls, with those calls."""
    calls = defaultdict(list)
    for item in output:
        if (guard := getattr(tool_for(tools, item), 'handrail_guard', None)) is not None:
            calls[guard].append(item)
    return calls.items()


def _note_for(verdict: Proceed | Refuse | None) -> dict[str, str]:
    """What the person who approves a call must see, beyond the call as the model wrote it."""
    note = {'reason': verdict.reason} if isinstance(verdict, Ask) and verdict.reason else {}
    is_changed = isinstance(verdict, Proceed) and verdict.is_changed
    return note | ({'arguments': json.dumps(cast(Proceed, verdict).raw)} if is_changed else {})


def _is_malformed(arguments: str) -> bool:
    return bool(arguments.strip()) and sdk_internals.parse_function_tool_arguments(arguments) is None


def approval_of(context: RunContextWrapper[Any], call: Any, agent: Any) -> bool | None:
    """What a person decided about this call, or about all of its tool's."""
    asked = ToolApprovalItem(agent, call)
    return context.get_approval_status(
        call.name, call.call_id, tool_namespace=asked.tool_namespace, current_invocation=asked
    )
