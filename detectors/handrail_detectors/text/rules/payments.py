"""Card numbers, their security codes, and IBANs."""

import re
from collections.abc import Iterable
from functools import cache

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.card_numbers import NEXT_CELL, is_card, is_card_here
from handrail_detectors.text.rules.distant_labels import ENDS_CLAUSE, after_distant_label, before_label
from handrail_detectors.text.rules.fields import column_rules, spelled
from handrail_detectors.text.rules.labels import AMOUNT, joint_with, labelled
from handrail_detectors.text.rules.rule import Field, Rule, Span

_GAP = '(?:[ -]| - |  )'
# Inside a longer run of numbers only the printed groupings count, or every table would hold a card.
_PRINTED, _PRINTED_WITHOUT_SPACES = (
    lazy_pattern(
        rf'(?<!\d)(?=[1-689])(?:(\d{{13,19}})|([1-3]\d{{3}}{gap}\d{{6}}{gap}\d{{4,5}})'
        rf'|((?:\d{{4}}{gap}){{3}}\d{{1,4}})({gap}\d{{3}})?)(?!\d)'
    )
    for gap in (_GAP, '-')
)
_MOST_OTHER_GROUPS = 3
_MOST_NEIGHBOURS = 4  # An expiry's month and year, a security code and a postal code.
_FOUR_DIGITS = lazy_pattern(r'(?<!\d)\d{4}(?!\d)')
_HEX_GROUP = '[0-9A-Fa-f]{4}'
_HEX_GROUPS_BEFORE = lazy_pattern(rf'(?:\b{_HEX_GROUP} ){{0,4}}\Z', re.ASCII)
_DIGIT_BESIDE_LETTER = lazy_pattern(r'\d[A-Fa-f]|[A-Fa-f]\d')
_FRACTION = lazy_pattern(r'(?<=\d\.)|(?<=\d[eE][-+])')


def _cards(match: re.Match[str]) -> Iterable[Span]:
    if number := match['simple']:  # The usual case, decided without a search.
        return (match.span('shape'),) if is_card(number) and is_card_here(match, *match.span('shape')) else ()
    run, start = match['shape'], match.start('shape')
    is_fraction = _FRACTION.match(match.string, start) is not None
    if is_fraction and run.isdigit():
        return ()
    spans = _printed_cards(run, is_fraction=is_fraction, has_fraction=bool(match['fraction']))
    if spans and _is_in_hex_dump(match):
        spans = [(low, high) for low, high in spans if ' ' not in run[low:high]]
    return [(start + low, start + high) for low, high in spans if is_card_here(match, start + low, start + high)]


def _is_in_hex_dump(match: re.Match[str]) -> bool:
    """Whether the run is among groups of four, seven or more in all, of which some mix digits and letters."""
    start = match.start('shape')
    before = _HEX_GROUPS_BEFORE.search(match.string, max(0, start - 20), start)
    others = (before[0] if before else '') + (match['hex'] or '')
    return _DIGIT_BESIDE_LETTER.search(others) is not None and (others + match['shape']).count(' ') >= 6


def _printed_cards(run: str, *, is_fraction: bool, has_fraction: bool) -> list[Span]:
    start, stop = int(is_fraction), len(run) - has_fraction
    spans = _search(_PRINTED, run, start, stop, patience=_MOST_OTHER_GROUPS)
    if spans is None or (spans and _is_row_of_table(run, len(spans))):
        spans = _search(_PRINTED_WITHOUT_SPACES, run, start, stop, patience=len(run))
    return spans or []


def _is_row_of_table(run: str, cards: int) -> bool:
    """Whether a run holds so many other numbers that its spaces part cells. Wider gaps would set a card apart."""
    others = len(run.replace(' - ', ' ').split()) - 4 * cards
    is_crowded = others > _MOST_NEIGHBOURS and '  ' not in run
    return is_crowded or len(_FOUR_DIGITS.findall(run)) > 4 * cards + _MOST_OTHER_GROUPS


def _search(forms: re.Pattern[str], run: str, start: int, stop: int, *, patience: int) -> list[Span] | None:
    """The cards that end by `stop`, or `None` once more than `patience` candidates have proved to be none."""
    spans: list[Span] = []
    while card := forms.search(run, start):
        # A fifth group of three is the security code if the card is whole without it.
        ends = (end for _, end in card.regs[1:] if 0 < end <= stop and is_card(run[card.start() : end]))
        if end := next(ends, 0):
            spans.append((card.start(), end))
        elif (patience := patience - 1) < 0:
            return None
        start = end or card.start() + 1
    return spans


def _is_unbroken_card(value: str) -> bool:
    return value.isascii() and value.isdigit() and is_card(value)


def _are_two_numbers(number: str) -> bool:
    """Whether it reads as a long number beside another, such as a checksum and a size. A stray space is allowed for."""
    groups = re.split('[ -]', number)
    return max(map(len, groups)) > 8 and sum(map(len, groups)) not in (15, 16)


def _freely_grouped_card(match: re.Match[str]) -> Iterable[Span]:
    """Find a card in a run of numbers: all of it, or all but a last group that may be an expiry month or a code."""
    run, start = match['shape'], match.start('shape')
    shorter, _, last = run.rpartition(' ')
    for number in (shorter, run) if len(last) <= 3 and last != run else (run,):
        if not (' ' in number and '-' in number) and is_card(number) and not _are_two_numbers(number):
            return ((start, start + len(number)),)
    return ()


_LETTER_VALUES = str.maketrans({letter: str(10 + index) for index, letter in enumerate('ABCDEFGHIJKLMNOPQRSTUVWXYZ')})


@cache
def _iban_length(country: str) -> int:
    from stdnum import numdb

    structure = numdb.get('iban').info(country)[0][1].get('bban', '')
    return 4 + sum(map(int, re.findall(r'\d+', structure))) if structure else 0


def _iban(match: re.Match[str]) -> Iterable[Span]:
    written, start = match['shape'], match.start('shape')
    length = _iban_length(written[:2].upper())
    end = length + (length - 1) // 4 if written[4] in ' -' else length
    compact = written[:end].replace(' ', '').replace('-', '').upper()
    if not length or len(compact) != length or written[end : end + 1].isalnum():
        return ()
    return ((start, start + end),) if int((compact[4:] + compact[:4]).translate(_LETTER_VALUES)) % 97 == 1 else ()


_GROUP = '[A-Za-z0-9]'
_HEADINGS = '(?:card|cc) n(?:o|um|umber)|(?:credit|debit) card|카드 번호'

_RULES = (
    Rule(
        'iban',
        'personal',
        rf'[A-Za-z]{{2}}\d\d(?:{_GROUP}{{11,30}}|(?:[ -]{_GROUP}{{4}}){{2,7}}(?:[ -]{_GROUP}{{1,3}})?)',
        trigger=r'[A-Za-z]{2}\d\d(?:\w{11}|[ -]\w{4}[ -]\w{4}[ -])',
        locate=_iban,
    ),
    Rule(
        'credit_card',
        'personal',
        rf'(?:(?<![.+-])(?<!{_HEX_GROUP} )(?P<simple>\d{{16}}|\d{{4}}[ -]\d{{4}}[ -]\d{{4}}[ -]\d{{4}})'
        rf'(?![ .-]{{0,3}}\d| {_HEX_GROUP})'
        rf'|(?=\d[\d -]{{12}})\d++(?:{_GAP}\d++(?![A-Za-z]))*+'
        rf'(?=(?P<fraction>\.\d)|(?P<hex>(?: {_HEX_GROUP}\b){{1,4}})|))(?={NEXT_CELL}|)',
        # Times in milliseconds start with 1 and fill logs. A card that does so has fifteen digits.
        trigger=r'(?<!\d)(?:(?:[2-689]|1\d\d)\d{12}'
        r'|\d{4}[ -]{1,3}\d{4}(?:[ -]{1,3}\d{4}[ -]{1,3}\d|\d\d[ -]{1,3}\d{4}))',
        locate=_cards,
        exhaustive=True,
        fields=(Field(spelled(_HEADINGS), _is_unbroken_card),),
    ),
    Rule(
        'credit_card',
        'personal',
        r'(?<!\d[ .-])(?<![A-Za-z]-)(?<!\+)(?!\d{4}[ -]\d{4}[ -]\d{4}[ -]\d|\d{13})'
        r'[1-689](?:[ -]?\d){12,21}+(?![ .]\d|-\w)',
        trigger=r'(?:^|[^\d .]|\D\.|\. ) *(?:[2-689][\d -]{4}|1\d{3}[ -])[\d -]{9}',
        rewind=lambda text, end: end - 14,
        locate=_freely_grouped_card,
    ),
    Rule(
        'credit_card', 'personal', r'(?<![\d\[]\.)\d{4}\.(?:\d{4}\.\d{4}\.\d{4}|\d{6}\.\d{4,5})(?!\.\d)', check=is_card
    ),
    labelled(  # A mistyped number fails its check, but is nearly the real one.
        'iban',
        r'[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?)',
        unsure='iban',
        trigger='iban',
        check=lambda value: len(value.replace(' ', '')) == _iban_length(value[:2]),
    ),
    labelled(  # Korea's domestic cards need not pass the Luhn check, and a mistyped number is nearly the real one.
        'credit_card',
        r'[1-9]\d{3}(?:[ -]?\d{4}[ -]?\d{4}[ -]?\d{3,4}|[ -]\d{6}[ -]\d{4,5})(?!-?\d)',
        unsure=r'(?<!gift.)(?<!gift)(?<!loyalty.)card|cc (?:number|num|no)'
        r'|(?<!기프트)(?<!기프트.)(?<!선물)(?<!포인트)카드',
        trigger=r'card[ _]?[\t-\x1f!-@\[\\|n]|card [iw][sa]|카드|cc[ _]?n',
    ),
    labelled(
        'card_code',
        rf'\d{{3,4}}(?![/-]\d){AMOUNT}',
        unsure=r'cv[vcn]2?|sec(?:urity)? code|card (?:verification (?:code|value)|code)'
        r'|(?:(?<=[34].)|(?<=three.))digit code'
        r'|보안 (?:코드|번호)|카드 (?:뒷면|뒤|비밀 번호|비번)',
        fillers='code|on the back|on back|of (?:the|my) card|코드|숫자|값|에|쪽|의|있는',
        trigger='cv[vcn]|security.?code|sec.?code|card.?[cv]|digit.?code|보안|카드',
    ),
    after_distant_label(
        'card_code',
        rf'(?!20[1-4]\d)\d{{3,4}}{ENDS_CLAUSE}',
        label=r'cv[vc]2?|security code|back of (?:the|my) card|(?:digits|numbers|code) on (?:the )?(?:back|front)'
        r'|보안 코드|카드 (?:뒷면|뒤)|(?:뒷면|뒤|뒷)에? (?:숫자 )?[3세] 자리',
        trigger='cv[vc]|security.?code|back of (?:the|my) card'
        '|(?:digits|numbers|code) on (?:the )?(?:back|front)|보안|카드 ?[뒷뒤]|뒷면|[뒷뒤]에? ?[숫3세]',
    ),
    Rule(  # After a card's number and its expiry date.
        'card_code',
        'personal',
        rf'\d{{3}}(?![/-]\d){AMOUNT}{ENDS_CLAUSE}',
        label=r'(?:(?<=\d{4}[ -])\d{4}[ -]|(?<=\d{8})\d{4})\d{4}[ ,/]{1,3}'
        r'(?:exp(?:iry|ires)?|유효 ?기?간?)?:? ?[01]\d/(?:20)?\d\d',
        joint='[ ,/]{1,3}(?:code:? )?',
        trigger=r'\d{4}[ -]?\d{4}[ ,/]{1,3}(?:\d\d/\d\d|(?i:exp)|유효)',
    ),
    Rule(  # Korean shops ask for the first two digits of a card's PIN.
        'card_code',
        'personal',
        rf'\d\d(?![/-]\d){AMOUNT}',
        label=spelled('(?:비밀 번호|비번) 앞 [2두] 자리'),
        joint=joint_with(),
        trigger='비(?:밀 ?번호|번) ?앞',
    ),
    before_label('card_code', r'\d{3,4}', label='cv[vc]|security code', korean='(?i:cv[vc])|보안 ?코드'),
)
RULES = (
    *_RULES,
    *column_rules('credit_card', _RULES, _HEADINGS),
    *column_rules('card_code', _RULES, 'cv[vc]'),
)
