"""Swaps stand-ins for real values in what the reader of a stream gets."""

from collections.abc import Callable, Hashable
from typing import Any, final

from handrail.chain.stand_ins import StandIns
from handrail.masking import RestoringStream
from handrail.values import read_texts


@final
class Restorer:
    """Restores the texts of one response. History and spans never get what it returns.

    If the store of stand-ins fails, a method ends the run and raises.
    """

    def __init__(self, stand_ins: StandIns, fail: Callable[[Exception], object]) -> None:
        self._stand_ins = stand_ins
        self._fail = fail
        self._streams: dict[Hashable, RestoringStream] = {}

    async def feed(self, ref: Hashable, delta: str, *, is_last: bool = False) -> str:
        """Restore a piece of the text at `ref`. The start of a stand-in is held back until the text's last piece."""
        stream = self._streams.pop(ref, None) or self._stand_ins.stream()
        if not is_last:
            self._streams[ref] = stream
        try:
            return await stream.feed(delta, is_last=is_last)
        except Exception as error:
            self._fail(error)
            raise

    async def flush(self, ref: Hashable) -> str:
        """End the text at `ref`, and return what was held back."""
        return await self.feed(ref, '', is_last=True)

    async def whole(self, text: str) -> str:
        """Restore a complete text."""
        return await self.feed(object(), text, is_last=True)

    async def so_far(self, text: str) -> str:
        """Restore the start of a text, less a stand-in that is still arriving."""
        return await self.whole(text[: self._stand_ins.masks.settled(text)])

    def is_cut(self, value: Any) -> bool:
        """Whether a string in a partly parsed answer ends inside a stand-in."""
        # A few letters at the end are more likely an ordinary word, and give nothing away.
        return any(
            len(text) - self._stand_ins.masks.settled(text) > len('standin') for text in read_texts(value).strings
        )
