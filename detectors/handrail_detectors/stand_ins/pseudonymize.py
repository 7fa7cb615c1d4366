"""The guardrail that shows a model stand-ins in place of personal data."""

from collections.abc import Collection

from handrail.errors import PolicyError
from handrail.protocols import MaskingGuardrail, Masks
from handrail_detectors.options import strings_in
from handrail_detectors.stand_ins.masks import RunMasks
from handrail_detectors.stand_ins.memory_store import MemoryStore
from handrail_detectors.stand_ins.store import Store
from handrail_detectors.text.redactors import personal_data


class Pseudonymize(MaskingGuardrail):
    """Show the model stable stand-ins for personal data. The caller, and tools in `reveal_to`, get the real values.

    `only` and `regions` are those of `personal_data`. The default `store` is this process's memory.
    """

    def __init__(
        self,
        *,
        only: Collection[str] | None = None,
        regions: Collection[str] = (),
        reveal_to: Collection[str] = (),
        store: Store | None = None,
    ) -> None:
        if store is not None and not isinstance(store, Store):
            raise PolicyError(
                f'Pseudonymize: `store` must be a MemoryStore or a RedisStore, not {type(store).__name__}.'
            )
        self._detector = personal_data(only=only, regions=regions)
        self.reveal_to = frozenset(strings_in(reveal_to, 'Pseudonymize', 'reveal_to', may_be_empty=True))
        self.store = MemoryStore() if store is None else store
        self.does_io = self.store.does_io

    def open(self, conversation_id: str | None) -> Masks:
        # An empty id is no id: it must not become one conversation that everybody shares.
        return RunMasks(self._detector, self.store, conversation_id or None)
