"""Work that goes on beside its caller: a task on the event loop, or a thread for a sync caller."""

import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Generic, TypeVar, final

from handrail.chain.sync_and_async import Waiter, finish, on_this_loop

T = TypeVar('T')

_tasks: set[object] = set()
"""asyncio keeps only weak references to its tasks."""


@final
class Background(Generic[T]):
    """Starts `work` at once, and calls `then` at its end.

    It is in no task group, since a stream's generators cannot hold one open while they yield.
    """

    def __init__(
        self, work: Callable[[], Coroutine[Any, Any, T]], waiter: Waiter, then: Callable[[], None] | None = None
    ) -> None:
        self._outcome: Future[T] = Future()
        if then is not None:
            self._outcome.add_done_callback(lambda _: then())
        self._blocks = waiter.blocks
        self.is_cancelled = False
        if waiter.blocks:
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=[lambda: finish(self._run(work))], daemon=True).start()
        else:
            self._start_task(work)

    @property
    def is_done(self) -> bool:
        return self._outcome.done()

    def result(self) -> T:
        """What the work returned or raised, once it is done."""
        return self._outcome.result()

    async def wait(self) -> None:
        """Wait until the work has ended. A thread that was cancelled is abandoned."""
        if not self._blocks:
            await self._ended.wait()
        elif not self.is_cancelled:
            self._outcome.exception()

    def cancel(self) -> None:
        """Stop the work unless it is done. Any thread may call this."""
        if not self.is_done:
            self.is_cancelled = True
            if not self._blocks:
                self._cancel_task(None)

    async def _run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        try:
            self._outcome.set_result(await work())
        except Exception as error:
            self._outcome.set_exception(error)
        finally:
            if not self._outcome.done():
                self.is_cancelled = True
                self._outcome.set_exception(RuntimeError('A guard was cancelled before it reached a verdict.'))

    def _start_task(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        import anyio.lowlevel

        scope, self._ended = anyio.CancelScope(), anyio.Event()
        self._cancel_task = on_this_loop(scope.cancel)

        async def task() -> None:
            try:
                with scope:
                    await self._run(work)
            finally:
                self._ended.set()

        loop: Any = anyio.lowlevel.current_token().native_token
        if hasattr(loop, 'create_task'):
            _tasks.add(started := loop.create_task(task()))
            started.add_done_callback(_tasks.discard)
        else:
            import trio

            trio.lowlevel.spawn_system_task(task, context=contextvars.copy_context())
