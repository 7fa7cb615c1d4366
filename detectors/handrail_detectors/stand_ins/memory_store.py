"""The default store: this process's memory."""

import functools
import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import blake2s
from itertools import takewhile
from time import monotonic
from typing import Any

from handrail.chain.sync_and_async import ON_LOOP
from handrail_detectors.stand_ins.store import (
    BATCH_SIZE,
    DEFAULT_TTL,
    VALUE_PREFIX,
    Store,
    StoreError,
    check_positive,
    in_batches,
)

_logger = logging.getLogger('handrail')

# One lock for all stores, so that a fork can wait for it: a child must not inherit it held.
_LOCK = threading.Lock()
if hasattr(os, 'register_at_fork'):
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


@dataclass(slots=True)
class _Conversation:
    name: bytes
    entries: dict[str, str] = field(default_factory=dict)
    """None is ever removed, so they can be read without the lock."""
    value_count: int = 0
    expiry: float = 0.0

    @property
    def size(self) -> int:
        """The room that it takes. One with only index entries takes some too, or there could be any number."""
        return max(self.value_count, 1)

    def count_with(self, keys: Iterable[str]) -> int:
        """How many values it would hold with `keys` saved."""
        return self.value_count + sum(key.startswith(VALUE_PREFIX) and key not in self.entries for key in keys)


@dataclass(slots=True)
class _SizeGroup:
    """The conversations whose sizes have the same number of digits, longest idle first."""

    conversations: OrderedDict[bytes, _Conversation] = field(default_factory=OrderedDict)
    size: int = 0

    def size_without(self, conversation: _Conversation) -> int:
        return self.size - (conversation.size if conversation.name in self.conversations else 0)

    def longest_idle(self) -> _Conversation | None:
        return next(iter(self.conversations.values()), None)

    def expired(self, now: float) -> Iterable[_Conversation]:
        return takewhile(lambda each: each.expiry <= now, self.conversations.values())


def _group_number(size: int) -> int:
    return len(str(size)) - 1


class MemoryStore(Store):
    """Keeps a conversation for `ttl` seconds after its last use, and at most `max_values` values in all.

    Conversations are grouped by size. When the store is full, the group that holds the most makes room, so that bulk
    results push out other bulk results.
    """

    def __init__(self, *, ttl: float = DEFAULT_TTL, max_values: int = 200_000) -> None:
        check_positive(ttl, 'MemoryStore', 'ttl')
        check_positive(max_values, 'MemoryStore', 'max_values')
        self._ttl = ttl
        self._max_values = max_values
        self._key = os.urandom(32)
        self._groups = [_SizeGroup() for _ in range(_group_number(int(max_values)) + 1)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as an empty store, so that a pickle holds no real value."""
        return functools.partial(MemoryStore, ttl=self._ttl, max_values=self._max_values), ()

    def secret_for(self, conversation_id: str) -> bytes:
        return blake2s(conversation_id.encode('utf-8', 'surrogatepass'), key=self._key).digest()

    def exchange(self, conversation_id: str, save: Mapping[str, str], load: Collection[str] | None) -> dict[str, str]:
        name = self.secret_for(conversation_id)
        self._remove_expired()
        with _LOCK:
            conversation = self._renew(name)
        entries = self._save(conversation, save) if save else conversation.entries
        return entries.copy() if load is None else {key: entries[key] for key in load if key in entries}

    async def exchange_async(
        self, conversation_id: str, save: Mapping[str, str], load: Collection[str] | None
    ) -> dict[str, str]:
        if len(save) + len(load or ()) <= BATCH_SIZE:
            return self.exchange(conversation_id, save, load)
        return await ON_LOOP.in_thread(functools.partial(self.exchange, conversation_id, save, load), 'MemoryStore')

    def erase(self, conversation_id: str) -> None:
        name = self.secret_for(conversation_id)
        with _LOCK:
            if conversation := self._find(name):
                self._remove(conversation)

    def _remove_expired(self) -> None:
        now = monotonic()
        while True:
            with _LOCK:
                batch = next(in_batches(each for group in self._groups for each in group.expired(now)), None)
                if batch is None:
                    return
                for conversation in batch:
                    self._remove(conversation)

    def _save(self, conversation: _Conversation, save: Mapping[str, str]) -> dict[str, str]:
        """Add to a conversation, taking the lock for one batch at a time, and return all of its entries."""
        value_count = conversation.count_with(save)
        with _LOCK:  # First, so that nothing is dropped for a save that cannot fit.
            self._check_room(conversation, value_count)
        dropped: list[int] = []
        try:
            for batch in map(dict, in_batches(save.items())):
                with _LOCK:
                    conversation = self._renew(conversation.name)
                    self._extend(conversation, batch)
                    dropped += self._make_room(conversation)
        finally:
            if dropped:
                _logger.warning(
                    'MemoryStore is full, so it dropped %d conversation(s) with %d value(s) before their ttl. '
                    'Their stand-ins no longer resolve. Raise max_values=%s, or use a RedisStore.',
                    len(dropped),
                    sum(dropped),
                    self._max_values,
                )
        return conversation.entries

    # The methods below need the lock.

    def _check_room(self, conversation: _Conversation, value_count: int) -> None:
        """Refuse a conversation that would fit only by leaving a group of smaller ones with less than it has itself."""
        size = max(value_count, 1)
        kept = sum(min(group.size_without(conversation), size) for group in self._groups[: _group_number(size)])
        if size + kept > self._max_values:
            raise StoreError(
                f'One conversation needs room for {size} personal values, which is more than its share of '
                f'max_values={self._max_values}.'
            )

    def _renew(self, name: bytes) -> _Conversation:
        """Return a conversation with its expiry put off, or an empty one that is not stored yet."""
        expiry = monotonic() + self._ttl
        conversation = self._find(name)
        if conversation is None:
            return _Conversation(name, expiry=expiry)
        conversation.expiry = expiry
        self._group_of(conversation).conversations.move_to_end(name)
        return conversation

    def _extend(self, conversation: _Conversation, batch: dict[str, str]) -> None:
        value_count = conversation.count_with(batch)
        self._check_room(conversation, value_count)
        if conversation.entries:
            self._remove(conversation)
        conversation.entries.update(batch)
        conversation.value_count = value_count
        self._insert(conversation)

    def _make_room(self, in_use: _Conversation) -> list[int]:
        """Drop other conversations until the rest fit, and return how many values each held.

        The longest idle one goes first, of those in the fullest group and in the groups of larger ones.
        """
        dropped = []
        while sum(sizes := [group.size for group in self._groups]) > self._max_values:
            candidates = (group.longest_idle() for group in self._groups[sizes.index(max(sizes)) :])
            chosen = min((each for each in candidates if each and each is not in_use), key=lambda each: each.expiry)
            self._remove(chosen)
            dropped.append(chosen.value_count)
        return dropped

    def _find(self, name: bytes) -> _Conversation | None:
        return next((group.conversations[name] for group in self._groups if name in group.conversations), None)

    def _group_of(self, conversation: _Conversation) -> _SizeGroup:
        return self._groups[_group_number(conversation.size)]

    def _insert(self, conversation: _Conversation) -> None:
        group = self._group_of(conversation)
        group.conversations[conversation.name] = conversation
        group.size += conversation.size

    def _remove(self, conversation: _Conversation) -> None:
        group = self._group_of(conversation)
        del group.conversations[conversation.name]
        group.size -= conversation.size
