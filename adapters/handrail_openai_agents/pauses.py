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
    about_run = _note_of_run(scope)
    for item in interruptions:
        if note := (scope.notes or {}).get(item.call_id or '', {}) | about_run:
            # A copy: history holds the same call, and is sent to the provider.
            raw: Any = item.raw_item
            raw = raw.model_copy(update={_FIELD: note}) if isinstance(raw, BaseModel) else {**raw, _FIELD: note}
            item.raw_item = raw
            if note.get('arguments'):
                item.__class__ = _FinalArguments


def _note_of_run(scope: Scope) -> Item:
    run = scope.run
    note: Item = {} if run.conversation_id is None else {'conversation': run.conversation_id}
    if scope.policy.reads_history:
        note |= {'complete': run.history_is_complete, 'read': sorted(_tools_read(scope.transcript()))}
    return note


def _tools_read(history: Sequence[HistoryItem]) -> set[str]:
    return {item.name for item in history if isinstance(item, ToolResultInfo)}


def notes_in(saved: Item) -> dict[str, Item]:
    """The notes in a state's JSON, by call id."""
    pending = (saved.get('current_step') or {}).get('data', {}).get('interruptions', [])
    calls = (item['raw_item'] for item in pending)
    return {call.get('call_id') or call.get('id'): call[_FIELD] for call in calls if _FIELD in call}


def recall_history(scope: Scope, saved: Item, note: Item) -> None:
    made = (item['raw_item'] for item in saved.get('session_items', []) if item['type'] != 'tool_approval_item')
    scope.transcript.add([*as_items(saved.get('original_input', [])), *made])
    is_held = saved.get('conversation_id') or saved.get('previous_response_id')
    scope.run.history_is_complete = note.get('complete', bool(saved) and not is_held)
    if read := note.get('read'):  # A handoff may have taken results out of the state, but they were read.
        for name in sorted(set(read) - _tools_read(scope.transcript())):
            scope.transcript.add_result('', '', name)


def nested_state_in(saved: Item | None, call_id: str) -> Item | None:
    """The state of the agent that paused while it ran as this tool call."""
    calls = ((saved or {}).get('last_processed_response') or {}).get('functions', [])
    return next((call.get('agent_run_state') for call in calls if call['tool_call'].get('call_id') == call_id), None)
