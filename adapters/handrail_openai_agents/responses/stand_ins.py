"""Puts real values in place of stand-ins, in copies of the events that a reader gets."""

from typing import Any

from handrail.adapter import Restorer
from handrail_openai_agents.responses.events import with_output


class EventRestorer:
    """Restores the messages of one response."""

    def __init__(self, restorer: Restorer) -> None:
        self._restorer = restorer
        self._latest_delta: Any = None

    def restore(self, event: Any) -> list[Any]:
        """The event with real values. One that ends a text comes after a delta with what was held back."""
        match event.type:
            case 'response.output_text.delta':
                self._latest_delta = event
                return self._delta(self._restorer.feed(0, event.delta))
            case 'response.output_text.done':
                event = event.model_copy(update={'text': self._restorer.whole(event.text)})
            case 'response.content_part.done':
                event = event.model_copy(update={'part': self._part(event.part)})
            case 'response.output_item.done':
                event = event.model_copy(update={'item': self.item(event.item)})
            case 'response.completed':
                event = with_output(event, [self.item(item) for item in event.response.output])
            case _:
                return [event]
        return [*self._delta(self._restorer.flush(0)), event]

    def item(self, item: Any) -> Any:
        if item.type != 'message':
            return item
        return item.model_copy(update={'content': [self._part(part) for part in item.content]})

    def _part(self, part: Any) -> Any:
        return part.model_copy(update={'text': self._restorer.whole(part.text)}) if part.type == 'output_text' else part

    def _delta(self, text: str) -> list[Any]:
        return [self._latest_delta.model_copy(update={'delta': text})] if text else []
