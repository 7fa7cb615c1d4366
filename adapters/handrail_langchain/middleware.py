"""The middleware that `create_agent` puts before and after the application's own."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware
from langgraph.errors import GraphBubbleUp

from handrail.adapter import run_sync
from handrail_langchain.invocation import Invocation, Wiring
from handrail_langchain.model_calls import ModelStep
from handrail_langchain.sync_calls import awaitable
from handrail_langchain.tool_calls import ToolStep

Handler = Callable[[Any], Awaitable[Any]]
Place = Literal['first', 'last', 'only']

_STEP: ContextVar[ModelStep | ToolStep] = ContextVar('handrail_step')


class _RunEnded(GraphBubbleUp):
    """Carries a run's failure past retry and fallback middleware, which let exceptions of this kind through."""


class _Guardrails(AgentMiddleware[Any, Any, Any]):
    """Runs a step's `around` if it is first in the list, its `call` if it is last, and both if it is the only one."""

    def __init__(self, wiring: Wiring, place: Place, new_step: Callable[[Invocation], ModelStep | ToolStep]) -> None:
        self._wiring = wiring
        self._place = place
        self._new_step = new_step

    @property
    def name(self) -> str:
        return type(self).__name__ + ('' if self._place == 'only' else f'[{self._place}]')

    async def _wrap(self, request: Any, handler: Handler) -> Any:
        invocation = self._wiring.invocation()
        if self._place == 'last':
            return await _unless_ended(invocation, lambda: _STEP.get().call(request, handler), _RunEnded)
        step = self._new_step(invocation)

        async def inside(request: Any) -> Any:
            call = (lambda: step.call(request, handler)) if self._place == 'only' else lambda: handler(request)
            return await _unless_ended(invocation, call)

        token = _STEP.set(step)
        try:
            return await step.around(request, inside)
        finally:
            _STEP.reset(token)


async def _unless_ended(
    invocation: Invocation, call: Callable[[], Awaitable[Any]], carrier: type[Exception] | None = None
) -> Any:
    """Await `call`, and raise if the run has failed, whatever LangChain or a middleware has made of the error."""
    if invocation.run.failure is None:
        try:
            result = await call()
            if invocation.run.failure is None:
                return result
        except Exception:
            if invocation.run.failure is None:
                raise
    raise carrier() if carrier else invocation.run.failure


class ModelGuardrails(_Guardrails):
    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        return run_sync(self._wrap(request, awaitable(handler)))

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        return await self._wrap(request, handler)


class ToolGuardrails(_Guardrails):
    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        return run_sync(self._wrap(request, awaitable(handler)))

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        return await self._wrap(request, handler)
