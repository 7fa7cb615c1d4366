"""Guarding the events of one streamed response.

A text may be sent five times: in deltas, in three closing events and in the finished response. Models leave some out,
and their indexes and ids cannot be trusted. So each event is judged by the text that it holds, never by its place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from agents import Model
from openai.types.responses import ResponseTextDeltaEvent

from handrail.chain.stream_gate import StreamGate
from handrail_openai_agents.answers import CONTINUING, Review, is_unchanged
from handrail_openai_agents.outputs import blank, has_text, message, part_with, text_in
from handrail_openai_agents.scope import Scope

_TEXT_ITEMS: Final = ('message', 'reasoning')
_OUTPUT_TEXT: Final = 'response.output_text.delta'
_REFUSAL: Final = 'response.refusal.delta'
_SUMMARY: Final = 'response.reasoning_summary_text.delta'
_THOUGHT: Final = 'response.reasoning_text.delta'
_DELTAS: Final = frozenset([_OUTPUT_TEXT, _REFUSAL, _SUMMARY, _THOUGHT])
_ITEM_ADDED: Final = 'response.output_item.added'
_ITEM_DONE: Final = 'response.output_item.done'
_PARTS_ADDED: Final = ('response.content_part.added', 'response.reasoning_summary_part.added')
_PARTS_DONE: Final = ('response.content_part.done', 'response.reasoning_summary_part.done')
_TEXTS_DONE: Final = frozenset(kind.replace('.delta', '.done') for kind in _DELTAS)
_ANNOTATION: Final = 'response.output_text.annotation.added'
_OPENINGS: Final = frozenset([_ITEM_ADDED, *_PARTS_ADDED])
_WITH_TEXT: Final = frozenset([*_PARTS_ADDED, *_PARTS_DONE, *_TEXTS_DONE, _ANNOTATION])
_LIFECYCLE: Final = frozenset(f'response.{s}' for s in ('created', 'queued', 'in_progress', 'failed', 'incomplete'))
_WITHOUT_TEXT: Final = ('_call', 'mcp_list_tools', 'compaction', 'steer', 'error', 'keepalive')


@dataclass(slots=True)
class _Text:
    """The deltas of one message, refusal or part of reasoning."""

    gate: StreamGate | None
    chunks: list[str]
    deltas: list[Any]
    """All of them if they are held. Under a gate, only the last is needed."""


class EventGuard:
    """Deltas pass through a gate, if the guards are incremental. All else that holds text waits for its verdict."""

    def __init__(self, scope: Scope, review: Review) -> None:
        self._scope = scope
        self._review = review
        self._is_shadow = not scope.policy.enforces('output')
        self._is_live = not self._is_shadow and scope.run.gate(hold=review.is_typed).is_live
        self._is_renumbered = self._is_live
        self._sequence = 0
        self._items: list[Any] = []
        self._texts: dict[tuple[str, int | None], _Text] = {}
        """Those that are still arriving."""
        self._held: list[Any] = []
        """Events, and each `_Text` in the place where what remains of it belongs."""
        self._holds_message = False

    def feed(self, event: Any) -> Sequence[Any] | None:
        """The events to show now, or `None` if this one needs a verdict: give it to `settle` then."""
        kind = event.type
        if kind in _DELTAS and not (self._is_shadow or self._holds_message):
            return self._pass_delta(event)
        if kind == _ITEM_DONE:
            self._items.append(event.item)
        elif _is_last(event):
            return None
        if self._is_shadow:
            return (event,)
        if self._is_live and ((self._holds_message and _follows_commentary(event)) or _closes_reasoning(event)):
            return None
        if kind in _DELTAS:
            return self._pass_delta(event)
        return self._numbered(shown) if (shown := self._pass(event)) else ()

    async def settle(self, event: Any) -> Sequence[Any]:
        """Raises what the core raises, unless the response is complete."""
        if _is_last(event):
            return self._numbered(await self._complete(event))
        if not _closes_reasoning(event):
            return [*self._numbered(await self._release()), *(self.feed(event) or ())]
        self._end_texts(_SUMMARY, *(() if 'summary' in event.type else (_THOUGHT,)))
        self._held.append(event)
        return () if self._holds_answer() else self._numbered(await self._release())

    def _pass_delta(self, event: Any) -> Sequence[Any]:
        kind = event.type
        key = kind, event.summary_index if kind == _SUMMARY else event.content_index if kind == _THOUGHT else None
        if (text := self._texts.get(key)) is None:
            text = self._texts[key] = _Text(self._scope.run.gate() if self._is_live else None, [], [])
            if not self._is_live:
                self._held.append(text)
        text.chunks.append(event.delta)
        if text.gate is None:
            text.deltas.append(event)
            return ()
        text.deltas = [event]
        if not (released := text.gate.feed(event.delta)):
            return ()
        self._sequence += 1
        return (_delta(event, released, sequence_number=self._sequence - 1),)

    def _pass(self, event: Any) -> list[Any]:
        kind = event.type
        if kind in _LIFECYCLE:
            # It has begun, or it broke off. A text that was cut short cannot be judged: half a key looks harmless.
            return [_with_output(event, [blank(item) for item in event.response.output or ()])]
        item_type = event.item.type if kind in (_ITEM_ADDED, _ITEM_DONE) else None
        if item_type in _TEXT_ITEMS or kind in _WITH_TEXT:
            if self._is_live and kind in _OPENINGS:
                return [_opening(event)]
            if kind == _ITEM_DONE:
                self._holds_message |= item_type == 'message'
                self._end_texts(*((_OUTPUT_TEXT, _REFUSAL) if item_type == 'message' else (_SUMMARY, _THOUGHT)))
        elif item_type is None and not any(word in kind for word in _WITHOUT_TEXT):
            return []  # An unknown kind of event may hold text, and there is no telling where.
        elif not self._held or kind.endswith('error') or (self._is_live and kind != _ITEM_DONE):
            return [event]
        self._held.append(event)
        return []

    def _end_texts(self, *kinds: str) -> None:
        for key in list(self._texts):
            if key[0] in kinds:
                text = self._texts.pop(key)
                if self._is_live:  # Its end comes before the events that close it.
                    self._held.insert(sum(isinstance(entry, _Text) for entry in self._held), text)

    def _holds_answer(self) -> bool:
        """Whether any event that waits may belong to the answer, which only the finished response reveals."""
        return any(not (isinstance(entry, _Text) or _closes_reasoning(entry)) for entry in self._held)

    async def _complete(self, event: Any) -> list[Any]:
        review = self._review
        output = event.response.output or self._items
        try:
            kept = await review.judge(output, _turn_decision(event))
            if self._is_shadow:
                return [event]
            if review.instruction is not None:
                return [Model.with_turn_decision(_with_output(event, []), end_turn=False)]
            self._end_texts(*_DELTAS)
            shown = await self._release()
        except Exception as error:
            return [_with_output(event, [message(self._scope.withhold(error))])]
        if is_unchanged(kept, output):
            return [*shown, event]
        if review.supplied:  # The model said nothing, so no delta of its own could carry the replacement.
            self._is_renumbered = True
            place = {'item_id': kept[-1].id, 'output_index': len(kept) - 1, 'content_index': 0, 'logprobs': []}
            shown.append(ResponseTextDeltaEvent.model_construct(type=_OUTPUT_TEXT, delta=review.supplied, **place))
        return [*shown, _with_output(event, [item for item in kept if item is not None])]

    async def _release(self) -> list[Any]:
        held, self._held, self._holds_message = self._held, [], False
        items = {}  # Whole items first: their verdicts are those of their parts and deltas.
        for entry in held:
            if type(entry) is not _Text and entry.type == _ITEM_DONE:
                items[id(entry.item)] = await self._review.aside(entry.item)
        shown = []
        for entry in held:
            if isinstance(entry, _Text):
                shown += await self._rest_of(entry)
            elif entry.type == _ITEM_DONE:
                item = items[id(entry.item)] or blank(entry.item)
                shown.append(entry if item is entry.item else entry.model_copy(update={'item': item}))
            elif entry.type == _ITEM_ADDED:
                is_clear = items.get(id(entry.item)) is entry.item or not has_text(entry.item)
                shown.append(entry if is_clear else _opening(entry))
            elif entry.type != _ANNOTATION or self._review.has_kept(entry.annotation):
                shown.append(await self._guarded(entry))
            else:
                self._is_renumbered = True
        return shown

    async def _rest_of(self, text: _Text) -> list[Any]:
        whole = ''.join(text.chunks)
        rest = await self._review.text(whole) or ''
        if text.gate is None and rest == whole:
            return text.deltas
        if text.gate is not None and rest:
            rest = text.gate.rest(rest)
        self._is_renumbered = True
        return [_delta(text.deltas[0], rest)] if rest else []

    async def _guarded(self, event: Any) -> Any:
        if event.type in _TEXTS_DONE:
            guarded = await self._review.text(said := text_in(event)) or ''
            return event if guarded == said else part_with(event, guarded)
        if event.type in _PARTS_DONE:
            guarded = await self._review.text(said := text_in(event.part)) or ''
            if guarded == said and all(map(self._review.has_kept, getattr(event.part, 'annotations', None) or ())):
                return event
            return event.model_copy(update={'part': part_with(event.part, guarded)})
        return _opening(event) if event.type in _PARTS_ADDED and text_in(event.part) else event

    def _numbered(self, events: list[Any]) -> list[Any]:
        """Once events are left out or added, the provider's numbers no longer count them."""
        first, self._sequence = self._sequence, self._sequence + len(events)
        if not self._is_renumbered:
            return events
        return [event.model_copy(update={'sequence_number': number}) for number, event in enumerate(events, first)]


def _turn_decision(event: Any) -> Any:
    """What `Model.with_turn_decision` put on the event. Without it, the last message is judged as the answer."""
    return vars(event).get('_agents_control')


def _is_last(event: Any) -> bool:
    if event.type == 'response.incomplete':
        return bool(getattr(_turn_decision(event), 'checkpoint_reason', None))
    return bool(event.type == 'response.completed')


def _follows_commentary(event: Any) -> bool:
    """Whether this event shows that no message before it is the answer."""
    if event.type == _ITEM_ADDED:
        return event.item.type == 'message' or event.item.type in CONTINUING
    return event.type in (_OUTPUT_TEXT, _REFUSAL)


def _closes_reasoning(event: Any) -> bool:
    if event.type == _ITEM_DONE:
        return bool(event.item.type == 'reasoning')
    if event.type == 'response.content_part.done':
        return bool(event.part.type == 'reasoning_text')
    return bool(event.type.endswith('.done') and event.type.startswith('response.reasoning_'))


def _opening(event: Any) -> Any:
    """A copy with no text. Some models fill in the very object that they announced."""
    if event.type != _ITEM_ADDED:
        return event.model_copy(update={'part': part_with(event.part, '')})
    return event.model_copy(update={'item': blank(event.item)})


def _delta(event: Any, text: str, **update: Any) -> Any:
    update['delta'] = text
    if event.type == _OUTPUT_TEXT:
        update['logprobs'] = []  # They spell out the text that is held back.
    return event.model_copy(update=update)


def _with_output(event: Any, output: list[Any]) -> Any:
    return event.model_copy(update={'response': event.response.model_copy(update={'output': output})})
