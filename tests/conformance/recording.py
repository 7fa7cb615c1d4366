"""Records the conversation of a test, so that it can be held again under another policy."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tests.conformance.drivers import Driver, NeedsApproval, Outcome, Turn
from tests.provider import Reply
from tests.provider.replies import Step, as_reply


@dataclass(repr=False)
class RecordedTool:
    function: Callable[..., Any]
    needs_approval: bool = False
    results: list[Any] = field(default_factory=list)
    """What each call returned or raised."""

    def __repr__(self) -> str:
        signature = f'{self.function.__qualname__} {self.name}{inspect.signature(self.function)}'
        return f'{signature} {self.needs_approval} {self.results}'

    @property
    def name(self) -> str:
        return self.function.__name__

    def watched(self) -> Callable[..., Any]:
        """The function, still sync or async, with its results recorded."""

        @functools.wraps(self.function)
        def call(*args, **kwargs):
            try:
                return self._keep(self.function(*args, **kwargs))
            except Exception as error:
                self.results.append(error)
                raise

        @functools.wraps(self.function)
        async def call_async(*args, **kwargs):
            try:
                return self._keep(await self.function(*args, **kwargs))
            except Exception as error:
                self.results.append(error)
                raise

        return call_async if inspect.iscoroutinefunction(self.function) else call

    def _keep(self, result: Any) -> Any:
        if not isinstance(result, Iterator):  # Reading one here would take it from the test.
            self.results.append(result)
        return result


@dataclass
class RecordedAgent:
    output_type: Any
    tools: list[RecordedTool] = field(default_factory=list)
    children: dict[str, 'RecordedAgent'] = field(default_factory=dict)
    """The agents that are its tools, by name."""


@dataclass
class RecordedTurn:
    agent: RecordedAgent
    turn: Turn
    outcome: Outcome
    replies: list[Reply] = field(default_factory=list)


class Recording:
    """Puts itself between a test and its driver. It records all but the policies."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.turns: list[RecordedTurn] = []
        self._built: dict[int, tuple[Any, ...]] = {}  # By id. Each entry holds the object, so that no id is reused.
        self._agent, self._as_tool, self._perform = driver.agent, driver.as_tool, driver.perform
        driver.agent, driver.as_tool, driver.perform = self.agent, self.as_tool, self.perform

    @property
    def digest(self) -> str:
        """The same for two tests that differ only in their policies."""
        driver = self.driver
        parts: list[object] = [driver.name, driver.api, driver.mode, driver.stored, driver.strict_schemas]
        outcomes = {id(recorded.outcome): index for index, recorded in enumerate(self.turns)}
        states = {recorded.outcome.state: index for index, recorded in enumerate(self.turns) if recorded.outcome.state}
        for recorded in self.turns:
            turn = recorded.turn
            linked = replace(turn, after=outcomes.get(id(turn.after)), state=states.get(turn.state, turn.state))
            parts += [linked, recorded.agent, recorded.replies, recorded.outcome.approvals]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def agent(self, policy, *, tools=(), output_type=str):
        recorded, watched = RecordedAgent(output_type), []
        for tool in tools:
            if id(tool) in self._built:
                _, child, name = self._built[id(tool)]
                recorded.children[name] = child
                watched.append(tool)
            elif isinstance(tool, NeedsApproval):
                recorded.tools.append(RecordedTool(tool.function, needs_approval=True))
                watched.append(NeedsApproval(recorded.tools[-1].watched()))
            else:
                recorded.tools.append(RecordedTool(tool))
                watched.append(recorded.tools[-1].watched())
        agent = self._agent(policy, tools=watched, output_type=output_type)
        self._built[id(agent)] = agent, recorded
        return agent

    def as_tool(self, agent, name):
        tool = self._as_tool(agent, name)
        self._built[id(tool)] = tool, self._built[id(agent)][1], name
        return tool

    async def perform(self, agent, turn, outcome):
        recorded = RecordedTurn(self._built[id(agent)][1], turn, outcome)
        self.turns.append(recorded)
        played = self.driver.provider.steps
        start = len(played)
        try:
            await self._perform(agent, turn, outcome)
        finally:
            recorded.replies = [_without_pause(step) for step in played[start:]]


def _without_pause(step: Step) -> Reply:
    """A pause waits for something that only the test does."""
    return replace(as_reply(step), pause=None, pause_after=0)
