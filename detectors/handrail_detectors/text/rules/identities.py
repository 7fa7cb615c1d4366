"""The national numbers that are found by default."""

import re
from datetime import date

from handrail_detectors.text.rules.rule import Rule

# The numbers from 900 up are taxpayer numbers, which share the form and use only some groups.
_SSN = re.compile(r'(?:(?!000|666|9)\d{3}\D?(?!00)\d\d|9\d\d\D?(?:5\d|6[0-5]|7\d|8[0-8]|9[0-24-9]))\D?(?!0000)\d{4}')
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


def _has_rrn_checksum(value: str) -> bool:
    from stdnum.kr import rrn

    return _has_birth_date(value) and rrn.calc_check_digit(value) == value[-1]


_BIRTH = r'\d\d[01]\d[0-3]\d'

RULES = (
    Rule(
        'us_ssn',
        'personal',
        r'(?<!\d-)\d{3}-\d\d-\d{4}(?!-\d)|(?<!\d\.)\d{3}\.\d\d\.\d{4}(?!\.\d)'
        r'|(?<!\d[ .,-])\d{3} \d\d \d{4}(?![ .,-]\d)',
        trigger=r'\d{3}[ .-]\d\d[ .-]\d{4}',
        check=_is_ssn,
    ),
    Rule('us_ssn', 'personal', r'\d{3}[ -]?\d\d[ -]?\d{4}', label=r'ssn|social[ _-]?security', check=_is_ssn),
    Rule('kr_rrn', 'personal', rf'(?<!\d[.-])(?<!\+){_BIRTH} ?- ?[1-8]\d{{6}}(?!-\d)', check=_has_birth_date),
    # Thirteen bare digits from 15 to 19 are far more often a time in milliseconds.
    Rule('kr_rrn', 'personal', rf'(?<!\d[.-])(?!1[5-9]){_BIRTH}[1-8]\d{{6}}(?![.-]\d)', check=_has_rrn_checksum),
    Rule(
        'kr_rrn',
        'personal',
        rf'{_BIRTH}[ -]?[1-8]\d{{6}}',
        label=r'rrn|주민|등록 ?번호|resident[ _-]?(?:reg|n)',
        check=_has_birth_date,
    ),
)
