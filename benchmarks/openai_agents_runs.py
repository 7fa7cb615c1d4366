"""What a policy adds to a run of the OpenAI Agents SDK, beside the SDK's own guardrails at the same stages.

The model is an object that answers at once, so all the time is the SDK's and ours. Tracing is off.
"""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any

import agents
from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage, function_tool
from openai.types import responses as wire

from benchmarks.guards import audited_tool_policy
from benchmarks.measure import Options, Row, duration, times
from handrail import InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import after_reading, max_calls, redact_personal_data, redact_secrets
from handrail_openai_agents import GuardedRunner, protect

_DETECTORS = [redact_secrets, redact_personal_data]
_SENTENCE = 'Your order left the warehouse this morning and should arrive within three working days. '
_CHUNK = 4


class _InstantModel(Model):
    """Calls the first tool, if there is one, and then answers."""

    def __init__(self, answer: str = 'It has shipped.') -> None:
        part = wire.ResponseOutputText(type='output_text', text=answer, annotations=[])
        self._answer = wire.ResponseOutputMessage(
            id='msg', type='message', role='assistant', status='completed', content=[part]
        )
        self._call = wire.ResponseFunctionToolCall(
            type='function_call', call_id='call', name='lookup', arguments='{"order": 7}'
        )
        self._deltas = [
            wire.ResponseTextDeltaEvent(
                type='response.output_text.delta',
                delta=answer[start : start + _CHUNK],
                item_id='msg',
                output_index=0,
                content_index=0,
                logprobs=[],
                sequence_number=start,
            )
            for start in range(0, len(answer), _CHUNK)
        ]
        self._events = {item.type: self._around(item) for item in (self._answer, self._call)}

    def _around(self, item: Any) -> list[Any]:
        place: dict[str, Any] = {'item': item, 'output_index': 0, 'sequence_number': 0}
        response = wire.Response.model_construct(id='response', output=[item], usage=None)
        return [
            wire.ResponseOutputItemAddedEvent(type='response.output_item.added', **place),
            *(self._deltas if item is self._answer else ()),
            wire.ResponseOutputItemDoneEvent(type='response.output_item.done', **place),
            wire.ResponseCompletedEvent(type='response.completed', response=response, sequence_number=0),
        ]

    def _reply(self, items: Any, tools: Any) -> Any:
        return self._call if tools and items[-1].get('type') != 'function_call_output' else self._answer

    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **request: Any) -> ModelResponse:
        return ModelResponse([self._reply(input, request['tools'])], Usage(requests=1), None)

    async def stream_response(self, *request: Any, **_: Any) -> AsyncIterator[Any]:
        for event in self._events[self._reply(request[1], request[3]).type]:
            yield event


def _allow(value: object) -> bool:
    return True


def _passes(*_: Any) -> agents.GuardrailFunctionOutput:
    return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)


def _passes_tool(_: Any) -> agents.ToolGuardrailFunctionOutput:
    return agents.ToolGuardrailFunctionOutput.allow()


def _lookup(result: Any, **options: Any) -> agents.FunctionTool:
    async def lookup(order: int) -> Any:
        return result

    return function_tool(lookup, failure_error_function=None, **options)  # A failed call must not be timed.


def _runs(runner: Any, agent: Agent[Any], given: Any, streamed: bool = False) -> Callable[[], Awaitable[object]]:
    config = RunConfig(tracing_disabled=True)

    async def stream() -> None:
        async for _ in runner.run_streamed(agent, given, run_config=config).stream_events():
            pass

    return stream if streamed else lambda: runner.run(agent, given, run_config=config)


def _take_turns(contenders: Mapping[str, Callable[[], Awaitable[object]]], seconds: float) -> dict[str, float]:
    """CPU seconds per run, at the first decile. The differences are small, so contenders alternate at every run."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    order = random.Random(0)

    async def sample() -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end or len(samples['bare']) < 3:
            # In a fixed order, garbage collection would keep falling on the same contender.
            for name, call in order.sample(list(contenders.items()), len(contenders)):
                start = time.process_time()
                await call()
                samples[name].append(time.process_time() - start)

    asyncio.run(sample())
    return {name: sorted(taken)[len(taken) // 10] for name, taken in samples.items()}


def _added(seconds: float) -> str:
    return ('+' if seconds >= 0 else '') + duration(seconds)


def _beside_native(case: str, with_tool: bool, budget: float) -> Row:
    tool_guardrails = {
        'tool_input_guardrails': [agents.ToolInputGuardrail[Any](_passes_tool)],
        'tool_output_guardrails': [agents.ToolOutputGuardrail[Any](_passes_tool)],
    }
    bare = Agent[Any]('bare', model=_InstantModel(), tools=[_lookup('Shipped.')] * with_tool)
    native = bare.clone(
        input_guardrails=[agents.InputGuardrail(_passes, run_in_parallel=False)],
        output_guardrails=[agents.OutputGuardrail(_passes)],
        tools=[_lookup('Shipped.', **tool_guardrails)] * with_tool,
    )
    policy = Policy(InputGuardrail(_allow), OutputGuardrail(_allow), *[ToolGuardrail(_allow, _allow)] * with_tool)
    contenders = {
        'bare': _runs(Runner, bare, 'Where is it?'),
        'native': _runs(Runner, native, 'Where is it?'),
        'ours': _runs(GuardedRunner, protect(bare, policy), 'Where is it?'),
    }
    seconds = _take_turns(contenders, budget)
    ours, theirs = seconds['ours'] - seconds['bare'], seconds['native'] - seconds['bare']
    peers = f'native guardrails {_added(theirs)}, on a run of {duration(seconds["bare"])}'
    return Row(case, _added(ours), peers, f'{times(ours / theirs)} native', 'at most 1×', ours <= theirs)


def _beside_bare(case: str, agent: Agent[Any], policy: Policy, given: Any, streamed: bool, budget: float) -> Row:
    contenders = {
        'bare': _runs(Runner, agent, given, streamed),
        'ours': _runs(GuardedRunner, protect(agent, policy), given, streamed),
    }
    seconds = _take_turns(contenders, budget)
    added = seconds['ours'] - seconds['bare']
    return Row(case, _added(added), f'unguarded run {duration(seconds["bare"])}', f'{added / seconds["bare"]:+.0%}')


def run(options: Options) -> Iterable[Row]:
    agents.set_trace_processors([])
    budget, scale = (0.05, 100) if options.quick else (2.5, 1)
    yield _beside_native('OpenAI Agents: input and output guards', False, budget)
    yield _beside_native('OpenAI Agents: four stages, one tool call', True, budget)

    model = _InstantModel()
    agent = Agent[Any]('bare', model=model, tools=[_lookup('Shipped.')])
    yield _beside_bare('OpenAI Agents: a policy with no guard', agent, Policy(), 'Hi', False, budget)
    yield _beside_bare(
        'OpenAI Agents: a tool policy with an audit log', agent, audited_tool_policy(), 'Hi', False, budget
    )

    detecting = Policy(InputGuardrail(_DETECTORS), ToolGuardrail(None, _DETECTORS), OutputGuardrail(_DETECTORS))
    rows = [
        {'id': n, 'status': 'shipped', 'note': f'Parcel {n} is on its way.', 'contact': f'user{n}@example.com'}
        if n % 100 == 0
        else {'id': n, 'status': 'shipped', 'note': f'Parcel {n} is on its way.'}
        for n in range(10_000 // scale)
    ]
    case = f'OpenAI Agents: detectors, {len(rows):,}-row tool result'
    yield _beside_bare(case, agent.clone(tools=[_lookup(rows)]), detecting, 'Hi', False, budget)

    history = [
        {'role': 'assistant' if n % 2 else 'user', 'content': f'Message {n}. {_SENTENCE}'} for n in range(1000 // scale)
    ]
    given = [*history, {'role': 'user', 'content': 'Where is it?'}]
    yield _beside_bare(
        f'OpenAI Agents: detectors, {len(history):,}-message history', agent, detecting, given, False, budget
    )
    acting = Policy(ToolGuardrail([max_calls(3), after_reading(['lookup'])]))
    case = f'OpenAI Agents: max_calls and after_reading, {len(history):,}-message history'
    yield _beside_bare(case, agent, acting, given, False, budget)

    answer = _SENTENCE * (100 // scale)
    case = f'OpenAI Agents, streamed: detectors, {len(answer) // _CHUNK:,} chunks'
    yield _beside_bare(case, Agent[Any]('bare', model=_InstantModel(answer)), detecting, 'Hi', True, budget)
