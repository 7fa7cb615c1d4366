"""What must outlive an approval pause. It travels as one extra field of each pending call, in the SDK's own state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from agents import ToolApprovalItem
from pydantic import BaseModel
from pydantic_core import from_json

from handrail import HistoryItem, ToolResultInfo
from handrail_openai_agents.items import Item, as_item, as_items
from handrail_openai_agents.scope import Scope

_FIELD: Final = 'handrail'


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """A pending call as the person who decides must see it."""

    tool: str
    args: dict[str, Any] = field(repr=False)
    """What the tool will run with, after every replacement, as JSON values."""
    reason: str | None


def approval_request(interruption: ToolApprovalItem) -> ApprovalRequest:
    """Describe one of `result.interruptions` or `state.get_interruptions()`, in any process."""
    note = as_item(interruption.raw_item).get(_FIELD, {})
    arguments = note.get('arguments') or interruption.arguments or '{}'
    try:
        args = from_json(arguments)
    except ValueError:
        args = None
    return ApprovalRequest(
        interruption.name or '', args if isinstance(args, dict) else {'input': arguments}, note.get('reason')
    )


class _FinalArguments(ToolApprovalItem):
    """Shows what will run. `raw_item` keeps the model's own arguments, by which the SDK knows the call."""

    @property
    def arguments(self) -> str | None:
        return as_item(self.raw_item).get(_FIELD, {}).get('arguments') or super().arguments


def annotate(scope: Scope, interruptions: Sequence[ToolApprovalItem]) -> None:
    for item in interruptions:
        if not (note := _note_of_run(scope) | (scope.notes or {}).get(item.call_id or '', {})):
            continue
        raw: Any = item.raw_item
        extra = {_FIELD: as_item(raw).get(_FIELD, {}) | note}
        # A copy: history holds the same call, and is sent to the provider.
        raw = raw.model_copy(update=extra) if isinstance(raw, BaseModel) else {**raw, **extra}
        item.raw_item = raw
        if extra[_FIELD].get('arguments'):
            item.__class__ = _FinalArguments


def _note_of_run(scope: Scope) -> Item:
    if not scope.policy.reads_history:
        return {}
    results = _count_results(scope.transcript()) if scope.run.history_is_complete else None
    return {'conversation': scope.run.conversation_id, 'results': results}


def _count_results(history: Sequence[HistoryItem]) -> int:
    return len({item.tool_call_id for item in history if isinstance(item, ToolResultInfo)})


def note_in(saved: Item) -> Item:
    pending = (saved.get('current_step') or {}).get('data', {}).get('interruptions', [])
    return next((item['raw_item'][_FIELD] for item in pending if _FIELD in item['raw_item']), {})


def items_in(saved: Item) -> list[Item]:
    made = (item['raw_item'] for item in saved.get('session_items', []) if item['type'] != 'tool_approval_item')
    return [*as_items(saved.get('original_input', [])), *made]


def kept_all_history(saved: Item, note: Item, history: Sequence[HistoryItem]) -> bool:
    """False if the provider holds earlier turns, or a handoff filter took results out of the state."""
    if 'results' in note:
        return note['results'] is not None and _count_results(history) >= note['results']
    return bool(saved) and not (saved.get('conversation_id') or saved.get('previous_response_id'))


def nested_state_in(saved: Item | None, call_id: str) -> Item | None:
    """The state of the agent that paused while it ran as this tool call."""
    calls = ((saved or {}).get('last_processed_response') or {}).get('functions', [])
    return next((call.get('agent_run_state') for call in calls if call['tool_call'].get('call_id') == call_id), None)
