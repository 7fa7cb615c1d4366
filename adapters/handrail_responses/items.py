"""Reads conversation items as parts, and writes edits back. A part's address is its item's position and a key."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, TypeAlias, cast

from pydantic import BaseModel

from handrail.adapter import DROP, Edits, Kind, Part, PartFormat, TextRuns, citation_text, with_text_files

Item: TypeAlias = dict[str, Any]

NO_ID: Final = '__fake_id__'
"""The id of an item that was converted from another API's format."""
CUSTOM_CALL: Final = 'custom_tool_call'
"""A call with free text for its input, which guards get as the argument `input`."""
RETRIES: Final = 'handrail_retries'
NOT_RUN: Final = 'handrail_not_run'
"""In `provider_data` of a model's item, the ids of calls just before it that never ran. Their results do not say."""
READ: Final = 'handrail_read'
"""There too, the watched tools that an agent read while it ran as one of those calls."""
_TEXT_KEYS: Final = {'input_text': 'text', 'output_text': 'text', 'text': 'text', 'refusal': 'refusal'}
_HOSTED: Final = ('web_search_call', 'file_search_call', 'code_interpreter_call', 'image_generation_call', 'mcp_call')
_WHOLE: Final = (str, type(None), Mapping)
"""Content that is no series of parts."""
_OTHER_NAMES: Final = {'mcp_call': 'hosted_mcp', 'computer_call': 'computer_use_preview'}


def as_item(item: Any) -> Item:
    is_model = not isinstance(item, dict) and isinstance(item, BaseModel)
    return item.model_dump(exclude_unset=True, warnings=False) if is_model else dict(item)


def as_items(given: Any) -> list[Item]:
    """A request's input as a list of plain items. Content that is an iterator is read once, here."""
    if isinstance(given, str):
        return [{'role': 'user', 'content': given}]
    items = [as_item(item) for item in given]
    for item in items:
        content = item.get(key := _content_key(item))
        if not isinstance(content, _WHOLE) and isinstance(content, Iterable):
            item[key] = [as_item(part) if isinstance(part, BaseModel) else part for part in content]
    return items


def parts_of(items: Sequence[Item], names: Collection[str] = (), *, is_output: bool = False) -> list[Part]:
    """The readable parts of `items`. `names` are those that the policy uses for tools.

    Adjacent texts of a message are one part, except in a model's output, whose stream repeats each on its own.
    """
    parts: list[Part] = []
    for at, item in enumerate(items):
        if 'provider_data' in item:
            parts += [Part((at, f'retry {index}'), 'feedback', text) for index, text in enumerate(retries_in(item))]
            notes = item['provider_data'] or {}
            _mark_not_run(parts, set(notes.get(NOT_RUN, ())))
            parts += [Part((at, f'read {name}'), 'hosted_result', '', name) for name in notes.get(READ, ())]
        parts += _read(at, item, names, is_output)
    return parts


def position_of(part: Part) -> int:
    """The position of the item that a part is in."""
    return cast(tuple[int, Any], part.ref)[0]


def edited(items: Sequence[Item], edits: Edits, replaced: Collection[Any] = ()) -> list[Item | None]:
    """Each item, its edited copy, or `None` if it is dropped. A `replaced` edit is all of its item's content."""
    if not edits:
        return list(items)
    by_item: defaultdict[int, Edits] = defaultdict(dict)
    for (position, key), value in edits.items():
        by_item[position][key] = value
    kept = [_edit(item, by_item[at]) if at in by_item else item for at, item in enumerate(items)]
    for position, key in replaced:
        kept[position] = {**items[position], _content_key(items[position]): edits[position, key]}
    return kept


def blank(item: Item) -> Item:
    """A message or a reasoning item without its text."""
    fields = [field for field in ('summary', 'content') if item.get(field)]
    return unsigned(item) | {field: [] for field in fields}


def tool_name(name: str, namespace: str | None, names: Collection[str]) -> str:
    """What a policy that uses `names` calls a tool. One in a namespace goes by its bare name, unless spelled out."""
    return qualified if namespace and (qualified := f'{namespace}.{name}') in names else name


def retries_in(item: Item) -> list[str]:
    """The retry instructions that the model was given before it wrote this item."""
    return [str(text) for text in (item.get('provider_data') or {}).get(RETRIES, ())]


def with_notes(output: list[Any], notes: Item) -> list[Any]:
    """A response's items, with `notes` in the first one's `provider_data`. Not in reasoning, which may be left out."""
    for position, item in enumerate(output):
        if item.type != 'reasoning':
            data = {**(getattr(item, 'provider_data', None) or {}), **notes}
            return [*output[:position], item.model_copy(update={'provider_data': data}), *output[position + 1 :]]
    return output


def with_retries(item: Item, instructions: list[str]) -> Item:
    data = {key: value for key, value in item['provider_data'].items() if key != RETRIES}
    data |= {RETRIES: instructions} if instructions else {}
    return {key: value for key, value in item.items() if key != 'provider_data'} | (
        {'provider_data': data} if data else {}
    )


def with_text(part: Any, text: str) -> Any:
    """A content part with other text, and without the annotations, logprobs and parsed form that quote the old."""
    if isinstance(part, str):
        return text
    echoes: Item = {key: [] for key in ('annotations', 'logprobs') if part.get(key)}
    part = {key: value for key, value in part.items() if key != 'parsed'}
    return {**part, **echoes, _TEXT_KEYS.get(part.get('type'), 'text'): text}


def _mark_not_run(parts: list[Part], call_ids: set[str]) -> None:
    """Mark the latest result of each call. Some models use an id again."""
    for index in reversed(range(len(parts))):
        if not call_ids:
            return
        if parts[index].kind == 'result' and parts[index].call_id in call_ids:
            call_ids.remove(parts[index].call_id)
            parts[index] = parts[index]._replace(has_run=False)


def _read(at: int, item: Item, names: Collection[str], is_output: bool) -> Iterable[Part]:
    item_type, role = item.get('type') or '', item.get('role')
    if item_type == 'reasoning':
        texts: list[tuple[Any, str]] = [(key, part['text']) for key, part in _content(item)]
        return [Part((at, key), 'reasoning', text, signature=_signature(item)) for key, text in texts or [(0, '')]]
    if role == 'user':
        return _texts(at, item, 'user')
    if role == 'assistant':
        return _texts(at, item, 'text') if isinstance(item.get('content'), str) else _said(at, item, is_output)
    call_id = item.get('call_id') or item.get('id') or ''
    if item_type.endswith('_call_output'):
        return _texts(at, item, 'result', call_id)
    return _call(at, item, call_id, names) if item_type.endswith('_call') else ()


def _said(at: int, item: Item, is_output: bool) -> Iterator[Part]:
    """The texts and citations of a message that the model wrote in parts."""
    if not is_output:
        yield from _texts(at, item, 'text')
    for key, part in _content(item):
        if is_output and (text := _text_of(part)) is not None:
            yield Part((at, key), 'refusal' if part['type'] == 'refusal' else 'text', text)
        for index, annotation in enumerate(part.get('annotations') or ()):
            yield Part((at, (*key, index)), 'citation', citation_text(as_item(annotation)))


def _call(at: int, item: Item, call_id: str, names: Collection[str]) -> Iterator[Part]:
    name = tool_name(item.get('name') or item['type'].removesuffix('_call'), item.get('namespace'), names)
    spellings: list[Any] = [name, item.get('server_label'), _OTHER_NAMES.get(item['type'])]
    known = [each for each in spellings if each in names] or [name]
    arguments = {'input': item.get('input')} if item['type'] == CUSTOM_CALL else item.get('arguments') or '{}'
    yield Part((at, 'call'), 'call', arguments, known[0], call_id)
    if item['type'] in _HOSTED:  # Its result has no item of its own.
        yield from (Part((at, each), 'hosted_result', item.get('output') or '', each, call_id) for each in known)


def _texts(at: int, item: Item, kind: Kind, call_id: str = '') -> list[Part]:
    """The texts of a message or a result, adjacent parts joined. Attachments alone give one empty text."""
    if isinstance(content := item.get(_content_key(item)), str):
        return [Part((at, 0), kind, content, '', call_id)]
    texts = TextRuns(content, _PARTS).texts if isinstance(content, list) else []
    return [Part((at, index), kind, text, '', call_id) for index, text in enumerate(texts or [''])]


def _content(item: Item) -> list[tuple[tuple[str, int], Item]]:
    """The content parts of the model's message or reasoning, each with its key."""
    fields = [field for field in ('summary', 'content') if isinstance(item.get(field), list)]
    return [((field, at), part) for field in fields for at, part in enumerate(item[field]) if isinstance(part, dict)]


def _edit(item: Item, edits: Edits) -> Item | None:
    if edits.get('call') is DROP or (_signature(item) is not None and DROP in edits.values()):
        return None
    item = unsigned(item)
    if 'call' in edits:
        item.pop('parsed_arguments', None)
        item |= edits['call'] if item['type'] == CUSTOM_CALL else {'arguments': edits['call']}
    if instructions := retries_in(item):
        item = with_retries(item, [edits.get(f'retry {index}', text) for index, text in enumerate(instructions)])
    fields: defaultdict[str, list[Item]] = defaultdict(list)
    for key, part in _content(item) if any(isinstance(key, tuple) for key in edits) else ():
        kept = fields[key[0]]
        if notes := part.get('annotations'):
            part = {**part, 'annotations': [note for index, note in enumerate(notes) if (*key, index) not in edits]}
        if edits.get(key) is not DROP:
            kept.append(with_text(part, edits[key]) if key in edits else part)
    item |= fields
    if any(isinstance(key, int) for key in edits):
        item[_content_key(item)] = _with_texts(item, edits)
    return None if item.get('role') == 'assistant' and item['content'] == [] else item


def _with_texts(item: Item, edits: Edits) -> Any:
    """The content of a message or a result, after the edits to what `_texts` read."""
    if not isinstance(content := item.get(_content_key(item)), list):
        return str(edits[0])
    runs = TextRuns(content, _PARTS)
    texts = [str(edits.get(index, text)) for index, text in enumerate(runs.texts)]
    return runs.rebuild(texts) if texts else [{'type': 'input_text', 'text': str(edits[0])}, *content]


def _signature(item: Item) -> str | None:
    """Set if the provider signed this reasoning's text. OpenAI's `encrypted_content` covers a hidden original."""
    signature: str = item.get('encrypted_content') or ''
    is_signed = 'thinking_blocks' in (item.get('provider_data') or {}) or (signature and item.get('id') == NO_ID)
    return signature if is_signed and item.get('type') == 'reasoning' else None


def unsigned(item: Item) -> Item:
    """A copy of the item, less any signature and the blocks that it covers."""
    if _signature(item) is None:
        return dict(item)
    data = {key: value for key, value in (item.get('provider_data') or {}).items() if key != 'thinking_blocks'}
    return {**item, 'encrypted_content': None, 'provider_data': data}


def _content_key(item: Item) -> str:
    return 'content' if 'role' in item else 'output'


def _text_of(part: Any) -> str | None:
    text = part.get(_TEXT_KEYS.get(part.get('type', 'text'))) if isinstance(part, dict) else part
    return text if isinstance(text, str) else None


_PARTS: Final = with_text_files(PartFormat(_text_of, with_text))
