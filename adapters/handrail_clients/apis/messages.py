"""Anthropic's Messages format."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Final

from handrail.adapter import DROP, Edits, Part
from handrail_clients.apis import content_blocks
from handrail_clients.apis.base import Api, Json, Relay, Reply, Tool, by_position
from handrail_clients.apis.content_blocks import SIGNATURES, WITHHELD
from handrail_clients.apis.messages_stream import MessagesRelay

_AT_THE_CALLER: Final = ('custom', 'bash', 'text_editor', 'computer', 'memory', 'browser')
"""The types of tool that the caller runs, without their dates. Their calls are like any other."""
_REFUSAL: Final = (1, 'refusal')


class Messages(Api):
    unguardable: ClassVar = {
        'thread': 'Send the messages of the conversation yourself.',
        'resumption': 'Leave it out: a resumed response would not be judged whole.',
    }

    def setting(self, body: Json) -> object:
        return body.get('system')

    def with_items(self, body: Json, items: list[Json]) -> Json:
        messages: list[Json] = []
        for message in filter(None, map(_without_withheld, items)):
            if messages and _has_only_results(messages[-1]) and _has_results(message):
                # The results of one reply belong in one message: a refused call's, and the caller's own.
                messages[-1] = {**message, 'content': [*messages[-1]['content'], *message['content']]}
            else:
                messages.append(message)
        return {**body, 'messages': messages}

    def parts_of(self, items: Sequence[Json], names: Collection[str]) -> list[Part]:
        return [part for at, message in enumerate(items) for part in content_blocks.read(at, message, names)]

    def edited(self, items: Sequence[Json], edits: Edits, refused: Collection[Any] = ()) -> list[Json]:
        messages = list(items)
        for at, own in by_position(edits).items():
            messages[at] = content_blocks.edit(items[at], own, [key for position, key in refused if position == at])
        return [new for old, new in zip(items, messages, strict=True) if new is old or new['content']]

    def as_request(self, items: list[Json]) -> list[Json]:
        return [message for message in items if message['content']]

    def for_caller(self, items: list[Json], written: list[Json], has_diverged: bool) -> list[Json]:
        blocks, originals = [], iter(written[0]['content'])
        for block in items[0]['content']:
            has_diverged = has_diverged or block != next(originals, None)
            blocks.append(content_blocks.unsigned(block) if has_diverged else block)
        return [{**items[0], 'content': blocks}]

    def tools(self, body: Json, names: Collection[str]) -> list[Tool]:
        servers = [Tool(server['name'], {}, 'at the provider') for server in body.get('mcp_servers') or ()]
        return [_tool(entry) for entry in body.get('tools') or () if 'mcp_server_name' not in entry] + servers

    def without_tools(self, body: Json, hidden: Collection[str], names: Collection[str]) -> Json:
        body = {**body, 'tools': [entry for entry in body.get('tools') or () if _tool(entry).name not in hidden]}
        if 'mcp_servers' in body:
            body['mcp_servers'] = [server for server in body['mcp_servers'] if server['name'] not in hidden]
        return body

    def notices(self, refused: Sequence[tuple[Part, str]]) -> list[Json]:
        results = [{'type': 'tool_result', 'tool_use_id': call.call_id, 'content': text} for call, text in refused]
        return [{'role': 'user', 'content': results}] if results else []

    def reply(self, response: Json, names: Collection[str], *, is_typed: bool) -> Reply:
        return _Message(response, names)

    def relay(self, *, is_read: bool, is_enforced: bool, has_diverged: bool) -> Relay:
        return MessagesRelay(has_diverged)


class _Message(Reply):
    def __init__(self, response: Json, names: Collection[str]) -> None:
        self.response = response
        blocks, reason = response.get('content') or [], response.get('stop_reason')
        self._message = {'role': 'assistant', 'content': blocks}
        self.is_cut_short = reason in ('max_tokens', 'model_context_window_exceeded')
        self.parts = list(content_blocks.read(0, self._message, names))
        own = {block['id'] for block in blocks if block['type'] == 'tool_use'}
        self.calls = [part for part in self.parts if part.kind == 'call' and part.call_id in own]
        if explanation := (response.get('stop_details') or {}).get('explanation'):
            self.parts.append(Part(_REFUSAL, 'refusal', explanation))
        if not own and reason not in ('pause_turn', 'compaction', 'refusal'):
            self._mark_answer()

    def items(self, edits: Edits) -> list[Json]:
        own = by_position(edits).get(0)
        return [content_blocks.edit(self._message, own) if own else self._message]

    def rebuilt(self, items: list[Json], edits: Edits) -> Json:
        response = {**self.response, 'content': items[0]['content']}
        if (explanation := edits.get(_REFUSAL, DROP)) is not DROP:
            response['stop_details'] = {**response['stop_details'], 'explanation': explanation}
        return response

    def _mark_answer(self) -> None:
        """The last text is the answer. Guards judge an empty one too, and may give one."""
        texts = [index for index, part in enumerate(self.parts) if part.kind == 'text']
        if texts:
            self.parts[texts[-1]] = self.parts[texts[-1]]._replace(kind='answer')
        else:
            self.parts.append(Part((0, ('text', 0)), 'answer', ''))


def _tool(entry: Json) -> Tool:
    kind = (entry.get('type') or 'custom').rstrip('_0123456789')
    name = entry.get('name') or entry.get('mcp_server_name') or kind
    is_function = kind.removesuffix('_toolset') in _AT_THE_CALLER
    return Tool(name, entry.get('input_schema') or {}, 'as a function' if is_function else 'at the provider')


def _without_withheld(message: Json) -> Json | None:
    """A message less the thinking that the caller got with no signature, which the provider would refuse."""
    if message.get('role') != 'assistant' or not isinstance(blocks := message.get('content'), list):
        return message
    kept = [block for block in blocks if block.get(SIGNATURES.get(block.get('type'))) != WITHHELD]
    return message if len(kept) == len(blocks) else {**message, 'content': kept} if kept else None


def _has_results(message: Json) -> bool:
    return isinstance(message['content'], list) and any(b.get('type') == 'tool_result' for b in message['content'])


def _has_only_results(message: Json) -> bool:
    return _has_results(message) and all(block.get('type') == 'tool_result' for block in message['content'])
