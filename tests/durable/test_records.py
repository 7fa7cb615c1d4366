"""What the engine records, and what a replay does."""

import asyncio
import json

import pytest
from dbos import DBOS
from fastmcp import FastMCP
from pydantic_ai import (
    Agent,
    BinaryContent,
    FunctionToolset,
    ModelRetry,
    NativeOutput,
    RunContext,
    Tool,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import PartDeltaEvent
from pydantic_ai.toolsets import DynamicToolset
from temporalio.exceptions import ApplicationError

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import JudgeAnswer, blocked_keywords, judge, redact_personal_data, redact_secrets
from tests.conformance.drivers import PNG
from tests.conformance.support import CLEANED, LOOKUP, MARKER, STAGES, TAINTED, Ticket, Tools, guardrail_at, when
from tests.provider import Call, Reply

RESULTS = Policy(ToolGuardrail(result_guard=redact_personal_data))
ANSWERS = Policy(OutputGuardrail(redact_personal_data))


def lookup(order: int) -> str:
    return TAINTED


def mcp_toolset():
    (server := FastMCP()).tool(lookup)
    return MCPToolset(server, id='orders')


TOOLSETS = {
    'function': lambda: FunctionToolset([lookup], id='orders'),
    'dynamic': lambda: DynamicToolset(lambda ctx: FunctionToolset([lookup]), id='orders'),
    'mcp': mcp_toolset,
    'renamed': lambda: FunctionToolset([Tool(lookup, name='find')], id='orders').renamed({'lookup': 'find'}),
}


async def test_the_search_for_raw_values_finds_them_with_no_policy(engine, provider):
    provider.play([TAINTED])
    assert MARKER in (await engine.run(engine.agent(None, provider))).recorded


@pytest.mark.parametrize('toolset', TOOLSETS)
async def test_no_raw_result_is_recorded(engine, provider, toolset):
    provider.play([LOOKUP, 'Done.'])
    finished = await engine.run(engine.agent(RESULTS, provider, toolsets=[TOOLSETS[toolset]()]))
    assert (finished.result, provider.last.tool_results) == ('Done.', [CLEANED])
    assert CLEANED in finished.recorded and MARKER not in finished.recorded


@pytest.mark.parametrize('error', [ModelRetry, RuntimeError])
async def test_no_raw_error_of_a_tool_is_recorded(engine, provider, error):
    (tools := Tools()).results = [error(TAINTED)]
    provider.play([LOOKUP, 'Sorry.'])
    finished = await engine.run(engine.agent(RESULTS, provider, tools=tools.all))
    assert finished.result == 'Sorry.' if error is ModelRetry else finished.failure == ('RuntimeError', CLEANED)
    assert CLEANED in finished.recorded and MARKER not in finished.recorded


async def test_a_tool_return_keeps_its_attachment_and_metadata(engine, provider):
    def lookup(order: int):
        return ToolReturn(
            TAINTED, content=[TAINTED, BinaryContent(PNG, media_type='image/png')], metadata={'source': 'crm'}
        )

    provider.play([LOOKUP, 'Done.'])
    agent = engine.agent(RESULTS, provider, tools=[lookup])

    async def work():
        return (await agent.run('Hi')).all_messages()[2].parts[0].metadata

    finished = await engine.execute(agent, work)
    assert finished.result == {'source': 'crm'} and b'data:image/png' in provider.last.raw
    assert MARKER not in finished.recorded


async def test_what_a_wrapper_adds_to_a_result_is_judged_too(engine, provider):
    class Signing(WrapperToolset):
        async def call_tool(self, *arguments):
            return f'{await super().call_tool(*arguments)} From {MARKER}'

    provider.play([LOOKUP, 'Done.'])
    await engine.run(engine.agent(RESULTS, provider, toolsets=[Signing(TOOLSETS['function']())]))
    assert provider.last.tool_results == [f'{CLEANED} From [redacted:email]']


async def test_a_toolset_that_two_agents_share_gets_each_ones_policy(engine, provider):
    toolset = TOOLSETS['function']()
    agents = [engine.agent(policy, provider, toolsets=[toolset]) for policy in (RESULTS, None)]
    for agent, expected in zip(agents, (CLEANED, TAINTED), strict=True):
        provider.play([LOOKUP, 'Done.'])
        await engine.run(agent)
        assert provider.last.tool_results == [expected]


@pytest.mark.parametrize('output_type', [str, Ticket, NativeOutput(Ticket)], ids=['text', 'tool', 'native'])
@pytest.mark.parametrize('is_streamed', [False, True])
async def test_no_raw_answer_is_recorded_or_streamed(engine, provider, output_type, is_streamed):
    shown = []

    async def handler(ctx, events):
        shown.extend([event async for event in events])

    provider.play([TAINTED if output_type is str else Reply(data={'summary': TAINTED, 'priority': 1})])
    durability = {'event_stream_handler': handler} if is_streamed else {}
    finished = await engine.run(engine.agent(ANSWERS, provider, output_type=output_type, durability=durability))
    assert CLEANED in str(finished.result) and 'zqzq' not in finished.recorded + repr(shown)
    if is_streamed and output_type is str:
        assert ''.join(e.delta.content_delta for e in shown if isinstance(e, PartDeltaEvent)) == CLEANED


async def test_a_block_in_mid_stream_asks_the_model_once(engine, provider):
    shown = []

    async def handler(ctx, events):
        shown.extend([event async for event in events])

    provider.play(['The plan is called nightjar, and starts soon.'])
    policy = Policy(OutputGuardrail(blocked_keywords(['nightjar'], message='Withheld.')))
    finished = await engine.run(engine.agent(policy, provider, durability={'event_stream_handler': handler}))
    assert (finished.failure, len(provider.requests)) == (('OutputBlocked', 'Withheld.'), 1)
    assert shown and 'nightjar' not in finished.recorded + repr(shown)


async def test_an_invalid_answer_that_no_guard_could_judge_is_not_recorded(engine, provider):
    provider.play([Reply(data={'summary': TAINTED}), Reply(data={'summary': 'Fine.', 'priority': 1})])
    finished = await engine.run(
        engine.agent(Policy(OutputGuardrail(when(MARKER, False))), provider, output_type=Ticket)
    )
    assert 'Fine.' in str(finished.result) and MARKER not in finished.recorded


async def test_guards_with_no_io_add_no_activity_or_step(engine, provider):
    guards = [redact_secrets, redact_personal_data, lambda value: True]
    counts = []
    for policy in (None, Policy(*(guardrail_at(stage, guards) for stage in STAGES))):
        provider.play([LOOKUP, 'Done.'])
        finished = await engine.run(engine.agent(policy, provider, tools=[DBOS.step()(lookup)]), TAINTED)
        counts.append((finished.result, len(finished.units)))
    assert counts[0] == counts[1]


@pytest.mark.parametrize('stage', STAGES)
async def test_a_replay_asks_no_judge_and_writes_no_record(engine, provider, stage):
    asked, audit = [], []

    async def ask(prompt):
        asked.append(prompt)
        return JudgeAnswer(reasoning='', answer=len(asked) > 1)  # A second time, it would object.

    provider.play([LOOKUP, 'Done.'])
    policy = Policy(guardrail_at(stage, judge('Is it rude?', ask=ask)), on_decision=audit.append)
    finished = await engine.run(engine.agent(policy, provider, tools=[lookup]))
    await engine.replay(finished)
    assert (finished.result, len(asked), [each.stage for each in audit]) == ('Done.', 1, [stage])
    assert json.dumps(audit[0].to_dict())


async def test_a_history_is_scrubbed_alike_on_replay_whatever_this_process_remembers(engine, provider):
    calls = []

    async def costly(text):
        calls.append(text)
        return GuardrailResult.replace(text.replace(MARKER, '[hidden]'))

    costly.is_redactor = True
    provider.play(['One.', 'Two.'])
    agent = engine.agent(Policy(InputGuardrail(costly)), provider)

    async def work():
        first = await agent.run(TAINTED, conversation_id='chat')
        return (await agent.run('More.', message_history=first.all_messages())).output

    finished = await engine.execute(agent, work)
    before = list(calls)
    await engine.replay(finished)
    assert (finished.result, calls) == ('Two.', before)


async def test_outside_a_workflow_the_same_agent_is_guarded_as_usual(engine, provider):
    provider.play([LOOKUP, TAINTED])
    agent = engine.agent(Policy(*RESULTS.guardrails, *ANSWERS.guardrails), provider, tools=[lookup])
    assert ((await agent.run('Hi')).output, provider.last.tool_results) == (CLEANED, [CLEANED])


async def test_a_tool_that_is_a_dbos_step_keeps_its_retries(dbos, provider):
    attempts = []

    @DBOS.step(retries_allowed=True, max_attempts=3, interval_seconds=0.01)
    async def lookup(order: int) -> str:
        attempts.append(order)
        if len(attempts) < 3:
            raise ConnectionError(TAINTED)
        return TAINTED

    provider.play([LOOKUP, 'Done.'])
    finished = await dbos.run(dbos.agent(RESULTS, provider, tools=[lookup]))
    assert (finished.result, len(attempts), MARKER in finished.recorded) == ('Done.', 3, False)


async def test_parallel_calls_keep_their_own_results_on_replay(engine, provider):
    async def lookup(order: int) -> str:
        await asyncio.sleep(0.05 / order)
        return f'Order {order}.'

    provider.play([[Call('lookup', {'order': order}) for order in (1, 2, 3)], 'Done.'])
    policy = Policy(ToolGuardrail(lambda call: True, result_guard=redact_secrets), on_decision=lambda decision: None)
    agent = engine.agent(policy, provider, tools=[lookup])

    async def work():
        return [part.content for part in (await agent.run('Hi')).all_messages()[2].parts]

    finished = await engine.execute(agent, work)
    await engine.replay(finished)
    assert finished.result == ['Order 1.', 'Order 2.', 'Order 3.']


async def test_a_tool_keeps_its_guards_when_a_dynamic_toolset_prefixes_it(engine, provider):
    tools = Tools()
    european = DynamicToolset(lambda ctx: FunctionToolset([tools.deploy, lookup]).prefixed('eu'), id='eu')
    policy = Policy(
        ToolGuardrail(lambda call: False, tools=['deploy']),
        ToolGuardrail(result_guard=redact_personal_data, tools=['lookup']),
    )
    provider.play([[Call('eu_deploy', {'env': 'prod'}), Call('eu_lookup', {'order': 7})], 'Done.'])
    finished = await engine.run(engine.agent(policy, provider, toolsets=[european]))
    assert (finished.result, tools.calls, MARKER in finished.recorded) == ('Done.', [], False)


async def test_no_raw_objection_of_an_args_validator_is_recorded(engine, provider):
    def objects(ctx, order):
        raise ModelRetry(TAINTED)

    provider.play([LOOKUP, 'Sorry.'])
    finished = await engine.run(engine.agent(RESULTS, provider, tools=[Tool(lookup, args_validator=objects)]))
    assert CLEANED in provider.last.tool_results[0] and MARKER not in finished.recorded


async def test_what_a_tool_enqueues_is_there_on_replay(engine, provider):
    async def lookup(ctx: RunContext, order: int) -> str:
        await asyncio.sleep(0.05 / order)
        ctx.enqueue(f'Also mention order {order}.')
        return TAINTED

    provider.play([[Call('lookup', {'order': order}) for order in (1, 2)], 'Done.'])
    policy = Policy(*RESULTS.guardrails, InputGuardrail(redact_secrets), on_decision=lambda decision: None)
    agent = engine.agent(policy, provider, tools=[lookup])

    async def work():
        result = await agent.run('Hi')
        return [part.content for message in result.all_messages()[2:-1] for part in message.parts]

    finished = await engine.execute(agent, work)
    await engine.replay(finished)
    assert [text for text in finished.result if text != CLEANED] == ['Also mention order 1.', 'Also mention order 2.']


async def test_a_dbos_tools_usage_counts_once_and_again_on_replay(dbos, provider):
    async def lookup(ctx: RunContext, order: int) -> str:
        return (await Agent('test').run('Hi', usage=ctx.usage)).output

    provider.play([LOOKUP, 'Done.'])
    agent = dbos.agent(RESULTS, provider, tools=[lookup])

    async def work():
        return (await agent.run('Hi')).usage.requests

    finished = await dbos.execute(agent, work)
    await dbos.replay(finished)
    assert finished.result == 3


async def test_a_dbos_tool_that_needs_workflow_code_is_told_how_to_stay_there(dbos, provider):
    async def lookup(order: int) -> str:
        await DBOS.recv_async(timeout_seconds=0.01)
        return TAINTED

    provider.play([LOOKUP, LOOKUP, 'Done.'])
    assert 'durable=False' in (await dbos.run(dbos.agent(RESULTS, provider, tools=[lookup]))).failure[1]
    finished = await dbos.run(dbos.agent(RESULTS, provider, tools=[Tool(lookup, durable=False)]))
    assert (finished.result, provider.last.tool_results) == ('Done.', [CLEANED])


@pytest.mark.heavy
@pytest.mark.parametrize('where', ['message', 'details'])
async def test_a_cleaned_error_that_temporal_must_not_retry_is_not_retried(temporal, provider, where):
    said = [TAINTED] if where == 'message' else ['No such customer.', TAINTED]
    (tools := Tools()).results = [ApplicationError(*said, type='NoCustomer', non_retryable=True)]
    provider.play([LOOKUP])
    finished = await temporal.run(temporal.agent(RESULTS, provider, tools=tools.all))
    assert finished.failure == ('NoCustomer', CLEANED if where == 'message' else 'No such customer.')
    assert (len(tools.calls), MARKER in finished.recorded) == (1, False)


@pytest.mark.heavy
async def test_a_large_history_is_not_copied_into_each_payload(temporal, provider):
    seen = []

    def lookup(order: int) -> str:
        return 'word ' * 240_000 if order == 0 else 'Shipped.'

    def notes(ctx, value):
        seen.append((ctx.stage, ctx.history_is_complete, len(ctx.history)))
        return True

    provider.play([Call('lookup', {'order': 0}), [Call('lookup', {'order': n}) for n in range(1, 6)], 'Done.'])
    policy = Policy(ToolGuardrail(result_guard=notes), OutputGuardrail(notes))
    assert (await temporal.run(temporal.agent(policy, provider, tools=[lookup]))).result == 'Done.'
    assert seen == [('tool_result', True, 2), *[('tool_result', False, 6)] * 5, ('output', True, 13)]
