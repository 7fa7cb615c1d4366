"""Read, edit and write back: a placeholder must not take the place of the value that it hides."""

import pytest

from handrail import GuardrailResult, InputGuardrail, Policy, ToolGuardrail, redactor
from handrail_detectors import each_text, personal_data, redact_personal_data
from tests.conformance.support import CLEANED, LOOKUP, REDACTED, TAINTED
from tests.provider import Call

WRITE_BACK = Call('send', {'to': 'team', 'body': CLEANED})
REDACTING = ToolGuardrail(result_guard=redact_personal_data)


@redactor
def hide_day(text):
    return GuardrailResult.replace(text.replace('today', '[day]')) if 'today' in text else True


def read_then_write_back(request):
    results = request.tool_results
    return [LOOKUP, results and Call('send', {'to': 'team', 'body': results[0]}), 'Done.'][len(results)]


@pytest.fixture(autouse=True)
def tainted_record(tools):
    tools.results = [f'{TAINTED} Any [day] will do.']


@pytest.mark.parametrize(
    'guard',
    [redact_personal_data, personal_data(placeholder='<{name}>'), each_text(hide_day)],
    ids=['built in', 'custom placeholder', 'own redactor'],
)
async def test_the_call_is_refused_and_the_model_told_how_to_go_on(driver, provider, tools, guard):
    provider.play(read_then_write_back)
    agent = driver.agent(Policy(ToolGuardrail(result_guard=guard, tools=['lookup'])), tools=tools.all)
    assert ((await driver.run(agent, 'Hi')).output, tools.names_called) == ('Done.', ['lookup'])
    assert 'Change only the parts that do not contain it' in provider.last.tool_results[1]


async def test_a_result_of_an_earlier_turn_counts_under_another_policy_object(driver, provider, tools):
    provider.play([LOOKUP, 'Read.', WRITE_BACK, 'I cannot.'])
    first = await driver.run(driver.agent(Policy(REDACTING), tools=tools.all), 'Read it.')
    await driver.run(driver.agent(Policy(REDACTING), tools=tools.all), 'Send it.', after=first)
    assert tools.names_called == ['lookup']


async def test_allow_placeholders_lifts_it_for_the_tools_named(driver, provider, tools):
    provider.play([LOOKUP, [WRITE_BACK, Call('deploy', {'env': REDACTED})], 'Done.'])
    policy = Policy(REDACTING, ToolGuardrail(tools=['send'], allow_placeholders=True))
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert tools.names_called == ['lookup', 'send']


async def test_one_that_no_result_brought_in_passes(driver, provider, tools):
    tools.results = ['Shipped.']
    provider.play([LOOKUP, WRITE_BACK, 'Done.'])
    await driver.run(driver.agent(Policy(REDACTING, InputGuardrail(redact_personal_data)), tools=tools.all), TAINTED)
    assert tools.names_called == ['lookup', 'send']


async def test_one_that_a_call_guard_puts_in_passes(driver, provider, tools):
    provider.play([LOOKUP, Call('send', {'to': 'team', 'body': TAINTED}), 'Done.'])
    policy = Policy(ToolGuardrail(redact_personal_data, redact_personal_data))
    await driver.run(driver.agent(policy, tools=tools.all), 'Hi')
    assert tools.calls[1] == ('send', WRITE_BACK.args)
