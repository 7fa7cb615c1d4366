"""Reads every string that a user could reach from an object, so that tests can search it for leaks."""

import enum
import logging
import types
from collections import deque
from collections.abc import Iterator, Mapping

from anthropic import AsyncAnthropic
from openai import AsyncOpenAI

# These lead to the test's own script and guards, which know every marker.
OPAQUE = (
    type,
    types.ModuleType,
    types.FunctionType,
    types.MethodType,
    enum.Enum,
    AsyncAnthropic,
    AsyncOpenAI,
    logging.Logger,
)


def text_of(*objects: object) -> str:
    """The strings in containers, public attributes and exception chains, and the objects' reprs."""
    return '\n'.join([*map(repr, objects), *_strings(objects)])


def _strings(root: object) -> Iterator[str]:
    pending = [root]
    seen: dict[int, object] = {}  # Holds each object, so that no id is reused.
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, bytes):
            yield value.decode(errors='replace')
        elif not (value is None or isinstance(value, (int, float, *OPAQUE)) or id(value) in seen):
            seen[id(value)] = value
            pending.extend(_members(value))


def _members(value: object) -> Iterator[object]:
    if isinstance(value, Mapping):
        yield from value.keys()
        yield from value.values()
    elif isinstance(value, (list, tuple, set, frozenset, deque)):
        yield from value
        if all(type(item) is int and 0 <= item < 256 for item in value):
            yield bytes(value)  # Logprobs spell their tokens as lists of bytes.
    if isinstance(value, BaseException):
        yield from (str(value), value.args, value.__cause__, value.__context__, getattr(value, '__notes__', None))
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get('__slots__', ())]
    for name in [*getattr(value, '__dict__', ()), *slots]:
        if not name.startswith('_') or name == '__pydantic_extra__':
            yield getattr(value, name, None)
