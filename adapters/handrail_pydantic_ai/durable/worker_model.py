"""Guards a response inside the activity or step that gets it, before the engine records it."""

import dataclasses
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from handrail import Policy
from handrail.adapter import AnswerFormat, Ticket, WorkerRun
from handrail_pydantic_ai.durable.worker_state import KEY, worker_state
from handrail_pydantic_ai.messages import read_messages
from handrail_pydantic_ai.model_responses import ModelResponses
from handrail_pydantic_ai.output_types import declared_formats
from handrail_pydantic_ai.sdk_internals import current_run_context
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.streaming import Events, GuardedStream


class WorkerModel(WrapperModel):
    """A request with no ticket is not the run's own, such as one for a summary, and passes as it is."""

    def __init__(self, wrapped: Model, policy: Policy) -> None:
        super().__init__(wrapped)
        self._policy = policy

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        settings, ticket = _without_ticket(model_settings)
        response = await self.wrapped.request(messages, settings, model_request_parameters)
        if ticket is None:
            return response
        state, run = self._start(ticket, messages, model_request_parameters)
        return _with_receipt(await _DeclaredResponses(state).guard(response), await run.receipt())

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        settings, ticket = _without_ticket(model_settings)
        async with self.wrapped.request_stream(messages, settings, model_request_parameters, run_context) as source:
            if ticket is None:
                yield source
                return
            state, run = self._start(ticket, messages, model_request_parameters)
            stream = _WorkerStream(source, state, run, await run.receipt())
            try:
                yield stream
            finally:
                await stream.stop_watching()

    async def count_tokens(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> Any:
        return await self.wrapped.count_tokens(messages, _without_ticket(model_settings)[0], model_request_parameters)

    def _start(
        self, ticket: Ticket, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> tuple[RunState, WorkerRun]:
        state, run = worker_state(self._policy, current_run_context(), ticket)
        state.parameters = parameters
        if 'history' in ticket:  # A guard may ask for it.
            run.take_history(read_messages(messages))
        return state, run


class _DeclaredResponses(ModelResponses):
    def formats(self) -> list[AnswerFormat]:
        """A worker knows the agent's output types, and not those given to one run."""
        assert self._state.parameters is not None
        return declared_formats(self._state.ctx, self._state.parameters)


class _WorkerStream(GuardedStream):
    """A failure travels in the receipt. Raised here, it would have the engine ask the model again."""

    def __init__(self, source: StreamedResponse, state: RunState, run: WorkerRun, receipt: dict[str, Any]) -> None:
        super().__init__(source, state, _DeclaredResponses(state))
        self._worker_run = run
        self._receipt = receipt

    async def _get_event_iterator(self) -> Events:
        try:
            async for event in super()._get_event_iterator():
                yield event
        except Exception as error:
            if error is not self._worker_run.failure:
                raise
        self._receipt = await self._worker_run.receipt()

    def get(self) -> ModelResponse:
        return _with_receipt(super().get(), self._receipt)


def _without_ticket(settings: ModelSettings | None) -> tuple[ModelSettings | None, Ticket | None]:
    if not settings or KEY not in settings:
        return settings, None
    rest: dict[str, Any] = dict(settings)
    ticket = rest.pop(KEY)
    return cast(ModelSettings, rest) or None, ticket


def _with_receipt(response: ModelResponse, receipt: dict[str, Any]) -> ModelResponse:
    return dataclasses.replace(response, metadata={**(response.metadata or {}), KEY: receipt})
