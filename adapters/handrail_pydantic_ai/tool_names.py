"""Traces a tool back through the toolsets that prefixed or renamed it."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_ai import (
    AbstractToolset,
    CombinedToolset,
    FunctionToolset,
    PrefixedToolset,
    RenamedToolset,
    ToolsetTool,
    WrapperToolset,
)

from handrail_pydantic_ai.sdk_internals import defined_name, layers_of

_FORMER_NAMES = 'handrail former names'


def former_names(tools: Mapping[str, ToolsetTool[Any]]) -> dict[str, set[str]]:
    """Each tool's name, with those that it had further in."""
    return {name: set(_names_of(tool)) - {name} for name, tool in tools.items()}


def with_former_names(tools: Mapping[str, ToolsetTool[Any]]) -> dict[str, ToolsetTool[Any]]:
    """The tools with their former names written into their definitions, for `former_names` in another process."""
    noted = dict(tools)
    for name, former in former_names(tools).items():
        if former:
            definition = tools[name].tool_def
            metadata = {**(definition.metadata or {}), _FORMER_NAMES: sorted(former)}
            noted[name] = dataclasses.replace(tools[name], tool_def=dataclasses.replace(definition, metadata=metadata))
    return noted


def _names_of(tool: ToolsetTool[Any]) -> Iterator[str]:
    yield from (tool.tool_def.metadata or {}).get(_FORMER_NAMES, ())
    for layer in layers_of(tool):
        name, toolset = layer.tool_def.name, layer.toolset
        yield from (name, defined_name(layer))
        while isinstance(toolset, WrapperToolset):
            if isinstance(toolset, PrefixedToolset):
                name = name.removeprefix(f'{toolset.prefix}_')
            elif isinstance(toolset, RenamedToolset):
                name = toolset.name_map.get(name, name)
            yield name
            toolset = toolset.wrapped


def own_toolsets(*toolsets: AbstractToolset[Any]) -> list[AbstractToolset[Any]]:
    """The toolsets that have tools of their own, inside any that wrap or combine them."""
    found: list[AbstractToolset[Any]] = []
    for toolset in toolsets:
        toolset.apply(found.append)
    return found


def function_names(toolset: AbstractToolset[Any]) -> Iterator[str]:
    """The names of a toolset's function tools, those that a filter or a `prepare` function now leaves out included."""
    if isinstance(toolset, FunctionToolset):
        yield from toolset.tools
    elif not type(toolset).__module__.startswith('pydantic_ai.'):
        return  # The application's own wrapper may offer them under names that cannot be traced.
    elif isinstance(toolset, WrapperToolset):
        yield from function_names(toolset.wrapped)
    elif isinstance(toolset, CombinedToolset):
        for each in toolset.toolsets:
            yield from function_names(each)
