"""What `on_decision` is told, and what the end user is."""

import json

import pytest

from handrail import GuardrailResult, InputGuardrail, OutputBlocked, OutputGuardrail, Policy, ToolBlocked, ToolGuardrail
from handrail_detectors import JudgeAnswer, Pseudonymize, judge, redact_personal_data, require_approval
from tests.conformance.drivers import NeedsApproval
from tests.conformance.support import (
    LOOKUP,
    MARKER,
    TAINTED,
    TRACE_OF_MARKER,
    Spy,
    assert_raised,
    assert_refused,
    guardrail_at,
    stand_in_from,
)
from tests.conformance.variants import every_mode
from tests.provider import Call

DEPLOY = Call('deploy', {'env': 'prod'}, 'call_a')
ASKING = ToolGuardrail(require_approval(), name='changes', tools=['deploy'])


class Log(list):
    def __call__(self, decision):
        self.append(json.loads(json.dumps(decision.to_dict())))

    def show(self, *keys, having=None):
        return [tuple(record[key] for key in keys) for record in self if having is None or record[having]]


@pytest.fixture
def log():
    return Log()


@every_mode
@pytest.mark.parametrize(
    ('answer', 'last'),
    [
        (True, ('allow', 'approved', 'changes', 'require_approval')),
        (False, ('block', 'denied', 'changes', 'require_approval')),
    ],
)
async def test_a_pause_and_its_answer_join_up(driver, provider, tools, log, answer, last):
    provider.play([DEPLOY, 'Done.'])
    first, second = (driver.agent(Policy(ASKING, on_decision=log), tools=tools.all) for _ in range(2))
    paused = await driver.run(first, 'Hi', conversation_id='chat-1')
    await driver.run(second, state=paused.state, answers={'call_a': answer}, conversation_id='chat-1')
    asked = 'approve', None, 'changes', 'require_approval'
    assert log.show('action', 'approval', 'guardrail', 'guard') == [asked, last]
    [(run_id, *call)] = set(log.show('run_id', 'conversation_id', 'stage', 'tool', 'tool_call_id'))
    assert run_id and call == ['chat-1', 'tool_call', 'deploy', 'call_a']


@pytest.mark.parametrize('answer', [True, False])
async def test_an_answer_to_the_sdks_own_question_is_recorded(driver, provider, tools, log, answer):
    provider.play([DEPLOY, 'Done.'])
    agent = driver.agent(Policy(InputGuardrail(Spy()), on_decision=log), tools=[NeedsApproval(tools.deploy)])
    await driver.run(agent, state=(await driver.run(agent, 'Hi')).state, answers={'call_a': answer})
    assert log.show('stage', 'approval') == [('input', None), ('tool_call', 'approved' if answer else 'denied')]
    assert len(set(log.show('run_id'))) == 1


async def test_the_context_tells_who_answered(driver, provider, tools):
    answers = []
    policy = Policy(ASKING, on_decision=lambda ctx, decision: answers.append((decision.approval, ctx.deps)))
    provider.play([DEPLOY, 'Done.'])
    agent = driver.agent(policy, tools=tools.all)
    paused = await driver.run(agent, 'Hi', deps={'user': 'asker'})
    await driver.run(agent, state=paused.state, answers={'call_a': True}, deps={'user': 'approver'})
    assert answers == [(None, {'user': 'asker'}), ('approved', {'user': 'approver'})]


async def test_a_call_does_not_run_if_its_approval_cannot_be_recorded(driver, provider, tools):
    def full_disk(decision):
        if decision.approval:
            raise OSError

    provider.play([DEPLOY, 'Done.'])
    agent = driver.agent(Policy(ASKING, on_decision=full_disk), tools=tools.all)
    outcome = await driver.attempt(agent, state=(await driver.run(agent, 'Hi')).state, answers={'call_a': True})
    assert_raised(outcome, OSError)
    assert tools.calls == []


async def test_each_run_has_its_own_id(driver, provider, log):
    provider.play(['Hello.'] * 2)
    agent = driver.agent(Policy(InputGuardrail(Spy()), OutputGuardrail(Spy()), on_decision=log))
    await driver.run(agent, 'Again.', after=await driver.run(agent, 'Hi'))
    ids = log.show('run_id')
    assert ids[0] == ids[1] != ids[2] == ids[3]


@every_mode
async def test_findings_and_reveals_are_recorded_by_kind_and_without_values(driver, provider, tools, log):
    def script(request):
        stand_in = stand_in_from(request)
        return f'Sent to {stand_in}.' if request.tool_results else Call('send', {'to': stand_in, 'body': 'Hi'})

    def quotes(call):
        return GuardrailResult.allow(info=MARKER)

    provider.play(script)
    tools.results = ['Card 4111 1111 1111 1111.']
    guardrails = Pseudonymize(only=['email'], reveal_to=['send']), ToolGuardrail(quotes, redact_personal_data)
    outcome = await driver.run(driver.agent(Policy(*guardrails, on_decision=log), tools=tools.all), TAINTED)
    assert outcome.output == f'Sent to {MARKER}.'
    assert log.show('stage', 'found', having='found') == [('input', ['email']), ('tool_result', ['credit_card'])]
    revealed = [('tool_call', 'send', ['email']), ('output', None, ['email'])]
    assert log.show('stage', 'tool', 'revealed', having='revealed') == revealed
    assert not TRACE_OF_MARKER.search(str(log)) and 'standin' not in str(log)


@pytest.mark.parametrize('answer', [True, False])
async def test_a_reveal_is_recorded_only_if_the_tool_runs(driver, provider, tools, log, answer):
    provider.play(lambda r: 'Done.' if r.tool_results else Call('deploy', {'env': stand_in_from(r)}, 'call_a'))
    policy = Policy(Pseudonymize(reveal_to=['deploy']), on_decision=log)
    agent = driver.agent(policy, tools=[NeedsApproval(tools.deploy)])
    paused = await driver.run(agent, MARKER, conversation_id='chat-1')
    assert log.show('tool', having='revealed') == []
    await driver.run(agent, state=paused.state, answers={'call_a': answer}, conversation_id='chat-1')
    assert log.show('tool', having='revealed') == [('deploy',)] * answer


async def says_yes(prompt):
    return JudgeAnswer('It does.', True)


@pytest.mark.parametrize('message', [None, '지금은 답할 수 없습니다.'])
@pytest.mark.parametrize(
    'guard',
    [
        Spy(GuardrailResult.retry('Hide the threshold.')),
        judge('Does it name the threshold?', ask=says_yes, action='retry'),
    ],
    ids=['instruction', 'question'],
)
@pytest.mark.parametrize(('stage', 'error'), [('output', OutputBlocked), ('tool_call', ToolBlocked)])
async def test_spent_retries_tell_the_user_nothing_meant_for_the_model(driver, tools, stage, error, guard, message):
    driver.provider.play(['Fine.' if stage == 'output' else LOOKUP] * 2)
    agent = driver.agent(Policy(guardrail_at(stage, guard, max_retries=1, message=message)), tools=tools.all)
    outcome = await driver.attempt(agent, 'Hi')
    assert_raised(outcome, error)
    assert 'threshold' not in f'{outcome.error} {outcome.error.message} {outcome.error.decision.message}'
    assert outcome.error.message == message if message else 'no retries left' in outcome.error.message


async def test_a_guardrails_message_answers_a_blocked_prompt(driver):
    outcome = await driver.attempt(driver.agent(Policy(InputGuardrail(Spy(False), message='안 됩니다.'))), 'Hi')
    assert_refused(driver, outcome, '안 됩니다.')


@pytest.mark.parametrize('why', ['invalid edit', 'hidden since'])
async def test_an_approval_is_recorded_though_its_call_reaches_no_guard(driver, provider, tools, log, why):
    provider.play([DEPLOY, 'Done.'])
    paused = await driver.run(driver.agent(Policy(ASKING), tools=tools.all), 'Hi')
    later = Policy(ToolGuardrail(hidden=['deploy']) if why == 'hidden since' else ASKING, on_decision=log)
    answer = {'env': []} if why == 'invalid edit' else True
    await driver.attempt(driver.agent(later, tools=tools.all), state=paused.state, answers={'call_a': answer})
    assert (log.show('action', 'approval'), tools.calls) == ([('block', 'approved')], [])


async def test_a_call_of_a_hidden_tool_is_recorded_once(driver, provider, tools, log):
    provider.play([DEPLOY, 'I cannot.'])
    await driver.attempt(driver.agent(Policy(ToolGuardrail(hidden=['deploy']), on_decision=log), tools=tools.all), 'Hi')
    assert log.show('tool', 'tool_call_id', 'action', 'guard') == [('deploy', 'call_a', 'block', 'hidden')]
