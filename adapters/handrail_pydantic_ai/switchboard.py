"""One capability for all of an agent's runs, which hands each hook to the `GuardedRun` of its run.

Returning that from `for_run` would do the same, but the SDK then sorts and rebuilds all capabilities on every run.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

from pydantic_ai import AbstractToolset, AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapModelRequestHandler, WrapRunHandler
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestContext

from handrail import Policy
from handrail_pydantic_ai.hooks import LAST, GuardedRun
from handrail_pydantic_ai.neighbours import OwnCapability
from handrail_pydantic_ai.results import GuardedToolset
from handrail_pydantic_ai.tool_hooks import GuardedToolRun

_REQUESTING: ContextVar[RunContext[Any]] = ContextVar('handrail_requesting')
"""For `get_wrapper_model`, which gets no context but is called inside `wrap_model_request`."""


class Switchboard(OwnCapability):
    policy: Policy
    run_type: type[GuardedRun]
    runs: dict[int, Any]
    """By the `id` of the queue that all contexts of a run share. A run's own id is the caller's to choose."""

    def run_of(self, ctx: RunContext[Any]) -> Any:
        return self.runs[id(ctx.pending_messages)]

    def get_ordering(self) -> CapabilityOrdering:
        return LAST

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        key = id(ctx.pending_messages)
        run = self.runs[key] = self.run_type(self.policy, ctx)
        try:
            return await run.wrap_run(ctx, handler=handler)
        finally:
            del self.runs[key]

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        run: GuardedRun = self.run_of(ctx)
        token = _REQUESTING.set(ctx)
        try:
            return await run.wrap_model_request(ctx, request_context=request_context, handler=handler)
        finally:
            _REQUESTING.reset(token)

    def get_wrapper_model(self, model: Model) -> Model | None:
        run: GuardedRun = self.run_of(_REQUESTING.get())
        return run.get_wrapper_model(model)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        if not issubclass(self.run_type, GuardedToolRun):
            return None
        return GuardedToolset(toolset, lambda ctx: self.run_of(ctx).results)

    def wrap_output_validate(self, ctx: RunContext[Any], **arguments: Any) -> Any:
        return self._run_or_new(ctx).wrap_output_validate(ctx, **arguments)

    def wrap_output_process(self, ctx: RunContext[Any], **arguments: Any) -> Any:
        return self._run_or_new(ctx).wrap_output_process(ctx, **arguments)

    def _run_or_new(self, ctx: RunContext[Any]) -> Any:
        """The reader of a stream can ask for its output after the run has ended. It is then judged afresh."""
        return self.runs.get(id(ctx.pending_messages)) or self.run_type(self.policy, ctx)


@cache
def switchboard_type(base: type[Any], run_type: type[GuardedRun]) -> type[Any]:
    """A subclass of `base` that defines the same hooks as `run_type`, and no others."""
    defined = {name for kind in run_type.__mro__ if issubclass(kind, GuardedRun) for name in vars(kind)}
    hooks = [name for name in defined - vars(Switchboard).keys() if name in vars(AbstractCapability) and name[0] != '_']
    return type(base.__name__, (Switchboard, base), {name: _forwarding(name) for name in hooks})


def _forwarding(name: str) -> Callable[..., Any]:
    def hook(self: Switchboard, ctx: RunContext[Any], *arguments: Any, **named: Any) -> Any:
        return getattr(self.run_of(ctx), name)(ctx, *arguments, **named)

    return hook
