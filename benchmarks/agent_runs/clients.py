"""A scenario as a tool loop on an async `openai` or `anthropic` client, on a transport that answers at once."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import anthropic
import httpx2
import openai

from benchmarks.agent_runs.scenarios import ARGUMENTS, CHUNK, TOOL, Run, Scenario
from handrail import Policy
from handrail_clients import protect
from tests.provider import Call, Provider, Reply

_SCHEMA = {'type': 'object', 'properties': {'order': {'type': 'integer'}}, 'required': ['order']}


def runner(api: str, scenario: Scenario, policy: Policy | None) -> Run:
    plain, history = _client(api, scenario), list(_history(api, scenario))

    async def ask(client: Any, messages: list[Any]) -> None:
        reply = await _send(client, api, messages, scenario.is_streamed)
        if scenario.is_streamed:
            async for _ in reply:
                pass

    async def run() -> None:
        client = plain if policy is None else protect(plain, policy, conversation_id=scenario.conversation())
        messages = [*history, {'role': 'user', 'content': scenario.prompt()}]
        await ask(client, messages)
        result = scenario.result()
        await ask(client, [*messages, *_call_and_result(api, 'call', json.dumps(result) if scenario.rows else result)])

    return run


def _send(client: Any, api: str, messages: list[Any], stream: bool) -> Any:
    function = {'name': TOOL, 'parameters': _SCHEMA}
    if api == 'chat':
        tools = [{'type': 'function', 'function': function}]
        return client.chat.completions.create(model='scripted', messages=messages, tools=tools, stream=stream)
    if api == 'responses':
        tools = [{'type': 'function', **function}]
        return client.responses.create(model='scripted', input=messages, tools=tools, stream=stream)
    tools = [{'name': TOOL, 'input_schema': _SCHEMA}]
    return client.messages.create(model='scripted', max_tokens=1000, messages=messages, tools=tools, stream=stream)


def _client(api: str, scenario: Scenario) -> Any:
    """It gets, in turn, the bytes that the scripted provider gave once for the call and for the answer."""
    provider, recorded = Provider([Call(TOOL, ARGUMENTS, 'call'), Reply(scenario.answer, chunk_size=CHUNK)]), []
    for _ in range(2):
        recorder = provider.sync_client(api).with_streaming_response
        with _send(recorder, api, [{'role': 'user', 'content': 'Hi'}], scenario.is_streamed) as response:
            recorded.append({'content': response.read(), 'headers': {'content-type': response.headers['content-type']}})
    replies = itertools.cycle(recorded)
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, **next(replies)))
    http_client = httpx2.AsyncClient(transport=transport, trust_env=False)
    kind = anthropic.AsyncAnthropic if api == 'messages' else openai.AsyncOpenAI
    return kind(api_key='none', base_url='http://model.invalid', http_client=http_client)


def _history(api: str, scenario: Scenario) -> Iterator[Any]:
    for turn in scenario.history:
        yield {'role': 'user', 'content': turn.prompt}
        yield from _call_and_result(api, turn.call_id, turn.result) if turn.call_id else ()
        yield {'role': 'assistant', 'content': turn.answer}


def _call_and_result(api: str, call_id: str, result: str) -> list[Any]:
    function = {'name': TOOL, 'arguments': json.dumps(ARGUMENTS)}
    if api == 'chat':
        return [
            {'role': 'assistant', 'tool_calls': [{'id': call_id, 'type': 'function', 'function': function}]},
            {'role': 'tool', 'tool_call_id': call_id, 'content': result},
        ]
    if api == 'responses':
        return [
            {'type': 'function_call', 'call_id': call_id, **function},
            {'type': 'function_call_output', 'call_id': call_id, 'output': result},
        ]
    return [
        {'role': 'assistant', 'content': [{'type': 'tool_use', 'id': call_id, 'name': TOOL, 'input': ARGUMENTS}]},
        {'role': 'user', 'content': [{'type': 'tool_result', 'tool_use_id': call_id, 'content': result}]},
    ]
