"""Instructions and system prompts that quote `ctx.prompt`, which no hook can change.

Only those that a function wrote are touched: a prompt that repeats fixed instructions must not be able to edit them.
"""

import dataclasses
import re
import string
from collections.abc import Callable, Sequence
from itertools import takewhile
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

_SHORTEST_WORD = 4
_SHORTEST_EXCERPT = 20


class Quotes:
    fixed_system_prompts: Sequence[str] = ()

    def __init__(self, run: Run) -> None:
        self._run = run
        self._changed: dict[str, str] = {}
        self._corrected: dict[str, str] = {}
        self._removed: set[str] | None = None

    def note(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._changed.update((before, after) for before, after in zip(old, new, strict=True) if before != after)
        self._corrected, self._removed = {}, None

    def has_removed_words(self, text: str) -> bool:
        if self._removed is None:
            self._removed = set().union(*(_words(old) - _words(new) for old, new in self._changed.items()))
        return not self._removed.isdisjoint(_words(text.replace('\\n', ' ')))

    async def correct(self, ctx: RunContext[Any], request: ModelRequestContext | None) -> None:
        """Swap whole quotes. A text that still has a removed word quotes a part, or with escapes: scrub it."""
        if not self._changed:
            return
        texts: set[str] = set()

        def collect(text: str) -> str:
            texts.add(text)
            return text

        self._rewrite(ctx, request, collect)
        for text in texts - self._corrected.keys():
            new = text
            for before, after in self._changed.items():
                new = _swap(new, before, after)
            if self.has_removed_words(new):
                new = (await self._run.scrub([UserText(new)], native=ctx)).get(0, new)
            self._corrected |= {text: new, new: new}
        self._rewrite(ctx, request, lambda text: self._corrected.get(text, text))

    def withdraw(self, ctx: RunContext[Any], request: ModelRequestContext | None, prompts: Sequence[str]) -> None:
        """Take blocked prompts, or their beginnings, out of what the history keeps."""

        def without(text: str) -> str:
            for prompt in prompts:
                for quote in (prompt, repr(prompt)[1:-1]):
                    if (start := text.find(quote[:_SHORTEST_EXCERPT])) >= 0:
                        shared = takewhile(lambda pair: pair[0] == pair[1], zip(quote, text[start:], strict=False))
                        text = _swap(text, quote[: sum(1 for _ in shared)], BLOCKED_PROMPT)
            return text

        self._rewrite(ctx, request, without)

    def _rewrite(self, ctx: RunContext[Any], request: ModelRequestContext | None, change: Callable[[str], str]) -> None:
        def changed(part: Any) -> Any:
            if isinstance(part, InstructionBaselinePart):
                return dataclasses.replace(part, instructions=list(map(changed, part.instructions)))
            if not self._is_computed(part) or (content := change(part.content)) == part.content:
                return part
            swaps.append((part.content, content))
            return dataclasses.replace(part, content=content)

        swaps: list[tuple[str, str]] = []
        parameters = request.model_request_parameters if request else None
        if request and parameters and parameters.instruction_parts:
            parts = list(map(changed, parameters.instruction_parts))
            request.model_request_parameters = dataclasses.replace(parameters, instruction_parts=parts)
        for message in [*ctx.messages, *(request.messages if request else ())]:
            # A dynamic system prompt is evaluated again in each run, wherever in the history it stands.
            is_fresh = message.run_id == ctx.run_id or any(getattr(part, 'dynamic_ref', None) for part in message.parts)
            if is_fresh and isinstance(message, ModelRequest):
                message.parts = list(map(changed, message.parts))
                if message.instructions and request is None:  # Only a record now, whose parts are not known.
                    message.instructions = change(message.instructions)
                for old, new in swaps:
                    message.instructions = message.instructions and message.instructions.replace(old, new)

    def _is_computed(self, part: object) -> bool:
        if isinstance(part, SystemPromptPart):
            return part.content not in self.fixed_system_prompts
        return (
            part.dynamic
            if isinstance(part, InstructionPart)
            else isinstance(part, InstructionDeltaPart) and bool(part.content)
        )


def _words(text: str) -> set[str]:
    words = (word.strip(string.punctuation) for word in text.split())
    return {word for word in words if len(word) >= _SHORTEST_WORD}


def _swap(text: str, quote: str, new: str) -> str:
    """A short prompt such as 'hi' is not quoted by the word 'this'."""
    if len(quote) >= _SHORTEST_EXCERPT:
        return text.replace(quote, new)
    return re.sub(rf'(?<![A-Za-z0-9]){re.escape(quote)}(?![A-Za-z0-9])', lambda _: new, text) if quote else text
