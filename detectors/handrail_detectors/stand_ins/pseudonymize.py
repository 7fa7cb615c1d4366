"""The guardrail that shows a model stand-ins in place of personal data."""

import re
from collections.abc import Collection, Iterable, Mapping

from handrail.errors import PolicyError
from handrail.masking import MaskingGuardrail, Masks
from handrail_detectors.options import strings_in
from handrail_detectors.stand_ins.conversation import Conversation
from handrail_detectors.stand_ins.masking import RunStandIns
from handrail_detectors.stand_ins.memory_store import MemoryStore
from handrail_detectors.stand_ins.store import Store
from handrail_detectors.text.finders import BUILT_IN, Finder
from handrail_detectors.text.locator import Locator
from handrail_detectors.text.selection import select


class Pseudonymize(MaskingGuardrail):
    """Show the model stable stand-ins for personal data. Guards, the caller and tools in `reveal_to` get real values.

    The options up to `finders` are those of `personal_data`, but names and street addresses are on by default. The
    default `store` is this process's memory.
    """

    def __init__(
        self,
        *,
        only: Collection[str] | None = None,
        also: Collection[str] = (),
        without: Collection[str] = (),
        regions: Collection[str] = (),
        extra: Mapping[str, str | re.Pattern[str]] | None = None,
        fields: Mapping[str, Collection[str]] | None = None,
        allow: Collection[str] = (),
        finders: Iterable[Finder] = (),
        reveal_to: Collection[str] = (),
        store: Store | None = None,
    ) -> None:
        if store is not None and not isinstance(store, Store):
            raise PolicyError(
                f'Pseudonymize: `store` must be a MemoryStore or a RedisStore, not {type(store).__name__}.'
            )
        selection = select(
            'Pseudonymize',
            'personal',
            by_default=BUILT_IN,
            only=only,
            also=also,
            without=without,
            regions=regions,
            extra=extra,
            fields=fields,
            allow=allow,
            finders=finders,
        )
        self._locator = Locator(selection)
        self.reveal_to = frozenset(strings_in(reveal_to, 'Pseudonymize', 'reveal_to', may_be_empty=True))
        self.store = MemoryStore() if store is None else store
        self.is_shared = not isinstance(self.store, MemoryStore)

    def open(self, conversation_id: str | None, outer: Masks | None = None) -> Masks:
        if isinstance(outer, RunStandIns):
            return RunStandIns(self._locator, outer.conversation)
        # An empty id is no id: it must not become one conversation that everybody shares.
        return RunStandIns(self._locator, Conversation(self.store, conversation_id or None))
