"""Masks values with stand-ins, and restores them, for one run."""

import functools
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress, pairwise
from typing import Any

from handrail.protocols import TextStream
from handrail.values import read_texts
from handrail_detectors.stand_ins import syntax
from handrail_detectors.stand_ins.known_values import KnownValues
from handrail_detectors.stand_ins.store import Store
from handrail_detectors.text.redactors import Detector, Finding, redact_secrets

Finder = Callable[[Sequence[str], Sequence[str | None]], list[list[Finding]]]


class RunMasks:
    """Masks and restores for one run. `reveal` is the strict `restore`, which refuses an unknown stand-in.

    It remembers what it has saved or loaded, so that a method asks the store once at most, and often not at all.
    """

    def __init__(self, detector: Detector, store: Store, conversation_id: str | None) -> None:
        self._detector = detector
        self._store = store
        self._conversation_id = conversation_id
        self._secret = os.urandom(32) if conversation_id is None else store.secret_for(conversation_id)
        self._values: dict[str, str] = {}  # By stand-in.
        self._known = KnownValues(())

    def mask(self, value: Any, kinds: set[str] | None = None, /) -> Any:
        texts = read_texts(value)
        made: dict[str, str] = {}
        # A number found by its label may come back bare, as in a restored answer. Only its stand-in leads to it.
        wanted = [each for each in self._unknown_in(texts.strings) if not each.startswith('standin-email-')]

        def new_stand_in(kind: str, real: str) -> str:
            stand_in = syntax.stand_in_for(kind, real, self._secret)
            made[stand_in] = real
            return stand_in

        def known_stand_in(stand_in: str, real: str) -> str:
            made[stand_in] = real
            return stand_in

        changes = _mask_findings(texts.strings, texts.names, self._detector.find_all, new_stand_in)
        self._exchange({name: real for name, real in made.items() if name not in self._values}, wanted)
        if self._values:
            strings = texts.strings.copy()
            for index, text in changes.items():
                strings[index] = text
            known = self._known
            if len(known) != len(self._values):
                known = self._known = KnownValues(list(self._values.items()))
            if known.any_in(strings):
                changes |= _mask_findings(strings, texts.names, known.find_all, known_stand_in)
        self._note(kinds, made)
        return texts.rebuild(changes)

    def reveal(self, value: Any, kinds: set[str] | None = None, /) -> Any:
        texts = read_texts(value, numbers=False)
        suspects = {index: text for index, text in enumerate(texts.strings) if syntax.REMNANT.search(text)}
        if any(syntax.REMNANT.search(syntax.INTACT.sub(' ', text)) for text in suspects.values()):
            raise LookupError('A stand-in is mangled.')
        self._exchange({}, self._unknown_in(suspects.values()))
        self._note(kinds, syntax.stand_ins_in('\0'.join(suspects.values())))
        return texts.rebuild(
            {index: syntax.INTACT.sub(self._restore_strictly, text) for index, text in suspects.items()}
        )

    def restore(self, value: Any, kinds: set[str] | None = None, /) -> Any:
        texts = read_texts(value, numbers=False)
        holders = {index: text for index, text in enumerate(texts.strings) if syntax.MARK in text}
        self._exchange({}, self._unknown_in(holders.values()))
        self._note(kinds, syntax.stand_ins_in('\0'.join(holders.values())))
        return texts.rebuild({index: syntax.restore(text, self._values) for index, text in holders.items()})

    def restorer(self) -> Callable[[], TextStream]:
        self._exchange({}, None)
        return functools.partial(syntax.RestoringStream, self._values)

    def _note(self, kinds: set[str] | None, stand_ins: Collection[str]) -> None:
        if kinds is not None:
            kinds.update(syntax.kind_of(stand_in) for stand_in in stand_ins if stand_in in self._values)

    def _restore_strictly(self, found: re.Match[str]) -> str:
        if found[0] not in self._values:
            raise LookupError('A stand-in is unknown in this conversation.')
        return self._values[found[0]]

    def _unknown_in(self, strings: Collection[str]) -> list[str]:
        text = '\0'.join(strings)
        if syntax.MARK not in text:
            return []
        return [stand_in for stand_in in syntax.stand_ins_in(text) if stand_in not in self._values]

    def _exchange(self, save: Mapping[str, str], load: Collection[str] | None) -> None:
        if self._conversation_id is not None and (save or load or load is None):
            self._values.update(self._store.exchange(self._conversation_id, save, load))
        self._values.update(save)  # Only now: after a failure, the next check must try to save them again.


def _mask_findings(
    strings: Sequence[str], names: Sequence[str | None], find: Finder, stand_in: Callable[[str, str], str]
) -> dict[int, str]:
    """Put `stand_in(name, value)` in place of each finding, and return the changed strings by index."""
    findings = find(strings, names)
    indices = list(compress(range(len(strings)), findings))
    if not indices:
        return {}
    all_secrets = redact_secrets.find_all([strings[index] for index in indices], [names[index] for index in indices])
    changes = {}
    for index, secrets in zip(indices, all_secrets, strict=True):
        text, found = strings[index], findings[index]
        if secrets and _overlap(found, secrets):
            # A stand-in would hide the secret from later guards, then give it back. So it goes first, and for good.
            text = _replaced(text, secrets, lambda name, secret: f'[redacted:{name}]')
            [found] = find([text], [names[index]])
        changes[index] = _replaced(text, found, stand_in)
    return changes


def _overlap(some: list[Finding], others: list[Finding]) -> bool:
    """Whether a finding in one list overlaps one in the other. Neither list may overlap itself."""
    spans = sorted((finding.start, finding.end) for finding in (*some, *others))
    return any(start < end for (_, end), (start, _) in pairwise(spans))


def _replaced(text: str, findings: list[Finding], replacement: Callable[[str, str], str]) -> str:
    parts: list[str] = []
    done = 0
    for finding in findings:
        start, end = finding.start, finding.end
        parts += text[done:start], replacement(finding.name, text[start:end])
        done = end
    parts.append(text[done:])
    return ''.join(parts)
