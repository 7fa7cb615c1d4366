"""Streams of Responses. The shared codec guards the events, and items are numbered as they are shown."""

from collections.abc import Iterator
from typing import Any, Final

from handrail.adapter import Outcome, ResponseStream, Restorer
from handrail_clients.apis.base import Json, Relay, Reply
from handrail_clients.apis.json_objects import Record
from handrail_responses.events import EventGuard
from handrail_responses.items import CUSTOM_CALL, as_item
from handrail_responses.stand_ins import EventRestorer

CALLS: Final = {
    'function_call': ('response.function_call_arguments', 'arguments'),
    CUSTOM_CALL: ('response.custom_tool_call_input', 'input'),
}
"""The calls that guards can read: the subject of each one's events, and the field that those fill."""
_CALL_SUBJECTS: Final = tuple(subject for subject, _ in CALLS.values())
_OPENING: Final = ('response.created', 'response.queued', 'response.in_progress')
_LAST: Final = ('response.completed', 'response.incomplete')


class ResponsesRelay(Relay):
    def __init__(self, is_read: bool, is_enforced: bool) -> None:
        self._is_read = is_read
        self._is_enforced = is_enforced
        self._items = self._events = 0

    def begin(self, stream: ResponseStream, restorer: Restorer | None) -> None:
        self.stream, self._guard = stream, EventGuard(stream)
        self._restorer = restorer and EventRestorer(restorer)
        self._opening: list[Json] = []
        """The start of the response or a message. It waits for something to show, as a retry could not take it back."""
        self._indexes: dict[int, int] = {}
        """By the provider's `output_index`, the caller's."""
        self._done: list[Json] = []
        self._last: Json | None = None

    async def feed(self, event: Json) -> list[Json]:
        kind = event.get('type')
        if kind is None:
            return [{'error': event['error']}] if event.get('error') else []
        if kind in _LAST:
            self._last = event
            return []
        if kind in _OPENING:
            self._opening += [] if self._events else [{**event, 'response': {**event['response'], 'output': []}}]
            return []
        if kind == 'response.output_item.done':
            self._done.append(event['item'])
        record = Record(event)
        guarded = await self._guard.feed(record) if self._is_read else []
        return await self.show(guarded if self._is_enforced else [record])

    async def poll(self) -> list[Json]:
        guarded = await self._guard.poll()
        return await self.show(guarded if self._is_enforced else [])

    def response(self) -> Json:
        if self._last is None:
            calls = [item for item in self._done if item['type'] in CALLS]
            return {'output': [*map(as_item, self._guard.so_far()), *calls]}
        return {**self._last['response'], 'output': self._last['response'].get('output') or self._done}

    async def judge(self, reply: Reply) -> tuple[list[Any], Outcome]:
        guarded, outcome = await self._guard.finish(reply.output)  # type: ignore[attr-defined]
        return guarded if self._is_enforced else [], outcome

    async def show(self, released: list[Any]) -> list[Json]:
        events: list[Any] = []
        for entry in released:
            event = entry if isinstance(entry, Record) else Record(as_item(entry))
            if not (event['type'].startswith(_CALL_SUBJECTS) or (event.get('item') or {}).get('type') in CALLS):
                events += await self._restorer.restore(event) if self._restorer else [event]
        return self._numbered(events)

    def end(self, response: Json, earlier: list[Json]) -> list[Json]:
        calls = [item for item in response['output'] if item['type'] in CALLS]
        others = [item for item in response['output'] if item['type'] not in CALLS]
        events = [event for number, call in enumerate(calls) for event in _call_events(call, -1 - number)]
        if self._last is not None:
            events.append({**self._last, 'response': {**response, 'output': [*earlier, *others, *calls]}})
        return self._numbered(events)

    def _numbered(self, events: list[Json]) -> list[Json]:
        events = [*self._opening, *events]
        cut = len(events)
        while cut and _only_opens(events[cut - 1]):
            cut -= 1
        self._opening = events[cut:]
        return list(map(self._placed, events[:cut]))

    def _placed(self, event: Json) -> Json:
        event = {**event, 'sequence_number': self._events}
        self._events += 1
        if response := event.get('response'):
            self.shown_id = self.shown_id or response.get('id')
            event['response'] = {**response, 'id': self.shown_id}
        if (index := event.get('output_index')) is not None:
            if index not in self._indexes:
                self._indexes[index], self._items = self._items, self._items + 1
            event['output_index'] = self._indexes[index]
        return event


def _only_opens(event: Json) -> bool:
    is_message = event['type'] == 'response.output_item.added' and event['item']['type'] == 'message'
    return is_message or event['type'] in (*_OPENING, 'response.content_part.added')


def _call_events(call: Json, index: int) -> Iterator[Json]:
    subject, field = CALLS[call['type']]
    place = {'item_id': call.get('id'), 'output_index': index}
    announced = call | {field: ''} | ({'status': 'in_progress'} if 'status' in call else {})
    yield {'type': 'response.output_item.added', 'output_index': index, 'item': announced}
    yield {'type': f'{subject}.delta', **place, 'delta': call[field]}
    yield {'type': f'{subject}.done', **place, 'name': call['name'], field: call[field]}
    yield {'type': 'response.output_item.done', 'output_index': index, 'item': call}
