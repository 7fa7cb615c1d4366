"""Thinking and summaries that Claude signs. The `provider` fixture fails a test on any request that Claude refuses."""

import re

import pytest

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data, require_approval
from tests.conformance.support import CLEANED, LOOKUP, MARKER, TAINTED, Spy, guardrail_at, two_turns, when
from tests.conformance.variants import keeping_summaries, messages_api
from tests.provider import Call, Reply

REDACT = Policy(OutputGuardrail(redact_personal_data))
OBJECTING = {
    'live redactor': REDACT,
    'held redactor': Policy(OutputGuardrail([redact_personal_data, Spy()])),
    'block': Policy(OutputGuardrail(when(MARKER, GuardrailResult.block('No.')))),
    'retry': Policy(OutputGuardrail(when(MARKER, GuardrailResult.retry('Again.')))),
}
THREE_THOUGHTS = [
    Reply(calls=[LOOKUP], reasoning='First idea.'),
    Reply(calls=[LOOKUP], reasoning=TAINTED, redacted_reasoning=True),
    Reply('Done.', reasoning='Last idea.'),
]

each_objection = pytest.mark.parametrize('policy', OBJECTING.values(), ids=OBJECTING)
stored_or_passed_on = pytest.mark.parametrize('stored', [True, False], ids=['stored', 'passed on'])


def thoughts(request):
    return [block.get('thinking', 'unreadable') for block in request.blocks_of('thinking', 'redacted_thinking')]


def summaries(request):
    return [block['content'] for block in request.blocks_of('compaction')]


@messages_api
@each_objection
async def test_thinking_goes_back_whole_within_the_run_and_reaches_no_one_else(driver, provider, tools, leaks, policy):
    provider.play(THREE_THOUGHTS)
    outcome = await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert (outcome.output, thoughts(provider.last)) == ('Done.', ['First idea.', TAINTED, 'unreadable'])
    assert leaks.find(outcome) == {}


@messages_api
@each_objection
async def test_thinking_goes_back_whole_with_tracing_off(driver, provider, tools, policy):
    provider.play(THREE_THOUGHTS)
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert thoughts(provider.last) == ['First idea.', TAINTED, 'unreadable']


@messages_api
async def test_a_guard_on_the_answers_format_does_not_break_a_tool_loop(driver, provider, tools):
    def cites_sources(text):
        return 'Sources:' in text or GuardrailResult.retry('Cite your sources.')

    provider.play([Reply('Looking.', [LOOKUP], reasoning='One order.'), Reply('Sources: none.', reasoning='Found.')])
    agent = driver.agent(Policy(OutputGuardrail(cites_sources)), tools=tools.all)
    first = await driver.run(agent, 'Hi')
    assert (first.output, thoughts(provider.last)) == ('Sources: none.', ['One order.'])
    provider.play(['Sources: the same.'])
    await driver.run(agent, 'And now?', after=first)


@messages_api
async def test_a_reader_of_the_stream_gets_the_guarded_thinking(driver, provider, leaks):
    provider.play([Reply('Done.', reasoning=TAINTED)])
    outcome = await driver.run(driver.agent(REDACT), 'Hi')
    assert ('events' in leaks.find(outcome, pattern=re.compile(re.escape(CLEANED)))) == driver.streamed


@messages_api
@each_objection
@stored_or_passed_on
async def test_history_drops_the_block_and_those_that_depend_on_it(driver, provider, tools, policy, stored):
    driver.stored = stored
    await two_turns(driver, driver.agent(policy, tools=tools.all), THREE_THOUGHTS)
    assert thoughts(provider.last) == ['First idea.']
    assert ('Write to' in provider.last, 'Last idea' in provider.last) == (False, False)  # Not as text either.
    assert (provider.last.model_texts, len(provider.last.tool_results)) == (['Done.'], 2)


@messages_api
async def test_thinking_of_a_later_turn_is_kept_again(driver, provider, tools):
    agent = driver.agent(REDACT, tools=tools.all)
    _, second = await two_turns(driver, agent, THREE_THOUGHTS, last=Reply('Fine.', reasoning='New idea.'))
    provider.play(['Welcome.'])
    await driver.run(agent, 'Thanks.', after=second)
    assert thoughts(provider.last) == ['First idea.', 'New idea.']


@messages_api
async def test_a_run_that_fails_keeps_no_such_thinking_either(driver, provider, tools, leaks):
    outcomes = await two_turns(driver, driver.agent(REDACT, tools=tools.all), [*THREE_THOUGHTS[:2], Reply(status=500)])
    assert outcomes[0].error is not None
    assert (leaks.find(*outcomes), 'Write to' in provider.last) == ({}, False)


@messages_api
@pytest.mark.parametrize('verdict', [GuardrailResult.block(), GuardrailResult.retry('Again.')], ids=['block', 'retry'])
async def test_the_thinking_behind_a_rejected_answer_leaves_later_requests_valid(driver, tools, leaks, verdict):
    script = [THREE_THOUGHTS[0], Reply(TAINTED, reasoning='Second idea.'), THREE_THOUGHTS[2]]
    agent = driver.agent(Policy(OutputGuardrail(when(MARKER, verdict))), tools=tools.all)
    assert leaks.find(*await two_turns(driver, agent, script)) == {}


@messages_api
async def test_clean_thinking_outlasts_a_pause_for_changed_arguments(driver, provider, tools):
    provider.play([Reply(calls=[Call('send', {'to': 'team', 'body': TAINTED}, 'call_a')], reasoning='Ask.'), 'Done.'])
    policy = Policy(ToolGuardrail([redact_personal_data, require_approval()]), OutputGuardrail(redact_personal_data))
    agent = driver.agent(policy, tools=tools.all)
    paused = await driver.run(agent, 'Hi')
    await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert (thoughts(provider.last), tools.calls) == (['Ask.'], [('send', {'to': 'team', 'body': CLEANED})])


@messages_api
@pytest.mark.parametrize('place', ['prompt', 'text', 'thinking', 'result'])
async def test_scrubbing_earlier_history_drops_the_thinking_that_it_voids(driver, provider, tools, place):
    def said(at):
        return TAINTED if at == place else 'Nothing much.'

    tools.results = [said('result')]
    script = [Reply(said('text'), [LOOKUP], reasoning=said('thinking')), Reply('Done.', reasoning='Last idea.')]
    provider.play(['Hello.', *script, 'Welcome.'])
    unguarded = driver.agent(None, tools=tools.all)
    earlier = await driver.run(unguarded, said('prompt'), after=await driver.run(unguarded, 'Hi'))
    policy = Policy(*(guardrail_at(stage, redact_personal_data) for stage in ('input', 'tool_result', 'output')))
    await driver.run(driver.agent(policy, tools=tools.all), 'Thanks.', after=earlier)
    assert (MARKER in provider.last, 'Last idea' in provider.last) == (False, False)
    assert thoughts(provider.last) == (['Nothing much.'] if place in ('text', 'result') else [])


@messages_api
async def test_refusing_an_earlier_prompt_drops_the_thinking_that_followed_it(driver, provider):
    provider.play([Reply('Noted.', reasoning='First idea.'), 'Goodbye.'])
    unguarded = await driver.run(driver.agent(None), TAINTED)
    agent = driver.agent(Policy(InputGuardrail(when(MARKER, False), judge_history=True)))
    refused = await driver.attempt(agent, 'And now?', after=unguarded)
    assert (await driver.run(agent, 'Bye', after=refused)).output == 'Goodbye.'
    assert (MARKER in provider.last, 'First idea' in provider.last) == (False, False)


@keeping_summaries
@pytest.mark.parametrize('policy', [None, REDACT, Policy(Pseudonymize())], ids=['no policy', 'redactor', 'stand-ins'])
async def test_a_clean_summary_and_the_thinking_after_it_are_sent_on(driver, provider, tools, policy):
    script = [Reply(calls=[LOOKUP], summary='A greeting.', reasoning='First idea.'), THREE_THOUGHTS[2]]
    await two_turns(driver, driver.agent(policy, tools=tools.all), script)
    within_the_run, next_turn = provider.requests[1:]
    assert next_turn.blocks[: len(within_the_run.blocks)] == within_the_run.blocks
    assert (summaries(next_turn), thoughts(next_turn)) == (['A greeting.'], ['First idea.', 'Last idea.'])


@keeping_summaries
@each_objection
async def test_a_summary_goes_back_whole_within_the_run_and_then_is_dropped(driver, provider, tools, leaks, policy):
    script = [Reply(calls=[LOOKUP], summary=TAINTED, reasoning='First idea.'), THREE_THOUGHTS[2]]
    outcomes = await two_turns(driver, driver.agent(policy, tools=tools.all), script)
    within_the_run, next_turn = provider.requests[1:]
    assert (summaries(within_the_run), thoughts(within_the_run)) == ([TAINTED], ['First idea.'])
    assert (summaries(next_turn), thoughts(next_turn), 'Write to' in next_turn) == ([], [], False)
    assert (next_turn.user_texts, leaks.find(*outcomes)) == (['Hi', 'And now?'], {})


@keeping_summaries
@pytest.mark.parametrize('policy', [REDACT, Policy(Pseudonymize())], ids=['redactor', 'stand-ins'])
async def test_a_summary_from_before_the_policy_is_dropped_rather_than_edited(driver, provider, policy):
    provider.play([Reply('Hello.', summary=TAINTED, reasoning='First idea.'), 'Welcome.'])
    unguarded = await driver.run(driver.agent(None), 'Hi')
    await driver.run(driver.agent(policy), 'Thanks.', after=unguarded)
    assert (summaries(provider.last), thoughts(provider.last), 'Write to' in provider.last) == ([], [], False)
