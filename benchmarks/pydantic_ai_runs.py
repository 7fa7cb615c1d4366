"""What a policy adds to a Pydantic AI run, beside pydantic-ai-harness. The model is a function, so no I/O hides it."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import Any

from pydantic_ai import Agent, ModelMessage, ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, FunctionModel
from pydantic_ai_harness import guardrails as harness

from benchmarks.guards import audited_tool_policy
from benchmarks.measure import Options, Row, duration, race_async, times
from handrail import InputGuardrail, OutputGuardrail, Policy, ToolGuardrail, redactor
from handrail_detectors import redact_personal_data, redact_secrets
from handrail_pydantic_ai import Guardrails

SENTENCE = 'Your order left the warehouse this morning and should reach you by Friday. '
DETECTORS = [redact_secrets, redact_personal_data]
PEER_DETECTORS = [harness.detectors.redact_secrets, harness.detectors.redact_personal_data]


def allow(value: object) -> bool:
    return True


def run(options: Options) -> Iterable[Row]:
    rounds = 2 if options.quick else 25
    scale = 100 if options.quick else 1

    two = [allow, allow]
    ours = [Guardrails(Policy(InputGuardrail(two), ToolGuardrail(two, two), OutputGuardrail(two)))]
    # Its tool guardrail takes one guard for each stage.
    tools = [harness.ToolGuardrail(guard=allow, result_guard=allow) for _ in two]
    peer = [harness.InputGuardrail(guard=two), *tools, harness.OutputGuardrail(guard=two)]
    yield _compare('Two requests, one tool call, eight trivial guards', ours, peer, rounds, at_most=0.5)
    peer_stream = harness.StreamGuardrail(guard=lambda part: True)
    yield _compare('The same, streamed', ours, [*peer, peer_stream], rounds, streamed=True)

    ours = [Guardrails(Policy(InputGuardrail(allow)))]
    yield _compare('The same run, one input guard', ours, [harness.InputGuardrail(guard=allow)], rounds)

    yield _floor(rounds)
    yield _beside_bare('The same run, a tool policy with an audit log', audited_tool_policy(), rounds)

    rounds = 2 if options.quick else 7
    ours = [Guardrails(Policy(OutputGuardrail(DETECTORS)))]
    peer = [harness.OutputGuardrail(guard=PEER_DETECTORS)]
    answer = SENTENCE * (100 // scale)  # Text is released by the word, and fewer events can save the SDK time.
    case = f'{len(answer) / 1000:.2g} KB answer in 4-character chunks, detectors (the peer checks only at the end)'
    yield _compare(case, ours, peer, rounds, streamed=True, answer=answer)

    rows = [
        {'id': number, 'item': 'Walnut desk', 'note': SENTENCE, 'contact': f'buyer{number}@example.com'}
        for number in range(10_000 // scale)
    ]
    ours = [Guardrails(Policy(ToolGuardrail(result_guard=DETECTORS)))]
    peer = [harness.ToolGuardrail(result_guard=_peer_on_json)]
    yield _compare(f'{len(rows):,}-row tool result, an email in each, detectors', ours, peer, rounds, result=rows)

    history: list[ModelMessage] = []
    for number in range(500 // scale):
        history += [ModelRequest([UserPromptPart(f'{number}: {SENTENCE}')]), ModelResponse([TextPart(SENTENCE * 3)])]
    ours = [Guardrails(Policy(InputGuardrail(DETECTORS), OutputGuardrail(DETECTORS)))]
    peer = [harness.InputGuardrail(guard=PEER_DETECTORS), harness.OutputGuardrail(guard=PEER_DETECTORS)]
    case = f'{len(history):,}-message history, detectors (the peer does not scrub history)'
    yield _compare(case, ours, peer, rounds, history=history)

    yield _costly_redactor(turns=2 if options.quick else 50)


def _costly_redactor(turns: int) -> Row:
    """How often a redactor of the user's own is called in one conversation."""
    read: list[str] = []

    @redactor
    def note(text: str) -> bool:
        read.append(text)
        return True

    def reply(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        return ModelResponse([TextPart(f'Answer {len(messages)}.')])

    agent = Agent(FunctionModel(reply), capabilities=[Guardrails(Policy(InputGuardrail(note), OutputGuardrail(note)))])

    async def converse() -> None:
        history: list[ModelMessage] = []
        for turn in range(turns):
            history = (await agent.run(f'Question {turn}.', message_history=history)).all_messages()

    asyncio.run(converse())
    case, each = f'Your own redactor, {2 * turns} texts over {turns} turns', len(read) / (2 * turns)
    return Row(case, f'{len(read):,} calls', '', f'{each:.3g} for each text', 'once', each == 1)


def _beside_bare(case: str, policy: Policy, rounds: int) -> Row:
    seconds = race_async({'bare': _runner(()), 'ours': _runner([Guardrails(policy)])}, rounds=rounds)
    bare, added = seconds['bare'], seconds['ours'] - seconds['bare']
    return Row(case, f'adds {duration(added)} to {duration(bare)}', '', f'{added / bare:+.0%} on the bare run')


def _floor(rounds: int) -> Row:
    """The SDK calls every hook of every capability, so no policy with a guard can add less than an idle one."""

    class Idle(AbstractCapability[Any]):
        pass

    contenders = {'bare': (), 'ours': [Guardrails(Policy())], 'idle': [Idle()]}
    seconds = race_async({name: _runner(listed) for name, listed in contenders.items()}, rounds=rounds)
    bare = seconds['bare']
    return Row(
        'The same run, an empty policy',
        f'adds {duration(seconds["ours"] - bare)} to {duration(bare)}',
        f'a capability with no hooks adds {duration(seconds["idle"] - bare)}',
        f'{seconds["ours"] / bare - 1:+.0%} on the bare run',
    )


def _peer_on_json(info: harness.ToolResultInfo) -> harness.GuardrailResult:
    """Its detectors take text only, so it gets the rows as the model would."""
    text = json.dumps(info.result)
    for detector in PEER_DETECTORS:
        if (verdict := detector(text)).action == 'replace':
            text = verdict.replacement
    return harness.GuardrailResult.replace(json.loads(text))


def _compare(
    case: str, ours: Sequence[Any], peer: Sequence[Any], rounds: int, *, at_most: float | None = None, **scenario: Any
) -> Row:
    contenders = {'bare': (), 'ours': ours, 'peer': peer}
    seconds = race_async({name: _runner(listed, **scenario) for name, listed in contenders.items()}, rounds=rounds)
    bare = seconds['bare']
    added, peer_added = seconds['ours'] - bare, seconds['peer'] - bare
    is_measurable = added > 0 and peer_added > 0.03 * bare
    return Row(
        case,
        f'adds {duration(added)} to {duration(bare)}',
        f'harness adds {duration(peer_added)}',
        f'{times(added / peer_added)} what it adds' if is_measurable else f'{added / bare:+.0%} on the bare run',
        '' if at_most is None else f'at most {at_most}×',
        None if at_most is None else added <= at_most * peer_added,
    )


def _runner(
    capabilities: Sequence[Any],
    *,
    streamed: bool = False,
    answer: str = SENTENCE,
    result: object = 'Shipped.',
    history: Sequence[ModelMessage] = (),
) -> Callable[[], Awaitable[object]]:
    def is_first(messages: list[ModelMessage]) -> bool:
        return isinstance(messages[-1].parts[-1], UserPromptPart)

    async def reply(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        return ModelResponse([ToolCallPart('lookup', '{"order": 7}') if is_first(messages) else TextPart(answer)])

    async def stream(messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[Any]:
        if is_first(messages):
            yield {0: DeltaToolCall('lookup', '{"order": 7}')}
        else:
            for start in range(0, len(answer), 4):
                yield answer[start : start + 4]

    async def lookup(order: int) -> Any:
        return result

    async def read(ctx: object, events: Any) -> None:
        async for _ in events:
            pass

    agent = Agent(
        FunctionModel(reply, stream_function=stream), name='support', tools=[lookup], capabilities=capabilities
    )
    handler = read if streamed else None
    return lambda: agent.run('Where is order 7?', message_history=history, event_stream_handler=handler)
