"""A factory's options, read from its signature: what a file may give for each, and how that is checked."""

import inspect
import operator
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Final, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, BeforeValidator, FiniteFloat, Strict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from handrail.files.faults import Fault, Place, unknown
from handrail.signatures import signature_of


def _no_bool(value: object) -> object:
    if isinstance(value, bool):  # Pydantic would take `true` for 1.
        raise ValueError('expected a number')
    return value


# Numbers and switches are lax, which lets `yes` and '3' mean what they say. Text and lists never convert.
_SCALARS: Final[dict[object, object]] = {
    str: Annotated[str, Strict()],
    int: Annotated[int, BeforeValidator(_no_bool)],
    float: Annotated[FiniteFloat, BeforeValidator(_no_bool)],
    bool: bool,
    Path: Path,
    NoneType: NoneType,
    Any: Any,
    object: Any,
}
_LISTS: Final = (list, Sequence, Collection, Iterable)
_OTHER_COLLECTIONS: Final = {tuple: tuple, set: set, frozenset: frozenset, Set: frozenset}
_MAPPINGS: Final = (dict, Mapping, MutableMapping)


@dataclass(frozen=True)
class Option:
    """One parameter of a factory."""

    parameter: inspect.Parameter
    annotation: Any

    @property
    def is_required(self) -> bool:
        return self.parameter.default is inspect.Parameter.empty

    @cached_property
    def kind(self) -> Literal['guard', 'object', 'objects', 'data']:
        """A guard is given as any other guard is, each object by `module:attribute`, and data in place."""
        if self.parameter.name.rpartition('_')[2] in ('guard', 'guards'):
            return 'guard'
        if _file_type(self.annotation) is not None:
            return 'data'
        return 'objects' if get_origin(self.annotation) in _LISTS else 'object'

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(_file_type(self.annotation))

    def validate(self, value: object, place: Place) -> object:
        try:
            return self.adapter.validate_python(value)
        except ValidationError as error:
            # Of a union's alternatives, the one that got furthest into the value is the one that was meant.
            details = max(error.errors(), key=lambda each: len(_within(value, each['loc'])))
            place = (*place, *_within(value, details['loc']))
            raise Fault(place, self._explain(details, place)) from None

    def _explain(self, details: ErrorDetails, place: Place) -> str:
        given = details['input']
        if details['type'] == 'string_type':
            return f'expected text, but this reads as {describe(given)}. Put it in quotes.'
        if details['type'] == 'list_type':
            key = next(step for step in reversed(place) if isinstance(step, str))
            return f'expected a list, as in {key}: [first, second], not {describe(given)}.'
        if details['type'] == 'dict_type':
            return f'expected a mapping, as in {{name: ...}}, not {describe(given)}.'
        if details['type'] == 'literal_error' and get_origin(self.annotation) is Literal:
            return unknown('value', given, map(str, get_args(self.annotation)))
        problem = (
            details['msg'].removeprefix('Value error, ').replace('Input should be', 'expected').partition(', u')[0]
        )
        return f'{problem}, not {describe(given)}.'


def options_of(factory: Callable[..., object]) -> dict[str, Option]:
    """The parameters that can be given by name."""
    owner: Any = factory.__init__ if inspect.isclass(factory) else inspect.unwrap(factory)
    module = sys.modules.get(getattr(factory, '__module__', ''))
    scope = getattr(owner, '__globals__', None) or getattr(module, '__dict__', {})
    return {
        name: Option(parameter, _resolve(parameter.annotation, scope))
        for name, parameter in signature_of(factory).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def describe(value: object) -> str:
    """Name a value that is of the wrong type."""
    if value is None or isinstance(value, bool):
        return str(value).lower().replace('none', 'null')
    if isinstance(value, int | float):
        return f'the number {value}'
    if isinstance(value, str):
        return f'the text {value[:40]!r}'
    return 'a mapping' if isinstance(value, Mapping) else f'a {type(value).__name__}'


def _resolve(annotation: object, scope: dict[str, Any]) -> object:
    if annotation is inspect.Parameter.empty:
        return Any
    try:
        # One parameter at a time, so that a name imported only for type checkers spoils no other.
        return get_type_hints(SimpleNamespace(__annotations__={'it': annotation}), scope)['it']
    except NameError:
        return Any


def _file_type(annotation: Any) -> Any:
    """The part of a type that a file can spell out, or `None` where only an object will do."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Literal:
        return annotation
    if origin in (Union, UnionType):
        # Were text allowed beside a list, `tools: a, b` would name one tool.
        has_list = any(get_origin(each) in _LISTS for each in arguments)
        choices = [_file_type(each) for each in arguments if not (has_list and each is str)]
        choices = [each for each in choices if each is not None]
        return None if choices in ([], [NoneType]) else reduce(operator.or_, choices)
    if origin in _MAPPINGS:
        item = _file_type(arguments[1] if arguments else Any)
        return item and dict[_SCALARS[str], item]  # type: ignore[valid-type]
    if origin in _LISTS or origin in _OTHER_COLLECTIONS:
        item = _file_type(arguments[0] if arguments else Any)
        return item and Annotated[list[item], Strict(), AfterValidator(_OTHER_COLLECTIONS.get(origin, _same))]  # type: ignore[valid-type]
    return _SCALARS.get(origin)


def _same(value: object) -> object:
    return value


def _within(value: Any, location: Place) -> Place:
    """Pydantic's location, less its labels for a union's alternatives."""
    place: Place = ()
    for step in location:
        if (isinstance(value, Mapping) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            value, place = value[step], (*place, step)  # type: ignore[index]
    return place
