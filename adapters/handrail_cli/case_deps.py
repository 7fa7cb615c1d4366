"""Turns a case's `deps` into the object that guards get as `ctx.deps`."""

import pkgutil
from copy import deepcopy
from typing import Any

from handrail.signatures import signature_of
from handrail_cli.exits import Misuse, crash_of
from handrail_cli.input_files import parse_json


def deps_in(value: Any) -> dict[str, Any]:
    """Read a JSON object, or its text. Raises `ValueError`."""
    fields = parse_json(value, "'deps'") if isinstance(value, str) else value
    if not isinstance(fields, dict):
        raise ValueError('\'deps\' must be a JSON object, such as {"plan": "free"}.')
    return fields


def resembles_deps(value: Any) -> bool:
    """Whether `value` was meant as a JSON object, and is not a note."""
    return isinstance(value, dict) or (isinstance(value, str) and value.lstrip().startswith('{'))


class Fields(dict[str, Any]):
    """A dict whose keys are attributes too, so that it serves guards written for either kind of deps."""

    def __getattribute__(self, name: str) -> Any:
        # Keys come first: `deps.items` would otherwise be a method, and always true.
        return self[name] if name in self else super().__getattribute__(name)


class DepsFactory:
    """Makes fresh deps for each check: through the callable that `name` imports, or else as `Fields`."""

    def __init__(self, name: str | None) -> None:
        try:
            self._make = None if name is None else pkgutil.resolve_name(name)
            self._signature = None if name is None else signature_of(self._make)  # type: ignore[arg-type]
        except (ImportError, AttributeError) as error:
            raise Misuse(f'--deps-factory: {error}.') from None
        except Exception as error:
            problem = f'takes a class or function as module:attribute, and failed with {crash_of(error)}'
            raise Misuse(f'--deps-factory {problem}.') from None

    def check(self, fields: dict[str, Any] | None) -> None:
        """Refuse a missing or unknown field. A Pydantic model would drop a misspelt one, and use its default."""
        if fields is not None and self._signature is not None:
            try:
                self._signature.bind(**fields)
            except TypeError as error:
                raise Misuse(f"'deps' does not fit --deps-factory: {error}.") from None

    def __call__(self, fields: dict[str, Any] | None) -> Any:
        if fields is None or self._make is None:
            return _with_attributes(fields)
        try:
            return self._make(**deepcopy(fields))
        except Exception as error:
            raise Misuse(f'--deps-factory failed with {crash_of(error)}.') from None


def _with_attributes(value: Any) -> Any:
    if isinstance(value, dict):
        return Fields({key: _with_attributes(item) for key, item in value.items()})
    return [_with_attributes(item) for item in value] if isinstance(value, list) else value
