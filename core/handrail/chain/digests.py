"""A bounded memory of what a policy has seen, which holds none of it."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from typing import Final, final

CAPACITY: Final = 50_000


@final
class Digests:
    """JSON values, kept as keyed digests, each with an optional note. Thread-safe. The least recently used go first.

    A value that is not plain JSON data is never remembered.
    """

    def __init__(self) -> None:
        self._key = os.urandom(16)  # Without one, a short secret could be guessed from its digest.
        self._digests: OrderedDict[bytes, str] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, value: object, note: str = '') -> None:
        if (digest := self._digest(value)) is not None:
            with self._lock:
                self._digests[digest] = note
                self._digests.move_to_end(digest)
                if len(self._digests) > CAPACITY:
                    self._digests.popitem(last=False)

    def get(self, value: object) -> str | None:
        """The note that `value` was added with, or `None` if it is not known."""
        digest = self._digest(value)
        with self._lock:
            if digest is None or digest not in self._digests:
                return None
            self._digests.move_to_end(digest)
            return self._digests[digest]

    def _digest(self, value: object) -> bytes | None:
        try:
            written = json.dumps(value)
        except (TypeError, ValueError, RecursionError):
            return None
        return hashlib.blake2b(written.encode(), digest_size=16, key=self._key).digest()
