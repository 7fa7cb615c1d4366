"""What guards read of a list of content blocks. Attachments other than text files pass unread, and keep their place."""

from typing import Any, Final

from langchain_core.messages import is_data_content_block
from langchain_core.tools.base import TOOL_MESSAGE_BLOCK_TYPES
from langgraph.prebuilt.tool_node import msg_content_output

from handrail.adapter import PartFormat, TextRuns, with_text_files

_TEXT_KEYS: Final = {'text': 'text', 'input_text': 'text', 'tool_result': 'content'}
_BLOCK_TYPES: Final = (*TOOL_MESSAGE_BLOCK_TYPES, 'text-plain')
_KEYS_OF_PLAIN_TEXT: Final = frozenset(['type', 'text', 'id', 'index', 'cache_control'])


def _text_of(block: Any) -> str | None:
    text = block.get(_TEXT_KEYS.get(block.get('type', ''), '')) if isinstance(block, dict) else block
    return text if isinstance(text, str) else None


def _with_text(block: Any, text: str) -> Any:
    return text if isinstance(block, str) else {**block, _TEXT_KEYS[block['type']]: text}


TEXT_BLOCKS: Final = with_text_files(
    PartFormat(_text_of, _with_text, lambda block: isinstance(block, dict) and 'cachePoint' in block)
)


def readable(result: Any) -> Any:
    """A tool's result as guards get it. Text blocks become a string, or a list of those that attachments separate."""
    if not _is_blocks(result):
        return result
    if not _is_text_and_attachments(result):
        return [_as_text_block(block) for block in result if not _is_attachment(block)]
    texts = TextRuns(result, TEXT_BLOCKS).texts
    return texts if len(texts) > 1 else ''.join(texts)


def with_readable(result: Any, value: Any) -> Any:
    """A message's content, with `value` in place of what `readable` gave for `result`."""
    if not _is_blocks(result):
        return msg_content_output(value)
    runs, texts = TextRuns(result, TEXT_BLOCKS), value if isinstance(value, list) else [value]
    if _is_text_and_attachments(result) and [type(text) for text in texts] == [str] * len(runs.texts):
        return runs.rebuild(texts)
    blocks = value if _is_blocks(value) else [{'type': 'text', 'text': msg_content_output(value)}]
    return [*blocks, *filter(_is_attachment, result)]


def _as_text_block(block: Any) -> Any:
    return {'type': 'text', 'text': TEXT_BLOCKS.text_of(block)} if TEXT_BLOCKS.is_file(block) else block


def _is_blocks(value: Any) -> bool:
    if not isinstance(value, list) or all(isinstance(each, str) for each in value):
        return False
    return all(isinstance(each, str) or (isinstance(each, dict) and each.get('type') in _BLOCK_TYPES) for each in value)


def _is_text_and_attachments(blocks: list[Any]) -> bool:
    return all(
        isinstance(block, str)
        or _is_attachment(block)
        or TEXT_BLOCKS.is_file(block)
        or (block['type'] == 'text' and block.keys() <= _KEYS_OF_PLAIN_TEXT)
        for block in blocks
    )


def _is_attachment(block: Any) -> bool:
    if not isinstance(block, dict) or block['type'] not in ('image', 'image_url', 'file', 'document'):
        return False
    if TEXT_BLOCKS.is_file(block):
        return False
    return is_data_content_block(block) or isinstance(block.get('source', block.get(block['type'])), dict)
