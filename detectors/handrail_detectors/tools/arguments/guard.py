"""The `allowed_arguments` guard."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from handrail.calls import ToolCallInfo
from handrail.errors import PolicyError
from handrail.verdicts import ALLOW, GuardrailResult
from handrail_detectors.tools.otherwise import Objection, Otherwise


def allowed_arguments(
    schemas: Mapping[str, Mapping[str, Any]], *, otherwise: Otherwise = 'block'
) -> Callable[[ToolCallInfo], GuardrailResult]:
    """Allow a call only if each named argument fits its JSON Schema, as in `{'amount': {'maximum': 100}}`.

    An argument that is missing, or of a type to which the schema's keywords do not apply, does not fit.
    """
    if not isinstance(schemas, Mapping) or not schemas or not all(isinstance(name, str) for name in schemas):
        raise PolicyError(
            "allowed_arguments: `schemas` must map arguments to schemas, as in {'amount': {'maximum': 9}}."
        )
    return _AllowedArguments(schemas, otherwise)


class _AllowedArguments:
    __name__ = 'allowed_arguments'
    stages = ('tool_call',)

    def __init__(self, schemas: Mapping[str, Mapping[str, Any]], otherwise: Otherwise) -> None:
        from handrail_detectors.tools.arguments.schema import StrictSchema  # jsonschema is slow to import.

        self._objection = Objection(otherwise, 'allowed_arguments')
        self._otherwise = otherwise
        self._schemas = {name: StrictSchema(schema, name) for name, schema in schemas.items()}

    def __call__(self, call: ToolCallInfo) -> GuardrailResult:
        problems = {}
        for name, schema in self._schemas.items():
            if problem := schema.problem_with(call.args[name]) if name in call.args else 'is missing':
                problems[name] = f'{name!r} {problem}'
        # All of them, since a person who approves the call approves each.
        return self._objection(', and '.join(problems.values()), {'arguments': list(problems)}) if problems else ALLOW

    def __reduce__(self) -> tuple[Any, ...]:
        schemas = {name: schema.source for name, schema in self._schemas.items()}
        return functools.partial(allowed_arguments, otherwise=self._otherwise), (schemas,)
