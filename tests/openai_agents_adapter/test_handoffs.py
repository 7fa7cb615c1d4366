import warnings

import pytest
from agents import Handoff, RunConfig, SQLiteSession, handoff
from agents.extensions.handoff_filters import remove_all_tools
from pydantic import BaseModel

from handrail import InputGuardrail, OutputGuardrail, Policy, PolicyError, ToolGuardrail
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


def test_an_unlisted_or_ambiguous_target_is_refused(plain):
    billing, policy = plain.agent('billing'), Policy(ToolGuardrail(Spy()))
    triage = plain.agent('triage', handoffs=[handoff(billing)])
    with pytest.raises(PolicyError, match=r"'billing'.*agents="):
        protect(triage, policy)
    with pytest.raises(PolicyError, match='Several agents'):
        protect(triage, policy, agents=[billing, plain.agent('billing')])


async def test_a_handoff_added_after_protect_is_refused(sdk, provider):
    agent = protect(sdk.agent('triage', handoffs=[sdk.agent('billing')]), Policy(ToolGuardrail(Spy())))
    agent.handoffs[0].handoffs.append(sdk.agent('refunds'))
    with pytest.raises(PolicyError, match='transfer_to_refunds'):
        await sdk.run(agent)
    assert provider.requests == []


@pytest.mark.parametrize('is_listed', [True, False])
async def test_a_handoff_that_chooses_its_target(sdk, provider, is_listed):
    billing, refunds = sdk.agent('billing'), sdk.agent('refunds')

    async def choose(context, arguments):
        return refunds

    triage = sdk.agent('triage', handoffs=[Handoff('transfer_to_billing', 'Go.', {}, choose, 'billing')])
    listed = [billing, refunds] if is_listed else [billing]
    agent = protect(triage, Policy(OutputGuardrail(redact_personal_data)), agents=listed)
    provider.play([TO_BILLING, MARKER])
    if is_listed:
        assert (await sdk.run(agent)).final_output == REDACTED
    else:
        with pytest.raises(PolicyError, match='refunds'):
            await sdk.run(agent)
        assert len(provider.requests) == 1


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
