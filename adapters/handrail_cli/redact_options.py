"""Turns the flags of `handrail redact` into its two detectors: one for secrets, then one for personal data."""

import functools
import pkgutil
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Final

from handrail import PolicyError
from handrail.guards import is_async, name_of
from handrail.protocols import TextStream
from handrail_cli.exits import Misuse
from handrail_cli.user_code import running_guards
from handrail_detectors import Finding, personal_data, secret_data
from handrail_detectors.text.detector import Detector, OnFinding
from handrail_detectors.text.passage_stream import PassageStream
from handrail_detectors.text.rules import CATALOGUE, Kind
from handrail_detectors.text.scanning.file_stream import FileStream
from handrail_detectors.text.scanning.rule_matcher import Found
from handrail_detectors.text.scanning.search import DEFAULT_PLACEHOLDER
from handrail_detectors.text.scanning.writing import WritingStream, edits_for, written
from handrail_detectors.text.selection import rule_advice

_FLAGS: Final = {'regions': 'region', 'fields': 'field', 'finders': 'finder'}


@dataclass(frozen=True, slots=True)
class Flags:
    """The flags as they were typed. Each may be repeated."""

    only: Sequence[str] = ()
    also: Sequence[str] = ()
    without: Sequence[str] = ()
    regions: Sequence[str] = ()
    extra: Sequence[str] = ()
    fields: Sequence[str] = ()
    allow: Sequence[str] = ()
    finders: Sequence[str] = ()
    placeholder: str | None = None


class Redaction:
    """The detectors that the flags ask for. Raises `Misuse` if they are wrong."""

    def __init__(self, flags: Flags) -> None:
        self.placeholder = DEFAULT_PLACEHOLDER if flags.placeholder is None else flags.placeholder
        extra = _patterns(flags.extra)
        fields: dict[str, list[str]] = {}
        for kind, names in _pairs('--field', 'KIND=NAME', flags.fields):
            fields.setdefault(kind, []).extend(_split([names]))
        own = {'extra': extra, 'fields': fields, 'finders': list(map(_finder, flags.finders))}
        secret, personal = (_choice(kind, flags, {*extra, *fields}) for kind in ('secret', 'personal'))
        regions = _split(flags.regions)
        shared: dict[str, Any] = {'allow': flags.allow, 'placeholder': self.placeholder}
        try:
            self._secrets = secret_data(**secret, **shared) if _selects_any('secret', secret) else None
            self._personal = None
            if _selects_any('personal', personal) or any(own.values()):
                self._personal = personal_data(**personal, **own, regions=regions, **shared)  # type: ignore[arg-type]
                self._personal.locator.load()
        except PolicyError as error:
            raise Misuse(_in_terms_of_flags(error)) from None
        if self._personal is None and regions:
            raise Misuse("--region adds forms of phone number, so the rules must include 'phone'.")
        if self._personal is None and self._secrets is None:
            raise Misuse('--without leaves nothing to look for.')
        self.reads_words = self._personal is not None and self._personal.locator.has_finders

    def whole(self, text: str) -> tuple[str, bool]:
        """A whole text redacted, and whether anything was found. It spares the time that streams take to start."""
        has_findings = False
        for detector in filter(None, (self._secrets, self._personal)):
            findings = detector.find(text)
            text = written(text, edits_for(findings, self.placeholder))
            has_findings |= bool(findings)
        return text, has_findings

    def streams(self, on_secret: OnFinding, on_personal: OnFinding) -> tuple[TextStream, TextStream]:
        """Start on one file. The second stream is to be fed what the first returns."""
        return _writing_stream(self._secrets, on_secret), _writing_stream(self._personal, on_personal)

    def bare_streams(self, on_secret: OnFinding, on_personal: OnFinding) -> tuple[TextStream, TextStream]:
        """As `streams`, but these add no quotes to JSON, so that a finding's place can be worked out."""
        return _bare_stream(self._secrets, on_secret), _bare_stream(self._personal, on_personal)


class _Unchanged:
    def feed(self, chunk: str, /) -> str:
        return chunk

    def finish(self) -> str:
        return ''


def _writing_stream(detector: Detector | None, on_finding: OnFinding) -> TextStream:
    if detector is None:
        return _Unchanged()
    return WritingStream(functools.partial(_bare_stream, detector), detector.locator.placeholder, on_finding)


def _bare_stream(detector: Detector | None, on_finding: OnFinding) -> TextStream:
    if detector is None:
        return _Unchanged()
    locator = detector.locator
    if locator.has_finders:
        # No verdict on the whole text follows here, so a user's finder too can be given some passages at a time.
        return PassageStream(locator, on_finding, FileStream)

    def report(offset: int, found: list[Found]) -> None:
        for finding in locator.named(found, offset):
            on_finding(finding)

    return FileStream(locator.search, report)


def _choice(kind: Kind, flags: Flags, own: set[str]) -> dict[str, Any]:
    """Give `only`, `also` and `without` for the detector of one kind."""
    kinds = dict.fromkeys(own, 'personal') | {rule.name: rule.kind for rule in CATALOGUE}
    choice: dict[str, Any] = {}
    for option, given in (('only', flags.only), ('also', flags.also), ('without', flags.without)):
        names = _split(given)
        if given and not names:
            raise Misuse(f'--{option} is empty. Name a rule: `handrail rules` lists them.')
        if unknown := next((name for name in names if name not in kinds), None):
            raise Misuse(f'--{option} names no rule {unknown!r}. {rule_advice(unknown, "secret", "personal")}')
        if names:
            choice[option] = [name for name in names if kinds[name] == kind]
    return choice


def _selects_any(kind: Kind, choice: dict[str, Any]) -> bool:
    defaults = {rule.name for rule in CATALOGUE if rule.kind == kind and rule.default}
    chosen = choice['only'] if 'only' in choice else defaults.difference(choice.get('without', ()))
    return bool(chosen or choice.get('also'))


def _split(given: Iterable[str]) -> list[str]:
    return [item.strip() for items in given for item in items.split(',') if item.strip()]


def _pairs(flag: str, form: str, given: Iterable[str]) -> list[tuple[str, str]]:
    matches = [re.fullmatch(r'(?s)([\w-]+)=(.+)', each) for each in given]
    if not all(matches):
        raise Misuse(f'{flag} takes {form}, where KIND is a name such as member_id.')
    return [(match[1], match[2]) for match in matches if match]


def _patterns(given: Iterable[str]) -> dict[str, str]:
    patterns: dict[str, str] = {}
    for kind, pattern in _pairs('--extra', 'KIND=REGEX', given):
        if patterns.setdefault(kind, pattern) != pattern:
            raise Misuse(f'--extra gives {kind} twice. Join the patterns with |.')
    return patterns


def _finder(name: str) -> Callable[[str], Iterable[Finding]]:
    """Import a user's finder, and make it sync. What it prints goes to standard error, and not into the text."""
    if ':' not in name:
        raise Misuse(f'--finder takes MODULE:FUNCTION, not {name!r}.')
    with running_guards():
        try:
            target = pkgutil.resolve_name(name)
            finder = target() if isinstance(target, type) else target  # As in a policy file.
        except (Exception, SystemExit) as error:
            raise Misuse(f'--finder cannot import {name}: {type(error).__name__}: {error}') from None
    if not callable(finder):
        raise Misuse(f'--finder {name} is no function.')

    @functools.wraps(finder, assigned=(), updated=())
    def find(text: str) -> Any:
        import anyio

        with running_guards():
            return anyio.run(finder, text) if is_async(finder) else finder(text)

    find.__name__ = name_of(finder)
    return find


def _in_terms_of_flags(error: PolicyError) -> str:
    message = str(error).partition(': ')[2]
    return re.sub(r'`(\w+)(?:\[[^`]*\])?`', lambda option: f'--{_FLAGS.get(option[1], option[1])}', message)
