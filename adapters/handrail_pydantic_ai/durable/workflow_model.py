"""Sends each model request from the workflow with a ticket, and carries out the receipt that comes back."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from handrail.adapter import WorkflowRun
from handrail_pydantic_ai.durable.worker_state import KEY
from handrail_pydantic_ai.model_responses import ModelResponses
from handrail_pydantic_ai.sdk_internals import changed


class WorkflowModel(WrapperModel):
    """Wraps the SDK's model that hands requests to the engine."""

    def __init__(self, wrapped: Model, run: WorkflowRun, responses: ModelResponses) -> None:
        super().__init__(wrapped)
        self._workflow_run = run
        self._responses = responses

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        settings = self._with_ticket(model_settings)
        return self._take(await self.wrapped.request(messages, settings, model_request_parameters))

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        settings = self._with_ticket(model_settings)
        async with self.wrapped.request_stream(messages, settings, model_request_parameters, run_context) as replay:
            if not isinstance(replay, CompletedStreamedResponse):
                raise changed('how a workflow gets a streamed response')
            response = self._responses.step.streamed = self._take(replay.response)
            if self._responses.is_refused:  # With no events, even `run_stream()` goes on to carry out the refusal.
                replay = CompletedStreamedResponse(response, model_request_parameters=replay.model_request_parameters)
            yield replay

    def _with_ticket(self, settings: ModelSettings | None) -> ModelSettings:
        return cast(ModelSettings, {**(settings or {}), KEY: self._workflow_run.response_ticket()})

    def _take(self, response: ModelResponse) -> ModelResponse:
        metadata = dict(response.metadata or {})
        if (receipt := metadata.pop(KEY, None)) is None:
            raise changed('how a worker asks the model')
        response.metadata = metadata or None
        parts = self._responses.read(response)
        outcome = self._workflow_run.take_response(receipt, parts, self._responses.formats())
        return self._responses.apply(response, parts, outcome)
