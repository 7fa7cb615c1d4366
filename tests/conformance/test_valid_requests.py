"""What was sent once is sent the same again, so that signatures and prompt caches hold. And nothing sent is blank."""

from itertools import pairwise

import pytest

from handrail import GuardrailResult, InputBlocked, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data, require_approval
from tests.conformance.drivers import Image, ToolError
from tests.conformance.support import LOOKUP, MARKER, STAGES, TAINTED, Spy, guardrail_at, two_turns, when
from tests.conformance.variants import messages_api, once_per_api
from tests.provider import Call, Reply

HELP = 'Ask help@shop.example.'
REDACTORS = [guardrail_at(stage, redact_personal_data) for stage in STAGES]
POLICIES = {
    'no policy': None,
    'redactors': Policy(*REDACTORS),
    'stand-ins': Policy(Pseudonymize()),
    'replacements': Policy(
        *(
            guardrail_at(stage, when(MARKER, GuardrailResult.replace('Other.')))
            for stage in STAGES
            if stage != 'tool_call'
        )
    ),
    'blocked call': Policy(ToolGuardrail(Spy(GuardrailResult.block(HELP))), *REDACTORS),
    'blocked result': Policy(*REDACTORS, ToolGuardrail(result_guard=Spy(GuardrailResult.block(HELP)))),
    'blocked call and stand-ins': Policy(ToolGuardrail(Spy(GuardrailResult.block(HELP))), Pseudonymize()),
    'retried call': Policy(ToolGuardrail(Spy(GuardrailResult.retry(HELP))), *REDACTORS),
    'retried answer': Policy(OutputGuardrail(when('guess', GuardrailResult.retry('Be sure.')))),
    'retried answer and redactors': Policy(OutputGuardrail(when('guess', GuardrailResult.retry(HELP))), *REDACTORS),
    'retried answer and stand-ins': Policy(OutputGuardrail(when('guess', GuardrailResult.retry(HELP))), Pseudonymize()),
}


def assert_only_appends(provider):
    for earlier, later in pairwise(provider.requests):
        before, after = (request.blocks or request.items for request in (earlier, later))
        assert after[: len(before)] == before
        assert later.body.get('tools') == earlier.body.get('tools')


@once_per_api
@pytest.mark.parametrize('policy', POLICIES.values(), ids=POLICIES)
async def test_later_requests_only_append(driver, provider, tools, policy):
    tools.results = [TAINTED]
    answers = (Reply(text, reasoning='An idea.') for text in ('A guess.', TAINTED, 'Fine.', 'Fine.'))
    provider.play([Reply(f'I will write to {MARKER}.', [LOOKUP], reasoning='One order.'), *answers])
    agent, outcome = driver.agent(policy, tools=tools.all), None
    for prompt in (TAINTED, 'And now?', 'Thanks.'):
        outcome = await driver.run(agent, prompt, after=outcome, conversation_id='chat-1')
    assert_only_appends(provider)


@once_per_api
async def test_requests_only_append_across_a_pause(driver, provider, tools):
    tools.results = [TAINTED]
    send = Call('send', {'to': 'team', 'body': TAINTED}, 'call_a')
    steps = [Reply('A guess.'), Reply(TAINTED, [LOOKUP, send], reasoning='Both.'), Reply('Done.', reasoning='Sent.')]
    provider.play([*steps, 'Welcome.'])
    sure = OutputGuardrail(when('guess', GuardrailResult.retry('Be sure.')))
    agent = driver.agent(Policy(*REDACTORS, sure, ToolGuardrail(require_approval(), tools=['send'])), tools=tools.all)
    paused = await driver.run(agent, TAINTED)
    resumed = await driver.run(agent, state=paused.state, answers={'call_a': True})
    await driver.run(agent, 'Thanks.', after=resumed)
    assert_only_appends(provider)


@once_per_api
@pytest.mark.parametrize('nothing', ['', ' \n'], ids=['empty', 'blank'])
async def test_a_prompt_redacted_to_nothing_is_refused_or_sent_as_some_text(driver, provider, leaks, nothing):
    agent = driver.agent(Policy(InputGuardrail(when(MARKER, GuardrailResult.replace(nothing)))))
    first, second = await two_turns(driver, agent, ['Hello.'], MARKER)
    assert first.error is None or isinstance(first.error, InputBlocked)
    assert all(request.user_texts and all(map(str.strip, request.user_texts)) for request in provider.requests)
    assert leaks.find(first, second) == {}


@messages_api
async def test_a_caption_redacted_to_nothing_leaves_its_attachment(driver, provider):
    provider.play(['A dot.'])
    agent = driver.agent(Policy(InputGuardrail(when(MARKER, GuardrailResult.replace('')))))
    await driver.run(agent, [MARKER, Image()])
    assert len(provider.last.blocks_of('image')) == 1


@messages_api
@pytest.mark.parametrize('nothing', ['', ' \n'], ids=['empty', 'blank'])
@pytest.mark.parametrize('place', ['beside a call', 'answer', 'result', 'error'])
async def test_other_text_redacted_to_nothing_leaves_requests_valid(driver, tools, place, nothing):
    def said(at):
        return MARKER if at == place else 'Nothing much.'

    tools.results = [ToolError(MARKER) if place == 'error' else said('result')]
    erases = when(MARKER, GuardrailResult.replace(nothing))
    agent = driver.agent(Policy(ToolGuardrail(result_guard=erases), OutputGuardrail(erases)), tools=tools.all)
    script = [Reply(said('beside a call'), [LOOKUP], reasoning='One order.'), Reply(said('answer'), reasoning='Found.')]
    first, _ = await two_turns(driver, agent, script)
    assert first.error is None
