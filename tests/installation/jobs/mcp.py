import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

import handrail_mcp.proxy.http  # noqa: F401 - Only a proxy to a URL imports it otherwise.
from tests.installation.jobs import HANDRAIL, REDACTED

SERVER = """
import sys
from fastmcp import FastMCP
from handrail import load_policy
from handrail_mcp import Guardrails
server = FastMCP('shop', middleware=[Guardrails(load_policy(path)) for path in sys.argv[1:]])
server.tool(lambda: 'I am kim@example.com', name='customer')
server.run(show_banner=False)
"""


async def answer_of(command, *arguments):
    server = StdioServerParameters(command=command, args=list(arguments), env={'FASTMCP_CHECK_FOR_UPDATES': 'off'})
    async with Client(server) as client:
        return (await client.call_tool('customer')).content[0].text


Path('policy.yaml').write_text('tools: [{result_guard: redact_personal_data}]')
assert asyncio.run(answer_of(sys.executable, '-c', SERVER, 'policy.yaml')) == REDACTED
assert asyncio.run(answer_of(HANDRAIL, 'mcp', 'policy.yaml', '--', sys.executable, '-c', SERVER)) == REDACTED
