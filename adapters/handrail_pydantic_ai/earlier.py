"""Scrubbing messages that did not pass through this run's guards."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    CompactionPart,
    RetryPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_core import from_json, to_json

from handrail import HistoryItem, ModelText, ToolResultInfo, UserText
from handrail.run import Run
from handrail_pydantic_ai.history import (
    args_of,
    arguments_text,
    is_feedback,
    is_output_call,
    is_prompt,
    texts_of,
    with_texts,
)
from handrail_pydantic_ai.responses import reworded


async def scrub(run: Run, ctx: RunContext[Any], parts: Sequence[Any]) -> dict[int, Any]:
    """The cleaned copies of those of `parts` that change, by the `id` of each original."""
    calls = {part.tool_call_id: part for part in parts if isinstance(part, ToolCallPart)}
    results = {part.tool_call_id: part.content for part in parts if isinstance(part, ToolReturnPart)}
    items: list[HistoryItem] = []
    owners: list[tuple[Any, int]] = []  # For each item: its part, and the position of that part's first item.
    for part in parts:
        first = len(items)
        if isinstance(part, TextPart | ThinkingPart | CompactionPart):
            items.append(ModelText(part.content or ''))
        elif is_prompt(part) or is_feedback(part):
            items += map(UserText, texts_of(part))
        elif isinstance(part, ToolReturnPart | RetryPromptPart):
            args = args_of(calls.get(part.tool_call_id))
            items.append(ToolResultInfo(part.tool_name or '', args, part.tool_call_id, result=part.content))
        elif isinstance(part, ToolCallPart) and is_output_call(part, results.get(part.tool_call_id)):
            items.append(ModelText(arguments_text(part)))
        owners += [(part, first)] * (len(items) - first)

    changes = await run.scrub(items, native=ctx)
    cleaned: dict[int, Any] = {}
    for position, new in changes.items():
        part, first = owners[position]
        if isinstance(items[position], UserText):
            if id(part) not in cleaned:
                texts = [changes.get(at, text) for at, text in enumerate(texts_of(part), first)]
                cleaned[id(part)] = with_texts(part, texts)
        elif isinstance(part, ToolCallPart):
            cleaned[id(part)] = dataclasses.replace(part, args=_as_arguments(new))
        elif isinstance(part, TextPart | ThinkingPart):
            cleaned[id(part)] = reworded(part, new)
        else:
            cleaned[id(part)] = dataclasses.replace(part, content=new)
    return cleaned


def _as_arguments(text: str) -> str:
    """Providers refuse a call whose arguments are not JSON, as they are once a number has been redacted."""
    try:
        from_json(text)
    except ValueError:
        return to_json({'response': text}).decode()
    return text
