"""The model wrapper: the one seam that precedes every stream, message and span."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from handrail_pydantic_ai.model_responses import ModelResponses
from handrail_pydantic_ai.prompts import Prompts
from handrail_pydantic_ai.responses import withheld
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.streaming import GuardedStream

Reply = TypeVar('Reply')


class GuardedModel(WrapperModel):
    """Calls a model beside any parallel guards, and guards its response."""

    def __init__(self, wrapped: Model, state: RunState, prompts: Prompts, responses: ModelResponses) -> None:
        super().__init__(wrapped)
        self._run_state = state
        self._prompts = prompts
        self._responses = responses
        self._edits_responses = state.policy.enforces('output') or state.policy.masks
        self._reads_streams = self._edits_responses or state.policy.checks_sentences

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        messages = self._responses.as_signed(messages)
        response = await self._ask(lambda: self.wrapped.request(messages, model_settings, model_request_parameters))
        if response is None:
            return self._refusal()
        return await self._responses.guard(response) if self._edits_responses else response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        messages = self._responses.as_signed(messages)
        opening = self.wrapped.request_stream(messages, model_settings, model_request_parameters, run_context)
        async with AsyncExitStack() as stack:
            if (source := await self._ask(lambda: stack.enter_async_context(opening))) is not None:
                if self._reads_streams:
                    source = GuardedStream(source, self._run_state, self._responses)
                    stack.push_async_callback(source.stop_watching)
                yield source
                return
        refusal = self._refusal()
        yield CompletedStreamedResponse(
            refusal, model_request_parameters=model_request_parameters, replay_events=self._run_state.has_refused
        )

    async def _ask(self, call: Callable[[], Awaitable[Reply]]) -> Reply | None:
        """Make the call. `None` means that the run has failed, which is raised once the step has ended."""
        run = self._run_state.run
        try:
            return await run.call_model(call)
        except BaseException as error:
            if run.is_undecided:
                self._prompts.withdraw(self._run_state.ctx)
            if error is not run.failure:
                raise
        return None

    def _refusal(self) -> ModelResponse:
        return withheld(ModelResponse([])) if self._run_state.run.refusal is None else self._prompts.refuse()
