"""The two ways of waiting for a guard: on the caller's event loop, or by blocking the caller.

The chain is written once, as a coroutine. Under `Blocking` it never suspends, so `finish` runs it with no loop.
anyio is imported on use, which keeps it out of the start-up of programs that only scan.
"""

import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from handrail.errors import PolicyError
from handrail.values import is_large

T = TypeVar('T')


def _timed_out(name: str, timeout: float | None) -> TimeoutError:
    return TimeoutError(f'Guard {name!r} took more than its timeout of {timeout} s.')


class Waiter:
    """Waits on the running event loop."""

    def is_worth_a_thread(self, value: object) -> bool:
        return is_large(value)

    async def wait(self, pending: Awaitable[T], name: str, timeout: float | None = None) -> T:
        if timeout is None:
            return await pending
        import anyio

        with anyio.move_on_after(timeout):
            return await pending
        raise _timed_out(name, timeout)

    async def in_thread(self, call: Callable[[], T], name: str, timeout: float | None = None) -> T:
        import anyio.to_thread

        # Time spent queueing for the shared pool must not count against a guard's timeout.
        limiter = None if timeout is None else anyio.CapacityLimiter(1)
        return await self.wait(anyio.to_thread.run_sync(call, abandon_on_cancel=True, limiter=limiter), name, timeout)


class Blocking(Waiter):
    """Waits by blocking the calling thread."""

    def is_worth_a_thread(self, value: object) -> bool:
        return False

    async def wait(self, pending: Awaitable[T], name: str, timeout: float | None = None) -> T:
        import anyio

        try:
            refuse_inside_loop(name)
        except PolicyError:
            if inspect.iscoroutine(pending):
                pending.close()
            raise
        return anyio.run(ON_LOOP.wait, pending, name, timeout)

    async def in_thread(self, call: Callable[[], T], name: str, timeout: float | None = None) -> T:
        if timeout is None:
            return call()
        from concurrent.futures import Future

        outcome: Future[T] = Future()

        def work() -> None:
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

        # A daemon, unlike an executor's thread, lets the process exit while a guard hangs.
        thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
        thread.start()
        thread.join(timeout)
        if not outcome.done():
            raise _timed_out(name, timeout)
        return outcome.result()


ON_LOOP = Waiter()
BLOCKING = Blocking()


def refuse_inside_loop(name: str) -> None:
    import anyio

    try:
        anyio.current_time()
    except anyio.NoEventLoopError:
        return
    raise PolicyError(f'{name!r} is async and an event loop is running. Use `await policy.check(...)`.')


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
