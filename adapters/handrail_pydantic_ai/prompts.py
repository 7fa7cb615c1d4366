"""The input stage: new prompts are judged once, and earlier history is scrubbed once."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from handrail.verdicts import BLOCKED_PROMPT
from handrail_pydantic_ai.earlier import scrub
from handrail_pydantic_ai.history import (
    is_attached_content,
    is_feedback,
    is_prompt,
    start_of_turn,
    texts_of,
    with_texts,
)
from handrail_pydantic_ai.quotes import Quotes
from handrail_pydantic_ai.responses import without_echoes
from handrail_pydantic_ai.state import RunState


class Prompts:
    """Parts are known by identity, as other capabilities may copy, reorder or add messages on every step."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._judges = state.policy.covers('input')
        self._scrubs = state.policy.scrubs
        self._is_screened = False
        self._settled: dict[int, Any] = {}
        """Parts that need nothing more. Holding each keeps its `id` from being reused."""
        self._supplied: dict[int, Any] = {}
        """Unjudged text at the end of the caller's history, whatever kind of part holds it."""
        self._guarded: dict[str, str] = {}
        """Each text that has been judged, and what it became."""
        self._latest: list[Any] = []
        """The prompts that the model has not answered yet."""
        self._quotes = Quotes(state.run)

    async def adopt(self, ctx: RunContext[Any]) -> None:
        """Scrub the caller's history before anything else reads it. The caller's own objects stay as they are."""
        messages = ctx.messages
        turn = start_of_turn(messages)
        for position in range(max(turn - 1, 0), len(messages)):  # Later stages edit these in place.
            message = messages[position] = copy.copy(messages[position])
            message.parts = list(map(copy.copy, message.parts))  # type: ignore[assignment]
        parts = [part for message in messages for part in message.parts]
        if any(isinstance(part, CompactionPart) for part in parts):
            self._state.run.history_is_complete = False
        if self._judges:
            last = (part for message in messages[turn:] for part in message.parts)
            self._supplied = {id(part): part for part in last if is_prompt(part) or is_feedback(part)}
        if self._judges or self._scrubs:
            cleaned = await self._scrub(ctx, [part for part in parts if id(part) not in self._supplied])
            messages[:] = [_copy_with(message, cleaned) for message in messages] if cleaned else messages

    def resume(self, ctx: RunContext[Any]) -> None:
        """A paused step goes on, so what its finished tools attached is earlier history and not a new prompt."""
        for message in ctx.messages[start_of_turn(ctx.messages) :]:
            for part in message.parts:
                if is_attached_content(part, message):
                    self._supplied.pop(id(part), None)
                    self._resumed = (*self._resumed, part)

    _resumed: tuple[Any, ...] = ()

    def trust(self, parts: Iterable[Any]) -> None:
        self._settled.update((id(part), part) for part in parts)

    async def screen(self, ctx: RunContext[Any], request: ModelRequestContext | None) -> None:
        """Make a request, and the history, fit to send. Raises `InputBlocked`."""
        state = self._state
        if not (self._judges or self._scrubs):
            return
        outgoing = ctx.messages if request is None else request.messages
        prompts, earlier = self._unsettled(ctx, outgoing)
        # What the history holds in place of a prompt that another capability reworded for this request only.
        originals = [] if request is None else self._originals(ctx, prompts, earlier)
        try:
            changes = await self._scrub(ctx, earlier) if earlier else {}
            if prompts or earlier or not self._is_screened:
                self._is_screened = True
                changes |= await self._judge(ctx, prompts, originals)
            if state.refusal is not None:
                raise state.refusal
        except BaseException:  # A prompt that got no verdict must not be stored either.
            self._latest += [*prompts, *originals]
            self.withdraw(ctx, request)
            raise
        if changes:
            _apply(ctx, request, changes)
        await self._quotes.correct(ctx, request)

    async def catch_up(self, ctx: RunContext[Any]) -> None:
        """Judge the prompt now if another capability answered in the model's place. Raises `InputBlocked`."""
        if self._judges and self._state.refusal is None:
            if not self._is_screened:
                await self.screen(ctx, None)
            if self._state.run.is_undecided:
                try:
                    await self._state.run.decide(native=ctx)
                except BaseException:
                    self.withdraw(ctx)
                    raise
        self._latest = []

    def withdraw(self, ctx: RunContext[Any], request: ModelRequestContext | None = None) -> None:
        """Swap the unanswered prompts, attachments included, for the placeholder."""
        latest, self._latest = self._latest, []
        placeholders = {id(part): UserPromptPart(BLOCKED_PROMPT, timestamp=part.timestamp) for part in latest}
        self.trust(placeholders.values())
        _apply(ctx, request, placeholders)
        self._quotes.withdraw(ctx, request, [text for part in latest for text in texts_of(part)])

    def _unsettled(self, ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> tuple[list[Any], list[Any]]:
        """The new prompts, and the parts to treat as earlier history."""
        prompts: list[Any] = []
        earlier: list[Any] = []
        settled, turn = self._settled, start_of_turn(messages)
        for position, message in enumerate(messages):
            for part in message.parts:
                if id(part) in settled:
                    continue
                is_new = position >= turn or message.run_id == ctx.run_id
                if any(part is attached for attached in self._resumed):
                    earlier.append(part)
                elif id(part) in self._supplied or (is_new and self._judges and is_prompt(part)):
                    prompts.append(part)
                elif not is_new:
                    earlier.append(part)
                elif not isinstance(part, ToolReturnPart) or message.run_id == ctx.run_id:
                    settled[id(part)] = part  # The run's own: the other stages have seen to it.
        return prompts, earlier

    def _originals(self, ctx: RunContext[Any], prompts: Sequence[Any], earlier: Sequence[Any]) -> list[Any]:
        if not prompts:
            return []
        sent = {*map(id, prompts), *map(id, earlier)}
        stored = (part for message in ctx.messages[start_of_turn(ctx.messages) :] for part in message.parts)
        return [part for part in stored if is_prompt(part) and id(part) not in sent and id(part) not in self._settled]

    async def _judge(self, ctx: RunContext[Any], prompts: Sequence[Any], originals: Sequence[Any]) -> dict[int, Any]:
        state, guarded = self._state, self._guarded
        texts = [texts_of(part) or [''] for part in prompts]
        fresh = [text for some in texts for text in some if text not in guarded]
        state.transcript_end = start_of_turn(ctx.messages)
        try:
            guarded.update(zip(fresh, await state.run.input(fresh, native=ctx), strict=True))
        finally:
            state.transcript_end = None

        changes: dict[int, Any] = {}
        for part, old in zip(prompts, texts, strict=True):
            new = [guarded[text] for text in old]
            if new != old:
                self._quotes.note(old, new)
                guarded.update((text, text) for text in new if text not in guarded)
                changes[id(part)] = with_texts(part, new) if texts_of(part) else _with_caption(part, new[0])
        sent = [changes.get(id(part), part) for part in prompts]
        self.trust(sent)
        self._latest += [*sent, *originals]
        if originals:
            changes |= await self._store(ctx, originals, sent, changed=bool(changes))
        return changes

    async def _store(
        self, ctx: RunContext[Any], originals: Sequence[Any], sent: Sequence[Any], *, changed: bool
    ) -> dict[int, Any]:
        """What history keeps of reworded prompts. Those that stay unsettled are judged if they are ever sent."""
        if changed and len(originals) == len(sent):
            stored = dict(zip(map(id, originals), sent, strict=True))
        else:
            stored = await scrub(self._state.run, ctx, originals) if self._scrubs else {}
        self._latest += stored.values()
        return stored

    async def _scrub(self, ctx: RunContext[Any], parts: Sequence[Any]) -> dict[int, Any]:
        cleaned = await scrub(self._state.run, ctx, parts) if self._scrubs else {}
        self.trust(cleaned.get(id(part), part) for part in parts)
        return cleaned


def _with_caption(part: Any, text: str) -> Any:
    return dataclasses.replace(part, content=[text, *part.content])


def _copy_with(message: ModelMessage, changes: dict[int, Any]) -> ModelMessage:
    if changes.keys().isdisjoint(map(id, message.parts)):
        return message
    changed = dataclasses.replace(message, parts=[changes.get(id(part), part) for part in message.parts])
    if not isinstance(changed, ModelRequest):
        changed.provider_details = without_echoes(changed.provider_details)
    return changed


def _apply(ctx: RunContext[Any], request: ModelRequestContext | None, changes: dict[int, Any]) -> None:
    """The run's own requests change in place, as events, nodes and spans hold them too. Any other may be shared."""
    turn = start_of_turn(ctx.messages)
    for position, message in enumerate(ctx.messages):
        if isinstance(message, ModelRequest) and (position >= turn or message.run_id == ctx.run_id):
            message.parts = [changes.get(id(part), part) for part in message.parts]
    ctx.messages[:] = [_copy_with(message, changes) for message in ctx.messages]
    if request is not None:
        request.messages = [_copy_with(message, changes) for message in request.messages]
