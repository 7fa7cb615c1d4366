"""Masks values with stand-ins, and restores them, for one run."""

import functools
from bisect import bisect_right
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from itertools import accumulate, compress, pairwise
from typing import Any, Final, TypeVar, final

from handrail.masking import IfUnknown, Masked, Quoter, Waits
from handrail.values import Texts, is_large, read_texts
from handrail_detectors.stand_ins import syntax
from handrail_detectors.stand_ins.conversation import Conversation
from handrail_detectors.stand_ins.escaped_values import value_of
from handrail_detectors.stand_ins.known_values import CLASSES, SHORT_NUMBERS, may_be_short_value, merged
from handrail_detectors.stand_ins.restoring import RestoredValue, RestoringStream, Swaps, read_with_numbers
from handrail_detectors.text.findings import Finding
from handrail_detectors.text.locator import Locator, free_text
from handrail_detectors.text.redactors import redact_secrets
from handrail_detectors.text.scanning.escapes import BARRIER
from handrail_detectors.text.scanning.search import DEFAULT_PLACEHOLDER
from handrail_detectors.text.scanning.writing import Edit, edits_for, written

T = TypeVar('T')

_NAME: Final = 'pseudonymize'
_NEAR: Final = 200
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
        if SHORT_NUMBERS not in self.conversation.entries or isinstance(value, str):
            return masked
        # The first reading has short numbers only in the fields that a rule names.
        texts = await _run(waiter, is_large(value), read_with_numbers, masked.value)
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
        conversation = self.conversation
        strings, names = searched.copy(), texts.names
        is_long = sum(map(len, strings)) > _QUICK_TEXT
        found = {} if known_only else await self._find(strings, names, waiter)
        if question and (answers := self._answers_to(question, strings[0])):
            found[0] = merged([*found.get(0, ()), *answers])
        new = await _run(waiter, is_long, self._index_entries, strings, found)

        stored = await conversation.classes(waiter)
        if classes := stored | (new.keys() & CLASSES.keys()):
            search = self._search(strings, names, found, classes)
            wanted = await _run(waiter, is_long, _advance, search, None)
            while wanted is not None:
                known = await conversation.load(wanted - new.keys(), waiter) if stored else {}
                present = {name: new[name] for name in wanted & new.keys()}
                present |= {name: known[name] for name in wanted if name in known}
                wanted = await _run(waiter, is_long, _advance, search, present)

        changes = await _run(waiter, is_long, self._with_stand_ins, strings, found, new)
        changes = {at: text for at, text in enumerate(strings) if text is not searched[at]} | changes
        await conversation.save(new, waiter)
        kinds = {finding.name for findings in found.values() for finding in findings}
        return Masked(await _run(waiter, is_long, texts.rebuild, changes), tuple(sorted(kinds)))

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
            return RestoredValue(original, texts.rebuild(changes), tuple(sorted(swaps.kinds)), swaps)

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

    async def _find(self, strings: list[str], names: Sequence[str | None], waiter: Waits) -> dict[int, list[Finding]]:
        """What the detectors find, by string. A string in which that overlaps a secret loses its secrets for good."""
        found = await self._find_in(strings, names, waiter)
        is_long = is_large(strings)
        again = await _run(waiter, is_long, _to_search_again, strings, names, found) if found else {}
        if again:
            more = await self._find_in(list(again.values()), [names[at] for at in again], waiter)
            found |= {at: more.get(number, []) for number, at in enumerate(again)}
        return found

    async def _find_in(
        self, strings: Sequence[str], names: Sequence[str | None], waiter: Waits
    ) -> dict[int, list[Finding]]:
        locator = self._locator
        given = await waiter.wait(locator.find_async(strings, names), _NAME) if locator.is_async else None
        is_slow = locator.is_slow(strings[0] if len(strings) == 1 else strings)
        findings = await _run(waiter, is_slow, locator.find_all, strings, names, given)
        return dict(compress(enumerate(findings), findings))

    def _answers_to(self, question: str, reply: str) -> list[Finding]:
        """What rules find at the start of a reply, read after its question: "Your date of birth?" "3/15/90"."""
        lead = f'{syntax.blanked(question)[-_NEAR:].rstrip()} '
        text = lead + syntax.blanked(reply)[: 2 * _NEAR]
        found = self._locator.named(self._locator.search.find(text), -len(lead))
        answers = [each for each in found if each.start >= 0 and each.end <= _NEAR]
        # A reply that holds a secret is left to the rules that have weighed it against that secret.
        return [] if answers and redact_secrets.find(text[len(lead) :]) else answers

    def _index_entries(self, strings: Sequence[str], found: Mapping[int, list[Finding]]) -> dict[str, str]:
        entries: dict[str, str] = {}
        values = {(each.name, value_of(strings[at], each)) for at, some in found.items() for each in some}
        for kind, real in sorted(values):
            entries |= self.conversation.index.entries_for(kind, real)
        return entries

    def _search(
        self,
        strings: Sequence[str],
        names: Sequence[str | None],
        found: dict[int, list[Finding]],
        classes: Collection[str],
    ) -> Generator[set[str], Mapping[str, str], None]:
        """Add the conversation's known values to `found`. It yields the entries that it needs."""
        open_places = [at for at in free_text(strings, names) if not _is_covered(strings[at], found.get(at, []))]
        distinct = list(dict.fromkeys(strings[at] for at in open_places))
        starts = [0, *accumulate(len(text) + len(BARRIER) for text in distinct)]
        mentions: dict[str, list[Finding]] = {}
        for each in (yield from self.conversation.index.search(BARRIER.join(distinct), classes)):
            number = bisect_right(starts, each.start) - 1
            shift = starts[number]
            mentions.setdefault(distinct[number], []).append(Finding(each.name, each.start - shift, each.end - shift))
        for at in open_places if mentions else ():
            if more := self._locator.not_allowed(strings[at], mentions.get(strings[at], [])):
                found[at] = merged([*found.get(at, ()), *more])

    def _with_stand_ins(
        self, strings: Sequence[str], found: Mapping[int, list[Finding]], entries: dict[str, str]
    ) -> dict[int, str]:
        """The changed strings, by index. Their stand-ins are added to `entries`."""

        def stand_in(text: str, finding: Finding) -> Edit:
            real = value_of(text, finding)
            entries[name := syntax.stand_in_for(finding.name, real, self.conversation.secret)] = real
            return finding.start, finding.end, name

        return {at: written(strings[at], [stand_in(strings[at], each) for each in some]) for at, some in found.items()}


async def _run(waiter: Waits, is_slow: bool, work: Callable[..., T], *arguments: Any) -> T:
    """Call `work`, in a thread if it `is_slow`."""
    return await waiter.in_thread(functools.partial(work, *arguments), _NAME) if is_slow else work(*arguments)


def _advance(search: Generator[set[str], Any, None], present: Mapping[str, str] | None) -> set[str] | None:
    """Send a search the entries that exist, and return those that it needs next, or `None` once it is done."""
    try:
        return search.send(present)
    except StopIteration:
        return None


def _spellings_in(strings: Sequence[str]) -> dict[int, list[syntax.Spelling]]:
    """The stand-ins of each string that may hold one, or a remnant of one."""
    if not syntax.may_be_in('\0'.join(strings)):
        return {}
    return {at: list(syntax.spellings_in(text)) for at, text in enumerate(strings) if syntax.may_be_in(text)}


def _to_search_again(
    strings: list[str], names: Sequence[str | None], found: Mapping[int, list[Finding]]
) -> dict[int, str]:
    """The strings in which a finding takes in part of a secret or a stand-in, as they must be searched again.

    Their secrets are redacted in `strings`. A stand-in would keep the secret in the store, and give it back.
    """
    all_secrets = redact_secrets.find_all([strings[at] for at in found], [names[at] for at in found])
    again = {}
    for (at, findings), secrets in zip(found.items(), all_secrets, strict=True):
        if secrets and _overlap(findings, secrets):
            again[at] = strings[at] = written(strings[at], edits_for(secrets, DEFAULT_PLACEHOLDER))
        if syntax.may_be_in(strings[at]) and (at in again or _overlap(findings, [*syntax.spellings_in(strings[at])])):
            again[at] = syntax.blanked(strings[at])
    return again


def _overlap(some: Sequence[Finding], others: Sequence[Finding | syntax.Spelling]) -> bool:
    """Whether a span in one list overlaps one in the other. Neither list may overlap itself."""
    spans = sorted([(each.start, each.end) for each in some] + [(each.start, each.end) for each in others])
    return any(start < end for (_, end), (start, _) in pairwise(spans))


def _is_covered(text: str, findings: list[Finding]) -> bool:
    return any(each.end - each.start == len(text) for each in findings[:1])
