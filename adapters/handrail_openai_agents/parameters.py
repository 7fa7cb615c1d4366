"""A function tool's parameters. The SDK shows its hooks raw JSON, but guards must see what the tool will get."""

import inspect
from functools import cached_property
from typing import Any

from agents import FunctionTool
from agents.function_schema import function_schema
from pydantic import BaseModel, ValidationError
from pydantic_core import InitErrorDetails, PydanticSerializationError, to_json, to_jsonable_python


class Parameters:
    def __init__(self, tool: FunctionTool) -> None:
        self._tool = tool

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
            return raw
        try:
            return dict(self.model.model_validate(raw))
        except ValidationError:  # Like the SDK, accept JSON's spelling of a strict date, UUID or tuple.
            return dict(self.model.model_validate_json(to_json(raw)))

    def dump(self, args: dict[str, Any], validated: dict[str, Any], raw: dict[str, Any]) -> dict[str, Any]:
        """`args` as JSON values. One that is still as `validated` keeps its `raw` form: not every type round-trips."""
        fields = self.model.model_fields if self.model else {}
        dumped = {}
        for name, value in args.items():
            alias = fields[name].validation_alias if name in fields else None
            key = alias if isinstance(alias, str) else name
            if name not in validated or type(value) is not type(validated[name]) or value != validated[name]:
                dumped[key] = as_json_value(value)
            elif key in raw:
                dumped[key] = raw[key]
        return dumped


def as_json_value(value: Any) -> Any:
    try:
        return to_jsonable_python(value, by_alias=True, round_trip=True)
    except PydanticSerializationError:
        raise ValueError('The value has no JSON form.') from None


def check_schema(value: Any, schema: dict[str, Any], *, before: Any = None) -> None:
    """Raise `ValueError` if `value` breaks a JSON schema in a field in which `before` did not."""
    if fields := _misfits(value, schema) - (set() if before is None else _misfits(before, schema)):
        problems = [InitErrorDetails(type='missing', loc=field, input=None) for field in sorted(fields)]
        raise ValidationError.from_exception_data('value', problems)


def _misfits(value: Any, schema: dict[str, Any]) -> set[tuple[str, ...]]:
    from jsonschema import validators  # Slow to import, and needed only after a replacement.
    from referencing import Registry

    # An empty registry: a schema from an MCP server must not make us fetch its references.
    validator = validators.validator_for(schema)(schema, registry=Registry())
    fields: set[tuple[str, ...]] = set()
    for error in validator.iter_errors(value):
        if error.validator == 'required' and not error.path:
            fields.update((name,) for name in schema.get('required', ()) if name not in value)
        else:
            fields.add((str(error.path[0]),) if error.path else ())
    return fields
