"""`Pseudonymize`: the model sees stand-ins, while revealed tools and the caller get real values."""

import re
import secrets

import pytest
from pydantic import BaseModel, EmailStr

from handrail import ModelText, OutputBlocked, Policy, ToolGuardrail, UserText
from handrail_detectors import (
    Pseudonymize,
    RedisStore,
    StoreError,
    read_only_sql,
    redact_secrets,
    require_approval,
)
from tests.conformance.drivers import Image, ToolError
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    REDACTED,
    STAND_IN,
    Spy,
    Ticket,
    assert_raised,
    guardrail_at,
    stand_in_from,
    until,
)
from tests.conformance.variants import every_mode, every_stream
from tests.provider import Call, Reply
from tests.redis_server import running_redis

PROMPT = f'I am {MARKER}.'
WHOLE_MARKER = re.compile('zqzqzqzq')  # A stand-in's random letters may spell a shorter piece.
CALLERS_OWN = {'result', 'events'}


def sends_then_answers(request):
    """A model that mails the user, and then says so."""
    address = stand_in_from(request)
    return (
        f'Sent to {address} today.' if request.tool_results else Call('send', {'to': address, 'body': 'Hi'}, 'call_a')
    )


@every_mode
async def test_a_revealed_tool_and_the_caller_get_the_real_value_and_nothing_else_does(driver, provider, tools, leaks):
    tools.results = [f'Delivered to {MARKER}.']
    provider.play(sends_then_answers)
    agent = driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=tools.all)
    first = await driver.run(agent, PROMPT, conversation_id='chat-1')
    second = await driver.run(agent, f'Is {MARKER} right?', after=first, conversation_id='chat-1')
    assert tools.calls == [('send', {'to': MARKER, 'body': 'Hi'})]
    assert first.output == second.output == f'Sent to {MARKER} today.'
    assert first.text == (first.output if driver.streamed else '')
    assert len(set(STAND_IN.findall(provider.sent.decode()))) == 1
    assert leaks.find(first, second, pattern=WHOLE_MARKER).keys() <= CALLERS_OWN


@pytest.mark.parametrize(
    ('query', 'expected'),
    [("SELECT '{}'", ["SELECT 'Siobhan O''Leary'"]), ("SELECT 'a'{}", [])],
    ids=['quoted', 'refused'],
)
async def test_a_real_value_stays_text_in_a_guarded_query(driver, provider, tools, query, expected):
    def script(request):
        return 'Done.' if request.tool_results else Call('send', {'to': 'db', 'body': query.format(masked_name())})

    def masked_name():
        return re.search(r'standin-person_name-[a-z]{16}', provider.sent.decode())[0]

    provider.play(script)
    policy = Policy(Pseudonymize(reveal_to=['send']), ToolGuardrail(read_only_sql(arg='body'), tools=['send']))
    await driver.run(driver.agent(policy, tools=tools.all), "My name is Siobhan O'Leary.")
    assert [arguments['body'] for _, arguments in tools.calls] == expected
    assert b'Leary' not in provider.sent


async def test_other_tools_get_the_stand_in(driver, provider, tools):
    provider.play(sends_then_answers)
    await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['lookup'])), tools=tools.all), PROMPT)
    assert tools.calls == [('send', {'to': stand_in_from(provider.last), 'body': 'Hi'})]


async def test_a_typed_parameter_gets_the_real_value(driver, provider, leaks):
    received = []

    def send(to: EmailStr, body: str):
        received.append(to)
        return 'Sent.'

    provider.play(sends_then_answers)
    outcome = await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=[send]), PROMPT)
    assert received == [MARKER]
    assert leaks.find(outcome, pattern=WHOLE_MARKER).keys() <= CALLERS_OWN


async def test_a_real_value_that_does_not_fit_the_parameter_is_not_quoted(driver, provider, leaks):
    def send(to: int, body: str):
        raise AssertionError('The tool ran.')

    provider.play(sends_then_answers)
    outcome = await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=[send]), PROMPT)
    assert leaks.find(outcome, pattern=WHOLE_MARKER).keys() <= CALLERS_OWN


@pytest.mark.parametrize('error_type', [ToolError, RuntimeError])
async def test_the_error_of_a_revealed_tool_is_masked(driver, provider, tools, leaks, error_type):
    tools.results = [error_type(f'No mailbox {MARKER}.')]
    provider.play(sends_then_answers)
    outcome = await driver.attempt(driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=tools.all), PROMPT)
    assert tools.names_called == ['send']
    assert leaks.find(outcome, pattern=WHOLE_MARKER).keys() <= CALLERS_OWN


@pytest.mark.parametrize('ids', [('chat-1', 'chat-2'), (None, None)], ids=['other id', 'no id'])
async def test_a_stand_in_from_another_conversation_never_resolves(driver, provider, tools, ids, caplog):
    agent = driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=tools.all)
    provider.play(['Noted.'])
    await driver.run(agent, PROMPT, conversation_id=ids[0])
    foreign = stand_in_from(provider.last)
    provider.play([Call('send', {'to': foreign, 'body': 'Hi'}), f'That is {foreign}.'])
    outcome = await driver.run(agent, f'Write to {foreign}.', conversation_id=ids[1])
    assert (tools.calls, outcome.output) == ([], f'That is {REDACTED}.')
    assert outcome.text == (outcome.output if driver.streamed else '')
    assert caplog.text.count('became a placeholder') == 1


async def test_an_invented_stand_in_never_reaches_a_revealed_tool(driver, provider, tools):
    provider.play([Call('send', {'to': 'standin-email-abcdefghijklmnop@masked.example', 'body': 'Hi'}), 'Done.'])
    await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=tools.all), PROMPT)
    assert tools.calls == []
    assert 'unknown' in provider.last.tool_results[0]


async def test_secrets_are_never_restored(driver, provider):
    key = 'ghp_' + 'aB3dE6' * 6
    provider.play(lambda request: request.user_texts[0])
    outcome = await driver.run(
        driver.agent(Policy(Pseudonymize(), guardrail_at('input', redact_secrets))), f'{MARKER} {key}'
    )
    assert outcome.output == f'{MARKER} [redacted:github_token]'
    assert key.encode() not in provider.sent


@every_stream
@pytest.mark.parametrize('chunk_size', [3, 1000])
async def test_the_stream_is_restored_as_it_arrives(driver, provider, chunk_size):
    def answers(request):
        text = f'Hello there, {stand_in_from(request)}'
        return Reply(text, chunk_size=chunk_size, pause_after=5, pause=lambda: until(lambda: outcome.shown))

    provider.play(answers)
    task, outcome = driver.start(driver.agent(Policy(Pseudonymize())), PROMPT)
    await task
    assert (outcome.error, outcome.text, outcome.output) == (None, f'Hello there, {MARKER}', f'Hello there, {MARKER}')


@pytest.mark.parametrize('stored', [True, False], ids=['stored', 'passed on'])
async def test_a_structured_answer_is_restored_for_the_caller_alone(driver, provider, stored):
    driver.stored = stored
    provider.play(lambda request: Reply(data={'summary': stand_in_from(request), 'priority': 1}))
    agent = driver.agent(Policy(Pseudonymize()), output_type=Ticket)
    first = await driver.run(agent, PROMPT, conversation_id='chat-1')
    second = await driver.run(agent, 'Again.', after=first, conversation_id='chat-1')
    assert first.output == second.output == Ticket(summary=MARKER, priority=1)
    assert MARKER.encode() not in provider.sent


async def test_a_restored_answer_that_the_caller_hands_back_is_masked(driver, provider):
    provider.play(['Yes.'])
    history = [UserText(PROMPT), ModelText(f'Hello, {MARKER}.')]
    await driver.run(driver.agent(Policy(Pseudonymize())), 'Sure?', history=history, conversation_id='chat-1')
    assert provider.last.model_texts == [f'Hello, {stand_in_from(provider.last)}.']


@pytest.mark.parametrize('typed', [False, True], ids=['str', 'EmailStr'])
async def test_an_approval_shows_and_stores_stand_ins(driver, provider, leaks, typed):
    received = []

    def send(to: EmailStr if typed else str, body: str):
        received.append(to)
        return 'Sent.'

    provider.play(sends_then_answers)
    agent = driver.agent(Policy(Pseudonymize(reveal_to=['send']), ToolGuardrail(require_approval())), tools=[send])
    paused = await driver.run(agent, PROMPT, conversation_id='chat-1')
    assert [approval.args['to'] for approval in paused.approvals] == [stand_in_from(provider.last)]
    assert leaks.find(paused, pattern=WHOLE_MARKER) == {}
    resumed = await driver.run(agent, state=paused.state, answers={'call_a': True}, conversation_id='chat-1')
    assert (received, resumed.output) == ([MARKER], f'Sent to {MARKER} today.')


async def test_with_no_id_a_resumed_call_gets_the_real_value_or_does_not_run(driver, provider, tools):
    provider.play(sends_then_answers)
    agent = driver.agent(Policy(Pseudonymize(reveal_to=['send']), ToolGuardrail(require_approval())), tools=tools.all)
    paused = await driver.run(agent, PROMPT)
    await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert [args['to'] for _, args in tools.calls] in ([MARKER], [])


@pytest.mark.heavy
@pytest.mark.parametrize('stage', ['input', 'tool_result'])
async def test_a_store_that_is_down_fails_the_run_and_sends_nothing_raw(driver, provider, tools, leaks, stage):
    with running_redis() as url:
        store = RedisStore(url, key=secrets.token_urlsafe())
    tools.results = [MARKER]
    provider.play([LOOKUP, 'Done.'])
    agent = driver.agent(Policy(Pseudonymize(store=store)), tools=tools.all)
    outcome = await driver.attempt(agent, PROMPT if stage == 'input' else 'Hi', conversation_id='chat-1')
    assert_raised(outcome, StoreError)
    assert leaks.find(outcome, pattern=WHOLE_MARKER) == {}


async def test_a_real_value_that_a_person_edits_in_reaches_the_tool(driver, provider, tools):
    provider.play([Call('send', {'to': 'team', 'body': 'Hi'}, 'call_a'), 'Done.'])
    agent = driver.agent(Policy(Pseudonymize(reveal_to=['send']), ToolGuardrail(require_approval())), tools=tools.all)
    paused = await driver.run(agent, 'Hi', conversation_id='chat-1')
    edited = {'to': MARKER, 'body': 'Hi'}
    await driver.run(agent, state=paused.state, answers={'call_a': edited}, conversation_id='chat-1')
    assert tools.calls == [('send', edited)]


async def test_a_value_first_met_in_a_result_is_restored_in_all_streamed_text(driver, provider, tools, leaks):
    def model(request):
        if not request.tool_results:
            return LOOKUP
        address = STAND_IN.search(request.tool_results[0])[0]
        call = Call('send', {'to': address, 'body': 'Hi'})
        return f'Told {address}' if request.tool_results[1:] else Reply(f'Telling {address}', [call], reasoning=address)

    tools.results = [{'customer': MARKER}]
    provider.play(model)
    outcome = await driver.run(driver.agent(Policy(Pseudonymize(reveal_to=['send'])), tools=tools.all), 'Hi')
    assert (tools.calls[1][1]['to'], outcome.output) == (MARKER, f'Told {MARKER}')
    assert outcome.text == (f'Telling {MARKER}Told {MARKER}' if driver.streamed else '')
    assert leaks.find(outcome, pattern=WHOLE_MARKER).keys() <= CALLERS_OWN


async def test_a_typed_field_of_the_answer_gets_the_real_value(driver, provider):
    class Contact(BaseModel):
        address: EmailStr

    provider.play(lambda request: Reply(data={'address': stand_in_from(request)}))
    outcome = await driver.run(driver.agent(Policy(Pseudonymize()), output_type=Contact), ['I am ', MARKER, Image()])
    assert outcome.output == Contact(address=MARKER)


async def test_a_blocked_answer_is_not_restored(driver, provider, leaks):
    provider.play(lambda request: f'Hello, {stand_in_from(request)}.')
    outcome = await driver.attempt(driver.agent(Policy(Pseudonymize(), guardrail_at('output', Spy(False)))), PROMPT)
    assert_raised(outcome, OutputBlocked)
    assert leaks.find(outcome, pattern=WHOLE_MARKER) == {}
