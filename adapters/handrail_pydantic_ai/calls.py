"""The tool-call stage."""

import functools
from inspect import isawaitable
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDefinition, ToolFailed, ToolsetTool
from pydantic_ai.capabilities import RawToolArgs, WrapToolValidateHandler
from pydantic_ai.messages import ToolCallPart

from handrail import Decision, ToolCallInfo
from handrail_pydantic_ai.state import RunState, Snapshot


class Refused(ToolFailed):
    """A block or a retry. `ModelRetry` would spend the agent's own retries, which are fewer than the policy's."""


class Calls:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._policy = state.policy
        self._admitted: dict[str | None, Snapshot] = {}
        self.valid: dict[str, dict[str, Any]] = {}
        """By call id, the arguments of calls that have passed validation and have yet to be judged."""
        self.replaced: dict[str, dict[str, Any]] = {}
        """By call id, the arguments that differ from the model's own."""

    async def validate(
        self, ctx: RunContext[Any], tool: ToolDefinition, raw: RawToolArgs, handler: WrapToolValidateHandler
    ) -> dict[str, Any]:
        """Judge a call once every other hook of its validation has run."""
        call_id, is_external = ctx.tool_call_id or '', tool.kind == 'external'
        try:
            args = await handler(raw)
        except Exception as error:
            if _is_deferral(error) and call_id in self.valid:  # Valid arguments, on their way to a person or a client.
                await self.admit(ctx, tool.name, self.valid[call_id], is_external=is_external)
            raise
        finally:
            self.valid.pop(call_id, None)
        return await self.admit(ctx, tool.name, args, is_external=is_external)

    async def admit(
        self, ctx: RunContext[Any], name: str, args: dict[str, Any], *, is_external: bool = False
    ) -> dict[str, Any]:
        """The arguments to go on with, still with any stand-ins."""
        policy = self._policy
        if not (policy.covers('tool_call', name) or name in policy.hidden or name in policy.revealed):
            return args
        call_id = ctx.tool_call_id or ''
        self.replaced.pop(call_id, None)
        with self._state.ending_the_run():
            decision = await self._state.run.tool_call(
                ToolCallInfo(name, args, call_id),
                validate=functools.partial(_validate, ctx, _tool(ctx, name)),
                approved=ctx.tool_call_approved,
                can_pause=not is_external,
                native=ctx,
            )
        args = _arguments(decision)
        if decision.replaced:
            self.replaced[call_id] = args
        if name in policy.revealed:  # An unknown stand-in fails now, before a person is asked or a client is called.
            await self.reveal(ctx, name, args)
        self._admitted[call_id] = Snapshot(dict(args))
        if decision.action == 'approve':
            raise ApprovalRequired({'reason': decision.message})
        return args

    async def admit_again(self, ctx: RunContext[Any], name: str, args: dict[str, Any]) -> dict[str, Any]:
        """Judge arguments that another capability has changed, or let past validation."""
        if (admitted := self._admitted.get(ctx.tool_call_id)) is not None and admitted.matches(args):
            return args
        return await self.admit(ctx, name, args)

    async def admit_if_missed(self, ctx: RunContext[Any], call: ToolCallPart, *, is_external: bool) -> None:
        """`run_stream()` does not validate the deferred calls that follow text."""
        if call.tool_call_id not in self._admitted:
            try:
                args = _parse(ctx, _tool(ctx, call.tool_name), call.args_as_dict())
            except ValueError:
                args = call.args_as_dict()
            await self.admit(ctx, call.tool_name, args, is_external=is_external)

    def forget(self) -> None:
        self._admitted.clear()
        self.replaced.clear()

    async def reveal(self, ctx: RunContext[Any], name: str, args: dict[str, Any]) -> dict[str, Any]:
        if name not in self._policy.revealed:
            return args
        call = ToolCallInfo(name, args, ctx.tool_call_id or '')
        return _arguments(await self._state.run.reveal(call, validate=functools.partial(_parse, ctx, _tool(ctx, name))))

    async def validate_with_stand_ins(
        self, ctx: RunContext[Any], call: ToolCallPart, error: Exception
    ) -> dict[str, Any]:
        """A typed parameter may refuse a stand-in and yet take the real value."""
        validate = functools.partial(_validate, ctx, _tool(ctx, call.tool_name))
        try:
            args: dict[str, Any] = await self._state.run.validate_args(call.tool_name, call.args_as_dict(), validate)
        except ValueError:
            raise error from None
        return args


def _is_deferral(error: BaseException) -> bool:
    while error.__cause__ is not None:
        error = error.__cause__
    return isinstance(error, ApprovalRequired | CallDeferred)


def _arguments(decision: Decision) -> dict[str, Any]:
    if decision.refused:
        raise Refused(decision.message or '')
    args: dict[str, Any] = decision.value
    return args


def _tool(ctx: RunContext[Any], name: str) -> ToolsetTool[Any] | None:
    tools = ctx.tool_manager.tools if ctx.tool_manager else None
    return tools.get(name) if tools else None


def _parse(ctx: RunContext[Any], tool: ToolsetTool[Any] | None, args: dict[str, Any]) -> Any:
    if tool is None:
        return args
    # Validated arguments go by their names, where the model's go by their aliases.
    return tool.args_validator.validate_python(args, context=ctx.validation_context, by_name=True)


async def _validate(ctx: RunContext[Any], tool: ToolsetTool[Any] | None, args: dict[str, Any]) -> Any:
    """Validate as the SDK would, but without running other capabilities' hooks on the same call again."""
    parsed = _parse(ctx, tool, args)
    if tool is not None and tool.args_validator_func is not None:
        try:
            if isawaitable(checking := tool.args_validator_func(ctx, **parsed)):
                await checking
        except (ApprovalRequired, CallDeferred):
            pass  # The SDK has run it on the model's arguments, and keeps that pause.
        except (ModelRetry, ToolFailed):
            raise ValueError from None
    return parsed
