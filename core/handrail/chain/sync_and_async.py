"""The two ways of waiting for a guard: on the caller's event loop, or by blocking the caller.

The chain is written once, as a coroutine. Under `Blocking` it never suspends, so `finish` runs it with no loop.
anyio is imported on use, which keeps it out of the start-up of programs that only scan.
"""

import concurrent.futures
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from handrail.chain.guard_threads import MAX_OVERDUE, GuardThreads, Job
from handrail.values import is_large

T = TypeVar('T')


def _timed_out(name: str, timeout: float | None) -> TimeoutError:
    return TimeoutError(f'Guard {name!r} took more than its timeout of {timeout} s.')


def _result_of(job: Job[T], name: str) -> T:
    """Return or raise what the guard did, or raise `TimeoutError` if it has not answered."""
    if job.outcome.done():
        return job.outcome.result()
    if job.deadline is None:
        raise TimeoutError(f'Guard {name!r} was not called: {MAX_OVERDUE} earlier calls still run past its timeout.')
    raise _timed_out(name, job.timeout)


def on_this_loop(action: Callable[[], object]) -> Callable[[object], None]:
    """Make a callback, for any thread, that has the running loop do `action`.

    `anyio.from_thread` would hold the calling thread until the loop runs again, which it may never do.
    """
    import anyio.lowlevel

    loop: Any = anyio.lowlevel.current_token().native_token  # An asyncio loop, or trio's token.
    schedule = loop.run_sync_soon if hasattr(loop, 'run_sync_soon') else loop.call_soon_threadsafe

    def callback(_: object) -> None:
        with suppress(RuntimeError):  # The loop has ended, so nobody is waiting.
            schedule(action)

    return callback


async def _import_anyio_off_the_loop() -> None:
    """anyio and its backend take tens of milliseconds to import. Under asyncio, a thread can be had without them."""

    def use_anyio() -> None:
        import anyio

        anyio.run(anyio.sleep, 0)

    if asyncio := sys.modules.get('asyncio'):
        with suppress(RuntimeError):  # The loop is not asyncio's.
            await asyncio.get_running_loop().run_in_executor(None, use_anyio)


class Waiter:
    """Waits on the running event loop."""

    blocks = False
    _has_anyio = False

    def is_worth_a_thread(self, value: object) -> bool:
        return is_large(value)

    async def wait(self, pending: Awaitable[T], name: str, timeout: float | None = None) -> T:
        if timeout is None:
            return await pending
        import anyio

        with anyio.move_on_after(timeout):
            return await pending
        raise _timed_out(name, timeout)

    async def in_thread(
        self, call: Callable[[], T], name: str, timeout: float | None = None, threads: GuardThreads | None = None
    ) -> T:
        """Run `call` in one of a guard's own `threads`. Work with neither those nor a timeout uses the loop's pool."""
        if not self._has_anyio:
            await _import_anyio_off_the_loop()
            self._has_anyio = True
        import anyio.lowlevel
        import anyio.to_thread

        if threads is None and timeout is None:
            return await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
        threads, job, done = threads or GuardThreads(), Job(call, timeout), anyio.Event()
        job.outcome.add_done_callback(on_this_loop(done.set))
        await anyio.lowlevel.checkpoint_if_cancelled()
        with threads.submit(job):
            await anyio.lowlevel.checkpoint()  # Even a refused call lets other tasks run.
            while not job.outcome.done() and (seconds := threads.seconds_left(job)) > 0:
                with anyio.move_on_after(seconds):
                    await done.wait()
        return _result_of(job, name)


class Blocking(Waiter):
    """Waits by blocking the calling thread."""

    blocks = True

    def is_worth_a_thread(self, value: object) -> bool:
        return False

    async def wait(self, pending: Awaitable[T], name: str, timeout: float | None = None) -> T:
        import anyio.from_thread

        async def marked() -> T:
            IS_BLOCKING.set(True)
            return await ON_LOOP.wait(pending, name, timeout)

        if not is_loop_running():
            return anyio.run(marked)
        with anyio.from_thread.start_blocking_portal() as portal:  # As in a notebook. A thread runs one loop at most.
            return portal.call(marked)

    async def in_thread(
        self, call: Callable[[], T], name: str, timeout: float | None = None, threads: GuardThreads | None = None
    ) -> T:
        if timeout is None:
            return call()
        threads, job = threads or GuardThreads(), Job(call, timeout)
        with threads.submit(job):
            while not job.outcome.done() and (seconds := threads.seconds_left(job)) > 0:
                concurrent.futures.wait([job.outcome], seconds)
        return _result_of(job, name)


ON_LOOP = Waiter()
BLOCKING = Blocking()
IS_BLOCKING = ContextVar('handrail.is_blocking', default=False)
"""True in an async guard that a sync caller waits for, on an event loop that ends with it."""


def is_loop_running() -> bool:
    import anyio

    try:
        anyio.current_time()
    except anyio.NoEventLoopError:
        return False
    return True


def is_stray_cancellation(error: BaseException) -> bool:
    """Whether `error` comes from a cancelled task or future that a guard waited for, while the check itself goes on."""
    import asyncio

    if not isinstance(error, asyncio.CancelledError):
        return False
    try:
        task = asyncio.current_task()
    except RuntimeError:  # No loop, so nothing can have cancelled the check.
        return True
    return task is None or not task.cancelling()


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that waits only through `Blocking`."""
    try:
        work.send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError('A blocking check suspended.')
