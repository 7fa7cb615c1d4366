"""The guards that `secret_data` and `personal_data` make: they redact what a locator finds, or block the value."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from handrail.calls import payload_of
from handrail.errors import OutputBlocked, PolicyError
from handrail.protocols import TextStream
from handrail.values import MAX_TEXT, LimitExceeded, Texts
from handrail.values.limits import TOO_LONG
from handrail.verdicts import ALLOW, GuardrailResult, stock_block
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.locator import Locator
from handrail_detectors.text.scanning.batch import find_in_each
from handrail_detectors.text.scanning.id_columns import outside_id_columns
from handrail_detectors.text.scanning.long_text import LONG_TEXT, find_in_blocks
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.shared_pass import CURRENT_PASS, SHORT_TEXT, SharedPass
from handrail_detectors.text.scanning.stream import Stream
from handrail_detectors.text.scanning.writing import OnFinding as OnFinding
from handrail_detectors.text.scanning.writing import WritingStream, written

Action: TypeAlias = Literal['redact', 'block']

_NAMES = {'secret': 'secrets', 'personal': 'personal_data'}
_SUBJECTS = {'secret': 'a secret', 'personal': 'personal data'}


class Detector:
    """A guard that swaps what it finds for placeholders, or blocks. Made by `secret_data` and `personal_data`."""

    scans = True

    def __init__(self, locator: Locator, action: Action) -> None:
        self.__name__ = f'{action}_{_NAMES[locator.selection.kind]}'
        self.locator = locator
        self._search = locator.search
        self._action = action
        self.is_redactor = action == 'redact'
        self.placeholders: frozenset[str] | None = frozenset(self._search.placeholders)
        if not self.is_redactor:
            # A chat UI sends a blocked message again as history. To refuse that would end the conversation for good.
            self.history_redactor = type(self)(locator, 'redact')

    def __call__(self, value: Any, /) -> GuardrailResult:
        search = self._search
        if type(value) is str and len(value) <= LONG_TEXT:
            found = search.find(value)
            if not (found and (found := outside_id_columns(search, value, found))):
                return ALLOW
            kinds = {search.names[index] for _, _, index in found}
            if not self.is_redactor:
                return self._refusal(kinds)
            return self._replacement(written(value, search.edits(found)), kinds)
        try:
            texts = self.locator.read(payload_of(value))
            findings = find_in_each(search, texts.strings, texts.names)
            if not findings:
                return texts.verdict({})
            kinds = {search.names[index] for found in findings.values() for _, _, index in found}
            if not self.is_redactor:
                return self._refusal(kinds)
            changes = {at: written(texts.strings[at], search.edits(found)) for at, found in findings.items()}
            return self._changed(value, texts, changes, kinds)
        except LimitExceeded as error:
            return stock_block(str(error))

    def with_notes(self, value: Any, notes: dict[Any, Any], /) -> GuardrailResult:
        """Judge a value as a call does, and share the work with the other detectors that get these notes."""
        if type(value) is str and len(value) <= SHORT_TEXT:
            return self(value)
        token = CURRENT_PASS.set(notes.get(SharedPass) or notes.setdefault(SharedPass, SharedPass()))
        try:
            return self(value)
        finally:
            CURRENT_PASS.reset(token)

    def warm_up(self, *, streams: bool = False) -> None:
        """Compile now what the first scans, and with `streams` the first stream, would stop to compile."""
        self.locator.warm_up(streams=streams)

    def find(self, text: str) -> list[Finding]:
        """The findings in order, with no two overlapping. Raises `LimitExceeded` past 64 MiB."""
        if not isinstance(text, str):
            raise PolicyError(f'{self.__name__}.find() takes a string. For other values, call the detector itself.')
        if len(text) > MAX_TEXT:
            raise LimitExceeded(TOO_LONG)
        return self._find(text)

    def find_all(self, strings: Sequence[str], names: Sequence[str | None] | None = None) -> list[list[Finding]]:
        """`find` for the strings of one value, in one pass. A string's name, such as its dict key, is its setting."""
        return self._find_all(strings, [None] * len(strings) if names is None else names)

    def stream(self, on_finding: OnFinding | None = None) -> TextStream:
        """Start on a text that arrives in chunks. `on_finding` gets each finding, with offsets into the whole text."""
        if self.is_redactor:
            return WritingStream(self._stream, self.locator.placeholder, on_finding)
        return _BlockingStream(self._stream, self._message, on_finding)

    def _find(self, text: str) -> list[Finding]:
        return self.locator.named(outside_id_columns(self._search, text, find_in_blocks(self._search, text)))

    def _find_all(self, strings: Sequence[str], names: Sequence[str | None]) -> list[list[Finding]]:
        return self.locator.find_all(strings, names)

    def _stream(self, on_finding: OnFinding) -> TextStream:
        def report(offset: int, found: list[Found]) -> None:
            for finding in self.locator.named(found, offset):
                on_finding(finding)

        return Stream(self._search, report)

    def _changed(self, value: Any, texts: Texts, changes: Mapping[int, str], kinds: set[str]) -> GuardrailResult:
        return ALLOW if (rebuilt := texts.rebuild(changes)) is payload_of(value) else self._replacement(rebuilt, kinds)

    def _replacement(self, value: Any, kinds: set[str]) -> GuardrailResult:
        return GuardrailResult('replace', None, value, None, tuple(sorted(kinds)))

    def _refusal(self, kinds: set[str]) -> GuardrailResult:
        return GuardrailResult('block', self._message(kinds), found=tuple(sorted(kinds)), is_stock=True)

    def _message(self, kinds: Iterable[str]) -> str:
        return f'The text contains {_SUBJECTS[self.locator.selection.kind]}: {", ".join(sorted(kinds))}.'

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.locator, self._action)

    def __repr__(self) -> str:
        return f'<detector {self.__name__}>'


class _BlockingStream:
    """Passes text on as a redacting stream does, until that one finds a value."""

    def __init__(
        self,
        start: Callable[[OnFinding], TextStream],
        message: Callable[[Iterable[str]], str],
        on_finding: OnFinding | None,
    ) -> None:
        self._stream = start(self._note)
        self._message = message
        self._on_finding = on_finding
        self._kinds: set[str] = set()

    def feed(self, chunk: str, /) -> str:
        return self._unless_found(self._stream.feed(chunk))

    def finish(self) -> str:
        return self._unless_found(self._stream.finish())

    def _note(self, finding: Finding) -> None:
        self._kinds.add(finding.name)
        if self._on_finding is not None:
            self._on_finding(finding)

    def _unless_found(self, text: str) -> str:
        if self._kinds:
            raise OutputBlocked(self._message(self._kinds))
        return text
