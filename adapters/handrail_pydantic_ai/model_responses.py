"""Has the core judge each model response, and keeps what the rest of the step needs of its outcome."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.output import OutputContext

from handrail.adapter import Answer, AnswerFormat, Outcome, Part
from handrail_pydantic_ai.output_types import formats_of
from handrail_pydantic_ai.responses import answers_in, edit_group, edit_response, groups_of, read_response, withheld
from handrail_pydantic_ai.state import RunState


@dataclass
class Step:
    """One model request. An answer is known by its output call's id, or by `''` if it is the response's text."""

    parts: list[Part] | None = None
    """Those of the guarded response, to tell if another capability rewrites it."""
    streamed: ModelResponse | None = None
    """The response if it was streamed, and so may not be in the history yet."""
    retry: str | None = None
    sources: dict[str, str] = field(default_factory=dict)
    """What the SDK must parse, where the response holds something else."""
    parsed: dict[str, Answer] = field(default_factory=dict)
    contexts: dict[str, OutputContext] = field(default_factory=dict)


class ModelResponses:
    """The responses of one run."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self.step = Step()
        self._set_aside: dict[Any, list[tuple[int, Any]]] = {}
        """By response, the signed parts that history lacks, each with the position at which it belongs."""

    @property
    def is_refused(self) -> bool:
        return self._state.run.failure is not None or self.step.retry is not None

    @property
    def has_signed_parts_to_resend(self) -> bool:
        """Whether the provider needs signed parts that history lacks."""
        return bool(self._set_aside)

    def formats(self) -> list[AnswerFormat]:
        assert self._state.parameters is not None
        return formats_of(self._state.ctx, self._state.parameters)

    def read(self, response: ModelResponse) -> list[Part]:
        parameters = self._state.parameters
        return read_response(response, answers_in(response, parameters) if parameters else ())

    async def guard(self, response: ModelResponse, *, can_retry: bool = True) -> ModelResponse:
        """The response as it may be kept. This never raises, so that its usage is counted."""
        parts = self.read(response)
        if not self._state.policy.reviews_output or all(part.kind == 'call' for part in parts):
            return self.apply(response, parts, Outcome())
        return self.apply(response, parts, await self._state.run.response(parts, self.formats(), can_retry=can_retry))

    def apply(self, response: ModelResponse, parts: list[Part], outcome: Outcome) -> ModelResponse:
        """Carry out the outcome for a response, as far as can be done before the step ends."""
        step = self.step
        step.retry = outcome.retry
        step.sources = {part.call_id: outcome.sources[part.ref] for part in parts if part.ref in outcome.sources}
        if outcome.is_refused or outcome.edits:
            guarded = withheld(response) if outcome.is_refused else edit_response(response, outcome.edits)
            parts = self.read(guarded)
        else:
            guarded = response
        if outcome.set_aside:
            position, places = 0, []
            for number, group in enumerate(groups_of(response.parts)):
                if (0, number) in outcome.set_aside:
                    places.append((position, group[0]))
                position += len(edit_group(group, (0, number), outcome.edits))
            self._set_aside[_key_of(response)] = places
        step.parts = parts
        return guarded

    async def conclude(self, response: ModelResponse, is_streamed: bool) -> ModelResponse:
        """Take the step's last response, and guard it if it bypassed the model or another capability rewrote it."""
        state, step = self._state, self.step
        if state.refusal is not None or self.is_refused:
            return response
        parts = None if step.parts is None else self.read(response)
        if parts is None or not (is_streamed or step.sources or parts == step.parts):
            response = await self.guard(response, can_retry=not is_streamed)
            if is_streamed:
                state.raise_failure()  # The SDK is about to stream the placeholder as an answer.
            parts = step.parts
        state.run.record(parts or ())
        await state.run.report_hidden_calls(parts or ())
        return response

    def as_signed(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """The messages for the provider alone: with the signed parts back in their places."""
        return [self._as_signed(message) for message in messages] if self._set_aside else messages

    def _as_signed(self, message: ModelMessage) -> ModelMessage:
        if not isinstance(message, ModelResponse) or _key_of(message) not in self._set_aside:
            return message
        parts = list(message.parts)
        for position, part in reversed(self._set_aside[_key_of(message)]):
            parts.insert(position, part)
        return dataclasses.replace(message, parts=parts)


def _key_of(response: ModelResponse) -> Any:
    """What the copies of one response share."""
    return response.provider_response_id or response.timestamp
