"""Tool-call guards that depend on what has happened in the conversation. Each reads a history item once per run."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, TypeAlias, get_args

from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.context import GuardContext
from handrail.errors import PolicyError
from handrail.history import HistoryItem, UserText
from handrail.verdicts import ALLOW, GuardrailResult
from handrail_detectors.options import check_choice, strings_in

CallGuard: TypeAlias = Callable[[GuardContext[Any], ToolCallInfo], GuardrailResult]
Consequence: TypeAlias = Literal['approve', 'block']


def max_calls(limit: int) -> CallGuard:
    """Block each tool's calls past `limit` since the last user message."""
    if type(limit) is not int or limit < 0:
        raise PolicyError('max_calls: `limit` must be a whole number, zero or more, as in max_calls(3).')
    return _MaxCalls(limit)


def after_reading(tools: Collection[str], *, then: Consequence = 'approve') -> CallGuard:
    """Once one of `tools` has put a result into the conversation, ask for approval of a call, or block it."""
    check_choice(then, get_args(Consequence), 'after_reading', 'then')
    return _AfterReading(frozenset(strings_in(tools, 'after_reading', 'tools')), then)


class _MaxCalls:
    __name__ = 'max_calls'
    stages = ('tool_call',)

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._block = GuardrailResult.block(f'Blocked: this tool has reached its limit of calls ({limit}) for now.')

    def __call__(self, ctx: GuardContext[Any], call: ToolCallInfo) -> GuardrailResult:
        ledger = ctx.state.get(_Ledger) or ctx.state.setdefault(_Ledger, _Ledger())
        return ALLOW if ledger.number_of(call, ctx.history) <= self._limit else self._block


class _Ledger:
    """Numbers each tool's calls in a turn, whether a call is first met in history or in the guard."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # Under a timeout, sibling calls are judged in threads.
        self._read = 0
        self._counts: Counter[str] = Counter()
        self._unanswered: dict[tuple[str, str], int] = {}

    def number_of(self, call: ToolCallInfo, history: Sequence[HistoryItem]) -> int:
        with self._lock:
            self._catch_up(history)
            return self._number(call)

    def _catch_up(self, history: Sequence[HistoryItem]) -> None:
        start = len(history)
        while start > self._read and not isinstance(history[start - 1], UserText):
            start -= 1
        if start > self._read:
            self._counts.clear()
            self._unanswered.clear()
        for item in history[start:]:
            if isinstance(item, ToolCallInfo):
                self._number(item)
            elif isinstance(item, ToolResultInfo):
                # Some providers use an id again, and that must count as another call.
                self._unanswered.pop((item.name, item.tool_call_id), None)
        self._read = max(self._read, len(history))

    def _number(self, call: ToolCallInfo) -> int:
        key = call.name, call.tool_call_id
        if not call.tool_call_id or key not in self._unanswered:
            self._counts[call.name] += 1
            self._unanswered[key] = self._counts[call.name]
        return self._unanswered[key]


class _AfterReading:
    __name__ = 'after_reading'
    stages = ('tool_call',)

    def __init__(self, tools: frozenset[str], then: Consequence) -> None:
        self.watches = tools
        self._verdict = GuardrailResult.approve if then == 'approve' else GuardrailResult.block

    def __call__(self, ctx: GuardContext[Any], call: ToolCallInfo) -> GuardrailResult:
        source = self._source(ctx)
        if source is not None:
            return self._verdict(f'This conversation holds untrusted content from {source}.')
        if not ctx.history_is_complete:
            return self._verdict('The provider holds earlier turns, which may include untrusted content.')
        return ALLOW

    def _source(self, ctx: GuardContext[Any]) -> str | None:
        """The tool that was read. It is remembered for the run, in case history is trimmed."""
        earlier: tuple[HistoryItem, ...] | str = ctx.state.get(self, ())
        if isinstance(earlier, str):
            return earlier
        history = tuple(ctx.history)
        start = min(len(earlier), len(history))
        while start and history[start - 1] is not earlier[start - 1]:  # History may be rewritten as well as extended.
            start -= 1
        for item in history[start:]:
            # A result has no name when its call is no longer in the history.
            if isinstance(item, ToolResultInfo) and (item.name in self.watches or not item.name):
                ctx.state[self] = source = item.name or 'an unknown tool'
                return source
        ctx.state[self] = history
        return None
