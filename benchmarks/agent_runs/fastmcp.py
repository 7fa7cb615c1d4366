"""A scenario's tool call on a FastMCP server, through a client in the same process."""

from typing import Any

from fastmcp import Client, FastMCP

from benchmarks.agent_runs.features import REDACTORS
from benchmarks.agent_runs.scenarios import ARGUMENTS, TOOL, Run, Scenario
from handrail import Policy, ToolGuardrail
from handrail_mcp import Guardrails


def for_tools(features: dict[str, Policy]) -> dict[str, Policy]:
    kept = {name: features[name] for name in ('stand-ins', 'tool guards with audit')}
    return {'redactors': Policy(ToolGuardrail(result_guard=REDACTORS)), **kept}


def runner(scenario: Scenario, policy: Policy | None) -> Run:
    async def lookup(order: int) -> Any:
        return scenario.result()

    guardrails = [] if policy is None else [Guardrails(policy, conversation_id=lambda _: scenario.conversation())]
    server = FastMCP('shop', tools=[lookup], middleware=guardrails)

    async def run() -> object:
        async with Client(server) as client:
            return await client.call_tool(TOOL, ARGUMENTS)

    return run
