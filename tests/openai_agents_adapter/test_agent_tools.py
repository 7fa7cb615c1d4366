"""Agents as tools."""

import pytest
from agents import OpenAIProvider, RunConfig, Runner, RunState, SQLiteSession
from agents.testing import ScriptedModel, assistant_message
from pydantic import BaseModel

from handrail import GuardrailResult, InputGuardrail, OutputBlocked, OutputGuardrail, Policy, PolicyError, ToolGuardrail
from handrail_detectors import Pseudonymize, after_reading, max_calls, redact_personal_data
from handrail_openai_agents import approval_request, protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, stand_in_from, when
from tests.openai_agents_adapter.support import ASK, DEPLOY, shows_marker
from tests.provider import Call

pytestmark = pytest.mark.filterwarnings('error::handrail.UnknownToolWarning')

DELEGATE = Call('helper', {'input': 'Find it.'}, 'call_outer')


class Order(BaseModel):
    number: int


def family(sdk, policy, child_tools=(), parent_tools=(), **options):
    child = protect(sdk.agent('child', tools=child_tools), policy)
    return protect(sdk.agent('parent', tools=[child.as_tool('helper', 'Ask.', **options), *parent_tools]), policy)


def test_an_unprotected_child_is_refused_only_if_its_tools_would_escape_the_policy(plain, tools):
    def parent_of(child):
        return plain.agent('parent', tools=[child.as_tool('helper', 'Ask.'), tools.deploy])

    child = plain.agent('child', tools=[tools.lookup])
    protect(parent_of(plain.agent('child')), Policy(ToolGuardrail(Spy())))
    protect(parent_of(child), Policy(ToolGuardrail(Spy(), tools=['deploy']), OutputGuardrail(Spy())))
    for guardrail in ToolGuardrail(Spy()), ToolGuardrail(hidden=['lookup']), Pseudonymize():
        for agent in child, parent_of(child), plain.agent('router', handoffs=[child]):
            with pytest.raises(PolicyError, match=r'protect\(agent, policy\)\.as_tool'):
                protect(parent_of(agent), Policy(guardrail))


@pytest.mark.parametrize('is_protected', [True, False])
async def test_output_guards_follow_the_agent_and_not_the_inherited_provider(sdk, provider, is_protected):
    answer = Spy()
    policy, child = Policy(OutputGuardrail(answer)), sdk.agent('child', model='small')
    tool = (protect(child, policy) if is_protected else child).as_tool('helper', 'Ask.')
    provider.play([DELEGATE, 'Found.', 'Done.'])
    config = RunConfig(model_provider=OpenAIProvider(openai_client=provider.client()))
    await sdk.run(protect(sdk.agent('parent', model='large', tools=[tool]), policy), run_config=config)
    assert answer.seen == (['Found.', 'Done.'] if is_protected else ['Done.'])


async def test_a_child_with_its_own_configuration_session_and_stream(sdk, provider, spans):
    events, session = [], SQLiteSession('child')
    await session.add_items([{'role': 'user', 'content': MARKER}, {'role': 'assistant', 'content': 'Noted.'}])
    policy = Policy(InputGuardrail(redact_personal_data), OutputGuardrail(redact_personal_data))
    agent = family(sdk, policy, run_config={'model': sdk.model}, session=session, on_stream=events.append)
    provider.play([DELEGATE, f'Ask {MARKER}.', 'Done.'])
    await sdk.run(agent)
    assert provider.last.tool_results == [f'Ask {REDACTED}.']
    assert events
    assert not shows_marker(provider.sent, events, spans.texts, (await session.get_items())[1:])


@pytest.mark.parametrize('options', [{}, {'include_input_schema': True}, {'input_builder': lambda _: 'Built.'}])
async def test_structured_input_reaches_the_child_as_without_a_policy(plain, provider, options):
    provider.play([Call('helper', {'number': 7}), 'Found.', 'Done.'] * 2)
    prompt = Spy()
    await plain.run(family(plain, Policy(InputGuardrail(prompt)), parameters=Order, **options))
    tool = plain.agent('child').as_tool('helper', 'Ask.', parameters=Order, **options)
    await plain.run(plain.agent('parent', tools=[tool]), runner=Runner)
    assert provider.requests[1].user_texts == provider.requests[4].user_texts == prompt.seen[1:]


async def test_a_childs_crashed_guard_is_not_turned_into_a_tool_error(sdk, provider):
    provider.play([DELEGATE, 'Found.', 'Done.'])
    with pytest.raises(ZeroDivisionError):
        await sdk.run(family(sdk, Policy(OutputGuardrail(when('Found', ZeroDivisionError)))))
    assert len(provider.requests) == 2


async def test_a_childs_block_follows_the_tools_failure_policy(sdk, provider):
    policy = Policy(OutputGuardrail(when('Found', False)))
    provider.play([DELEGATE, 'Found.', 'Done.'] * 2)
    assert (await sdk.run(family(sdk, policy))).final_output == 'Done.'
    with pytest.raises(OutputBlocked):
        await sdk.run(family(sdk, policy, failure_error_function=None))


async def test_a_childs_approval_survives_json_with_its_history(sdk, provider, tools):
    results = Spy()
    to_test = when('prod', GuardrailResult.replace({'env': 'test'}))
    guardrails = ToolGuardrail([max_calls(1), to_test, Spy(ASK)], tools=['deploy']), ToolGuardrail(None, results)
    agent = family(sdk, Policy(*guardrails), tools.all)
    provider.play([DELEGATE, DEPLOY, Call('deploy', {'env': 'prod'}), 'Deployed.', 'Done.'])
    paused = await sdk.run(agent)
    loaded = await RunState.from_string(agent, paused.to_state().to_string())
    for item in *paused.interruptions, *loaded.get_interruptions():
        assert (approval_request(item).args, approval_request(item).reason) == ({'env': 'test'}, ASK.message)
    assert (await sdk.resume(agent, paused)).final_output == 'Done.'
    assert tools.calls == [('deploy', {'env': 'test'})]
    assert [info.result for info in results.seen] == ['Shipped.', 'Deployed.']


async def test_changed_arguments_are_shown_under_the_stock_runner_too(plain, provider, tools):
    policy = Policy(ToolGuardrail([Spy(GuardrailResult.replace({'env': 'test'})), Spy(ASK)]))
    tool = protect(plain.agent('child', tools=tools.all), policy).as_tool('helper', 'Ask.')
    provider.play([DELEGATE, DEPLOY, 'Deployed.', 'Done.'])
    parent = plain.agent('parent', tools=[tool])
    paused = await plain.run(parent, runner=Runner)
    loaded = await RunState.from_string(parent, paused.to_state().to_string())
    for item in *paused.interruptions, *loaded.get_interruptions():
        assert approval_request(item).args == {'env': 'test'}
    assert paused.interruptions[0].arguments == '{"env": "test"}'
    await plain.resume(parent, paused, runner=Runner)
    assert tools.calls == [('deploy', {'env': 'test'})]


async def test_a_childs_spent_retries_stay_spent_after_its_pause(sdk, provider, tools):
    again = OutputGuardrail(when('guess', GuardrailResult.retry('Be sure.')), max_retries=1)
    agent = family(sdk, Policy(again, ToolGuardrail(Spy(ASK))), tools.all, failure_error_function=None)
    provider.play([DELEGATE, 'A guess.', DEPLOY, 'Another guess.'])
    paused = await sdk.resume(agent, await sdk.run(agent))  # The first pause is for the child itself.
    with pytest.raises(OutputBlocked, match='no retries left'):
        await sdk.resume(agent, paused)
    assert tools.names_called == ['deploy']


async def test_a_childs_configuration_can_be_changed_later(plain, provider):
    config = RunConfig()
    agent = family(plain, Policy(OutputGuardrail(redact_personal_data)), run_config=config)
    config.model = ScriptedModel([[assistant_message(MARKER)]])
    provider.play([DELEGATE, 'Done.'])
    await plain.run(agent)
    assert provider.last.tool_results == [REDACTED]


async def test_what_the_parent_has_read_counts_in_the_child(plain, provider, tools):
    policy = Policy(ToolGuardrail(after_reading(['lookup'], then='block'), tools=['deploy']))
    provider.play([LOOKUP, DELEGATE, DEPLOY, 'I may not.', 'Done.'])
    await plain.run(family(plain, policy, [tools.deploy], [tools.lookup]))
    assert tools.names_called == ['lookup']


async def test_parent_and_child_share_stand_ins_and_only_the_caller_gets_real_values(sdk, provider, tools):
    def model(request):
        stand_in = stand_in_from(request)
        if request.tool_results:
            return f'Told {stand_in}.'
        if 'helper' in request.tool_names:
            return Call('helper', {'input': stand_in})
        return Call('send', {'to': stand_in, 'body': 'Hi'})

    provider.play(model)
    result = await sdk.run(family(sdk, Policy(Pseudonymize(reveal_to=['send'])), [tools.send]), MARKER)
    assert (result.final_output, tools.calls[0][1]['to']) == (f'Told {MARKER}.', MARKER)
    assert not shows_marker(provider.sent)


async def test_calls_with_one_id_in_parent_and_child_each_show_their_own_arguments(sdk, provider, tools):
    policy = Policy(ToolGuardrail([when('prod', GuardrailResult.replace({'env': 'test'})), Spy(ASK)], tools=['deploy']))
    provider.play([[DELEGATE, DEPLOY], Call('deploy', {'env': 'eu'}, DEPLOY.id), 'Deployed.', 'Done.'])
    agent = family(sdk, policy, [tools.deploy], [tools.deploy])
    paused = await sdk.run(agent)
    shown = {item.agent.name: approval_request(item).args['env'] for item in paused.interruptions}
    assert shown == {'parent': 'test', 'child': 'eu'}


@pytest.mark.parametrize('is_nested', [False, True])
async def test_a_changed_call_can_be_approved_as_the_result_lists_it(sdk, provider, tools, is_nested):
    policy = Policy(ToolGuardrail([Spy(GuardrailResult.replace({'env': 'test'})), Spy(ASK)], tools=['deploy']))
    agent = family(sdk, policy, tools.all, tools.all)
    provider.play([DELEGATE, DEPLOY, 'Deployed.', 'Done.'] if is_nested else [DEPLOY, 'Done.'])
    paused = await sdk.run(agent)
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    assert ((await sdk.run(agent, state)).final_output, tools.calls) == ('Done.', [('deploy', {'env': 'test'})])


@pytest.mark.parametrize(
    ('options', 'arguments', 'expected'),
    [
        ({}, {'input': 'Find it.'}, None),
        ({'parameters': Order}, {'number': 7}, {'number': 7}),
        ({'input_builder': lambda given: 'Find it.'}, {'input': 'Hi'}, {'input': 'Hi'}),
    ],
)
async def test_a_child_has_tool_input_only_where_the_sdk_sets_it(sdk, provider, options, arguments, expected):
    seen = []
    child = sdk.agent('child', instructions=lambda context, _: seen.append(context.tool_input) or 'Help.')
    policy = Policy(InputGuardrail(prompts := Spy()))
    parent = sdk.agent('parent', tools=[protect(child, policy).as_tool('helper', 'Ask.', **options)])
    provider.play([Call('helper', arguments), 'Found.', 'Done.'])
    await sdk.run(protect(parent, policy))
    assert (seen, len(prompts.seen)) == ([expected], 2)
