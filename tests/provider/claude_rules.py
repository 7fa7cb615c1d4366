"""The requests to which Anthropic's Messages API answers 400."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from tests.provider.requests import THINKING, Request
from tests.provider.signatures import signature_faults, signature_of

Json = dict[str, Any]


class ClaudeRules:
    def __init__(self) -> None:
        self.adaptive_thinking = False
        """Whether a tool loop may go on without any of its thinking. With a thinking budget it may not."""
        self._thinking_by_call: dict[str, list[str]] = {}

    def remember(self, content: list[Json]) -> None:
        """Note the thinking that must come back with the calls of this reply."""
        self._thinking_by_call |= dict.fromkeys(_call_ids(content), _signatures(content))

    def faults(self, request: Request) -> list[str]:
        if not request.items:
            return ['there are no messages']
        # The API joins consecutive messages of one role.
        turns = [(role, [block for _, block in run]) for role, run in groupby(request.blocks, key=lambda pair: pair[0])]
        return [
            *_content_faults(request),
            *_call_faults(turns),
            *signature_faults(request),
            *self._tool_loop_faults(turns),
        ]

    def _tool_loop_faults(self, turns: list[tuple[str, list[Json]]]) -> Iterator[str]:
        if len(turns) < 2 or any(block['type'] != 'tool_result' for block in turns[-1][1]):
            return
        _, said = turns[-2]
        returned = _signatures(said)
        if self.adaptive_thinking and not returned:
            return
        for call_id in _call_ids(said):
            if not set(self._thinking_by_call.get(call_id, ())) <= set(returned):
                yield f'call {call_id} lacks the thinking that came with it'


def _content_faults(request: Request) -> Iterator[str]:
    for number, message in enumerate(request.items):
        if not message['content']:
            yield f'message {number} is empty'
    for number, (_, block) in enumerate(request.blocks):
        if block['type'] == 'text' and not block['text'].strip():
            yield f'the text in block {number} is blank'
        elif block['type'] == 'tool_result' and block.get('is_error') and not block.get('content'):
            yield f'the error in block {number} is empty'
    if request.items[-1]['role'] == 'assistant':
        yield "the last message is the assistant's"


def _call_faults(turns: list[tuple[str, list[Json]]]) -> Iterator[str]:
    ids = Counter(call_id for _, blocks in turns for call_id in _call_ids(blocks))
    yield from (f'two calls have the id {call_id}' for call_id, count in ids.items() if count > 1)
    for before, after in pairwise([[], *(blocks for _, blocks in turns), []]):
        called = _call_ids(before)
        answered = [block['tool_use_id'] for block in after if block['type'] == 'tool_result']
        yield from (f'call {call_id} has no result' for call_id in called if call_id not in answered)
        yield from (f'result {call_id} has no call' for call_id in answered if call_id not in called)
        if any(block['type'] != 'tool_result' for block in after[: len(answered)]):
            yield 'results do not come first in their message'


def _call_ids(blocks: list[Json]) -> list[str]:
    return [block['id'] for block in blocks if block['type'] == 'tool_use']


def _signatures(blocks: list[Json]) -> list[str]:
    return [signature_of(block) for block in blocks if block['type'] in THINKING]
