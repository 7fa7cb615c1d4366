"""The `approve` verdict: the SDK's own pause, and what resuming it may and may not do."""

import asyncio

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import redact_personal_data
from tests.conformance.drivers import Approval
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, settle, until, when
from tests.conformance.variants import every_api, every_mode
from tests.provider import Call

ASK = GuardrailResult.approve('Touches production.')
REFUSE = GuardrailResult.block('Not that one.')
DEPLOY = Call('deploy', {'env': 'prod'}, 'call_a')


async def pause(driver, tools, *guardrails, step=DEPLOY):
    """The agent, and the outcome of its run up to the pause. The model's next answer is 'Done.'."""
    driver.provider.play([step, 'Done.'])
    agent = driver.agent(Policy(*guardrails), tools=tools.all)
    return agent, await driver.run(agent, 'Ship it.')


@every_mode
async def test_the_tool_runs_only_once_approved(driver, provider, tools):
    agent, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)))
    assert paused.approvals == [Approval('call_a', 'deploy', {'env': 'prod'}, 'Touches production.')]
    assert (paused.output, tools.calls, len(provider.requests)) == (None, [], 1)
    resumed = await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert (resumed.output, tools.calls) == ('Done.', [('deploy', {'env': 'prod'})])
    assert (provider.last.user_texts, provider.last.tool_results) == (['Ship it.'], ['Shipped.'])


@every_api
async def test_a_rejected_call_never_runs(driver, provider, tools):
    agent, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)))
    assert (await driver.run(agent, state=paused.state, answers={'call_a': False})).output == 'Done.'
    assert tools.calls == []


@every_api
async def test_the_person_sees_the_final_arguments(driver, provider, tools):
    call = Call('send', {'to': 'team', 'body': f'Ask {MARKER}'}, 'call_a')
    agent, paused = await pause(driver, tools, ToolGuardrail([Spy(ASK), redact_personal_data]), step=call)
    final = {'to': 'team', 'body': f'Ask {REDACTED}'}
    assert [approval.args for approval in paused.approvals] == [final]
    await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert tools.calls == [('send', final)]


async def test_a_replacement_is_not_applied_twice_on_resume(driver, tools):
    def next_order(call):
        return GuardrailResult.replace({'order': call.args['order'] + 1})

    call = Call('lookup', {'order': 7}, 'call_a')
    agent, paused = await pause(driver, tools, ToolGuardrail([next_order, Spy(ASK)]), step=call)
    await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert [approval.args for approval in paused.approvals] == [args for _, args in tools.calls] == [{'order': 8}]


async def test_a_later_block_wins(driver, provider, tools):
    _, outcome = await pause(driver, tools, ToolGuardrail([Spy(ASK), Spy(REFUSE)]))
    assert (outcome.approvals, outcome.output, tools.calls) == ([], 'Done.', [])
    assert 'Not that one.' in provider.last.tool_results[0]


async def test_a_block_on_resume_wins_over_the_approval(driver, provider, tools):
    frozen = False
    agent, paused = await pause(driver, tools, ToolGuardrail(lambda call: REFUSE if frozen else ASK))
    frozen = True
    await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert tools.calls == []
    assert 'Not that one.' in provider.last.tool_results[0]


async def test_edited_arguments_are_judged_and_used(driver, provider, tools):
    agent, paused = await pause(driver, tools, ToolGuardrail([Spy(ASK), when('vault', REFUSE)]))
    await driver.run(agent, state=paused.state, answers={'call_a': {'env': 'vault'}})
    assert tools.calls == []
    provider.play(['Done.'])
    await driver.run(agent, state=paused.state, answers={'call_a': {'env': 'test'}})
    assert tools.calls == [('deploy', {'env': 'test'})]


async def test_an_approval_covers_one_call(driver, provider, tools):
    agent, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)))
    provider.play([Call('deploy', {'env': 'prod'}, 'call_b')])
    again = await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert ([approval.call_id for approval in again.approvals], len(tools.calls)) == (['call_b'], 1)


async def test_calls_of_one_response_are_answered_apart(driver, provider, tools):
    step = [LOOKUP, DEPLOY, Call('deploy', {'env': 'prod-eu'}, 'call_b')]
    agent, paused = await pause(driver, tools, ToolGuardrail(when('prod', ASK)), step=step)
    assert sorted(approval.call_id for approval in paused.approvals) == ['call_a', 'call_b']
    await driver.run(agent, state=paused.state, answers={'call_a': False, 'call_b': True})
    assert tools.calls == [('lookup', {'order': 7}), ('deploy', {'env': 'prod-eu'})]


async def test_every_other_stage_holds_across_the_pause(driver, provider, tools):
    prompt, answer = Spy(), Spy()
    tools.results = [f'Told {MARKER}.']
    guardrails = InputGuardrail(prompt), ToolGuardrail(Spy(ASK), redact_personal_data), OutputGuardrail(answer)
    agent, paused = await pause(driver, tools, *guardrails)
    assert answer.seen == []
    await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert (prompt.seen, provider.last.tool_results, answer.seen) == (['Ship it.'], [f'Told {REDACTED}.'], ['Done.'])


async def test_a_result_from_before_the_pause_is_judged_once(driver, provider, tools):
    def frame(info):
        return GuardrailResult.replace(f'<{info.result}>')

    agent, paused = await pause(driver, tools, ToolGuardrail(when('prod', ASK), frame), step=[LOOKUP, DEPLOY])
    await driver.run(agent, state=paused.state, answers={'call_a': True})
    assert provider.last.tool_results == ['<Shipped.>', '<Shipped.>']


async def test_the_conversation_goes_on_after_a_resume(driver, provider, tools):
    agent, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)))
    resumed = await driver.run(agent, state=paused.state, answers={'call_a': True})
    provider.play(['Welcome.'])
    await driver.run(agent, 'Thanks.', after=resumed)
    assert (provider.last.user_texts, provider.last.tool_results) == (['Ship it.', 'Thanks.'], ['Shipped.'])


async def test_an_async_guard_may_await_a_person_in_process(driver, provider, tools):
    questions = []

    async def ask_a_person(call):
        questions.append(asyncio.get_running_loop().create_future())
        return await questions[-1]

    provider.play([DEPLOY, 'Done.'])
    task, outcome = driver.start(driver.agent(Policy(ToolGuardrail(ask_a_person)), tools=tools.all), 'Ship it.')
    await until(lambda: questions)
    await settle()
    assert tools.calls == []
    questions[0].set_result(True)
    await until(task.done)
    assert (outcome.output, tools.names_called, len(questions)) == ('Done.', ['deploy'], 1)


async def test_a_tool_that_was_hidden_during_the_pause_does_not_run(driver, tools):
    _, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)))
    stricter = driver.agent(Policy(ToolGuardrail(Spy(ASK), hidden=['deploy'])), tools=tools.all)
    await driver.attempt(stricter, state=paused.state, answers={'call_a': True})
    assert tools.calls == []


async def test_a_call_with_no_answer_does_not_run(driver, tools):
    step = [DEPLOY, Call('deploy', {'env': 'prod-eu'}, 'call_b')]
    agent, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)), step=step)
    await driver.attempt(agent, state=paused.state, answers={'call_a': True})
    assert ('deploy', {'env': 'prod-eu'}) not in tools.calls


async def test_an_approval_does_not_cover_a_later_call_with_the_same_id(driver, provider, tools):
    agent, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)))
    provider.play([Call('deploy', {'env': 'vault'}, 'call_a'), 'Done.'])
    await driver.attempt(agent, state=paused.state, answers={'call_a': True})
    assert tools.calls == [('deploy', {'env': 'prod'})]


async def test_a_parallel_guard_is_not_asked_again_on_resume(driver, tools):
    guard = Spy()
    agent, paused = await pause(driver, tools, InputGuardrail(guard, parallel=True), ToolGuardrail(Spy(ASK)))
    assert (await driver.run(agent, state=paused.state, answers={'call_a': True})).output == 'Done.'
    assert guard.seen == ['Ship it.']


async def test_an_approved_call_stays_in_history_when_the_answer_is_blocked(driver, provider, tools):
    agent, paused = await pause(driver, tools, ToolGuardrail(Spy(ASK)), OutputGuardrail(when('Done', REFUSE)))
    blocked = await driver.attempt(agent, state=paused.state, answers={'call_a': True})
    provider.play(['Yes.'])
    await driver.run(agent, 'Did it ship?', after=blocked)
    assert (provider.last.tool_results, 'Done.' in provider.last) == (['Shipped.'], False)
