"""Describes a run's output types to the core.

The SDK parses an answer only after the request's span has closed and the stream has ended, which is too late to judge
it. These formats parse it early, where the SDK's public objects say how.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from inspect import isroutine
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic_ai import NativeOutput, PromptedOutput, RunContext, TextOutput, ToolDefinition, ToolOutput
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.models import ModelRequestParameters
from pydantic_core import from_json, to_json
from typing_extensions import is_typeddict

from handrail.adapter import NO_TEXT, TEXT, AnswerFormat, unfenced
from handrail_pydantic_ai.sdk_internals import output_validators_of


class _Member(NamedTuple):
    """One type among a run's outputs. With no name, it cannot be parsed early."""

    name: str | None
    parse: Callable[[str], Any]
    path: tuple[str, ...] = ()


def formats_of(ctx: RunContext[Any], parameters: ModelRequestParameters) -> list[AnswerFormat]:
    """Every format that is known. An output function has none: its result is the output, and it has yet to run."""
    tools = (ctx.tool_manager.tools if ctx.tool_manager else None) or {}
    validators = {each.name: tools[each.name].args_validator for each in parameters.output_tools if each.name in tools}
    return _formats(ctx, parameters, validators)


def declared_formats(ctx: RunContext[Any], parameters: ModelRequestParameters) -> list[AnswerFormat]:
    """The formats that the agent itself declares, which is all that a durable engine's worker can know."""
    own = output_validators_of(ctx.agent) if ctx.agent else {}
    offered = (each for each in parameters.output_tools if each.name in own)
    same = [each.name for each in offered if own[each.name][0] == each.parameters_json_schema]
    return _formats(ctx, parameters, {name: own[name][1] for name in same})


def declared_types(agent: AbstractAgent[Any, Any] | None) -> list[Any]:
    """The types and functions in an agent's `output_type`, out of any `ToolOutput`, `NativeOutput` and the like."""
    found = []
    for item in _flattened(agent.output_type if agent else ()):
        if isinstance(item, NativeOutput | PromptedOutput | ToolOutput):
            found += _flattened(item.output if isinstance(item, ToolOutput) else item.outputs)
        else:
            found.append(item)
    return found


def _formats(
    ctx: RunContext[Any], parameters: ModelRequestParameters, validators: dict[str, Any]
) -> list[AnswerFormat]:
    declared = _flattened(ctx.agent.output_type if ctx.agent else ())
    formats = [TEXT] if _takes_plain_text(declared, parameters) else []
    if formats and (None in declared or NoneType in declared):
        formats.append(NO_TEXT)
    members = []
    for definition in parameters.output_tools:
        if validator := validators.get(definition.name):
            validate = functools.partial(validator.validate_json, context=ctx.validation_context)
            parse = functools.partial(_parse_arguments, validate, definition)
            path = (key,) if (key := definition.outer_typed_dict_key) else ()
            formats.append(AnswerFormat(parse, definition.name, path))
            members.append(_Member(definition.parameters_json_schema.get('title'), parse, path))
    if parameters.output_mode in ('native', 'prompted'):
        # With output tools too, the model has chosen this mode for types that have no marker.
        members = members or list(_declared_members(declared, parameters, ctx.validation_context))
    elif parameters.output_mode != 'auto':
        return formats
    if len(members) == 1:
        return [*formats, AnswerFormat(members[0].parse, path=members[0].path)]
    return [*formats, *(_in_a_union(member.name, member) for member in members if member.name)]


def format_of_type(output_type: Any, context: Any) -> AnswerFormat:
    """The format of one type, which the SDK nests under a key unless it is an object."""
    if output_type is str:
        return TEXT
    path = () if _is_object(output_type) else ('response',)
    return AnswerFormat(functools.partial(_parse_type, output_type, path, context), path=path)


def _takes_plain_text(declared: list[Any], parameters: ModelRequestParameters) -> bool:
    """Whether the response's text is the output, or goes to a function that returns text."""
    if not (parameters.allow_text_output and parameters.output_mode in ('text', 'tool')):
        return False
    functions = (item.output_function for item in declared if isinstance(item, TextOutput))
    return all(getattr(function, '__annotations__', {}).get('return') in (str, 'str') for function in functions)


def _parse_arguments(validate: Callable[[str], Any], definition: ToolDefinition, text: str) -> Any:
    value = validate(unfenced(text) or '{}')
    if key := definition.outer_typed_dict_key:
        return value[key]
    schema = definition.parameters_json_schema
    if type(value) is dict and ('title' not in schema or not value.keys() <= schema.get('properties', value).keys()):
        raise ValueError  # The arguments of an output function.
    return value


def _parse_type(output_type: Any, path: tuple[str, ...], context: Any, text: str) -> Any:
    text = to_json(from_json(unfenced(text))[path[0]]).decode() if path else unfenced(text)
    return _adapter(output_type).validate_json(text, context=context)


def _in_a_union(name: str, member: _Member) -> AnswerFormat:
    def parse(text: str) -> Any:
        match from_json(unfenced(text)):
            case {'result': {'kind': kind, 'data': data}} if kind == name:
                return member.parse(to_json(data).decode())
        raise ValueError

    return AnswerFormat(parse, path=('result', 'data', *member.path), tag=('kind', name))


def _declared_members(declared: list[Any], parameters: ModelRequestParameters, context: Any) -> Iterator[_Member]:
    """The types in the agent's `NativeOutput` or `PromptedOutput`. A run's own `output_type` cannot be seen."""
    marker = next((item for item in declared if isinstance(item, NativeOutput | PromptedOutput)), None)
    if marker is None or parameters.output_object is None:
        return
    types = _flattened(marker.outputs)
    for member in types:
        name = getattr(member, '__name__', None)
        if (
            name
            and not isroutine(member)
            and (len(types) > 1 or parameters.output_object.name == (marker.name or name))
        ):
            path = () if _is_object(member) else ('response',)
            yield _Member(name, functools.partial(_parse_type, member, path, context), path)
        elif len(types) > 1:
            yield _Member(None, str)


def _is_object(member: Any) -> bool:
    if not isinstance(member, type):
        return False
    return issubclass(member, BaseModel | dict) or dataclasses.is_dataclass(member) or is_typeddict(member)


@functools.lru_cache(maxsize=128)
def _adapter(output_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(output_type)


def _flattened(spec: Any) -> list[Any]:
    """The members of a list or union of output types."""
    if isinstance(spec, type) or not (isinstance(spec, list | tuple) or get_origin(spec) in (Union, UnionType)):
        return [spec]
    return [
        member for item in (spec if isinstance(spec, list | tuple) else get_args(spec)) for member in _flattened(item)
    ]
