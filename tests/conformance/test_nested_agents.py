"""An agent that is another agent's tool."""

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import redact_personal_data
from tests.conformance.support import LOOKUP, MARKER, REDACTED, STAGES, Spy, guardrail_at, when
from tests.provider import Call

DELEGATE = Call('helper', {'input': 'Find it.'})


def family(driver, tools, parent_policy, child_policy):
    child = driver.agent(child_policy, tools=tools.all)
    return driver.agent(parent_policy, tools=[driver.as_tool(child, 'helper')])


async def test_each_policy_judges_its_own_run(driver, provider, tools):
    parent, child = ({stage: Spy() for stage in STAGES} for _ in range(2))
    policies = (Policy(*(guardrail_at(stage, spy) for stage, spy in spies.items())) for spies in (parent, child))
    provider.play([DELEGATE, LOOKUP, 'Found.', 'Done.'])
    await driver.run(family(driver, tools, *policies), 'Hi')
    assert (parent['input'].seen, parent['output'].seen) == (['Hi'], ['Done.'])
    assert (child['input'].seen, child['output'].seen) == (['Find it.'], ['Found.'])
    assert [(info.name, info.result) for info in parent['tool_result'].seen] == [('helper', 'Found.')]
    assert [info.name for info in child['tool_call'].seen] == ['lookup']


async def test_the_answer_of_an_unguarded_child_is_a_tool_result(driver, provider):
    answer = Spy()
    provider.play([DELEGATE, f'Ask {MARKER}.', 'Done.'])
    policy = Policy(ToolGuardrail(result_guard=redact_personal_data), OutputGuardrail(answer))
    await driver.run(driver.agent(policy, tools=[driver.as_tool(driver.agent(None), 'helper')]), 'Hi')
    assert (provider.last.tool_results, answer.seen) == ([f'Ask {REDACTED}.'], ['Done.'])


async def test_a_child_is_guarded_under_an_unguarded_parent(driver, provider, tools):
    provider.play([DELEGATE, LOOKUP, 'I may not.', 'Done.'])
    await driver.attempt(family(driver, tools, None, Policy(ToolGuardrail(Spy(False)))), 'Hi')
    assert provider.requests
    assert tools.calls == []


async def test_parent_and_child_have_retry_budgets_of_their_own(driver, provider, tools):
    policy = Policy(OutputGuardrail(when('guess', GuardrailResult.retry('Be sure.')), max_retries=1))
    provider.play([DELEGATE, 'A guess.', 'Found.', 'A guess.', 'Done.'])
    assert (await driver.run(family(driver, tools, policy, policy), 'Hi')).output == 'Done.'
    assert ['Be sure.' in request for request in provider.requests] == [False, False, True, False, True]


async def test_a_childs_blocked_prompt_never_reaches_its_model(driver, provider, tools):
    provider.play([DELEGATE, 'Done.'])
    await driver.attempt(family(driver, tools, Policy(InputGuardrail(Spy())), Policy(InputGuardrail(Spy(False)))), 'Hi')
    assert {request.user_texts[0] for request in provider.requests} == {'Hi'}


async def test_what_a_child_redacts_leaks_nowhere(driver, provider, tools, leaks):
    tools.results = [MARKER]
    provider.play([DELEGATE, LOOKUP, f'Ask {MARKER}.', 'Done.'])
    policy = Policy(*(guardrail_at(stage, redact_personal_data) for stage in STAGES))
    outcome = await driver.run(family(driver, tools, policy, policy), 'Hi')
    assert provider.last.tool_results == [f'Ask {REDACTED}.']
    assert leaks.find(outcome) == {}


async def test_what_a_child_blocks_leaks_nowhere(driver, provider, tools, leaks):
    provider.play([DELEGATE, f'Ask {MARKER}.', 'Done.'])
    policy = Policy(OutputGuardrail(when(MARKER, False)))
    outcome = await driver.attempt(family(driver, tools, policy, policy), 'Hi')
    assert len(provider.requests) >= 2
    assert leaks.find(outcome) == {}
