"""Signs thinking and summaries, and checks them when they come back, by Claude's rules for preserved thinking.

A thinking block is tied to its own text, to its prefix (the system prompt, the tools and all other blocks before it)
and to the thinking block before it. So thinking may be left out from the start, from the end or altogether, but not
from between two blocks, and what was left out cannot be put back. A summary is tied to its text, and takes the place
of all before it.

A signature holds all that its check needs, so a conversation may move to another process.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from tests.provider.requests import THINKING, Request

Json = dict[str, Any]

NOT_CONTENT = ('cache_control', 'citations')


def sign(blocks: list[Json], request: Request) -> list[Json]:
    """The blocks of the reply to `request`, with their signatures."""
    prefix = _Prefix(request)
    for role, block in request.blocks:
        prefix.add(role, block)
    signed = []
    for block in blocks:
        if block['type'] in THINKING:
            parts = (_digest(block.get('thinking')), prefix.digest, prefix.last_thinking)
            block = {**block, 'signature' if block['type'] == 'thinking' else 'data': '.'.join(parts)}
        elif block['type'] == 'compaction':
            block = {**block, 'signature': _digest(block['content'])}
        prefix.add('assistant', block)
        signed.append(block)
    return signed


def signature_faults(request: Request) -> Iterator[str]:
    prefix = _Prefix(request)
    for number, (role, block) in enumerate(request.blocks):
        if block['type'] in THINKING:
            yield from (f'thinking in block {number} {fault}' for fault in _thinking_faults(role, block, prefix))
        elif block['type'] == 'compaction':
            if block.get('signature') != _digest(block.get('content')):
                yield f'the summary in block {number} was edited'
            if number:
                yield f'the summary in block {number} is not the first block'
        prefix.add(role, block)


def signature_of(thinking: Json) -> str:
    return thinking.get('signature') or thinking.get('data') or ''


def _thinking_faults(role: str, block: Json, prefix: '_Prefix') -> Iterator[str]:
    text, _, ties = signature_of(block).partition('.')
    before, _, previous = ties.partition('.')
    if role != 'assistant':
        yield 'is not in an assistant message'
    elif text != _digest(block.get('thinking')):
        yield 'was edited'
    elif before != prefix.digest:
        yield 'follows a changed prefix'
    elif prefix.has_thinking and previous != prefix.last_thinking:
        yield 'does not follow the thinking that came before it'


class _Prefix:
    """What comes before a block, as a conversation is read from its start."""

    def __init__(self, request: Request) -> None:
        system = request.body.get('system') or []
        system = [{'type': 'text', 'text': system}] if isinstance(system, str) else system
        self._setup = [[_content(entry) for entry in entries] for entries in (system, request.body.get('tools', []))]
        self._blocks: list[tuple[str, Json]] = []
        self._thinking: str | None = None

    def add(self, role: str, block: Json) -> None:
        if block['type'] == 'compaction':
            self._blocks, self._thinking = [], None
        if block['type'] in THINKING:
            self._thinking = signature_of(block)
        else:
            self._blocks.append((role, _content(block)))

    @property
    def digest(self) -> str:
        return _digest([self._setup, self._blocks])

    @property
    def has_thinking(self) -> bool:
        return self._thinking is not None

    @property
    def last_thinking(self) -> str:
        return _digest(self._thinking)


def _content(block: Json) -> Json:
    """Clients differ in the empty fields and markers that they send back, and none of those is an edit."""
    return {key: value for key, value in block.items() if key not in NOT_CONTENT and value is not None}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
