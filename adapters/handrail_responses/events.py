"""Passes the events of one streamed response through the core's queue.

A text may be sent five times: in deltas, in three closing events and in the finished response. Models leave some out,
and their indexes and ids cannot be trusted. So an event that repeats a text is edited by that text, never by its place.
"""

from typing import Any, Final

from openai.types.responses import ResponseTextDeltaEvent

from handrail.adapter import DROP, Delta, Kind, Outcome, Part, ResponseStream, citation_text
from handrail_responses.items import Item, as_item, blank, edited, parts_of, with_text
from handrail_responses.output import LOCAL_CALLS, Output, message, rebuilt

TEXTS: Final[dict[str, Kind]] = {
    'response.output_text': 'text',
    'response.refusal': 'refusal',
    'response.reasoning_summary_text': 'reasoning',
    'response.reasoning_text': 'reasoning',
}
"""Each has a `.delta` and a `.done` event."""
PARTS: Final = ('response.content_part', 'response.reasoning_summary_part')
"""Each has an `.added` and a `.done` event, as has an item."""
_TEXT_DELTA: Final = 'response.output_text.delta'
_ITEM: Final = 'response.output_item'
ANNOTATION: Final = 'response.output_text.annotation'
_LIFECYCLE: Final = tuple(f'response.{s}' for s in ('created', 'queued', 'in_progress', 'failed', 'incomplete'))
_DELTAS: Final = {f'{subject}.delta': kind for subject, kind in TEXTS.items()}
_WITHOUT_TEXT: Final = ('_call', 'mcp_list_tools', 'compaction', 'steer', 'keepalive')


class EventGuard:
    """Each method returns the events that may be shown now."""

    def __init__(self, stream: ResponseStream) -> None:
        self._stream = stream
        self._ref: tuple[Any, ...] = ()
        """The address of the latest delta: how many items were done by then, its type and its place in its item."""
        self._items_done = self._received = self._sent = 0
        self._is_renumbered = stream.is_live
        self._has_citations = True
        self._text: list[str] = []

    async def feed(self, event: Any) -> list[Any]:
        """Take any event but the one that completes the response."""
        self._received += 1
        stream = self._stream
        if (kind := _DELTAS.get(event.type)) is not None:
            index = getattr(event, 'summary_index' if 'summary' in event.type else 'content_index', None)
            self._ref = self._items_done, event.type, index
            self._text += [event.delta] if kind == 'text' else []
            released = await stream.feed(self._ref, kind, event.delta, event)
            return await self._shown(released) if released else []
        subject, _, phase = event.type.rpartition('.')
        if event.type in _LIFECYCLE:
            # It has begun, or it broke off. A text that was cut short cannot be judged: half a key looks harmless.
            return [self.send(with_output(event, [_blank(item) for item in event.response.output or ()]))]
        if phase == 'error':
            return [self.send(event)]

        item_type = event.item.type if subject == _ITEM else None
        self._items_done += subject == _ITEM and phase == 'done'
        if subject in (*TEXTS, *PARTS, ANNOTATION) or item_type in ('message', 'reasoning'):
            ended = await stream.end(self._ref) if phase == 'done' else []
            return await self._shown(ended + await stream.add(event))
        if item_type is None and not any(word in event.type for word in _WITHOUT_TEXT):
            return []  # An unknown kind of event may hold text, and there is no telling where.
        if not stream.is_holding:
            return [self.send(event)]
        return await self._shown(await stream.add(event, is_call=item_type in LOCAL_CALLS))

    async def poll(self) -> list[Any]:
        return await self._shown(await self._stream.poll())

    def so_far(self) -> list[Any]:
        """The output of a response that is read no further, since it is sure to be blocked."""
        return [message(''.join(self._text))]

    async def finish(self, output: Output) -> tuple[list[Any], Outcome]:
        """Judge the finished response."""
        released, outcome = await self._stream.finish(output.parts)
        changes = [
            outcome.edits[p.ref] for p in output.parts if p.kind in ('text', 'answer') and p.ref in outcome.edits
        ]
        self._has_citations = not changes
        first, events = self._sent, await self._shown(released)
        has_delta = any(event.type == _TEXT_DELTA for event in events)
        if output.is_silent and changes and not has_delta:  # No delta could carry a guard's answer.
            items = output.edited(outcome.edits)
            place = {'item_id': items[-1].id, 'output_index': len(items) - 1, 'content_index': 0, 'logprobs': []}
            events.append(self.send(ResponseTextDeltaEvent.construct(type=_TEXT_DELTA, delta=changes[-1], **place)))
        if self._sent != self._received and not self._is_renumbered:
            self._is_renumbered, self._sent = True, first
            events = [self.send(event) for event in events]
        return events, outcome

    def send(self, event: Any, fields: Item | None = None) -> Any:
        """The next event that the reader gets, with `fields` changed."""
        if self._is_renumbered:  # Once events are left out or added, the provider's numbers no longer count them.
            fields = {**(fields or {}), 'sequence_number': self._sent}
        self._sent += 1
        return event.model_copy(update=fields) if fields else event

    async def _shown(self, released: list[Any]) -> list[Any]:
        """What has come out of the queue, as events with guarded text."""
        events = []
        for entry in released:
            if isinstance(entry, Delta):
                fields = None if entry.is_original else _text_fields(entry.event, 'delta', entry.text)
                events.append(self.send(entry.event, fields))
            elif (fields := await self._fields(entry)) is not None:
                events.append(self.send(entry, fields))
        return events

    async def _fields(self, event: Any) -> Item | None:
        """The fields to change in an event that repeats a text. `None` if it is left out."""
        subject, _, phase = event.type.rpartition('.')
        if subject == ANNOTATION:
            text = citation_text(as_item(event.annotation))
            return {} if self._has_citations and await self._verdict('citation', text) == text else None
        if subject in TEXTS:
            said = getattr(event, field := 'refusal' if 'refusal' in subject else 'text')
            text = await self._verdict(TEXTS[subject], said)
            return {} if text == said else _text_fields(event, field, text)
        if subject in PARTS:
            # An opening event is copied, since some models go on to fill in the very object that they announced.
            part = with_text(as_item(event.part), '') if phase == 'added' else await self._part(as_item(event.part))
            return {'part': rebuilt(event.part, part)}
        if subject == _ITEM and event.item.type in ('message', 'reasoning'):
            item = None if phase == 'added' else await self._item(as_item(event.item))
            return {'item': rebuilt(event.item, item) if item else _blank(event.item)}
        return {}

    async def _item(self, item: dict[str, Any]) -> dict[str, Any] | None:
        return edited([item], await self._stream.edits(parts_of([item], is_output=True)))[0]

    async def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        is_said = part['type'] in ('output_text', 'refusal')
        item = await self._item({'content': [part]} | ({'role': 'assistant'} if is_said else {'type': 'reasoning'}))
        return item['content'][0] if item and item['content'] else with_text(part, '')  # type: ignore[no-any-return]

    async def _verdict(self, kind: Kind, text: str) -> str:
        verdict = (await self._stream.edits([Part(0, kind, text)])).get(0, text)
        return '' if verdict is DROP else str(verdict)


def with_output(event: Any, output: list[Any]) -> Any:
    return event.model_copy(update={'response': event.response.model_copy(update={'output': output})})


def _text_fields(event: Any, field: str, text: str) -> Item:
    """Other text for an event, which loses the logprobs that spell out the old."""
    return {field: text, 'logprobs': []} if 'output_text' in event.type else {field: text}


def _blank(item: Any) -> Any:
    return rebuilt(item, blank(as_item(item))) if item.type in ('message', 'reasoning') else item
