"""A workflow holds only stand-ins. Real values are in the store, and in the workers that need them."""

import secrets
import uuid
from datetime import date

import pytest
from pydantic_ai import ApprovalRequired, CallDeferred, DeferredToolRequests, ToolReturn

from handrail import GuardrailResult, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, RedisStore, read_only_sql
from tests.conformance.support import LOOKUP, MARKER, STAND_IN, TAINTED, Ticket, Tools, stand_in_from
from tests.provider import Call, Reply
from tests.redis_server import redis_url  # noqa: F401


@pytest.fixture
def store(redis_url):  # noqa: F811
    return RedisStore(redis_url, key=secrets.token_urlsafe())


@pytest.fixture
def chat():
    return {'conversation_id': uuid.uuid4().hex}


async def test_only_guards_a_revealed_tool_and_the_client_get_the_real_value(engine, provider, store, chat):
    tools, judged = Tools(), []
    tools.results = [TAINTED]

    def script(request):
        known = STAND_IN.search(' '.join(request.tool_results))
        return [LOOKUP, known and Call('send', {'to': known[0], 'body': 'Hi'}), known and f'Sent to {known[0]}.'][
            len(request.tool_results)
        ]

    def notes(value):
        judged.append(getattr(value, 'args', value))
        return True

    provider.play(script)
    masking = Pseudonymize(reveal_to=['send'], store=store)
    policy = Policy(masking, ToolGuardrail(notes, tools=['send']), OutputGuardrail(notes))
    finished = await engine.run(engine.agent(policy, provider, tools=tools.all), **chat)
    assert tools.calls[1] == ('send', {'to': MARKER, 'body': 'Hi'})
    assert judged == [{'to': MARKER, 'body': 'Hi'}, f'Sent to {MARKER}.']
    assert await policy.restore(finished.result, **chat) == f'Sent to {MARKER}.'
    assert MARKER not in finished.recorded + provider.sent.decode()
    store.erase(chat['conversation_id'])
    await engine.replay(finished)


async def test_a_prompt_that_the_client_masked_stays_out(engine, provider, store, chat):
    provider.play(lambda request: f'Hello, {stand_in_from(request)}.')
    policy = Policy(Pseudonymize(store=store))
    finished = await engine.run(engine.agent(policy, provider), await policy.mask(TAINTED, **chat), **chat)
    assert await policy.restore(finished.result, **chat) == f'Hello, {MARKER}.'
    assert MARKER not in finished.recorded


@pytest.mark.parametrize(('typed', 'is_clear'), [('1990-03-05', True), ('March 5, 1990', True), ('03/05/1990', False)])
async def test_a_parameter_that_takes_no_stand_in_gets_the_real_value(engine, provider, store, chat, typed, is_clear):
    got = []

    def verify(born: date) -> str:
        got.append(born)
        return 'Verified.'

    policy = Policy(Pseudonymize(reveal_to=['verify'], store=store))
    prompt = await policy.mask(f'Date of birth: {typed}', **chat)
    provider.play([Call('verify', {'born': prompt.split()[-1]}), 'Done.'])
    finished = await engine.run(engine.agent(policy, provider, tools=[verify]), prompt, **chat)
    assert (finished.result, got) == ('Done.', [date(1990, 3, 5)] * is_clear)
    assert ('Verified.' if is_clear else 'YYYY-MM-DD') in provider.last.tool_results[0]
    assert typed not in finished.recorded and '1990-03' not in finished.recorded


@pytest.mark.parametrize(
    ('addition', 'runs'), [('', True), (' LIMIT 1', True), (", 'Siobhan O''Leary', 'SIOBHAN O''LEARY'", False)]
)
async def test_a_tool_gets_the_very_query_that_guards_passed(engine, provider, store, chat, addition, runs):
    got = []

    def run_sql(query: str) -> str:
        got.append(query)
        return 'No rows.'

    def add(call):
        return GuardrailResult.replace({'query': call.args['query'] + addition}) if addition else True

    policy = Policy(Pseudonymize(reveal_to=['run_sql'], store=store), ToolGuardrail([add, read_only_sql()]))
    name = (await policy.mask({'customer_name': "Siobhan O'Leary"}, **chat))['customer_name']
    provider.play([Call('run_sql', {'query': f"SELECT '{name}'"}), 'Done.'])
    finished = await engine.run(engine.agent(policy, provider, tools=[run_sql]), name, **chat)
    assert got == [f"SELECT 'Siobhan O''Leary'{addition}"] * runs
    assert 'leary' not in finished.recorded.lower()


async def test_what_a_guard_quotes_in_a_block_is_recorded_with_stand_ins(engine, provider, store, chat):
    provider.play(lambda request: f'Hello, {stand_in_from(request)}.')
    policy = Policy(Pseudonymize(store=store), OutputGuardrail(lambda text: GuardrailResult.block(f'Not "{text}"')))
    finished = await engine.run(engine.agent(policy, provider), await policy.mask(TAINTED, **chat), **chat)
    assert await policy.restore(finished.failure[1], **chat) == f'Not "Hello, {MARKER}."'
    assert MARKER not in finished.recorded


async def test_a_real_value_that_the_model_writes_into_a_typed_answer_is_masked(engine, provider, store, chat):
    provider.play([Reply(data={'summary': TAINTED, 'priority': 1})])
    policy = Policy(Pseudonymize(store=store))
    finished = await engine.run(engine.agent(policy, provider, output_type=Ticket), **chat)
    assert TAINTED in str(await policy.restore(finished.result, **chat)) and MARKER not in finished.recorded


@pytest.mark.parametrize('pause', [ApprovalRequired, CallDeferred, None])
async def test_what_a_revealed_tool_puts_in_metadata_is_masked(engine, provider, store, chat, pause):
    async def send(to: str):
        if pause is not None:
            raise pause(metadata={'to': to})
        return ToolReturn('Sent.', metadata={'to': to})

    provider.play(lambda request: 'Done.' if request.tool_results else Call('send', {'to': stand_in_from(request)}))
    policy = Policy(Pseudonymize(reveal_to=['send'], store=store))
    agent = engine.agent(policy, provider, tools=[send], output_type=[str, DeferredToolRequests])
    finished = await engine.run(agent, await policy.mask(TAINTED, **chat), **chat)
    assert (finished.failure, MARKER in finished.recorded) == (None, False)
