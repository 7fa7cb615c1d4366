"""A request as it would have left the machine, with views that read alike under every API."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Api = Literal['chat', 'responses', 'messages']

THINKING = ('thinking', 'redacted_thinking')


@dataclass
class Request:
    api: Api
    raw: bytes
    chunks_sent: int = 0
    finished: bool = False
    """The whole reply was handed to the client."""
    abandoned: bool = False
    """The client cancelled the request or closed the stream early."""
    refused_for: list[str] = field(default_factory=list)
    """Why the Messages API answered 400, if it did."""
    body: dict[str, Any] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.body = json.loads(self.raw)

    def __contains__(self, text: str) -> bool:
        """Whether `text` is anywhere in the request, plain or JSON-escaped."""
        return any(form.encode() in self.raw for form in (text, json.dumps(text)[1:-1]))

    @property
    def model(self) -> str:
        return self.body['model']

    @property
    def streamed(self) -> bool:
        return bool(self.body.get('stream'))

    @cached_property
    def items(self) -> list[dict[str, Any]]:
        """The messages or input items."""
        items = self.body.get('messages') or self.body.get('input') or []
        return [{'role': 'user', 'content': items}] if isinstance(items, str) else items

    @cached_property
    def blocks(self) -> list[tuple[str, dict[str, Any]]]:
        """Each content block of a Messages request, with the role of its message."""
        if self.api != 'messages':
            return []
        return [(message['role'], block) for message in self.items for block in _as_blocks(message['content'])]

    def blocks_of(self, *types: str) -> list[dict[str, Any]]:
        return [block for _, block in self.blocks if block['type'] in types]

    @property
    def tool_names(self) -> list[str]:
        return [tool.get('function', tool).get('name') or tool['type'] for tool in self.body.get('tools', [])]

    @property
    def user_texts(self) -> list[str]:
        """The text of each user message, its parts joined."""
        if self.api == 'messages':  # Messages are joined there, and results are the user's too.
            return [block['text'] for role, block in self.blocks if (role, block['type']) == ('user', 'text')]
        return self._texts('user')

    @property
    def model_texts(self) -> list[str]:
        return [text for text in self._texts('assistant') if text]

    @property
    def tool_calls(self) -> list[tuple[str, Any]]:
        """Each earlier call's name and decoded arguments."""
        if self.api == 'messages':
            return [(block['name'], block['input']) for block in self.blocks_of('tool_use')]
        calls = [call['function'] for item in self.items for call in item.get('tool_calls') or []]
        calls += [item for item in self.items if item.get('type') == 'function_call']
        return [(call['name'], json.loads(call['arguments'] or '{}')) for call in calls]

    @property
    def tool_results(self) -> list[str]:
        if self.api == 'messages':
            return [_text(block.get('content')) for block in self.blocks_of('tool_result')]
        outputs = [_text(item['output']) for item in self.items if item.get('type') == 'function_call_output']
        return self._texts('tool') + outputs

    def _texts(self, role: str) -> list[str]:
        return [_text(item.get('content')) for item in self.items if item.get('role') == role]


def _as_blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{'type': 'text', 'text': content}] if isinstance(content, str) else content


def _text(content: str | list[dict[str, Any]] | None) -> str:
    return content if isinstance(content, str) else ''.join(part.get('text', '') for part in content or [])
