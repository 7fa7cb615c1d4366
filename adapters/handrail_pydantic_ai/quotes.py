"""Instructions that quote `ctx.prompt`, which no hook can change."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    InstructionBaselinePart,
    InstructionDeltaPart,
    InstructionPart,
    ModelRequest,
    SystemPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from handrail import UserText
from handrail.run import Run
from handrail.verdicts import BLOCKED_PROMPT

_WORD = re.compile(r'\w{4,}')


class Quotes:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._changed: dict[str, str] = {}
        self._removed: set[str] = set()
        self._corrected: dict[str, str] = {}

    def note(self, old: Sequence[str], new: Sequence[str]) -> None:
        for before, after in zip(old, new, strict=True):
            if before and before != after:
                self._changed[before] = after
                self._removed |= {*_WORD.findall(before)} - {*_WORD.findall(after)}

    async def correct(self, ctx: RunContext[Any], request: ModelRequestContext | None) -> None:
        """Swap whole quotes. A text that still has a removed word is a partial or escaped quote: scrub it."""
        if not self._changed:
            return
        for text in {*_instructions(ctx, request)} - self._corrected.keys():
            new = text
            for before, after in self._changed.items():
                new = _swap(new, before, after)
            if not self._removed.isdisjoint(_WORD.findall(new)):
                new = (await self._run.scrub([UserText(new)], native=ctx)).get(0, new)
            self._corrected |= {text: new, new: new}
        _rewrite(ctx, request, self._corrected.__getitem__)

    def withdraw(self, ctx: RunContext[Any], request: ModelRequestContext | None, prompts: Sequence[str]) -> None:
        """Take blocked prompts out of what the history keeps."""

        def without(text: str) -> str:
            for prompt in filter(None, prompts):
                for form in (prompt, repr(prompt)[1:-1]):
                    text = _swap(text, form, BLOCKED_PROMPT)
            return text

        _rewrite(ctx, request, without)


def _swap(text: str, quote: str, new: str) -> str:
    """A short prompt such as 'hi' is not quoted by the word 'this'."""
    if quote not in text:
        return text
    return re.sub(rf'(?<![A-Za-z0-9]){re.escape(quote)}(?![A-Za-z0-9])', lambda _: new, text)


def _instructions(ctx: RunContext[Any], request: ModelRequestContext | None) -> Iterator[str]:
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    _rewrite(ctx, request, collect)
    return iter(texts)


def _rewrite(ctx: RunContext[Any], request: ModelRequestContext | None, change: Callable[[str], str]) -> None:
    def changed(part: Any) -> Any:
        if isinstance(part, InstructionBaselinePart):
            return dataclasses.replace(part, instructions=list(map(changed, part.instructions)))
        if isinstance(part, SystemPromptPart | InstructionPart | InstructionDeltaPart) and part.content:
            content = change(part.content)
            return part if content == part.content else dataclasses.replace(part, content=content)
        return part

    for message in [*ctx.messages, *(request.messages if request else ())]:
        # A dynamic system prompt is evaluated again in each run, wherever in the history it stands.
        is_fresh = message.run_id == ctx.run_id or any(getattr(part, 'dynamic_ref', None) for part in message.parts)
        if is_fresh and isinstance(message, ModelRequest):
            message.instructions = message.instructions and change(message.instructions)
            message.parts = list(map(changed, message.parts))
    if request is not None and (parts := request.model_request_parameters.instruction_parts):
        request.model_request_parameters = dataclasses.replace(
            request.model_request_parameters, instruction_parts=list(map(changed, parts))
        )
