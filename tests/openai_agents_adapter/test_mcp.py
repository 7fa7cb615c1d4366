"""Tools of a real MCP server in another process."""

import sys
from pathlib import Path

import pytest
from agents.mcp import MCPServerStdio

from handrail import GuardrailResult, Policy, ToolBlocked, ToolGuardrail
from handrail_detectors import after_reading, for_tool_result_text, redact_personal_data
from handrail_openai_agents import approval_request, protect
from tests.conformance.support import MARKER, REDACTED, Spy
from tests.openai_agents_adapter.support import ASK, REFUSE, shows_marker
from tests.provider import Call

OWNER = Call('owner', {'record': 7})


@pytest.fixture(scope='module')
def anyio_backend():
    return 'asyncio'


@pytest.fixture(scope='module')
async def server(anyio_backend):
    script = str(Path(__file__).with_name('mcp_server.py'))
    parameters = {'command': sys.executable, 'args': [script]}
    async with MCPServerStdio(parameters, client_session_timeout_seconds=60, cache_tools_list=True) as started:
        yield started


def agent_under(sdk, server, guardrail, **options):
    return protect(sdk.agent(mcp_servers=[server], **options), Policy(guardrail))


async def test_text_is_redacted_images_are_kept_and_hidden_tools_are_not_offered(sdk, provider, server, spans):
    provider.play([[OWNER, Call('portrait')], 'Done.'])
    guardrail = ToolGuardrail(result_guard=redact_personal_data, hidden=['erase'])
    result = await sdk.run(agent_under(sdk, server, guardrail))
    assert provider.last.tool_results == [f'Record 7 belongs to {REDACTED}.', f'This is {REDACTED}.']
    assert (provider.last.tool_names, 'data:image/png;base64,' in provider.last) == (['owner', 'portrait'], True)
    assert not shows_marker(result, result.to_state().to_json(), sdk.events, spans.texts)


async def test_guards_see_a_text_result_as_text(plain, provider, server):
    direct, wrapped = Spy(), Spy()
    provider.play([OWNER, 'Done.'])
    await plain.run(agent_under(plain, server, ToolGuardrail(result_guard=[direct, for_tool_result_text(wrapped)])))
    assert [direct.seen[0].result] == wrapped.seen == [f'Record 7 belongs to {MARKER}.']


@pytest.mark.parametrize(
    ('verdict', 'expected'),
    [
        (REFUSE, 'Not that.'),
        (GuardrailResult.replace({'record': 8}), 'Record 8'),
        (GuardrailResult.replace({'record': 'eight'}), "field 'record'"),
        (GuardrailResult.replace({}), "field 'record'"),
    ],
    ids=['block', 'replace', 'wrong type', 'missing'],
)
async def test_verdicts_on_a_call(plain, provider, server, verdict, expected):
    provider.play([OWNER, 'Done.'])
    await plain.run(agent_under(plain, server, ToolGuardrail(Spy(verdict))))
    assert expected in provider.last.tool_results[0]


async def test_a_value_that_the_server_would_coerce_behind_the_guards_back_is_refused(plain, provider, server):
    provider.play([Call('owner', {'record': 7, 'force': 'true'}), 'Done.'])
    await plain.run(agent_under(plain, server, ToolGuardrail(lambda call: call.args.get('force') is not True)))
    assert 'schema' in provider.last.tool_results[0]


@pytest.mark.parametrize('asker', ['guard', 'agent'])
async def test_approval_survives_json(sdk, provider, server, asker):
    guards = [Spy(GuardrailResult.replace({'record': 8})), Spy(ASK if asker == 'guard' else True)]
    agent = agent_under(sdk, server, ToolGuardrail(guards), mcp_config={'tool_needs_approval': asker == 'agent'})
    provider.play([OWNER, 'Done.'])
    paused = await sdk.run(agent)
    assert approval_request(paused.interruptions[0]).args == {'record': 8}
    await sdk.resume(agent, paused)
    assert provider.last.tool_results[0].startswith('Record 8')


async def test_a_result_that_ends_the_run_stays_out_of_its_span(plain, provider, server, spans):
    provider.play([OWNER])
    guardrail = ToolGuardrail(result_guard=Spy(GuardrailResult.retry('Again.')), max_retries=0)
    with pytest.raises(ToolBlocked) as raised:
        await plain.run(agent_under(plain, server, guardrail))
    assert not shows_marker(raised.value, spans.texts)


@pytest.mark.filterwarnings('error::handrail.UnknownToolWarning')
async def test_a_tool_keeps_its_guards_under_its_servers_prefix(sdk, provider, server, tools):
    def script(request):
        [owner] = (name for name in request.tool_names if name.endswith('__owner'))
        steps = [Call(owner, {'record': 7}), Call(owner, {'record': 8}), Call('deploy', {'env': 'prod'}), 'Done.']
        return steps[len(request.tool_results)]

    provider.play(script)
    policy = Policy(
        ToolGuardrail(Spy(REFUSE, True), redact_personal_data, tools=['owner'], hidden=['erase', 'portrait']),
        ToolGuardrail(after_reading(['owner'], then='block'), tools=['deploy']),
    )
    config = {'include_server_in_tool_names': True}
    await sdk.run(protect(sdk.agent(tools=[tools.deploy], mcp_servers=[server], mcp_config=config), policy))
    assert provider.last.tool_results[:2] == ['Not that.', f'Record 8 belongs to {REDACTED}.']
    assert (len(provider.last.tool_names), tools.calls) == (2, [])
