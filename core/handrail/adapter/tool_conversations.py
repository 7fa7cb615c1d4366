"""Conversations of which only the tools' side can be seen, as in an MCP server: no prompts, no answers and no end."""

import itertools
import json
import os
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, Final, Protocol, final

from handrail.adapter.arguments import Arguments, Parameters
from handrail.adapter.json_patching import as_json_value
from handrail.adapter.json_schema import Schema
from handrail.adapter.parts import DROP, Part
from handrail.adapter.scrubbing import Scrubber
from handrail.adapter.tool_history import ToolHistory
from handrail.adapter.tools import Keep, Proceed, Refuse, Tools
from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.chain.checker import Checker
from handrail.chain.plan import Plan
from handrail.chain.sync_and_async import ON_LOOP
from handrail.chain.tool_directory import ToolDirectory
from handrail.chain.tool_rules import ToolRules
from handrail.history import UserText
from handrail.tool_names import ToolNames

_MOST_CALLS_IN_A_TURN: Final = 10_000  # Guards keep a note of each call until the turn ends.


class _Policy(Protocol):
    plan: Plan


@final
class ToolConversation:
    """What the calls of one client share. A failure ends one call, and the conversation goes on.

    turn_gap     After so many seconds with no call or result, the next call starts a turn, which counts as a new run.
    is_complete  False if the client may have made earlier calls that are not known here.
    """

    def __init__(self, policy: _Policy, conversation_id: str, *, turn_gap: float, is_complete: bool = True) -> None:
        self._plan = policy.plan
        self._id = conversation_id
        self._turn_gap = turn_gap
        self._is_complete = is_complete
        self._directory = ToolDirectory(self._plan)
        self._history = ToolHistory(self._plan)
        self._unseen: set[str] = set()
        """The watched names that no tool here goes by."""
        self._start_turn()

    def tool(self, name: str) -> ToolRules:
        return self._directory.rules(name)

    def reads_results_of(self, name: str) -> bool:
        """Whether any guard has a use for this tool's results, now or in history."""
        return self._plan.reads_history or self.tool(name).covers('tool_result')

    def relies_on_earlier_calls(self, name: str) -> bool:
        """Whether the rules for this tool would fail, or let everything pass, if each call were a conversation."""
        rules = self.tool(name)
        enforced = (step.guard for step in rules.steps['tool_call'] if not step.shadow)
        return rules.is_revealed or any(getattr(guard, 'counts_calls', False) for guard in enforced)

    def offer(self, names: Collection[str]) -> set[str]:
        """Note all the tools, and return the policy's names that none has. Raises `PolicyError` for a near miss.

        A watched tool that is missing counts as read, since the client may get it from elsewhere.
        """
        self._directory.offer(names, ())
        unmatched = self._directory.unmatched()
        watched = ToolNames(name for step in self._plan.steps['tool_call'] for name in step.watches)
        self._unseen = unmatched.intersection(watched)
        return unmatched

    def begin(self, tool: str, arguments: Mapping[str, Any], *, deps: Any = None, native: Any = None) -> 'Exchange':
        """Start on one call, or on another request whose answer the model will read, under a name of its own."""
        if time.monotonic() - self._last_active > self._turn_gap or next(self._calls) > _MOST_CALLS_IN_A_TURN:
            self._start_turn()
            self._history.add(UserText(''))
        self._note()
        return Exchange(self, self._checker(deps, native), ToolCallInfo(tool, dict(arguments), _new_id()), self._note)

    async def aside(self, value: Any, tools: Collection[str], *, deps: Any = None, native: Any = None) -> Any:
        """Judge JSON data that is no result, such as a log message, with the result guards of all of `tools`.

        Returns the same object, a replacement of its type, or `DROP`. Guards take it for a result of the first tool.
        It spends no retry, and stays out of history.
        """
        if not (value and isinstance(value, str | dict | list)):
            return value
        if not any(self.tool(name).covers('tool_result') for name in tools):
            return value
        applying = {step for name in tools for step in self.tool(name).steps['tool_result']}
        # Always as text, which is the one form that any result guard can be expected to take.
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        steps = [step for step in self._plan.steps['tool_result'] if step in applying]
        checker = self._checker(deps, native)
        decision = await checker.judge('tool_result', steps, ToolResultInfo(next(iter(tools)), result=text))
        await checker.report(decision)
        if decision.refused or not isinstance(decision.value, str):
            return DROP
        if decision.value == text:
            return value
        return decision.value if isinstance(value, str) else _parsed_like(value, decision.value)

    def _start_turn(self) -> None:
        self._run_id = _new_id()
        self._state: dict[Any, Any] = {}
        self._retries: dict[str, int] = {}
        self._calls = itertools.count(1)
        self._last_active = time.monotonic()

    def _note(self, *items: ToolCallInfo | ToolResultInfo) -> None:
        self._last_active = time.monotonic()
        for item in items:
            self._history.add(item)

    def _checker(self, deps: Any, native: Any) -> Checker:
        unseen = [ToolResultInfo(name, result='') for name in sorted(self._unseen)]
        checker = Checker(self._plan, ON_LOOP, deps, self._id, lambda: (*unseen, *self._history.items()))
        checker.run_id, checker.state, checker.retries = self._run_id, self._state, self._retries
        checker.settings.native = native
        checker.settings.history_is_complete = self._is_complete and not self._history.has_overflowed
        return checker


@final
class Exchange:
    """One call, from its verdict to its results. Its methods raise what `Run`'s do."""

    def __init__(
        self, conversation: ToolConversation, checker: Checker, call: ToolCallInfo, note: Callable[..., None]
    ) -> None:
        self._conversation = conversation
        self._checker = checker
        self._tools = Tools(checker, Scrubber(checker))
        self._part = Part(None, 'call', call.args, call.name, call.tool_call_id)
        self._call = call
        self._note = note
        self._is_noted = False
        self.tool = call.name
        self.is_read = conversation.reads_results_of(call.name)
        self.settings = checker.settings

    async def call(self, schema: dict[str, Any], *, can_pause: bool, approved: bool = False) -> Proceed | Refuse:
        """Judge the call as `Run.call` does. `approved` says that a person has just agreed to the last `Ask`."""
        if approved:
            await self._tools.records.answer(self._part, self._tools.rules(self.tool), approved=True)
        verdict = await self._tools.call(self._part, Parameters(schema=schema), None, approved, can_pause, None)
        if isinstance(verdict, Refuse):
            self._record(verdict.message, has_run=False)
        else:
            self._call = verdict.call
        return verdict

    async def deny(self, notice: str) -> None:
        """Record that a person did not approve the call, and that the model is told `notice`."""
        await self._tools.records.answer(self._part, self._tools.rules(self.tool), approved=False)
        self._record(notice, has_run=False)

    async def release(self, verdict: Proceed) -> Arguments:
        """See `Run.release`."""
        self._note()
        return await self._tools.release(verdict)

    async def revealed(self) -> dict[str, Any]:
        """The arguments of a request that is no call, with real values if its name is in `reveal_to`."""
        if (stand_ins := self._checker.stand_ins) is not None and stand_ins.reveals(self.tool):
            with suppress(LookupError):  # An unknown stand-in goes on as it is, and finds nothing.
                real = await stand_ins.restore_strictly(self._call.args)
                await self._checker.report_reveal(self._checker.new_decision('tool_call', self._call), real.kinds)
                return dict(real.value)
        return self._call.args

    async def result(
        self, value: Any, *, schema: dict[str, Any] | None = None, key: str | None = None
    ) -> Keep | Refuse:
        """Judge a result, or one of its parts. A replacement becomes JSON data, and must fit `schema`.

        key  The schema is that of an object which holds the value under this key.
        """

        def fit(replacement: Any) -> Any:
            data = as_json_value(replacement)
            if schema is not None:
                # Any guard but a scanner may have changed `value` in place.
                is_intact = all(step.scans for step in self._tools.rules(self.tool).steps['tool_result'])
                new, old = (data, value) if key is None else ({key: data}, {key: value})
                Schema(schema).check_changes(new, old if is_intact else None)
            return data

        verdict = await self._tools.judge_result(self._call, value, fit, None)
        self._record(verdict.value if isinstance(verdict, Keep) else verdict.message)
        return verdict

    async def aside(self, value: Any) -> Any:
        """Judge what comes with this call and is not its result. See `ToolConversation.aside`."""
        return await self._conversation.aside(value, [self.tool], deps=self.settings.deps, native=self.settings.native)

    def _record(self, result: Any, *, has_run: bool = True) -> None:
        call = self._call
        item = ToolResultInfo(call.name, call.args, call.tool_call_id, result=result, has_run=has_run)
        self._note(*([item] if self._is_noted else [call, item]))
        self._is_noted = True


def _parsed_like(original: Any, text: str) -> Any:
    """JSON text as data of the original's type, or `DROP` if it is not that."""
    try:
        data = json.loads(text)
    except ValueError:
        return DROP
    return data if type(data) is type(original) else DROP


def _new_id() -> str:
    return os.urandom(16).hex()
