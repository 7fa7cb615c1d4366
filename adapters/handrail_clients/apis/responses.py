"""OpenAI's Responses format, on the codec that the OpenAI Agents adapter uses too."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar, Final
from urllib.parse import quote

from handrail.adapter import Edits, Part
from handrail_clients.apis.base import Api, Json, Relay, Reply, Tool, position_of
from handrail_clients.apis.json_objects import Record
from handrail_clients.apis.responses_stream import CALLS, ResponsesRelay
from handrail_responses import items as codec
from handrail_responses.output import Output

_AT_THE_CALLER: Final = ('computer', 'computer_use_preview', 'local_shell', 'shell', 'apply_patch')
"""The types of tool that the caller runs, whose calls and results each have a shape of their own."""


class Responses(Api):
    history_key: ClassVar = 'input'
    unguardable: ClassVar = {
        'background': 'Wait for the response, or stream it.',
        'prompt': "Put the values of the prompt's variables into `input`.",
    }

    def refused_options(self, body: Json) -> list[str]:
        return [name for name in super().refused_options(body) if name != 'prompt' or body[name].get('variables')]

    def items(self, body: Json) -> list[Json]:
        given = body.get('input') or []
        return [{'role': 'user', 'content': given}] if isinstance(given, str) else list(given)

    def is_from_model(self, item: Json) -> bool:
        kind = item.get('type') or ''
        return item.get('role') == 'assistant' or not ('role' in item or kind.endswith(('_output', '_response')))

    def is_held(self, body: Json) -> bool:
        return bool(body.get('previous_response_id') or body.get('conversation'))

    def path_of_held(self, body: Json) -> str:
        if not (conversation := body.get('conversation')):
            return f'/responses/{quote(body["previous_response_id"], safe="")}'
        name = conversation['id'] if isinstance(conversation, dict) else conversation
        return f'/conversations/{quote(name, safe="")}/items?order=desc&limit=100'

    def again(self, body: Json, added: list[Json]) -> Json:
        if not body.get('conversation'):
            return super().again(body, added)
        return {**body, 'input': [item for item in added if not self.is_from_model(item)]}  # It has stored the rest.

    def setting(self, body: Json) -> object:
        given = [item.get('content') for item in self.items(body) if item.get('role') in ('system', 'developer')]
        return [given, *map(body.get, ('instructions', 'prompt', 'previous_response_id', 'conversation'))]

    def parts_of(self, items: Sequence[Json], names: Collection[str]) -> list[Part]:
        return codec.parts_of(items, names)

    def edited(self, items: Sequence[Json], edits: Edits, refused: Collection[Any] = ()) -> list[Json]:
        return [item for item in codec.edited(items, edits, refused) if item is not None]

    def tools(self, body: Json, names: Collection[str]) -> list[Tool]:
        return [tool for entry in body.get('tools') or () for tool in _tools(entry, names)]

    def without_tools(self, body: Json, hidden: Collection[str], names: Collection[str]) -> Json:
        kept = []
        for entry in body.get('tools') or ():
            shown = [tool.name not in hidden for tool in _tools(entry, names)]
            if any(shown) and entry.get('type') == 'namespace':
                kept.append({**entry, 'tools': [tool for tool, ok in zip(entry['tools'], shown, strict=True) if ok]})
            elif any(shown):
                kept.append(entry)
        return {**body, 'tools': kept}

    def notices(self, refused: Sequence[tuple[Part, str]]) -> list[Json]:
        kinds = ['function_call' if isinstance(call.value, str) else codec.CUSTOM_CALL for call, _ in refused]
        return [
            {'type': f'{kind}_output', 'call_id': call.call_id, 'output': message}
            for kind, (call, message) in zip(kinds, refused, strict=True)
        ]

    def reply(self, response: Json, names: Collection[str], *, is_typed: bool) -> Reply:
        return _Response(response, names, is_typed)

    def relay(self, *, is_read: bool, is_enforced: bool, has_diverged: bool) -> Relay:
        return ResponsesRelay(is_read, is_enforced)


class _Response(Reply):
    def __init__(self, response: Json, names: Collection[str], is_typed: bool) -> None:
        self.response = response
        self.output = Output(Record(response).output or [], names, goes_on=False, is_typed=is_typed)
        self.parts = self.output.parts
        self.is_cut_short = response.get('status') == 'incomplete'
        calls = (part for part in self.parts if part.kind == 'call')
        self.calls = [call for call in calls if self.output.items[position_of(call.ref)].type in CALLS]

    def items(self, edits: Edits) -> list[Json]:
        items = map(codec.as_item, self.output.edited(edits))
        return [{key: value for key, value in item.items() if value != codec.NO_ID} for item in items]

    def rebuilt(self, items: list[Json], edits: Edits) -> Json:
        response = {**self.response, 'output': items}
        response.pop('output_text', None)  # Some compatible servers repeat the text there.
        return response


def _tools(entry: Json, names: Collection[str], namespace: str | None = None) -> Iterator[Tool]:
    kind = entry.get('type', 'function')
    if kind == 'namespace':
        for inner in entry['tools']:
            yield from _tools(inner, names, entry['name'])
    elif kind in ('function', 'custom'):
        yield Tool(codec.tool_name(entry['name'], namespace, names), entry.get('parameters') or {})
    elif kind in _AT_THE_CALLER and not (entry.get('environment') or {}).get('type', '').startswith('container'):
        yield Tool(kind, {}, 'at the caller')
    else:
        yield Tool(
            entry.get('server_label') or kind.partition('_preview')[0].rstrip('_0123456789'), {}, 'at the provider'
        )
