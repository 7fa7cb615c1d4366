"""Sync guards in threads: a hung one holds a bounded number, and a healthy one takes any burst."""

import contextvars
import functools
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from handrail import InputGuardrail, Policy
from handrail.chain.guard_threads import MAX_OVERDUE, MAX_THREADS, GuardThreads
from handrail.chain.sync_and_async import BLOCKING, ON_LOOP, finish

PATIENCE = 60
BRIEF = 0.05


class Guard:
    """Answers once it is released, and counts its calls."""

    def __init__(self, timeout):
        self.timeout = timeout
        self.threads = GuardThreads()
        self.release = threading.Event()
        self.callers = []

    def __call__(self):
        self.callers.append(threading.current_thread())
        return self.release.wait(PATIENCE)

    async def ask(self, waiter=ON_LOOP):
        try:
            return await waiter.in_thread(self, 'guard', self.timeout, self.threads)
        except TimeoutError as error:
            return 'refused' if 'was not called' in str(error) else 'timed out'

    def end(self):
        self.release.set()
        for thread in self.callers:
            thread.join(PATIENCE)

    async def until_called(self, times):
        with anyio.fail_after(PATIENCE):
            while len(self.callers) < times:
                await anyio.sleep(0.001)


@pytest.fixture
def hung():
    guard = Guard(BRIEF)
    yield guard
    guard.end()


async def gather(guard, count):
    answers = []

    async def ask():
        answers.append(await guard.ask())

    async with anyio.create_task_group() as group:
        for _ in range(count):
            group.start_soon(ask)
    return answers


@pytest.fixture(params=['asyncio', 'trio'])
def run(request):
    return functools.partial(anyio.run, backend=request.param)


@pytest.fixture(params=['asyncio', 'trio', 'sync'])
def burst(request):
    def ask_at_once(guard, count):
        if request.param != 'sync':
            return anyio.run(gather, guard, count, backend=request.param)
        with ThreadPoolExecutor(MAX_THREADS + 50) as callers:
            return list(callers.map(lambda _: finish(guard.ask(BLOCKING)), range(count)))

    return ask_at_once


def test_a_hung_guard_holds_a_bounded_number_of_threads(burst, hung):
    assert set(burst(hung, 1_000)) == {'timed out', 'refused'}
    assert MAX_OVERDUE <= len(hung.callers) <= MAX_THREADS


def test_a_hung_guard_is_refused_until_its_threads_end(burst, hung):
    assert burst(hung, MAX_OVERDUE) == ['timed out'] * MAX_OVERDUE
    hung.timeout = PATIENCE
    assert burst(hung, 3) == ['refused'] * 3
    hung.end()
    assert burst(hung, 3) == [True] * 3
    assert len(hung.callers) == MAX_OVERDUE + 3


def test_a_hung_guard_does_not_starve_another(burst, hung):
    burst(hung, 500)
    healthy = Guard(PATIENCE)
    healthy.release.set()
    assert burst(healthy, 1_000) == [True] * 1_000


@pytest.mark.heavy
def test_time_in_the_queue_does_not_count(burst, monkeypatch):
    class Slow(Guard):
        def __call__(self):
            time.sleep(0.01)
            return True

    monkeypatch.setattr('handrail.chain.guard_threads.MAX_THREADS', 1)
    assert burst(Slow(timeout=1), 120) == [True] * 120


@pytest.mark.parametrize('timeout', [PATIENCE, None])
def test_cancelled_calls_stay_bounded_and_do_not_make_a_guard_hung(run, timeout):
    guard = Guard(timeout)

    async def main():
        async with anyio.create_task_group() as group:
            group.start_soon(gather, guard, 2 * MAX_THREADS)
            await guard.until_called(MAX_THREADS)
            group.cancel_scope.cancel()
        async with anyio.create_task_group() as group:
            group.start_soon(anyio.to_thread.run_sync, guard.release.set)
            return await guard.ask()

    assert run(main) is True
    guard.end()
    assert len(guard.callers) == MAX_THREADS + 1


def test_a_guard_sees_context_variables_and_may_start_a_loop(run):
    tenant = contextvars.ContextVar('tenant')

    async def read():
        return tenant.get()

    async def main():
        tenant.set('acme')
        return await ON_LOOP.in_thread(lambda: anyio.run(read), 'guard', PATIENCE, GuardThreads())

    assert run(main) == 'acme'


def test_a_crash_reaches_the_caller(run):
    with pytest.raises(ZeroDivisionError):
        run(ON_LOOP.in_thread, lambda: 1 / 0, 'guard', PATIENCE, GuardThreads())


def test_a_hung_guard_lets_the_process_exit():
    code = """
import anyio, threading
from handrail import InputGuardrail, Policy
policy = Policy(InputGuardrail(lambda text: threading.Event().wait(), timeout=0.01, on_error='block'))
print(policy.check_sync('input', 'x').action)
for backend in ('asyncio', 'trio'):
    print(anyio.run(policy.check, 'input', 'x', backend=backend).action)
"""
    done = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True, timeout=PATIENCE, check=True)
    assert done.stdout.split() == ['block'] * 3


def test_a_policy_stops_calling_a_hung_guard_but_not_its_namesake(hung):
    policy = Policy(
        InputGuardrail(lambda text: hung(), timeout=0.001, on_error='allow'),
        InputGuardrail(lambda text: False, timeout=PATIENCE),
    )
    assert {policy.check_sync('input', 'x').action for _ in range(MAX_OVERDUE + 10)} == {'block'}
    hung.end()
    assert len(hung.callers) <= MAX_OVERDUE
