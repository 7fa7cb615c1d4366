"""The forms in which SDKs send an object, where its class adds something to its fields.

Pydantic AI sends JSON. The OpenAI Agents SDK sends `str(result)`, which shows nested objects by their `repr`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Renderer: TypeAlias = Callable[[Any], Any]

_SHOW_ONLY_CONTENTS = frozenset({'builtins', 'collections', 'enum', 'pydantic.main', 'pydantic.root_model'})


def renderers_of(cls: type) -> tuple[Renderer, ...]:
    """List the functions that show more of an object than its fields. The first one's result can replace it."""
    renderers: list[Renderer] = []
    if _customises_json(_schema_of(cls), cls):
        renderers.append(_as_json)
    if any(_is_custom(cls, method) for method in ('__str__', '__repr__', '__repr_args__')):
        renderers += [str, repr]
    return tuple(renderers)


def _schema_of(cls: type) -> dict[str, Any]:
    try:
        # A model that has only been used inside another may not be built yet. Reading its schema builds it.
        return dict(getattr(cls, '__pydantic_core_schema__', {}))
    except (TypeError, RuntimeError):  # It cannot be built alone, so assume the worst.
        return {'computed_fields': True}


def _as_json(value: Any) -> Any:
    try:
        serializer = value.__pydantic_serializer__
        return serializer.to_python(value, mode='json', by_alias=True, warnings=False, fallback=repr)
    except (ValueError, TypeError, RuntimeError):  # It has no JSON form, so it can only be sent as text.
        return str(value)


def _customises_json(schema: object, cls: type) -> bool:
    if isinstance(schema, list | tuple):
        return any(_customises_json(item, cls) for item in schema)
    if not isinstance(schema, dict):
        return False
    if schema.get('serialization') or schema.get('computed_fields'):
        return True
    if schema.get('type') == 'model' and schema.get('cls') is not cls:
        return False  # A nested model is rendered when the walk reaches it.
    is_schema = isinstance(schema.get('type'), str)  # Otherwise the keys are field names.
    return any(
        _customises_json(item, cls)
        for key, item in schema.items()
        if not (is_schema and key in ('default', 'metadata'))
    )


def _is_custom(cls: type, method: str) -> bool:
    owner = next((base for base in cls.__mro__ if method in vars(base)), object)
    if owner.__module__ in _SHOW_ONLY_CONTENTS:
        return False
    function = vars(owner)[method]
    code = getattr(getattr(function, '__wrapped__', None), '__code__', None)
    made_by_dataclass = code is not None and code.co_filename == '<string>'
    made_by_namedtuple = getattr(function, '__module__', None) == 'collections'
    return not (made_by_dataclass or made_by_namedtuple)
