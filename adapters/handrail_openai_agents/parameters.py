"""A function tool's parameters. The SDK shows its hooks raw JSON, but guards must see what the tool will get."""

import inspect
import json
from functools import cached_property
from typing import Any, NoReturn

from agents import FunctionTool
from agents.function_schema import function_schema
from pydantic import BaseModel, ValidationError
from pydantic_core import InitErrorDetails

from handrail.json_forms import aliases, patched_fields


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
            return dict(self.model.model_validate(raw))
        except ValidationError:  # Like the SDK, accept JSON's spelling of a strict date, UUID or tuple.
            return dict(self.model.model_validate_json(json.dumps(raw)))

    def validate_changed(self, raw: dict[str, Any], original: dict[str, Any]) -> dict[str, Any]:
        if self.model is None:
            self._schema.check(raw, before=original)
        return self.validate(raw)

    def patch(self, raw: dict[str, Any], before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        return patched_fields(raw, before, after, aliases(self.model) if self.model else {})


class Schema:
    """A JSON schema, whose errors are pydantic's so that the core can name their fields."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema

    def check(self, value: Any, *, before: Any = None, only: str | None = None) -> None:
        """Raise `ValueError` if `value` breaks the schema, or `only` that keyword, where `before` did not."""
        if fields := self._misfits(value, only) - (set() if before is None else self._misfits(before, only)):
            problems = [InitErrorDetails(type='missing', loc=field, input=None) for field in sorted(fields)]
            raise ValidationError.from_exception_data('value', problems)

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import validators  # Slow to import, and plain function tools never need it.
        from referencing import Registry

        # An empty registry: a schema from an MCP server must not make us fetch its references.
        return validators.validator_for(self._schema)(self._schema, registry=Registry())

    def _misfits(self, value: Any, only: str | None) -> set[tuple[str, ...]]:
        try:
            errors = [error for error in self._validator.iter_errors(value) if only is None or _is_about(error, only)]
        except Exception:  # The schema itself is faulty, so it says nothing of the value.
            return set()
        fields: set[tuple[str, ...]] = set()
        for error in errors:
            if error.validator == 'required' and not error.path:
                fields.update((name,) for name in error.validator_value if name not in value)
            else:
                fields.add((str(error.path[0]),) if error.path else ())
        return fields


def _is_about(error: Any, keyword: str) -> bool:
    if not error.context:
        return error.validator == keyword and error.instance is not None  # Models send null for an absent option.
    branches = {inner.relative_schema_path[0] for inner in error.context}
    return branches == {inner.relative_schema_path[0] for inner in error.context if _is_about(inner, keyword)}
