"""The tool-result stage, for tools that run here."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolsetTool, WrapperToolset
from pydantic_ai.capabilities import RawToolArgs, WrapToolValidateHandler
from pydantic_ai.exceptions import RunCancelled, SkipToolExecution, SkipToolValidation, ToolFailedError, ToolRetryError
from pydantic_ai.messages import ToolCallPart

from handrail import Decision, GuardrailError, PolicyError, ToolCallInfo, ToolResultInfo
from handrail_pydantic_ai.calls import Calls, Refused, is_deferral
from handrail_pydantic_ai.history import info_of
from handrail_pydantic_ai.state import RunState

_NOT_RESULTS = (ApprovalRequired, CallDeferred, GuardrailError, PolicyError, RunCancelled)


class Results:
    def __init__(self, state: RunState, calls: Calls) -> None:
        self._state = state
        self._calls = calls
        self._judged: set[str] = set()

    async def judge(self, ctx: RunContext[Any], call: ToolCallInfo, result: Any) -> Decision:
        self._judged.add(call.tool_call_id)
        info = ToolResultInfo(call.name, call.args, call.tool_call_id, result=result)
        with self._state.ending_the_run():
            return await self._state.run.tool_result(info, native=ctx)

    def forget(self) -> None:
        self._judged.clear()

    def was_judged(self, call_id: str) -> bool:
        return call_id in self._judged

    async def call(
        self, ctx: RunContext[Any], name: str, args: dict[str, Any], run: Callable[[dict[str, Any]], Awaitable[Any]]
    ) -> Any:
        """Run a tool with nothing between it and its guards."""
        args = await self._calls.admit_again(ctx, name, args)
        real = await self._calls.reveal(ctx, name, args)
        if not self._state.policy.covers('tool_result', name):
            return await run(real)
        call = ToolCallInfo(name, args, ctx.tool_call_id or '')
        self._judged.add(call.tool_call_id)
        try:
            result = await run(real)
        except _NOT_RESULTS:
            raise
        except Exception as error:
            failure = error
        else:
            return _value(await self.judge(ctx, call, result))
        raise await self.cleaned(ctx, call, failure)  # Outside `except`, which would chain the raw error to it.

    async def guard_if_missed(
        self,
        ctx: RunContext[Any],
        part: ToolCallPart,
        args: dict[str, Any],
        run: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        """Guard a result that another capability gave: from a cache, or from a tool that it serves or renames."""
        if not self._state.policy.covers('tool_result', part.tool_name):
            return await run(args)
        call = ToolCallInfo(part.tool_name, args, part.tool_call_id)
        self._judged.discard(call.tool_call_id)
        failure = None
        try:
            result = await run(args)
        except SkipToolExecution as skip:
            result = skip.result
        except _NOT_RESULTS:
            raise
        except Exception as error:
            if call.tool_call_id in self._judged or isinstance(error.__cause__ or error, Refused):
                raise
            failure = error
        if failure is not None:
            raise await self.cleaned(ctx, call, failure)
        return result if call.tool_call_id in self._judged else _value(await self.judge(ctx, call, result))

    async def guard_objection(
        self, ctx: RunContext[Any], part: ToolCallPart, validate: WrapToolValidateHandler, args: RawToolArgs
    ) -> dict[str, Any]:
        """What a tool's `args_validator` raises is one of the tool's errors."""
        try:
            return await validate(args)
        except (Refused, SkipToolValidation, ValidationError, *_NOT_RESULTS):
            raise
        except Exception as error:
            if is_deferral(error):
                raise
            failure = error
        if part.tool_call_id not in self._judged:
            raise await self.cleaned(ctx, info_of(part), failure)
        failure.__context__ = None  # It was cleaned while the SDK was handling the raw one.
        raise failure

    async def cleaned(self, ctx: RunContext[Any], call: ToolCallInfo, error: Exception) -> Exception:
        if isinstance(error, ToolRetryError | ToolFailedError):
            part = error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed
            decision = await self.judge(ctx, call, part.content)
            return error if decision.action == 'allow' else ToolFailed(_text(decision))
        if isinstance(error, ValidationError):  # The model gets its details, which its `str` cuts short.
            decision = await self.judge(ctx, call, error.json(include_url=False, include_context=False))
            return error if decision.action == 'allow' else as_reply(ModelRetry, decision)
        if isinstance(error, ModelRetry | ToolFailed):  # Always a new one: spans would record the causes of this one.
            kind = ModelRetry if isinstance(error, ModelRetry) else ToolFailed
            return as_reply(kind, await self.judge(ctx, call, error.message))
        with self._state.ending_the_run():
            return await self._state.run.tool_error(call, error, native=ctx)


def as_reply(kind: type[ModelRetry | ToolFailed], decision: Decision) -> ModelRetry | ToolFailed:
    """A tool's message to the model, after its verdict."""
    return (ToolFailed if decision.refused else kind)(_text(decision))


def _text(decision: Decision) -> str:
    return str(decision.message if decision.refused else decision.value)


def _value(decision: Decision) -> Any:
    if decision.refused:
        raise ToolFailed(_text(decision))
    return decision.value


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    results_of: Callable[[RunContext[Any]], Results]

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        return await self.results_of(ctx).call(
            ctx, name, tool_args, lambda args: self.wrapped.call_tool(name, args, ctx, tool)
        )
