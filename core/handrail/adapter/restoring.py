"""Swaps stand-ins for real values in what the reader of a stream gets."""

from collections.abc import Callable, Hashable
from typing import Any, Final, final

from handrail.protocols import TextStream
from handrail.values import read_texts

_SHORTEST_CUT: Final = 8
"""So much text held back is the start of a stand-in, and no ordinary word."""


@final
class Restorer:
    """Restores the texts of one response with no further I/O. History and spans never get what it returns."""

    def __init__(self, open_stream: Callable[[], TextStream]) -> None:
        self._open_stream = open_stream
        self._streams: dict[Hashable, TextStream] = {}

    def feed(self, ref: Hashable, delta: str) -> str:
        """Restore a piece of the text at `ref`. The start of a stand-in is held back."""
        if ref not in self._streams:
            self._streams[ref] = self._open_stream()
        return self._streams[ref].feed(delta)

    def flush(self, ref: Hashable) -> str:
        """End the text at `ref`, and return what was held back."""
        return self._streams.pop(ref).finish() if ref in self._streams else ''

    def whole(self, text: str) -> str:
        """Restore a complete text."""
        stream = self._open_stream()
        return stream.feed(text) + stream.finish()

    def so_far(self, text: str) -> str:
        """Restore the start of a text, less a stand-in that is still arriving."""
        return self._open_stream().feed(text)

    def is_cut(self, value: Any) -> bool:
        """Whether a string in a partly parsed answer ends inside a stand-in."""
        for text in read_texts(value).strings:
            (stream := self._open_stream()).feed(text)
            if len(stream.finish()) >= _SHORTEST_CUT:
                return True
        return False
