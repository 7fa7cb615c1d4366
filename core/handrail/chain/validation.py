"""Validates a replacement, and words the block for one that does not fit."""

from collections.abc import Callable
from inspect import isawaitable
from typing import Any, TypeAlias

Validator: TypeAlias = Callable[[Any], Any]
"""Sync or async. Returns the validated value, or raises `ValueError`, best as pydantic's `ValidationError`."""


class ChangedByValidation(ValueError):
    """A replacement would reach the caller only after its type's validators had changed it."""


def as_text(value: object) -> str:
    """The validator of an answer that must be plain text."""
    if not isinstance(value, str):
        raise ValueError('The answer is text.')
    return value


async def validated(validate: Validator, value: Any) -> Any:
    result = validate(value)
    return await result if isawaitable(result) else result


def misfit_message(error: ValueError, stage: str) -> str:
    """The message for a replacement that failed validation. It names fields and quotes nothing."""
    from pydantic import ValidationError

    if isinstance(error, ChangedByValidation):
        return "Blocked: the output type's validators would convert a guardrail's replacement a second time."
    problems = error.errors() if isinstance(error, ValidationError) else []
    # Only a path's first part is sure to be a field: the rest may be dict keys.
    fields = ', '.join(dict.fromkeys(repr(problem['loc'][0]) for problem in problems if problem['loc']))
    target = {'tool_call': "the tool's parameters", 'tool_result': "the tool's output type"}.get(
        stage, 'the output type'
    )
    return (
        f'Blocked: after a guardrail changed it, {f"field {fields}" if fields else "the value"} does not fit {target}.'
    )
