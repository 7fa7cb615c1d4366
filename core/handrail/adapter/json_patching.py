"""Writes a guard's change to a typed value back into the model's JSON, which an SDK stores and validates again."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from numbers import Number
from typing import Any, Final

from pydantic import AliasChoices, BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import PydanticSerializationError, to_jsonable_python

from handrail.chain.copying import is_record

_SCALARS: Final = frozenset({str, int, float, bool, type(None)})


def read_json(text: str) -> tuple[Any, bool]:
    """Parse JSON. Returns the data, and whether a key is repeated: no guard sees its first value.

    Raises `ValueError`.
    """
    has_repeats = False

    def read_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal has_repeats
        has_repeats |= len(read := dict(pairs)) < len(pairs)
        return read

    return json.loads(text, object_pairs_hook=read_object), has_repeats


def as_json_value(value: Any) -> Any:
    """`value` in JSON's types, such that it validates as itself. Raises `ValueError`."""
    try:
        data = to_jsonable_python(value, by_alias=True, round_trip=True)
    except PydanticSerializationError:
        raise ValueError('The value has no JSON form.') from None
    is_json_already = type(value) in (dict, list) and data == value
    return data if is_json_already else _with_secrets(data, value)


def _with_secrets(data: Any, value: Any) -> Any:
    """`data` with the real value of each `SecretStr`, which Pydantic writes as asterisks."""
    if type(value) in _SCALARS:  # Most of a large value, and the tests below are slow.
        return data
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return as_json_value(value.get_secret_value())
    if isinstance(data, list) and isinstance(value, list | tuple | set | frozenset) and len(data) == len(value):
        items = list(map(_with_secrets, data, value))
        # A set's order differs between processes, and an approval is for one order.
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    if isinstance(data, dict) and (isinstance(value, dict | BaseModel) or dataclasses.is_dataclass(value)):
        fields = fields_of(value)
        defaults = set()
        if isinstance(value, BaseModel):
            keys = {name: field.serialization_alias or name for name, field in type(value).model_fields.items()}
            fields = {keys.get(name, name): item for name, item in fields.items()}
            defaults = {key for name, key in keys.items() if name not in value.model_fields_set}
        elif dataclasses.is_dataclass(value):
            defaults = {field.name for field in dataclasses.fields(value) if may_be_default(value, field)}
        written = {key: _with_secrets(item, fields.get(key)) for key, item in data.items()}
        # A secret default is the application's own: validation puts it back, and it stays out of history.
        return {key: item for key, item in written.items() if key not in defaults or item == data[key]}
    return data


def may_be_default(record: Any, field: 'dataclasses.Field[Any]') -> bool:
    """Whether a dataclass may have filled in this field itself. It keeps no record of what a factory made."""
    return field.default_factory is not dataclasses.MISSING or getattr(record, field.name, None) is field.default


def patched(raw: Any, before: Any, after: Any) -> Any:
    """The JSON for `after`, given that `raw` validates as `before`. Keys that validation ignored are left out.

    What is unchanged keeps its raw form: a validator that converts a value must not be given its own result.
    """
    if type(after) is dict and isinstance(before, BaseModel):
        after = _as_copy_of(before, after)
    if type(before) is type(after):
        if isinstance(raw, list) and isinstance(after, list | tuple) and len(raw) == len(before) == len(after):
            places = _places_in(before, raw)
            return [patched(item, before[at], after[at]) for item, at in zip(raw, places, strict=True)]
        if isinstance(raw, dict) and (keys := _keys_in(raw, before)) is not None:
            return _patched_fields(raw, fields_of(before), fields_of(after), keys)
        if before == after:
            return raw
    return as_json_value(after)


def _places_in(validated: Sequence[Any], raw: list[Any]) -> Sequence[int]:
    """Where each raw item is in the validated list, which a validator may have sorted. Its values tell."""
    in_order = range(len(raw))
    if len(raw) < 2 or validated == raw:
        return in_order
    holders: defaultdict[object, dict[int, None]] = defaultdict(dict)
    own = [set(_scalars_in(item)) for item in validated]
    for at, scalars in enumerate(own):
        for scalar in scalars:
            holders[scalar][at] = None
    places = []
    for at, item in enumerate(raw):
        rarest = min(filter(None, map(holders.get, _scalars_in(item))), key=len, default=None)
        if rarest is None:  # Validation has converted all of it, so only its position is left to go by.
            return in_order
        places.append(place := at if at in rarest else next(iter(rarest)))
        for scalar in own[place]:
            del holders[scalar][place]
    return places


def _scalars_in(data: Any) -> Iterator[object]:
    """Yield the strings and numbers in a value, less what validators commonly tidy. A date counts as its text."""
    if isinstance(data, dict) or is_record(data):
        data = list(fields_of(data).values())
    if isinstance(data, list | tuple):
        for item in data:
            yield from _scalars_in(item)
    elif isinstance(data, Number):
        yield data
    elif data is not None:
        yield str(data.value if isinstance(data, Enum) else data).strip().casefold()


def _as_copy_of(model: BaseModel, dumped: dict[str, Any]) -> Any:
    """What a guard made from `model_dump()`, as a copy of the model. A default that it left alone then stays one."""
    original = model.model_dump(warnings=False)
    if not original.keys() == dumped.keys() == fields_of(model).keys():
        return dumped
    return model.model_copy(update={name: value for name, value in dumped.items() if value != original[name]})


def _patched_fields(
    raw: dict[str, Any], before: Mapping[str, Any], after: Mapping[str, Any], keys: Mapping[str, str]
) -> dict[str, Any]:
    """`patched` for an object. `keys` gives the JSON key of each field that has an alias."""
    result = {}
    # A guard that changes a dict's key leaves the entry in its place.
    renamed = {new: old for old, new in zip(before, after, strict=False) if old not in after and new not in before}
    for name, value in after.items():
        key = keys.get(name, name)
        if name in before and key in raw:
            result[key] = patched(raw[key], before[name], value)
        elif isinstance(name, str) and renamed.get(name) in raw:
            result[key] = patched(raw[renamed[name]], before[renamed[name]], value)
        elif name not in before or value != before[name]:  # Otherwise it is still its default.
            result.update(as_json_value({key: value}))
    return result


def aliases(model: type[BaseModel], raw: Mapping[str, Any]) -> dict[str, str]:
    """The key of each field that has an alias: the one that `raw` uses, or else the first."""
    keys = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias
        choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
        if names := [choice for choice in choices if isinstance(choice, str)]:
            keys[name] = next((key for key in (*names, name) if key in raw), names[0])
    return keys


def _keys_in(raw: dict[str, Any], value: Any) -> dict[str, str] | None:
    """The aliases of an object that was read from `raw` key by key, or `None` if it was made in another way."""
    if isinstance(value, BaseModel):
        keys = aliases(type(value), raw)
        return keys if all(keys.get(name, name) in raw for name in value.model_fields_set) else None
    if dataclasses.is_dataclass(value):
        required = (f.name for f in dataclasses.fields(value) if f.default is f.default_factory is dataclasses.MISSING)
        return {} if all(name in raw for name in required) else None
    return {} if isinstance(value, dict) and value.keys() <= raw.keys() else None


def fields_of(value: Any) -> dict[str, Any]:
    """The fields of a dataclass, a model or a dict, by name."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    # Not `dict(model)`, which would call a field named `keys`.
    return dict(iter(value) if isinstance(value, BaseModel) else value)
