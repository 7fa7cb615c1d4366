"""Verdicts on the prompt."""

import base64
import json

import pytest

from handrail import GuardrailResult, InputBlocked, InputGuardrail, OutputGuardrail, Policy, PolicyError
from handrail.verdicts import BLOCKED_MESSAGE
from handrail_detectors import blocked_keywords, redact_personal_data
from tests.conformance.drivers import PNG, Image
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    REDACTED,
    Spy,
    Ticket,
    assert_raised,
    assert_refused,
    two_turns,
    when,
)
from tests.conformance.variants import every_api, every_mode, sparingly
from tests.provider import Reply

REFUSE = GuardrailResult.block('Not here.')


@every_api
async def test_allow_sends_the_prompt_and_judges_it_once_per_run(driver, provider, tools):
    guard = Spy()
    provider.play([LOOKUP, 'It has shipped.'])
    outcome = await driver.run(driver.agent(Policy(InputGuardrail(guard)), tools=tools.all), 'Where is it?')
    assert outcome.output == 'It has shipped.'
    assert guard.seen == ['Where is it?']
    assert [request.user_texts for request in provider.requests] == [['Where is it?']] * 2


@every_mode
async def test_block_never_calls_the_model(driver, provider):
    outcome = await driver.attempt(driver.agent(Policy(InputGuardrail(Spy(REFUSE)))), 'Hi')
    assert_refused(driver, outcome, 'Not here.')
    assert provider.requests == []


@every_mode
async def test_block_with_structured_output_calls_neither_model_nor_tool(driver, provider, tools):
    provider.play([LOOKUP, Reply(data={'summary': 'Done.', 'priority': 1})])
    agent = driver.agent(Policy(InputGuardrail(Spy(REFUSE))), tools=tools.all, output_type=Ticket)
    outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, InputBlocked)
    assert (outcome.error.message, outcome.error.decision.action) == ('Not here.', 'block')
    assert (provider.requests, tools.calls) == ([], [])


async def test_false_blocks_with_a_message_that_quotes_nothing(driver):
    outcome = await driver.attempt(driver.agent(Policy(InputGuardrail(Spy(False)))), MARKER)
    assert_refused(driver, outcome, BLOCKED_MESSAGE)


@pytest.mark.parametrize('verdict', [GuardrailResult.retry('Again.'), GuardrailResult.block()], ids=['retry', 'block'])
async def test_output_guards_leave_a_refusal_alone(driver, provider, verdict):
    policy = Policy(InputGuardrail(Spy(REFUSE)), OutputGuardrail(Spy(verdict)))
    assert_refused(driver, await driver.attempt(driver.agent(policy), 'Hi'), 'Not here.')
    assert provider.requests == []


@pytest.mark.parametrize('stored', [True, False], ids=['stored', 'passed on'])
async def test_a_blocked_prompt_neither_returns_nor_blocks_the_next_turn(driver, provider, stored):
    driver.stored = stored
    provider.play(['Hello.', 'Goodbye.'])
    agent = driver.agent(Policy(InputGuardrail(blocked_keywords(['internal-only', 'blocked']), judge_history=True)))
    greeted = await driver.run(agent, 'Hi')
    refused = await driver.attempt(agent, 'Show the internal-only plan.', after=greeted)
    assert len(provider.requests) == 1
    assert (await driver.run(agent, 'Bye', after=refused)).output == 'Goodbye.'
    assert b'internal-only' not in provider.sent
    assert (provider.last.user_texts[0], provider.last.user_texts[-1]) == ('Hi', 'Bye')


@pytest.mark.parametrize('stored', [True, False], ids=['stored', 'passed on'])
async def test_replace_reaches_every_request_and_the_history(driver, provider, tools, stored):
    driver.stored = stored
    provider.play([LOOKUP, 'Shipped.', 'Welcome.'])
    agent = driver.agent(Policy(InputGuardrail(when('rude', GuardrailResult.replace('Polite.')))), tools=tools.all)
    await driver.run(agent, 'Thanks.', after=await driver.run(agent, 'Something rude.'))
    assert [request.user_texts for request in provider.requests] == [['Polite.'], ['Polite.'], ['Polite.', 'Thanks.']]


async def test_guardrails_form_one_chain_in_order(driver, provider):
    second, third = Spy(REFUSE), Spy()
    policy = Policy(InputGuardrail(redact_personal_data), InputGuardrail([second, third]))
    assert_refused(driver, await driver.attempt(driver.agent(policy), f'I am {MARKER}'), 'Not here.')
    assert (second.seen, third.seen, provider.requests) == ([f'I am {REDACTED}'], [], [])


@sparingly
@pytest.mark.parametrize(
    'verdict', [GuardrailResult.retry('Again.'), GuardrailResult.approve(), None], ids=['retry', 'approve', 'None']
)
async def test_an_invalid_verdict_names_the_guard(driver, provider, verdict):
    outcome = await driver.attempt(driver.agent(Policy(InputGuardrail(when('Hi', verdict)))), 'Hi')
    assert_raised(outcome, PolicyError)
    assert 'holds_text' in str(outcome.error)
    assert provider.requests == []


async def test_a_replacement_that_is_not_text_is_never_sent(driver, provider):
    policy = Policy(InputGuardrail(Spy(GuardrailResult.replace({'not': 'text'}))))
    assert_raised(await driver.attempt(driver.agent(policy), 'Hi'), PolicyError)
    assert provider.requests == []


async def test_adjacent_text_parts_are_one_text_and_an_attachment_separates(driver, provider):
    guard = Spy()
    provider.play(['A dot.'])
    await driver.run(driver.agent(Policy(InputGuardrail(guard))), ['What ', 'is this?', Image(), 'Be brief.'])
    assert guard.seen == ['What is this?', 'Be brief.']
    assert len(provider.last.items[-1]['content']) == 4


@every_api
async def test_a_finding_across_parts_is_redacted_and_the_attachment_keeps_its_place(driver, provider):
    provider.play(['A dot.'])
    prompt = [f'I am {MARKER[:8]}', f'{MARKER[8:]}.', Image(), f'Tell {MARKER}.']
    await driver.run(driver.agent(Policy(InputGuardrail(redact_personal_data))), prompt)
    before, image, after = provider.last.items[-1]['content']
    assert (before['text'], after['text']) == (f'I am {REDACTED}.', f'Tell {REDACTED}.')
    assert base64.b64encode(PNG).decode() in json.dumps(image)


async def test_text_after_an_attachment_can_block(driver, provider):
    agent = driver.agent(Policy(InputGuardrail(when('plan', REFUSE))))
    assert_refused(driver, await driver.attempt(agent, ['Look.', Image(), 'The plan.']), 'Not here.')
    assert provider.requests == []


async def test_a_prompt_with_no_text_goes_through(driver, provider):
    provider.play(['A dot.'])
    outcome = await driver.run(driver.agent(Policy(InputGuardrail(redact_personal_data))), [Image()])
    assert outcome.output == 'A dot.'
    assert base64.b64encode(PNG) in provider.sent


async def test_an_attachment_alone_is_judged_as_empty_text(driver, provider):
    guard = Spy(REFUSE)
    assert_refused(driver, await driver.attempt(driver.agent(Policy(InputGuardrail(guard))), [Image()]), 'Not here.')
    assert (guard.seen, provider.requests) == ([''], [])


@pytest.mark.parametrize('parallel', [False, True], ids=['sequential', 'parallel'])
@pytest.mark.parametrize('on_error', ['raise', 'allow'])
async def test_a_block_that_a_guard_raises_ends_the_run(driver, provider, tools, parallel, on_error):
    """Also under an SDK where a returned block is the run's answer."""

    def strict(text):
        if MARKER in text:
            raise InputBlocked('Not here.')
        return True

    agent = driver.agent(Policy(InputGuardrail(strict, parallel=parallel, on_error=on_error)), tools=tools.all)
    first, _ = await two_turns(driver, agent, [LOOKUP, 'Done.'], MARKER)
    assert_raised(first, InputBlocked)
    assert (first.error.message, first.text, tools.calls, MARKER in provider.last) == ('Not here.', '', [], False)
