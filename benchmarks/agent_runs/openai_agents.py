"""A scenario under the OpenAI Agents SDK, on a model that is an object. Tracing is off."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

import agents
from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage, function_tool
from openai.types import responses as wire

from benchmarks.agent_runs.scenarios import ARGUMENTS, TOOL, Run, Scenario
from handrail import Policy
from handrail_openai_agents import GuardedRunner, protect

_CALL = {'type': 'function_call', 'name': TOOL, 'arguments': json.dumps(ARGUMENTS)}


def runner(
    scenario: Scenario, policy: Policy | None, on_agent: Mapping[str, Any] = {}, on_tool: Mapping[str, Any] = {}
) -> Run:
    """`on_agent` and `on_tool` are options for those two."""

    async def lookup(order: int) -> Any:
        return scenario.result()

    agents.set_trace_processors([])
    tool = function_tool(lookup, failure_error_function=None, **on_tool)  # A failed call must not be timed.
    agent = Agent[Any]('shop', model=_InstantModel(scenario), tools=[tool], **on_agent)
    starter, agent = (Runner, agent) if policy is None else (GuardedRunner, protect(agent, policy))
    history, provider = list(_history(scenario)), RunConfig().model_provider

    async def run() -> object:
        given = [*history, {'role': 'user', 'content': scenario.prompt()}]
        config = RunConfig(tracing_disabled=True, group_id=scenario.conversation(), model_provider=provider)
        if not scenario.is_streamed:
            return await starter.run(agent, given, run_config=config)
        async for _ in (result := starter.run_streamed(agent, given, run_config=config)).stream_events():
            pass
        return result

    return run


def _history(scenario: Scenario) -> Iterator[Any]:
    for turn in scenario.history:
        yield {'role': 'user', 'content': turn.prompt}
        if turn.call_id:
            yield {**_CALL, 'call_id': turn.call_id}
            yield {'type': 'function_call_output', 'call_id': turn.call_id, 'output': turn.result}
        yield _message(turn.answer).model_dump(exclude_unset=True)


def _message(text: str) -> wire.ResponseOutputMessage:
    part = wire.ResponseOutputText(type='output_text', text=text, annotations=[])
    return wire.ResponseOutputMessage(
        id=f'msg_{hash(text):x}', type='message', role='assistant', status='completed', content=[part]
    )


class _InstantModel(Model):
    """Calls the tool, and then answers."""

    def __init__(self, scenario: Scenario) -> None:
        self._answer = _message(scenario.answer)
        self._call = wire.ResponseFunctionToolCall(call_id='call', **_CALL)
        place = {'item_id': self._answer.id, 'output_index': 0, 'content_index': 0, 'logprobs': []}
        deltas = [
            wire.ResponseTextDeltaEvent(type='response.output_text.delta', delta=text, sequence_number=number, **place)
            for number, text in enumerate(scenario.chunks())
        ]
        self._events = {'message': _events(self._answer, deltas), 'function_call': _events(self._call, [])}

    def _reply(self, items: Any) -> Any:
        return self._answer if items[-1].get('type') == 'function_call_output' else self._call

    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> ModelResponse:
        return ModelResponse([self._reply(input)], Usage(requests=1), None)

    async def stream_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> AsyncIterator[Any]:
        for event in self._events[self._reply(input).type]:
            yield event


def _events(item: Any, deltas: list[Any]) -> list[Any]:
    place: dict[str, Any] = {'item': item, 'output_index': 0, 'sequence_number': 0}
    response = wire.Response.model_construct(id='response', output=[item], usage=None)
    return [
        wire.ResponseOutputItemAddedEvent(type='response.output_item.added', **place),
        *deltas,
        wire.ResponseOutputItemDoneEvent(type='response.output_item.done', **place),
        wire.ResponseCompletedEvent(type='response.completed', response=response, sequence_number=0),
    ]
