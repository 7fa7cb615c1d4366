"""A policy that cannot be enforced as wired is refused. Ordinary changes to a protected agent keep it protected."""

import dataclasses
import subprocess
import sys
import warnings

import pytest
from agents import (
    Agent,
    CustomTool,
    HostedMCPTool,
    OpenAIResponsesModel,
    RunConfig,
    RunInputQueue,
    Runner,
    RunState,
    ShellTool,
    SQLiteSession,
    WebSearchTool,
    function_tool,
    tool_namespace,
)
from agents.testing import ScriptedModel, function_call

from handrail import InputBlocked, InputGuardrail, OutputGuardrail, Policy, PolicyError, ToolGuardrail
from handrail_detectors import Pseudonymize, redact_personal_data
from handrail_openai_agents import GuardedRunner, protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, when
from tests.openai_agents_adapter.support import ASK, DEPLOY, REFUSE
from tests.provider import Call

REDACTING = Policy(ToolGuardrail(result_guard=redact_personal_data), OutputGuardrail(redact_personal_data))
UNHOOKABLE = {
    'web_search': WebSearchTool,
    'shell': lambda: ShellTool(executor=lambda request: 'ok'),
    'sketch': lambda: CustomTool('sketch', 'Draw.', lambda context, text: 'ok'),
    'remote': lambda: HostedMCPTool(
        {'type': 'mcp', 'server_label': 'docs', 'server_url': 'https://mcp.invalid', 'allowed_tools': ['remote']}
    ),
}


async def test_the_stock_runner_is_refused_before_the_model_is_called(sdk, provider):
    with pytest.raises(PolicyError, match='GuardedRunner'):
        await sdk.run(protect(sdk.agent(), REDACTING), runner=Runner)
    assert provider.requests == []


async def test_a_prompt_that_the_stock_runner_stored_is_judged_next_turn(plain, provider):
    agent, session = protect(plain.agent(), Policy(InputGuardrail(when('plan', REFUSE)))), SQLiteSession('chat')
    with pytest.raises(PolicyError):
        await plain.run(agent, 'The plan.', runner=Runner, session=session)
    with pytest.raises(InputBlocked):
        await plain.run(agent, session=session)
    provider.play(['Hello.'])
    await plain.run(agent, session=session)
    assert [request.user_texts for request in provider.requests] == [['Hi']]


async def test_the_stock_runner_is_refused_inside_a_guarded_run(plain, provider):
    async def delegate():
        return (await Runner.run(agent, 'Inner.')).final_output

    agent = protect(plain.agent(tools=[function_tool(delegate, failure_error_function=None)]), REDACTING)
    provider.play([Call('delegate'), 'Done.'])
    with pytest.raises(PolicyError, match='GuardedRunner'):
        await plain.run(agent)
    assert len(provider.requests) == 1


async def test_an_unprotected_agent_is_refused(sdk):
    with pytest.raises(PolicyError, match='protect'):
        await sdk.run(sdk.agent())


async def test_the_stock_runner_cannot_resume_a_guarded_call(sdk, provider, tools):
    provider.play([DEPLOY])
    agent = protect(sdk.agent(tools=tools.all), Policy(ToolGuardrail(Spy(ASK))))
    with pytest.raises(PolicyError, match='GuardedRunner'):
        await sdk.resume(agent, await sdk.run(agent), runner=Runner)
    assert tools.calls == []


async def test_a_state_loaded_with_the_unprotected_agent_runs_no_tool(sdk, provider, tools):
    provider.play([DEPLOY])
    original = sdk.agent(tools=tools.all)
    agent = protect(original, Policy(ToolGuardrail(Spy(ASK))))
    state = await RunState.from_string(original, (await sdk.run(agent)).to_state().to_string())
    state.approve(state.get_interruptions()[0])
    with pytest.raises(PolicyError, match='from_json'):
        await sdk.run(agent, state)
    assert (tools.calls, len(provider.requests)) == ([], 1)


async def test_the_original_agent_is_left_as_it_was(plain, provider, tools):
    tools.results = [MARKER]
    provider.play([LOOKUP, MARKER])
    original = plain.agent(tools=tools.all)
    protect(original, REDACTING)
    assert (await plain.run(original, runner=Runner)).final_output == provider.last.tool_results[0] == MARKER


@pytest.mark.parametrize('how', ['clone', 'replace', 'assign', 'protect again'])
async def test_later_changes_stay_protected(plain, provider, tools, how):
    agent = protect(plain.agent(), REDACTING)
    changes = {'model': OpenAIResponsesModel('other', provider.client()), 'tools': [function_tool(tools.lookup)]}
    if how == 'assign':
        agent.model = changes['model']
        agent.tools.extend(changes['tools'])
    else:
        agent = dataclasses.replace(agent, **changes) if how == 'replace' else agent.clone(**changes)
        agent = protect(agent, REDACTING) if how == 'protect again' else agent
    tools.results = [MARKER]
    provider.play([LOOKUP, MARKER])
    assert (await plain.run(agent)).final_output == provider.last.tool_results[0] == REDACTED


async def test_a_subclass_keeps_its_own_behaviour(plain, provider, tools):
    class Dynamic(Agent):
        async def get_all_tools(self, run_context):
            return [function_tool(tools.lookup)]

    tools.results = [MARKER]
    provider.play([LOOKUP, 'Done.'])
    agent = protect(Dynamic('dynamic', model=plain.model), REDACTING)
    await plain.run(agent)
    assert isinstance(agent, Dynamic)
    assert provider.last.tool_results == [REDACTED]


def test_a_second_policy_is_refused(plain):
    with pytest.raises(PolicyError, match='one policy'):
        protect(protect(plain.agent(), REDACTING), Policy(InputGuardrail(Spy())))


def test_arguments_of_the_wrong_kind_are_refused(plain):
    with pytest.raises(PolicyError, match='Agent'):
        protect(REDACTING, plain.agent())
    with pytest.raises(PolicyError, match=r'Policy\(\.\.\.\)'):
        protect(plain.agent(), InputGuardrail(Spy()))


@pytest.mark.parametrize('name', UNHOOKABLE)
def test_naming_a_tool_with_no_hook_is_refused(plain, name):
    with pytest.raises(PolicyError, match=name):
        protect(plain.agent(tools=[UNHOOKABLE[name]()]), Policy(ToolGuardrail(Spy(), tools=[name])))


@pytest.mark.parametrize('name', UNHOOKABLE)
async def test_hidden_covers_a_tool_with_no_hook(plain, provider, tools, name):
    provider.play(['Hello.'])
    agent = plain.agent(tools=[UNHOOKABLE[name](), tools.lookup])
    with warnings.catch_warnings(action='error'):
        await plain.run(protect(agent, Policy(ToolGuardrail(Spy(), hidden=[name]))))
    assert provider.last.tool_names == ['lookup']


@pytest.mark.parametrize('guardrail', [ToolGuardrail(Spy()), Pseudonymize()], ids=['guard', 'stand-ins'])
def test_a_guard_on_every_tool_refuses_a_local_tool_with_no_hook_but_not_a_hosted_one(plain, guardrail):
    protect(plain.agent(tools=[WebSearchTool()]), Policy(guardrail))
    with pytest.raises(PolicyError, match='ShellTool'):
        protect(plain.agent(tools=[UNHOOKABLE['shell']()]), Policy(guardrail))


def test_a_narrowed_or_shadow_guard_accepts_a_local_tool_with_no_hook(plain, tools):
    agent = plain.agent(tools=[UNHOOKABLE['shell'](), tools.lookup])
    policy = Policy(ToolGuardrail(Spy(), tools=['lookup']), ToolGuardrail(Spy(), shadow=True))
    assert len(protect(agent, policy).tools) == 2


@pytest.mark.parametrize('name', ['deploy', 'ops.deploy'])
async def test_a_tool_in_a_namespace_goes_by_either_name(plain, provider, tools, name):
    grouped = tool_namespace(name='ops', description='Operations.', tools=[function_tool(tools.deploy)])
    provider.play(['Hello.'])
    with warnings.catch_warnings(action='error'):
        await plain.run(protect(plain.agent(tools=grouped), Policy(ToolGuardrail(hidden=[name]))))
    assert 'deploy' not in provider.last
    model = ScriptedModel([[function_call('deploy', {'env': 'eu'}, call_id='c', namespace='ops')], []])
    agent = protect(plain.agent(model=model, tools=grouped), Policy(ToolGuardrail(Spy(REFUSE), tools=[name])))
    await plain.run(agent)
    assert (tools.calls, model.calls[1].input[-1]['output']) == ([], 'Not that.')


async def test_live_input_is_refused_under_input_guards_only(sdk, provider):
    config = RunConfig(input_queue=RunInputQueue())
    with pytest.raises(PolicyError, match='input_queue'):
        await sdk.run(protect(sdk.agent(), Policy(InputGuardrail(Spy()))), run_config=config)
    config.input_queue.add_input('And this.')
    provider.play(lambda request: MARKER)
    result = await sdk.run(protect(sdk.agent(), REDACTING), run_config=config)
    assert (result.final_output, provider.last.user_texts) == (REDACTED, ['Hi', 'And this.'])
    assert MARKER not in provider.last


def test_run_sync_guards_and_keeps_one_loop_for_a_thread(plain, provider):
    provider.play([MARKER, 'Again.'])
    agent, session = protect(plain.agent(), REDACTING), SQLiteSession('chat')
    assert GuardedRunner.run_sync(agent, 'Hi', session=session).final_output == REDACTED
    assert GuardedRunner.run_sync(agent, 'Hi', session=session).final_output == 'Again.'


async def test_run_sync_is_refused_inside_a_loop(plain):
    with pytest.raises(RuntimeError, match='already running'):
        GuardedRunner.run_sync(protect(plain.agent(), REDACTING), 'Hi')


def test_the_import_error_names_the_extra():
    code = "import sys; sys.modules['agents'] = None; import handrail_openai_agents"
    failed = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True, timeout=60, check=False)
    assert 'handrail[openai-agents]' in failed.stderr


@pytest.mark.skipif(sys.platform == 'win32', reason='The local sandbox needs Unix.')
async def test_the_tools_that_a_sandbox_adds_are_guarded(plain, provider):
    from agents.sandbox import SandboxAgent
    from agents.sandbox.capabilities import Shell
    from agents.sandbox.sandboxes import UnixLocalSandboxClient

    agent = protect(
        SandboxAgent('coder', model=plain.model, capabilities=[Shell()]), Policy(ToolGuardrail(Spy(REFUSE)))
    )
    provider.play([Call('exec_command', {'cmd': 'true'}), 'Done.'])
    await plain.run(agent, run_config={'sandbox': {'client': UnixLocalSandboxClient()}})
    assert provider.last.tool_results == ['Not that.']


async def test_tools_changed_between_runs_are_seen(plain, provider, tools):
    agent = protect(plain.agent(tools=[tools.lookup]), REDACTING)
    provider.play(lambda request: 'Hello.')
    await plain.run(agent)
    agent.tools[0].is_enabled = False
    await plain.run(agent)
    agent.tools[:] = [function_tool(tools.send)]
    await plain.run(agent)
    assert [request.tool_names for request in provider.requests] == [['lookup'], [], ['send']]
