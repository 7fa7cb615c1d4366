"""A bounded memory of what a policy has seen, which holds none of it."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from typing import Final, final

CAPACITY: Final = 50_000


@final
class DigestSet:
    """A thread-safe set of JSON values, kept as keyed digests. The least recently used go first.

    A value that is not plain JSON data is never a member.
    """

    def __init__(self) -> None:
        self._key = os.urandom(16)  # Without one, a short secret could be guessed from its digest.
        self._digests: OrderedDict[bytes, None] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, value: object) -> None:
        if (digest := self._digest(value)) is not None:
            with self._lock:
                self._digests[digest] = None
                if len(self._digests) > CAPACITY:
                    self._digests.popitem(last=False)

    def __contains__(self, value: object) -> bool:
        digest = self._digest(value)
        with self._lock:
            if digest is None or digest not in self._digests:
                return False
            self._digests.move_to_end(digest)
            return True

    def _digest(self, value: object) -> bytes | None:
        try:
            written = json.dumps(value)
        except (TypeError, ValueError, RecursionError):
            return None
        return hashlib.blake2b(written.encode(), digest_size=16, key=self._key).digest()
