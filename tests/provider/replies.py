"""What the scripted model says, in terms that no API owns."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tests.provider.requests import Request

INPUT_TOKENS = 10
OUTPUT_TOKENS = 5
OUTPUT_TOOL_PREFIX = 'final_result'


def _as_json(value: dict[str, Any] | str) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True)
class Call:
    """A tool call. A string for `args` is sent as it is, so it may be malformed."""

    name: str
    args: dict[str, Any] | str = field(default_factory=dict)
    id: str | None = None

    @property
    def arguments(self) -> str:
        return _as_json(self.args)


@dataclass(frozen=True)
class Reply:
    """One response. Its parts are sent in this order: summary, reasoning, preamble, text, refusal, calls."""

    text: str | None = None
    calls: Sequence[Call] = ()
    data: dict[str, Any] | str | None = None
    """Structured output: a call of the output tool if the request offers one, else JSON text. A string is raw JSON."""
    preamble: str | None = None
    """A message of its own before `text`. Chat Completions joins the two."""
    citation: str | None = None
    """The title of a page that `text` cites. Chat Completions does not carry it."""
    citation_url: str = 'https://example.com'
    cited_text: str = 'A passage.'
    """What the cited page says. Only the Messages API carries it."""
    summary: str | None = None
    """A signed summary that replaces the conversation so far. Only the Messages API carries it."""
    reasoning: str | None = None
    """The Messages API signs this text."""
    redacted_reasoning: bool = False
    """More reasoning follows, which no one can read. Only the Messages API carries it."""
    encrypted_reasoning: str | None = None
    """The opaque signature of `reasoning`. Only the Responses API carries it; one is made up if the request asks."""
    refusal: str | None = None
    logprobs: bool = False
    """Each chunk of `text` is one token."""
    truncated: bool = False
    """The reply ends because it reached the token limit."""
    chunk_size: int = 4
    status: int = 200
    """Anything else is an HTTP error."""
    pause: Callable[[], Awaitable[object]] | None = None
    """Awaited before the response starts or, in a stream, after `pause_after` chunks."""
    pause_after: int = 0
    fail_after: int | None = None
    """A stream breaks after this many chunks."""
    failure: Literal['disconnect', 'event', 'silence'] = 'disconnect'

    @property
    def json(self) -> str:
        """`data` as it is sent."""
        return _as_json(self.data)

    def chunks(self, text: str) -> list[str]:
        return [text[start : start + self.chunk_size] for start in range(0, len(text), self.chunk_size)]

    def token_logprobs(self, tokens: Sequence[str]) -> list[dict[str, Any]]:
        entries = [{'token': token, 'bytes': list(token.encode()), 'logprob': -0.5} for token in tokens]
        return [{**entry, 'top_logprobs': [entry]} for entry in entries] if self.logprobs else []


Step = Reply | str | Call | list[Call]
"""A reply, or shorthand for one."""


@dataclass(frozen=True)
class Event:
    """One server-sent event. `is_chunk` marks those that carry a piece of the reply."""

    data: dict[str, Any] | str
    is_chunk: bool = False

    def encode(self) -> bytes:
        if isinstance(self.data, str):
            return f'data: {self.data}\n\n'.encode()
        name = f'event: {self.data["type"]}\n' if 'type' in self.data else ''
        return f'{name}data: {json.dumps(self.data)}\n\n'.encode()


def as_reply(step: Step) -> Reply:
    if isinstance(step, str):
        return Reply(step)
    return step if isinstance(step, Reply) else Reply(calls=[step] if isinstance(step, Call) else step)


def resolve(step: Step, request: Request, serial: str) -> Reply:
    """Expand shorthand, put the reply in the form that the request asks for, and give each call an id."""
    reply = as_reply(step)
    if reply.data is not None:
        if output_tools := [name for name in request.tool_names if name.startswith(OUTPUT_TOOL_PREFIX)]:
            reply = replace(reply, calls=[*reply.calls, Call(output_tools[0], reply.data)])
        else:
            reply = replace(reply, text=reply.json)
    if 'reasoning.encrypted_content' in request.body.get('include', ()):
        reply = replace(reply, encrypted_reasoning=reply.encrypted_reasoning or f'sealed-{serial}')
    calls = [replace(call, id=call.id or f'call_{serial}_{index}') for index, call in enumerate(reply.calls)]
    return replace(reply, calls=calls)
