"""Checks values against a JSON schema, for tools that have no Python signature."""

import copy
import json
import re
from contextlib import suppress
from functools import cached_property, reduce
from operator import getitem
from typing import Any, Final

from pydantic import ValidationError
from pydantic_core import InitErrorDetails

_NUMBER: Final = re.compile(r'(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+)?')
# Under these keywords alone, each item of a list fits or fails by itself.
_ITEM_BY_ITEM: Final = frozenset({'type', 'properties', 'required', 'additionalProperties', 'items'})


class Schema:
    """A JSON schema, whose errors are pydantic's so that the core can name their fields."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema

    def check(self, value: Any, *, before: Any = None, only: str | None = None) -> None:
        """Raise `ValueError` if `value` breaks the schema, or `only` that keyword, where `before` did not."""
        if fields := self._misfits(value, only) - (set() if before is None else self._misfits(before, only)):
            problems = [InitErrorDetails(type='missing', loc=field, input=None) for field in sorted(fields)]
            raise ValidationError.from_exception_data('value', problems)

    def check_changes(self, value: Any, before: Any) -> None:
        """`check`, less the items of an object's lists that equal those in `before`. Each is slow to validate."""
        self.check(self._changed_items(self._schema, value, before) if isinstance(value, dict) else value)

    def with_defaults(self, value: dict[str, Any]) -> dict[str, Any]:
        """An object with the default of each property that it leaves out."""
        properties = self._schema.get('properties')
        if not isinstance(properties, dict):
            return value
        left_out = {name: own for name, own in properties.items() if name not in value and isinstance(own, dict)}
        defaults = {name: own['default'] for name, own in left_out.items() if 'default' in own}
        return value | copy.deepcopy(defaults) if defaults else value

    def missing_from(self, value: dict[str, Any]) -> list[str]:
        """The required properties that an object lacks."""
        required = self._schema.get('required')
        return [name for name in required if name not in value] if isinstance(required, list) else []

    def with_numbers(self, value: Any, before: Any) -> Any:
        """A copy with a number for each string of digits that `before` lacks, where the schema takes no string."""
        try:
            errors = [error for error in self._validator.iter_errors(value) if _is_about(error, 'type')]
        except Exception:  # As in `_misfits`.
            return value
        value = copy.deepcopy(value)
        for error in errors:
            if isinstance(error.instance, str) and _NUMBER.fullmatch(error.instance) and error.path:
                *outer, key = error.path
                with suppress(LookupError):  # A key on the way was a stand-in too.
                    if reduce(getitem, outer, before)[key] != error.instance:
                        reduce(getitem, outer, value)[key] = json.loads(error.instance)
        return value

    def in_date_fields(self, value: Any) -> dict[str, bool]:
        """Each string that stands where the schema takes a date and no other string, and whether with a time."""
        from jsonschema import FormatChecker

        checker = FormatChecker(formats=())
        for name in ('date', 'date-time'):
            checker.checks(name)(lambda instance: not isinstance(instance, str))
        try:
            errors = list(self._validator.evolve(format_checker=checker).iter_errors(value))
        except Exception:  # As in `_misfits`.
            return {}
        for error in errors:
            errors += error.context
        return {each.instance: each.validator_value == 'date-time' for each in errors if each.validator == 'format'}

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import validators  # Slow to import, and plain function tools never need it.
        from referencing import Registry

        # An empty registry: a schema from an MCP server must not make us fetch its references.
        return validators.validator_for(self._schema)(self._schema, registry=Registry())

    @cached_property
    def _keywords(self) -> frozenset[str]:
        """The keys that constrain a value, unlike a title or a default."""
        try:
            return frozenset(self._validator.VALIDATORS)
        except Exception:  # As in `_misfits`.
            return frozenset()

    def _changed_items(self, schema: Any, value: Any, before: Any) -> Any:
        if not (isinstance(schema, dict) and type(value) is type(before)):
            return value
        if not _ITEM_BY_ITEM.issuperset(schema.keys() & self._keywords):
            return value
        if isinstance(value, dict) and isinstance(fields := schema.get('properties'), dict):
            return {key: self._changed_items(fields.get(key), item, before.get(key)) for key, item in value.items()}
        if isinstance(value, list) and len(value) == len(before) and isinstance(schema.get('items'), dict):
            return [new for new, old in zip(value, before, strict=True) if new != old]
        return value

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
