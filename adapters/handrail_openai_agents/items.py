"""Reading and rewriting conversation items, which are in the Responses format under every model."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from agents.models.fake_id import FAKE_RESPONSES_ID
from pydantic import BaseModel

from handrail import HistoryItem, ModelText, Policy, ToolCallInfo, ToolResultInfo, UserText
from handrail.values import PartFormat, TextRuns

Item: TypeAlias = dict[str, Any]

_TEXT_KEYS = {'input_text': 'text', 'output_text': 'text', 'text': 'text', 'refusal': 'refusal'}
_HOSTED_CALLS = frozenset(
    ['web_search_call', 'file_search_call', 'code_interpreter_call', 'image_generation_call', 'mcp_call']
)
_OTHER_NAMES = {'mcp_call': 'hosted_mcp', 'computer_call': 'computer_use_preview'}


def _text_of(part: Any) -> str | None:
    text = part.get(_TEXT_KEYS.get(part.get('type', 'text'))) if isinstance(part, dict) else part
    return text if isinstance(text, str) else None


def _with_text(part: Any, text: str) -> Any:
    if isinstance(part, str):
        return text
    echoes: Item = {key: [] for key in ('annotations', 'logprobs') if key in part}  # They quote the old text.
    return {**part, **echoes, _TEXT_KEYS[part.get('type', 'text')]: text}


_PARTS = PartFormat(_text_of, _with_text)


def as_item(item: Any) -> Item:
    if isinstance(item, dict):
        return item
    return item.model_dump(exclude_unset=True, warnings=False) if isinstance(item, BaseModel) else dict(item)


def as_items(given: Any) -> list[Item]:
    """A run's input as a list of plain items. One-shot content is read once here, for the guards and the SDK alike."""
    if isinstance(given, str):
        return [{'role': 'user', 'content': given}]
    items = [as_item(item) for item in given]
    for position, item in enumerate(items):
        content = item.get(key := _content_key(item))
        if type(content) is not str and isinstance(content, Iterable) and not isinstance(content, str | Mapping):
            items[position] = {**item, key: [as_item(p) if isinstance(p, BaseModel) else p for p in content]}
    return items


def _kind(item: Item) -> str:
    return item.get('type') or ''


def is_prompt(item: Item) -> bool:
    return item.get('role') == 'user'


def is_result(item: Item) -> bool:
    return _kind(item).endswith('_call_output')


def after_last_reply(items: Sequence[Item]) -> int:
    """The position of the first item since the model last spoke."""
    position = len(items)
    while position and not _is_from_model(items[position - 1]):
        position -= 1
    return position


def start_of_news(items: Sequence[Item]) -> int:
    """`after_last_reply`, except that messages which begin the answer for the model are not its reply."""
    end = len(items)
    while end and items[end - 1].get('role') == 'assistant':
        end -= 1
    return after_last_reply(items[:end])


def _is_from_model(item: Item) -> bool:
    return item.get('role') == 'assistant' or _kind(item).endswith('_call')


def _content_key(item: Item) -> str:
    return 'content' if 'role' in item else 'output'


def texts_of(item: Item) -> list[str]:
    """The texts of a message or a result, adjacent parts joined. Attachments alone give one empty text."""
    content = item.get(_content_key(item))
    if isinstance(content, str):
        return [content]
    return (TextRuns(content, _PARTS).texts if isinstance(content, list) else None) or ['']


def with_texts(item: Item, texts: Sequence[str]) -> Item:
    """A copy with one new text for each of `texts_of(item)`, or `item` itself if none differs."""
    if texts == texts_of(item):
        return item
    content = item.get(key := _content_key(item))
    if not isinstance(content, list):
        return {**item, key: texts[0]}
    if (runs := TextRuns(content, _PARTS)).texts:
        return {**item, key: runs.rebuild(texts)}
    return {**item, key: [{'type': 'input_text', 'text': texts[0]}, *content]}


def reasoning_of(item: Item) -> list[str]:
    return [part['text'] for field in ('summary', 'content') for part in item.get(field) or ()]


def with_reasoning(item: Item, texts: Sequence[str]) -> Item:
    """A copy with one new text for each of `reasoning_of(item)`."""
    new = iter(texts)
    fields = {f: [{**part, 'text': next(new)} for part in item[f]] for f in ('summary', 'content') if item.get(f)}
    return {**item, **fields, **unsigned(item)}


def unsigned(reasoning: Item) -> Item:
    """The fields to change with a reasoning item's text, so that its provider still accepts it.

    Some providers sign the text itself. OpenAI's signature covers a hidden original, and stays valid.
    """
    provider_data = reasoning.get('provider_data') or {}
    is_converted = reasoning.get('id') == FAKE_RESPONSES_ID
    if not ('thinking_blocks' in provider_data or (is_converted and reasoning.get('encrypted_content'))):
        return {}
    kept = {key: value for key, value in provider_data.items() if key != 'thinking_blocks'}
    return {'content': None, 'encrypted_content': None, 'provider_data': kept}


def policy_name(policy: Policy, name: str, namespace: str | None) -> str:
    """What the policy calls a tool. One in a namespace goes by its bare name, unless the policy spells it out."""
    qualified = f'{namespace}.{name}'
    return qualified if namespace and qualified in policy.mentioned else name


class Translator:
    """Turns the items of one conversation, in order, into the core's history items."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._calls: dict[str, ToolCallInfo] = {}

    def __call__(self, item: Item) -> list[HistoryItem]:
        """A message or a result gives one history item for each of its texts."""
        role, kind = item.get('role'), _kind(item)
        if role is not None:
            text_type = {'user': UserText, 'assistant': ModelText}.get(role)
            return [text_type(text) for text in texts_of(item)] if text_type else []  # type: ignore[misc]
        if is_result(item):
            return [self.result(item.get('call_id', ''), text) for text in texts_of(item)]
        if not kind.endswith('_call'):
            return []
        name, *others = self._names(item, kind)
        call = ToolCallInfo(name, _arguments(item), item.get('call_id') or item.get('id', ''))
        self._calls[call.tool_call_id] = call
        if kind not in _HOSTED_CALLS:
            return [call]
        # The provider ran it, so its result is in the conversation with no item of its own.
        output = item.get('output') or ''
        return [call, *(ToolResultInfo(each, call.args, call.tool_call_id, result=output) for each in (name, *others))]

    def _names(self, call: Item, kind: str) -> list[str]:
        """Those of a called tool's names that the policy uses, or else its usual one."""
        name = policy_name(self._policy, call.get('name') or kind.removesuffix('_call'), call.get('namespace'))
        if kind not in _OTHER_NAMES:
            return [name]
        names = (name, call.get('server_label'), _OTHER_NAMES[kind])
        return [each for each in names if each in self._policy.mentioned] or [name]

    def result(self, call_id: str, result: Any, name: str = '') -> ToolResultInfo:
        call = self._calls.get(call_id) or ToolCallInfo(name)
        return ToolResultInfo(call.name, call.args, call_id, result=result)


def _arguments(call: Item) -> dict[str, Any]:
    try:
        arguments = json.loads(call.get('arguments') or '{}')
    except (TypeError, ValueError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


class Transcript:
    """A run's conversation for `ctx.history`. Each item is translated once, and only if a guard asks.

    It is kept apart from the model's input, which handoff filters and server-held history cut short.
    """

    def __init__(self, policy: Policy, before: Sequence[HistoryItem] = ()) -> None:
        self._translate = Translator(policy)
        self._history = tuple(before)
        self._unread: list[Any] = []

    def add(self, items: Iterable[Any]) -> None:
        self._unread += items

    def add_result(self, call_id: str, result: Any, name: str) -> None:
        self._unread.append(ToolResultInfo(name, {}, call_id, result=result))

    def __call__(self) -> tuple[HistoryItem, ...]:
        unread, self._unread = self._unread, []
        self._history += tuple(entry for item in unread for entry in self._read(item))
        return self._history

    def _read(self, item: Any) -> list[HistoryItem]:
        if isinstance(item, ToolResultInfo):
            return [self._translate.result(item.tool_call_id, item.result, item.name)]
        return self._translate(as_item(item))
