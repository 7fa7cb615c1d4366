"""Keeps the provider's history whole where the caller's differs from it.

The caller never sees a refused call or a rejected answer, and gets real values for stand-ins. When it resends such a
reply, the request gets what the provider was sent in its place. So the model remembers what it was refused, and
signatures and prompt caches hold.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Final

from handrail import Policy
from handrail.adapter import BLOCKED_MESSAGE, DROP, Edits, Kind, Part, ResentHistory, Run, decode
from handrail_clients.apis.base import Api, Json, position_of
from handrail_clients.connection import Connection
from handrail_clients.replaced_arguments import is_marked, unmarked, withheld

_PREVIOUS: Final = 'previous_response_id'
_HAS_RECORDS: Final = 'has records'
"""Remembered once any reply differs. Most conversations have none that does, and need no search."""
_FROM_GUARDS: Final[dict[Kind, Kind]] = {'user': 'feedback', 'result': 'notice'}


class Conversation:
    """The history of one request, and what its replies add."""

    def __init__(self, history: ResentHistory, api: Api, policy: Policy, run: Run, connection: Connection) -> None:
        self._history = history
        self._api = api
        self._names = policy.mentioned
        self._guards_tools = policy.covers('tool_call') or policy.covers('tool_result') or bool(policy.hidden)
        self._run = run
        self._connection = connection
        self._unseen: list[Json] = []
        """The replies to this request that were sent back, each with what the model was told."""
        self.shown: list[Json] = []
        """As much of those as the caller has had in a stream."""
        self.has_set_aside = False
        """Whether a guard objected to signed reasoning in a reply. The provider gets it back until the turn ends."""
        self.has_diverged = False
        """Whether the provider's history has anything that another process could not work out from the caller's."""

    async def guard(self, body: Json) -> Json:
        """The request as the provider gets it. A conversation with no id is told by its instructions too."""
        if previous := body.get(_PREVIOUS):
            body = {**body, _PREVIOUS: self._history.memory.get(['response', previous]) or previous}
        self._setting = self._api.setting(body) if self._run.conversation_id is None else None
        supplied = self._api.items(body)
        self._given_parts = parts = self._api.parts_of(supplied, self._names)
        self._given, replaced = supplied, dict[str, int]()
        if any(is_marked(part.call_id) for part in parts if part.call_id):
            self._given, replaced = unmarked(supplied)
            self._given_parts = parts = self._api.parts_of(self._given, self._names)
        items = self._as_sent() if self._history.memory.get(_HAS_RECORDS) else self._given
        if self._api.is_held(body):
            items = [*await self._refused_beside(parts, body), *items]
        if self.has_diverged or len(items) != len(supplied):
            parts = self._api.parts_of(items, self._names)
        last = len(items) - 1
        parts = [part._replace(is_new=True) if position_of(part.ref) == last else part for part in parts]
        outcome = await self._history.guard(parts)
        edits = outcome.edits | self._withheld_arguments(items, parts, replaced, outcome.edits)
        guarded = self._api.with_items(body, self._api.edited(items, edits, outcome.refused))
        return body if self._api.items(guarded) == supplied else guarded

    def add_unseen(self, items: list[Json]) -> None:
        """Note a reply that was sent back, and what the model was told."""
        self._unseen += items
        self.has_diverged = True

    def note_id(self, shown: str | None, real: str) -> None:
        """Remember that the caller knows the last response by the id of one that was sent back."""
        self._history.memory.put(['response', shown], real)

    def conclude(self, sent: list[Json], given: list[Json], replaced: Mapping[str, Json]) -> None:
        """Remember the reply that the caller gets as `given`. As it is `sent`, refused calls' results follow it."""
        parts = self._note_sent([*self._unseen, *sent], replaced)
        if self._unseen or sent != self._api.as_request(given):
            record = {'items': [*self._unseen, *sent], 'has_set_aside': self.has_set_aside}
            theirs = self._api.parts_of([*self.shown, *given], self._names)
            *_, (_, _, place) = self._stretches()
            self._history.memory.put(_digest(place, _words(theirs)).hex(), record)
            self._history.memory.put(_HAS_RECORDS, True)
        self._note_refused_beside(parts, [item for item in sent if not self._api.is_from_model(item)])

    def _note_sent(self, items: list[Json], replaced: Mapping[str, Json]) -> list[Part]:
        parts = self._api.parts_of(items, self._names)
        self._history.note_sent([p._replace(kind=_FROM_GUARDS.get(p.kind, p.kind)) for p in parts], replaced)
        return parts

    def _note_refused_beside(self, parts: Sequence[Part], notices: list[Json]) -> None:
        """Remember, by each call of a reply, the results of its refused calls, for a provider that holds it."""
        for part in parts:
            if part.kind == 'call':
                self._history.memory.put(['refused beside', part.call_id], notices)

    def _withheld_arguments(
        self, items: list[Json], parts: Sequence[Part], replaced: Mapping[str, int], edits: Edits
    ) -> Edits:
        """The edits for the calls that a guard changed, where no record has put back the model's own."""
        if not replaced:
            return {}
        from_caller = set(map(id, self._given))
        calls = [part for part in parts if part.kind == 'call' and part.call_id in replaced]
        calls = [call for call in calls if id(items[position_of(call.ref)]) in from_caller]
        self.has_diverged |= bool(calls)
        return {call.ref: withheld(edits.get(call.ref, call.value), replaced[call.call_id]) for call in calls}

    def _stretches(self) -> Iterator[tuple[list[Json], list[Part], bytes]]:
        """The items and parts of each reply in the caller's history, and of what lies between, after an empty start.

        Each has a digest of the history up to its end, since the same words elsewhere are another reply.
        """
        by_position = defaultdict(list)
        for part in self._given_parts:
            by_position[position_of(part.ref)].append(part)
        yield [], [], (place := _digest(b'', self._setting))
        for _, run in groupby(enumerate(self._given), key=lambda entry: self._api.is_from_model(entry[1])):
            items = dict(run)
            parts = [part for at in items for part in by_position[at]]
            yield list(items.values()), parts, (place := _digest(place, _words(parts)))

    def _as_sent(self) -> list[Json]:
        """The caller's history, with each reply that has a record as the provider was sent it."""
        items: list[Json] = []
        set_aside_from: int | None = None
        for given, parts, place in self._stretches():
            if given and self._api.is_from_model(given[0]) and (record := self._history.memory.get(place.hex())):
                if record['has_set_aside'] and set_aside_from is None:
                    set_aside_from = len(items)
                items += record['items']
                self.has_diverged = True
                continue
            if set_aside_from is not None and any(part.kind == 'user' for part in parts):
                items[set_aside_from:], set_aside_from = self._unsigned(items[set_aside_from:]), None
            items += given
        return items

    def _unsigned(self, items: list[Json]) -> list[Json]:
        signed = [part for part in self._api.parts_of(items, self._names) if part.signature is not None]
        return self._api.edited(items, {part.ref: DROP for part in signed})

    async def _refused_beside(self, parts: Sequence[Part], body: Json) -> list[Json]:
        """The results of the refused calls in a reply that the provider holds, and that this request answers."""
        called = {part.call_id for part in parts if part.kind == 'call'}
        results = [part.call_id for part in parts if part.kind == 'result' and part.call_id not in called]
        if not results:
            return []
        notices = self._history.memory.get(['refused beside', results[0]])
        if notices is None and self._guards_tools:
            return await self._recover(body, set(results))
        return notices or []

    async def _recover(self, body: Json, answered: set[str]) -> list[Json]:
        """Learn a reply's calls from the provider, as after a restart. A guarded one with no result was refused."""
        held = self._api.parts_of(await self._connection.held_items(self._api.path_of_held(body)), self._names)
        earlier = {part.call_id for part in held if part.kind in ('result', 'hosted_result')}
        calls = [part for part in held if part.kind == 'call' and part.call_id not in earlier]
        refused = [call for call in calls if call.call_id not in answered and self._run.tool(call.tool).checks_calls]
        notices = self._api.notices([(call, BLOCKED_MESSAGE) for call in refused])
        self._history.note_sent(calls, {})
        self._note_sent(notices, {})
        self._note_refused_beside(calls, notices)
        return notices


def _words(parts: Sequence[Part]) -> object:
    """What stays the same of some messages, however a caller stores them or puts them together from a stream."""
    texts = (part.value for part in parts if part.kind in ('user', 'result', 'text') and isinstance(part.value, str))
    calls = [(part.call_id, part.tool, decode(part.value)) for part in parts if part.kind == 'call']
    return [''.join(''.join(texts).split()), calls]


def _digest(earlier: bytes, value: object) -> bytes:
    return hashlib.blake2b(earlier + json.dumps(value, sort_keys=True).encode(), digest_size=16).digest()
