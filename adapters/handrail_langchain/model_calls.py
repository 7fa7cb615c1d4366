"""Guards the model's node: scrubs what is sent, asks again on a retry, and judges what a middleware answers."""

from typing import Any, final

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage

from handrail_langchain.guarded_model import GuardedRequest, Handler
from handrail_langchain.invocation import Invocation, unless_failed
from handrail_langchain.messages import edited, feedback, parts_of, source_of
from handrail_langchain.middleware_output import judged_replies, judged_value, said_in
from handrail_langchain.structured_output import OutputTypes, without_secrets
from handrail_langchain.tool_results import guarded_results
from handrail_langchain.valid_history import valid_for_provider


def name_of(tool: Any) -> str:
    if isinstance(tool, dict):
        return str(tool.get('function', tool).get('name') or tool.get('type') or next(iter(tool), ''))
    return str(getattr(tool, 'name', None) or tool.__name__)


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
        run.record(parts := parts_of(said, self._output_tools))
        await run.report_hidden_calls(parts)
        invocation.pauses.end_step()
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
            guarded = GuardedRequest(invocation, self._types_of(request), len(request.tools))
            response = await guarded.send(handler, request, messages)
            self._output_tools.update(guarded.output_tools)
            if guarded.outcome.retry is None:
                self._passed.append(said_in(response.result[0]))
                self._is_rewritten = bool(guarded.outcome.edits)
                return ModelResponse([*instructions, *response.result], response.structured_response)
            instructions.append(feedback(guarded.outcome.retry))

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
