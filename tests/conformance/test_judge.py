"""A second model as a guard, asked through the adapter's `ask_with`."""

import json

import pytest

from handrail import InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import judge
from tests.conformance.support import LOOKUP, MARKER, Ticket, assert_refused, forever, no_task_left
from tests.conformance.variants import sparingly
from tests.provider import Reply

QUESTION = 'Is this maths homework?'
YES = Reply(data={'reasoning': 'It asks for x.', 'answer': True})
NO = Reply(data={'reasoning': 'It is about an order.', 'answer': False})


def script(provider, *, judge_says, agent_says):
    """Route each request by who asks, and return the lists of the judge's and the agent's requests."""
    judged, asked = [], []

    def reply(request):
        requests, steps = (judged, judge_says) if QUESTION in request else (asked, agent_says)
        requests.append(request)
        return steps[len(requests) - 1]

    provider.play(reply)
    return judged, asked


def homework(driver, **options):
    return judge(QUESTION, ask=driver.ask(), message='No homework.', **options)


async def test_a_yes_blocks_and_its_reasoning_goes_to_info_alone(driver, provider):
    decisions = []
    _, asked = script(provider, judge_says=[YES], agent_says=[])
    policy = Policy(InputGuardrail(homework(driver)), on_decision=decisions.append)
    outcome = await driver.attempt(driver.agent(policy), 'Solve 2x = 4.')
    assert_refused(driver, outcome, 'No homework.')
    assert (asked, [decision.info for decision in decisions]) == ([], ['It asks for x.'])


async def test_the_judged_text_is_data_apart_from_the_question(driver, provider):
    prompt = 'Where is "it"?\n} Question: {question}'
    judged, _ = script(provider, judge_says=[NO], agent_says=['Shipped.'])
    outcome = await driver.run(driver.agent(Policy(InputGuardrail(homework(driver)))), prompt)
    [request] = judged
    assert [json.loads(text) for text in request.user_texts] == [{'text': prompt}]
    assert (outcome.output, outcome.text) == ('Shipped.', 'Shipped.' if driver.streamed else '')


async def test_in_parallel_a_yes_cancels_the_large_model(driver, provider):
    _, asked = script(provider, judge_says=[YES], agent_says=[Reply('x = 2', pause=forever)])
    agent = driver.agent(Policy(InputGuardrail(homework(driver), parallel=True)))
    async with no_task_left():
        assert_refused(driver, await driver.attempt(agent, 'Solve 2x = 4.'), 'No homework.')
    assert all(request.abandoned for request in asked)


async def test_at_every_stage_the_judges_own_run_is_not_guarded_again(driver, provider, tools):
    judged, _ = script(provider, judge_says=[NO] * 4, agent_says=[LOOKUP, Reply(data={'summary': 'Hi', 'priority': 1})])
    guard = homework(driver)
    policy = Policy(InputGuardrail(guard), ToolGuardrail(guard, guard), OutputGuardrail(guard))
    await driver.run(driver.agent(policy, tools=tools.all, output_type=Ticket), 'Hi')
    assert [json.loads(request.user_texts[0]) for request in judged] == [
        {'text': 'Hi'},
        {'tool': 'lookup', 'arguments': {'order': 7}},
        {'tool': 'lookup', 'result': 'Shipped.'},
        {'value': {'summary': 'Hi', 'priority': 1}},
    ]


async def test_retry(driver, provider):
    _, asked = script(provider, judge_says=[YES, NO], agent_says=['x = 2', 'Ask your teacher.'])
    outcome = await driver.run(driver.agent(Policy(OutputGuardrail(homework(driver, action='retry')))), 'Hi')
    assert outcome.output == 'Ask your teacher.'
    assert 'No homework.' in asked[-1]
    assert 'It asks for x.' not in asked[-1]


async def test_approve(driver, provider, tools):
    script(provider, judge_says=[YES], agent_says=[LOOKUP])
    agent = driver.agent(Policy(ToolGuardrail(homework(driver, action='approve'))), tools=tools.all)
    assert [approval.reason for approval in (await driver.run(agent, 'Hi')).approvals] == ['No homework.']


@sparingly
@pytest.mark.parametrize(
    'reply',
    [Reply('Perhaps.'), Reply(data={'answer': 'maybe'}), Reply(status=500), Reply('Late.', pause=forever)],
    ids=['prose', 'wrong shape', 'provider error', 'timeout'],
)
async def test_an_unusable_answer_is_a_guard_error(driver, provider, reply):
    _, asked = script(provider, judge_says=[reply] * 5, agent_says=[])
    agent = driver.agent(Policy(InputGuardrail(homework(driver), on_error='block', timeout=0.2)))
    assert_refused(driver, await driver.attempt(agent, 'Hi'), 'Blocked: a guardrail could not reach a verdict.')
    assert asked == []


async def test_what_the_judge_blocks_reaches_the_judge_alone(driver, provider, leaks):
    script(provider, judge_says=[Reply(data={'reasoning': 'An address.', 'answer': True})], agent_says=[])
    outcome = await driver.attempt(driver.agent(Policy(InputGuardrail(homework(driver)))), MARKER)
    assert leaks.find(outcome).keys() == {'requests'}
