"""History that the caller hands in."""

import pytest

from handrail import (
    GuardrailResult,
    InputGuardrail,
    OutputGuardrail,
    Policy,
    ToolCallInfo,
    ToolGuardrail,
    ToolResultInfo,
    redactor,
)
from handrail.calls import payload_of
from handrail.history import ModelText, UserText
from handrail_detectors import redact_personal_data
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    REDACTED,
    Spy,
    Ticket,
    assert_refused,
    guardrail_at,
    two_turns,
    when,
)
from tests.conformance.variants import every_api, not_on_messages, sparingly
from tests.provider import Reply

REFUSE = GuardrailResult.block('Not here.')
EARLIER = [
    UserText(f'I am {MARKER}.'),
    ToolCallInfo('lookup', {'order': 7}, 'call_0'),
    ToolResultInfo('lookup', {'order': 7}, 'call_0', result=f'Sent to {MARKER}.'),
    ModelText(f'It went to {MARKER}.'),
]


@sparingly
@pytest.mark.parametrize('stage', ['input', 'tool_result', 'output'])
async def test_redactors_scrub_the_items_of_their_own_stage(driver, provider, tools, stage):
    provider.play([LOOKUP, 'Shipped.'])
    agent = driver.agent(Policy(guardrail_at(stage, redact_personal_data)), tools=tools.all)
    await driver.run(agent, 'And now?', history=EARLIER)
    for request in provider.requests:
        texts = {'input': request.user_texts, 'tool_result': request.tool_results, 'output': request.model_texts}
        assert {name: REDACTED in items[0] for name, items in texts.items()} == {name: name == stage for name in texts}
        assert MARKER not in texts[stage][0]


async def test_history_from_before_the_policy_is_scrubbed(driver, provider, tools):
    tools.results = [{'customer': MARKER}]
    provider.play([LOOKUP, f'It went to {MARKER}.', 'Welcome.'])
    unguarded = await driver.run(driver.agent(None, tools=tools.all), f'I am {MARKER}.')
    policy = Policy(*(guardrail_at(stage, redact_personal_data) for stage in ('input', 'tool_result', 'output')))
    await driver.run(driver.agent(policy, tools=tools.all), 'Thanks.', after=unguarded)
    assert MARKER not in provider.last
    assert provider.last.raw.count(REDACTED.encode()) == 3


async def test_a_declared_redactor_scrubs_each_earlier_message_once_per_run(driver, provider, tools):
    seen = []

    @redactor
    def shout(text):
        seen.append(text)
        return GuardrailResult.replace(text.upper())

    provider.play([LOOKUP, LOOKUP, 'Shipped.'])
    agent = driver.agent(Policy(InputGuardrail(shout)), tools=tools.all)
    await driver.run(agent, 'two', history=[UserText('one'), ModelText('Yes.')])
    assert [request.user_texts for request in provider.requests] == [['ONE', 'TWO']] * 3
    assert sorted(seen) == ['one', 'two']


async def test_other_guards_see_only_what_is_new(driver, provider, tools):
    prompt, call, result, answer = Spy(), Spy(), Spy(), Spy()
    provider.play(['Nothing new.'])
    policy = Policy(InputGuardrail(prompt), ToolGuardrail(call, result), OutputGuardrail(answer))
    await driver.run(driver.agent(policy, tools=tools.all), 'And now?', history=EARLIER)
    assert (prompt.seen, call.seen, result.seen, answer.seen) == (['And now?'], [], [], ['Nothing new.'])


async def test_every_message_since_the_model_last_spoke_is_judged(driver, provider):
    agent = driver.agent(Policy(InputGuardrail(when('plan', REFUSE))))
    outcome = await driver.attempt(
        agent, 'Go on.', history=[UserText('Hi'), ModelText('Hello.'), UserText('The plan.')]
    )
    assert_refused(driver, outcome, 'Not here.')
    assert provider.requests == []
    provider.play(['Goodbye.'])
    await driver.run(agent, 'Bye', after=outcome)
    assert b'The plan.' not in provider.sent


async def test_a_prompt_given_as_history_is_judged(driver, provider):
    agent = driver.agent(Policy(InputGuardrail(when('plan', REFUSE))))
    assert_refused(driver, await driver.attempt(agent, history=[UserText('The plan.')]), 'Not here.')
    assert provider.requests == []


@pytest.mark.parametrize('parallel', [False, True], ids=['sequential', 'parallel'])
async def test_judge_history_blocks_an_earlier_message_and_keeps_it_from_the_next_turn(driver, provider, parallel):
    agent = driver.agent(Policy(InputGuardrail(when(MARKER, REFUSE), judge_history=True, parallel=parallel)))
    refused = await driver.attempt(agent, 'And now?', history=[UserText(MARKER), ModelText('Noted.')])
    assert_refused(driver, refused, 'Not here.')
    assert provider.requests == []
    provider.play(['Goodbye.'])
    assert (await driver.run(agent, 'Bye', after=refused)).output == 'Goodbye.'
    assert MARKER not in provider.last


@pytest.mark.parametrize(
    ('guard', 'expected'),
    [(redact_personal_data, f'Sent to {REDACTED}.'), (when(MARKER, REFUSE), 'Not here.')],
    ids=['replace', 'block'],
)
async def test_a_result_that_the_caller_supplies_is_judged(driver, provider, tools, guard, expected):
    provider.play(['Shipped.'])
    agent = driver.agent(Policy(ToolGuardrail(result_guard=guard)), tools=tools.all)
    await driver.run(agent, history=[UserText('Where is it?'), *EARLIER[1:3]])
    [result] = provider.last.tool_results
    assert expected in result
    assert MARKER not in provider.last


@every_api
async def test_reasoning_and_structured_answers_from_before_the_policy_are_scrubbed(driver, provider):
    provider.play(lambda request: Reply(data={'summary': MARKER, 'priority': 1}, reasoning=f'About {MARKER}.'))
    unguarded = await driver.run(driver.agent(None, output_type=Ticket), 'Hi')
    agent = driver.agent(Policy(OutputGuardrail(redact_personal_data)), output_type=Ticket)
    await driver.run(agent, 'Thanks.', after=unguarded)
    assert MARKER not in provider.last


async def test_two_new_messages_are_two_texts(driver, provider):
    guard = Spy()
    provider.play(['Hello.'])
    await driver.run(driver.agent(Policy(InputGuardrail(guard))), 'Two.', history=[UserText('One.')])
    assert guard.seen == ['One.', 'Two.']


async def test_a_call_that_ends_the_history_is_judged_before_it_runs(driver, provider, tools):
    provider.play(['I may not.'])
    agent = driver.agent(Policy(ToolGuardrail(Spy(REFUSE))), tools=tools.all)
    await driver.attempt(agent, history=[UserText('Where is it?'), EARLIER[1]])
    assert tools.calls == []
    provider.requests.clear()  # An SDK that does not run such a call sends it on unanswered, as it was given.


@not_on_messages
async def test_an_answer_that_ends_the_history_is_not_returned_unjudged(driver, provider):
    provider.play(['Anything else?'])
    agent = driver.agent(Policy(OutputGuardrail(when(MARKER, REFUSE))))
    outcome = await driver.attempt(agent, history=[UserText('Who?'), ModelText(MARKER)])
    assert MARKER not in f'{outcome.output} {outcome.text}'


@sparingly
@pytest.mark.parametrize('stage', ['tool_result', 'output'])
async def test_earlier_results_and_answers_are_not_scanned_again_on_each_step(driver, provider, tools, stage):
    guard = redactor(Spy())
    provider.play([LOOKUP, LOOKUP, 'Done.'])
    await driver.run(driver.agent(Policy(guardrail_at(stage, guard)), tools=tools.all), 'And now?', history=EARLIER)
    assert [MARKER in payload_of(value) for value in guard.seen].count(True) == 1


@pytest.mark.parametrize('stored', [True, False], ids=['stored', 'passed on'])
async def test_a_supplied_result_is_judged_when_a_prompt_follows_it(driver, provider, tools, leaks, stored):
    driver.stored = stored
    guard = Spy(REFUSE)
    agent = driver.agent(Policy(ToolGuardrail(result_guard=guard)), tools=tools.all)
    outcomes = await two_turns(driver, agent, ['Done.'], 'Go on.', history=[UserText('Where is it?'), *EARLIER[1:3]])
    assert [info.result for info in guard.seen] == [EARLIER[2].result]
    assert 'Not here.' in provider.requests[0].tool_results[0]
    assert leaks.find(*outcomes) == {}
