"""Gives history the JSON form of a model in which a guard has put text where a date or a number belongs."""

from contextlib import suppress
from typing import Any

from pydantic_ai.messages import tool_return_ta
from pydantic_core import PydanticSerializationError


def without_mistyped_models(result: Any) -> Any:
    """A result that the SDK writes as it would `result`, but without a Pydantic warning on every request."""
    with suppress(PydanticSerializationError):
        tool_return_ta.dump_json(result, warnings='error')
        return result
    # Only the models change, as the SDK sends a file beside them as a file.
    if type(result) in (list, tuple):
        return type(result)(map(without_mistyped_models, result))
    if type(result) is dict:
        return {key: without_mistyped_models(item) for key, item in result.items()}
    with suppress(PydanticSerializationError):
        return tool_return_ta.dump_python(result, mode='json', by_alias=True, warnings=False)
    return result  # It has no JSON form, which the SDK will report.
