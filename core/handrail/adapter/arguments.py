"""Keeps a call's JSON and its validated arguments in step when a guard changes them."""

import cmath
import dataclasses
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, Final, NamedTuple, final

from pydantic import BaseModel, ValidationError
from pydantic_core import InitErrorDetails

from handrail.adapter.json_patching import aliases, as_json_value, patched
from handrail.adapter.json_schema import Schema
from handrail.adapter.snapshots import is_same
from handrail.chain.copying import is_record
from handrail.chain.typed_dates import refused_as_dates
from handrail.chain.validation import Validator, validated

_ABSENT: Final = object()


class Arguments(NamedTuple):
    """A call's arguments in both their forms."""

    raw: dict[str, Any]
    """As the model would write them."""
    typed: dict[str, Any]
    """As the tool gets them, by parameter name."""

    def __repr__(self) -> str:
        return f'Arguments({list(self.typed)})'


@final
@dataclasses.dataclass(frozen=True, slots=True)
class Parameters:
    """What a tool takes."""

    validate: Validator | None = None
    """The SDK's validator, sync or async, from JSON data to arguments. `None` if it validates nothing, as for MCP."""
    schema: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The JSON schema that the model is shown."""
    model: type[BaseModel] | None = None
    """The Pydantic model of the parameters, if there is one, for its aliases."""
    check: Validator | None = None
    """A further check of validated arguments that the SDK made of the model's, to be made of a replacement too."""

    async def read(self, raw: dict[str, Any]) -> dict[str, Any]:
        """Validate JSON data, or with no validator add the schema's defaults. Raises what the validator raises."""
        return Schema(self.schema).with_defaults(raw) if self.validate is None else await validated(self.validate, raw)

    async def changed(self, before: Arguments, after: dict[str, Any]) -> Arguments:
        """Validate a replacement, in which all that is unchanged keeps its first value. Raises `ValueError`."""
        raw = self.written(before, after)
        parsed = await self._read_again(raw, before)
        if unknown := after.keys() - parsed.keys() - before.typed.keys() - self.schema.get('properties', {}).keys():
            problems = [InitErrorDetails(type='extra_forbidden', loc=(str(key),), input=None) for key in unknown]
            raise ValidationError.from_exception_data('arguments', problems)
        typed = _as_judged(before.typed, after, parsed)
        if self.check is not None:
            await validated(self.check, typed)
        return Arguments(raw, typed)

    async def revealed(self, before: Arguments, raw: dict[str, Any]) -> Arguments:
        """Validate JSON data in which stand-ins have been swapped for real values. Raises `ValueError`."""
        if self.validate is None:  # Nothing else would turn a number back from text.
            raw = Schema(self.schema).with_numbers(raw, before.raw)
        typed = _with_first_defaults(before.typed, await self._read_again(raw, before))
        if not self._is_flat(before):
            typed |= {name: before.typed[name] for name, key in self._keys(before).items() if key not in raw}
        return Arguments(raw, typed)

    async def refused_as_dates(self, raw: dict[str, Any]) -> dict[str, bool]:
        """The tool's `DateProbe`."""
        if self.validate is None:
            return Schema(self.schema).in_date_fields(raw)
        return await refused_as_dates(self.validate, raw)

    def fault_in(self, arguments: Arguments) -> str | None:
        """What to tell the model of arguments that could pass a guard by being misread."""
        if self.validate is None:
            if missing := Schema(self.schema).missing_from(arguments.typed):
                return f"No value for {', '.join(map(repr, missing))}. Follow the tool's schema and call it again."
            try:  # Its server might read "true" as true after a guard has found it false.
                Schema(self.schema).check(arguments.raw, only='type')
            except ValidationError as error:
                names = ', '.join(repr(name) for problem in error.errors() for name in problem['loc'])
                return f"Wrong type for {names or 'the arguments'}. Follow the tool's schema and call it again."
        # NaN passes a guard's test for any limit. A parameter's own default is the application's business.
        for name, value in arguments.typed.items():
            if _holds_non_finite(value) and (self._is_flat(arguments) or self._keys(arguments)[name] in arguments.raw):
                return f'{name!r} holds a number that is not finite. Call the tool again with an ordinary number.'
        return None

    async def _read_again(self, raw: dict[str, Any], before: Arguments) -> dict[str, Any]:
        if self.validate is None:
            Schema(self.schema).check(raw, before=before.raw)
        try:
            return await self.read(raw)
        except ValueError:
            raise
        except Exception:  # A validator that trips over the value has refused it, and may quote it.
            raise ValueError from None

    def written(self, before: Arguments, after: dict[str, Any]) -> dict[str, Any]:
        """The JSON data for `after`. A validator that converts a value must not be given its own result."""
        if self._is_flat(before) and before.typed.keys() == after.keys():
            [(name, old)] = before.typed.items()
            written = _patched(before.raw, old, after[name])
            return written if isinstance(written, dict) else after
        keys, written = self._keys(before), {}
        for name, value in after.items():
            key, old = keys.get(name, name), before.typed.get(name, _ABSENT)
            if key in before.raw and old is not _ABSENT:
                written[key] = _patched(before.raw[key], old, value)
            elif not is_same(old, value):  # Otherwise it is still its default.
                written[key] = _patched(None, _ABSENT, value)
        return written

    def _keys(self, arguments: Arguments) -> dict[str, str]:
        """The JSON key of each parameter."""
        names = {name: name for name in arguments.typed}
        if self.model is not None:
            return names | aliases(self.model, arguments.raw)
        # Both are in the order of the signature, so what is left of each pairs the names with their aliases.
        keys = self.schema.get('properties', {})
        return names | dict(zip((n for n in names if n not in keys), (k for k in keys if k not in names), strict=False))

    def _is_flat(self, arguments: Arguments) -> bool:
        """Whether the SDK offers the fields of a tool's sole object as its parameters."""
        if len(arguments.typed) != 1 or self.validate is None or self.model is not None:
            return False
        [(name, value)] = arguments.typed.items()
        is_nested = isinstance(arguments.raw.get(name), dict) and (isinstance(value, dict) or not hasattr(value, name))
        return (is_record(value) or isinstance(value, dict)) and not is_nested


def decode(arguments: str | Mapping[str, Any] | None) -> dict[str, Any] | None:
    """A call's arguments as JSON data, or `None` if they are no JSON object. Blank ones are an empty object."""
    try:
        data = json.loads(arguments.strip() or '{}') if isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError):
        return None
    return dict(data) if isinstance(data, Mapping) else None


def _patched(raw: Any, before: Any, after: Any) -> Any:
    if is_same(before, after):
        return raw
    with suppress(ValueError):
        return patched(raw, before, after) if before is not _ABSENT else as_json_value(after)
    return after  # It has no JSON form, but a validator may take the object.


def _as_judged(before: Any, after: Any, parsed: Any) -> Any:
    """`parsed`, with the objects that guards saw in place of those made afresh, whose defaults may differ."""
    if is_same(before, after):
        return before
    if type(parsed) is not type(after):
        return _with_first_defaults(before, parsed)
    if isinstance(after, dict):
        old = before if isinstance(before, dict) else {}
        return {k: _as_judged(old.get(k, _ABSENT), after[k], v) if k in after else v for k, v in parsed.items()}
    if type(after) in (list, tuple) and len(after) == len(parsed):
        return type(after)(_as_judged(_ABSENT, new, item) for new, item in zip(after, parsed, strict=True))
    return after if is_record(after) else parsed


def _with_first_defaults(first: Any, parsed: Any) -> Any:
    """`parsed`, whose models have been given the defaults that they had in `first`. A factory may give new ones."""
    if type(first) is not type(parsed):
        return parsed
    if isinstance(parsed, BaseModel):
        for name in type(parsed).model_fields:
            old, new = getattr(first, name), getattr(parsed, name)
            vars(parsed)[name] = _with_first_defaults(old, new) if name in parsed.model_fields_set else old
    elif isinstance(parsed, dict):
        return {key: _with_first_defaults(first.get(key), item) for key, item in parsed.items()}
    elif type(parsed) is list and len(first) == len(parsed):
        return list(map(_with_first_defaults, first, parsed))
    return parsed


def _holds_non_finite(value: Any) -> bool:
    """Whether NaN or infinity is anywhere in `value`, other than as a field's default."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, float | complex | Decimal):
            if not (item.is_finite() if isinstance(item, Decimal) else cmath.isfinite(item)):
                return True
        elif not isinstance(item, str | int) and id(item) not in seen:
            seen.add(id(item))
            pending += _members(item)
    return False


def _members(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    if isinstance(value, BaseModel):
        return [item for name, item in iter(value) if name in value.model_fields_set]
    if is_record(value):
        fields = ((getattr(value, field.name, None), field.default) for field in dataclasses.fields(value))
        return [item for item, default in fields if item is not default]
    return list(value) if isinstance(value, Collection) and not isinstance(value, bytes | bytearray) else []
