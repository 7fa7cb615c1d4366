"""Guards the model's node: what is sent, and each reply before LangChain stores, streams or traces it."""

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
from handrail_langchain.invocation import Invocation, unless_failed
from handrail_langchain.messages import edited, feedback, parts_of, parts_of_reply, source_of
from handrail_langchain.requests import noted_as_emptied, valid_for_provider
from handrail_langchain.streaming import GuardedStream, emptied
from handrail_langchain.structured_output import OutputTypes, answered, unanswered, without_secrets
from handrail_langchain.tool_results import guarded_results
from handrail_langchain.written_answers import judged_replies, judged_value, said_in

Handler = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]


def name_of(tool: Any) -> str:
    if isinstance(tool, dict):
        return str(tool.get('function', tool).get('name') or tool.get('type') or next(iter(tool), ''))
    return str(getattr(tool, 'name', None) or tool.__name__)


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
class ModelStep:
    """One run of the model's node. `around` is outside the application's middleware, and `call` inside it."""

    def __init__(self, invocation: Invocation, output_types: OutputTypes | None) -> None:
        self._invocation = invocation
        self._types = output_types
        self._passed: list[list[Any]] = []
        """What each reply said once it had passed."""
        self._output_tools = set(invocation.wiring.output_tools)
        self._is_rewritten = False

    async def around(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        invocation = self._invocation
        await invocation.begin(request.state, request.runtime, at_model=True)
        run = invocation.run
        response = await handler(self._without_hidden_tools(request))
        if invocation.policy.reviews_output:
            types = self._types_of(request)
            replies = await judged_replies(invocation, response.result, self._passed, types, self._output_tools)
            response = ModelResponse(replies, await judged_value(invocation, response.structured_response))
        said = [message for message in response.result if not source_of(message)]
        run.record(parts_of(said, self._output_tools))
        invocation.verdicts.clear()
        invocation.reviewed.clear()
        if (value := response.structured_response) is not None:
            stored, real = without_secrets(value) if self._is_rewritten else value, await run.restore(value)
            if stored is not real:
                invocation.answers.append((stored, real))
                response = ModelResponse(response.result, stored)
        elif invocation.policy.masks and said and isinstance(said[-1], AIMessage) and not said[-1].tool_calls:
            await run.restore(str(said[-1].text))  # For the audit record, and to fail here if the store does.
        if not invocation.undecided:
            return response
        await run.decide()  # A middleware may have answered in the model's place.
        prompts, invocation.undecided = invocation.undecided, {}
        return ModelResponse([*prompts.values(), *response.result], response.structured_response)

    async def call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        """Ask the model, and again for as long as a guard sends its answer back."""
        invocation, run = self._invocation, self._invocation.run
        request, instructions = self._without_hidden_tools(request), list[BaseMessage]()
        if invocation.wiring.guards_results and not invocation.wiring.may_overlap:
            # The run takes this step's results for judged, and a middleware may have added to them since.
            step = max((at for at, each in enumerate(request.messages) if isinstance(each, AIMessage)), default=0)
            latest = await guarded_results(invocation, request.messages[step:], request.messages, request.runtime)
            request = request.override(messages=[*request.messages[:step], *latest])  # type: ignore[list-item]
        while True:
            messages = [invocation.undecided.get(each.id, each) for each in (*request.messages, *instructions)]
            outcome = unless_failed(await run.request(parts_of(messages, self._output_tools), is_stored=False))
            messages = valid_for_provider(edited(messages, outcome.edits, outcome.refused))
            if not (invocation.policy.reviews_output or invocation.undecided or run.is_undecided):
                return await handler(request.override(messages=messages))  # type: ignore[arg-type]
            exchange = _Exchange(invocation, self._types_of(request), len(request.tools))
            response = await exchange.through(handler, request, messages)
            self._output_tools.update(exchange.output_tools)
            if exchange.outcome.retry is None:
                self._passed.append(said_in(response.result[0]))
                self._is_rewritten = bool(exchange.outcome.edits)
                return ModelResponse([*instructions, *response.result], response.structured_response)
            instructions.append(feedback(exchange.outcome.retry))

    def _without_hidden_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        invocation, run = self._invocation, self._invocation.run
        if not invocation.policy.mentioned:
            return request
        run.offer(map(name_of, request.tools), dormant=invocation.known_tools)
        return request.override(tools=[tool for tool in request.tools if not run.tool(name_of(tool)).is_hidden])

    def _types_of(self, request: ModelRequest[Any]) -> OutputTypes | None:
        if request.response_format is None:
            return None
        given = getattr(request.response_format, 'schema', None)
        if self._types and any(self._types.response_format is each for each in (request.response_format, given)):
            return self._types
        return OutputTypes(request.response_format)


@final
class _Exchange:
    """One request to the provider and its reply. Callbacks fire inside the handler, so the model itself is swapped."""

    def __init__(self, invocation: Invocation, types: OutputTypes | None, tool_count: int) -> None:
        self._invocation, self._run = invocation, invocation.run
        self._types = types
        self._tool_count = tool_count
        self._formats: Sequence[AnswerFormat] = [TEXT]
        self.output_tools: list[str] = []
        self._reply: AIMessage | None = None
        self.outcome = Outcome()

    async def through(self, handler: Handler, request: ModelRequest[Any], messages: list[BaseMessage]) -> Any:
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
        """OpenAI's client raises for a structured answer that is cut off, and the error holds what there is of it."""
        try:
            yield
        except Exception as error:
            completion: Any = vars(error).get('completion')
            if self._invocation.policy.enforces('output') and hasattr(completion, 'choices'):
                vars(error).pop('response', None)
                vars(error)['completion'] = completion.model_copy(update={'choices': []})
            raise
