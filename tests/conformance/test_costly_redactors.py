"""A redactor reads each text of a conversation once, unless its verdict may depend on more than the text."""

from collections import Counter
from contextvars import ContextVar

import pytest

from handrail import GuardrailResult, InputGuardrail, ModelText, Policy, UserText, redactor
from handrail.calls import payload_of
from tests.conformance.support import LOOKUP, guardrail_at
from tests.provider import Call

TURNS = 5
EARLIER = [UserText('About Bluebird.'), ModelText('Noted.')]


def hide(word, text):
    return GuardrailResult.replace(text.replace(word, '[project]')) if word in text else True


@pytest.mark.parametrize('topic', ['the weather', 'Bluebird'], ids=['clean', 'redacted'])
async def test_each_text_is_read_once_over_many_turns(driver, provider, tools, topic):
    read = Counter()

    @redactor
    def costly(value):
        read[payload_of(value)] += 1
        return hide('Bluebird', payload_of(value))

    policy = Policy(*(guardrail_at(stage, costly) for stage in ('input', 'tool_result', 'output')))
    agent, outcome, texts = driver.agent(policy, tools=tools.all), None, []
    for turn in range(TURNS):
        prompt, result, answer = (f'{kind} {turn} on {topic}.' for kind in ('Prompt', 'Result', 'Answer'))
        texts += [prompt, result, answer]
        tools.results = [result]
        provider.play([LOOKUP, answer])
        outcome = await driver.run(agent, prompt, after=outcome, conversation_id='chat-1')
    assert read.keys() >= set(texts)
    assert {text: count for text, count in read.items() if count > 1} == {}
    assert b'Bluebird' not in provider.sent


async def test_a_text_that_was_changed_is_changed_each_time_it_is_handed_in(driver, provider):
    agent = driver.agent(Policy(InputGuardrail(redactor(lambda text: hide('Bluebird', text)))))
    provider.play(['One.', 'Two.'])
    for _ in range(2):
        await driver.run(agent, 'More on Bluebird.', history=EARLIER, conversation_id='chat-1')
        assert provider.last.user_texts == ['About [project].', 'More on [project].']


async def test_a_text_that_one_stage_found_clean_is_still_read_by_another(driver, provider, tools):
    lenient, strict = redactor(lambda text: True), redactor(lambda info: hide('Bluebird', info.result))
    agent = driver.agent(Policy(InputGuardrail(lenient), guardrail_at('tool_result', strict)), tools=tools.all)
    tools.results = ['Bluebird']
    provider.play([LOOKUP, 'Done.'])
    await driver.run(agent, 'Bluebird', conversation_id='chat-1')
    assert (provider.last.user_texts, provider.last.tool_results) == (['Bluebird'], ['[project]'])


async def test_a_result_that_is_clean_from_one_tool_is_still_read_from_another(driver, provider, tools):
    @redactor
    def only_in_orders(info):
        return info.name != 'lookup' or hide('Bluebird', info.result)

    tools.results = ['Bluebird']
    provider.play([Call('deploy', {'env': 'test'}), LOOKUP, 'Done.'])
    agent = driver.agent(Policy(guardrail_at('tool_result', only_in_orders)), tools=tools.all)
    await driver.run(agent, 'Hi', conversation_id='chat-1')
    assert provider.last.tool_results == ['Bluebird', '[project]']


async def test_a_redactor_that_takes_the_context_is_asked_again(driver, provider):
    agent = driver.agent(Policy(InputGuardrail(redactor(lambda ctx, text: hide(ctx.deps, text)))))
    provider.play(['Noted.', 'Welcome.'])
    first = await driver.run(agent, 'About Bluebird.', deps='Redwing', conversation_id='chat-1')
    await driver.run(agent, 'Thanks.', after=first, deps='Bluebird', conversation_id='chat-1')
    assert [request.user_texts[0] for request in provider.requests] == ['About Bluebird.', 'About [project].']


@pytest.mark.parametrize('names', [('chat-1', 'chat-2'), (None, None)], ids=['named', 'unnamed'])
async def test_what_was_clean_for_one_tenant_is_read_again_for_another(driver, provider, names):
    """The redactor takes no context, and still depends on the tenant."""
    codename = ContextVar('codename')
    agent = driver.agent(Policy(InputGuardrail(redactor(lambda text: hide(codename.get(), text)))))
    provider.play(['One.', 'Two.'])
    for word, conversation_id in zip(('Redwing', 'Bluebird'), names, strict=True):
        codename.set(word)
        await driver.run(agent, 'More on Bluebird.', history=EARLIER, conversation_id=conversation_id)
    assert provider.requests[0].user_texts == ['About Bluebird.', 'More on Bluebird.']
    assert provider.requests[1].user_texts == ['About [project].', 'More on [project].']
