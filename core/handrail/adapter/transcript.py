"""The conversation as guards see it in `ctx.history`."""

from collections.abc import Iterable, Sequence
from typing import final

from handrail.adapter.arguments import decode
from handrail.adapter.parts import FROM_MODEL, Part
from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.history import HistoryItem, ModelText, UserText


@final
class Transcript:
    """Collects guarded parts, and makes history items of them only when a guard asks.

    It only grows, whatever a history processor or a handoff filter takes out of the model's input.
    """

    def __init__(self, earlier: Sequence[HistoryItem] = ()) -> None:
        self._items = tuple(earlier)
        self._unread: list[Part] = []
        self._calls: dict[str, ToolCallInfo] = {}
        self._unsent: dict[str, Part] = {}
        """By call id, results that the model has yet to get. The other calls of their step were made without them."""
        self._answered: set[str] = set()
        self.read_elsewhere: set[str] = set()
        """Tools whose results count as read, though an inner agent got them, or a saved history has lost them."""

    def start_from(self, items: Sequence[HistoryItem]) -> None:
        """Take the conversation so far from another process."""
        self._items = tuple(items)

    def end_step(self) -> None:
        """Append the results that were waiting for the model to get them."""
        if self._unsent:
            self._answered.update(self._unsent)
            self._unread += self._unsent.values()
            self._unsent = {}

    def add(self, parts: Iterable[Part]) -> None:
        self.end_step()
        for part in parts:
            self._unread.append(part)
            if part.kind in FROM_MODEL:
                self._answered.discard(part.call_id)  # Some models number the calls of each response from zero.
            elif part.call_id:
                self._answered.add(part.call_id)

    def add_result(self, part: Part) -> None:
        """Note the result of one of the latest calls, once. It joins the history when the step ends."""
        if part.call_id not in self._answered:
            self._unsent[part.call_id] = part

    def note_call(self, part: Part) -> None:
        """Note a call that the history lacks, so that its result has a name and arguments."""
        self._calls[part.call_id] = call_of(part)

    def items(self) -> tuple[HistoryItem, ...]:
        if self._unread:
            unread, self._unread = self._unread, []
            self._items += tuple(item for item in map(self._item_for, unread) if item is not None)
        if self.read_elsewhere:
            lost, self.read_elsewhere = self.read_elsewhere - _tools_in(self._items), set()
            self._items += tuple(ToolResultInfo(name, result='') for name in sorted(lost))
        return self._items

    def tools_read(self) -> set[str]:
        """The names of the tools whose results are in the conversation."""
        return _tools_in(self.items()).union(part.tool for part in self._unsent.values() if part.has_run)

    def _item_for(self, part: Part) -> HistoryItem | None:
        match part.kind:
            case 'user':
                return UserText(part.value)
            case 'text' | 'answer' | 'refusal' if isinstance(part.value, str):
                return ModelText(part.value)
            case 'call':
                self._calls[part.call_id] = call = call_of(part)
                return call
            case 'result' | 'notice' | 'hosted_result':
                return result_of(part, self._calls.get(part.call_id))
        return None


def _tools_in(items: Sequence[HistoryItem]) -> set[str]:
    return {item.name for item in items if isinstance(item, ToolResultInfo) and item.has_run}


def call_of(part: Part) -> ToolCallInfo:
    """A call part as guards see it. Arguments that are no JSON object count as none."""
    return ToolCallInfo(part.tool, decode(part.value) or {}, part.call_id)


def result_of(part: Part, call: ToolCallInfo | None) -> ToolResultInfo:
    """A result part as guards see it, with the name and arguments of its call if that is known."""
    call = call or ToolCallInfo('')
    return ToolResultInfo(part.tool or call.name, call.args, part.call_id, result=part.value, has_run=part.has_run)
