"""What a policy remembers of conversations whose caller keeps the raw history."""

import json
import os
from collections.abc import Sequence
from typing import Any, Self, final

from handrail.chain.checker import Checker


@final
class ResentMemory:
    """JSON data by key, within one scope. It is bounded and in this process, so anything may be missing."""

    def __init__(self, checker: Checker, scope: Sequence[object]) -> None:
        self._digests = checker.plan.resent
        self._stand_ins = checker.stand_ins
        self._scope = list(scope)
        self._edition = ''
        """Changes when the conversation's stand-ins have expired, which voids all that was kept with them."""
        self._sample: str | None = None
        """A text with a stand-in, by which to tell."""

    @classmethod
    async def opened(cls, checker: Checker, scope: Sequence[object]) -> Self:
        memory = cls(checker, scope)
        if checker.stand_ins is not None:
            await memory._check_stand_ins()
        return memory

    def get(self, key: object) -> Any:
        """What was put under `key`, or `None`."""
        note = self._digests.get([self._scope, self._edition, key])
        return None if note is None else json.loads(note) if note else {}

    def put(self, key: object, data: Any) -> None:
        self._digests.add([self._scope, self._edition, key], json.dumps(data, ensure_ascii=False) if data else '')

    def note_masked(self, text: str) -> None:
        """Note a text that has just been given its stand-ins. The shortest is the cheapest to check."""
        is_shorter = self._sample is None or len(text) < len(self._sample)
        if self._stand_ins is not None and is_shorter and self._stand_ins.masks.holds_stand_in(text):
            self._sample = text
            self._save_edition()

    async def _check_stand_ins(self) -> None:
        assert self._stand_ins is not None
        self._edition, self._sample = json.loads(self._digests.get(self._scope) or '["", null]')
        try:
            if self._sample is not None:
                await self._stand_ins.restore_strictly(self._sample)
        except LookupError:
            self._edition, self._sample = '', None
        if not self._edition:
            self._edition = os.urandom(8).hex()
            self._save_edition()

    def _save_edition(self) -> None:
        self._digests.add(self._scope, json.dumps([self._edition, self._sample]))
