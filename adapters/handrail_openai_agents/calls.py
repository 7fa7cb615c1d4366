"""Judging a function tool's calls."""

import copy
import json
from dataclasses import dataclass
from typing import Any, Final

from agents import FunctionTool, RunContextWrapper

from handrail import Decision, Policy, ToolCallInfo
from handrail_openai_agents.parameters import Parameters
from handrail_openai_agents.scope import Scope

_MALFORMED: Final = '{'
_INVALID: Final = "The arguments must be a JSON object with the types in the tool's schema. Call the tool again."


@dataclass(slots=True)
class Call:
    """One call, judged once however many of the SDK's hooks ask."""

    info: ToolCallInfo
    """With the final arguments."""
    raw: dict[str, Any]
    """The same as JSON values."""
    is_valid: bool = True
    arguments: str | None = None
    """The JSON to run with, if it is not the model's own."""
    approval: Decision | None = None
    """Set while the chain wants a person's approval."""
    refusal: str | None = None
    """The message that stands for the result."""
    is_retried: bool = False
    as_answer: tuple[Any, Decision | Exception] | None = None
    """What the tool returned and the output guards' verdict, if its result is to end the run."""

    def refuse(self, decision: Decision) -> None:
        self.refusal, self.is_retried = decision.message, decision.action == 'retry'


class CallJudge:
    def __init__(self, tool: FunctionTool, policy: Policy, name: str) -> None:
        self._name = name
        self._parameters = Parameters(tool)
        self._has_guards = policy.covers('tool_call', name)
        self._is_revealed = name in policy.revealed
        self._is_enforced = policy.enforces('tool_call', name) or self._is_revealed

    async def judge(
        self, scope: Scope, context: RunContextWrapper[Any], raw: dict[str, Any] | None, call_id: str, *, approved: bool
    ) -> Call:
        if (call := scope.calls.get(call_id)) is None:
            with scope:
                call = await self._validate(scope, raw, call_id)
                if call.is_valid and self._has_guards:
                    await self._run_chain(scope, context, call, approved)
            scope.calls[call_id] = call
        return call

    async def _validate(self, scope: Scope, raw: dict[str, Any] | None, call_id: str) -> Call:
        if raw is not None:
            try:
                args = await scope.run.validate_args(self._name, raw, self._parameters.validate)
                return Call(ToolCallInfo(self._name, args, call_id), raw)
            except ValueError:
                pass
        call = Call(ToolCallInfo(self._name, raw or {}, call_id), raw or {}, is_valid=False)
        # No guard sees these arguments, so the tool must not run.
        if self._is_enforced and self._parameters.model is None:
            call.refusal, call.is_retried = _INVALID, True
        elif self._is_enforced:
            call.arguments = _MALFORMED  # Sure to fail, in the way that the application chose for this tool.
        return call

    async def _run_chain(self, scope: Scope, context: RunContextWrapper[Any], call: Call, approved: bool) -> None:
        info = call.info
        attempts: list[dict[str, Any]] = []

        def fit(args: dict[str, Any]) -> dict[str, Any]:
            attempts.append(self._parameters.patch(call.raw, info.args, args))
            return self._parameters.validate_changed(attempts[-1], call.raw)

        # Guards get a copy: one that edits its argument and returns it would otherwise seem to have changed nothing.
        shown = ToolCallInfo(info.name, _copied(info.args), info.tool_call_id)
        decision = await scope.run.tool_call(shown, validate=fit, approved=approved, native=context)
        if decision.refused:
            call.refuse(decision)
            return
        if decision.replaced:  # A second attempt would hold real values in place of stand-ins.
            call.info, call.raw = ToolCallInfo(info.name, decision.value, info.tool_call_id), attempts[0]
            call.arguments = json.dumps(call.raw)
        call.approval = decision if decision.action == 'approve' else None

    async def reveal(self, scope: Scope, call: Call) -> str | None:
        """`call.arguments` with real values for stand-ins, which go to the tool and into nothing else."""
        if not (self._is_revealed and call.is_valid) or call.refusal is not None:
            return call.arguments

        def fit(raw: dict[str, Any]) -> dict[str, Any]:
            self._parameters.validate_changed(raw, call.raw)
            return raw

        with scope:
            decision = await scope.run.reveal(ToolCallInfo(self._name, call.raw, call.info.tool_call_id), validate=fit)
        if decision.refused:
            call.refuse(decision)
        return json.dumps(decision.value) if decision.replaced else call.arguments


def _copied(args: dict[str, Any]) -> dict[str, Any]:
    return {name: value if isinstance(value, str | int) else copy.deepcopy(value) for name, value in args.items()}
