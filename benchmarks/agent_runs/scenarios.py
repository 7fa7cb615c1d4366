"""The one run that every adapter makes, at several sizes: a prompt, a tool call, its result and an answer.

The prose is Python's own manual, which no detector was tuned on. Every tenth sentence gets an email address.
"""

import itertools
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pydoc_data.topics import topics
from typing import Any, NamedTuple, TypeAlias

Run: TypeAlias = Callable[[], Awaitable[object]]

TOOL, ARGUMENTS = 'lookup', {'order': 7}
CHUNK = 4
"""The characters in each chunk of a stream."""

_PROSE = ' '.join(' '.join(topics.values()).split())
_SENTENCES = list(dict.fromkeys(re.findall(r'(?<=\. )[A-Z][a-z][\w ,’()-]{40,140}\.(?= )', _PROSE)))
_serials = itertools.count()


def sentence(number: int, *, is_clean: bool = False) -> str:
    text = _SENTENCES[number % len(_SENTENCES)]
    return text if is_clean or number % 10 else f'{text} Write to buyer{number}@example.com.'


def prose(first: int, count: int, *, is_clean: bool = False) -> str:
    return ' '.join(sentence(number, is_clean=is_clean) for number in range(first, first + count))


class Turn(NamedTuple):
    """An earlier turn, as a guarded history has it. Every fifth has a tool call."""

    prompt: str
    call_id: str | None
    result: str
    answer: str


@dataclass(frozen=True)
class Scenario:
    name: str
    answer: str = prose(1, 2)
    is_streamed: bool = False
    history: tuple[Turn, ...] = ()
    rows: tuple[dict[str, Any], ...] = ()

    def prompt(self) -> str:
        """It is new each time, as is the result, since Handrail remembers what it has judged."""
        return f'Where is order {next(_serials)}? {sentence(10)}'

    def result(self) -> Any:
        return [{'page': next(_serials)}, *self.rows] if self.rows else f'Parcel {next(_serials)}. {sentence(20)}'

    def conversation(self) -> str:
        """A long conversation goes on. Any other run starts one."""
        return 'long' if self.history else f'chat-{next(_serials)}'

    def chunks(self) -> list[str]:
        return [self.answer[start : start + CHUNK] for start in range(0, len(self.answer), CHUNK)]


SHORT = Scenario('a short run')


def _row(number: int) -> dict[str, Any]:
    """No two have the same note, since a string that comes again is read only once."""
    status, note = ('shipped', 'held', 'returned')[number % 3], f'{sentence(number)} See line {number}.'
    return {'id': number, 'status': status, 'total': number * 37 % 9000 / 100, 'note': note}


def scenarios(scale: int) -> list[Scenario]:
    """The large ones are `scale` times smaller than their names say."""
    turns = tuple(
        Turn(
            prose(7 * n, 1, is_clean=True),
            None if n % 5 else f'call_{n}',
            prose(7 * n + 1, 3, is_clean=True),
            prose(7 * n + 4, 3, is_clean=True),
        )
        for n in range(199 // scale)
    )
    rows = tuple(map(_row, range(10_000 // scale)))
    return [
        SHORT,
        Scenario('a short run, streamed', is_streamed=True),
        Scenario('an answer of 50 sentences, streamed', prose(101, max(50 // scale, 2)), is_streamed=True),
        Scenario('turn 200', history=turns),
        Scenario('a result of 10,000 rows', rows=rows),
    ]
