import asyncio
import subprocess
import sys
import threading

import pytest

from handrail import InputGuardrail, OutputGuardrail, Policy
from handrail.chain.stream_gate import StreamGate
from handrail.chain.sync_and_async import ON_LOOP

COMPILES_ON_THE_LOOP = """
import asyncio, threading
from handrail import InputGuardrail, OutputGuardrail, Policy
from handrail.chain.stream_gate import StreamGate
from handrail.chain.sync_and_async import ON_LOOP
from handrail_detectors import Pseudonymize, each_text, redact_personal_data, redact_secrets
from handrail_detectors.text.prefilter import Prefilter
from handrail_detectors.text.scanning.automaton import Automaton

built = set()

def watch(cls, build):
    def watched(*arguments, **options):
        built.add(f'{cls.__name__} {threading.current_thread() is threading.main_thread()}')
        build(*arguments, **options)
    cls.__init__ = watched

watch(Prefilter, Prefilter.__init__), watch(Automaton, Automaton.__init__)
text = 'Write to\\u00a0kim%40example.com. ' + 'And so on. ' * 300

async def main():
    await Policy(Pseudonymize(only=['email'])).check('input', text)
    policy = Policy(OutputGuardrail([redact_secrets, each_text(redact_personal_data)]))
    await policy.check('output', text)
    (await StreamGate.opened(policy.plan.steps['output'], ON_LOOP)).feed(text)

asyncio.run(main())
print(*built, sep='\\n')
"""


class Guard:
    def __init__(self, error=None):
        self.warmed, self._error = [], error

    def __call__(self, value):
        return True

    def stream(self):
        return self

    def warm_up(self, *, streams):
        self.warmed.append((streams, threading.current_thread() is threading.main_thread()))
        if self._error:
            raise self._error


def test_a_guard_warms_up_off_the_loop_once_for_checks_and_once_for_streams():
    policy = Policy(OutputGuardrail(guard := Guard()))

    async def use():
        for _ in range(2):
            await policy.check('output', 'a')
            await StreamGate.opened(policy.plan.steps['output'], ON_LOOP)

    policy.check_sync('output', 'a')
    assert guard.warmed == []
    asyncio.run(use())
    assert guard.warmed == [(False, False), (True, False)]


def test_a_failure_to_warm_up_is_the_guard_s_error():
    policy = Policy(OutputGuardrail(Guard(OSError()), on_error='block'))
    decision = asyncio.run(policy.check('output', 'a'))
    assert (decision.action, decision.trail[0].error) == ('block', 'OSError')


@pytest.mark.heavy
def test_the_detectors_compile_nothing_large_on_the_loop():
    built = subprocess.check_output([sys.executable, '-c', COMPILES_ON_THE_LOOP], text=True).splitlines()
    assert set(built) == {'Prefilter False', 'Automaton False'}


def test_a_sync_caller_keeps_the_warm_up_outside_the_timeout():
    warmed = []

    def guard(text):
        return bool(warmed)

    guard.warm_up = lambda streams: warmed.append(threading.current_thread())
    assert Policy(InputGuardrail(guard, timeout=30)).check_sync('input', '').action == 'allow'
    assert warmed == [threading.current_thread()]
