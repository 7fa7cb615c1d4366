"""A shadow guardrail, like a policy that allows, changes nothing."""

import re

import pytest

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy
from handrail.stages import VALID_ACTIONS
from handrail_detectors import redact_personal_data
from tests.conformance.drivers import Image
from tests.conformance.support import LOOKUP, MARKER, STAGES, Spy, Ticket, forever, guardrail_at, until
from tests.conformance.variants import every_api, every_stream
from tests.provider import Reply

VERDICTS = {
    'allow': GuardrailResult.allow(),
    'block': GuardrailResult.block('No.'),
    'replace': GuardrailResult.replace({'order': 8}),
    'retry': GuardrailResult.retry('Again.'),
    'approve': GuardrailResult.approve(),
}
IDS = re.compile(r'(call|fc|rs|msg|resp)_[0-9a-f_]+')


async def transcript(driver, tools, policy, output_type=str):
    """Everything that the provider, the tools and the caller get over two turns."""
    answer = Reply(f'Ask {MARKER}.') if output_type is str else Reply(data={'summary': MARKER, 'priority': 1})
    thought = Reply('One moment.', [LOOKUP], reasoning=f'About {MARKER}.', encrypted_reasoning='opaque')
    driver.provider.play([thought, answer, answer])
    driver.provider.requests.clear()
    tools.calls.clear()
    tools.results = [{'customer': MARKER}]
    agent = driver.agent(policy, tools=tools.all, output_type=output_type)
    first = await driver.run(agent, [f'I am {MARKER}.', Image()])
    second = await driver.run(agent, 'Thanks.', after=first)
    requests = [IDS.sub('id', request.raw.decode()) for request in driver.provider.requests]
    return requests, list(tools.calls), first.output, first.text, first.input_tokens, second.output


@every_api
@pytest.mark.parametrize('output_type', [str, Ticket])
async def test_a_policy_that_allows_changes_no_byte(driver, tools, output_type):
    policy = Policy(*(guardrail_at(stage, Spy()) for stage in STAGES))
    assert await transcript(driver, tools, policy, output_type) == await transcript(driver, tools, None, output_type)


async def test_shadow_verdicts_change_no_byte(driver, tools):
    def crashes(value):
        raise ZeroDivisionError

    spies = [(stage, Spy(VERDICTS[action])) for stage in STAGES for action in VALID_ACTIONS[stage]]
    others = [(stage, guard) for stage in STAGES for guard in (crashes, redact_personal_data)]
    policy = Policy(*(guardrail_at(stage, guard, shadow=True) for stage, guard in spies + others))
    assert await transcript(driver, tools, policy) == await transcript(driver, tools, None)
    assert all(spy.seen for _, spy in spies)


@every_stream
async def test_a_shadow_output_guard_does_not_hold_the_stream(driver, provider):
    provider.play([Reply('One two three four.', pause_after=3, pause=lambda: until(lambda: outcome.shown))])
    task, outcome = driver.start(driver.agent(Policy(OutputGuardrail(Spy(False), shadow=True))), 'Hi')
    await task
    assert (outcome.error, outcome.text) == (None, 'One two three four.')


async def test_a_shadow_parallel_guard_that_times_out_changes_nothing(driver, provider):
    async def hangs(text):
        await forever()

    provider.play(['Hello.'])
    policy = Policy(InputGuardrail(hangs, parallel=True, shadow=True, timeout=0.01))
    assert (await driver.run(driver.agent(policy), 'Hi')).output == 'Hello.'
