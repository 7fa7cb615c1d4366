"""A text as finders read it: with no escapes, and no pasted forms."""

import re
from collections.abc import Sequence

from handrail_detectors.text.findings import Finding
from handrail_detectors.text.scanning.escapes import EVERY_ESCAPE, Decoded
from handrail_detectors.text.unicode_forms import PLAIN

# A lone surrogate cannot be encoded, which a model's tokenizer would try.
_NOT_PLAIN = re.compile(rf'[{"".join(PLAIN)}\ud800-\udfff]')


class Reading:
    """The plain text, and the way back from its offsets to those of the text as it was written."""

    def __init__(self, written: str) -> None:
        self._decoded = Decoded(written, EVERY_ESCAPE) if EVERY_ESCAPE.search(written) else None
        text = self._decoded.text if self._decoded else written
        self.text = text if text.isascii() else _NOT_PLAIN.sub(lambda odd: PLAIN.get(odd[0], '\ufffd'), text)

    def as_written(self, findings: Sequence[Finding]) -> list[Finding]:
        """Move findings in `text` to their places in the written text."""
        if self._decoded is None:
            return list(findings)
        extent = self._decoded.extent
        return [Finding(each.name, extent(each.start)[0], extent(each.end - 1)[1]) for each in findings]

    def written_length(self, end: int) -> int:
        """How much of the written text `text[:end]` stands for."""
        return self._decoded.extent(end - 1)[1] if self._decoded and end else end
