"""Resumes a paused run in a process of its own. It reads a job as JSON and prints what happened."""

import asyncio
import importlib
import json
import sys

from handrail import Policy, ToolGuardrail
from handrail_detectors import Pseudonymize, RedisStore, max_calls, redact_personal_data, require_approval
from tests.conformance.support import MARKER, Tools
from tests.provider import Call, Provider


def build_policy(store_options):
    """Both processes build the same policy, and share nothing else but the store."""
    guardrail = ToolGuardrail([max_calls(1), require_approval()], redact_personal_data)
    if store_options is None:
        return Policy(guardrail)
    return Policy(guardrail, Pseudonymize(reveal_to=['send'], store=RedisStore(**store_options)))


def tries_again_then_repeats_the_result(request):
    return request.tool_results[0] if len(request.tool_results) > 1 else Call('send', {'to': 'all', 'body': 'Hi'})


async def resume(job):
    provider, tools = Provider(tries_again_then_repeats_the_result), Tools()
    tools.results = [f'Delivered to {MARKER}.']
    driver = importlib.import_module(job['driver']).DRIVER(provider, job['api'], job['mode'])
    agent = driver.agent(build_policy(job['store']), tools=tools.all)
    outcome = await driver.run(agent, state=job['state'], answers={'call_a': True}, conversation_id='chat-1')
    return {'output': outcome.output, 'calls': tools.calls, 'sent': provider.sent.decode()}


if __name__ == '__main__':
    json.dump(asyncio.run(resume(json.load(sys.stdin))), sys.stdout)
