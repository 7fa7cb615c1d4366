"""Guarding the events of one streamed response.

Each text is sent five times: in deltas, in three closing events and in the finished response. Deltas pass through a
gate. The closing events wait for the verdict on the whole text, and are written anew from what it leaves.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Final

from agents import ItemHelpers, Model
from openai.types import responses as wire

from handrail.streaming import StreamGate
from handrail_openai_agents.answers import Review, changed_reasoning, is_unchanged, message
from handrail_openai_agents.scope import Scope

_TEXT_ITEMS: Final = ('message', 'reasoning')
_OUTPUT_TEXT: Final = 'response.output_text.delta'
_REFUSAL: Final = 'response.refusal.delta'
_SUMMARY: Final = 'response.reasoning_summary_text.delta'
_THOUGHT: Final = 'response.reasoning_text.delta'
_DELTAS: Final = frozenset([_OUTPUT_TEXT, _REFUSAL, _SUMMARY, _THOUGHT])
_OPENINGS: Final = ('response.content_part.added', 'response.reasoning_summary_part.added')
_LIFECYCLE: Final = frozenset(f'response.{s}' for s in ('created', 'queued', 'in_progress', 'failed', 'incomplete'))
_ANNOTATION: Final = 'response.output_text.annotation.added'
# Any event that is not known to be free of the model's text is taken to hold some.
_WITHOUT_TEXT: Final = ('_call', 'mcp_list_tools', 'compaction', 'steer', 'error', 'keepalive')

_Key = tuple[str, int]
"""One text within an item: the type of its deltas, and its part where parts are judged apart."""


class _Slot:
    """A message or reasoning item on its way through."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.gates: dict[_Key, StreamGate] = {}
        self.annotations: list[Any] = []
        self.is_open = False
        self.is_closed = False


class EventGuard:
    def __init__(self, scope: Scope, review: Review) -> None:
        self._scope = scope
        self._review = review
        self._is_shadow = not scope.policy.enforces('output')
        self._is_live = not self._is_shadow and scope.run.gate(hold=review.is_typed).is_live
        self._is_rewritten = self._is_live
        self._slots: dict[int, _Slot] = {}
        self._done: dict[int, Any] = {}
        self._held: list[Any] = []
        self._sequence = 0

    def feed(self, event: Any) -> Sequence[Any] | None:
        """The events to show now, or `None` if this one needs a verdict: give it to `settle` then."""
        kind = event.type
        if self._is_live and kind in _DELTAS:
            return self._pass_delta(event, kind)
        if kind == 'response.output_item.done':
            self._done[event.output_index] = event.item
        elif kind == 'response.completed':
            return None
        if self._is_shadow:
            return (event,)
        if kind in _LIFECYCLE:
            # It has begun, or it broke off. A text that was cut short cannot be judged: half a key looks harmless.
            return self._numbered([_with_output(event, [_blank(item) for item in event.response.output or ()])])
        if self._is_live:
            return None if _has_text(event) else self._numbered([event])
        if (self._held or _has_text(event)) and not kind.endswith('error'):
            self._held.append(event)
            return ()
        return self._numbered([event])

    async def settle(self, event: Any) -> Sequence[Any]:
        """Raises what the core raises, unless the response is complete."""
        is_last = event.type == 'response.completed'
        return self._numbered(await (self._complete(event) if is_last else self._pass_text(event)))

    def _pass_delta(self, event: Any, kind: str) -> Sequence[Any]:
        slot = self._slots.get(event.output_index) or self._slot(event.output_index)
        key = (kind, event.summary_index if kind == _SUMMARY else event.content_index if kind == _THOUGHT else 0)
        gate = slot.gates.get(key) or slot.gates.setdefault(key, self._scope.run.gate())
        if slot.is_closed or not (text := gate.feed(event.delta)):
            return ()
        update = {'delta': text, 'sequence_number': self._next()}
        if kind == _OUTPUT_TEXT:
            update['logprobs'] = []  # They spell out the text that is held back.
        return (event.model_copy(update=update),)

    async def _pass_text(self, event: Any) -> list[Any]:
        if (index := getattr(event, 'output_index', None)) is None:
            return []
        slot = self._slot(index)
        shown: list[Any] = []
        if event.type == 'response.output_item.added':
            slot.is_open = True
            if event.item.type == 'message':  # So no earlier one is the answer.
                for earlier in [s for s in self._slots.values() if s.index in self._done and not s.is_closed]:
                    shown += self._close(earlier, await self._review.aside(self._done[earlier.index]))
            shown.append(event.model_copy(update={'item': _blank(event.item)}))
        elif event.type in _OPENINGS:
            shown.append(event.model_copy(update={'part': _blank_part(event.part)}))
        elif event.type == _ANNOTATION:
            slot.annotations.append(event)
        elif event.type == 'response.output_item.done' and event.item.type == 'reasoning':
            shown += self._close(slot, await self._review.aside(event.item))
        return shown

    async def _complete(self, event: Any) -> list[Any]:
        scope, review = self._scope, self._review
        output = event.response.output or [item for _, item in sorted(self._done.items())]
        try:
            kept = await review.judge(output)
            if self._is_shadow:
                return [event]
            if review.instruction is not None:
                return [Model.with_turn_decision(_with_output(event, []), end_turn=False)]
            if not self._is_live and is_unchanged(kept, output):
                return [*self._held, event]
            self._is_rewritten = True
            shown = list(self._close_all(output, kept) if self._is_live else self._release_held(output, kept))
        except Exception as error:
            return [_with_output(event, [message(scope.withhold(error))])]
        return [*shown, _with_output(event, [item for item in kept if item is not None])]

    def _close_all(self, output: list[Any], kept: list[Any]) -> Iterator[Any]:
        for index, item in enumerate(kept):
            if (item or output[index]).type in _TEXT_ITEMS and not (slot := self._slot(index)).is_closed:
                yield from self._close(slot, item)

    def _release_held(self, output: list[Any], kept: list[Any]) -> Iterator[Any]:
        changed = {index for index, item in enumerate(kept) if index >= len(output) or item is not output[index]}
        for event in self._held:
            index = getattr(event, 'output_index', None)
            if not _has_text(event) or (index not in changed and index in range(len(kept))):
                yield event
            elif index in changed and not (slot := self._slot(index)).is_closed:
                yield from self._close(slot, kept[index])

    def _close(self, slot: _Slot, item: Any) -> Iterator[Any]:
        """The events that finish an item as its verdict left it, or begin it too if none was shown."""
        slot.is_closed = True
        if item is None:
            if not slot.is_open or slot.index not in self._done:
                return
            item = _blank(self._done[slot.index])
        if not slot.is_open:
            yield _event(wire.ResponseOutputItemAddedEvent, output_index=slot.index, item=_blank(item))
        rests = {key: gate.rest(text) if (gate := slot.gates.get(key)) and text else text for key, text in _texts(item)}
        for key, number, part in _parts(item):
            place = {'item_id': item.id, 'output_index': slot.index}
            place['summary_index' if key[0] == _SUMMARY else 'content_index'] = number
            yield from _close_part(key[0], part, place, rests.pop(key, ''), slot)
        yield _event(wire.ResponseOutputItemDoneEvent, output_index=slot.index, item=item)

    def _slot(self, index: int) -> _Slot:
        return self._slots.setdefault(index, _Slot(index))

    def _next(self) -> int:
        self._sequence += 1
        return self._sequence - 1

    def _numbered(self, events: list[Any]) -> list[Any]:
        """Once events are left out or added, the provider's numbers no longer count them."""
        if self._is_rewritten:
            return [event.model_copy(update={'sequence_number': self._next()}) for event in events]
        self._sequence += len(events)
        return events


def _close_part(kind: str, part: Any, place: dict[str, Any], rest: str, slot: _Slot) -> Iterator[Any]:
    added, delta, done, part_done = _PART_EVENTS[kind]
    extra: dict[str, Any] = {'logprobs': []} if kind == _OUTPUT_TEXT else {}
    if not slot.is_open:
        yield _event(added, **place, part=_blank_part(part))
    if rest:
        yield _event(delta, **place, **extra, delta=rest)
    if getattr(part, 'annotations', None):
        yield from (event for event in slot.annotations if event.content_index == place['content_index'])
    yield _event(done, **place, **extra, **({'refusal': part.refusal} if kind == _REFUSAL else {'text': part.text}))
    yield _event(part_done, **place, part=part)


_PART_EVENTS: Final[dict[str, tuple[Any, ...]]] = {
    kind: (wire.ResponseContentPartAddedEvent, delta, done, wire.ResponseContentPartDoneEvent)
    for kind, delta, done in (
        (_OUTPUT_TEXT, wire.ResponseTextDeltaEvent, wire.ResponseTextDoneEvent),
        (_REFUSAL, wire.ResponseRefusalDeltaEvent, wire.ResponseRefusalDoneEvent),
        (_THOUGHT, wire.ResponseReasoningTextDeltaEvent, wire.ResponseReasoningTextDoneEvent),
    )
} | {
    _SUMMARY: (
        wire.ResponseReasoningSummaryPartAddedEvent,
        wire.ResponseReasoningSummaryTextDeltaEvent,
        wire.ResponseReasoningSummaryTextDoneEvent,
        wire.ResponseReasoningSummaryPartDoneEvent,
    )
}


def _parts(item: Any) -> Iterator[tuple[_Key, int, Any]]:
    if item.type == 'reasoning':
        yield from (((_SUMMARY, number), number, part) for number, part in enumerate(item.summary or ()))
        yield from (((_THOUGHT, number), number, part) for number, part in enumerate(item.content or ()))
    else:
        for number, part in enumerate(item.content):
            yield (_REFUSAL if part.type == 'refusal' else _OUTPUT_TEXT, 0), number, part


def _texts(item: Any) -> list[tuple[_Key, str]]:
    if item.type == 'reasoning':
        return [(key, part.text) for key, _, part in _parts(item)]
    text, refusal = ItemHelpers.extract_text(item), ItemHelpers.extract_refusal(item)
    return [((_OUTPUT_TEXT, 0), text or ''), ((_REFUSAL, 0), refusal or '')]


def _has_text(event: Any) -> bool:
    if event.type.startswith('response.output_item.'):
        return event.item.type in _TEXT_ITEMS
    return not any(word in event.type for word in _WITHOUT_TEXT)


def _blank(item: Any) -> Any:
    """A copy with no text. Some models fill in the very object that they announced."""
    if item.type == 'reasoning':
        return changed_reasoning(item, {'summary': [], 'content': None})
    return item.model_copy(update={'content': []}) if item.type == 'message' else item


def _blank_part(part: Any) -> Any:
    empty = {'text': '', 'refusal': '', 'annotations': [], 'logprobs': []}
    return part.model_copy(update={name: value for name, value in empty.items() if hasattr(part, name)})


def _with_output(event: Any, output: list[Any]) -> Any:
    return event.model_copy(update={'response': event.response.model_copy(update={'output': output})})


def _event(cls: Any, **fields: Any) -> Any:
    [kind] = cls.model_fields['type'].annotation.__args__
    return cls.model_construct(type=kind, sequence_number=0, **fields)
