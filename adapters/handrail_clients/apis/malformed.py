"""Refuses a conversation with text where no codec would look for it. The clients send whatever they are given."""

from typing import Any, Final

from handrail import PolicyError

_ROLES: Final = ('user', 'assistant', 'system', 'developer', 'tool', 'function')
_RESULT_ITEMS: Final = ('function_call_output', 'custom_tool_call_output')
_TEXT_BLOCKS: Final = ('text', 'input_text', 'output_text')
_RESULT_BLOCKS: Final = (
    *_TEXT_BLOCKS,
    *('image', 'image_url', 'input_image', 'file', 'input_file', 'input_audio'),
    *('document', 'search_result', 'tool_reference', 'browser_state'),
)
"""Listed, since a tool's own rows may have a `type` too."""


def refuse_unreadable(items: list[Any]) -> None:
    """Raise `PolicyError` for the first message or item that has no shape of the three formats."""
    for number, item in enumerate(items):
        if problem := _problem(item):
            raise PolicyError(f'A protected client cannot read item {number} of the conversation. {problem}.')


def _problem(item: Any) -> str | None:
    if not isinstance(item, dict):
        return "Give a list of messages, such as [{'role': 'user', 'content': text}]"
    if item.get('type') in _RESULT_ITEMS:
        return _in_content(item.get('output'), is_result=True)
    if 'role' not in item and (item.get('type', 'message') != 'message' or 'content' not in item):
        return None
    if item.get('role') not in _ROLES:
        return f'Its `role` must be one of: {", ".join(_ROLES)}'
    return _in_content(item.get('content'), is_result=item['role'] in ('tool', 'function'))


def _in_content(content: Any, *, is_result: bool) -> str | None:
    if content is None or isinstance(content, str):
        return None
    for block in content if isinstance(content, list) else [{}]:
        if isinstance(block, str):
            continue
        block = block if isinstance(block, dict) else {}
        kind = block.get('type')
        is_known = kind in _RESULT_BLOCKS if is_result else isinstance(kind, str)
        if not is_known or (kind in _TEXT_BLOCKS and not isinstance(block.get('text'), str)):
            return 'Its content must be a string or a list of content blocks. Pass other data through json.dumps'
        if kind == 'tool_result' and (problem := _in_content(block.get('content'), is_result=True)):
            return problem
    return None
