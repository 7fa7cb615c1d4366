"""Reads the blocks of a message in Anthropic's format as parts, and writes edits back.

Within a message, a part's key is the path to the content that holds it, and then `'text'` and the text's number, or
the index of a block and one of its fields.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Final

from handrail.adapter import DROP, Edits, Kind, Part, citation_text
from handrail_clients.apis.base import Json
from handrail_clients.apis.text_blocks import texts_in, with_texts

SIGNATURES: Final[dict[Any, str]] = {'thinking': 'signature', 'redacted_thinking': 'data'}
"""By type of block, the field that ties it to all that came before."""
WITHHELD: Final = 'withheld-by-handrail'
"""In place of a signature that holds only for a history which the caller does not have."""

_CALLS: Final = ('tool_use', 'server_tool_use', 'mcp_tool_use')
_SUPPLIED_TEXTS: Final = {
    'search_result': (('title',), ('source',), ('content',)),
    'document': (('title',), ('context',), ('source', 'content')),
}
"""Where blocks that the caller supplies have text."""


def read(at: int, message: Json, names: Collection[str]) -> Iterator[Part]:
    """The parts of the message at position `at`."""
    content = message.get('content')
    if message.get('role') == 'assistant':
        return _said(at, content if isinstance(content, list) else [{'type': 'text', 'text': content or ''}], names)
    return _supplied(at, content) if message.get('role') == 'user' else iter(())


def edit(message: Json, edits: Edits, refused: Sequence[Any] = ()) -> Json:
    """The message after `edits`. One that is `refused` stands for its whole result or prompt."""
    content = _edited(message['content'], {key: value for key, value in edits.items() if key not in refused})
    results = {key[0]: edits[key] for key in refused if _is_in_result(message, key)}
    if results:
        ids = {message['content'][index]['tool_use_id']: text for index, text in results.items()}
        content = [b | {'content': ids[b['tool_use_id']]} if b.get('tool_use_id') in ids else b for b in content]
    for key in refused:
        if not _is_in_result(message, key):
            kept = [block for block in content if block['type'] == 'tool_result'] if isinstance(content, list) else []
            content = [*kept, {'type': 'text', 'text': edits[key]}]
    return {**message, 'content': content or []}


def unsigned(block: Json) -> Json:
    return {**block, SIGNATURES[block['type']]: WITHHELD} if block['type'] in SIGNATURES else block


def _said(at: int, blocks: list[Json], names: Collection[str]) -> Iterator[Part]:
    texts = enumerate(texts_in(blocks))
    tools: dict[str, str] = {}
    for index, block in enumerate(blocks):
        kind = block.get('type', '')
        if kind == 'text' and not (index and blocks[index - 1].get('type') == 'text'):
            number, text = next(texts)
            yield Part((at, ('text', number)), 'text', text)
        elif kind in SIGNATURES:
            signature = block.get(SIGNATURES[kind]) or None
            if signature != WITHHELD:  # It is never sent.
                yield Part((at, (index, 'thinking')), 'reasoning', block.get('thinking', ''), signature=signature)
        elif kind == 'compaction':
            yield Part(
                (at, (index, 'content')), 'summary', block.get('content') or '', signature=block.get('signature')
            )
        elif kind in _CALLS:
            server = block.get('server_name', '')
            tools[block['id']] = tool = server if server in names and block['name'] not in names else block['name']
            yield Part((at, (index, 'input')), 'call', block.get('input'), tool, block['id'])
        elif kind.endswith('_tool_result'):
            call_id = block.get('tool_use_id', '')
            yield Part((at, (index, 'result')), 'hosted_result', block.get('content'), tools.get(call_id, ''), call_id)
        for number, citation in enumerate(block.get('citations') or ()):
            yield Part((at, (index, 'citations', number)), 'citation', citation_text(citation))


def _supplied(at: int, content: Any) -> Iterator[Part]:
    blocks = content if isinstance(content, list) else []
    results = [(index, block) for index, block in enumerate(blocks) if block.get('type') == 'tool_result']
    for index, block in results:
        yield from _parts(at, (index, 'content'), block.get('content'), 'result', block['tool_use_id'])
    if len(results) < len(blocks) or not blocks:
        yield from _parts(at, (), content, 'user')


def _parts(at: int, path: tuple[Any, ...], content: Any, kind: Kind, call_id: str = '') -> Iterator[Part]:
    """The texts of a prompt or a result. Attachments alone give one empty text."""
    for key, text in list(_texts(path, content)) or [((*path, 'text', 0), '')]:
        yield Part((at, key), kind, text, '', call_id)


def _texts(path: tuple[Any, ...], content: Any) -> Iterator[tuple[tuple[Any, ...], str]]:
    yield from (((*path, 'text', number), text) for number, text in enumerate(texts_in(content)))
    for index, block in enumerate(content if isinstance(content, list) else ()):
        for fields in _SUPPLIED_TEXTS.get(block.get('type'), ()):
            holder = block[fields[0]] if len(fields) > 1 else block
            yield from _texts((*path, index, *fields), holder.get(fields[-1]))


def _is_in_result(message: Json, key: tuple[Any, ...]) -> bool:
    return isinstance(key[0], int) and message['content'][key[0]].get('type') == 'tool_result'


def _edited(value: Any, edits: Edits) -> Any:
    """Any content, block or field after the edits whose keys are paths into it."""
    if () in edits:
        return edits[()]
    inner: dict[Any, Edits] = {}
    for (first, *rest), new in edits.items():
        inner.setdefault(first, {})[tuple(rest)] = new
    texts = {number: text for (number,), text in inner.pop('text', {}).items()}
    if isinstance(value, dict):
        value = value | {field: _edited(value.get(field), own) for field, own in inner.items()}
        return DROP if any(value[field] is DROP for field in inner) else value
    if not isinstance(value, list):
        return with_texts(value, texts)
    # What is dropped keeps its place until the texts are in, or those on its two sides would be counted as one.
    entries = [_edited(entry, inner[index]) if index in inner else entry for index, entry in enumerate(value)]
    return [entry for entry in with_texts(entries, texts) if entry is not DROP]
