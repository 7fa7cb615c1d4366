"""Swaps stand-ins for real values in what the reader of a stream gets."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, final

from handrail.adapter.citations import SHOWN, offset_fields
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
        self._streams: dict[Hashable, tuple[RestoringStream, list[str]]] = {}
        """For each text that has not ended, its stream and the pieces that it was fed."""

    async def feed(self, ref: Hashable, delta: str, *, is_last: bool = False) -> str:
        """Restore a piece of the text at `ref`. The start of a stand-in is held back until the text's last piece."""
        stream, pieces = self._streams.pop(ref) if ref in self._streams else (self._stand_ins.stream(), [])
        if not is_last:
            pieces.append(delta)
            self._streams[ref] = stream, pieces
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

    def fed(self, ref: Hashable) -> str:
        """The text at `ref` so far, with its stand-ins. It is empty once the text has ended."""
        return ''.join(self._streams[ref][1]) if ref in self._streams else ''

    async def offset(self, offset: int, text: str) -> int:
        """Where a place in `text` is once the text is restored."""
        before = text[:offset]
        return offset + len(await self.whole(before)) - len(before)

    async def citation(self, citation: Mapping[str, Any], text: str) -> dict[str, Any]:
        """Restore a citation of `text`: what a reader is shown of it, and the offsets that point into the text."""
        shown = {field: await self.whole(citation[field]) for field in SHOWN if isinstance(citation.get(field), str)}
        moved = {field: await self.offset(citation[field], text) for field in offset_fields(citation)}
        return {**citation, **shown, **moved}

    def is_cut(self, value: Any) -> bool:
        """Whether a string in a partly parsed answer ends inside a stand-in."""
        # A few letters at the end are more likely an ordinary word, and give nothing away.
        return any(
            len(text) - self._stand_ins.masks.settled(text) > len('standin') for text in read_texts(value).strings
        )
