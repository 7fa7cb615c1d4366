"""Pydantic AI's messages as Handrail's history items, and back."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    CapabilityPart,
    ModelMessage,
    RetryFeedbackPart,
    RetryPromptPart,
    SpeechPart,
    TextPart,
    UserPromptPart,
    UserSource,
)

from handrail import HistoryItem, ModelText, ToolCallInfo, ToolResultInfo, UserText
from handrail.history import HistoryCache
from handrail.values import TextRuns
from handrail_pydantic_ai import attached
from handrail_pydantic_ai.shapes import CONTENT

OUTPUT_ACCEPTED = 'Final result processed.'
_OUTPUT_TOOL = 'final_result'


def is_prompt(part: object) -> bool:
    if isinstance(part, CapabilityPart):
        return isinstance(part.source, UserSource) and hasattr(part, 'content')
    return isinstance(part, UserPromptPart) or (isinstance(part, SpeechPart) and part.speaker == 'user')


def is_feedback(part: object) -> bool:
    """Whether a part asks for another answer. The model reads it as it reads a prompt."""
    return isinstance(part, RetryFeedbackPart) or (isinstance(part, RetryPromptPart) and part.tool_name is None)


def texts_of(part: Any) -> list[str]:
    """The texts of a prompt or of feedback. An attachment separates two."""
    if isinstance(part.content, str):
        return [part.content]
    return [part.model_response()] if is_feedback(part) else _runs(part).texts


def with_texts(part: Any, texts: Sequence[str]) -> Any:
    if isinstance(part, SpeechPart):
        return SpeechPart(speaker='user', transcript=texts[0])  # Its audio and timings would say the rest.
    if isinstance(part.content, str) or is_feedback(part):
        return dataclasses.replace(part, content=texts[0])
    runs = _runs(part)
    return dataclasses.replace(part, content=runs.rebuild(texts) if runs.texts else [*texts, *part.content])


def _runs(part: Any) -> TextRuns:
    return TextRuns(part.content if isinstance(part.content, Sequence) else [part.content], CONTENT)


def is_output_call(call: BaseToolCallPart, result: object) -> bool:
    """History does not record a tool's kind, so this goes by the SDK's name for it, or its reply."""
    return call.tool_name.startswith(_OUTPUT_TOOL) or (isinstance(result, str) and result == OUTPUT_ACCEPTED)


def arguments_text(call: BaseToolCallPart) -> str:
    """The arguments as the model wrote them. `args_as_json_str` would hide a repeated key."""
    return call.args if isinstance(call.args, str) and call.args else call.args_as_json_str()


def args_of(call: BaseToolCallPart | None) -> dict[str, Any]:
    return {} if call is None else call.args_as_dict()


def info_of(call: BaseToolCallPart) -> ToolCallInfo:
    return ToolCallInfo(call.tool_name, args_of(call), call.tool_call_id)


def parts_of(messages: Sequence[ModelMessage]) -> list[Any]:
    return [part for message in messages for part in message.parts]


def queued_messages(ctx: RunContext[Any], *, is_idle: bool) -> list[ModelMessage]:
    """The enqueued messages that are due."""
    due = (pending for pending in ctx.pending_messages or () if is_idle or pending.priority == 'asap')
    return [message for pending in due for message in pending.messages]


def start_of_turn(messages: Sequence[ModelMessage]) -> int:
    """The position of the first request since the model last spoke."""
    position = len(messages)
    while position and messages[position - 1].kind == 'request':
        position -= 1
    return position


class Transcript:
    """A run's messages as guards see them in `ctx.history`."""

    def __init__(self) -> None:
        self._args: dict[str, dict[str, Any]] = {}
        self._archive: list[ModelMessage] = []
        self._resumes_at: int | None = 0
        """The first of the run's messages that is newer than the archive."""
        self.items = HistoryCache(self._translate).items

    def whole(self, messages: Sequence[ModelMessage]) -> Sequence[ModelMessage]:
        if self._resumes_at is None:
            return self._archive
        return [*self._archive, *messages[self._resumes_at :]] if self._archive else messages

    @contextmanager
    def keeping(self, messages: Sequence[ModelMessage], queued: Sequence[ModelMessage]) -> Iterator[None]:
        """Guards still see what a history processor takes out of `messages` in this block."""
        self._archive, self._resumes_at = [*self.whole(messages), *queued], None
        try:
            yield
        finally:
            self._resumes_at = len(messages)

    def _translate(self, message: ModelMessage) -> Iterator[HistoryItem]:
        for part in message.parts:
            if isinstance(part, TextPart):
                yield ModelText(part.content)
            elif isinstance(part, BaseToolCallPart):
                if is_output_call(part, None):
                    yield ModelText(part.args_as_json_str())
                else:
                    args = self._args[part.tool_call_id] = args_of(part)
                    yield ToolCallInfo(part.tool_name, args, part.tool_call_id)
            elif isinstance(part, BaseToolReturnPart | RetryPromptPart) and part.tool_name is not None:
                if not part.tool_name.startswith(_OUTPUT_TOOL):
                    args = self._args.get(part.tool_call_id, {})
                    yield ToolResultInfo(part.tool_name, args, part.tool_call_id, result=part.content)
            elif is_prompt(part) and not attached.is_marked(part, message):
                yield UserText('\n'.join(texts_of(part)))
