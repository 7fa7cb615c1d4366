"""The input stage: new prompts are judged once, and earlier history is scrubbed once."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelRequest, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from handrail import InputBlocked
from handrail.verdicts import BLOCKED_PROMPT
from handrail_pydantic_ai import attached
from handrail_pydantic_ai.earlier import scrub
from handrail_pydantic_ai.history import (
    is_feedback,
    is_prompt,
    parts_of,
    queued_messages,
    start_of_turn,
    texts_of,
    with_texts,
)
from handrail_pydantic_ai.quotes import Quotes
from handrail_pydantic_ai.responses import without_echoes
from handrail_pydantic_ai.state import RunState

Changes = dict[int, Any]
"""New parts, by the `id` of those that they replace."""


class Prompts:
    """Parts are known by identity, as other capabilities may copy, reorder or add messages on every step."""

    _is_screened = False

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._judges = state.policy.covers('input')
        self._scrubs = state.policy.scrubs
        self._settled: dict[int, Any] = {}
        """Parts that need nothing more. Holding each keeps its `id` from being reused."""
        self._guarded: dict[str, str] = {}
        """Each text that has been judged, and what it became."""
        self._unanswered: list[Any] = []
        """The prompts of this step, which a parallel guard may yet block."""
        self._of_this_step: set[str] = set()
        """The texts judged since the model last spoke. Met again, one is a copy and no new message."""
        self._stored: dict[str, str] = {}
        """What the history has for each text that it may not keep."""
        self.quotes = Quotes(state.run)

    async def adopt(self, ctx: RunContext[Any]) -> None:
        """Scrub the caller's history before anything else reads it. The caller's own objects stay as they are."""
        messages = ctx.messages
        turn = start_of_turn(messages)
        for position in range(max(turn - 1, 0), len(messages)):  # Later stages edit these in place.
            message = messages[position] = copy.copy(messages[position])
            message.parts = list(map(copy.copy, message.parts))  # type: ignore[assignment]
        parts = parts_of(messages[:turn])
        for message in messages[turn:]:
            parts += [part for part in message.parts if not self._is_new_prompt(part, message)]
        if self._state.policy.reads_history and any(isinstance(part, CompactionPart) for part in parts):
            self._state.run.history_is_complete = False
        if cleaned := await self._scrub(ctx, parts):
            messages[:] = [_copy_with(message, cleaned) for message in messages]

    def _is_new_prompt(self, part: Any, request: ModelMessage) -> bool:
        if not self._judges:
            return False
        if self._is_screened:
            return is_prompt(part) and not attached.is_marked(part, request)
        # So far, the caller may have supplied it, dressed as anything that the model reads as the user's.
        return (is_prompt(part) or is_feedback(part)) and not attached.is_sealed(texts_of(part), request)

    def note_results(self, request: ModelMessage, prompt: object, *, pauses: bool) -> None:
        """Set apart what tools attached to the request that holds their results."""
        if parts := attached.mark(request, prompt):
            self._settle(parts)
            if pauses and self._judges:
                attached.seal(request, list(map(texts_of, parts)))

    async def screen(
        self, ctx: RunContext[Any], request: ModelRequestContext | None, queued: Sequence[ModelMessage] = ()
    ) -> None:
        """Make a request, the history and enqueued messages fit to send. Raises `InputBlocked`."""
        if not (self._judges or self._scrubs):
            return
        prompts, earlier = self._unsettled(ctx, [*(request or ctx).messages, *queued])
        originals = self._originals(ctx, prompts) if prompts else []
        self._unanswered += [*prompts, *originals]
        try:
            changes = await self._scrub(ctx, earlier) if earlier else {}
            if prompts or earlier or not self._is_screened:
                self._is_screened = True
                changes |= await self._judge(ctx, prompts, originals)
            if self._state.refusal is not None:
                raise self._state.refusal
        except BaseException:  # A prompt that got no verdict must not be stored either.
            self.withdraw(ctx, request)
            raise
        if changes:
            for part in (*prompts, *originals):
                if id(part) in changes:
                    self._stored.update(zip_longest(texts_of(part), texts_of(changes[id(part)]), fillvalue=''))
            self._unanswered = [changes.get(id(part), part) for part in self._unanswered]
            _apply(ctx, request, changes)
        if self._stored:
            self._correct_for_tools(ctx)
            await self.quotes.correct(ctx, request)

    async def screen_leftovers(self, ctx: RunContext[Any]) -> None:
        """Judge what is enqueued as the run is about to end or pause. A block refuses the request that follows."""
        try:
            await self.screen(ctx, None, queued_messages(ctx, is_idle=True))
        except InputBlocked as blocked:
            self._state.refusal = blocked

    def _correct_for_tools(self, ctx: RunContext[Any]) -> None:
        """The SDK makes each context anew from the caller's prompt, but those of a step's tools from this one."""
        if ctx.prompt is not None and ctx.tool_manager is not None and ctx.tool_manager.ctx is not None:
            texts = texts_of(prompt := UserPromptPart(ctx.prompt))
            ctx.tool_manager.ctx.prompt = with_texts(prompt, [self._stored.get(text, text) for text in texts]).content

    async def catch_up(self, ctx: RunContext[Any]) -> None:
        """Judge the prompt now if another capability answered in the model's place. Raises `InputBlocked`."""
        if self._judges and self._state.refusal is None:
            if not self._is_screened:
                await self.screen(ctx, None)
            if self._state.run.is_undecided:
                await self._state.run.decide(native=ctx)
        self._unanswered = []
        self._of_this_step.clear()

    def abandon(self, *contexts: RunContext[Any]) -> None:
        """The run has failed. Keep no prompt that is still without a verdict."""
        if self._state.policy.enforces('input') and (not self._is_screened or self._state.run.is_undecided):
            unanswered = self._unanswered
            for ctx in contexts:
                self._unanswered = unanswered + self._unsettled(ctx, ctx.messages)[0]
                self.withdraw(ctx)

    def withdraw(self, ctx: RunContext[Any], request: ModelRequestContext | None = None) -> None:
        """Swap the unanswered prompts, attachments included, for the placeholder."""
        prompts, self._unanswered = self._unanswered, []
        if self._state.policy.enforces('input'):
            placeholders = {id(part): UserPromptPart(BLOCKED_PROMPT) for part in prompts}
            self._settle(placeholders.values())
            _apply(ctx, request, placeholders)
            self.quotes.withdraw(ctx, request, [text for part in prompts for text in texts_of(part)])

    def _settle(self, parts: Iterable[Any]) -> None:
        self._settled.update({id(part): part for part in parts})

    def _unsettled(self, ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> tuple[list[Any], list[Any]]:
        """The new prompts, and the parts to treat as earlier history."""
        prompts: list[Any] = []
        earlier: list[Any] = []
        settled, turn = self._settled, start_of_turn(messages)
        for position, message in enumerate(messages):
            for part in message.parts:
                if id(part) in settled:
                    continue
                if position < turn and message.run_id != ctx.run_id:
                    earlier.append(part)
                elif self._is_new_prompt(part, message):
                    prompts.append(part)
                    if position >= turn:  # Not a copy of an answered prompt, whatever its text.
                        for text in {*(texts_of(part) or [''])} - self._of_this_step:
                            self._guarded.pop(text, None)
                else:
                    settled[id(part)] = part  # The run's own: the other stages have seen to it.
        return prompts, earlier

    def _originals(self, ctx: RunContext[Any], prompts: Sequence[Any]) -> list[Any]:
        """What the history holds in place of prompts that another capability reworded for one request."""
        sent = {*map(id, prompts)}
        stored = parts_of(ctx.messages[start_of_turn(ctx.messages) :])
        return [part for part in stored if is_prompt(part) and id(part) not in sent and id(part) not in self._settled]

    async def _judge(self, ctx: RunContext[Any], prompts: Sequence[Any], originals: Sequence[Any]) -> Changes:
        state, guarded = self._state, self._guarded
        texts = [texts_of(part) or [''] for part in prompts]
        fresh = [text for some in texts for text in some if text not in guarded]
        state.is_judging_prompts = True
        try:
            guarded.update(zip(fresh, await state.run.input(fresh, native=ctx), strict=True))
        finally:
            state.is_judging_prompts = False

        changes: Changes = {}
        for part, old in zip(prompts, texts, strict=True):
            new = [guarded[text] for text in old]
            self._of_this_step.update(old, new)
            if new != old:
                self.quotes.note(old, new)
                guarded.update({text: text for text in new if text not in guarded})
                changes[id(part)] = with_texts(part, new)
        sent = [changes.get(id(part), part) for part in prompts]
        self._settle(sent)
        return changes | await self._keepable(ctx, originals, sent[-1]) if originals else changes

    async def _keepable(self, ctx: RunContext[Any], originals: Sequence[Any], sent: Any) -> Changes:
        """Originals stay unsettled, to be judged if they are ever sent. Until then they lose what a guard removed."""
        changes = await scrub(self._state.run, ctx, originals) if self._scrubs else {}
        for part in originals:
            if any(map(self.quotes.has_removed_words, texts_of(changes.get(id(part), part)))):
                changes[id(part)] = sent
        return changes

    async def _scrub(self, ctx: RunContext[Any], parts: Sequence[Any]) -> Changes:
        cleaned = await scrub(self._state.run, ctx, parts) if self._scrubs else {}
        if self._judges or self._scrubs:
            self._settle([cleaned.get(id(part), part) for part in parts] if cleaned else parts)
        return cleaned


def _copy_with(message: ModelMessage, changes: Changes) -> ModelMessage:
    if changes.keys().isdisjoint(map(id, message.parts)):
        return message
    parts: list[Any] = [changes.get(id(part), part) for part in message.parts]
    if isinstance(message, ModelRequest):
        return dataclasses.replace(message, parts=parts)
    return dataclasses.replace(message, parts=parts, provider_details=without_echoes(message.provider_details))


def _apply(ctx: RunContext[Any], request: ModelRequestContext | None, changes: Changes) -> None:
    """The run's own requests change in place, as events, nodes and spans hold them too. Any other may be shared."""
    turn = start_of_turn(ctx.messages)
    for position, message in enumerate(ctx.messages):
        if isinstance(message, ModelRequest) and (position >= turn or message.run_id == ctx.run_id):
            message.parts = [changes.get(id(part), part) for part in message.parts]
    ctx.messages[:] = [_copy_with(message, changes) for message in ctx.messages]
    for pending in ctx.pending_messages or ():
        pending.messages = [_copy_with(message, changes) for message in pending.messages]
    if request is not None:
        request.messages = [_copy_with(message, changes) for message in request.messages]
