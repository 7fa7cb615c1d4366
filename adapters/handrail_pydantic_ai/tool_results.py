"""Has the core judge what a tool that runs here returns or raises."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed
from pydantic_ai.capabilities import RawToolArgs, WrapToolValidateHandler
from pydantic_ai.exceptions import RunCancelled, SkipToolExecution, SkipToolValidation, ToolFailedError, ToolRetryError
from pydantic_ai.messages import ToolCallPart

from handrail import GuardrailError, PolicyError, ToolCallInfo
from handrail.adapter import Keep, Refuse, Snapshot
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.tool_calls import Refused, is_deferral

Original = TypeVar('Original')

_NOT_RESULTS = (ApprovalRequired, CallDeferred, GuardrailError, PolicyError, RunCancelled, Refused)


class ToolResults:
    """The results of the current step."""

    def __init__(self, state: RunState) -> None:
        self._run = state.run
        self.judged: set[str] = set()
        """Their call ids."""
        self.changed: set[str] = set()
        """The call ids of those that a guard replaced."""
        self._from_workers: dict[str, Snapshot] = {}

    def note_judged(self, call_id: str, result: Any) -> None:
        """Note a result that a durable engine's worker has judged. A toolset's wrapper may yet change it."""
        self.judged.add(call_id)
        self._from_workers[call_id] = Snapshot(result)

    async def judge(self, ctx: RunContext[Any], call: ToolCallInfo, result: Any) -> Keep | Refuse:
        self.judged.add(call.tool_call_id)
        verdict = await self._run.result(call, result, native=ctx)
        if isinstance(verdict, Keep) and verdict.is_changed:
            self.changed.add(call.tool_call_id)
        return verdict

    async def guard(self, ctx: RunContext[Any], call: ToolCallInfo, run: Callable[[], Awaitable[Any]]) -> Any:
        """Await a result, and judge it or its error unless that has been done further in."""
        if not self._run.tool(call.name).covers('tool_result'):
            return await run()
        self.judged.discard(call.tool_call_id)
        failure = None
        try:
            result = await run()
        except SkipToolExecution as skip:
            result = skip.result
        except _NOT_RESULTS:
            raise
        except Exception as error:
            if call.tool_call_id in self.judged or isinstance(error.__cause__, Refused):
                raise
            failure = error
        if failure is not None:
            raise await self.cleaned(ctx, call, failure)  # Outside `except`, which would chain the raw error to it.
        as_judged = self._from_workers.pop(call.tool_call_id, None)
        if call.tool_call_id in self.judged and (as_judged is None or as_judged.matches(result)):
            return result
        if isinstance(verdict := await self.judge(ctx, call, result), Refuse):
            raise ToolFailed(verdict.message)
        return verdict.value

    async def guard_objection(
        self, ctx: RunContext[Any], part: ToolCallPart, validate: WrapToolValidateHandler, args: RawToolArgs
    ) -> dict[str, Any]:
        """Validate, and judge what a tool's `args_validator` raises as one of the tool's errors."""
        try:
            return await validate(args)
        except (SkipToolValidation, ValidationError, *_NOT_RESULTS):
            raise
        except Exception as error:
            if is_deferral(error):
                raise
            failure = error
        if part.tool_call_id not in self.judged:
            raise await self.cleaned(ctx, info_of(part), failure)
        failure.__context__ = None  # It was cleaned while the SDK was handling the raw one.
        raise failure

    async def cleaned(self, ctx: RunContext[Any], call: ToolCallInfo, error: Exception) -> Exception:
        """The error to raise in place of a tool's."""
        if isinstance(error, ToolRetryError | ToolFailedError):
            part = error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed
            return as_reply(ToolFailed, await self.judge(ctx, call, part.content), error)
        if isinstance(error, ValidationError):  # The model gets its details, which its `str` cuts short.
            details = error.json(include_url=False, include_context=False)
            return as_reply(ModelRetry, await self.judge(ctx, call, details), error)
        if isinstance(error, ModelRetry | ToolFailed):  # Always a new one: spans would record the causes of this one.
            kind = ModelRetry if isinstance(error, ModelRetry) else ToolFailed
            return as_reply(kind, await self.judge(ctx, call, error.message))
        self.judged.add(call.tool_call_id)
        return await self._run.tool_error(call, error, native=ctx)


def as_reply(
    kind: type[ModelRetry | ToolFailed], verdict: Keep | Refuse, unchanged: Original | None = None
) -> Original | Exception:
    """A tool's message to the model after its verdict, or `unchanged` if that is given and guards allowed it."""
    if isinstance(verdict, Refuse):
        return ToolFailed(verdict.message)
    return kind(str(verdict.value)) if verdict.is_changed or unchanged is None else unchanged


def info_of(call: ToolCallPart) -> ToolCallInfo:
    return ToolCallInfo(call.tool_name, call.args_as_dict(), call.tool_call_id)
