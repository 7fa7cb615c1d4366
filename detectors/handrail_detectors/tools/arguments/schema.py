"""A JSON Schema that passes only what it has really checked."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any, Final

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from handrail.errors import PolicyError
from handrail.files.faults import unknown
from handrail_detectors.tools.arguments.json_data import Unreadable, as_json_data

# In JSON Schema, these keywords pass any value of another type.
_KEYWORDS_BY_TYPE: Final = {
    'number': 'exclusiveMaximum exclusiveMinimum maximum minimum multipleOf',
    'string': 'format maxLength minLength pattern',
    'array': 'contains items maxItems minItems prefixItems unevaluatedItems uniqueItems',
    'object': 'additionalProperties dependentRequired dependentSchemas maxProperties minProperties patternProperties '
    'properties propertyNames required unevaluatedProperties',
}
_TYPE_OF: Final = {keyword: kind for kind, keywords in _KEYWORDS_BY_TYPE.items() for keyword in keywords.split()}
_CHECKING: Final = frozenset(Draft202012Validator.VALIDATORS) - {'$dynamicRef'}
_KNOWN: Final = _CHECKING | {'then', 'else', 'minContains', 'maxContains', '$defs', '$comment', 'title', 'description'}
# The library checks the others loosely, or only if some further package is installed.
_FORMATS: Final = FormatChecker(['date', 'ipv4', 'ipv6', 'uuid'])
_DOLLAR_OR_LITERAL: Final = re.compile(r'\$|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]', re.DOTALL)
_LONGEST_RULE: Final = 200


class StrictSchema:
    """The schema of the argument `name`, in draft 2020-12. Raises `PolicyError` for one that would check nothing."""

    def __init__(self, schema: Mapping[str, Any], name: str) -> None:
        self.source = _as_json(schema)
        if problem := _problem_in(self.source):
            raise PolicyError(f'allowed_arguments: the schema for {name!r} {problem}')
        # Both must pass: under `not`, the strict one alone would pass a value for being of the wrong type.
        self._validators = [
            kind(self.source, registry=Registry(), format_checker=_FORMATS) for kind in (_Plain, _Strict)
        ]

    def problem_with(self, value: Any) -> str | None:
        """What is wrong with `value`, in words that quote the schema and never the value."""
        try:
            data = as_json_data(value)
        except Unreadable as unreadable:
            return str(unreadable)
        error = next((error for validator in self._validators for error in validator.iter_errors(data)), None)
        if error is None:
            return None
        rule = json.dumps(error.schema if error.path else self.source, ensure_ascii=False)
        rule = rule if len(rule) <= _LONGEST_RULE else f'{rule[:_LONGEST_RULE]}...'
        return f'holds a value that does not fit {rule}' if error.path else f'does not fit {rule}'


def _as_json(schema: object) -> Any:
    try:
        return json.loads(json.dumps(dict(schema) if isinstance(schema, Mapping) else schema, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return None


def _problem_in(schema: Any) -> str | None:
    if not isinstance(schema, dict) or schema.keys() <= _KNOWN - _CHECKING:
        return "must be JSON data with a keyword that checks something, as in {'maximum': 100}."
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return f'is not valid at {error.json_path}: {error.message}.'
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for part in _subschemas(schema):
        if stray := sorted(part.keys() - _KNOWN):
            return f'has an {unknown("keyword", stray[0], sorted(_KNOWN))}'
        if 'format' in part and part['format'] not in _FORMATS.checkers:
            return (
                f'has a format that cannot be checked here. Use a pattern, or: {", ".join(sorted(_FORMATS.checkers))}.'
            )
        try:
            resolver.lookup(part.get('$ref', '#'))
        except Unresolvable:
            return "has a `$ref` that leads nowhere. Point it into the schema's own `$defs`."
    return None


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for part in DRAFT202012.subresources_of(schema):
            yield from _subschemas(part)


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _compiled(pattern).search(instance):
        yield ValidationError('pattern')


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    """The pattern with JSON Schema's meaning. Python's `$` allows a last line break, and `\\d` any script."""
    return re.compile(_DOLLAR_OR_LITERAL.sub(lambda found: r'\Z' if found[0] == '$' else found[0], pattern), re.ASCII)


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Divide the decimals as they are written. In floats, 19.99 is no multiple of 0.01."""
    if validator.is_type(instance, 'number') and Fraction(str(instance)) % Fraction(str(step)):
        yield ValidationError('multipleOf')


_Plain: Final = validators.extend(Draft202012Validator, {'pattern': _pattern, 'multipleOf': _multiple_of})  # type: ignore[no-untyped-call]


def _applying(keyword: str, validator: Any, rule: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Check `keyword`, and fail a value that no keyword beside it applies to, unless the schema names its type."""
    kinds = (_TYPE_OF[each] for each in schema if each in _TYPE_OF)
    if schema.keys().isdisjoint(('type', 'enum', 'const')) and not any(validator.is_type(instance, k) for k in kinds):
        yield ValidationError('type')
    yield from _Plain.VALIDATORS[keyword](validator, rule, instance, schema)


_Strict: Final = validators.extend(_Plain, {keyword: functools.partial(_applying, keyword) for keyword in _TYPE_OF})  # type: ignore[no-untyped-call]
