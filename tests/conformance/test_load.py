"""Many tenants on one policy, at the same moment. `TENANTS` in the environment sets how many."""

import asyncio
import dataclasses
import gc
import itertools
import os
import re
import threading

import pytest

from handrail import GuardrailResult, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail.calls import payload_of
from handrail_detectors import Pseudonymize, max_calls, redact_secrets
from tests.conformance.support import PATIENCE, STAND_IN, assert_refused, no_task_left, stand_in_from, when
from tests.conformance.variants import once_per_sdk, plain_and_streamed
from tests.provider import Call, Provider, Reply

pytestmark = pytest.mark.heavy
TENANT = re.compile(r'tenant-\d+')


@pytest.fixture
def no_garbage_collection():
    """With every run alive at once it frees little, and takes half the time."""
    gc.disable()
    yield
    gc.enable()


async def stays_with_its_tenant(ctx, value):
    await asyncio.sleep(0)
    named = set(TENANT.findall(f'{payload_of(value)} {[getattr(item, "text", "") for item in ctx.history]}'))
    assert named == {ctx.deps} == {ctx.conversation_id} == {ctx.state.setdefault('tenant', ctx.deps)}
    return True


@plain_and_streamed
@pytest.mark.usefixtures('no_garbage_collection')
async def test_no_verdict_context_or_stand_in_crosses_between_concurrent_runs(driver, provider, tools):
    driver.stored = False
    count = int(os.environ.get('TENANTS', 50 if driver.streamed else 1000))
    plans = {f'tenant-{n}': {0: 'forbidden', 1: 'guess'}.get(n % 10, 'plain') for n in range(count)}
    all_in_flight = asyncio.Barrier(sum(plan != 'forbidden' for plan in plans.values()))

    async def model(request):
        tenant, address = TENANT.search(request.user_texts[0])[0], stand_in_from(request)
        if not request.tool_results:
            await all_in_flight.wait()
            return Reply(calls=[Call('send', {'to': address, 'body': tenant}, 'same_id')], chunk_size=40)
        unsure = plans[tenant] == 'guess' and 'Be sure.' not in request
        return Reply(f'{tenant} {"guess" if unsure else address}', chunk_size=40)

    policy = Policy(
        Pseudonymize(reveal_to=['send']),
        InputGuardrail([stays_with_its_tenant, when('forbidden', GuardrailResult.block('No.'))]),
        ToolGuardrail([stays_with_its_tenant, max_calls(1)], stays_with_its_tenant),
        OutputGuardrail([stays_with_its_tenant, when('guess', GuardrailResult.retry('Be sure.'))], max_retries=1),
    )
    provider.play(model)
    # Several agents, as the OpenAI Agents SDK's own cost is quadratic in the concurrent runs of one.
    agents = itertools.cycle([driver.agent(policy, tools=[tools.send]) for _ in range(19)])
    runs = (
        driver.attempt(next(agents), f'{tenant}: {plan}, {tenant}@example.com', deps=tenant, conversation_id=tenant)
        for tenant, plan in plans.items()
    )
    async with no_task_left(), asyncio.timeout(300):
        outcomes = dict(zip(plans, await asyncio.gather(*runs), strict=True))

    served = [tenant for tenant, plan in plans.items() if plan != 'forbidden']
    for tenant, outcome in outcomes.items():
        if plans[tenant] == 'forbidden':
            assert_refused(driver, outcome, 'No.')
        else:
            assert (outcome.error, outcome.output) == (None, f'{tenant} {tenant}@example.com')
    assert {args['body']: args['to'] for _, args in tools.calls} == {name: f'{name}@example.com' for name in served}
    assert len(tools.calls) == len(set(STAND_IN.findall(provider.sent.decode()))) == len(served)
    assert b'@example.com' not in provider.sent
    assert b'forbidden' not in provider.sent


@once_per_sdk
async def test_threads_with_their_own_event_loops_share_a_policy(driver):
    policy = Policy(Pseudonymize(), InputGuardrail(stays_with_its_tenant), OutputGuardrail(redact_secrets))
    all_in_flight = threading.Barrier(4, timeout=PATIENCE)

    def echoes(request):
        all_in_flight.wait()
        return request.user_texts[0]

    async def serve(tenant):
        own = dataclasses.replace(driver, provider=Provider(echoes))
        agent, prompt = own.agent(policy), f'{tenant}: {tenant}@example.com'
        for _ in range(5):
            assert (await own.run(agent, prompt, deps=tenant, conversation_id=tenant)).output == prompt
        assert b'@example.com' not in own.provider.sent

    await asyncio.gather(*(asyncio.to_thread(asyncio.run, serve(f'tenant-{n}')) for n in range(4)))
