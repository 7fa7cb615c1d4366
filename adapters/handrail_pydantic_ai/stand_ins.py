"""Puts real values in place of stand-ins, in copies of the events that a reader gets."""

import dataclasses
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from pydantic_ai.messages import (
    AgentStreamEvent,
    Citation,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)

from handrail.adapter import Restorer
from handrail_pydantic_ai.responses import signature_of

_DELTAS: dict[type, type] = {TextPart: TextPartDelta, ThinkingPart: ThinkingPartDelta, ToolCallPart: ToolCallPartDelta}
_TEXT_FIELDS = {
    TextPart: 'content',
    TextPartDelta: 'content_delta',
    ThinkingPart: 'content',
    ThinkingPartDelta: 'content_delta',
    ToolCallPart: 'args',
    ToolCallPartDelta: 'args_delta',
}


async def with_real_values(
    event: PartStartEvent | PartDeltaEvent | PartEndEvent, restorer: Restorer
) -> AsyncIterator[AgentStreamEvent]:
    """The restored event. One that ends a text comes after a delta with what was held back."""
    feed = functools.partial(restorer.feed, event.index)
    if isinstance(event, PartDeltaEvent):
        delta = await with_changed_text(event.delta, feed)
        if citations := getattr(delta, 'citations_delta', None):
            real = await _citations(citations, restorer.fed(event.index), restorer)
            delta = dataclasses.replace(delta, citations_delta=real)
        yield dataclasses.replace(event, delta=delta)
        return
    rest = await restorer.flush(event.index)
    if isinstance(event, PartEndEvent) and rest:
        kind = _DELTAS[type(event.part)]
        yield PartDeltaEvent(index=event.index, delta=kind(**{_TEXT_FIELDS[kind]: rest}), origin=event.origin)
    part = await with_changed_text(event.part, restorer.whole if isinstance(event, PartEndEvent) else feed)
    if isinstance(event.part, TextPart) and event.part.citations:
        part = dataclasses.replace(part, citations=await _citations(event.part.citations, event.part.content, restorer))
    yield dataclasses.replace(event, part=part)


async def with_changed_text(piece: Any, change: Callable[[str], Awaitable[str]]) -> Any:
    """A part or a delta, after `change` has had its text."""
    name = _TEXT_FIELDS[type(piece)]
    text = getattr(piece, name)
    if isinstance(text, dict) and isinstance(piece, ToolCallPart):
        text = piece.args_as_json_str()
    if not isinstance(text, str) or (real := await change(text)) == text:
        return piece
    if isinstance(piece, ThinkingPart) and signature_of(piece) is not None:
        # Sent back by a client, it would pass for the provider's own text, which is never masked.
        return dataclasses.replace(piece, content=real, signature=None)
    return dataclasses.replace(piece, **{name: real})


async def _citations(citations: list[Citation], text: str, restorer: Restorer) -> list[Citation]:
    real = []
    for citation in citations:
        if anchor := citation.anchor:
            start, end = await restorer.offset(anchor.start, text), await restorer.offset(anchor.end, text)
            anchor = dataclasses.replace(anchor, start=start, end=end) if start < end else None
        sources = [await _source(source, restorer) for source in citation.sources]
        real.append(dataclasses.replace(citation, sources=sources, anchor=anchor))
    return real


async def _source(source: Any, restorer: Restorer) -> Any:
    fields = await restorer.citation(vars(source), '')
    fields['excerpts'] = [await restorer.whole(each) for each in source.excerpts]
    return dataclasses.replace(source, **fields)
