"""Lists the readable parts of a message history, and applies the core's edits to it."""

import dataclasses
from collections.abc import Container, Iterator, Sequence
from datetime import timedelta
from typing import Any, Final

from pydantic_ai.messages import (
    CapabilityPart,
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryFeedbackPart,
    RetryPromptPart,
    SpeechPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
    UserSource,
)

from handrail.adapter import BLOCKED_PROMPT, DROP, Edits, Kind, Part, TextRuns
from handrail_pydantic_ai.responses import edit_response, groups_of, read_response
from handrail_pydantic_ai.sdk_internals import has_output_tool_name, is_output_status
from handrail_pydantic_ai.shapes import CONTENT

# The SDK stores what a tool attaches with `ToolReturn` as a user prompt. We date it just before the tool's result,
# which no real prompt in that request can be. The mark survives JSON and merged requests, and the model never sees it.
_HEAD_START: Final = timedelta(microseconds=1)
_NOT_RUN: Final = {'handrail': 'not run'}


def read_messages(messages: Sequence[ModelMessage], run_id: str | None = None) -> list[Part]:
    """The parts of a conversation. User text in the messages of the run `run_id` is new wherever it stands."""
    parts: list[Part] = []
    for position, message in enumerate(messages):
        if isinstance(message, ModelResponse):
            parts += read_response(message, _output_calls(message, messages[position + 1 : position + 2]), id(message))
        else:
            parts += _read_request(message, is_own=run_id is not None and message.run_id == run_id)
    return parts


def edit_message(message: ModelMessage, edits: Edits, refused: Container[Any] = ()) -> ModelMessage:
    """A copy with the edits, or the message itself if none is its own."""
    if isinstance(message, ModelResponse):
        return edit_response(message, edits, id(message))
    parts = [_edit_part(part, edits, refused) for part in message.parts]
    is_same = all(new is old for new, old in zip(parts, message.parts, strict=True))
    return message if is_same else dataclasses.replace(message, parts=[part for part in parts if part is not None])


def mark_attached(request: ModelMessage, prompt: object) -> None:
    """Mark what tools attached to `request`, which this run has just made with their results and `prompt`."""
    if (result := next((part for part in request.parts if isinstance(part, ToolReturnPart)), None)) is not None:
        for part in request.parts:
            if isinstance(part, UserPromptPart) and part.content is not prompt:
                part.timestamp = result.timestamp - _HEAD_START


def mark_not_run(result: ToolReturnPart) -> None:
    """Mark the failure of a call that never reached its tool. The SDK stores it as it does the tool's own."""
    result.metadata = dict(_NOT_RUN)


def last_response(messages: Sequence[ModelMessage]) -> ModelResponse | None:
    return next((message for message in reversed(messages) if isinstance(message, ModelResponse)), None)


def trailing_requests(messages: Sequence[ModelMessage]) -> int:
    """The position of the first of the requests that follow the last response."""
    position = len(messages)
    while position and messages[position - 1].kind == 'request':
        position -= 1
    return position


def _output_calls(response: ModelResponse, following: Sequence[ModelMessage]) -> list[int]:
    """The numbers of a stored response's groups that call an output tool, which only their results can tell."""
    answered = {
        part.tool_call_id
        for message in following
        for part in message.parts
        if isinstance(part, ToolReturnPart | RetryPromptPart)
        and (is_output_status(part.content) or (_is_retried(part) and has_output_tool_name(part.tool_name or '')))
    }
    firsts = (group[0] for group in groups_of(response.parts)) if answered else ()
    return [n for n, part in enumerate(firsts) if isinstance(part, ToolCallPart) and part.tool_call_id in answered]


def _is_retried(result: ToolReturnPart | RetryPromptPart) -> bool:
    return isinstance(result, RetryPromptPart) or result.outcome == 'retried'


def _read_request(request: ModelRequest, *, is_own: bool) -> Iterator[Part]:
    for part in request.parts:
        if (kind := _spoken_kind(part, request)) is not None:
            for index, text in enumerate(_texts_of(part)):
                yield Part((id(part), index), kind, text, is_new=is_own and kind == 'user')
        elif isinstance(part, ToolReturnPart | RetryPromptPart) and not is_output_status(part.content):
            yield _read_result(part, is_supplied=request.run_id is None)
        elif isinstance(part, CompactionPart):
            yield Part((id(part), 0), 'summary', part.content or '')


def _read_result(part: ToolReturnPart | RetryPromptPart, *, is_supplied: bool) -> Part:
    read = Part((id(part), 0), 'notice', part.content, part.tool_name or '', part.tool_call_id, is_new=is_supplied)
    if isinstance(part, RetryPromptPart):
        return read
    if part.outcome in ('denied', 'skipped'):
        return read._replace(has_run=False)
    is_marked = part.outcome != 'success' and isinstance(part.metadata, dict) and part.metadata == _NOT_RUN
    return read._replace(kind='result', has_run=not is_marked)


def _spoken_kind(part: object, request: ModelRequest) -> Kind | None:
    """`user` or `feedback` for a part that the model reads as the user's."""
    if isinstance(part, UserPromptPart):
        results = (other for other in request.parts if isinstance(other, ToolReturnPart))
        return 'feedback' if any(other.timestamp == part.timestamp + _HEAD_START for other in results) else 'user'
    if isinstance(part, CapabilityPart):
        return 'user' if isinstance(part.source, UserSource) and hasattr(part, 'content') else None
    if isinstance(part, SpeechPart):
        return 'user' if part.speaker == 'user' else None
    return 'feedback' if _is_retry_instruction(part) else None


def _is_retry_instruction(part: object) -> bool:
    return isinstance(part, RetryFeedbackPart) or (isinstance(part, RetryPromptPart) and part.tool_name is None)


def _texts_of(part: Any) -> list[str]:
    """The texts of a prompt or of feedback. An attachment separates two, and attachments alone give an empty one."""
    if isinstance(part.content, str):
        return [part.content]
    return [part.model_response()] if _is_retry_instruction(part) else _runs_of(part).texts or ['']


def _runs_of(part: Any) -> TextRuns:
    return TextRuns(part.content if isinstance(part.content, Sequence) else [part.content], CONTENT)


def _edit_part(part: Any, edits: Edits, refused: Container[Any]) -> Any:
    ref = id(part), 0
    if isinstance(part, ToolReturnPart | RetryPromptPart | CompactionPart) and not _is_retry_instruction(part):
        if ref in refused and isinstance(part, ToolReturnPart):
            return dataclasses.replace(part, content=edits[ref], outcome='failed', retry=None)
        if ref not in edits:
            return part
        return None if edits[ref] is DROP else dataclasses.replace(part, content=edits[ref])
    if not isinstance(part, UserPromptPart | CapabilityPart | SpeechPart | RetryFeedbackPart | RetryPromptPart):
        return part
    said = _texts_of(part) if hasattr(part, 'content') else []
    texts = [edits.get((id(part), index), text) for index, text in enumerate(said)]
    if texts == said:
        return part
    if BLOCKED_PROMPT in texts:
        return UserPromptPart(BLOCKED_PROMPT)
    return _with_texts(part, texts)


def _with_texts(part: Any, texts: Sequence[str]) -> Any:
    if isinstance(part, SpeechPart):
        return SpeechPart(speaker='user', transcript=texts[0])  # Its audio and timings would say the rest.
    if isinstance(part.content, str) or _is_retry_instruction(part):
        return dataclasses.replace(part, content=texts[0])
    runs = _runs_of(part)
    return dataclasses.replace(part, content=runs.rebuild(texts) if runs.texts else [*texts, *part.content])
