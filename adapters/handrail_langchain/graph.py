"""A compiled graph that judges its input first, and gives its caller real values for stand-ins last."""

import contextlib
import copy
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.load import Serializable
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Send, StateSnapshot, StateUpdate

from handrail import PolicyError
from handrail.adapter import as_async, as_blocking, run_sync
from handrail_langchain import sdk_internals
from handrail_langchain.graph_input import Messages, admit
from handrail_langchain.invocation import CURRENT, Invocation, Wiring
from handrail_langchain.resume_values import scrubbed_resume
from handrail_langchain.stand_ins import Restoring
from handrail_langchain.state_updates import messages_in

Graph = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(repr=False)
class _Input:
    """The input of `astream_events`, which would repeat it in its first event. `astream` fills in the rest."""

    value: Any
    restoring: Restoring | None = None


class GuardedGraph(Graph):
    """`invoke`, `batch` and the other ways to run a graph all come through `stream` or `astream`."""

    def __init__(self, *, wiring: Wiring, **attributes: Any) -> None:
        super().__init__(**attributes)
        self.wiring = wiring

    @classmethod
    def around(cls, graph: Graph, wiring: Wiring) -> 'GuardedGraph':
        return cls(wiring=wiring, **{name: value for name, value in vars(graph).items() if name != '__orig_class__'})

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        def start(value: Any) -> AsyncIterator[Any]:
            return as_async(Graph.stream(self, value, config, **options))

        return as_blocking(self._guarded(start, _Input(input), config, options, sync=True))

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        given = input if isinstance(input, _Input) else _Input(input)
        return self._guarded(
            lambda value: Graph.astream(self, value, config, **options), given, config, options, sync=False
        )

    async def _guarded(
        self, start: Any, given: _Input, config: RunnableConfig | None, options: dict[str, Any], *, sync: bool
    ) -> AsyncGenerator[Any, None]:
        if isinstance(given.value, Sequence | Serializable):  # LangGraph would store and trace it, and then fail.
            kind = type(given.value).__name__
            raise PolicyError(f"A graph's input is its state, not a {kind}. Write {{'messages': [('user', text)]}}.")
        invocation = self._invocation(config, options.get('context'), sync=sync)
        given.value = await self._admit(invocation, await self._admit_sends(invocation, given.value))
        given.value = await scrubbed_resume(invocation, given.value, lambda: self._thread(invocation))
        restoring = given.restoring = Restoring(invocation)
        modes = options.get('stream_mode') or ('values' if invocation.is_nested else self.stream_mode)
        try:
            async with contextlib.aclosing(start(given.value)) as items:
                while True:
                    # Only while the graph runs: between items, the context is the caller's.
                    token = CURRENT.set(invocation)
                    try:
                        item = await anext(items, given)
                    finally:
                        CURRENT.reset(token)
                    if item is given:
                        break
                    for shown in await restoring.of_stream(item, modes, options):
                        yield shown
        except Exception:
            if invocation.undecided and not invocation.run.is_undecided and self._has_thread(invocation):
                # The prompt has passed, but the node that would have stored it has failed.
                await self._overwrite(invocation, list(invocation.undecided.values()), START)
            raise
        if not self.wiring.is_agent and isinstance(invocation.run.failure, PolicyError):
            raise invocation.run.failure  # A node has caught the refusal of an unguarded agent or tool.
        if invocation.has_begun:
            invocation.run.finish(invocation.known_tools if invocation.is_nested else ())

    def astream_events(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        if options.get('version') == 'v3':
            self._refuse_protocol_events()
            return super().astream_events(input, config, **options)
        return self._events(_Input(input), config, options)

    def stream_events(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        self._refuse_protocol_events()
        return super().stream_events(input, config, **options)

    def _refuse_protocol_events(self) -> None:
        if self.wiring.policy.masks:
            raise PolicyError("Stand-ins cannot be restored in version 3 events. Use stream_mode='messages'.")

    async def _events(
        self, given: _Input, config: RunnableConfig | None, options: dict[str, Any]
    ) -> AsyncIterator[Any]:
        async with contextlib.aclosing(super().astream_events(given, config, **options)) as events:
            async for event in events:
                if event['data'].get('input') is given:
                    event['data']['input'] = given.value
                for shown in await given.restoring.of_event(event) if given.restoring else [event]:
                    yield shown

    def bulk_update_state(self, config: RunnableConfig, supersteps: Sequence[Sequence[StateUpdate]]) -> RunnableConfig:
        return super().bulk_update_state(config, run_sync(self._admit_updates(config, supersteps, sync=True)))

    async def abulk_update_state(
        self, config: RunnableConfig, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        return await super().abulk_update_state(config, await self._admit_updates(config, supersteps, sync=False))

    async def _admit_updates(
        self, config: RunnableConfig, supersteps: Sequence[Sequence[StateUpdate]], *, sync: bool
    ) -> list[list[StateUpdate]]:
        async def admitted(values: Any, *rest: Any) -> StateUpdate:
            if isinstance(values, list) and rest[:1] == ('__copy__',):  # The updates to make to a fork.
                values = [(await admitted(*update))[:2] for update in values]
            elif messages_in(values) is not None:
                values = await self._admit(self._invocation(config, None, sync=sync), values, is_update=True)
            return StateUpdate(values, *rest)

        return [[await admitted(*update) for update in step] for step in supersteps]

    async def _admit_sends(self, invocation: Invocation, given: Any) -> Any:
        """A `Send` in a `Command` hands a node a state of the caller's making, which is stored too."""
        if not isinstance(given, Command) or not given.goto:
            return given
        targets: list[Any] = list(given.goto) if isinstance(given.goto, list | tuple) else [given.goto]
        for at, target in enumerate(targets):
            if isinstance(target, Send) and isinstance(target.arg, dict):
                apart = Invocation(self.wiring, invocation.config, invocation.deps, sync=invocation.sync)
                targets[at] = copy.copy(target)
                targets[at].arg = await self._admit(apart, target.arg, is_update=True)
        return replace(given, goto=targets)

    def _invocation(self, config: RunnableConfig | None, context: Any, *, sync: bool) -> Invocation:
        deps = sdk_internals.context_of_run(self.context_schema, context)
        return Invocation(self.wiring, sdk_internals.config_of_run(self.config, config), deps, sync=sync)

    async def _admit(self, invocation: Invocation, given: Any, *, is_update: bool = False) -> Any:
        async def load() -> Messages:
            state = await self._thread(invocation)
            return list((state and messages_in(state.values)) or ())

        return await admit(invocation, given, load, lambda new: self._overwrite(invocation, new), is_update=is_update)

    async def _thread(self, invocation: Invocation) -> StateSnapshot | None:
        if not self._has_thread(invocation):
            return None
        return self.get_state(invocation.config) if invocation.sync else await self.aget_state(invocation.config)

    def _has_thread(self, invocation: Invocation) -> bool:
        """Whether there may be messages from earlier calls. A subgraph keeps none unless it is told to."""
        if invocation.is_nested:
            return self.checkpointer is True and sdk_internals.checkpointer_in(invocation.config) is not None
        saver = self.checkpointer not in (None, False, True) or sdk_internals.checkpointer_in(invocation.config)
        return bool(saver) and 'thread_id' in invocation.config['configurable']

    async def _overwrite(self, invocation: Invocation, messages: Messages, as_node: str | None = None) -> None:
        steps = [[StateUpdate({'messages': messages}, as_node)]]
        if invocation.sync:
            super().bulk_update_state(invocation.config, steps)
        else:
            await super().abulk_update_state(invocation.config, steps)
