import copy
import warnings

import pytest
from agents import Handoff, RunConfig, SQLiteSession, handoff
from agents.extensions.handoff_filters import remove_all_tools
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic import BaseModel

from handrail import InputGuardrail, OutputGuardrail, Policy, PolicyError, ToolGuardrail, UnknownToolWarning
from handrail_detectors import after_reading, redact_personal_data
from handrail_openai_agents import protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, Ticket, when
from tests.openai_agents_adapter.support import ASK, DEPLOY, REFUSE
from tests.provider import Call, Reply

TO_BILLING, TO_TRIAGE = Call('transfer_to_billing'), Call('transfer_to_triage')


class Reason(BaseModel):
    why: str


@pytest.mark.parametrize('link', [lambda agent: agent, handoff], ids=['agent', 'handoff()'])
async def test_each_stage_applies_to_its_agent_round_a_cycle(sdk, provider, tools, link):
    triage, billing = sdk.agent('triage'), sdk.agent('billing', tools=tools.all)
    triage.handoffs, billing.handoffs = [link(billing)], [link(triage)]
    prompt, answer = Spy(), Spy()
    policy = Policy(InputGuardrail(prompt), ToolGuardrail(result_guard=redact_personal_data), OutputGuardrail(answer))
    tools.results = [MARKER]
    provider.play([TO_BILLING, TO_TRIAGE, TO_BILLING, LOOKUP, 'Done.', 'Welcome.'])
    result = await sdk.run(protect(triage, policy, agents=[billing]))
    assert (prompt.seen, provider.last.tool_results[-1], answer.seen) == (['Hi'], REDACTED, ['Done.'])
    await sdk.run(result.last_agent, 'Thanks.')
    assert (result.last_agent.name, prompt.seen) == ('billing', ['Hi', 'Thanks.'])


async def test_the_answer_has_the_type_of_the_agent_that_gives_it(sdk, provider):
    triage = sdk.agent('triage', handoffs=[sdk.agent('billing', output_type=Ticket)])
    provider.play([TO_BILLING, Reply(data={'summary': MARKER, 'priority': 1})])
    result = await sdk.run(protect(triage, Policy(OutputGuardrail(redact_personal_data))))
    assert result.final_output == Ticket(summary=REDACTED, priority=1)


async def test_a_handoff_object_keeps_its_options(plain, provider, tools):
    reasons, billing = [], plain.agent('billing')
    link = handoff(
        billing,
        tool_name_override='escalate',
        input_type=Reason,
        on_handoff=lambda context, reason: reasons.append(reason.why),
        input_filter=remove_all_tools,
    )
    provider.play([LOOKUP, Call('escalate', {'why': 'Refund.'}), 'Done.'])
    triage = plain.agent('triage', tools=tools.all, handoffs=[link])
    await plain.run(protect(triage, Policy(ToolGuardrail(Spy())), agents=[billing]))
    assert (reasons, provider.last.tool_results) == (['Refund.'], [])


async def test_a_state_resumed_after_a_handoff_object_binds_to_the_guarded_copy(sdk, provider, tools):
    billing = sdk.agent('billing', tools=tools.all)
    policy = Policy(ToolGuardrail(Spy(ASK, REFUSE)))
    agent = protect(sdk.agent('triage', handoffs=[handoff(billing)]), policy, agents=[billing])
    provider.play([TO_BILLING, DEPLOY, 'Done.'])
    await sdk.resume(agent, await sdk.run(agent))
    assert (tools.calls, provider.last.tool_results[-1]) == ([], 'Not that.')


@pytest.mark.parametrize('name', ['triage', 'billing'], ids=['same name', 'other name'])
async def test_the_target_of_a_handoff_object_need_not_be_listed(sdk, provider, tools, name):
    link = handoff(sdk.agent(name, tools=tools.all), tool_name_override='transfer_to_billing')
    agent = protect(sdk.agent('triage', handoffs=[link]), Policy(ToolGuardrail(Spy(ASK, REFUSE))))
    provider.play([TO_BILLING, DEPLOY, 'Done.'])
    await sdk.resume(agent, await sdk.run(agent))
    assert (tools.calls, provider.last.tool_results[-1]) == ([], 'Not that.')


async def test_a_handoff_added_after_protect_is_protected_too(sdk, provider):
    triage = sdk.agent('triage', handoffs=[sdk.agent('billing')])
    agent = protect(triage, Policy(OutputGuardrail(redact_personal_data)))
    agent.handoffs[0].handoffs.append(sdk.agent('refunds'))
    provider.play([TO_BILLING, Call('transfer_to_refunds'), MARKER])
    assert ((await sdk.run(agent)).final_output, triage.handoffs[0].handoffs) == (REDACTED, [])


def choosing(agent):
    async def choose(context, arguments):
        return agent

    return Handoff('transfer_to_billing', 'Go.', {}, choose, 'billing')


async def test_the_target_that_a_handoff_chooses_is_protected(sdk, provider):
    triage = sdk.agent('triage', handoffs=[choosing(sdk.agent('refunds'))])
    provider.play([TO_BILLING, MARKER])
    assert (await sdk.run(protect(triage, Policy(OutputGuardrail(redact_personal_data))))).final_output == REDACTED


async def test_a_run_resumes_at_the_listed_target_of_a_hand_built_handoff(sdk, provider, tools):
    billing = sdk.agent('billing', tools=tools.all)
    triage = sdk.agent('triage', handoffs=[choosing(billing)])
    agent = protect(triage, Policy(ToolGuardrail(Spy(ASK))), agents=[billing])
    provider.play([TO_BILLING, DEPLOY, 'Done.'])
    assert ((await sdk.resume(agent, await sdk.run(agent))).final_output, tools.names_called) == ('Done.', ['deploy'])


async def test_a_handoff_can_be_hidden_but_not_guarded(plain, provider):
    triage = plain.agent('triage', handoffs=[plain.agent('billing'), plain.agent('refunds')])
    with pytest.raises(PolicyError, match='transfer_to_billing'):
        protect(triage, Policy(ToolGuardrail(Spy(), tools=['transfer_to_billing'])))
    provider.play(['Hello.'])
    with warnings.catch_warnings(action='error'):
        await plain.run(protect(triage, Policy(ToolGuardrail(hidden=['transfer_to_billing']))))
    assert provider.last.tool_names == ['transfer_to_refunds']


@pytest.mark.parametrize(
    'config', [RunConfig(nest_handoff_history=True), RunConfig(handoff_input_filter=remove_all_tools)]
)
async def test_a_handoff_that_rewrites_history_does_not_clear_what_was_read(plain, provider, tools, config):
    triage = plain.agent('triage', tools=[tools.lookup], handoffs=[plain.agent('billing', tools=tools.all)])
    reading = ToolGuardrail(after_reading(['lookup'], then='block'), tools=['send'])
    agent, session = protect(triage, Policy(reading, ToolGuardrail(when('prod', ASK)))), SQLiteSession('chat')
    send = Call('send', {'to': 'all', 'body': 'Hi'})
    provider.play([LOOKUP, 'Read.', TO_BILLING, send, DEPLOY, send, 'Done.'])
    options = {'session': session, 'run_config': config}
    with warnings.catch_warnings(action='ignore'):  # The first turn never offers `send`.
        await plain.run(agent, **options)
    await plain.resume(agent, await plain.run(agent, 'Go on.', **options), **options)
    assert tools.names_called == ['lookup', 'deploy']


async def test_a_hidden_handoff_added_after_protect_is_hidden(plain, provider):
    agent = protect(plain.agent('triage'), Policy(ToolGuardrail(hidden=['transfer_to_billing'])))
    agent.handoffs.append(plain.agent('billing'))
    provider.play(['Hello.'])
    await plain.run(agent)
    assert provider.last.tool_names == []


async def test_a_deep_copy_still_hands_off_to_a_protected_agent(plain):
    billing = plain.agent('billing', model=ScriptedModel([[assistant_message(MARKER)]]))
    model = ScriptedModel([[function_call('transfer_to_billing', {}, call_id='c')]])
    agent = protect(
        plain.agent(model=model, handoffs=[handoff(billing)]), Policy(OutputGuardrail(redact_personal_data))
    )
    assert (await plain.run(copy.deepcopy(agent))).final_output == REDACTED


async def test_a_run_resumed_after_a_handoff_warns_only_of_tools_that_no_agent_offered(sdk, provider, tools):
    triage = sdk.agent('triage', tools=[tools.lookup], handoffs=[sdk.agent('billing', tools=[tools.deploy])])
    agent = protect(triage, Policy(ToolGuardrail(when('prod', ASK), tools=['lookup', 'deploy', 'deplyo'])))
    provider.play([TO_BILLING, DEPLOY, 'Done.'])
    paused = await sdk.run(agent)
    with pytest.warns(UnknownToolWarning, match="names 'deplyo', but"):
        await sdk.resume(agent, paused)
