"""The national numbers that are found by default."""

import re
from collections.abc import Iterator
from datetime import date

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.fields import column_rules
from handrail_detectors.text.rules.labels import AMOUNT, field_of, joint_with, labelled
from handrail_detectors.text.rules.other_numbers import (
    follows_another_label,
    is_fraction_or_price,
    unless_labelled_otherwise,
)
from handrail_detectors.text.rules.rule import Rule, Span

# The numbers from 900 up are taxpayer numbers, which share the form and use only some groups.
_SSN = lazy_pattern(
    r'(?:(?!000|666|9)\d{3}[ .-]?(?!00)\d\d|9\d\d[ .-]?(?:5\d|6[0-5]|7\d|8[0-8]|9[0-24-9]))[ .-]?(?!0000)\d{4}'
)
_CENTURIES = {'1': 1900, '2': 1900, '3': 2000, '4': 2000, '5': 1900, '6': 1900, '7': 2000, '8': 2000}


def _is_ssn(value: str) -> bool:
    return _SSN.fullmatch(value) is not None


def _has_birth_date(value: str) -> bool:
    """Whether a resident number starts with a real date. Those issued since October 2020 have no checksum."""
    digits = value.replace('-', '').replace(' ', '')
    try:
        date(_CENTURIES[digits[6]] + int(digits[:2]), int(digits[2:4]), int(digits[4:6]))
    except ValueError:
        return False
    return True


def _unbroken_rrn(match: re.Match[str]) -> Iterator[Span]:
    from stdnum.kr import rrn

    text, value, start = match.string, match['shape'], match.start('shape')
    is_valid = _has_birth_date(value) and rrn.calc_check_digit(value) == value[-1]
    if is_valid and not (is_fraction_or_price(text, start) or follows_another_label(text, start)):
        yield match.span('shape')


def _hyphenated_rrn(match: re.Match[str]) -> Iterator[Span]:
    """Find a resident number that is whole, half masked, or cut after its seventh digit."""
    value, start = match['shape'], match.start('shape')
    if not _has_birth_date(re.sub(f'- ?{_MASK}', '-1', value)) or follows_another_label(match.string, start):
        return
    if match['rest'] is None:  # An order of 30 December 2026 may be 261230-1, and so may a package's version.
        is_recent = '20' <= value[:2] < '35'
        is_joined = re.search(r'[\w.~+:/#-]\Z', match.string[max(0, start - 1) : start], re.ASCII)
        if is_recent or is_joined or (value[-1] in '3478') != (value[:2] < '20'):
            return
    yield match.span('shape')


_BIRTH = r'\d\d[01]\d[0-3]\d'
_MASK = '[*xX●○•■□◯×#?_]'
_HIDDEN = rf'(?:\\?{_MASK}){{3,7}}'

_RULES = (
    Rule(
        'us_ssn',
        'personal',
        rf'(?={_SSN.pattern})(?:(?<!\d-)\d{{3}}-\d\d-\d{{4}}(?!-\d)|(?<!\d\.)\d{{3}}\.\d\d\.\d{{4}}(?!\.\d)'
        r'|(?<!\d[ .,-])\d{3} \d\d \d{4}(?![ .,-]\d))',
        trigger=r'(?<!\d)\d{3}(?:-\d\d-|\.\d\d\.| \d\d )\d{4}',
        locate=unless_labelled_otherwise,
    ),
    Rule(
        'us_ssn',
        'personal',
        r'\d{3}[ -]?\d\d[ -]?\d{4}',
        label=r'ssn|social(?:[ _-]?security| is|:)',
        check=_is_ssn,
        fields=(field_of('ssn|social security', r'\d{9}', '', _is_ssn),),
    ),
    Rule(  # The last four digits, which serve to prove who one is.
        'us_ssn',
        'personal',
        rf'\d{{4}}(?![ -]?\d){AMOUNT}',
        label=r'last (?:4|four)(?: digits)?(?: of)?(?: my| the)? (?:ssn|social(?: security)?)'
        r'|ssn[ _](?:end(?:s|ing)(?: in| with)?|last[ _]?(?:4|four))',
        joint=joint_with('are'),
        trigger='(?i:last 4|last four|ssn[ _][el])',
    ),
    Rule(
        'kr_rrn',
        'personal',
        rf'(?<!\d[.-])(?<!\+){_BIRTH} ?- ?'
        rf'(?:(?P<rest>[1-8]\d{{6}}|(?:[1-8]\d{{0,3}})?{_HIDDEN})|[1-8](?![.~+_]\w))(?!-\d)',
        trigger=rf'(?<!\d){_BIRTH} ?-[^09a-f]',
        locate=_hyphenated_rrn,
    ),
    # Thirteen bare digits from 15 to 19 are far more often a time in milliseconds.
    Rule(
        'kr_rrn',
        'personal',
        rf'(?<!\d[.-])(?!1[5-9]){_BIRTH}[1-8]\d{{6}}(?![.-]\d)',
        trigger=r'(?<!\d)(?:[02-9]\d{12}|\d[0-4]\d{11})',  # With a date's `[01]`, Hyperscan stops at each 0 and 1.
        locate=_unbroken_rrn,
    ),
    Rule(
        'kr_rrn',
        'personal',
        rf'{_BIRTH}[ -]?[1-8]\d{{6}}',
        label=r'rrn|jumin|주민|등록 ?번호|resident[ _-]?(?:reg|n)',
        check=_has_birth_date,
    ),
    labelled(  # Either half of the number.
        'kr_rrn',
        rf'(?:{_BIRTH}(?:[ -]?[1-8](?:\d{{6}}|{_HIDDEN})?)?|[1-8]\d{{6}}){AMOUNT}',
        unsure='주민 (?:등록 )?(?:번호|앞|뒤|뒷)|민번|jumin|rrn',
        fillers='뒷|front|back',
        trigger='주민|민번|jumin|rrn',
    ),
)
RULES = (
    *_RULES,
    *column_rules('us_ssn', _RULES, 'ssn|social security(?: n(?:o|umber))?'),
    *column_rules('kr_rrn', _RULES, '주민 (?:등록 )?번호|jumin no|rrn'),
)
