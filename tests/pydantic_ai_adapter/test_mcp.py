"""Tools of a real MCP server in another process."""

import sys
from pathlib import Path

import pytest

from handrail import GuardrailResult, ToolGuardrail
from handrail_detectors import redact_personal_data
from tests.conformance.support import REDACTED, Spy
from tests.provider import Call
from tests.pydantic_ai_adapter.rig import collect

transports = pytest.importorskip('fastmcp.client.transports')

SERVER = Path(__file__).parents[1] / 'openai_agents_adapter' / 'mcp_server.py'
OWNER = Call('owner', {'record': 7})


@pytest.fixture(scope='module')
def anyio_backend():
    return 'asyncio'


@pytest.fixture(scope='module')
async def server(anyio_backend, tmp_path_factory):
    from pydantic_ai.mcp import MCPToolset

    log = tmp_path_factory.mktemp('mcp') / 'log'
    transport = transports.StdioTransport(sys.executable, [str(SERVER)], keep_alive=False, log_file=log)
    async with MCPToolset(transport, init_timeout=60) as toolset:
        yield toolset


async def test_text_is_redacted_images_are_kept_and_hidden_tools_are_not_offered(rig, server):
    guardrail = ToolGuardrail(result_guard=redact_personal_data, hidden=['erase'])
    result, events = await collect(
        rig.agent(guardrail, script=[[OWNER, Call('portrait')], 'Done.'], toolsets=[server]), 'Hi'
    )
    assert rig.provider.last.tool_results[0] == f'Record 7 belongs to {REDACTED}.'
    assert 'data:image/png' in rig.provider.last
    assert 'erase' not in rig.provider.last.tool_names
    assert rig.leaks(result.all_messages(), events) == {}


@pytest.mark.parametrize(
    ('replacement', 'reply'), [({'record': 8}, 'Record 8'), ({'record': 'eight'}, "field 'record' does not fit")]
)
async def test_a_replacement_must_fit_the_schema(rig, server, replacement, reply):
    guardrail = ToolGuardrail(Spy(GuardrailResult.replace(replacement)))
    await rig.agent(guardrail, script=[OWNER, 'Done.'], toolsets=[server]).run('Hi')
    assert reply in rig.provider.last.tool_results[0]


async def test_a_string_that_the_server_would_read_as_true_does_not_pass_for_false(rig, server):
    guardrail = ToolGuardrail(lambda call: call.args.get('force') is not True)
    script = [Call('owner', {'record': 7, 'force': 'true'}), 'Done.']
    await rig.agent(guardrail, script=script, toolsets=[server]).run('Hi')
    assert "Wrong type for 'force'" in rig.provider.last.tool_results[0]
