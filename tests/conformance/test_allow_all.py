"""Conversations that are always compared under an allow-all policy and under none.

With `CONFORMANCE=full`, the conversation of every other test is compared too.
"""

import pytest

from handrail import GuardrailResult, ModelText, Policy, ToolCallInfo, ToolResultInfo, UserText
from tests.conformance.allow_all import differences
from tests.conformance.drivers import Image, NeedsApproval, ToolError
from tests.conformance.recording import Recording
from tests.conformance.support import LOOKUP, Spy, Ticket, guardrail_at
from tests.conformance.variants import every_api, every_mode, plain_and_streamed
from tests.provider import Call, Reply

TICKET = {'summary': 'Late.', 'priority': 1}
THOUGHTFUL_CALL = Reply('One moment.', [LOOKUP], reasoning='One order.', redacted_reasoning=True)

compared = pytest.mark.compared_with_unguarded


@compared
@every_mode
async def test_two_turns_with_reasoning_a_call_and_a_citation(driver, provider, tools):
    answer = Reply('It has shipped.', preamble='Well. ', citation='A page', reasoning='Found.', logprobs=True)
    provider.play([THOUGHTFUL_CALL, answer, 'Welcome.'])
    agent = driver.agent(None, tools=tools.all)
    first = await driver.run(agent, ['Where is this?', Image()])
    await driver.run(agent, 'Thanks.', after=first)


@compared
@every_api
async def test_a_typed_answer(driver, provider, tools):
    provider.play([THOUGHTFUL_CALL, Reply(data=TICKET), Reply(data=TICKET)])
    agent = driver.agent(None, tools=tools.all, output_type=Ticket)
    await driver.run(agent, 'Thanks.', after=await driver.run(agent, 'Hi'))


@compared
@pytest.mark.parametrize('text', ['{"summary": "Checking.", "priority": 2}', '{"step": 1}', '{braces'])
async def test_json_beside_a_call(driver, provider, tools, text):
    provider.play([Reply(text, [LOOKUP]), Reply(data=TICKET)])
    await driver.run(driver.agent(None, tools=tools.all, output_type=Ticket), 'Hi')


@compared
@every_api
@pytest.mark.parametrize('answer', [True, False], ids=['approved', 'rejected'])
async def test_a_pause_for_the_tools_own_approval(driver, provider, tools, answer):
    provider.play([Reply(calls=[LOOKUP, Call('deploy', {'env': 'prod'}, 'call_a')], reasoning='Both.'), 'Done.'])
    agent = driver.agent(None, tools=[tools.lookup, NeedsApproval(tools.deploy)])
    paused = await driver.run(agent, 'Hi')
    assert (await driver.run(agent, state=paused.state, answers={'call_a': answer})).output == 'Done.'


@compared
@pytest.mark.parametrize('arguments', ['', '{"env": ', 'null', '{"env": 7}'])
async def test_unreadable_arguments_for_a_tool_with_its_own_approval(driver, provider, tools, arguments):
    provider.play([Call('deploy', arguments, 'call_a'), 'Done.'])
    await driver.attempt(driver.agent(None, tools=[NeedsApproval(tools.deploy)]), 'Hi')


@compared
@pytest.mark.parametrize(
    'script',
    [
        [Call('lookup', {'order': 'seven'}), 'Done.'],
        [Call('lookup', '{"order": '), 'Done.'],
        [Call('unknown'), 'Done.'],
        [LOOKUP, Reply(status=500)],
        [Reply(refusal='Not that.')],
        [Reply('It was cu', truncated=True)],
        ['', 'Done.'],
    ],
    ids=['wrong type', 'cut arguments', 'unknown tool', 'provider error', 'refusal', 'token limit', 'empty answer'],
)
async def test_a_reply_that_goes_wrong(driver, provider, tools, script):
    provider.play(script)
    await driver.attempt(driver.agent(None, tools=tools.all), 'Hi')


@compared
@pytest.mark.parametrize('error_type', [ToolError, RuntimeError])
async def test_a_tool_that_fails(driver, provider, tools, error_type):
    tools.results = [error_type('No such order.')]
    provider.play([LOOKUP, 'Done.'])
    await driver.attempt(driver.agent(None, tools=tools.all), 'Hi')


@compared
@pytest.mark.parametrize('stored', [True, False], ids=['stored', 'passed on'])
async def test_supplied_history(driver, provider, tools, stored):
    driver.stored = stored
    call = ToolCallInfo('lookup', {'order': 7}, 'call_0')
    history = [UserText('Hi'), ModelText('Hello.'), UserText('Where is it?'), call]
    history.append(ToolResultInfo(call.name, call.args, call.tool_call_id, result='Shipped.'))
    provider.play(['It has shipped.', 'Welcome.'])
    agent = driver.agent(None, tools=tools.all)
    await driver.run(agent, 'Thanks.', after=await driver.run(agent, history=history))


@compared
async def test_an_agent_as_a_tool(driver, provider, tools):
    provider.play([Call('helper', {'input': 'Find it.'}), LOOKUP, 'Found.', 'Done.'])
    await driver.run(driver.agent(None, tools=[driver.as_tool(driver.agent(None, tools=tools.all), 'helper')]), 'Hi')


@plain_and_streamed
@pytest.mark.parametrize(
    ('stage', 'verdict', 'aspects'),
    [
        ('input', GuardrailResult.replace('Other.'), {'requests', 'history', 'hooks'}),
        ('tool_call', GuardrailResult.replace({'order': 8}), {'tool calls'}),
        ('tool_result', GuardrailResult.replace('Lost.'), {'requests', 'result', 'sdk spans'}),
        ('tool_call', GuardrailResult.approve(), {'approvals', 'saved state', 'usage'}),
        ('output', GuardrailResult.block(), {'output', 'error type', 'error message'}),
    ],
    ids=['replaced prompt', 'replaced call', 'replaced result', 'pause', 'block'],
)
async def test_control_the_comparison_finds_what_a_verdict_changes(
    driver, provider, tools, spans, stage, verdict, aspects
):
    recording = Recording(driver)
    provider.play([LOOKUP, 'Done.'])
    await driver.run(driver.agent(None, tools=tools.all), 'Hi')
    assert await differences(recording, spans, None) == {}
    assert (await differences(recording, spans, Policy(guardrail_at(stage, Spy(verdict))))).keys() >= aspects
