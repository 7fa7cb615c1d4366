"""Content that a tool attaches with `ToolReturn`. The SDK stores it as a user prompt, which it is not."""

import hmac
import secrets
from collections.abc import Sequence
from datetime import timedelta

from pydantic_ai.messages import ModelMessage, ToolReturnPart, UserPromptPart

# Such a part is dated just before the tool's result, which no real prompt in that request can be. The mark survives
# JSON and merged requests, and changes nothing that the model gets.
_HEAD_START = timedelta(microseconds=1)

_SEALS = 'handrail_attached'
_KEY = secrets.token_bytes(32)


def mark(request: ModelMessage, prompt: object) -> list[UserPromptPart]:
    """Mark and return the parts that tools attached to `request`, which this run has just made."""
    result = next((part for part in request.parts if isinstance(part, ToolReturnPart)), None)
    if result is None:
        return []
    attached = [part for part in request.parts if isinstance(part, UserPromptPart) and part.content is not prompt]
    for part in attached:
        part.timestamp = result.timestamp - _HEAD_START
    return attached


def is_marked(part: object, request: ModelMessage) -> bool:
    """Whoever supplies a history can forge the mark, so it never excuses supplied text from the input guards."""
    return isinstance(part, UserPromptPart) and any(
        isinstance(other, ToolReturnPart) and other.timestamp == part.timestamp + _HEAD_START for other in request.parts
    )


def seal(request: ModelMessage, texts: Sequence[Sequence[str]]) -> None:
    """Vouch for the attached texts of a request with which a run pauses, as they come back in a supplied history."""
    request.metadata = {**(request.metadata or {}), _SEALS: list(map(_seal_of, texts))}


def is_sealed(texts: Sequence[str], request: ModelMessage) -> bool:
    """Only the process that made a seal can check it. Any other judges the text as a prompt."""
    seals = (request.metadata or {}).get(_SEALS)
    expected = _seal_of(texts).encode() if isinstance(seals, list) else None
    return expected is not None and any(hmac.compare_digest(str(found).encode(), expected) for found in seals or ())


def _seal_of(texts: Sequence[str]) -> str:
    return hmac.new(_KEY, ascii(list(texts)).encode(), 'sha256').hexdigest()
