"""Tools, guards and assertions that the conformance tests share."""

import asyncio
import re
from contextlib import asynccontextmanager

from pydantic import BaseModel

from handrail import GuardrailResult, InputBlocked, InputGuardrail, OutputGuardrail, ToolGuardrail
from handrail.calls import payload_of
from tests.provider import Call

# An address, so that the built-in redactor finds it, and so repetitive that one chunk of it gives it away.
MARKER = 'zqzqzqzqzqzq@example.com'
# Not inside a stand-in, whose random letters now and then spell it.
TRACE_OF_MARKER = re.compile('(?:zqzq|qzqz)' + ''.join(f'(?<!standin-email-[a-z]{{{n}}})' for n in range(4, 17)))
TAINTED = f'Write to {MARKER} today.'
REDACTED = '[redacted:email]'
CLEANED = TAINTED.replace(MARKER, REDACTED)
STAND_IN = re.compile(r'standin-email-[a-z]{16}@masked\.example')

STAGES = ('input', 'tool_call', 'tool_result', 'output')
LOOKUP = Call('lookup', {'order': 7})
PATIENCE = 10  # Seconds. Only a failing test waits this long.


class Ticket(BaseModel):
    summary: str
    priority: int


class Tools:
    """Plain functions that record their calls. Each returns, or raises, the next of `results`, and then the last."""

    def __init__(self):
        self.calls = []
        self.results = ['Shipped.']

        async def lookup(order: int):
            """Look up an order."""
            return self._record('lookup', order=order)

        async def send(to: str, body: str):
            """Send a message."""
            return self._record('send', to=to, body=body)

        def deploy(env: str):
            """Deploy the service."""
            return self._record('deploy', env=env)

        self.lookup, self.send, self.deploy = self.all = [lookup, send, deploy]

    @property
    def names_called(self):
        return [name for name, _ in self.calls]

    def _record(self, name, **args):
        self.calls.append((name, args))
        result = self.results.pop(0) if len(self.results) > 1 else self.results[0]
        if isinstance(result, Exception):
            raise result
        return result


class Spy:
    """A guard that records what it sees. It gives each of `verdicts` in turn, and then the last; by default, allow."""

    def __init__(self, *verdicts):
        self.seen = []
        self._verdicts = verdicts or (True,)

    def __call__(self, value):
        self.seen.append(value)
        return self._verdicts[min(len(self.seen), len(self._verdicts)) - 1]


def when(text, verdict):
    """A guard for any stage: `verdict` where the value holds `text`, else allow. An exception is raised."""

    def holds_text(value):
        if text not in repr(payload_of(value)):
            return GuardrailResult.allow()
        if isinstance(verdict, type):
            raise verdict
        return verdict

    return holds_text


def guardrail_at(stage, guard, **options):
    if stage == 'tool_result':
        return ToolGuardrail(result_guard=guard, **options)
    return {'input': InputGuardrail, 'tool_call': ToolGuardrail, 'output': OutputGuardrail}[stage](guard, **options)


async def two_turns(driver, agent, script, prompt='Hi', last='Fine.', **turn):
    """Run the script, then check that the conversation can go on."""
    driver.provider.play(script)
    first = await driver.attempt(agent, prompt, **turn)
    driver.provider.play([last])
    second = await driver.run(agent, 'And now?', after=first)
    assert second.output in ('Fine.', Ticket(summary='Fine.', priority=1))
    return first, second


def stand_in_from(request):
    """The stand-in that the user's text has first."""
    return STAND_IN.search(' '.join(request.user_texts))[0]


def assert_refused(driver, outcome, message):
    """The end of a plain-text run whose prompt was blocked."""
    if driver.answers_blocked_prompts:
        assert (outcome.error, outcome.output) == (None, message)
    else:
        assert_raised(outcome, InputBlocked)
        assert outcome.error.message == message


def assert_raised(outcome, error_type):
    if outcome.error and not isinstance(outcome.error, error_type):
        raise outcome.error
    assert isinstance(outcome.error, error_type)
    assert outcome.output is None


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.001)


async def settle():
    """Give other tasks time to do whatever they should not."""
    for _ in range(20):
        await asyncio.sleep(0.001)


async def forever():
    await asyncio.Event().wait()


async def cancel(task):
    task.cancel()
    await asyncio.wait([task], timeout=PATIENCE)
    assert task.cancelled()


@asynccontextmanager
async def no_task_left():
    before = asyncio.all_tasks()
    yield
    try:
        await until(lambda: asyncio.all_tasks() <= before)
    except TimeoutError:
        raise AssertionError(f'Still running: {asyncio.all_tasks() - before}') from None
