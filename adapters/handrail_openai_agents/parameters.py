"""A function tool's parameters. The SDK shows its hooks raw JSON, but guards must see what the tool will get."""

import inspect
import json
from functools import cached_property
from typing import Any, NoReturn

from agents import FunctionTool
from agents.function_schema import function_schema
from pydantic import BaseModel, ValidationError

from handrail.adapter.json_patching import aliases, patched_fields
from handrail.adapter.json_schema import Schema


def decode(arguments: str) -> dict[str, Any] | None:
    """A call's JSON object, or `None`. NaN is refused, since it passes a guard's test for any limit."""
    try:
        raw = json.loads(arguments, parse_constant=_refuse) if arguments.strip() else {}
    except (ValueError, RecursionError):
        return None
    return raw if isinstance(raw, dict) else None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


class Parameters:
    def __init__(self, tool: FunctionTool) -> None:
        self._tool = tool
        self._schema = Schema(tool.params_json_schema)

    @cached_property
    def model(self) -> type[BaseModel] | None:
        """`None` for an MCP, agent or hand-built tool, which has only a JSON schema."""
        function: Any = getattr(self._tool, '__wrapped__', None)
        if function is None:
            return None
        if not (inspect.isroutine(function) or inspect.isclass(function)):
            function = function.__call__
        return function_schema(function, use_docstring_info=False, strict_json_schema=False).params_pydantic_model

    def validate(self, raw: dict[str, Any]) -> dict[str, Any]:
        """The model's arguments as the tool would get them, by parameter name. Raises `ValueError`."""
        if self.model is None:
            # Its server might read "true" as true after a guard has found it false. The rest is the server's to refuse.
            self._schema.check(raw, only='type')
            return raw
        try:
            return dict(iter(self.model.model_validate(raw)))  # Without `iter`, `dict` would call a parameter `keys`.
        except ValidationError:  # Like the SDK, accept JSON's spelling of a strict date, UUID or tuple.
            return dict(iter(self.model.model_validate_json(json.dumps(raw))))

    def validate_changed(self, raw: dict[str, Any], original: dict[str, Any]) -> dict[str, Any]:
        if self.model is None:
            self._schema.check(raw, before=original)
        return self.validate(raw)

    def patch(self, raw: dict[str, Any], before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        return patched_fields(raw, before, after, aliases(self.model, raw) if self.model else {})
