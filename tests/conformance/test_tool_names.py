"""Patterns, exceptions, and names that miss their tool."""

import warnings

import pytest

from handrail import Policy, PolicyError, ToolGuardrail, UnknownToolWarning
from handrail_detectors import Pseudonymize, after_reading
from tests.conformance.support import LOOKUP, MARKER, Spy, assert_raised, stand_in_from
from tests.conformance.variants import sparingly
from tests.provider import Call

EACH_TOOL = [LOOKUP, Call('send', {'to': 'team', 'body': 'Hi'}), Call('deploy', {'env': 'prod'})]


@pytest.mark.parametrize(
    ('options', 'ran'),
    [
        ({'tools': ['*e*']}, ['lookup']),
        ({'except_tools': ['lookup']}, ['lookup']),
        ({'tools': ['*e*'], 'except_tools': ['s???']}, ['lookup', 'send']),
        ({'tools': ['*']}, []),
    ],
)
async def test_patterns_and_exceptions_choose_the_guarded_tools(driver, provider, tools, options, ran):
    provider.play([EACH_TOOL, 'Done.'])
    await driver.run(driver.agent(Policy(ToolGuardrail(Spy(False), **options)), tools=tools.all), 'Hi')
    assert sorted(tools.names_called) == ran


async def test_patterns_hide_reveal_and_watch(driver, provider, tools):
    def script(request):
        send = Call('send', {'to': stand_in_from(request), 'body': 'Hi'})
        return [send, LOOKUP, send, 'Done.'][len(request.tool_results)]

    provider.play(script)
    guardrail = ToolGuardrail(after_reading(['look*'], then='block'), hidden=['dep*'])
    await driver.run(driver.agent(Policy(guardrail, Pseudonymize(reveal_to=['se*'])), tools=tools.all), MARKER)
    assert tools.calls == [('send', {'to': MARKER, 'body': 'Hi'}), ('lookup', LOOKUP.args)]
    assert list(provider.last.tool_names) == ['lookup', 'send']


NAMING = {
    'tools': lambda name: ToolGuardrail(Spy(False), tools=[name]),
    'except_tools': lambda name: ToolGuardrail(Spy(), except_tools=[name]),
    'hidden': lambda name: ToolGuardrail(hidden=[name]),
    'reveal_to': lambda name: Pseudonymize(reveal_to=[name]),
    'after_reading': lambda name: ToolGuardrail(after_reading([name])),
}


@pytest.fixture
def prefixed(provider, tools):
    tools.deploy.__name__ = 'ops_run_deploy'
    provider.play([Call('ops_run_deploy', {'env': 'prod'}), 'Done.'])
    return tools.all


@pytest.mark.parametrize('option', NAMING)
async def test_a_near_miss_is_refused_before_any_request(driver, provider, prefixed, option):
    outcome = await driver.attempt(driver.agent(Policy(NAMING[option]('run_deploy')), tools=prefixed), 'Hi')
    assert_raised(outcome, PolicyError)
    assert all(word in str(outcome.error) for word in ("'run_deploy'", "'ops_run_deploy'", option))
    assert provider.requests == []


@sparingly
@pytest.mark.parametrize('name', ['OPS_RUN_DEPLOY', 'ops-run-deploy', 'opsRunDeploy', 'my.ops_run_deploy', 'run_*'])
async def test_kinds_of_near_miss(driver, prefixed, name):
    assert_raised(await driver.attempt(driver.agent(Policy(NAMING['tools'](name)), tools=prefixed), 'Hi'), PolicyError)


async def test_a_near_miss_is_refused_before_an_approved_call_runs(driver, provider, tools, prefixed):
    asking = ToolGuardrail(after_reading(['lookup']))
    provider.play([LOOKUP, Call('ops_run_deploy', {'env': 'prod'}, 'call_a'), 'Done.'])
    paused = await driver.run(driver.agent(Policy(asking), tools=prefixed), 'Hi')
    stricter = driver.agent(Policy(asking, NAMING['tools']('deploy')), tools=prefixed)
    assert_raised(await driver.attempt(stricter, state=paused.state, answers={'call_a': True}), PolicyError)
    assert tools.names_called == ['lookup']


@sparingly
@pytest.mark.parametrize(
    'guardrail',
    [
        ToolGuardrail(Spy(), tools=['ploy']),
        ToolGuardrail(Spy(), tools=['deploy', 'ops_run_deploy']),
        ToolGuardrail(Spy(), tools=['deploy'], shadow=True),
    ],
    ids=['another word', 'covered anyway', 'shadow'],
)
async def test_any_other_unknown_name_gives_a_warning(driver, prefixed, guardrail):
    with pytest.warns(UnknownToolWarning, match='ploy'):
        assert (await driver.run(driver.agent(Policy(guardrail), tools=prefixed), 'Hi')).output == 'Done.'


@sparingly
async def test_an_optional_tool_may_be_absent(driver, tools, prefixed):
    with warnings.catch_warnings(action='error', category=UnknownToolWarning):
        policy = Policy(NAMING['tools']('deploy'), optional_tools=['deploy'])
        await driver.run(driver.agent(policy, tools=prefixed), 'Hi')
    assert tools.names_called == ['deploy']
