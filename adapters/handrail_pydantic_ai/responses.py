"""Taking a model response apart, and putting guarded text back into it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

from pydantic_ai.messages import ModelResponse, ModelResponsePart, NativeToolCallPart, TextPart, ThinkingPart

from handrail.values import PartFormat, TextRuns
from handrail.verdicts import BLOCKED_ANSWER

Group: TypeAlias = list[Any]
"""Adjacent text parts, which are one text, or a single part of any other kind."""

Worded = TypeVar('Worded', bound=TextPart | ThinkingPart)


def groups_of(parts: Sequence[ModelResponsePart]) -> list[Group]:
    groups: list[Group] = []
    for part in parts:
        if groups and isinstance(part, TextPart) and isinstance(groups[-1][0], TextPart):
            groups[-1].append(part)
        else:
            groups.append([part])
    return groups


def text_of(group: Group) -> str:
    return ''.join([part.content for part in group])


def answer_positions(groups: Sequence[Group]) -> list[int]:
    """The groups that the SDK joins into a text answer: the last text that no call of a native tool interrupts."""
    positions: list[int] = []
    interrupted = False
    for position, (part, *_) in enumerate(groups):
        if isinstance(part, NativeToolCallPart):
            interrupted = True
        elif isinstance(part, TextPart) and text_of(groups[position]):
            positions = [position] if interrupted else [*positions, position]
            interrupted = False
    return positions


def without_echoes(details: dict[str, Any] | None) -> dict[str, Any] | None:
    """Logprobs, annotations and raw reasoning spell the text again, under each provider's own keys."""
    return {key: value for key, value in (details or {}).items() if not isinstance(value, list | dict)} or None


def reworded(part: Worded, text: str) -> Worded:
    details = without_echoes(part.provider_details)
    changed = dataclasses.replace(part, content=text, provider_details=details)
    if isinstance(changed, TextPart):
        changed.citations = None  # They point into the old text.
    elif changed.id is None:
        # This signature vouches for the text. One with an id is the provider's sealed state, which it needs back.
        changed.signature = None
    return changed


_TEXT = PartFormat(lambda part: part.content, reworded)


def with_text(group: Group, text: str | None) -> Group:
    """`None` drops the text. A part with an id stays, empty, as the provider expects each of its items back."""
    if text == text_of(group):
        return group
    if not text:
        return [reworded(part, '') for part in group if part.id is not None]
    return [reworded(part, part.content) for part in TextRuns(group, _TEXT).rebuild([text])]


def withheld(response: ModelResponse) -> ModelResponse:
    """What history keeps of a refused response. With no id, a later request cannot go on from the provider's copy."""
    return dataclasses.replace(
        response,
        parts=[TextPart(BLOCKED_ANSWER)],
        provider_details=None,
        provider_response_id=None,
        state='complete',
    )
