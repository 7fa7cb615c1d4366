"""Reading and rewriting the messages and reasoning of a model's response. Every change makes a copy."""

from typing import Any

from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from handrail_openai_agents.items import as_item, unsigned


def message(text: str) -> ResponseOutputMessage:
    content: list[Any] = [_text_part(text)]
    return ResponseOutputMessage(
        id=FAKE_RESPONSES_ID, content=content, role='assistant', status='completed', type='message'
    )


def texts_in(item: Any, kind: str) -> list[str]:
    """The texts of a message's parts of one kind: `output_text` or `refusal`."""
    return [text_in(part) for part in item.content if part.type == kind]


def text_in(part: Any) -> str:
    """The text of a part, or of the event that closes it."""
    return getattr(part, _text_field(part)) or ''


def has_text(item: Any) -> bool:
    return item.type in ('message', 'reasoning') and bool(item.content or getattr(item, 'summary', None))


def part_with(part: Any, text: str) -> Any:
    """Annotations and logprobs go with the old text, which they quote."""
    echoes: dict[str, Any] = {name: [] for name in ('annotations', 'logprobs') if getattr(part, name, None)}
    return part.model_copy(update={**echoes, _text_field(part): text})


def message_with(item: Any, kind: str, text: str | None) -> Any:
    """The message with one part, or none, in place of all those of `kind`."""
    others = [part for part in item.content if part.type != kind]
    if text is not None:
        first = next((part for part in item.content if part.type == kind), None)
        others.insert(len(others) if kind == 'refusal' else 0, part_with(first, text) if first else _text_part(text))
    return item.model_copy(update={'content': others})


def reasoning_with(item: Any, changes: dict[str, Any]) -> Any:
    """The item itself is never dropped: the provider refuses a call whose reasoning item is missing."""
    return item.model_copy(update=changes | unsigned(as_item(item)))


def blank(item: Any) -> Any:
    if item.type == 'reasoning':
        return reasoning_with(item, {'summary': [], 'content': None})
    return item.model_copy(update={'content': []}) if item.type == 'message' else item


def citation_text(note: Any) -> str:
    """What a reader is shown of an annotation."""
    fields = as_item(note)
    return '\n'.join(fields.get(name) or '' for name in ('title', 'url', 'filename'))


def _text_field(part: Any) -> str:
    return 'refusal' if 'refusal' in part.type else 'text'


def _text_part(text: str) -> ResponseOutputText:
    return ResponseOutputText(annotations=[], logprobs=[], text=text, type='output_text')
