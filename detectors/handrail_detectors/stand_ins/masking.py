"""Masks values with stand-ins, and restores them, for one run."""

import functools
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, pairwise
from typing import Any, Final, TypeAlias, TypeVar, final

from handrail.masking import IfUnknown, Masked, Quoter, Waits
from handrail.values import Texts, is_large, read_texts
from handrail_detectors.stand_ins import syntax
from handrail_detectors.stand_ins.conversation import Conversation
from handrail_detectors.stand_ins.escaped_values import value_of
from handrail_detectors.stand_ins.known_values import CLASSES, SHORT_NUMBERS, may_be_short_value, merged
from handrail_detectors.stand_ins.mentions import MentionSearch
from handrail_detectors.stand_ins.replies import answers_in
from handrail_detectors.stand_ins.restoring import RestoredValue, RestoringStream, Swaps, read_with_numbers
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.locator import Locator, free_text
from handrail_detectors.text.redactors import redact_secrets
from handrail_detectors.text.scanning.search import DEFAULT_PLACEHOLDER
from handrail_detectors.text.scanning.writing import Edit, edits_for, written

T = TypeVar('T')
Found: TypeAlias = dict[int, list[Finding]]
"""The findings of each string that has any, by its index."""

_NAME: Final = 'pseudonymize'
_QUICK_TEXT: Final = 4000  # So many characters are searched for known values in a few milliseconds.


@final
class RunStandIns:
    """One run's stand-ins. It is what the core calls `Masks`: see `handrail.protocols`."""

    def __init__(self, locator: Locator, conversation: Conversation) -> None:
        self._locator = locator
        self.conversation = conversation

    async def mask(self, value: Any, waiter: Waits, /, *, known_only: bool = False, question: str = '') -> Masked:
        for locator in (self._locator, redact_secrets.locator):
            if not (locator.is_warm or waiter.blocks):
                await waiter.in_thread(locator.warm_up, _NAME)
        texts = await _run(waiter, is_large(value), self._locator.read, value)
        masked = await self._mask(texts, texts.strings, waiter, known_only, question if type(value) is str else '')
        if SHORT_NUMBERS in self.conversation.entries and not isinstance(value, str):
            return await self._mask_short_numbers(masked, waiter)
        return masked

    async def _mask_short_numbers(self, masked: Masked, waiter: Waits) -> Masked:
        """Mask known values that come back as short numbers, such as `{'ref': 48217}`.

        Detectors are given such a number only in a field that a rule names, so this takes a reading of its own.
        """
        texts = await _run(waiter, is_large(masked.value), read_with_numbers, masked.value)
        numbers = [
            text if may_be_short_value(text, name) else ''
            for text, name in zip(texts.strings, texts.names, strict=True)
        ]
        again = await self._mask(texts, numbers, waiter, known_only=True)
        return Masked(again.value, tuple(sorted({*masked.kinds, *again.kinds})))

    async def _mask(
        self, texts: Texts, searched: list[str], waiter: Waits, known_only: bool, question: str = ''
    ) -> Masked:
        """Mask `texts`. `searched` has its strings, with a blank for any that is to be left alone."""
        is_long = sum(map(len, searched)) > _QUICK_TEXT
        found: Found = {}
        without_secrets: dict[int, str] = {}
        if not known_only:
            found, without_secrets = await self._find(searched, texts.names, waiter)
        strings = [without_secrets.get(at, text) for at, text in enumerate(searched)] if without_secrets else searched
        if question:
            is_slow = is_long or len(question) > _QUICK_TEXT
            if answers := await _run(waiter, is_slow, answers_in, strings[0], question, self._locator):
                found[0] = merged([*found.get(0, ()), *answers])

        new_entries = await _run(waiter, is_long, self._index_entries, strings, found)
        found |= await self._with_known_values(strings, texts.names, found, new_entries, waiter, is_long)
        with_stand_ins, real_values = await _run(waiter, is_long, self._with_stand_ins, strings, found)
        await self.conversation.save(new_entries | real_values, waiter)

        value = await _run(waiter, is_long, texts.rebuild, without_secrets | with_stand_ins)
        return Masked(value, tuple(sorted({finding.name for findings in found.values() for finding in findings})))

    async def restore(
        self, value: Any, waiter: Waits, /, *, if_unknown: IfUnknown = 'hide', code: Mapping[str, Quoter] | None = None
    ) -> RestoredValue:
        in_thread = is_large(value)
        texts = await _run(waiter, in_thread, functools.partial(read_texts, numbers=False), value)
        spellings = await _run(waiter, in_thread, _spellings_in, texts.strings)
        every = [each for some in spellings.values() for each in some]
        values = await self._look_up(waiter, if_unknown, every)
        if if_unknown == 'refuse' and (
            any(each.name not in values for each in every)
            or any(syntax.is_damaged(texts.strings[at], some) for at, some in spellings.items())
        ):
            raise LookupError('A stand-in is mangled, or unknown in this conversation.')

        def rebuild() -> RestoredValue:
            original, swaps = texts.rebuild({}), Swaps(hides_unknown=if_unknown == 'hide')
            changes = {}
            for at, some in spellings.items():
                if code and (quoter := code.get(texts.strings[at])):
                    changes[at] = swaps.restore_code(texts.strings[at], some, values, quoter)
                else:
                    changes[at] = swaps.restore(texts.strings[at], some, values)
            if all(text == texts.strings[at] for at, text in changes.items()):
                return RestoredValue(original, original)
            # A stand-in hides nothing, so one that an object still prints is no reason to give up its type.
            restored = texts.rebuild(changes, may_show_old_text=True)
            return RestoredValue(original, restored, tuple(sorted(swaps.kinds)), swaps)

        return await _run(waiter, in_thread, rebuild)

    def stream(self, waiter: Waits, /) -> RestoringStream:
        return RestoringStream(functools.partial(self._look_up, waiter, 'hide'))

    def settled(self, text: str, /) -> int:
        return syntax.settled(text)

    def holds_stand_in(self, value: Any, /) -> bool:
        spellings = _spellings_in(read_texts(value, numbers=False).strings)
        return any(each.name for some in spellings.values() for each in some)

    async def _look_up(
        self, waiter: Waits, if_unknown: IfUnknown, spellings: list[syntax.Spelling]
    ) -> Mapping[str, str]:
        values = await self.conversation.load((each.name for each in spellings if each.name), waiter)
        if if_unknown == 'hide':
            self.conversation.log_unknown(spellings)
        return values

    async def _find(
        self, strings: list[str], names: Sequence[str | None], waiter: Waits
    ) -> tuple[Found, dict[int, str]]:
        """What the detectors find, and the strings that had to lose their secrets, to which the findings then refer.

        A finding must not take in part of a secret, which the store would keep and give back, nor part of a stand-in.
        Where one does, the string is searched again without those.
        """
        if not (found := await self._find_in(strings, names, waiter)):
            return {}, {}
        is_long = is_large(strings)
        without_secrets = await _run(waiter, is_long, _redact_where_secrets_overlap, strings, names, found)
        again = await _run(waiter, is_long, _where_stand_ins_overlap, strings, found) | without_secrets
        if again:
            blanked = [syntax.blanked(text) for text in again.values()]
            more = await self._find_in(blanked, [names[at] for at in again], waiter)
            found |= {at: more.get(number, []) for number, at in enumerate(again)}
        return found, without_secrets

    async def _find_in(self, strings: Sequence[str], names: Sequence[str | None], waiter: Waits) -> Found:
        locator = self._locator
        given = await waiter.wait(locator.find_async(strings, names), _NAME) if locator.is_async else None
        is_slow = locator.is_slow(strings[0] if len(strings) == 1 else strings)
        findings = await _run(waiter, is_slow, locator.find_all, strings, names, given)
        return dict(compress(enumerate(findings), findings))

    def _index_entries(self, strings: Sequence[str], found: Found) -> dict[str, str]:
        """The entries by which the found values will be recognised when they come back."""
        entries: dict[str, str] = {}
        values = {(each.name, value_of(strings[at], each)) for at, some in found.items() for each in some}
        for kind, real in sorted(values):
            entries |= self.conversation.index.entries_for(kind, real)
        return entries

    async def _with_known_values(
        self,
        strings: Sequence[str],
        names: Sequence[str | None],
        found: Found,
        new_entries: Mapping[str, str],
        waiter: Waits,
        is_long: bool,
    ) -> Found:
        """All the findings of each string that mentions a value in the conversation's index, or in `new_entries`."""
        stored_classes = await self.conversation.classes(waiter)  # Such as numbers or words. Only these are sought.
        if not (value_classes := stored_classes | (new_entries.keys() & CLASSES.keys())):
            return {}

        def start() -> tuple[list[int], MentionSearch]:
            places = [at for at in free_text(strings, names) if not _is_covered(strings[at], found.get(at, []))]
            return places, MentionSearch(self.conversation.index, (strings[at] for at in places), value_classes)

        places, search = await _run(waiter, is_long, start)
        while (needed := search.needs) is not None:
            stored = await self.conversation.load(needed - new_entries.keys(), waiter) if stored_classes else {}
            entries = {name: new_entries[name] for name in needed & new_entries.keys()}
            entries |= {name: stored[name] for name in needed if name in stored}
            await _run(waiter, is_long, search.go_on, entries)

        def combine() -> Found:
            combined = {}
            for at in places:
                if mentions := self._locator.not_allowed(strings[at], search.mentions.get(strings[at], [])):
                    combined[at] = _with_mentions(found.get(at, []), mentions)
            return combined

        return await _run(waiter, is_long, combine) if search.mentions else {}

    def _with_stand_ins(self, strings: Sequence[str], found: Found) -> tuple[dict[int, str], dict[str, str]]:
        """The changed strings by index, and the real values by stand-in."""
        real_values: dict[str, str] = {}

        def stand_in(text: str, finding: Finding) -> Edit:
            real = value_of(text, finding)
            real_values[name := syntax.stand_in_for(finding.name, real, self.conversation.secret)] = real
            return finding.start, finding.end, name

        changed = {
            at: written(strings[at], [stand_in(strings[at], each) for each in some]) for at, some in found.items()
        }
        return changed, real_values


async def _run(waiter: Waits, is_slow: bool, work: Callable[..., T], *arguments: Any) -> T:
    """Call `work`, in a thread if it `is_slow`."""
    return await waiter.in_thread(functools.partial(work, *arguments), _NAME) if is_slow else work(*arguments)


def _spellings_in(strings: Sequence[str]) -> dict[int, list[syntax.Spelling]]:
    """The stand-ins of each string that may hold one, or a remnant of one."""
    if not syntax.may_be_in('\0'.join(strings)):
        return {}
    return {at: list(syntax.spellings_in(text)) for at, text in enumerate(strings) if syntax.may_be_in(text)}


def _redact_where_secrets_overlap(strings: Sequence[str], names: Sequence[str | None], found: Found) -> dict[int, str]:
    """Each string in which a finding overlaps a secret, with all its secrets redacted."""
    all_secrets = redact_secrets.find_all([strings[at] for at in found], [names[at] for at in found])
    return {
        at: written(strings[at], edits_for(secrets, DEFAULT_PLACEHOLDER))
        for (at, findings), secrets in zip(found.items(), all_secrets, strict=True)
        if secrets and _overlap(findings, secrets)
    }


def _where_stand_ins_overlap(strings: Sequence[str], found: Found) -> dict[int, str]:
    """Each string in which a finding overlaps a stand-in."""
    return {
        at: strings[at]
        for at, findings in found.items()
        if syntax.may_be_in(strings[at]) and _overlap(findings, [*syntax.spellings_in(strings[at])])
    }


def _overlap(some: Sequence[Finding], others: Sequence[Finding | syntax.Spelling]) -> bool:
    """Whether a span in one list overlaps one in the other. Neither list may overlap itself."""
    spans = sorted([(each.start, each.end) for each in some] + [(each.start, each.end) for each in others])
    return any(start < end for (_, end), (start, _) in pairwise(spans))


def _with_mentions(findings: list[Finding], mentions: list[Finding]) -> list[Finding]:
    """Add mentions to findings. A rule has settled where its phone starts: a row's label `1` is no country code."""
    phone_ends = {each.end for each in findings if each.name == 'phone'}
    return merged([*findings, *(each for each in mentions if not (each.name == 'phone' and each.end in phone_ends))])


def _is_covered(text: str, findings: list[Finding]) -> bool:
    return any(each.end - each.start == len(text) for each in findings[:1])
