"""Dates of birth."""

import re
from collections.abc import Iterator

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.distant_labels import after_distant_label, before_label
from handrail_detectors.text.rules.fields import column_rules, spelled
from handrail_detectors.text.rules.labels import AMOUNT, each_value_of, joint_with, labelled
from handrail_detectors.text.rules.other_numbers import OTHER_NUMBER
from handrail_detectors.text.rules.rule import Field, Rule, Span

_YEAR = r'(?:19|20)\d\d'
_DAY = r'[0-3]?\d'
_MONTH = r'(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?i:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?'
_ORDINAL = rf'{_DAY}(?i:st|nd|rd|th)?'
_KOREAN = rf'(?:(?:19|20)?\d\d ?년도? ?)?[01]?\d ?월 ?{_DAY}(?: ?일)?'
_YEAR_FIRST = rf'(?:19|20)?\d\d(?:[-./,] ?| )[01]?\d(?:[-./,] ?| ){_DAY}|(?:19|20)?\d\d[01]\d[0-3]\d'
_DATE = (
    rf'(?:{_KOREAN}|(?:{_YEAR_FIRST})(?:T\d\d:\d\d[\d:.+Z-]{{0,16}})?|{_DAY}[-./ ]{_DAY}[-./ ](?:19|20)?\d\d'
    rf'|[0-3]\d[0-3]\d(?:19|20)?\d\d|{_DAY}/{_DAY}(?!/)'
    rf'|(?:{_ORDINAL}(?: of |[ -])?{_MONTH}|{_MONTH}\.? {_ORDINAL})'
    rf'(?:(?:,? |-|){_YEAR}|[ -]\'?\d\d(?![\d:]))?(?!,? \d{{4}}))'
    rf'(?!-\d){AMOUNT}'
)
# With little else to go by, a date must be whole, and too long ago for an order or a delivery.
_EARLY_YEAR = r'(?:19[2-9]\d|200\d)'
_EARLY_DATE = (
    rf'{_DAY}[-./]{_DAY}[-./](?:{_EARLY_YEAR}|[4-9]\d)|{_EARLY_YEAR}[-./][01]?\d[-./]{_DAY}'
    rf'|(?:{_EARLY_YEAR}|[4-9]\d)(?:년 ?[01]?\d월 ?{_DAY}일|(?:0[1-9]|1[0-2])[0-3]\d)'
)
_EARLY_DATE_IN_WORDS = rf'(?:{_ORDINAL}(?: of)? {_MONTH}|{_MONTH} {_ORDINAL}),? {_EARLY_YEAR}'
_NAME_BEFORE = r"(?:\b[A-Z][a-z]+ (?:[A-Z]\.? )?[A-Z][A-Za-z'’-]+(?:,| [/-]) |(?<![가-힣])[가-힣]{3}(?: ?[,/] ?| ))\Z"
_HANGUL_DETAIL = '[남여][자성]?(?![가-힣])|서울|경기|부산|인천|대구|대전|광주|울산|세종|강원|제주|[충전경][남북]'
_CONTACT_AFTER = (
    r'(?:, | ?/ ?| - )(?:(?i:order)|\d{1,5} [A-Z]|\(?\d{3}[).-] ?\d{3}|[\w.]{1,32}@)'
    rf'|(?: ?[,/] ?| )(?:010[ -]?\d{{4}}|{_HANGUL_DETAIL})'
)

_BEFORE_BORN = lazy_pattern(rf'(?<!\d)(?:{_KOREAN}|{_YEAR_FIRST}) ?생\Z', re.ASCII)
_BEFORE_CONTACT = lazy_pattern(
    rf'(?=[\dA-Za-z])(?<![\w.-])(?<!\d/)(?:{_EARLY_DATE}|{_EARLY_DATE_IN_WORDS})[ ,/].{{1,8}}\Z', re.ASCII
)

_BIRTH = r'birth|brth|dob|생년월일|출생'
_PART = 'year|month|day|yyyy|yy|mm|dd|연도|년|월|일'
_GIVEN_PART = rf'(?i:{_PART})\\?["\']? ?[:=] ?\\?["\']?\d{{1,4}}'
_GIVEN_PARTS = rf'{_GIVEN_PART}(?:[\\"\',\s]{{1,32}}{_GIVEN_PART}){{0,2}}(?![./-]?\d| ?[년월]|[A-Za-z%]| {_MONTH})'


def _parts(match: re.Match[str]) -> Iterator[Span]:
    return (number.span() for number in re.compile(r'\d+').finditer(match.string, *match.span('parts')))


def _date_start(text: str, end: int) -> int:
    before = text[max(0, end - 24) : end]
    date = _BEFORE_BORN.search(before)
    return end - len(date[0]) if date else end


def _early_date_start(text: str, end: int) -> int:
    found = _BEFORE_CONTACT.search(text, max(0, end - 32), end)
    return found.start() if found else end


def _after_a_name(match: re.Match[str]) -> Iterator[Span]:
    text, start = match.string, match.start('shape')
    before = text[max(0, start - 32) : start]
    if (name := re.search(_NAME_BEFORE, before)) and not re.search(
        rf'{OTHER_NUMBER}|(?i:date)|번호|[일자짜액]\W', name[0]
    ):
        yield match.span('shape')


_RULES = (
    labelled(
        'date_of_birth',
        _DATE,
        sure=r'(?<!발)생년 월일|(?<=of.)birth|birth date|dob|d\.o\.b',
        unsure='birth|brth|brdt|bday|born|(?<![발재회])생[일년]|출생',
        fillers=r';value=date|datetime\.|date(?:time)?|day|dt|ymd|on|in|the|일자?|인|[음양]력|\((?:yy|mm|dd|[/.-]){3,6}\)',
        trigger=r'생년|생일|출생|birth|brth|brdt|bday|born|dob|d\.o\.b',
        more=(each_value_of('dob|of birth|birth (?:date|day)|생년 월일|생일', _DATE),),
    ),
    Rule(
        'date_of_birth',
        'personal',
        rf'(?<![\d.-])(?:{_KOREAN}|{_YEAR_FIRST})(?= ?생(?:$|[^가-힣]|[이입인으은의]))',
        trigger=r'[\d일] ?생',
        rewind=_date_start,
    ),
    after_distant_label(
        'date_of_birth',
        '(?!)',
        telling=f'{_EARLY_DATE}|{_EARLY_DATE_IN_WORDS}',
        label=r'(?<=of.)birth|birth (?:date|day)|b day|born|dob|(?<![발재회])생(?:년 월)?일|생신|음력',
        trigger='birth|b-?day|born|dob|생년|생일|생신|음력',
    ),
    before_label('date_of_birth', _EARLY_DATE, label='dob|date of birth|birthday', korean='(?:제 )?생(?:일|신|년월일)'),
    Rule(  # Among a person's details: after a name, and before an address or a way to reach them.
        'date_of_birth',
        'personal',
        rf'(?:{_EARLY_DATE}|{_EARLY_DATE_IN_WORDS})(?={_CONTACT_AFTER})',
        trigger=r'(?:19\d\d|200\d|\d/\d\d?/[4-9]\d)(?:-\d\d-\d\d)?[ ,][ /-][ \w(]'
        r'|\d[\d일][ ,/]{1,3}(?:010|[^\x00-\x7f])',
        rewind=_early_date_start,
        locate=_after_a_name,
    ),
    Rule(  # dob: {day: 15, month: 3, year: 1990}, and birth_year=1990
        'date_of_birth',
        'personal',
        '(?:)',
        label=rf'(?:{_BIRTH}){joint_with("date")}(?P<parts>{_GIVEN_PARTS})',
        joint='(?:)',
        trigger=f'(?i:{_BIRTH})',
        locate=_parts,
        fields=(Field(spelled(f'(?:{_BIRTH})(?: date)? (?:{_PART})'), re.compile(r'\d{1,4}').fullmatch),),
    ),
)
RULES = (*_RULES, *column_rules('date_of_birth', _RULES, r'dob|d\.o\.b|bi?rth(?: (?:date|day|dt|ymd))?|생년 월일|생일'))
