"""Telephone numbers."""

import re
from collections.abc import Iterable
from functools import cache, partial
from string import ascii_lowercase

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.distant_labels import STAND_IN_ENDING, before_label
from handrail_detectors.text.rules.fields import column_rules
from handrail_detectors.text.rules.labels import (
    after_its_type,
    digit_count,
    each_value_of,
    field_of,
    joint_with,
    labelled,
    opens_next_row,
)
from handrail_detectors.text.rules.other_numbers import (
    OTHER_NUMBER,
    is_fraction_or_price,
    is_named_otherwise,
    unless_labelled_otherwise,
)
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import LINE_BREAK, QUOTE

_EXTENSION = r'(?: ?(?:x|ext\.? ?)\d{1,6})?'
# Letters typed against a printed number. Without them in the match, only its first groups would be taken.
_GLUED = r'(?P<glued>(?<=[ .-]\d{4})[A-Za-z][A-Za-z\d]{0,16})?'
_GROUPS = r'(?:(?:[ .-]|[ .-]?\(|\)[ .-]?)?\d)'
_SLASH = r' ?/ ?(?=\d{3})'  # After the area code, in German and its neighbours.
_DIGIT_RUN = lazy_pattern(r'\d+')
_DECIMAL = lazy_pattern(r'\+\d+\.\d+')
_AS_IN_WHOIS = lazy_pattern(r'\+\d{1,3}\.\d{8,}')  # With fewer digits it is more likely a latitude.
_IN_A_SUM = lazy_pattern(r'(?<=[A-Za-z])(?<!\\[bfnrtv])(?<![\d\[][mK])')
_IP_ADDRESS = lazy_pattern(r'(?:[12]?\d?\d\.){3}[12]?\d?\d')
_NOT_A_NUMBER = lazy_pattern(
    r'(?:19|20)\d\d([.-])[01]?\d\1[0-3]?\d(?!\d)|[0-3]?\d([.-])[0-3]?\d\2(?:19|20)\d\d(?!\d)|\d+\.\d+$|(?:19|20)\d\d-(?:19|20)\d\d$'
    rf'|{_IP_ADDRESS.pattern}$'
)

_NORTH_AMERICAN = (
    r'(?:(?:00)?1[ .-]?)?\(\d{3}\)[ -]?\d{3}[ .-]?\d{4}|(?:(?:00)?1[.-])?[2-9]\d\d(?:-\d{3}-|\.\d{3}\.)\d{4}'
)
_KOREAN_AREA = r'0(?:2|[3-6][1-5]|70|1[016-9])'
_KOREAN = (
    rf'(?:{_KOREAN_AREA}(?:[.-]|\) ?| - )|\({_KOREAN_AREA}\) ?)\d{{3,4}}(?:[.-]| - )\d{{4}}'
    r'|010[ ~-]?\d{4}[ ~-]?\d{4}|050\d?-\d{3,4}-\d{4}'
)
# Their printed groupings tell these from other numbers: Britain's mobiles, and Australia's numbers.
_SPACED = r'07[1-57-9]\d\d(?: \d{6}| \d{3} \d{3}|-\d{6})|04\d\d(?: \d{3} |-\d{3}-)\d{3}|\(0[2378]\) \d{4} \d{4}'
_UNPUNCTUATED = r'1?[2-9]\d\d ?[2-9]\d\d ?\d{4}|0[1-9]\d{0,3} ?\d{3,4} ?\d{3,4}'
_IN_HANGUL = '[공영]일[공영](?:[ -]?[공영일이삼사오육륙칠팔구]{4}){2}'
_TALK_OF_CALLS = lazy_pattern(
    r'(?i)\b(?:call|callback|text|txt|ring|phone|cell|mobile|mob|landline|reach|sms|whatsapp|voicemail'
    r'|(?:new|contact|my) (?:number|no)|get me)s?\b'
    r"(?P<words>[a-z ,.'’!?:;()-]*(?:\n(?:customer|user|caller):[a-z ,.'’]*)?)\Z"
)
_LEADS_TO_NUMBER = lazy_pattern(
    r"(?i)(?:\A|[,.!?:;-]|['’]s|\b(?:is|its|at|on|to|use|try|me|her|him|number|landline|instead|now)) \(?\Z"
)
_LOOK_BACK = 60
_KOREAN_MOBILE = r'010-\d{4}-\d{4}'
_LONGEST_WORD = 16

_VERBS = 'call|text|ring', 'reach', 'contact'
_RARE_WORDS = (
    'telephone|telefon|teléfono|téléphone|cellphone|phone|mobile|fax|whatsapp|sms|hotline|msisdn|my number'
    '|연락처|휴대폰|핸드폰'
)
_COMMON_WORDS = 'tel|tél', 'cell|dial', '전화|팩스|电话|電話|手机|手機|携帯'
_WORDS = (
    rf'{_RARE_WORDS}|{"|".join(_COMMON_WORDS)}|contact[ _]?n(?:umber|o)'
    rf'|(?:{"|".join(_VERBS)})(?: (?:me|us|him|her)(?: back)?(?: at| on)?| at| on)'
)
# Each alternative has about one length, and takes enough after a common word to pass over most of its uses.
_TRIGGER = '|'.join(
    (
        f'{_RARE_WORDS}|contact[ _]?n',
        *(rf'(?:{words})[\t-@\\_ns번号番은는は是为]' for words in _COMMON_WORDS),
        *(f'(?:{verbs}) (?:(?:me|us|at|on)[ :]|him|her)' for verbs in _VERBS),
    )
)
_FILLER = r'(?:[ _-]?(?:number|num|no|nr|is|was|at|on|번호|号码|番号|[은는は是为号])){0,3}'
_JOINT = (
    rf'(?i:[seo]?{_FILLER})(?:{QUOTE}\]?)?(?:>(?=[\d ()+.-]{{7,32}}</)|(?: ?=>)?[ .#*:=\t-]{{0,6}})'
    rf'(?:{LINE_BREAK}[ \t]{{0,8}})?(?:{QUOTE}|\x02)?'
)
_VCARD_PARAMETERS = r'(?:;[\w=,"-]++){1,8}:(?:tel:)?'
_KINDS_OF_PHONE = 's|home|work|mobile|primary|main'
_WHOLE_NUMBER = r'(?:\+?\d{1,4}[ .-]?)?\(?\d{2,5}\)?[ .-]?\d{3,4}[ .-]?\d{3,4}(?![.-]?\d)'


def _is_whole_number(value: str) -> bool:
    return 9 <= digit_count(value) <= 13


@cache
def _national_lengths(calling_code: str) -> frozenset[int]:
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, PhoneMetadata

    regions = COUNTRY_CODE_TO_REGION_CODE.get(int(calling_code), ())
    plan = PhoneMetadata.metadata_for_region_or_calling_code(int(calling_code), regions[0]) if regions else None
    return frozenset(plan.general_desc.possible_length if plan and plan.general_desc else ())


def _has_possible_length(digits: str) -> bool:
    for size in (1, 2, 3):
        if lengths := _national_lengths(digits[:size]):
            national = digits[size:]
            return len(national) in lengths or (national[0] == '0' and len(national) - 1 in lengths)
    return False


def _is_valid(number: str, region: str | None) -> bool:
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False


def _beginnings(number: str, fewest: int) -> list[tuple[int, str]]:
    """Where a number could end, longest first, with its digits so far. What follows it may be another number."""
    found, digits = [], ''
    for group in _DIGIT_RUN.finditer(number):
        digits += group[0]
        if fewest <= len(digits) <= 15 and number[group.end() : group.end() + 1] in ('', ' '):
            found.append((group.end(), digits))
    return found[::-1]


def _span(match: re.Match[str], end: int) -> Iterable[Span]:
    is_in_brackets = match['number'].startswith('(') and ')' not in match['number']
    start = match.start('number') + is_in_brackets
    is_whole = end == len(match['number']) and not match.groupdict().get('glued')
    return ((start, match.end('shape') if is_whole else match.start('number') + end),)


def _international(match: re.Match[str]) -> Iterable[Span]:
    number = match['number']
    if _DECIMAL.fullmatch(number) and not (_AS_IN_WHOIS.fullmatch(number) and _is_valid(number, None)):
        return ()
    if _IP_ADDRESS.fullmatch(number.partition(' ')[0], 1):
        return ()
    if number[1:].isdigit() and _IN_A_SUM.match(match.string, match.start('number')):
        return ()
    ends = [end for end, digits in _beginnings(number, 8) if _has_possible_length(digits)]
    if len(ends) > 1:
        ends = [end for end in ends if _is_valid(number[:end], None)] or ends
    return _span(match, ends[0]) if ends else ()


def _introduced(match: re.Match[str]) -> Iterable[Span]:
    number = match['number']
    ends = _beginnings(number, 7)
    if not ends or _NOT_A_NUMBER.match(number) or opens_next_row(match):
        return ()
    # Once there are ten digits, a group after a space is more likely the next thing said, unless all are spaced.
    whole = [end for end, digits in ends if len(digits) >= 10 and (' ' not in number[:end] or '-' in number[:end])]
    return _span(match, whole[-1] if whole else ends[0][0])


def _printed(match: re.Match[str]) -> Iterable[Span]:
    """Take a number by its form. A mere "orders" or 예약 before it may say what to call it for."""
    text, start = match.string, match.start('shape')
    is_another = is_named_otherwise(text, start) or (match['shape'].isdigit() and is_fraction_or_price(text, start))
    return () if is_another else (match.span('shape'),)


def _national(regions: tuple[str, ...], match: re.Match[str]) -> Iterable[Span]:
    number = match['number']
    if not _NOT_A_NUMBER.match(number) and not re.match(r'\d \d ', number) and _printed(match):
        for end, _ in _beginnings(number, 7):
            if any(_is_valid(number[:end], region) for region in regions):
                return _span(match, end)
    return ()


def _unpunctuated_start(text: str, end: int) -> int:
    return end - 10  # The trigger ends with the number's first ten characters.


def _valid_in_the_us(match: re.Match[str]) -> Iterable[Span]:
    return unless_labelled_otherwise(match) if _is_valid(match['shape'], 'US') else ()


def _word_start(text: str, mobile_end: int) -> int:
    start = mobile_end - len('010-0000-0000')
    before = text[max(0, start - _LONGEST_WORD) : start]
    return start - len(before) + len(before.rstrip(ascii_lowercase))


def _in_talk_of_calls(match: re.Match[str]) -> Iterable[Span]:
    """Take bare digits that are a valid number, if the words before them are of calling and name no other number."""
    start, number = match.start('shape'), match['shape']
    before = match.string[max(0, start - _LOOK_BACK) : start]
    talk = _TALK_OF_CALLS.search(before)
    if not talk or not _LEADS_TO_NUMBER.search(talk['words']):
        return ()
    if re.search(
        rf'{OTHER_NUMBER}|{STAND_IN_ENDING}|(?i:\b(?:id|code|account|case|parcel|package|isbn|size|says|said|shows)\b)',
        talk['words'],
    ):
        return ()
    if number[0] == '0':
        is_valid = 10 <= digit_count(number) <= 11
    else:
        is_valid = not number.startswith('214748364') and _is_valid(number, 'US')  # The largest integer is in Dallas.
    return (match.span('shape'),) if is_valid else ()


@cache
def national_rule(regions: tuple[str, ...]) -> Rule:
    """Make the rule for numbers as they are dialled inside any of the regions."""
    return Rule(
        'phone',
        'personal',
        rf'(?<!\d[.,:/-])(?:(?<!\d )|(?=[0(]))(?P<number>\(?\d{_GROUPS}{{6,16}}){_EXTENSION}(?![.,:/-]\d)',
        trigger=r'\(?\d[\d ().-]{6}',
        locate=partial(_national, regions),
    )


_RULES = (
    Rule(
        'phone',
        'personal',
        rf'(?<![\d)])(?<![\d.][eE])(?P<number>\+[1-9]\d\d? (?:\(0\) ?)?\d{{1,4}}{_SLASH}{_GROUPS}{{4,12}}'
        rf'|(?:\+[1-9]|\(\+[1-9](?=\d{{0,2}}\))){_GROUPS}{{7,20}}){_EXTENSION}',
        trigger=r'\(?\+[1-9][\d ()./-]{7}',
        locate=_international,
    ),
    Rule(
        'phone',
        'personal',
        rf'(?<!\d[.-])(?:{_NORTH_AMERICAN}){_EXTENSION}(?![.-]\d)',
        trigger=r'(?:(?:00)?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}[.-]\d{3}[.-])\d{4}',
        locate=_printed,
    ),
    Rule(
        'phone',
        'personal',
        rf'(?<!\d[.-])(?:{_KOREAN})(?![.-]\d)',
        trigger=r'(?<!\d)(?:\(?0[1-7]\d{0,2}[ ).-]{1,3}\d{3,4}[ .-]|010[\d ~-]{8})',
        locate=_printed,
    ),
    Rule(
        'phone',
        'personal',
        rf'(?<!\d[ .,-])(?<![#-])(?:{_SPACED})(?![.-]\d| \d{{3}})',
        trigger=r'(?<!\d)(?:0(?:7\d{3}|4\d\d)[ -]\d{3}|\(0[2378]\) \d{4} )',
        locate=unless_labelled_otherwise,
    ),
    Rule(  # Among words, and not in a row of numbers.
        'phone',
        'personal',
        r'(?:(?<=[A-Za-z]\s)|(?<=[A-Za-z][,.:?]\s))[2-9]\d\d [2-9]\d\d \d{4}(?![\s.,:/-]\d)',
        trigger=r'(?<!\d)[2-9]\d\d [2-9]\d\d \d{4}',
        locate=_valid_in_the_us,
    ),
    Rule(
        'phone',
        'personal',
        rf'(?<=[ (])(?:{_UNPUNCTUATED})(?![.,:/-]\d)',
        trigger=r'[!-/:-z][ (]{1,2}\d\d[\d ]{7}\d',
        rewind=_unpunctuated_start,
        locate=_in_talk_of_calls,
    ),
    Rule(  # No other number is printed as a Korean mobile is, so letters may touch it.
        'phone',
        'personal',
        rf'(?<!\d[.-])[a-z]{{0,{_LONGEST_WORD}}}(?P<value>{_KOREAN_MOBILE})(?![.-]?\d|-\w){_GLUED}',
        trigger=_KOREAN_MOBILE,
        rewind=_word_start,
    ),
    Rule('phone', 'personal', _IN_HANGUL),
    before_label(
        'phone',
        _UNPUNCTUATED,
        label=r'cell|mobile|phone|contact number|best number',
        korean='제 (?:번호|연락처)',
        check=_is_whole_number,
    ),
    Rule(
        'phone',
        'personal',
        rf'(?P<number>0\d{{1,4}}{_SLASH}{_GROUPS}{{4,12}}|\+?\(?\d{_GROUPS}{{6,20}}){_EXTENSION}{_GLUED}',
        label=rf'(?<!\bi)(?:{_WORDS})',  # Not an iPhone.
        trigger=f'(?i:{_TRIGGER})',
        joint=f'(?:{_JOINT}|{_VCARD_PARAMETERS}|{joint_with(_KINDS_OF_PHONE)}(?={_WHOLE_NUMBER}))',
        locate=_introduced,
        fields=(
            field_of(
                rf'(?<!\bi)(?:{_RARE_WORDS}|{"|".join(_COMMON_WORDS)}|contact)',
                _WHOLE_NUMBER,
                _KINDS_OF_PHONE,
                _is_whole_number,
            ),
            each_value_of('phone(?: number)?|연락처|전화 번호|휴대폰(?: 번호)?', _WHOLE_NUMBER, _is_whole_number),
        ),
    ),
    after_its_type('phone', _WHOLE_NUMBER, 'phone|mobile|fax|sms', _is_whole_number),
    labelled(  # Short labels say less, so the number must be a whole one.
        'phone',
        _WHOLE_NUMBER,
        unsure=r'h\.?p|ph|mbl|mob|mphone|contact(?==)|best number(?: to (?:call|reach))?|(?<![가-힣])폰번?|[제내] 번호',
        trigger=r'h\.?p(?:[ :="\'\\n]|_n)|ph[:.=]|mbl[_n]|mob[ _:n]|mphone|contact=|best.?number|폰|[제내] ?번호',
        check=_is_whole_number,
    ),
    labelled(  # Koreans leave out the 010 that all their mobiles start with.
        'phone',
        r'(?!20\d\d.20)[2-9]\d{3}[ -]\d{4}(?![ .-]?\d)',
        unsure='(?<![가-힣])(?:폰번?|[제내] 번호)',
        trigger='폰|[제내] ?번호',
    ),
)
_HEADINGS = (
    '(?:phone|mobile|tel|cell|hp|mbl)(?: n(?:o|um|umber))?|contact n(?:o|umber)'
    '|연락처|전화(?: 번호)?|(?:휴대|핸드)폰(?: 번호)?'
)
RULES = (*_RULES, *column_rules('phone', _RULES, _HEADINGS))
