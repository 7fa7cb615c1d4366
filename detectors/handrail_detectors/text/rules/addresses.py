"""Street addresses, known by their field or label. Those in free text are found by `text.addresses`."""

import re

from handrail_detectors.text.rules.fields import WHOLE_KEY, field_rules, spelled
from handrail_detectors.text.rules.rule import Field

_ADDRESS = '(?:address|addr|adres)'
_WHOLE = spelled(
    rf'{_ADDRESS}(?:es)?(?: 1| full| road| jibun| base| text| formatted)?|ship to|bill to|deliver to|residence'
    r'|주소(?:지| 1)?|배송지|배달지|수령지|거주지|수거지|회수지|받는 곳|받으실 곳|도로명|지번'
)
_PART = spelled(
    rf'{_ADDRESS} (?:line|lines|line \d|[23]|detail|dtl|extra|unit|apt|apartment|suite|flat|building|number|house)'
    rf'|(?:detail|detailed|dtl) {_ADDRESS}|street(?: \d| name| number| no| line \d)?|house (?:number|no)'
    r'|(?:shipping|billing|delivery) line \d|상세 주소|나머지 주소|(?:주소|배송지) (?:2|상세)|동 호수'
)
_LINE = spelled(r'line [123]')
_COMPANION = spelled(r'zip(?: code| cd| no)?|post(?:al)? (?:code|cd|no)|postal|zone code|우편 번호')
_POSITION = 'lat|latitude|lng|lon|long|longitude|geo|location|coords|coordinates|위도|경도'
_DEGREES = r'-?\d{1,3}\.\d{3,}(?:, ?-?\d{1,3}\.\d{3,})?'
_UNIT = spelled(r'apt|apartment|suite|flat|building(?: name)?|호수|건물 명')

_OTHER_ADDRESSES = (
    *('ip', 'ipv4', 'ipv6', 'mac', 'mail', 'web', 'url', 'memory', 'mem', 'wallet', 'contract', 'server', 'host'),
    *('remote', 'local', 'bind', 'listen', 'proxy', 'socket', 'network', 'peer', 'virtual', 'load', 'from', 'reply'),
    *('메일', '페이지', '사이트', '웹', '서버', '메모리', '지갑', '링크'),
)
_NO_OTHER_ADDRESS = ''.join(
    # `ip` also ends `ship`.
    rf'(?<!{start}{word})(?<!{start}{word}[ _-])'
    for word in _OTHER_ADDRESSES
    for start in ['[^h]' if word == 'ip' else '']
)
_STARTS_WORD = r'(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))'

_TECHNICAL = r'://|@|\b0x[0-9A-Fa-f]|\d\.\d+\.\d|::|[{}<>=\\_]|\w\('
_KOREAN_PLACE = (
    r'[가-힣][시구군읍면동리로길] ?\d|[가-힣][시도구군] [가-힣]+[구군읍면동로길]\b|\d ?[동호층]'
    '|아파트|빌라|오피스텔|[가-힣](?:마을|단지|타운|맨션|빌딩)|기숙사|대문 ?집'
)
_STREET = r'(?i:\b(?:street|st|road|rd|avenue|ave|lane|drive|way|close|court|house|cottage|box)\b)'


def _is_address(value: str) -> bool:
    """Whether a value reads as a place, and not as a network address or a remark."""
    if len(value) > 400 or re.search(_TECHNICAL, re.sub(r'\\[nr]|<br ?/?>|(?<=[가-힣\d])\(', ' ', value)):
        return False
    if re.search('[가-힣]', value):
        return re.search(_KOREAN_PLACE, value) is not None
    if re.search('[\u3040-\u30ff\u4e00-\u9fff]', value):  # Chinese and Japanese have no spaces.
        return re.search(r'\d', value) is not None
    has_number = re.search(r'(?<![\w#])\d+[A-Za-z]{0,2}\b', value) and re.search(r'[^\W\d]{2}', value)
    is_remark = re.match(r'(?i:an?|the|see|to|if) [a-z\d]', value) or not re.search(r'[\s+]', value)
    return not is_remark and bool(has_number or (value[0].isupper() and re.search(_STREET, value)))


def _is_part(value: str) -> bool:
    return len(value) <= 200 and not re.search(r'://|@|\b0x|[{}<>=_]', value)


def _is_street_line(value: str) -> bool:
    return _is_address(value) and re.search(f'{_STREET}|{_KOREAN_PLACE}', value) is not None


def _leading_address(text: str) -> str:
    """The text up to the end of its sentence, without a Korean request that follows the last number or bracket."""
    text = re.split(r'(?<=[a-z]{4})(?<!Blvd)[.?!] |(?<=\d)[.?!] (?=[A-Z가-힣])| / ', text)[0]
    request = re.search(r'(?<=[\d호층동)]) ?(?:입니다|이에요|예요|이고|이요|으?로 [가-힣 ]+$|에 [가-힣 ]+$)', text)
    return text[: request.start()] if request else text


def _leading_code(text: str) -> str:
    code = re.match(_POSTAL_CODE, text)
    return code[0] if code else ''


_POSTAL_CODE = r'\d{3,5}-\d{3,4}|\d{4,6}(?:-\d{4})?(?!\d)|[A-Za-z]{1,2}\d[A-Za-z\d]? ?\d[A-Za-z][A-Za-z\d]'

RULES = field_rules(
    'street_address',
    'personal',
    Field(
        _PART, _is_part, before=rf'{_STARTS_WORD}(?i:(?<!^ip)(?<!^ip_){_NO_OTHER_ADDRESS})', unquoted=_leading_address
    ),
    Field(_WHOLE, _is_address, before=rf'{_STARTS_WORD}(?i:{_NO_OTHER_ADDRESS})', unquoted=_leading_address),
    Field(rf'(?:{_ADDRESS}|주소|배송지)\.(?:{_COMPANION})', re.compile(_POSTAL_CODE).fullmatch, unquoted=_leading_code),
    Field(rf'(?:{_ADDRESS}|주소|배송지)\.(?:{_POSITION})', re.compile(_DEGREES).fullmatch),
    Field(_LINE, _is_street_line, before=WHOLE_KEY, unquoted=_leading_address),
    Field(_COMPANION, re.compile(_POSTAL_CODE).fullmatch, unquoted=_leading_code, is_companion=True),
    Field(f'{_LINE}|{_UNIT}', _is_part, before=WHOLE_KEY, unquoted=_leading_address, is_companion=True),
    default=False,
)
