"""The tool-call stage."""

import copy
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.capabilities import RawToolArgs, WrapToolValidateHandler
from pydantic_ai.messages import ToolCallPart

from handrail import Decision, ToolCallInfo
from handrail_pydantic_ai.arguments import Arguments, Source
from handrail_pydantic_ai.state import RunState, Snapshot


class Refused(ToolFailed):
    """A block or a retry. `ModelRetry` would spend the agent's own retries, which are fewer than the policy's."""


class Calls:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._policy = state.policy
        self._admitted: dict[str | None, Snapshot] = {}
        self.sources: dict[str | None, Source] = {}
        """By call id, what the arguments were validated from."""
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
            if is_deferral(error) and call_id in self.valid:  # Valid arguments, on their way to a person or a client.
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
        arguments = Arguments(ctx, name, self.sources.get(call_id))
        if (mistyped := arguments.mistyped(args)) and policy.enforces('tool_call', name):
            raise Refused(
                f"Wrong type for {', '.join(map(repr, mistyped))}. Follow the tool's schema and call it again."
            )
        with self._state.ending_the_run():
            decision = await self._state.run.tool_call(
                ToolCallInfo(name, args, call_id),
                validate=arguments.validate,
                approved=ctx.tool_call_approved,
                can_pause=not is_external,
                native=ctx,
            )
        args = _arguments(decision)
        if decision.replaced:
            self.replaced[call_id] = args
            self.sources[call_id] = Source(arguments.written or args)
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
            self.sources[call.tool_call_id] = Source(call.args_as_dict())
            try:
                args = Arguments(ctx, call.tool_name).parse(call.args_as_dict())
            except ValueError:
                args = call.args_as_dict()
            await self.admit(ctx, call.tool_name, args, is_external=is_external)

    def forget(self) -> None:
        self._admitted.clear()
        self.replaced.clear()
        self.sources.clear()

    async def reveal(self, ctx: RunContext[Any], name: str, args: dict[str, Any]) -> dict[str, Any]:
        if name not in self._policy.revealed:
            return args
        call = ToolCallInfo(name, args, ctx.tool_call_id or '')
        parse = Arguments(ctx, name, self.sources.get(call.tool_call_id)).parse
        return _arguments(await self._state.run.reveal(call, validate=parse))

    async def validate_with_stand_ins(self, ctx: RunContext[Any], call: ToolCallPart) -> dict[str, Any] | None:
        """A typed parameter may refuse a stand-in and yet take the real value."""
        validate = Arguments(ctx, call.tool_name).validate
        try:
            args: dict[str, Any] = await self._state.run.validate_args(call.tool_name, call.args_as_dict(), validate)
        except ValueError:
            return None
        self.sources[call.tool_call_id] = Source(call.args_as_dict(), copy.deepcopy(args))
        return args


def is_deferral(error: BaseException) -> bool:
    while error.__cause__ is not None:
        error = error.__cause__
    return isinstance(error, ApprovalRequired | CallDeferred)


def _arguments(decision: Decision) -> dict[str, Any]:
    if decision.refused:
        raise Refused(decision.message or '')
    args: dict[str, Any] = decision.value
    return args
