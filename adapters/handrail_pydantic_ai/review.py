"""The output stage, first pass: one response is judged before the SDK, a span or a stream gets it."""

import dataclasses
from typing import Any

from pydantic_ai.messages import BinaryImage, FilePart, ModelResponse, TextPart, ThinkingPart, ToolCallPart

from handrail.verdicts import BLOCKED_ANSWER
from handrail_pydantic_ai.forms import PLAIN_TEXT, Form, fit, forms_of, has_unread_text, without_extras
from handrail_pydantic_ai.history import arguments_text
from handrail_pydantic_ai.responses import (
    Group,
    answer_positions,
    groups_of,
    reworded,
    text_of,
    with_text,
    without_echoes,
)
from handrail_pydantic_ai.state import RunState, Snapshot


def key_of(call: ToolCallPart | None) -> str | None:
    """What tells apart the answers of one response: the output call's id, or `None` for its text."""
    return None if call is None else call.tool_call_id


class Review:
    retry: str | None = None
    """The instruction, if the answer is sent back."""
    is_emptied = False
    """Whether a guard replaced the answer with one that has no text."""

    def __init__(self, state: RunState) -> None:
        assert state.parameters is not None
        self._state = state
        self._output_tools = {tool.name for tool in state.parameters.output_tools}
        self._takes_text = state.parameters.allow_text_output
        self._takes_images = state.parameters.allow_image_output
        self._forms = forms_of(state.ctx, state.parameters)
        self.is_typed = PLAIN_TEXT not in self._forms
        self._asides = state.run.asides(typed=self.is_typed, native=state.ctx)
        self.passed: list[tuple[Snapshot, Any]] = []
        """Each output as the SDK will read it, and as the caller is to get it."""
        self.held: dict[str | None, str] = {}
        """Answers that cannot be parsed yet, by `key_of`. The response has a placeholder."""
        self.originals: dict[str | None, str] = {}
        """Likewise, answers with more in them than their type reads. The response has only what the guards saw."""
        self.groups: list[Group] = []
        """The guarded parts, for each group of the response."""

    def is_output_call(self, part: object) -> bool:
        return isinstance(part, ToolCallPart) and part.tool_name in self._output_tools

    def is_output_image(self, part: object) -> bool:
        return self._takes_images and isinstance(part, FilePart) and isinstance(part.content, BinaryImage)

    async def guard(self, response: ModelResponse, *, can_retry: bool) -> ModelResponse:
        """The response as it may be kept, unless `retry` is set. Raises `OutputBlocked`."""
        raw = groups_of(response.parts)
        groups = self.groups = list(raw)
        answers = [[position] for position, group in enumerate(raw) if self.is_output_call(group[0])]
        is_final = response.state != 'suspended' and not any(isinstance(group[0], ToolCallPart) for group in raw)
        images = [position for position, group in enumerate(raw) if self.is_output_image(group[0])]
        if is_final and images:
            answers = [images[:1]]
        elif is_final and self._takes_text and (positions := answer_positions(raw)):
            answers = [positions]
        for positions in answers:
            await self._guard_answer(positions, can_retry)
            if self.retry is not None:
                return response

        judged = {position for positions in answers for position in positions}
        for position, group in enumerate(raw):
            if position not in judged and isinstance(group[0], TextPart | ThinkingPart):
                groups[position] = await self.guard_aside(group)

        details = response.provider_details
        if details and isinstance(refusal := details.get('refusal'), str):
            details = {**details, 'refusal': await self._asides.judge(refusal) or ''}
        if details == response.provider_details and all(new is old for new, old in zip(groups, raw, strict=True)):
            return response
        parts = [part for group in groups for part in group]
        return dataclasses.replace(response, parts=parts, provider_details=without_echoes(details))

    async def guard_aside(self, group: Group) -> Group:
        guarded = with_text(group, await self._asides.judge(text_of(group)))
        part = group[0]
        raw_reasoning = (part.provider_details or {}).get('raw_content') if isinstance(part, ThinkingPart) else None
        if raw_reasoning and guarded:
            texts = [await self._asides.judge(text) for text in raw_reasoning]
            if guarded is not group or texts != raw_reasoning:
                guarded = [reworded(part, guarded[0].content)]
                guarded[0].provider_details = {'raw_content': [text or '' for text in texts]}
        return guarded

    async def _guard_answer(self, positions: list[int], can_retry: bool) -> None:
        run, first = self._state.run, self.groups[positions[0]][0]
        if isinstance(first, FilePart):
            await self._guard_image(positions[0], first.content, can_retry)
            return
        call = first if isinstance(first, ToolCallPart) else None
        text = arguments_text(call) if call else ''.join([text_of(self.groups[position]) for position in positions])
        form, value = self._read(call.tool_name if call else None, text)
        if form is None:
            await self._hold(positions, call, text)
            return

        read = form
        rewritten: list[tuple[Form, str, Any]] = []

        def validate(replacement: Any) -> Any:
            # Read afresh, as a guard may have edited its value in place.
            own = read if read is PLAIN_TEXT else read.editing(text, read.read(text))
            rewritten.append(fit(replacement, [own, *self._forms]))
            parsed = rewritten[0][2]
            return replacement if type(replacement) is type(parsed) else parsed  # JSON hides a `SecretStr`.

        decision = await run.output(value, validate=validate, can_retry=can_retry, native=self._state.ctx)
        if decision.action == 'retry':
            self.retry = decision.message
            return
        self._asides.note_answer(decision)
        kept = text
        if rewritten:
            form, kept, value = rewritten[0]
            text, self.is_emptied = kept, not kept and call is None
        elif form is not PLAIN_TEXT:
            kept = without_extras(form, value, text)
        if form is not PLAIN_TEXT and kept and has_unread_text(kept, value):
            # A validator changed a string, or its type hides it, so no guard has read it as the model wrote it.
            kept = await self._asides.judge(kept, is_prose=False) or '{}'
        if kept != text:
            self.originals[key_of(call)] = text
        if rewritten or kept != text:
            self._write(positions, call, form.tool, kept)
        self.passed.append((Snapshot(value), decision.value))

    async def _guard_image(self, position: int, image: object, can_retry: bool) -> None:
        def validate(replacement: object) -> object:
            if isinstance(replacement, BinaryImage) or (isinstance(replacement, str) and not self.is_typed):
                return replacement
            raise ValueError

        decision = await self._state.run.output(image, validate=validate, can_retry=can_retry, native=self._state.ctx)
        if decision.action == 'retry':
            self.retry = decision.message
            return
        if decision.replaced:
            self.groups[position] = [(TextPart if isinstance(decision.value, str) else FilePart)(decision.value)]
        self.passed.append((Snapshot(decision.value), decision.value))

    def _read(self, tool: str | None, text: str) -> tuple[Form | None, Any]:
        for form in self._forms:
            if form.tool == tool:
                try:
                    return form, form.read(text)
                except ValueError:
                    continue
        return None, None

    async def _hold(self, positions: list[int], call: ToolCallPart | None, text: str) -> None:
        """Only the guards that read text can judge this answer now. If there are others, nobody may see it yet."""
        cleaned = await self._asides.judge(text, is_prose=False)
        if cleaned is None or self._state.policy.has_typed_guards:
            # When a text guard refuses, the whole chain gives the verdict on the parsed answer.
            self.held[key_of(call)] = text if cleaned is None else cleaned
            cleaned = '{}' if call else BLOCKED_ANSWER
        if cleaned != text:
            self._write(positions, call, call.tool_name if call else None, cleaned)

    def _write(self, positions: list[int], call: ToolCallPart | None, tool: str | None, text: str) -> None:
        first, *others = positions
        if tool is not None:
            part = dataclasses.replace(call, tool_name=tool, args=text) if call else ToolCallPart(tool, text)
            self.groups[first] = [part]
        elif call is not None:
            self.groups[first] = [TextPart(text)]
        else:
            self.groups[first] = with_text(self.groups[first], text)
        for position in others:
            self.groups[position] = []
