"""A request as it would have left the machine, with views that read alike under both APIs."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal


@dataclass
class Request:
    api: Literal['chat', 'responses']
    raw: bytes
    chunks_sent: int = 0
    finished: bool = False
    """The whole reply was handed to the client."""
    abandoned: bool = False
    """The client cancelled the request or closed the stream early."""
    body: dict[str, Any] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.body = json.loads(self.raw)

    def __contains__(self, text: str) -> bool:
        """Whether `text` is anywhere in the request, plain or JSON-escaped."""
        return any(form.encode() in self.raw for form in (text, json.dumps(text)[1:-1]))

    @property
    def streamed(self) -> bool:
        return bool(self.body.get('stream'))

    @cached_property
    def items(self) -> list[dict[str, Any]]:
        """The messages or input items."""
        items = self.body.get('messages') or self.body.get('input') or []
        return [{'role': 'user', 'content': items}] if isinstance(items, str) else items

    @property
    def tool_names(self) -> list[str]:
        return [tool.get('function', tool).get('name', tool['type']) for tool in self.body.get('tools', [])]

    @property
    def user_texts(self) -> list[str]:
        """The text of each user message, its parts joined."""
        return self._texts('user')

    @property
    def model_texts(self) -> list[str]:
        return [text for text in self._texts('assistant') if text]

    @property
    def tool_calls(self) -> list[tuple[str, Any]]:
        """Each earlier call's name and decoded arguments."""
        calls = [call['function'] for item in self.items for call in item.get('tool_calls') or []]
        calls += [item for item in self.items if item.get('type') == 'function_call']
        return [(call['name'], json.loads(call['arguments'] or '{}')) for call in calls]

    @property
    def tool_results(self) -> list[str]:
        outputs = [_text(item['output']) for item in self.items if item.get('type') == 'function_call_output']
        return self._texts('tool') + outputs

    def _texts(self, role: str) -> list[str]:
        return [_text(item.get('content')) for item in self.items if item.get('role') == role]


def _text(content: str | list[dict[str, Any]] | None) -> str:
    return content if isinstance(content, str) else ''.join(part.get('text', '') for part in content or [])
