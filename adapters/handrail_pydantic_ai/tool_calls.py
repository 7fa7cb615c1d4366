"""Has the core judge each tool call, once, as every other hook leaves it."""

from inspect import isawaitable
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDefinition, ToolFailed, ToolsetTool
from pydantic_ai.capabilities import RawToolArgs, WrapToolValidateHandler
from pydantic_ai.messages import ToolCallPart
from pydantic_core import to_json

from handrail.adapter import Arguments, Ask, Invalid, Parameters, Part, Proceed, Refuse, Snapshot, decode
from handrail_pydantic_ai.sdk_internals import validates_nothing
from handrail_pydantic_ai.state import RunState


class Refused(ToolFailed):
    """A block or a retry. `ModelRetry` would spend the agent's own retries, which are fewer than the policy's."""

    is_retry = False


class ToolCalls:
    """The calls of the current step, by call id."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._run = state.run
        self.names: dict[str, str] = {}
        """What the model called the tool."""
        self.written: dict[str, RawToolArgs] = {}
        """What the arguments were validated from."""
        self.valid: dict[str, Snapshot] = {}
        """What they were validated as. Other capabilities may change them afterwards."""
        self.verdicts: dict[str, Proceed] = {}

    def forget(self) -> None:
        """Begin a step. Some models number the calls of each response from zero."""
        for known in (self.names, self.written, self.valid, self.verdicts):
            known.clear()

    async def validate(
        self, ctx: RunContext[Any], tool: ToolDefinition, raw: RawToolArgs, handler: WrapToolValidateHandler
    ) -> dict[str, Any]:
        """Judge a call once every other hook of its validation has run."""
        call_id, is_external = ctx.tool_call_id or '', tool.kind == 'external'
        self.valid.pop(call_id, None)
        self.verdicts.pop(call_id, None)
        try:
            args = await handler(raw)
        except ValidationError:
            await self._run.invalid(Part(call_id, 'call', raw, tool.name, call_id))
            raise
        except Exception as error:
            if is_deferral(error) and call_id in self.valid:  # Valid arguments, on their way to a person or a client.
                await self._judge(ctx, tool.name, self.valid[call_id].value, is_external=is_external)
            raise
        return await self._judge(ctx, tool.name, args, is_external=is_external)

    async def judge_if_changed(
        self, ctx: RunContext[Any], name: str, args: dict[str, Any], tool: ToolsetTool[Any] | None = None
    ) -> dict[str, Any]:
        """Judge arguments that another capability has changed, or let past validation."""
        call_id = ctx.tool_call_id or ''
        if call_id in self.verdicts and self.valid[call_id].matches(args):
            return args
        return await self._judge(ctx, name, args, tool)

    async def judge_if_missed(self, ctx: RunContext[Any], call: ToolCallPart, *, is_external: bool) -> None:
        """Judge a deferred call that `run_stream()` did not validate, as it followed text."""
        if call.tool_call_id not in self.verdicts and self._run.tool(call.tool_name).checks_calls:
            self.written[call.tool_call_id] = call.args or {}
            args = await self._run.validate(part_of(call), _parameters(ctx, call.tool_name))
            args = call.args_as_dict() if isinstance(args, Invalid) else args
            await self._judge(ctx, call.tool_name, args, is_external=is_external)

    async def real_args(self, call_id: str, args: dict[str, Any]) -> dict[str, Any]:
        """What the tool itself gets of judged arguments."""
        verdict = self.verdicts.get(call_id)
        return (await self._run.release(verdict)).typed if verdict is not None and verdict.revealed else args

    async def validate_with_stand_ins(self, ctx: RunContext[Any], call: ToolCallPart) -> dict[str, Any] | None:
        """Validate for a revealed tool, whose typed parameter may refuse a stand-in and yet take the real value."""
        parameters = _parameters(ctx, call.tool_name)

        async def validate(raw: dict[str, Any]) -> dict[str, Any]:
            args = await parameters.read(raw)
            if parameters.check is not None:
                await parameters.check(args)
            return args

        args = await self._run.validate(part_of(call), Parameters(validate))
        return None if isinstance(args, Invalid) else args

    async def _judge(
        self,
        ctx: RunContext[Any],
        name: str,
        args: dict[str, Any],
        tool: ToolsetTool[Any] | None = None,
        *,
        is_external: bool = False,
    ) -> dict[str, Any]:
        """The arguments to go on with, still with any stand-ins."""
        call_id = ctx.tool_call_id or ''
        self.verdicts.pop(call_id, None)
        if not self._run.tool(name).checks_calls:
            return args
        parameters = _parameters(ctx, name, tool)
        call = Part(call_id, 'call', self.written.get(call_id, args), name, call_id)
        if call_id not in self.valid or not self.valid[call_id].matches(args):
            call = call._replace(value=await self._rewritten(call, parameters, args))
        # After a second pause, an edit that cannot be saved would give way to the model's own arguments.
        can_pause = not (is_external or (self._state.is_unrecorded and call_id in self._state.edited))
        verdict = await self._run.call(
            call, parameters, args, approved=ctx.tool_call_approved, can_pause=can_pause, native=ctx
        )
        if isinstance(verdict, Refuse):
            refused = Refused(verdict.message)
            refused.is_retry = verdict.is_retry
            raise refused
        self.verdicts[call_id] = verdict
        self.written[call_id], self.valid[call_id] = verdict.raw, Snapshot(verdict.call.args)
        if isinstance(verdict, Ask):
            raise ApprovalRequired({'reason': verdict.reason})
        return verdict.call.args

    async def _rewritten(self, call: Part, parameters: Parameters, args: dict[str, Any]) -> dict[str, Any]:
        """The JSON data for arguments that are no longer what `call` validates as."""
        before = await self._run.validate(call, parameters)
        return (
            args
            if isinstance(before, Invalid)
            else parameters.written(Arguments(decode(call.value) or {}, before), args)
        )


def is_deferral(error: BaseException) -> bool:
    while error.__cause__ is not None:
        error = error.__cause__
    return isinstance(error, ApprovalRequired | CallDeferred)


def part_of(call: ToolCallPart) -> Part:
    return Part(call.tool_call_id, 'call', call.args, call.tool_name, call.tool_call_id)


def _parameters(ctx: RunContext[Any], name: str, found: ToolsetTool[Any] | None = None) -> Parameters:
    """A tool's validation as the SDK does it, but without running other capabilities' hooks on the call again."""
    if (tool := found or ((ctx.tool_manager and ctx.tool_manager.tools) or {}).get(name)) is None:
        return Parameters()

    def validate(raw: dict[str, Any]) -> Any:
        options = {'context': ctx.validation_context, 'by_name': True}
        try:
            return tool.args_validator.validate_python(raw, **options)
        except ValidationError as error:
            try:  # A strict date, UUID or tuple passes only as JSON.
                return tool.args_validator.validate_json(to_json(raw), **options)
            except ValueError:
                raise error from None

    async def check(args: dict[str, Any]) -> None:
        try:
            if tool.args_validator_func and isawaitable(checking := tool.args_validator_func(ctx, **args)):
                await checking
        except (ApprovalRequired, CallDeferred):
            pass  # The SDK has run it on the model's arguments, and keeps that pause.
        except (ModelRetry, ToolFailed):
            raise ValueError from None

    return Parameters(None if validates_nothing(tool) else validate, tool.tool_def.parameters_json_schema, check=check)
