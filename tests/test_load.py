"""One policy with the real detectors, shared by threads and processes and used for long."""

import gc
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from handrail import GuardrailResult, InputGuardrail, Policy
from handrail_detectors import blocked_keywords, redact_personal_data, redact_secrets

pytestmark = pytest.mark.heavy


def sign(ctx, text):
    return GuardrailResult.replace(f'{text} for {ctx.state.setdefault("tenant", ctx.deps)}')


POLICY = Policy(InputGuardrail([redact_secrets, redact_personal_data, blocked_keywords(['internal-only']), sign]))


def check(policy, tenant):
    topic = 'internal-only' if tenant % 3 == 0 else 'order'
    decision = policy.check_sync('input', f'{topic} {tenant}: user{tenant}@example.com', deps=tenant)
    return decision.value if decision.action == 'replace' else decision.action


def expected(tenants):
    return ['block' if tenant % 3 == 0 else f'order {tenant}: [redacted:email] for {tenant}' for tenant in tenants]


def test_threads_share_a_policy():
    tenants = range(5_000)
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(check, [POLICY] * len(tenants), tenants)) == expected(tenants)


@pytest.mark.filterwarnings('ignore:.*fork:DeprecationWarning')
@pytest.mark.parametrize('method', multiprocessing.get_all_start_methods())
def test_a_used_policy_goes_to_worker_processes(method):
    tenants = range(20)
    check(POLICY, 1)
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(check, [POLICY] * len(tenants), tenants, timeout=60)) == expected(tenants)


def blocks_gained():
    def blocks_after(tenants):
        for tenant in tenants:
            check(POLICY, tenant)
        gc.collect()
        return sys.getallocatedblocks()

    warm = blocks_after(range(1_000))
    return blocks_after(range(1_000, 101_000)) - warm


def test_memory_stays_flat_over_100_000_checks():
    # A fresh process: in this one, other tests have set up an exporter that keeps every span.
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        assert pool.submit(blocks_gained).result(timeout=120) < 1_000
