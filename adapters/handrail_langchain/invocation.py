"""One call of a guarded graph: its `Run`, and what its nodes share."""

import asyncio
import contextlib
import threading
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, final
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import get_runtime

from handrail import Policy, PolicyError
from handrail.adapter import Outcome, Part, Run
from handrail_langchain import sdk_internals
from handrail_langchain.edited_calls import EditedCalls
from handrail_langchain.messages import parts_of, source_of
from handrail_langchain.pauses import Pauses

CURRENT: ContextVar['Invocation | None'] = ContextVar('handrail_invocation', default=None)
TOOLS_UNDER: WeakKeyDictionary[Policy, frozenset[str]] = WeakKeyDictionary()
"""The tools of all the agents that have been built with a policy."""


@final
@dataclass(eq=False)
class Wiring:
    """What is fixed when a graph is built. Its copies share it."""

    policy: Policy
    trace_content: bool
    is_agent: bool = False
    output_tools: frozenset[str] = frozenset()
    tool_names: Sequence[str] = ()
    may_overlap: bool = False
    """Whether nothing reads the prompt before the model does, so that parallel guards can run beside that."""
    loop_entry: str = 'model'
    """The node that follows the tools."""

    @property
    def guards_results(self) -> bool:
        return self.policy.covers('tool_result') or self.policy.masks

    def invocation(self) -> 'Invocation':
        """The invocation that a node of this graph runs in."""
        if (current := CURRENT.get()) is None or current.wiring is not self:
            raise PolicyError(
                'This agent was compiled again, which left out its guards. Run what create_agent returned.'
            )
        return current


class _ThreadLock:
    """A lock between threads, for `async with` in code that never suspends."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


@final
class Invocation:
    """One call of a guarded graph. Its nodes find it in `CURRENT`, and `outer` is that of a graph around it."""

    def __init__(self, wiring: Wiring, config: RunnableConfig, deps: Any, *, sync: bool) -> None:
        self.wiring, self.policy, self.config, self.sync = wiring, wiring.policy, config, sync
        self.outer = CURRENT.get()
        self.is_nested = sdk_internals.is_nested(config)
        self.deps = get_runtime().context if deps is None and self.is_nested else deps
        self._lock: Any = _ThreadLock() if sync else asyncio.Lock()
        self.serial: Any = self._lock if sync else contextlib.nullcontext()
        """Held around the guards of a tool. Sync tools run in threads, and a `Run` is not made for those."""
        self.run = self._start({})
        self.given: list[BaseMessage] | None = None
        """The conversation as the entry left it, or `None` if the call brought no message."""
        self.has_begun = False
        self.undecided: dict[str | None, BaseMessage] = {}
        """By id, prompts that parallel guards have yet to pass. The graph's state has placeholders."""
        self.for_provider: dict[str | None, BaseMessage] = {}
        """By id, replies with the signed blocks that history has dropped."""
        self.pauses: Pauses = Pauses(EditedCalls() if self.outer is None else self.outer.pauses.edited_calls)
        self.answers: list[tuple[Any, Any]] = []
        """Each structured or direct answer as the state has it, and with real values."""

    @property
    def known_tools(self) -> Collection[str]:
        """The tools that the policy may name. An agent inside a graph may share it with others there."""
        return TOOLS_UNDER.get(self.policy, ()) if self.is_nested else self.wiring.tool_names

    def _start(self, resume: dict[str, Any]) -> Run:
        outer, thread = self.outer, self.config['configurable'].get('thread_id')
        conversation = outer and outer.run.conversation_id if thread is None else str(thread)
        while outer is not None and not outer.wiring.is_agent:
            outer = outer.outer
        parent = None if outer is None else outer.run
        run = self.policy.start(
            deps=self.deps, conversation_id=conversation, resume=resume, parent=parent, sync=self.sync
        )
        run.settings.native, run.settings.trace_content = self.config, self.wiring.trace_content
        return run

    async def request(self, messages: Sequence[BaseMessage], new: Sequence[int] = ()) -> Outcome:
        """Give the run its first sight of the conversation. `new` are the positions of what the caller has added."""
        if any(source_of(message) == 'summarization' for message in messages):
            self.run.settings.history_is_complete = False
        parts, added = parts_of(messages, self.wiring.output_tools), set(new)
        return await self.run.request([part._replace(is_new=True) if part.ref[0] in added else part for part in parts])  # type: ignore[index]

    async def begin(self, state: Any, runtime: Any, *, at_model: bool = False) -> None:
        """Call first in each node. Where the graph goes on from a checkpoint, so does the run."""
        if not self.has_begun:
            async with self._lock:
                if not self.has_begun:
                    await self._begin(state['messages'], runtime, at_model)
                    self.has_begun = True
        if self.run.failure is not None:
            raise self.run.failure

    async def _begin(self, messages: Sequence[BaseMessage], runtime: Any, at_model: bool) -> None:
        # A call that starts anywhere but at the model, or with no message, resumes.
        # So does a subgraph whose state has moved on, since it is given its first input again when it resumes.
        if not at_model or self.given is None or (self.is_nested and _replies(messages) > _replies(self.given)):
            self.run = self._start(await self.pauses.load(runtime.execution_info, sync=self.sync))
            unless_failed(await self.request(messages))
        self.run.settings.native = runtime if at_model else get_runtime()

    async def scrubbed(self, value: Any, tool: str, call_id: str) -> Any:
        """A value after the result redactors of `tool`, and with stand-ins."""
        async with self.serial:
            outcome = await self.run.scrub([Part(0, 'notice', value, tool, call_id)])
        return unless_failed(outcome).edits.get(0, value)

    def note_for(self, state: Any, call_ids: Sequence[str]) -> dict[str, Any]:
        """What a question about these calls must carry, for the run to go on in any process."""
        return self.pauses.note(self.run.dump(parts_of(state['messages'], self.wiring.output_tools)), call_ids)


def unless_failed(outcome: Outcome) -> Outcome:
    """The outcome. Raises its error, if it has one."""
    if outcome.error is not None:
        raise outcome.error
    return outcome


def _replies(messages: Sequence[BaseMessage]) -> int:
    return sum(isinstance(message, AIMessage) for message in messages)
