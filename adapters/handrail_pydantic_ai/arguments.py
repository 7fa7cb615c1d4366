"""Validating a call's arguments again, once a guard has changed them."""

import dataclasses
from contextlib import suppress
from inspect import isawaitable
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed
from pydantic_ai.capabilities import RawToolArgs
from pydantic_core import from_json, to_json

from handrail.adapter.json_patching import as_json_value, patched
from handrail.adapter.json_schema import Schema


@dataclasses.dataclass
class Source:
    """The arguments as they were written, for a validator that converts a value must not be given its own result."""

    raw: RawToolArgs
    parsed: dict[str, Any] | None = None
    """What `raw` stands for, if it passes validation only with real values for its stand-ins."""


class Arguments:
    """Validates as the SDK would, but without running other capabilities' hooks on the same call again."""

    def __init__(self, ctx: RunContext[Any], name: str, source: Source | None = None) -> None:
        tools = ctx.tool_manager.tools if ctx.tool_manager else None
        self._ctx = ctx
        self._tool = tools.get(name) if tools else None
        self._source = source
        self.written: dict[str, Any] | None = None
        """What `parse` last validated."""

    def parse(self, args: dict[str, Any]) -> dict[str, Any]:
        """Raises `ValueError`."""
        if self._tool is None:
            return args
        self.written = self._as_written(args)
        parsed = self._read(self.written)
        if self._source is not None and (schema := self._schema()):
            schema.check(as_json_value(parsed), before=self._raw())
        # An object has now been checked field by field. It goes on as it is, with what JSON cannot hold.
        return parsed | {
            name: value for name, value in args.items() if _is_object(value) and type(parsed.get(name)) is type(value)
        }

    async def validate(self, args: dict[str, Any]) -> dict[str, Any]:
        """`parse`, and then the tool's own `args_validator`."""
        parsed = self.parse(args)
        if self._tool is not None and self._tool.args_validator_func is not None:
            try:
                if isawaitable(checking := self._tool.args_validator_func(self._ctx, **parsed)):
                    await checking
            except (ApprovalRequired, CallDeferred):
                pass  # The SDK has run it on the model's arguments, and keeps that pause.
            except (ModelRetry, ToolFailed):
                raise ValueError from None
        return parsed

    def mistyped(self, args: dict[str, Any]) -> list[str]:
        """The parameters that a server might read as true or as a number, after a guard has seen a string."""
        try:
            if schema := self._schema():
                schema.check(args, only='type')
        except ValidationError as error:
            return [str(name) for problem in error.errors() for name in problem['loc']]
        return []

    def _schema(self) -> Schema | None:
        """That of an MCP, external or hand-built tool, whose arguments the SDK does not validate."""
        if self._tool is not None and _takes_anything(self._tool.args_validator):
            return Schema(self._tool.tool_def.parameters_json_schema)
        return None

    def _raw(self) -> Any:
        assert self._source is not None
        return from_json(raw or '{}') if isinstance(raw := self._source.raw, str) else raw

    def _read(self, raw: dict[str, Any]) -> dict[str, Any]:
        assert self._tool is not None
        validator, context = self._tool.args_validator, self._ctx.validation_context
        try:
            parsed: dict[str, Any] = validator.validate_python(raw, context=context, by_name=True)
        except ValidationError as error:
            try:  # A strict date, UUID or tuple passes only as JSON.
                parsed = validator.validate_json(to_json(raw), context=context, by_name=True)
            except ValueError:
                raise error from None
        return parsed

    def _as_written(self, args: dict[str, Any]) -> dict[str, Any]:
        if self._source is None or self._tool is None:
            return args
        try:
            raw = self._raw()
            before = self._source.parsed or self._read(raw)  # Afresh, as a guard may have edited its copy in place.
        except ValueError:
            return args
        keys = self._tool.tool_def.parameters_json_schema.get('properties', {})
        if len(before) == 1 and before.keys() == args.keys():
            [(name, old)] = before.items()
            # The fields of a sole object are the tool's parameters.
            if (_is_object(old) or isinstance(old, dict)) and not _is_written_under(name, raw, old):
                written = _patched(raw, old, args[name])
                return written if isinstance(written, dict) else args
        # Both are in the order of the signature, so what is left of each pairs the names with their aliases.
        aliases = dict(zip((n for n in before if n not in keys), (k for k in keys if k not in before), strict=False))
        return {
            key: _patched(raw[key], before[name], value) if key in raw and name in before else value
            for name, value in args.items()
            if (key := aliases.get(name, name)) in raw or not _is_same(before.get(name, ...), value)  # Or its default.
        }


def _takes_anything(validator: Any) -> bool:
    return getattr(validator, 'title', None) in ('any', 'dict[str,any]')


def _is_written_under(name: str, raw: dict[str, Any], value: object) -> bool:
    has_such_field = name in value if isinstance(value, dict) else hasattr(value, name)
    return isinstance(raw.get(name), dict) and (not has_such_field or isinstance(value, dict))


def _patched(raw: Any, before: Any, after: Any) -> Any:
    """A value of another make is left as it is, for the validator takes Python objects too."""
    if _is_same(before, after):
        return raw
    if type(before) is type(after) and (_is_object(after) or isinstance(after, dict | list | tuple)):
        with suppress(ValueError):
            return patched(raw, before, after)
    return after


def _is_same(before: object, after: object) -> bool:
    with suppress(ValueError):  # Arrays compare element by element.
        return type(before) is type(after) and bool(before == after)
    return False


def _is_object(value: object) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(value)
