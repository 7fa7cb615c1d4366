"""A pause for approval neither refills a retry budget nor spends any of it."""

import pytest

from handrail import GuardrailResult, OutputBlocked, Policy, ToolBlocked, ToolGuardrail
from handrail_detectors import require_approval
from tests.conformance.support import LOOKUP, assert_raised, guardrail_at, when
from tests.provider import Call

AGAIN = GuardrailResult.retry('Again.')
# For each stage: text that its guard sends back, a reply that leads to that text, and the error when retries run out.
RETRIED = {
    'tool_call': ('7', LOOKUP, ToolBlocked),
    'tool_result': ('A guess', LOOKUP, ToolBlocked),
    'output': ('A guess', 'A guess.', OutputBlocked),
}

at_each_stage = pytest.mark.parametrize('stage', RETRIED)


def deploy(env: str):
    return 'Deployed.'


def pause(call_id):
    return Call('deploy', {'env': 'prod'}, call_id)


def agent_with(driver, tools, stage, max_retries):
    tools.results = ['A guess.']
    retries = guardrail_at(stage, when(RETRIED[stage][0], AGAIN), max_retries=max_retries)
    policy = Policy(retries, ToolGuardrail(require_approval(), tools=['deploy']))
    return driver.agent(policy, tools=[tools.lookup, deploy])


async def approving_all(driver, agent, prompt, **turn):
    outcome = await driver.run(agent, prompt, **turn)
    while outcome.approvals:
        outcome = await driver.attempt(agent, state=outcome.state, answers={outcome.approvals[0].call_id: True})
    return outcome


@at_each_stage
async def test_retries_from_before_each_pause_still_count(driver, provider, tools, stage):
    _, retried, error_type = RETRIED[stage]
    provider.play([retried, pause('call_a'), retried, pause('call_b'), retried, 'Done.'])
    assert_raised(await approving_all(driver, agent_with(driver, tools, stage, max_retries=2), 'Hi'), error_type)
    assert len(provider.requests) == 5


@at_each_stage
async def test_they_count_once_and_not_in_the_next_turn(driver, provider, tools, stage):
    _, retried, _ = RETRIED[stage]
    agent, outcome = agent_with(driver, tools, stage, max_retries=2), None
    for turn in range(2):
        provider.play([retried, pause(f'call_a{turn}'), pause(f'call_b{turn}'), retried, 'Done.'])
        outcome = await approving_all(driver, agent, 'Hi', after=outcome)
        assert (outcome.error, outcome.output) == (None, 'Done.')


async def test_each_resume_of_one_saved_state_has_the_same_budget(driver, provider, tools):
    agent = agent_with(driver, tools, 'output', max_retries=2)
    provider.play(['A guess.', pause('call_a')])
    paused = await driver.run(agent, 'Hi')
    for _ in range(2):
        provider.play(['A guess.', 'Done.'])
        assert (await driver.run(agent, state=paused.state, answers={'call_a': True})).output == 'Done.'
