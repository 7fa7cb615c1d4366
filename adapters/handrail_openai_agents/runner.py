"""The runner for protected agents."""

import asyncio
import contextlib
import warnings
from typing import Any, Unpack

from agents import (
    Agent,
    RunConfig,
    RunErrorHandlers,
    RunHooks,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    Session,
    TContext,
)
from agents import TResponseInputItem as InputItem
from agents.run import DEFAULT_MAX_TURNS, RunOptions

from handrail_openai_agents.launch import Launch
from handrail_openai_agents.scope import CURRENT
from handrail_openai_agents.streaming import GuardedStream


class GuardedRunner:
    """Takes the arguments of the SDK's `Runner`, and returns its results, for an agent that `protect` returned."""

    @classmethod
    async def run(
        cls,
        starting_agent: Agent[TContext],
        input: str | list[InputItem] | RunState[TContext],
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        launch = Launch(starting_agent, input, options)
        try:
            arguments = await launch.prepare()
            token = CURRENT.set(launch.scope)
            try:
                result = await Runner.run(**arguments)
            finally:
                CURRENT.reset(token)
            await launch.finish(result)
            return result
        except Exception as error:
            if (failure := await launch.explain(error)) is error:
                raise
        finally:
            await launch.close()
        raise failure

    @classmethod
    def run_sync(
        cls,
        starting_agent: Agent[TContext],
        input: str | list[InputItem] | RunState[TContext],
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        loop = _thread_loop()
        task = loop.create_task(cls.run(starting_agent, input, **options))
        try:
            return loop.run_until_complete(task)
        finally:
            if task.cancel():  # Interrupted. The loop outlives this call, and the run must not.
                with contextlib.suppress(asyncio.CancelledError):
                    loop.run_until_complete(task)

    @classmethod
    def run_streamed(
        cls,
        starting_agent: Agent[TContext],
        input: str | list[InputItem] | RunState[TContext],
        context: TContext | None = None,
        max_turns: int | None = DEFAULT_MAX_TURNS,
        hooks: RunHooks[TContext] | None = None,
        run_config: RunConfig | dict[str, Any] | None = None,
        previous_response_id: str | None = None,
        auto_previous_response_id: bool = False,
        conversation_id: str | None = None,
        session: Session | None = None,
        *,
        error_handlers: RunErrorHandlers[TContext] | None = None,
    ) -> RunResultStreaming:
        options = RunOptions(
            context=context,
            max_turns=max_turns,
            hooks=hooks,
            run_config=run_config,
            previous_response_id=previous_response_id,
            auto_previous_response_id=auto_previous_response_id,
            conversation_id=conversation_id,
            session=session,
            error_handlers=error_handlers,
        )
        return GuardedStream(Launch(starting_agent, input, options), max_turns)


def _thread_loop() -> asyncio.AbstractEventLoop:
    """The loop that the SDK's `run_sync` uses and leaves open, since sessions and clients bind to it."""
    with warnings.catch_warnings(action='ignore', category=DeprecationWarning):
        try:
            loop = asyncio.get_event_loop()
        except RuntimeError:
            loop = None
    if loop is None or loop.is_closed():
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
    if loop.is_running():
        raise RuntimeError('GuardedRunner.run_sync() cannot be called when an event loop is already running.')
    return loop
