"""Saves what must outlive an approval pause, as one extra field of each pending call in the SDK's own state."""

from dataclasses import dataclass, field
from typing import Any, Final, cast

from agents import RunResult, RunResultStreaming, RunState, ToolApprovalItem

from handrail.adapter import decode
from handrail_openai_agents.scope import Scope
from handrail_responses.items import Item, as_item, as_items, parts_of

_FIELD: Final = 'handrail'


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """A pending call as the person who decides must see it."""

    tool: str
    args: dict[str, Any] = field(repr=False)
    """The call's JSON after every replacement, before the tool's defaults and conversions."""
    reason: str | None
    namespace: str | None = None
    """Set if the tool is in one. Another namespace may have a tool of the same name."""


def approval_request(interruption: ToolApprovalItem) -> ApprovalRequest:
    """Describe one of `result.interruptions` or `state.get_interruptions()`, in any process."""
    note = _note_on(interruption)
    args = decode(arguments := note.get('arguments') or interruption.arguments)
    args = {'input': arguments} if args is None else args
    namespace = None if interruption.tool_namespace == interruption.name else interruption.tool_namespace
    return ApprovalRequest(interruption.name or '', args, note.get('reason'), namespace)


class _ChangedCall(ToolApprovalItem):
    """Shows what will run. `raw_item` keeps the model's own arguments, by which the SDK knows the call."""

    @property
    def arguments(self) -> str | None:
        return _note_on(self).get('arguments') or super().arguments


def annotate(scope: Scope, result: RunResult | RunResultStreaming) -> None:
    """Write on each pending call what its approver must see, and what the run needs in order to go on."""
    dump = scope.run.dump(parts_of(as_items(result.to_input_list()), scope.policy.mentioned))
    if scope.policy.reads_history:  # A state alone does not tell whether the provider's turns are this run's own.
        dump['complete'] = scope.run.settings.history_is_complete
    for position, item in enumerate(result.interruptions):
        key, saved = (item.agent.name, item.call_id), _note_on(item)
        # An inner run has written its own calls' notes, and a call that nobody decided is not judged again.
        note = dict(scope.notes[key] if key in scope.notes else saved or scope.waiting.get(key, {}))
        note.pop(f'run{len(scope.callers)}', None)
        note |= {f'run{len(scope.callers)}': dump} if dump else {}
        if note or saved:
            raw = cast(Any, item.raw_item)  # It is copied: history holds the same call, and is sent to the provider.
            item.raw_item = raw | {_FIELD: note} if isinstance(raw, dict) else raw.model_copy(update={_FIELD: note})
        if note.get('arguments'):
            result.interruptions[position] = changed = object.__new__(_ChangedCall)
            vars(changed).update(vars(item))


def notes_in(state: RunState[Any]) -> dict[tuple[str, str | None], Item]:
    return {(item.agent.name, item.call_id): _note_on(item) for item in state.get_interruptions()}


def dump_in(notes: dict[Any, Item], depth: int) -> Item:
    """What `Run.dump` gave when the run at `depth` paused. In version 0.1, the note itself was the outermost run's."""
    note = next(iter(notes.values()), {})
    return dict(note.get(f'run{depth}', {} if depth else note))


def _note_on(item: ToolApprovalItem) -> Item:
    return dict(as_item(item.raw_item).get(_FIELD, {}))
