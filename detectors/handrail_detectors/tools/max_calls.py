"""Limits how often each tool is called in a turn. It reads a history item once per run."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.context import GuardContext
from handrail.errors import PolicyError
from handrail.history import HistoryItem, UserText
from handrail.verdicts import ALLOW, GuardrailResult


def max_calls(limit: int) -> Callable[[GuardContext[Any], ToolCallInfo], GuardrailResult]:
    """Block each tool's calls past `limit` since the last user message."""
    if type(limit) is not int or limit < 0:
        raise PolicyError('max_calls: `limit` must be a whole number, zero or more, as in max_calls(3).')
    return _MaxCalls(limit)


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
