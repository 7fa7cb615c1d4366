"""The result of a streamed run, which exists before the input has been judged."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Literal, cast

from agents import InputGuardrailTripwireTriggered, Runner, RunResultStreaming, StreamEvent

from handrail import InputBlocked, OutputBlocked
from handrail_openai_agents.launch import Launch
from handrail_openai_agents.restoring import Restorer
from handrail_openai_agents.scope import CURRENT


class GuardedStream(RunResultStreaming):
    """`run_streamed` must return at once, and the SDK must not be given a prompt before its verdict.

    So this starts as the result of an empty run. Once the SDK's run begins, the two share all their attributes.
    """

    __slots__ = ('_error', '_has_begun', '_is_last_turn', '_launch', '_sdk', '_task')

    def __init__(self, launch: Launch, max_turns: int | None) -> None:
        super().__init__([], [], [], None, [], [], [], [], launch.context, launch.scope.agent, 0, max_turns, None, None)
        self._launch = launch
        self._sdk: RunResultStreaming | None = None
        self._error: Exception | None = None
        self._is_last_turn = False
        self._has_begun = asyncio.Event()
        self.run_loop_task = self._task = asyncio.create_task(self._drive())
        self._task.add_done_callback(self._on_done)

    async def _drive(self) -> None:
        launch = self._launch
        try:
            arguments = await launch.prepare()
            CURRENT.set(launch.scope)
            self._sdk = sdk = Runner.run_streamed(**arguments)
            del arguments
            loop_task, self.__dict__ = sdk.run_loop_task, sdk.__dict__
            self._has_begun.set()
            if self._is_last_turn:
                sdk.cancel('after_turn')
            assert loop_task is not None
            await loop_task
            await launch.finish(self)
        except Exception as error:
            self._error = await launch.explain(error)
            if isinstance(launch.scope.failure, InputGuardrailTripwireTriggered):
                self.input = []
        finally:
            await launch.close()
        if self._error is not None:
            raise self._error

    def _on_done(self, task: 'asyncio.Task[None]') -> None:
        if not task.cancelled():
            task.exception()  # `stream_events` reports it.
        if self._sdk is None:
            self.is_complete = True
            self._has_begun.set()

    @property
    def run_loop_exception(self) -> BaseException | None:
        return self._error or super().run_loop_exception

    @property
    def failure_stage(self) -> Literal['model', 'input_guardrail', 'output_guardrail'] | None:
        if isinstance(self._error, InputBlocked):
            return 'input_guardrail'
        if isinstance(self._error, OutputBlocked):
            return 'output_guardrail'
        return super().failure_stage if self._launch.scope.failure is None else None

    def cancel(self, mode: Literal['immediate', 'after_turn'] = 'immediate') -> None:
        if self._sdk is not None:
            self._sdk.cancel(mode)
        elif mode == 'immediate':
            self.is_complete = True
            self._task.cancel()
        else:
            self._is_last_turn = True

    async def stream_events(self) -> AsyncIterator[StreamEvent]:
        scope = self._launch.scope
        try:
            await self._has_begun.wait()
            if self._sdk is not None:
                restorer = Restorer(scope.run) if scope.policy.masks else None
                async with aclosing(cast(AsyncGenerator[StreamEvent, None], self._sdk.stream_events())) as events:
                    async for event in events:
                        if restorer is None:
                            yield event
                        else:
                            for restored in await self._restore(restorer, event):
                                yield restored
        except asyncio.CancelledError:
            self.cancel()
            raise
        except Exception:
            await self._settle()
            if scope.failure is None:
                raise
        await self._settle()
        if self._error is not None:
            raise self._error

    async def _restore(self, restorer: Restorer, event: StreamEvent) -> list[StreamEvent]:
        try:
            return await restorer.restore(event)
        except Exception:  # The store of stand-ins failed, and the SDK's run knows nothing of it.
            self.cancel()
            raise

    async def _settle(self) -> None:
        if not self._task.done():
            await asyncio.wait([self._task])
