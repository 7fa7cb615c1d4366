"""Turns what FastMCP's middleware gets into the protocol's JSON, and what guards changed back again."""

import base64
from typing import Any
from urllib.parse import quote

import mcp_types
from fastmcp.exceptions import DisabledError, FastMCPError, NotFoundError, PromptError, ResourceError, ToolError
from fastmcp.prompts.base import InputRequiredPromptResult, Message, PromptResult
from fastmcp.resources import TextResource
from fastmcp.resources.base import InputRequiredResourceResult, ResourceContent, ResourceResult
from fastmcp.tools.base import InputRequiredToolResult, ToolResult
from mcp.shared.exceptions import MCPError
from pydantic import AnyUrl, BaseModel

from handrail_mcp.protocol import INTERNAL_ERROR, Json

_INPUT_REQUIRED = {
    'tools/call': InputRequiredToolResult,
    'resources/read': InputRequiredResourceResult,
    'prompts/get': InputRequiredPromptResult,
}
_ERRORS = {'tools/call': ToolError, 'resources/read': ResourceError, 'prompts/get': PromptError}


def dump(model: Any) -> Json:
    if isinstance(model, BaseModel):
        return model.model_dump(by_alias=True, mode='json', exclude_none=True)
    return dict(model or {})


def as_json(method: str, result: Any) -> Json:
    if isinstance(result, InputRequiredToolResult | InputRequiredResourceResult | InputRequiredPromptResult):
        return dump(result.input_required)
    if isinstance(result, ToolResult):
        # Not through `dump`, which would leave out the nulls inside structured content.
        data = {'content': list(map(dump, result.content)), 'isError': result.is_error}
        meta = result.model_dump(mode='json', include={'meta'})['meta']
        return data | {'structuredContent': result.structured_content, '_meta': meta}
    if isinstance(result, ResourceResult):
        return dump(result.to_mcp_result(''))  # FastMCP answers under the URI that the client sent.
    if isinstance(result, PromptResult):
        return dump(result.to_mcp_prompt_result())
    if method == 'tools/list':
        return {'tools': [{'name': tool.name} for tool in result]}
    if method == 'resources/list':
        return {'resources': [dump(resource.to_mcp_resource()) for resource in result]}
    return dump(result)


def from_json(method: str, data: Json, original: Any) -> Any:
    """The guarded result. `original` is the server's, or `None` if the request never got there."""
    if data.get('resultType') == 'input_required' and method in _INPUT_REQUIRED:
        return _INPUT_REQUIRED[method](mcp_types.InputRequiredResult.model_validate(data))
    if method == 'tools/call' and 'content' in data:
        new = mcp_types.CallToolResult.model_validate(data)
        fields = {name: getattr(new, name) for name in ('content', 'structured_content', 'meta', 'is_error')}
        # A copy keeps the subclass, by which FastMCP knows to wrap a result for an older client.
        is_copied = isinstance(original, ToolResult) and new.structured_content is not None
        return original.model_copy(update=fields) if is_copied else ToolResult(**fields)
    if isinstance(original, ResourceResult):
        contents = [
            ResourceContent(
                each['text'] if 'text' in each else base64.b64decode(each['blob']), each['mimeType'], each.get('_meta')
            )
            for each in data['contents']
        ]
        scope = original.cache_scope and data['cacheScope']
        return ResourceResult(contents, data.get('_meta'), ttl_ms=original.ttl_ms, cache_scope=scope)
    if isinstance(original, PromptResult):
        prompt = mcp_types.GetPromptResult.model_validate(data)
        return PromptResult([Message(m.content, m.role) for m in prompt.messages], prompt.description, prompt.meta)
    if method == 'tools/list':
        shown = {tool['name'] for tool in data['tools']}
        return [tool for tool in original if tool.name in shown]
    if method == 'resources/list':
        return _resources(data['resources'], original)
    return type(original).model_validate(data) if isinstance(original, BaseModel) else data


def error_as_json(error: Exception) -> Json:
    return dump(error.error) if isinstance(error, MCPError) else {'code': INTERNAL_ERROR, 'message': str(error)}


def error_from_json(method: str, error: Json, original: Exception | None) -> Exception:
    """The guarded error, of a type that FastMCP sends as it would have sent the `original`."""
    if original is not None and error == error_as_json(original):
        return original
    if isinstance(original, NotFoundError | DisabledError):
        return type(original)(error['message'])
    if isinstance(original, FastMCPError) and method in _ERRORS:
        return _ERRORS[method](error['message'])
    return MCPError(**error)


def _resources(listed: list[Json], originals: list[Any]) -> list[Any]:
    unchanged = {str(resource.uri): resource for resource in originals}
    resources = []
    for entry in listed:
        if (original := unchanged.get(entry['uri'])) is None or dump(original.to_mcp_resource()) != entry:
            new = mcp_types.Resource.model_validate(entry)
            fields = {name: getattr(new, name) for name in ('name', 'title', 'description', 'icons', 'annotations')}
            fields |= {'uri': _url(new.uri), 'mime_type': new.mime_type, 'meta': new.meta}
            original = original.model_copy(update=fields) if original else TextResource(text='', **fields)
        resources.append(original)
    return resources


def _url(uri: str) -> AnyUrl:
    """Escape the brackets of any placeholder in a URL, since they make no valid host."""
    try:
        return AnyUrl(uri)
    except ValueError:
        scheme, _, rest = uri.partition('://')
        return AnyUrl(f'{scheme}://{quote(rest)}')
