"""Swaps a chat model for a copy whose replies are judged before any callback, stream or trace gets them."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, final

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.agents.structured_output import StructuredOutputError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks

from handrail import PolicyError
from handrail.adapter import TEXT, AnswerFormat, Outcome, Part, as_async, as_blocking, run_sync
from handrail_langchain import sdk_internals
from handrail_langchain.invocation import Invocation
from handrail_langchain.messages import edited, parts_of_reply
from handrail_langchain.streaming import GuardedStream, emptied
from handrail_langchain.structured_output import OutputTypes, answered, unanswered
from handrail_langchain.valid_history import noted_as_emptied

Handler = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]


def each_model_in(runnable: Any, change: Callable[[BaseChatModel], BaseChatModel]) -> Any:
    """A model, or one with bound arguments or fallbacks, with `change` made to each chat model in it."""
    if isinstance(runnable, BaseChatModel):
        return change(runnable)
    if isinstance(runnable, RunnableBinding):
        return runnable.model_copy(update={'bound': each_model_in(runnable.bound, change)})
    if isinstance(runnable, RunnableWithFallbacks):
        first, *others = (each_model_in(each, change) for each in runnable.runnables)
        return runnable.model_copy(update={'runnable': first, 'fallbacks': others})
    raise PolicyError(
        f'Handrail cannot see the replies of a {type(runnable).__name__} before callbacks do. '
        'Give a chat model or its name, and choose among models in a middleware.'
    )


@final
class GuardedRequest:
    """One request to the provider and its reply. Callbacks fire inside the handler, so the model itself is swapped."""

    def __init__(self, invocation: Invocation, types: OutputTypes | None, tool_count: int) -> None:
        self._invocation, self._run = invocation, invocation.run
        self._types = types
        self._tool_count = tool_count
        self._formats: Sequence[AnswerFormat] = [TEXT]
        self.output_tools: list[str] = []
        self._reply: AIMessage | None = None
        self.outcome = Outcome()

    async def send(self, handler: Handler, request: ModelRequest[Any], messages: list[BaseMessage]) -> Any:
        """Have `handler` send `messages`. Returns its response as history keeps it, and sets `outcome`."""
        held = {each.id: each for each in request.messages if each.id in self._invocation.undecided}
        traced: Any = [held.get(each.id, each) for each in messages]
        try:
            response = await handler(request.override(model=self._binding(request.model), messages=traced))
        except StructuredOutputError as error:
            if not (self.outcome.is_refused or self.outcome.has_answer):
                raise
            response = ModelResponse([error.ai_message])
        if self._run.failure is not None:
            raise self._run.failure
        if self._reply is None:
            raise self._run.fail(
                PolicyError('This model does not answer through _generate or _stream, so no guard saw it.')
            )
        if self.outcome.retry is not None:
            return response
        response.result[0] = self._as_history(response.result[0], self._reply)
        if self._types is not None and self.outcome.has_answer:
            return answered(response, self.outcome.value, self.output_tools)
        return unanswered(response) if self.outcome.sources and response.structured_response is not None else response

    def _as_history(self, shown: BaseMessage, reply: AIMessage) -> BaseMessage:
        """What the state keeps, which need not be what the reader of a stream got."""
        if not (edits := self.outcome.edits):
            return shown
        if self.outcome.set_aside:
            for_provider = {ref: value for ref, value in edits.items() if ref not in self.outcome.set_aside}
            self._invocation.for_provider[shown.id] = edited([reply], for_provider)[0]
        emptied = self.outcome.sources if self._types is None else {}
        [kept] = edited([reply], edits | emptied)
        shown = noted_as_emptied(shown) if emptied else shown
        fields = {
            name: getattr(kept, name) for name in ('content', 'tool_calls', 'invalid_tool_calls', 'additional_kwargs')
        }
        if shown.response_metadata.get('output_version') == 'v1':
            fields['content'] = kept.content_blocks
        return shown.model_copy(update=fields)

    def _binding(self, model: Any) -> Any:
        """The model, such that whatever LangChain binds to it is guarded. What it binds shows the strategy in use."""

        def bind_tools(tools: Sequence[Any], **settings: Any) -> Any:
            if self._types is not None:
                self._formats = self._types.as_tools(tools[self._tool_count :]) or self._types.as_text()
                self.output_tools = [each.tool for each in self._formats if each.tool]
            return each_model_in(model.bind_tools(tools, **settings), self._guarded)

        def bind(**settings: Any) -> Any:
            return each_model_in(model.bind(**settings), self._guarded)

        if isinstance(model, BaseChatModel):
            return sdk_internals.with_methods(model, bind_tools=bind_tools, bind=bind)
        return SimpleNamespace(bind_tools=bind_tools, bind=bind)

    def _guarded(self, model: BaseChatModel) -> BaseChatModel:
        # None of these hands on the `run_manager`, which would be told of each raw token.
        def generate(messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **settings: Any) -> Any:
            async def call() -> ChatResult:
                return model._generate(self._for_provider(messages), stop, **settings)

            return run_sync(self._generate(call))

        async def agenerate(
            messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **settings: Any
        ) -> Any:
            return await self._generate(lambda: model._agenerate(self._for_provider(messages), stop, **settings))

        def stream(messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **settings: Any) -> Any:
            return as_blocking(self._stream(as_async(model._stream(self._for_provider(messages), stop, **settings))))

        def astream(messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **settings: Any) -> Any:
            return self._stream(model._astream(self._for_provider(messages), stop, **settings))

        return sdk_internals.with_provider_calls(
            model, self._with_stand_ins, _generate=generate, _agenerate=agenerate, _stream=stream, _astream=astream
        )

    def _with_stand_ins(self, result: ChatResult) -> ChatResult:
        """The result for callbacks and traces. Stand-ins go into a reply once it is whole, so its chunks had none."""
        if self._reply is None or self.outcome.is_refused or not (self._invocation.policy.masks and self.outcome.edits):
            return result
        [generation] = result.generations
        message = self._as_history(generation.message, self._reply)
        generations = [ChatGeneration(message=message, generation_info=generation.generation_info)]
        return result.model_copy(update={'generations': generations})

    def _for_provider(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """The messages with what only the provider gets: undecided prompts, and signed blocks that history dropped."""
        unstored = self._invocation.for_provider | self._invocation.undecided
        return [unstored.get(message.id, message) for message in messages]

    def _parts_of(self, reply: AIMessage) -> list[Part]:
        return parts_of_reply(reply, self.output_tools, may_answer=not self.output_tools)

    async def _generate(self, call: Callable[[], Awaitable[ChatResult]]) -> ChatResult:
        with self._without_raw_reply():
            result = await self._run.call_model(call)
        generation = result.generations[0]
        assert isinstance(generation.message, AIMessage)
        self._reply = reply = generation.message
        self.outcome = outcome = await self._run.response(self._parts_of(reply), self._formats)
        if not (outcome.edits or outcome.is_refused):
            # An agent uses the first choice alone, so no guard has read the others.
            return result.model_copy(update={'generations': [generation]})
        kept = emptied(reply) if outcome.is_refused else edited([reply], outcome.edits)[0]
        info, output = (
            {key: value for key, value in (each or {}).items() if key not in ('logprobs', 'stop_details')}
            for each in (generation.generation_info, result.llm_output)
        )
        return ChatResult(generations=[ChatGeneration(message=kept, generation_info=info)], llm_output=output)

    async def _stream(self, source: Any) -> AsyncGenerator[Any, None]:
        async def received() -> AsyncIterator[Any]:
            # Parallel guards pass before anything is shown.
            if (first := await self._run.call_model(lambda: anext(source, None))) is not None:
                yield first
                async for chunk in source:
                    yield chunk

        source = (queue := self._run.stream(self._formats)).watching(source)
        stream = GuardedStream(queue, self._parts_of, is_typed=self._types is not None)
        with self._without_raw_reply():
            async with contextlib.aclosing(source), contextlib.aclosing(stream.chunks(received())) as chunks:
                async for chunk in chunks:
                    yield chunk
        self._reply, self.outcome = stream.reply, stream.outcome

    @contextlib.contextmanager
    def _without_raw_reply(self) -> Iterator[None]:
        """Take the raw text out of the error that OpenAI's client raises for a structured answer that is cut off."""
        try:
            yield
        except Exception as error:
            completion: Any = vars(error).get('completion')
            if self._invocation.policy.enforces('output') and hasattr(completion, 'choices'):
                vars(error).pop('response', None)
                vars(error)['completion'] = completion.model_copy(update={'choices': []})
            raise
