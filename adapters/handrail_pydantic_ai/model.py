"""The model wrapper: the one seam that precedes every stream, message and span."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from handrail import InputBlocked
from handrail_pydantic_ai.answers import Answers
from handrail_pydantic_ai.prompts import Prompts
from handrail_pydantic_ai.responses import withheld
from handrail_pydantic_ai.state import RunState
from handrail_pydantic_ai.stream import GatedStream

Reply = TypeVar('Reply')


class GuardedModel(WrapperModel):
    def __init__(self, wrapped: Model, state: RunState, prompts: Prompts, answers: Answers) -> None:
        super().__init__(wrapped)
        self._run_state = state
        self._prompts = prompts
        self._answers = answers

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        response = await self._ask(lambda: self.wrapped.request(messages, model_settings, model_request_parameters))
        if response is None:
            return self._refusal()
        if not self._run_state.policy.enforces('output'):
            return response
        return await self._answers.guard(self._answers.open_review(), response)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        state = self._run_state
        opening = self.wrapped.request_stream(messages, model_settings, model_request_parameters, run_context)
        async with AsyncExitStack() as stack:
            source = await self._ask(lambda: stack.enter_async_context(opening))
            if source is not None:
                is_gated = state.policy.enforces('output') or state.policy.masks
                yield GatedStream(source, state, self._answers) if is_gated else source
                return
        refusal = self._refusal()
        yield CompletedStreamedResponse(
            refusal, model_request_parameters=model_request_parameters, replay_events=state.failure is None
        )

    async def _ask(self, call: Callable[[], Awaitable[Reply]]) -> Reply | None:
        """Call the model beside any parallel guards. `None` means that the run is refused."""
        state = self._run_state
        if state.failure is not None or state.refusal is not None:
            return None
        if not state.run.is_undecided:
            return await call()
        try:
            async with state.run.overlap(native=state.ctx):
                return await call()
        except BaseException as error:
            if not state.run.is_undecided:
                raise  # The prompt passed, so this is the model's.
            self._prompts.withdraw(state.ctx)
            if isinstance(error, InputBlocked):
                state.refusal = error
            elif isinstance(error, Exception):
                state.failure = error
            else:
                raise
        return None

    def _refusal(self) -> ModelResponse:
        state = self._run_state
        return withheld(ModelResponse([])) if state.refusal is None else state.refuse(state.refusal)
