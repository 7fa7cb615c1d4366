"""The ready-made guards for agents that act."""

import pytest

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import after_reading, allowed_urls, max_calls, paths_within, require_approval
from tests.conformance.drivers import ToolError
from tests.conformance.support import LOOKUP, assert_raised, when
from tests.provider import Call

SEND = Call('send', {'to': 'team', 'body': 'Hi'})


def answers(outcome, answer=True):
    return {approval.call_id: answer for approval in outcome.approvals}


async def test_paths_within(driver, provider, tmp_path):
    opened = []

    def read(path: str):
        opened.append(path)
        return 'Text.'

    (tmp_path / 'root').mkdir()
    (tmp_path / 'root' / 'link').symlink_to(tmp_path)
    inside = str(tmp_path / 'root' / 'notes.txt')
    paths = [inside, '../notes.txt', 'link/notes.txt', f'{tmp_path}/root-2/notes.txt']
    provider.play([[Call('read', {'path': path}) for path in paths], 'Done.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(paths_within(tmp_path / 'root'))), tools=[read]), 'Hi')
    assert opened == [inside]


async def test_allowed_urls_in_calls_and_answers(driver, provider, tools):
    guard = allowed_urls(['*.example.com'])
    bodies = ['See https://docs.example.com/a', 'See https://docs.example.com@other.test/a']
    provider.play([[Call('send', {'to': 'team', 'body': body}) for body in bodies], '![a](https://other.test/a.png)'])
    agent = driver.agent(Policy(ToolGuardrail(guard), OutputGuardrail(guard)), tools=tools.all)
    outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, OutputBlocked)
    assert ([args['body'] for _, args in tools.calls], outcome.text) == (bodies[:1], '')


async def test_require_approval_when_its_predicate_holds(driver, provider, tools):
    guard = require_approval(lambda call: call.args['env'] == 'prod', reason='Touches production.')
    provider.play([Call('deploy', {'env': 'test'}), Call('deploy', {'env': 'prod'})])
    paused = await driver.run(driver.agent(Policy(ToolGuardrail(guard)), tools=tools.all), 'Hi')
    assert [(ask.args, ask.reason) for ask in paused.approvals] == [({'env': 'prod'}, 'Touches production.')]
    assert tools.calls == [('deploy', {'env': 'test'})]


async def test_max_calls_counts_calls_in_flight_per_tool_and_per_turn(driver, provider, tools):
    provider.play([LOOKUP, [LOOKUP, LOOKUP, SEND], LOOKUP, 'Done.', LOOKUP, 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail(max_calls(2))), tools=tools.all)
    first = await driver.run(agent, 'Hi')
    assert sorted(tools.names_called) == ['lookup', 'lookup', 'send']
    await driver.run(agent, 'Again.', after=first)
    assert tools.names_called.count('lookup') == 3


async def test_max_calls_counts_across_a_pause(driver, provider, tools):
    provider.play([SEND, SEND, SEND, 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail([max_calls(2), require_approval()])), tools=tools.all)
    outcome = await driver.run(agent, 'Hi')
    while outcome.approvals:
        outcome = await driver.run(agent, state=outcome.state, answers=answers(outcome))
    assert (outcome.output, tools.names_called) == ('Done.', ['send', 'send'])


async def test_an_output_retry_does_not_reset_max_calls(driver, provider, tools):
    provider.play([LOOKUP, 'A guess.', LOOKUP, 'Done.'])
    policy = Policy(ToolGuardrail(max_calls(1)), OutputGuardrail(when('guess', GuardrailResult.retry('Be sure.'))))
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert tools.names_called == ['lookup']


@pytest.mark.parametrize('result', ['Shipped.', ToolError('Not found.')], ids=['result', 'error'])
async def test_after_reading_in_this_turn(driver, provider, tools, result):
    tools.results = ['Sent.', result, 'Sent.']
    provider.play([SEND, LOOKUP, SEND, 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail(after_reading(['lookup']), tools=['send'])), tools=tools.all)
    paused = await driver.run(agent, 'Hi')
    assert (tools.names_called, [approval.tool for approval in paused.approvals]) == (['send', 'lookup'], ['send'])
    await driver.run(agent, state=paused.state, answers=answers(paused))
    assert tools.names_called == ['send', 'lookup', 'send']


@pytest.mark.parametrize('stored', [True, False], ids=['stored', 'passed on'])
async def test_after_reading_in_an_earlier_turn(driver, provider, tools, stored):
    driver.stored = stored
    provider.play([LOOKUP, 'Read.', SEND, 'I may not.', SEND, 'Sent.'])
    guardrail = ToolGuardrail(after_reading(['lookup'], then='block'), tools=['send'])
    agent = driver.agent(Policy(guardrail), tools=tools.all)
    await driver.run(agent, 'Send it.', after=await driver.run(agent, 'Read it.'))
    assert tools.names_called == ['lookup']
    await driver.run(agent, 'Another conversation.')
    assert tools.names_called == ['lookup', 'send']


@pytest.mark.parametrize('name', ['final_results', 'final_result'])
@pytest.mark.parametrize('same_turn', [True, False], ids=['this turn', 'earlier turn'])
async def test_after_reading_a_tool_that_is_named_like_an_output_tool(driver, provider, tools, name, same_turn):
    tools.lookup.__name__ = name
    read = Call(name, LOOKUP.args)
    provider.play([read, SEND, 'Done.', 'Fine.'] if same_turn else [read, 'Read.', SEND, 'Done.'])
    agent = driver.agent(Policy(ToolGuardrail(after_reading([name], then='block'), tools=['send'])), tools=tools.all)
    await driver.run(agent, 'Go on.', after=await driver.run(agent, 'Hi'))
    assert tools.names_called == ['lookup']
