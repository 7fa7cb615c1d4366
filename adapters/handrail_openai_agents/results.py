"""Judging what a function tool returned or raised."""

import json
from typing import Any

from agents import (
    FunctionTool,
    ToolOriginType,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
)
from agents.tool import get_function_tool_origin
from pydantic import BaseModel, ValidationError

from handrail.adapter.json_patching import as_json_value
from handrail.adapter.json_schema import Schema

_CONTENT: dict[str, type[BaseModel]] = {'text': ToolOutputText, 'image': ToolOutputImage, 'file': ToolOutputFileContent}


def origin_of(tool: FunctionTool) -> ToolOriginType | None:
    origin = get_function_tool_origin(tool)
    return origin.type if origin else None


def for_guards(result: Any, tool: FunctionTool) -> Any:
    """Content dicts become the SDK's content types, so that text is read as text and an image is left alone."""
    if isinstance(result, list):
        if not result or _as_content(result[0]) is result[0]:
            return result
        return [_as_content(part) for part in result]
    content = _as_content(result)
    return content.text if isinstance(content, ToolOutputText) and origin_of(tool) is ToolOriginType.MCP else content


def like(original: Any, replacement: Any) -> Any:
    """Undo `for_guards` on a replacement."""
    if isinstance(original, list) and isinstance(replacement, list):
        if not original or _as_content(original[0]) is original[0]:
            return replacement
        return [like(original[0], part) for part in replacement]
    if isinstance(original, dict) and isinstance(replacement, ToolOutputText | ToolOutputImage | ToolOutputFileContent):
        return replacement.model_dump(exclude_none=True)
    return replacement


def _as_content(part: Any) -> Any:
    kind = part.get('type') if type(part) is dict else None
    model = _CONTENT.get(kind) if isinstance(kind, str) else None
    if model is None or not part.keys() <= model.model_fields.keys():
        return part
    try:
        return model.model_validate(part)
    except ValidationError:
        return part


def fit_output_schema(value: Any, tool: FunctionTool) -> Any:
    """Raise `ValueError` if the tool's declared output would not hold `value`."""
    if tool.output_json_schema is not None:
        Schema(tool.output_json_schema).check(json.loads(value) if isinstance(value, str) else as_json_value(value))
    return value
