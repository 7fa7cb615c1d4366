"""Puts real values in place of stand-ins, in copies of the events that a reader gets."""

from typing import Any

from handrail.adapter import Restorer
from handrail_responses.events import ANNOTATION, PARTS, TEXTS, with_output
from handrail_responses.items import as_item, unsigned
from handrail_responses.output import rebuilt


class EventRestorer:
    """Restores the messages and the reasoning of a run's responses."""

    def __init__(self, restorer: Restorer) -> None:
        self._restorer = restorer
        self._latest_delta: Any = None

    async def restore(self, event: Any) -> list[Any]:
        """The event with real values. One that ends a text comes after a delta with what was held back."""
        subject, _, phase = event.type.rpartition('.')
        if subject in TEXTS and phase == 'delta':
            ended = await self._flush() if self._latest_delta and self._latest_delta.type != event.type else []
            self._latest_delta = event
            return ended + self._delta(await self._restorer.feed(0, event.delta))
        if subject == ANNOTATION:
            return [event.model_copy(update={'annotation': await self._cited(event.annotation, self._restorer.fed(0))})]
        if subject in TEXTS:
            event = await self._text(event)
        elif subject in PARTS and phase == 'done':
            event = event.model_copy(update={'part': await self._text(event.part)})
        elif event.type == 'response.output_item.done':
            event = event.model_copy(update={'item': await self.item(event.item)})
        elif event.type == 'response.completed':
            event = with_output(event, [await self.item(item) for item in event.response.output])
        else:
            return [event]
        return [*await self._flush(), event]

    async def item(self, item: Any) -> Any:
        if item.type not in ('message', 'reasoning'):
            return item
        said = {field: parts for field in ('summary', 'content') if (parts := getattr(item, field, None))}
        real = {field: [await self._text(part) for part in parts] for field, parts in said.items()}
        if real == said:
            return item
        # With its signature, reasoning that a client sent back would pass for the provider's own, and go unmasked.
        return rebuilt(item, unsigned(as_item(item))).model_copy(update=real)

    async def _text(self, holder: Any) -> Any:
        field = 'refusal' if 'refusal' in holder.type else 'text'
        text = getattr(holder, field)
        real: dict[str, Any] = {field: await self._restorer.whole(text)}
        if annotations := getattr(holder, 'annotations', None):
            real['annotations'] = [await self._cited(each, text) for each in annotations]
        return holder.model_copy(update=real)

    async def _cited(self, annotation: Any, text: str) -> Any:
        real = await self._restorer.citation(as_item(annotation), text)
        return real if type(annotation) is dict else rebuilt(annotation, real)

    async def _flush(self) -> list[Any]:
        return self._delta(await self._restorer.flush(0))

    def _delta(self, text: str) -> list[Any]:
        return [self._latest_delta.model_copy(update={'delta': text})] if text else []
