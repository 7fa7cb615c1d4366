"""Has the core judge each tool call, once, as every other hook leaves it."""

from inspect import isawaitable
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDefinition, ToolFailed, ToolsetTool
from pydantic_ai.capabilities import RawToolArgs, WrapToolValidateHandler
from pydantic_ai.messages import ToolCallPart
from pydantic_core import to_json

from handrail.adapter import Arguments, Ask, Invalid, Parameters, Part, Proceed, Refuse, Run, Snapshot, decode
from handrail_pydantic_ai.sdk_internals import validates_nothing
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.step_calls import StepCalls


class Refused(ToolFailed):
    """A block or a retry. `ModelRetry` would spend the agent's own retries, which are fewer than the policy's."""

    is_retry = False


class ToolCalls:
    """Judges a call under every policy of the run, from whichever one's hook reaches it first."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._run = state.run

    @property
    def step(self) -> StepCalls:
        return self._state.calls

    async def validate(
        self, ctx: RunContext[Any], tool: ToolDefinition, raw: RawToolArgs, handler: WrapToolValidateHandler
    ) -> dict[str, Any]:
        """Judge a call once every other hook of its validation has run."""
        step, call_id, is_external = self.step, ctx.tool_call_id or '', tool.kind == 'external'
        step.valid.pop(call_id, None)
        step.verdicts.pop(call_id, None)
        try:
            args = await handler(raw)
        except ValidationError:
            await self._run.invalid(Part(call_id, 'call', raw, tool.name, call_id))
            raise
        except Exception as error:
            if is_deferral(error) and call_id in step.valid:  # Valid arguments, on their way to a person or a client.
                await self.judge_if_changed(ctx, tool.name, step.valid[call_id].value, is_external=is_external)
            raise
        return await self.judge_if_changed(ctx, tool.name, args, is_external=is_external)

    async def judge_if_changed(
        self,
        ctx: RunContext[Any],
        name: str,
        args: dict[str, Any],
        tool: ToolsetTool[Any] | None = None,
        *,
        is_external: bool = False,
    ) -> dict[str, Any]:
        """The arguments to go on with, still with any stand-ins. Those that have had their verdict get no second."""
        step, call_id = self.step, ctx.tool_call_id or ''
        is_valid = call_id in step.valid and step.valid[call_id].matches(args)
        if is_valid and call_id in step.verdicts:
            return args
        step.verdicts.pop(call_id, None)
        if not (runs := self._runs_that_check(name)):
            return args
        parameters = parameters_of(ctx, name, tool)
        call = Part(call_id, 'call', step.written.get(call_id, args), name, call_id)
        if not is_valid:
            call = call._replace(value=await self._rewritten(runs[-1], call, parameters, args))
        # After a second pause, an edit that cannot be saved would give way to the model's own arguments.
        can_pause = not (is_external or (self._state.is_unrecorded and call_id in step.new_edits))
        own = step.own_verdicts[call_id] = await _judge(runs, ctx, call, parameters, args, can_pause)
        verdict = step.verdicts[call_id] = _combined(list(own.values()))
        step.written[call_id], step.valid[call_id] = verdict.raw, Snapshot(verdict.call.args)
        step.released.discard(call_id)
        if isinstance(verdict, Ask):
            raise ApprovalRequired({'reason': verdict.reason})
        return verdict.call.args

    async def judge_if_missed(self, ctx: RunContext[Any], call: ToolCallPart, *, is_external: bool) -> None:
        """Judge a deferred call that `run_stream()` did not validate, as it followed text."""
        if call.tool_call_id not in self.step.verdicts and (runs := self._runs_that_check(call.tool_name)):
            self.step.written[call.tool_call_id] = call.args or {}
            args = await runs[-1].validate(part_of(call), parameters_of(ctx, call.tool_name))
            args = call.args_as_dict() if isinstance(args, Invalid) else args
            await self.judge_if_changed(ctx, call.tool_name, args, is_external=is_external)

    async def real_args(self, call_id: str, args: dict[str, Any]) -> dict[str, Any]:
        """What the tool itself gets of judged arguments."""
        if (verdict := self.step.verdicts.get(call_id)) is None or not verdict.revealed:
            return args
        if call_id not in self.step.released:
            self.step.released.add(call_id)
            await next(reversed(self.step.own_verdicts[call_id])).release(verdict)
        return verdict.real.typed

    async def validate_with_stand_ins(self, ctx: RunContext[Any], call: ToolCallPart) -> dict[str, Any] | None:
        """Validate for a revealed tool, whose typed parameter may refuse a stand-in and yet take the real value."""
        parameters = parameters_of(ctx, call.tool_name)

        async def validate(raw: dict[str, Any]) -> dict[str, Any]:
            args = await parameters.read(raw)
            if parameters.check is not None:
                await parameters.check(args)
            return args

        args = await self._run.validate(part_of(call), Parameters(validate))
        return None if isinstance(args, Invalid) else args

    def _runs_that_check(self, name: str) -> list[Run]:
        """In the order of their policies, except that one which reveals comes last, to get the final arguments."""
        states = sorted([self._state, *self._state.siblings], key=lambda state: (state.policy.masks, state.position))
        return [state.run for state in states if state.run.tool(name).checks_calls]

    async def _rewritten(self, run: Run, call: Part, parameters: Parameters, args: dict[str, Any]) -> dict[str, Any]:
        """The JSON data for arguments that are no longer what `call` validates as."""
        before = await run.validate(call, parameters)
        return (
            args
            if isinstance(before, Invalid)
            else parameters.written(Arguments(decode(call.value) or {}, before), args)
        )


async def _judge(
    runs: list[Run], ctx: RunContext[Any], call: Part, parameters: Parameters, args: dict[str, Any], can_pause: bool
) -> dict[Run, Proceed]:
    """Each run's verdict on the call as the one before it left it. Raises `Refused`."""
    verdicts: dict[Run, Proceed] = {}
    for run in runs:
        verdict = await run.call(
            call, parameters, args, approved=ctx.tool_call_approved, can_pause=can_pause, native=ctx
        )
        if isinstance(verdict, Refuse):
            for other in runs:
                await other.invalid(call)
            refused = Refused(verdict.message)
            refused.is_retry = verdict.is_retry
            raise refused
        verdicts[run], call, args = verdict, call._replace(value=verdict.raw), verdict.call.args
    return verdicts


def _combined(verdicts: list[Proceed]) -> Proceed:
    """One verdict for several policies: the last one's arguments, and the reason of each that asks."""
    *earlier, last = verdicts
    if not earlier:
        return last
    is_changed, is_redacted = any(each.is_changed for each in verdicts), any(each.is_redacted for each in verdicts)
    fields = last.call, last.raw, last.real, is_changed, is_redacted, last.revealed
    reasons = [each.reason for each in verdicts if isinstance(each, Ask)]
    return Ask(*fields, ' '.join(filter(None, reasons)) or None) if reasons else Proceed(*fields)


def is_deferral(error: BaseException) -> bool:
    while error.__cause__ is not None:
        error = error.__cause__
    return isinstance(error, ApprovalRequired | CallDeferred)


def part_of(call: ToolCallPart) -> Part:
    return Part(call.tool_call_id, 'call', call.args, call.tool_name, call.tool_call_id)


def parameters_of(ctx: RunContext[Any], name: str, found: ToolsetTool[Any] | None = None) -> Parameters:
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
