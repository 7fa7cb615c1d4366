import asyncio
import gc
import pickle
import subprocess
import sys
import weakref

import pytest
from pydantic_ai import Agent, AgentSpec, ModelResponse, RunContext, RunUsage, TextPart
from pydantic_ai.capabilities import (
    CombinedCapability,
    Hooks,
    Instrumentation,
    PrefixTools,
    ProcessHistory,
    WrapperCapability,
)

from handrail import InputBlocked, InputGuardrail, OutputGuardrail, Policy, PolicyError
from handrail_detectors import Pseudonymize, judge, redact_personal_data
from handrail_pydantic_ai import Guardrails, ask_with
from tests.conformance.support import MARKER, Spy
from tests.provider import Reply
from tests.pydantic_ai_adapter.rig import BLOCK, CLEANED, TAINTED, collect, shown

POLICY = Policy(InputGuardrail(redact_personal_data))


@pytest.mark.parametrize(
    'entry',
    [
        'Guardrails: policy.yaml',
        'Guardrails: {policy: policy.yaml}',
        'Guardrails: {policy: {input: [{guard: [redact_personal_data]}]}}',
    ],
)
async def test_an_agent_spec(rig, tmp_path, monkeypatch, entry):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'policy.yaml').write_text('input:\n  - guard: [redact_personal_data]\n')
    (tmp_path / 'agent.yaml').write_text(f'capabilities:\n  - {entry}\n')
    rig.provider.play(['Done.'])
    await Agent.from_file('agent.yaml', model=rig.model(), custom_capability_types=[Guardrails]).run(TAINTED)
    assert rig.provider.last.user_texts == [CLEANED]


async def test_a_spec_says_what_a_blocked_prompt_does(rig):
    policy = {'input': [{'guard': [{'blocked_keywords': {'keywords': ['payroll']}}]}]}
    spec = {'capabilities': [{'Guardrails': {'policy': policy, 'on_input_block': 'raise'}}]}
    with pytest.raises(InputBlocked):
        await Agent.from_spec(spec, model=rig.model(), custom_capability_types=[Guardrails]).run('Show the payroll.')


def test_an_unknown_way_to_block_a_prompt_is_refused():
    with pytest.raises(PolicyError, match="'answer' or 'raise'"):
        Guardrails(POLICY, on_input_block='ignore')


def test_the_spec_schema_describes_the_entry():
    assert 'Guardrails' in str(AgentSpec.model_json_schema_with_capabilities([Guardrails]))


WRAPPERS = {'wrapped': lambda ours: PrefixTools(ours, 'shop'), 'from a function': lambda ours: lambda ctx: ours}
CONTAINERS = {'combined': lambda ours: CombinedCapability([ours]), **WRAPPERS}


@pytest.mark.parametrize('container', CONTAINERS)
@pytest.mark.parametrize(
    ('policy', 'output'),
    [
        (Policy(*POLICY.guardrails, OutputGuardrail(redact_personal_data)), CLEANED),
        (Policy(Pseudonymize()), TAINTED),
    ],
    ids=['redact', 'mask'],
)
async def test_inside_another_capability(rig, container, policy, output):
    rig.provider.play(lambda request: request.user_texts[0])
    agent = Agent(rig.model(), capabilities=[Hooks(), CONTAINERS[container](Guardrails(policy))])
    result, events = await collect(agent, TAINTED)
    assert result.output == shown(events) == output
    assert rig.leaks(result.all_messages()) == {}


@pytest.mark.parametrize('wrapper', WRAPPERS)
async def test_stand_ins_inside_a_wrapper_are_refused_where_traces_would_get_real_values(rig, wrapper):
    ours = WRAPPERS[wrapper](Guardrails(Policy(Pseudonymize())))
    with pytest.raises(PolicyError, match='List Guardrails directly'):
        await Agent(rig.model(), capabilities=[ours, Instrumentation(rig.tracing)]).run(TAINTED)


async def test_an_empty_policy_adds_no_capability_to_dispatch_to(rig):
    bare, guarded = Agent(rig.model()), Agent(rig.model(), capabilities=[Guardrails(Policy())])
    assert len(guarded.root_capability.capabilities) == len(bare.root_capability.capabilities)


async def test_for_one_run(rig):
    rig.provider.play(['Done.'])
    await Agent(rig.model()).run(TAINTED, capabilities=[Guardrails(POLICY)])
    assert rig.provider.last.user_texts == [CLEANED]


@pytest.mark.parametrize('wrap', [lambda ours, **options: CombinedCapability([ours], **options), WrapperCapability])
def test_loading_on_demand_is_refused(rig, wrap):
    on_demand = wrap(Guardrails(POLICY), id='safety', description='Guards.', defer_loading=True)
    with pytest.raises(PolicyError, match='defer_loading'):
        Agent(rig.model(), capabilities=[on_demand])


async def test_a_realtime_session_is_refused(rig):
    realtime = pytest.importorskip('pydantic_ai.realtime.openai')
    model = realtime.OpenAIRealtimeModel('gpt-realtime', provider=rig.model().provider)
    with pytest.raises(PolicyError, match='realtime'):
        await Guardrails(POLICY).for_run(RunContext(deps=None, model=model, usage=RunUsage()))


def test_run_sync(rig):
    assert rig.agent(*POLICY.guardrails, script=['Done.']).run_sync(TAINTED).output == 'Done.'
    assert rig.leaks() == {}


def test_it_takes_a_policy():
    with pytest.raises(PolicyError, match=r'Guardrails\(Policy'):
        Guardrails(InputGuardrail(redact_personal_data))


def test_it_pickles():
    assert repr(pickle.loads(pickle.dumps(Guardrails(POLICY))).policy) == repr(POLICY)


async def test_the_judge_is_not_traced_when_every_agent_is(rig):
    rig.provider.play([Reply(data={'reasoning': 'It has an address.', 'answer': True})])
    Agent.instrument_all(rig.tracing)
    try:
        guardrail = InputGuardrail(judge('Is there an address?', ask=ask_with(rig.model()), message='No.'))
        result = await Agent(rig.model(), capabilities=[Guardrails(Policy(guardrail))]).run(TAINTED)
    finally:
        Agent.instrument_all(False)
    assert result.output == 'No.'
    assert MARKER in rig.provider.last
    assert rig.leaks(result.all_messages()).keys() == {'requests'}


def test_importing_without_the_sdk_names_the_extra():
    code = "import sys; sys.modules['pydantic_ai'] = None; import handrail_pydantic_ai"
    finished = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)
    assert 'handrail[pydantic-ai]' in finished.stderr


async def test_runs_that_take_turns_in_one_task_under_one_id_stay_apart(rig):
    agent = rig.agent(InputGuardrail(BLOCK), OutputGuardrail(redact_personal_data), script=[TAINTED], traced=False)
    async with agent.iter(TAINTED, run_id='same') as blocked, agent.iter('Hi', run_id='same') as allowed:
        runs = [[blocked, blocked.next_node], [allowed, allowed.next_node]]
        while runs := [[run, await run.next(node)] for run, node in runs if not Agent.is_end_node(node)]:
            pass
    assert (blocked.result.output, allowed.result.output) == ('No.', CLEANED)


async def test_an_agent_that_runs_itself_from_a_history_processor(rig):
    async def summarise(ctx: RunContext, messages):
        if ctx.deps is None:
            assert (await agent.run(TAINTED, deps='inner')).output == 'No.'
        return messages

    guardrails = InputGuardrail(BLOCK), OutputGuardrail(redact_personal_data)
    agent = rig.agent(*guardrails, script=[TAINTED], after=[ProcessHistory(summarise)])
    assert shown((await collect(agent, 'Hi'))[1]) == CLEANED


async def test_one_entry_on_both_the_agent_and_the_run(rig):
    guard = Spy()
    ours = Guardrails(Policy(OutputGuardrail(guard)))
    rig.provider.play(['Done.'])
    await Agent(rig.model(), capabilities=[ours]).run('Hi', capabilities=[ours])
    assert guard.seen == ['Done.'] * 2


async def test_an_output_that_is_read_after_the_run_is_judged(rig):
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=['Done.'])
    async with agent.run_stream('Hi') as stream:
        await stream.get_output()
    assert await stream.validate_response_output(ModelResponse([TextPart(TAINTED)])) == CLEANED


async def test_nothing_of_a_run_is_kept_on_the_agent(rig):
    class Deps:
        pass

    agent, deps = rig.agent(*POLICY.guardrails, script=['Done.'], traced=False), Deps()
    await agent.run('Hi', deps=deps)
    deps = weakref.ref(deps)
    await asyncio.sleep(0)
    gc.collect()
    assert deps() is None
