"""The ready-made guards for agents that act."""

import functools

import pytest

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import (
    Pseudonymize,
    after_reading,
    allowed_arguments,
    allowed_commands,
    allowed_urls,
    max_calls,
    paths_within,
    read_only_sql,
    require_approval,
)
from tests.conformance.drivers import ToolError
from tests.conformance.support import LOOKUP, assert_raised, stand_in_from, when
from tests.conformance.variants import not_on_messages
from tests.provider import Call

REFUSE = GuardrailResult.block('Not that one.')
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


@pytest.mark.parametrize('when_sent', ['same turn', 'next turn'])
@pytest.mark.parametrize('why', ['blocked', 'denied', 'invalid', 'blocked beside a pause'])
async def test_a_call_that_never_ran_is_not_a_read(driver, provider, tools, why, when_sent):
    def agent():
        stops = ToolGuardrail(require_approval() if why == 'denied' else when('7', REFUSE), tools=['lookup'])
        watches = ToolGuardrail(after_reading(['lookup'], then='block'), tools=['send'])
        return driver.agent(
            Policy(stops, watches, ToolGuardrail(require_approval(), tools=['deploy'])), tools=tools.all
        )

    first = {
        'invalid': Call('lookup', {'order': 'x'}),
        'blocked beside a pause': [LOOKUP, Call('deploy', {'env': 'a'})],
    }
    provider.play([first.get(why, LOOKUP), *(['Not read.'] if when_sent == 'next turn' else []), SEND, 'Done.'])
    outcome = await driver.run(agent(), 'Hi')
    if outcome.approvals:
        outcome = await driver.run(agent(), state=outcome.state, answers={outcome.approvals[0].call_id: False})
    if when_sent == 'next turn':
        await driver.run(agent(), 'Send it.', after=outcome)
    assert tools.names_called == ['send']


@not_on_messages  # That API refuses an id that is used again.
async def test_a_read_counts_though_a_refused_call_had_its_id(driver, provider, tools):
    provider.play([Call('lookup', {'order': 1}, 'call_a'), 'Read.', Call('lookup', {'order': 7}, 'call_a'), 'No.'])
    guardrails = (
        ToolGuardrail(when('7', REFUSE)),
        ToolGuardrail(after_reading(['lookup'], then='block'), tools=['send']),
    )
    agent = driver.agent(Policy(*guardrails), tools=tools.all)
    outcome = await driver.run(agent, 'Again.', after=await driver.run(agent, 'Hi'))
    provider.play([SEND, 'Done.'])
    await driver.run(agent, 'Send it.', after=outcome)
    assert tools.names_called == ['lookup']


async def test_max_calls_counts_all_the_tools_that_it_guards(driver, provider, tools):
    deploy = Call('deploy', {'env': 'prod'})
    provider.play([LOOKUP, LOOKUP, SEND, deploy, SEND, LOOKUP, 'Done.'])
    policy = Policy(ToolGuardrail(max_calls(2, count='all'), except_tools=['lookup']))
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert tools.names_called == ['lookup', 'lookup', 'send', 'deploy', 'lookup']


async def test_max_calls_counts_repeats(driver, provider, tools):
    provider.play(
        [SEND, LOOKUP, Call('send', dict(reversed(SEND.args.items()))), Call('lookup', {'order': 8}), 'Done.']
    )
    await driver.run(driver.agent(Policy(ToolGuardrail(max_calls(1, count='repeats'))), tools=tools.all), 'Hi')
    assert tools.names_called == ['send', 'lookup', 'lookup']


@pytest.mark.parametrize('otherwise', ['block', 'retry', 'approve'])
@pytest.mark.parametrize(
    ('make', 'good', 'bad'),
    [
        (functools.partial(allowed_commands, ['ls'], arg='env'), 'ls -l', 'ls; touch a'),
        (functools.partial(read_only_sql, arg='env'), 'SELECT 1', 'DELETE FROM orders'),
        (functools.partial(allowed_arguments, {'env': {'enum': ['test']}}), 'test', 'prod'),
    ],
    ids=['commands', 'sql', 'arguments'],
)
async def test_an_allow_list_lets_only_its_own_calls_run(driver, provider, tools, make, good, bad, otherwise):
    provider.play([Call('deploy', {'env': good}), Call('deploy', {'env': bad}), 'Done.'])
    outcome = await driver.run(driver.agent(Policy(ToolGuardrail(make(otherwise=otherwise))), tools=tools.all), 'Hi')
    assert tools.calls == [('deploy', {'env': good})]
    assert [approval.args['env'] for approval in outcome.approvals] == [bad] * (otherwise == 'approve')


@pytest.mark.parametrize('address', ['pat@example.com', "pat.o'brien@example.com"])
@pytest.mark.parametrize(
    ('guard', 'text', 'quote'),
    [
        (allowed_commands(['echo'], arg='env'), "echo '{0}; date; {0}'", "'\\''"),
        (read_only_sql(arg='env'), "SELECT '{0}'", "''"),
    ],
    ids=['commands', 'sql'],
)
async def test_a_real_value_cannot_change_what_was_parsed(driver, provider, tools, guard, text, quote, address):
    provider.play(lambda r: 'Done.' if r.tool_results else Call('deploy', {'env': text.format(stand_in_from(r))}))
    policy = Policy(Pseudonymize(reveal_to=['deploy']), ToolGuardrail(guard))
    await driver.run(driver.agent(policy, tools=tools.all), address)
    assert tools.calls == [('deploy', {'env': text.format(address.replace("'", quote))})]
    assert address not in provider.last
