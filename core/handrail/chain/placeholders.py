"""Keeps a tool from being given a placeholder in place of the value that was redacted from a result."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Final, final
from urllib.parse import unquote

from handrail.calls import ToolResultInfo
from handrail.context import GuardContext
from handrail.decision import Label
from handrail.values import LimitExceeded, read_texts
from handrail.verdicts import GuardrailResult, stock_block

LABEL: Final = Label('placeholders')

_BUILT_IN: Final = r'redacted:\w+(?=\\?\])'  # From inside its brackets, which a shell command or a pattern escapes.
_LOOKS_LIKE_ONE: Final = re.compile(r'\[[^\[\]\n]{1,40}\]|<[^<>\n]{1,40}>|[*#•●█X]{3,40}|\b[A-Z_]{6,40}\b')
_MOST_LEARNED: Final = 1000


@final
class Placeholders:
    """The placeholders of a policy's result redactors: those that they declare, and those that they are seen to use."""

    def __init__(self, declared: Iterable[str]) -> None:
        self._texts: frozenset[str] = frozenset()
        self._pattern: re.Pattern[str] | None = None
        self._lock = threading.Lock()
        self.add(declared)

    @property
    def texts(self) -> frozenset[str]:
        return self._texts

    def learn(self, before: Any, after: Any) -> None:
        """Note what a redactor that declares no placeholders has put into a result."""
        with suppress(LimitExceeded):
            found = Counter(_LOOKS_LIKE_ONE.findall(_text_of(after)))
            if found.keys() - self._texts and len(self._texts) < _MOST_LEARNED:
                self.add(sorted(found - Counter(_LOOKS_LIKE_ONE.findall(_text_of(before))))[:_MOST_LEARNED])

    def refusal(self, ctx: GuardContext[Any], arguments: Any) -> GuardrailResult | None:
        """The verdict on a call that carries a placeholder which a result in `ctx.history` brought in."""
        try:
            text = _text_of(arguments)
            carried = self._in(f'{text}\0{unquote(text)}' if '%' in text else text)
            if carried and ctx.history_is_complete:
                carried = self._brought_in(carried, ctx.history)
        except LimitExceeded as limit:
            return stock_block(str(limit))
        if not carried:
            return None
        shown = _as_written(min(carried))
        return GuardrailResult.block(
            f'Not run: the arguments hold {shown}, which stands for a value that was hidden from you. The tool would '
            'get that text and not the value. Change only the parts that do not contain it, or leave it out. If you '
            'cannot, tell the user to make this change themselves.'
        )

    def found_in(self, result: Any) -> set[str]:
        """The placeholders that a result holds."""
        with suppress(LimitExceeded):
            return set(map(_as_written, self._in(_text_of(result))))
        return set()

    def _brought_in(self, carried: set[str], history: Sequence[object]) -> set[str]:
        results = (item.result for item in reversed(history) if isinstance(item, ToolResultInfo) and item.has_run)
        return next(filter(None, (carried & self._in(_text_of(result)) for result in results)), set())

    def _in(self, text: str) -> set[str]:
        if (pattern := self._pattern) is None:
            with self._lock:
                texts = map(re.escape, sorted(self._texts, key=len, reverse=True))
                pattern = self._pattern = re.compile('|'.join([_BUILT_IN, *texts]))
        return set(pattern.findall(text))

    def add(self, texts: Iterable[str]) -> None:
        # A plain word, or nothing much, cannot be told from other text.
        distinct = {text for text in texts if len(text.strip()) > 2 and not (text.isalpha() and text.islower())}
        if new := {text for text in distinct if not re.fullmatch(rf'\[{_BUILT_IN}\]', text)}:
            with self._lock:
                self._texts, self._pattern = self._texts | new, None


def _as_written(match: str) -> str:
    return f'[{match}]' if match.startswith('redacted:') else match


def _text_of(value: Any) -> str:
    return '\0'.join(read_texts(value, numbers=False).strings)
