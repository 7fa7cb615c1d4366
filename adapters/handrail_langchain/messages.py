"""Lists the readable parts of LangChain's messages, and applies edits to copies of them.

A part's address is its message's position, and then the keys that lead to it within the message.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Final, TypeAlias, TypeVar

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)

from handrail.adapter import BLOCKED_ANSWER, DROP, Edits, Kind, Moved, Part, TextRuns, citation_text, decode
from handrail_langchain.content_blocks import TEXT_BLOCKS, readable, with_readable

Path: TypeAlias = tuple[Any, ...]
M = TypeVar('M', bound=BaseMessage)

NOTE: Final = 'handrail'
"""The key of what Handrail notes in a result's `response_metadata`, or in an interrupt."""
COPIES_OF_TEXT: Final = {'additional_kwargs': 'parsed', 'response_metadata': 'logprobs'}
"""What spells out a reply's text a second time, and so must go when that changes."""
CITATION_KEYS: Final = ('annotations', 'citations')
"""Where a text block lists its citations."""
_NO_REPLY: Final = AIMessage(content='')
_REASONING_KEYS: Final = ('thinking', 'reasoning', 'text')
_CALL_BLOCKS: Final = {'tool_use': 'input', 'tool_call': 'args', 'function_call': 'arguments'}


def feedback(instruction: str) -> HumanMessage:
    """A guard's retry instruction, marked so that nothing takes it for the user's."""
    return HumanMessage(instruction, additional_kwargs={'lc_source': NOTE})


def source_of(message: object) -> str | None:
    """Who wrote a user message, if it was not the user."""
    return message.additional_kwargs.get('lc_source') if isinstance(message, HumanMessage) else None


def last_reply(messages: Sequence[BaseMessage]) -> AIMessage | None:
    return next((each for each in reversed(messages) if isinstance(each, AIMessage)), None)


def part_of_call(call: ToolCall) -> Part:
    return Part(None, 'call', call['args'], call['name'], call['id'] or '')


def parts_of(messages: Sequence[BaseMessage], output_tools: Collection[str] = ()) -> list[Part]:
    """The parts of a conversation. A call of one of `output_tools` is a structured answer."""
    parts: list[Part] = []
    reply = _NO_REPLY
    for position, message in enumerate(messages):
        if type(message) is HumanMessage and type(message.content) is str and not message.additional_kwargs:
            parts.append(Part((position, 0), 'user', message.content))
        elif isinstance(message, AIMessage):
            parts += parts_of_reply(reply := message, output_tools, position=position)
        elif isinstance(message, ToolMessage):
            parts += _parts_of_result(message, reply, output_tools, position)
        elif isinstance(message, SystemMessage | RemoveMessage):
            continue
        elif not (isinstance(message, ChatMessage) and message.role in ('system', 'developer')):
            kind: Kind = 'feedback' if source_of(message) else 'user'
            texts = (
                [message.content] if isinstance(message.content, str) else TextRuns(message.content, TEXT_BLOCKS).texts
            )
            parts += [Part((position, number), kind, text) for number, text in enumerate(texts or [''])]
    return parts


def _parts_of_result(
    message: ToolMessage, reply: AIMessage, output_tools: Collection[str], position: int
) -> list[Part]:
    call_id, note = message.tool_call_id, message.response_metadata.get(NOTE, {})
    tool = next((call['name'] for call in reply.tool_calls if call['id'] == call_id), '')
    result = Part((position, 'content'), 'result', readable(message.content), tool, call_id)
    if tool in output_tools:  # LangChain's receipt for a structured answer repeats it.
        return [Part(result.ref, 'summary', message.text)]
    if note.get('not_run') or any(call['id'] == call_id for call in reply.invalid_tool_calls):
        result = result._replace(has_run=False)
    # Before the result, or they would pass for the model's having spoken since.
    return [result, *(Part((position, name), 'hosted_result', '', name) for name in note.get('read', ()))][::-1]


def parts_of_reply(
    message: AIMessage, output_tools: Collection[str] = (), *, position: int = 0, may_answer: bool = True
) -> list[Part]:
    """The parts of one model message. Its text is the answer if `may_answer` and it calls no tool."""
    prose: Kind = 'answer' if may_answer and not message.tool_calls else 'text'
    if _is_plain_text(message):  # As most of a long conversation is.
        return [Part((position, 'content'), prose, message.content)]
    parts = [
        Part((position, *path), prose if kind == 'text' else kind, value, tool, signature=signature)
        for path, kind, value, signature, tool in _readable_in(message)
    ]
    if prose == 'answer' and not any(part.kind in ('answer', 'refusal') for part in parts):
        parts.append(Part((position, 'content', *([] if message.content == '' else [len(message.content)])), prose, ''))
    for number, call in enumerate(message.tool_calls):
        ref, name, call_id = (position, 'tool_calls', number), call['name'], call['id'] or ''
        if name in output_tools:
            parts.append(Part(ref, 'answer', _as_written(call, message), name, call_id))
        else:
            parts.append(Part(ref, 'call', call['args'], name, call_id))
    for number, cut in enumerate(message.invalid_tool_calls):
        name, ref = cut['name'] or '', (position, 'invalid_tool_calls', number)
        parts.append(Part(ref, 'answer' if name in output_tools else 'call', cut['args'] or '', name, cut['id'] or ''))
    return parts


def _is_plain_text(message: AIMessage) -> bool:
    has_more = message.tool_calls or message.invalid_tool_calls or message.response_metadata.get('stop_details')
    has_more = has_more or any(message.additional_kwargs.values())
    return type(message.content) is str and message.content != '' and not has_more


def _as_written(call: ToolCall, message: AIMessage) -> str:
    """A call's arguments as JSON. Where the message keeps the model's own text, that may say more than they do."""
    blocks = [each for each in message.content if isinstance(each, dict) and each.get('call_id') == call['id']]
    return (blocks and blocks[0].get('arguments')) or json.dumps(call['args'], ensure_ascii=False)


_Found: TypeAlias = Iterator[tuple[Path, Kind, Any, str | None, str]]
"""Where each part is, its kind, its value, its signature and its tool."""


def _readable_in(message: AIMessage) -> _Found:
    if extras := message.additional_kwargs:
        for key in ('reasoning_content', 'reasoning'):
            yield from _reasoning_in(extras.get(key), ('additional_kwargs', key))
        if refusal := extras.get('refusal'):
            yield ('additional_kwargs', 'refusal'), 'refusal', refusal, None, ''
        if transcript := (extras.get('audio') or {}).get('transcript'):
            yield ('additional_kwargs', 'audio', 'transcript'), 'text', transcript, None, ''
    if isinstance(message.content, list):
        for number, block in enumerate(message.content):
            yield from _in_block(block, ('content', number))
    elif message.content:
        yield ('content',), 'text', message.content, None, ''
    if refusal := (message.response_metadata.get('stop_details') or {}).get('explanation'):
        yield ('response_metadata', 'stop_details', 'explanation'), 'refusal', refusal, None, ''


def _in_block(block: str | dict[str, Any], path: Path) -> _Found:
    if isinstance(block, str):
        if block:
            yield path, 'text', block, None, ''
        return
    match kind := str(block.get('type')):
        case 'text' | 'output_text':
            if block.get('text'):
                yield (*path, 'text'), 'text', block['text'], None, ''
            for key in CITATION_KEYS:
                for number, cited in enumerate(block.get(key) or ()):
                    yield (*path, key, number), 'citation', citation_text(cited), None, ''
        case 'thinking' | 'reasoning' | 'reasoning_content':
            yield from _reasoning_in(block, path)
        case 'redacted_thinking':
            yield (*path, 'data'), 'reasoning', '', block.get('data') or kind, ''
        case 'compaction' if isinstance(block.get('content'), str):
            yield (*path, 'content'), 'summary', block['content'], kind, ''
        case 'refusal' if block.get('refusal'):
            yield (*path, 'refusal'), 'refusal', block['refusal'], None, ''
        case 'non_standard':
            yield from _in_block(block['value'], (*path, 'value'))
        case _ if kind.endswith(('_tool_result', '_call')) and not kind.endswith(('tool_call', 'function_call')):
            tool = block.get('name') or kind.removesuffix('_tool_result').removesuffix('_call')
            yield path, 'hosted_result', block, None, tool


def _reasoning_in(held: Any, path: Path, signature: str | None = None) -> _Found:
    """Providers keep reasoning in a string, under one of a few keys, or in a list of summaries."""
    if isinstance(held, str) and (held or signature):
        yield path, 'reasoning', held, signature, ''
    elif isinstance(held, dict):
        signature = held.get('signature') or (held.get('extras') or {}).get('signature')
        for key in (*_REASONING_KEYS, 'reasoning_content'):
            yield from _reasoning_in(held.get(key), (*path, key), signature)
        for number, summary in enumerate(held.get('summary') or ()):
            yield from _reasoning_in(summary, (*path, 'summary', number))


def edited(messages: Sequence[BaseMessage], edits: Edits, refused: Collection[Any] = ()) -> list[BaseMessage]:
    """The messages with the edits. The edit of a `refused` part replaces all its message's content."""
    by_message: defaultdict[int, dict[Path, Any]] = defaultdict(dict)
    for (position, *path), value in edits.items():
        by_message[position][tuple(path)] = value
    result = list(messages)
    for position, changes in by_message.items():
        message = messages[position]
        if isinstance(message, AIMessage):
            result[position] = edited_reply(message, changes)
        elif whole := [value for path, value in changes.items() if (position, *path) in refused]:
            emptied = {'artifact': None} if isinstance(message, ToolMessage) else {}
            result[position] = message.model_copy(update={'content': whole[0], **emptied})
        else:
            result[position] = message.model_copy(update={'content': _edited_content(message, changes)})
    return result


def _edited_content(message: BaseMessage, changes: Mapping[Path, Any]) -> Any:
    if isinstance(message, ToolMessage):
        return with_readable(message.content, changes['content',])
    if isinstance(message.content, str):
        return changes[0,]
    runs = TextRuns(message.content, TEXT_BLOCKS)
    if not runs.texts:
        return [{'type': 'text', 'text': changes[0,]}, *message.content]
    return runs.rebuild([changes.get((number,), text) for number, text in enumerate(runs.texts)])


def edited_reply(message: AIMessage, changes: Mapping[Path, Any]) -> AIMessage:
    """A model message with edits, by path. Dropping never leaves it empty, which providers refuse."""
    message = message.model_copy(update=without_copies(message))
    for path, value in changes.items():
        if path[0].endswith('tool_calls'):
            _edit_call(message, path[0], path[1], value)
    message = with_values(message, {path: value for path, value in changes.items() if not path[0].endswith('calls')})
    is_empty = not (message.content or message.tool_calls or message.invalid_tool_calls)
    if is_empty and all(value is DROP for value in changes.values()):
        message.content = BLOCKED_ANSWER
    return message


def without_copies(message: AIMessage) -> dict[str, Any]:
    """The two fields of `COPIES_OF_TEXT`, less those keys."""
    return {
        field: {key: value for key, value in getattr(message, field).items() if key != copy}
        for field, copy in COPIES_OF_TEXT.items()
    }


def with_values(message: M, changes: Mapping[Path, Any]) -> M:
    """A copy with a new value at each path. `DROP` takes out the block or the entry that holds the value."""
    fields: dict[str, Any] = {}
    # From the end, so that what is taken out moves nothing that has yet to be edited.
    for path, value in sorted(changes.items(), key=lambda change: [(str(type(k)), k) for k in change[0]], reverse=True):
        new = _put(fields.get(path[0], getattr(message, path[0])), path[1:], value, is_listed=False)
        fields[path[0]] = '' if new is DROP else new
    return message.model_copy(update=fields)


def _put(holder: Any, path: Path, value: Any, *, is_listed: bool) -> Any:
    """A copy of `holder` with `value` at `path`. `is_listed` says that a list holds it, so `DROP` takes all of it."""
    if not path:
        return value
    key, is_list = path[0], isinstance(holder, list)
    if is_list and key == len(holder):
        return holder if value is DROP else [*holder, {'type': 'text', 'text': value}]
    new = _put(holder[key], path[1:], value, is_listed=is_listed or is_list)
    if is_list:
        return [*holder[:key], *([] if new is DROP else [new]), *holder[key + 1 :]]
    if new is not DROP:
        return {**holder, key: new}
    return DROP if is_listed else {name: kept for name, kept in holder.items() if name != key}


def _edit_call(message: AIMessage, field: str, number: int, value: Any) -> None:
    """Rewrite a call's arguments wherever a copy of a message repeats them."""
    calls = list(getattr(message, field))
    name, value = (value.tool, value.text) if isinstance(value, Moved) else (calls[number]['name'], value)
    arguments = {} if value is DROP else decode(value) or {}
    written = value if isinstance(value, str) else json.dumps(arguments, ensure_ascii=False)
    is_cut = field == 'invalid_tool_calls'
    calls[number] = {
        **calls[number],
        'name': name,
        **({'args': written, 'error': None} if is_cut else {'args': arguments}),
    }
    setattr(message, field, calls)
    message.additional_kwargs.pop('tool_calls', None)

    def rewritten(block: Any) -> Any:
        key = _CALL_BLOCKS.get(block.get('type')) if isinstance(block, dict) else None  # type: ignore[arg-type]
        if key is None or block.get('call_id', block.get('id')) != calls[number]['id']:
            return block
        kept = {each: held for each, held in block.items() if each != 'partial_json'}
        return {**kept, 'name': name, key: written if key == 'arguments' else arguments}

    if isinstance(message.content, list):
        message.content = list(map(rewritten, message.content))
