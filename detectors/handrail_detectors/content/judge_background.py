"""What a judge is shown beside a value: the last turns of the conversation, and the results of some tools."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

from handrail.calls import ToolResultInfo
from handrail.chain.stand_ins import CURRENT_CHECK
from handrail.chain.sync_and_async import ON_LOOP
from handrail.context import GuardContext
from handrail.history import HistoryItem, ModelText, UserText
from handrail.tool_names import ToolNames
from handrail.values import as_plain, read_texts
from handrail.verdicts import BLOCKED_ANSWER, BLOCKED_PROMPT

Entry: TypeAlias = dict[str, Any]

_SUBJECT: Final = 'The question is about `text` or `value`, or else the call of `tool`. The rest is background.'
_CONVERSATION: Final = '`conversation` is what the user and the assistant said before it, oldest first.'
_SOURCES: Final = (
    "`sources` are the results of the assistant's tool calls, oldest first. If the list is empty, there are none. "
    'The assistant wrote their `arguments` itself, so only a `result` is evidence.'
)


@dataclass(frozen=True, slots=True)
class JudgeBackground:
    """Picks turns and tool results from `ctx.history`, which holds only what guards have let through."""

    turns: int
    tools: ToolNames
    max_characters: int

    def explanation(self) -> str:
        """What the judge is told of each key."""
        keys = [text for text, is_shown in ((_CONVERSATION, self.turns), (_SOURCES, self.tools)) if is_shown]
        return ' '.join([_SUBJECT, *keys])

    async def read(self, ctx: GuardContext[Any], subject: Any) -> dict[str, list[Entry]]:
        found = {}
        if self.turns:
            history = _before_prompt(ctx.history, subject) if ctx.stage == 'input' else ctx.history
            found['conversation'] = self._newest(_messages(history, self.turns))
        if self.tools:
            found['sources'] = self._newest(_results(ctx, self.tools))
        # Before any cut, since half of a value may not be recognised. Stand-ins are longer, so fewer entries may fit.
        masked = await self._with_stand_ins(ctx, found)
        return {key: self._fitted(entries) for key, entries in masked.items()}

    def _newest(self, newest_first: Iterable[Entry]) -> list[Entry]:
        """The entries up to the one that fills the room."""
        kept, room = [], self.max_characters
        for entry in newest_first:
            kept.append(entry)
            if (room := room - _size(entry)) <= 0:
                break
        return kept

    def _fitted(self, newest_first: list[Entry]) -> list[Entry]:
        """The entries that fit the room, oldest first. The one that overflows it is cut."""
        kept, room = [], self.max_characters
        for entry in newest_first:
            size = _size(entry)
            kept.append(_cut(entry, room) if size > room else entry)
            if (room := room - size) <= 0:
                break
        return kept[::-1]

    async def _with_stand_ins(self, ctx: GuardContext[Any], found: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        """Mask the entries. History may hold real values, from a provider's own tools or from `policy.check`."""
        if (check := CURRENT_CHECK.get()) is None:
            return found
        # Retries, and the sentences of a stream, share a background.
        latest: tuple[object, dict[str, list[Entry]]] = ctx.state.get(self, (None, {}))
        earlier, masked = latest
        if earlier != found:
            masked = (await check.stand_ins.masks.mask(found, ON_LOOP)).value
            ctx.state[self] = found, masked
        return masked


def _before_prompt(history: Sequence[HistoryItem], prompt: Any) -> Sequence[HistoryItem]:
    """History without the prompt that is being judged, which it holds already if the guard is parallel."""
    for index in reversed(range(len(history))):
        if not isinstance(item := history[index], UserText):
            break
        if item.text == prompt:
            return history[:index]
    return history


def _messages(history: Sequence[HistoryItem], turns: int) -> Iterator[Entry]:
    """The text of the last turns, newest first. Some SDKs store a blocked turn and some do not, so none counts."""
    replies: list[Entry] = []
    is_in_prompt = False
    for item in reversed(history):
        if isinstance(item, UserText):
            if item.text != BLOCKED_PROMPT:
                yield from replies
                yield {'user': item.text}
                is_in_prompt = True
            replies = []
            continue
        if is_in_prompt and not (turns := turns - 1):
            return
        is_in_prompt = False
        if isinstance(item, ModelText) and item.text != BLOCKED_ANSWER:
            replies.append({'assistant': item.text})
    yield from replies


def _results(ctx: GuardContext[Any], tools: ToolNames) -> Iterator[Entry]:
    """The results of `tools` as the model got them, newest first."""
    for item in reversed(ctx.history):
        if not (isinstance(item, ToolResultInfo) and item.has_run and item.name):
            continue
        # History notes with an empty result that a tool was read elsewhere, as by an inner agent.
        is_note = not item.tool_call_id and isinstance(item.result, str | list) and not item.result
        if not is_note and not tools.isdisjoint(ctx.names_of(item.name)):
            yield {'tool': item.name, 'arguments': _plain(item.args), 'result': _plain(item.result)}


def _plain(value: Any) -> Any:
    return as_plain(read_texts(value).rebuild({}))


def _size(entry: Entry) -> int:
    return sum(len(_as_text(value)) for value in entry.values())


def _cut(entry: Entry, room: int) -> Entry:
    """The entry, with only the first `room` characters of its values."""
    shortened = {}
    for key, value in entry.items():
        text = _as_text(value)
        shortened[key] = value if len(text) <= room else text[:room]
        room = max(room - len(text), 0)
    return {**shortened, 'is_cut': True}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
