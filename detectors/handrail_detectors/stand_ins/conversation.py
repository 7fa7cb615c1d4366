"""One run's access to what the store holds of its conversation."""

import logging
import os
from collections.abc import Collection, Iterable, Mapping
from typing import final

from handrail.masking import Waits
from handrail_detectors.stand_ins import syntax
from handrail_detectors.stand_ins.known_values import CLASSES, KnownValues
from handrail_detectors.stand_ins.store import VALUE_PREFIX, Store

_log = logging.getLogger('handrail')


@final
class Conversation:
    """Values and their index. It remembers what it has saved or loaded. With no id, nothing goes to the store."""

    def __init__(self, store: Store, conversation_id: str | None) -> None:
        self._store = store
        self._id = conversation_id
        self.secret = os.urandom(32) if conversation_id is None else store.secret_for(conversation_id)
        self.index = KnownValues(self.secret)
        self.entries: dict[str, str] = {}
        self._is_indexed = False
        self._logged: set[str | None] = set()

    async def load(self, names: Iterable[str], waiter: Waits) -> Mapping[str, str]:
        """All that this run knows, once it has asked the store for these entries."""
        if missing := set(names).difference(self.entries):
            self.entries.update(await self._exchange({}, missing, waiter))
        return self.entries

    async def save(self, entries: Mapping[str, str], waiter: Waits) -> None:
        if new := {name: entry for name, entry in entries.items() if name not in self.entries}:
            # Last, as a large save may fail halfway, and a class that is marked counts as indexed.
            new |= {name: new.pop(name) for name in CLASSES if name in new}
            await self._exchange(new, (), waiter)
            self.entries.update(new)  # Only now: after a failure, the next check must try to save them again.

    async def classes(self, waiter: Waits) -> set[str]:
        """The classes of value that the conversation holds. Another run may have added one since the last check."""
        await self.load(CLASSES, waiter)
        if not self._is_indexed and self.entries.keys().isdisjoint(CLASSES):
            await self._add_index(waiter)
        self._is_indexed = True
        return CLASSES.keys() & self.entries.keys()

    def log_unknown(self, spellings: Iterable[syntax.Spelling]) -> None:
        for each in spellings:
            if not (each.name in self.entries or each.name in self._logged or each.is_wordy):
                self._logged.add(each.name)
                _log.warning(
                    'A stand-in of kind %r became a placeholder. The model mangled it, its conversation has expired or '
                    'been dropped from the store, or this turn has another conversation id than the one that made it.',
                    each.kind,
                )

    async def _add_index(self, waiter: Waits) -> None:
        """Index the values of a conversation that version 0.1 stored. A new conversation has none."""
        stored = await self._exchange({}, None, waiter)
        values = {name: value for name, value in stored.items() if name.startswith(VALUE_PREFIX)}

        def entries() -> dict[str, str]:
            each = (self.index.entries_for(syntax.kind_of(name), value) for name, value in values.items())
            return {name: entry for some in each for name, entry in some.items()}

        if values:
            await self.save(await waiter.in_thread(entries, 'pseudonymize'), waiter)

    async def _exchange(self, save: Mapping[str, str], load: Collection[str] | None, waiter: Waits) -> dict[str, str]:
        if self._id is None:
            return {}
        if waiter.blocks:
            return self._store.exchange(self._id, save, load)
        return await self._store.exchange_async(self._id, save, load)
