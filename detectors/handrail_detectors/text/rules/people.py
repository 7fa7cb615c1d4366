"""People's names, known by their field or label. Names in free text are found by `text.names`."""

import re

from handrail_detectors.text.rules.fields import field_rules, spelled
from handrail_detectors.text.rules.rule import Field

_NAME = '(?:full )?(?:name|nm)s?'
_PART = 'first|last|given|family|middle|maiden|sur|fore'
_ROLE = (
    'customer|cust|cstmr|recipient|receiver|rcvr|recv|rcv|rcpt|consignee|buyer|orderer|ordr|purchaser|payer|payee|holder'
    '|cardholder|depositor|dpstr|beneficiary|member|mbr|guest|passenger|patient|employee|emp|applicant|guardian|spouse'
    '|mother|father|person|ship to|bill to|real|legal'
)
_KOREAN_ROLE = (
    '수령인|수령자|수취인|수신인|받는 분|받는 사람|받는 이|받으(?:실|시는) 분|보내는 분|보내는 사람|보내시는 분'
    '|주문자|구매자|예금주|입금자|예약자|신청인|신청자|보호자|명의자|계약자|송하인|수하인|탑승자|투숙객'
)
# These say that the value is a person's name.
_SURE_PART = spelled(rf'(?:{_PART}) {_NAME}|lname|name (?:{_PART})|(?:{_ROLE}) (?:first|last)')
_SURE = spelled(
    rf'(?:{_ROLE}) {_NAME}|name on (?:card|account)|(?:card|account|acct) holder|recipient|consignee|addressee|payee'
    rf'|성명|성함|실명|영문 이름|(?:고객|회원|환자|담당자|대표자) (?:명|이름)|(?:{_KOREAN_ROLE})(?: 명| 이름)?'
)
# These may as well hold the name of a product, a company or a program.
_UNSURE = spelled(
    r'(?:user|display|contact|sender|owner|author|agent|manager|driver|shipping|billing|delivery|account|nick'
    rf'|preferred|emergency contact|kor?|eng?) {_NAME}|(?:full name|name|nm)s?(?: (?:ko|kr|kor|en|eng|full))?'
    r'|customer|buyer|receiver|sender|holder|depositor|beneficiary|guest|passenger|patient|member|contact|owner'
    r'|author|assignee|attn|ship to|bill to|emergency contact|contact person'
    r'|이름|고객|회원|담당자|작성자|대표자|발신인|배송 기사|기사 명'
)
# These mostly hold a person's name, so a Korean word that could be one is taken for one.
_LIKELY = spelled(rf'(?:contact|owner|author|manager|driver) {_NAME}')
_ENDS_ORGANISATION = ('팀', '부', '과', '실', '점', '사', '자', '마트')
_NOTHING_BEFORE = r'(?<![^.\[])|(?<=[\d.] )|(?i:(?<=my )|(?<=the )|(?<=your )|(?<=and ))|(?<=[제내] )'

_LETTERS = r'[^\W\d_](?:[^\W\d_]|[\u0300-\u036f*○●’\'.+-])*+'
_WRITTEN_NAME = rf'{_LETTERS}(?:(?:,? |/| & ){_LETTERS}){{0,6}}(?: ?\([^()]{{1,40}}\))?'
_KOREAN_ENDING = '입니다|이에요|예요|이고요|이구요|이고|이요|이며|으로|님|씨'
_PARTICLE = 'van|von|de[rnl]?|d[aiou]|l[ae]|bin|al'

# What an API puts under a field's name when it speaks of the field: an error, or an order to sort in.
_ABOUT_THE_FIELD = (
    r"(?i:(?:(?:this|the) )?(?:(?:field|value|input|string|(?:\w+ )?name) )?(?:is|must|should|cannot|can't|may not) "
    r'|(?:field )?(?:required|invalid|missing)\b|too (?:short|long)|please |(?:asc|desc)(?:ending)?$)'
    r'|(?:\S+[을를은는이가] )?(?:필수|입력|올바르|유효하)'
)
_NOBODY = r'(?i)self|me|myself|same|other|guest|anonymous|customer|user|default|본인|비회원|익명|동일|상동'


def _is_written_as_name(value: str) -> bool:
    is_code = re.fullmatch(r'[a-z]+(?:\.[a-z]+)+|[a-z]+(?:-[a-z]+){2,}|(?:[A-Z][a-z]{2,}){3,}', value) is not None
    if len(value) > 80 or is_code or re.match(_ABOUT_THE_FIELD, value):
        return False
    return re.fullmatch(_WRITTEN_NAME, value) is not None


def _is_somebody(value: str) -> bool:
    """Whether a whole name is one. "Guest" may be a surname, but is nobody's whole name."""
    return _is_written_as_name(value) and not re.fullmatch(_NOBODY, value)


def _is_name(value: str) -> bool:
    if not _is_somebody(value):
        return False
    from handrail_detectors.text import names  # Loads the weights.

    return names.is_name(value)


def _has_form_of_korean_name(value: str) -> bool:
    if not re.fullmatch('[가-힣]{3}', value) or not _is_somebody(value) or value.endswith(_ENDS_ORGANISATION):
        return False
    from handrail_detectors.text.names import korean  # Loads the weights.

    return korean.has_form_of_name(value)


def _leading_name(text: str) -> str:
    """The name that a text starts with: a Korean word, capitalised words, or a few others that are all there is."""
    if re.match(_ABOUT_THE_FIELD, text[:80]):
        return ''
    if korean := re.match(
        rf'(?:[가-힣] (?=[가-힣]{{2}}(?![가-힣])))?[가-힣*○●]{{1,6}}?(?={_KOREAN_ENDING}|[^가-힣*○●]|$)', text
    ):
        return korean[0]
    word = r'(?:(?:[A-Z]|Mrs?|Ms|Dr|Jr|St)\.|(?![a-z])[^\W\d_](?:[^\W\d_]|[’\'*+-])*+(?![\w@]))'
    if capitalised := re.match(rf'{word}(?:(?:, (?=\S+$)| (?:(?:{_PARTICLE}) ){{0,2}}){word}){{0,5}}', text):
        return capitalised[0]
    clause = re.split(r'[,;(]|\. ', text)[0].rstrip()
    return clause if clause.count(' ') <= 2 and not re.match(r'(?:the|an?|your|if|not?)\b', clause) else ''


RULES = field_rules(
    'person_name',
    'personal',
    Field(_SURE_PART, _is_written_as_name, unquoted=_leading_name),
    Field(_SURE, _is_somebody, unquoted=_leading_name),
    Field(_UNSURE, _is_name, before=_NOTHING_BEFORE, unquoted=_leading_name),
    Field(_LIKELY, _has_form_of_korean_name, before=_NOTHING_BEFORE, unquoted=_leading_name),
    Field('fname', _is_name, unquoted=_leading_name),  # Or a file's.
    Field('성', re.compile('[가-힣]{1,2}$').match, before=_NOTHING_BEFORE, unquoted=_leading_name),
    default=False,
)
