"""Passes the events of one streamed response through the core's queue.

A text may be sent five times: in deltas, in three closing events and in the finished response. Models leave some out,
and their indexes and ids cannot be trusted. So an event that repeats a text is edited by that text, never by its place.
"""

from typing import Any, Final

from openai.types.responses import ResponseTextDeltaEvent

from handrail.adapter import DROP, Delta, Kind, Outcome, Part, ResponseStream
from handrail_openai_agents.responses.items import as_item, blank, citation_text, edited, parts_of, with_text
from handrail_openai_agents.responses.output import LOCAL_CALLS, Output, rebuilt

_TEXTS: Final[dict[str, Kind]] = {
    'response.output_text': 'text',
    'response.refusal': 'refusal',
    'response.reasoning_summary_text': 'reasoning',
    'response.reasoning_text': 'reasoning',
}
"""Each has a `.delta` and a `.done` event."""
_PARTS: Final = ('response.content_part', 'response.reasoning_summary_part')
"""Each has an `.added` and a `.done` event, as has an item."""
_ITEM: Final = 'response.output_item'
_ANNOTATION: Final = 'response.output_text.annotation'
_LIFECYCLE: Final = tuple(f'response.{s}' for s in ('created', 'queued', 'in_progress', 'failed', 'incomplete'))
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

    async def feed(self, event: Any) -> list[Any]:
        """Take any event but the one that completes the response."""
        self._received += 1
        stream, (subject, _, phase) = self._stream, event.type.rpartition('.')
        if subject in _TEXTS and phase == 'delta':
            index = getattr(event, 'summary_index' if 'summary' in subject else 'content_index', None)
            self._ref = self._items_done, subject, index
            return await self._shown(await stream.feed(self._ref, _TEXTS[subject], event.delta, event))
        if event.type in _LIFECYCLE:
            # It has begun, or it broke off. A text that was cut short cannot be judged: half a key looks harmless.
            return self._numbered([with_output(event, [_blank(item) for item in event.response.output or ()])])
        if phase == 'error':
            return self._numbered([event])

        item_type = event.item.type if subject == _ITEM else None
        self._items_done += subject == _ITEM and phase == 'done'
        if subject in (*_TEXTS, *_PARTS, _ANNOTATION) or item_type in ('message', 'reasoning'):
            ended = await stream.end(self._ref) if phase == 'done' else []
            return await self._shown(ended + await stream.add(event))
        if item_type is None and not any(word in event.type for word in _WITHOUT_TEXT):
            return []  # An unknown kind of event may hold text, and there is no telling where.
        if not stream.is_holding:
            return self._numbered([event])
        return await self._shown(await stream.add(event, is_call=item_type in LOCAL_CALLS))

    async def finish(self, output: Output) -> tuple[list[Any], Outcome]:
        """Judge the finished response."""
        released, outcome = await self._stream.finish(output.parts)
        changes = [
            outcome.edits[p.ref] for p in output.parts if p.kind in ('text', 'answer') and p.ref in outcome.edits
        ]
        self._has_citations = not changes
        events = [event for entry in released if (event := await self._guarded(entry)) is not None]
        has_delta = any(event.type == 'response.output_text.delta' for event in events)
        if output.is_silent and changes and not has_delta:  # No delta could carry a guard's answer.
            items = output.edited(outcome.edits)
            place = {'item_id': items[-1].id, 'output_index': len(items) - 1, 'content_index': 0, 'logprobs': []}
            events.append(
                ResponseTextDeltaEvent.construct(type='response.output_text.delta', delta=changes[-1], **place)
            )
        self._is_renumbered |= self._sent + len(events) != self._received
        return self._numbered(events), outcome

    def last(self, event: Any) -> Any:
        """Number the event that completes the response."""
        return self._numbered([event])[0]

    async def _shown(self, released: list[Any]) -> list[Any]:
        return self._numbered([event for entry in released if (event := await self._guarded(entry)) is not None])

    async def _guarded(self, event: Any) -> Any:
        """What has come out of the queue, as an event with guarded text. `None` if it is left out."""
        if isinstance(event, Delta):
            return event.event if event.is_original else _with_text(event.event, 'delta', event.text)
        subject, _, phase = event.type.rpartition('.')
        if subject == _ANNOTATION:
            text = citation_text(event.annotation)
            return event if self._has_citations and await self._verdict('citation', text) == text else None
        if subject in _TEXTS:
            said = getattr(event, field := 'refusal' if 'refusal' in subject else 'text')
            text = await self._verdict(_TEXTS[subject], said)
            return event if text == said else _with_text(event, field, text)
        if subject in _PARTS:
            # An opening event is copied, since some models go on to fill in the very object that they announced.
            part = with_text(as_item(event.part), '') if phase == 'added' else await self._part(as_item(event.part))
            return event.model_copy(update={'part': rebuilt(event.part, part)})
        if subject == _ITEM and event.item.type in ('message', 'reasoning'):
            item = None if phase == 'added' else await self._item(as_item(event.item))
            return event.model_copy(update={'item': rebuilt(event.item, item) if item else _blank(event.item)})
        return event

    async def _item(self, item: dict[str, Any]) -> dict[str, Any] | None:
        return edited([item], await self._stream.edits(parts_of([item], is_output=True)))[0]

    async def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        is_said = part['type'] in ('output_text', 'refusal')
        item = await self._item({'content': [part]} | ({'role': 'assistant'} if is_said else {'type': 'reasoning'}))
        return item['content'][0] if item and item['content'] else with_text(part, '')  # type: ignore[no-any-return]

    async def _verdict(self, kind: Kind, text: str) -> str:
        verdict = (await self._stream.edits([Part(0, kind, text)])).get(0, text)
        return '' if verdict is DROP else str(verdict)

    def _numbered(self, events: list[Any]) -> list[Any]:
        """Once events are left out or added, the provider's numbers no longer count them."""
        first, self._sent = self._sent, self._sent + len(events)
        if not self._is_renumbered:
            return events
        return [event.model_copy(update={'sequence_number': number}) for number, event in enumerate(events, first)]


def with_output(event: Any, output: list[Any]) -> Any:
    return event.model_copy(update={'response': event.response.model_copy(update={'output': output})})


def _with_text(event: Any, field: str, text: str) -> Any:
    """A copy with other text, and without the logprobs that spell out the old."""
    return event.model_copy(update={field: text} | ({'logprobs': []} if 'output_text' in event.type else {}))


def _blank(item: Any) -> Any:
    return rebuilt(item, blank(as_item(item))) if item.type in ('message', 'reasoning') else item
