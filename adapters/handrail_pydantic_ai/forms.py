"""How a run's output types are written in a response.

The SDK parses an answer only after the request's span has closed and the stream has ended, which is too late to judge
it. These forms parse it early, where the SDK's public objects say how.
"""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from inspect import isroutine
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import BaseModel, PydanticUserError, TypeAdapter
from pydantic_ai import NativeOutput, PromptedOutput, RunContext, TextOutput, ToolDefinition
from pydantic_ai.models import ModelRequestParameters
from pydantic_core import PydanticSerializationError, from_json, to_json, to_jsonable_python
from typing_extensions import is_typeddict

from handrail.adapter.json_patching import patched, read_json
from handrail.chain.validation import as_text
from handrail.values import read_texts

_FENCED = re.compile(r'```\w*\s*(\{.*\})', re.DOTALL)
_BARE_FENCE = re.compile(r'```(?:json)?(.*)```', re.DOTALL)


@dataclass(frozen=True)
class Form:
    """`read` and `write` raise `ValueError` for what is not of this form."""

    tool: str | None
    """The output tool that takes it, or `None` for the response's text."""
    read: Callable[[str], Any]
    write: Callable[[Any], str]
    path: tuple[str, ...] = ()
    """The keys that lead to the value in its JSON."""

    def editing(self, text: str, value: Any) -> 'Form':
        """This form, but writing what is still as in `value` the way that `text`, its source, has it."""
        try:
            raw = functools.reduce(lambda data, key: data[key], self.path, read_json(_unfenced(text))[0])
        except (ValueError, LookupError, TypeError):
            return self
        return dataclasses.replace(self, write=lambda new: self.write(patched(raw, value, new)))


def _as_nothing(value: object) -> str:
    if value is not None:
        raise ValueError
    return ''


PLAIN_TEXT = Form(None, str, as_text)
_NO_TEXT = Form(None, lambda text: None, _as_nothing)


def takes_plain_text(ctx: RunContext[Any], parameters: ModelRequestParameters) -> bool:
    """Whether the response's text is the output, or goes to a function that returns text."""
    if not (parameters.allow_text_output and parameters.output_mode in ('text', 'tool')):
        return False
    functions = (item.output_function for item in _declared(ctx) if isinstance(item, TextOutput))
    return all(getattr(function, '__annotations__', {}).get('return') in (str, 'str') for function in functions)


def forms_of(ctx: RunContext[Any], parameters: ModelRequestParameters) -> list[Form]:
    """Every form that is known. An output function has none: its result is the output, and it has yet to run."""
    forms = [PLAIN_TEXT] if takes_plain_text(ctx, parameters) else []
    if forms and any(item is None or item is NoneType for item in _declared(ctx)):
        forms.append(_NO_TEXT)
    members: list[tuple[str | None, Callable[[str], Any], str | None]] = []
    tools = (ctx.tool_manager.tools if ctx.tool_manager else None) or {}
    for definition in parameters.output_tools:
        if tool := tools.get(definition.name):
            validate = functools.partial(tool.args_validator.validate_json, context=ctx.validation_context)
            read = functools.partial(_read_arguments, validate, definition)
            key = definition.outer_typed_dict_key
            forms.append(_json_form(definition.name, read, key))
            members.append((definition.parameters_json_schema.get('title'), read, key))
    if parameters.output_mode in ('native', 'prompted'):
        members = list(_declared_members(ctx, parameters))
    elif parameters.output_mode != 'auto':
        return forms
    if len(members) == 1:
        _, read_member, key = members[0]
        return [*forms, _json_form(None, lambda text: read_member(_unfenced(text)), key)]
    return [*forms, *(_union_form(name, read, key) for name, read, key in members if name)]


def form_of_type(output_type: Any, context: Any) -> Form:
    """Reads and writes one type as bare JSON."""
    if output_type is str:
        return PLAIN_TEXT
    return Form(None, functools.partial(_adapter(output_type).validate_json, context=context), write_json)


def write_json(value: Any, key: str | None = None) -> str:
    try:
        return to_json(value if key is None else {key: value}, by_alias=True, round_trip=True).decode()
    except PydanticSerializationError:
        raise ValueError from None


def fit(value: Any, forms: Sequence[Form]) -> tuple[Form, str, Any]:
    """The form for a replacement, how it is written and what that reads as. Its own type wins over a coercion."""
    fits = []
    errors = []
    for form in forms:
        try:
            written = form.write(value)
            fits.append((form, written, parsed := form.read(written)))
        except ValueError as error:
            errors.append(error)
        else:
            if type(parsed) is type(value):
                return fits[-1]
    if not fits:
        raise errors[0]
    return fits[0]


def without_extras(form: Form, value: Any, text: str) -> str:
    """`text`, unless it holds what `value` does not: an ignored or repeated field, or prose around the JSON."""
    try:
        written = form.editing(text, value).write(value)
    except ValueError:
        return '{}'
    with suppress(ValueError):
        if read_json(_without_fence(text)) == read_json(written):
            return text
    return written


def has_unread_text(text: str, value: Any) -> bool:
    """Whether `text` is more than JSON, or has a string that `value` lacks."""
    try:
        data, has_repeats = read_json(_without_fence(text))
    except ValueError:
        return True
    written = read_texts(data)
    read = {*read_texts(to_jsonable_python(value, serialize_unknown=True)).strings, type(value).__name__}
    return has_repeats or any(
        name is not None and string not in read for name, string in zip(written.names, written.strings, strict=True)
    )


def _json_form(tool: str | None, read: Callable[[str], Any], key: str | None) -> Form:
    return Form(tool, read, functools.partial(write_json, key=key), (key,) if key else ())


def _read_arguments(validate: Callable[[str], Any], definition: ToolDefinition, text: str) -> Any:
    value = validate(_unfenced(text) or '{}')
    if key := definition.outer_typed_dict_key:
        return value[key]
    schema = definition.parameters_json_schema
    if type(value) is dict and ('title' not in schema or not value.keys() <= schema.get('properties', value).keys()):
        raise ValueError  # The arguments of an output function.
    return value


def _union_form(kind: str, read_member: Callable[[str], Any], key: str | None) -> Form:
    def read(text: str) -> Any:
        match from_json(_unfenced(text)):
            case {'result': {'kind': found, 'data': data}} if found == kind:
                return read_member(write_json(data))
        raise ValueError

    def write(value: Any) -> str:
        return write_json({'result': {'kind': kind, 'data': value if key is None else {key: value}}})

    return Form(None, read, write, ('result', 'data', key) if key else ('result', 'data'))


def _declared_members(
    ctx: RunContext[Any], parameters: ModelRequestParameters
) -> Iterator[tuple[str | None, Callable[[str], Any], str | None]]:
    """The types in the agent's `NativeOutput` or `PromptedOutput`. A run's own `output_type` cannot be seen."""
    marker = next((item for item in _declared(ctx) if isinstance(item, NativeOutput | PromptedOutput)), None)
    if marker is None or parameters.output_object is None:
        return
    types = list(_flattened(marker.outputs))
    for member in types:
        name = getattr(member, '__name__', None)
        if isroutine(member) or (len(types) == 1 and parameters.output_object.name != (marker.name or name)):
            name = None
        if name is not None:
            key = None if _is_object(member) else 'response'
            yield name, functools.partial(_read_type, member, key, ctx.validation_context), key
        elif len(types) > 1:
            yield None, str, None  # Still a union, though this member has no form.


def _read_type(member: Any, key: str | None, context: Any, text: str) -> Any:
    if key is not None:
        data = from_json(text)
        if not isinstance(data, dict) or key not in data:
            raise ValueError
        text = write_json(data[key])
    return _adapter(member).validate_json(text, context=context)


def _is_object(member: Any) -> bool:
    if not isinstance(member, type):
        return False
    return issubclass(member, BaseModel | dict) or dataclasses.is_dataclass(member) or is_typeddict(member)


@functools.lru_cache(maxsize=128)
def _adapter(output_type: Any) -> TypeAdapter[Any]:
    try:
        return TypeAdapter(output_type)
    except PydanticUserError:
        raise ValueError from None


def _unfenced(text: str) -> str:
    fenced = None if text.startswith('{') else _FENCED.search(text)
    return fenced[1] if fenced else text


def _without_fence(text: str) -> str:
    """Unlike `_unfenced`, this leaves any prose in place."""
    fenced = _BARE_FENCE.fullmatch(text.strip())
    return fenced[1] if fenced else text


def _declared(ctx: RunContext[Any]) -> Iterator[Any]:
    return _flattened(ctx.agent.output_type if ctx.agent else ())


def _flattened(spec: Any) -> Iterator[Any]:
    if isinstance(spec, list | tuple):
        for item in spec:
            yield from _flattened(item)
    elif get_origin(spec) in (Union, UnionType):
        yield from _flattened(get_args(spec))
    else:
        yield spec
