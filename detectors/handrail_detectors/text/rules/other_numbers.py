"""Tells when what stands before a number marks it as no personal data: a label, a key, a URL's path or a prefix.

Each test reads only the words next to the number. No finding is among those, so redaction cannot change its answer.
"""

import re
from collections.abc import Iterator

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.rule import Span

OTHER_NUMBER = (
    r'(?i:order|invoice|tracking|ticket|receipt|sku|item|model|part|product|serial|version|error|coupon|promo|\bref'
    r'|주문|송장|택배|등기|상품|제품|모델|품번|승인|쿠폰|오류|에러|접수|예약|사업자|금액)'
)
"""A word that puts a doubtful value in more doubt, wherever it stands between the value and its label."""

# The number after one of these is the thing's own: "order 123".
_NUMBERED = (
    'order|ord|invoice|inv|tracking|shipment|parcel|waybill|awb|ticket|receipt|sku|item|model|part|product|serial'
    '|version|build|coupon|promo|ref|barcode|ean|gtin|upc|isbn|imei|blk|block|trace|span|txn|job|thread|inode|offset'
    '|seed|nonce|hash|checksum|cursor|timestamp|price|amount|total|subtotal|size|bytes'
    '|주문|송장|택배|등기|상품|제품|모델|품번|쿠폰|바코드|금액|가격|합계'
)
# These may as well lead to what somebody wrote, so they need a word such as "id": `{"message": "4111..."}`.
_IDENTIFIED = (
    'message|msg|tweet|status|post|comment|event|request|req|session|transaction|correlation|task|run|batch|file'
    '|photo|video|media|channel|error|reference|booking|reservation|confirmation|case|shipping|package'
    '|배송|거래|승인|오류|에러|접수|예약|사업자|사업자 ?등록|일련|추적|메시지|게시글|문서'
)
_NUMBER_WORDS = 'id|ids|id_str|number|numbers|num|nbr|no|nr|code|번호|코드|아이디|명'
_ID_WORDS = 'id|ids|id_str|uid|uuid|guid|pid|tid|sid|xid'
_LINKS = 'is|was|은|는|이|가'

_EDGE = r'(?=[^\W\d])(?:(?<![A-Za-z])|(?<=\\[nt])|(?-i:(?<=[a-z])(?=[A-Z])))'
# A comma, a tab or a line break may lead to another cell, unless a colon comes first.
_MARKS = r"""(?:[ :=#*_(\["'`>\\\x02-]|(?<=["'])\]|(?<=[:\[])\s++|(?<=no)\.|(?<=ref)\.){0,12}+"""
_TO_NUMBER = rf'(?: ?(?:{_LINKS}))?{_MARKS}\Z'
_THING = f'{_EDGE}(?:{_NUMBERED}|{_IDENTIFIED})'
_NAMED = lazy_pattern(rf'{_THING}[ _.-]?(?:{_NUMBER_WORDS}|#){_TO_NUMBER}|/{_THING}(?:e?s)?/\Z', re.I)
_MENTIONED = lazy_pattern(rf'{_EDGE}(?:{_NUMBERED}){_TO_NUMBER}', re.I)
_ANY_ID = lazy_pattern(rf'{_EDGE}(?:{_ID_WORDS}){_TO_NUMBER}|/[a-z_-]+s/\Z', re.I)

_LOOK_BACK = 64
_LAST_WORDS = '|'.join((_NUMBERED, _NUMBER_WORDS, _ID_WORDS, _LINKS))
# Reading backwards from the number rules out most text far sooner than a search for the labels does.
_LAST_WORD_REVERSED = lazy_pattern(rf'[\s!"$-+\-.:<-@\[-`\x02]*+(?:[/#]|[\da-f]{{4}}u\\|{_LAST_WORDS[::-1]})', re.ASCII)
_ESCAPED_HANGUL = lazy_pattern(r'\\u([a-dA-D][0-9a-fA-F]{3})')
_IN_EMAIL = lazy_pattern(r'@[\w.-]*+\Z')
_FRACTION_OR_PRICE = lazy_pattern(r"""(?<=[$£€₩¥])|(?<=\.)(?<![^\s\d,;:=|(\["'\x02+-]\.)|(?<=\d[eE][-+])""")


def is_named_otherwise(text: str, start: int) -> bool:
    """Whether the number is plainly called something else: "order no.", `trace_id`, 주문번호, `/invoices/`."""
    return _ends_with(text, start, _NAMED)


def follows_another_label(text: str, start: int) -> bool:
    """Whether the number is named otherwise, or comes straight after a word such as "order" or "price"."""
    return _ends_with(text, start, _NAMED, _MENTIONED)


def follows_any_id_label(text: str, start: int) -> bool:
    """Whether the number follows another label, or is the id of anything. A person's id may be a national number."""
    return _ends_with(text, start, _NAMED, _MENTIONED, _ANY_ID)


def is_fraction_or_price(text: str, start: int) -> bool:
    """Whether the digits follow a decimal point, with or without a zero before it, or a currency's sign."""
    return _FRACTION_OR_PRICE.match(text, start) is not None


def unless_labelled_otherwise(match: re.Match[str]) -> Iterator[Span]:
    """For `Rule.locate`: take a value by its shape alone, unless it is announced as another kind of number."""
    if not follows_another_label(match.string, match.start('shape')):
        yield match.span('shape')


def words_before(text: str, start: int) -> str:
    """The text that a label may be in, with Korean that JSON has escaped made readable."""
    before = text[start - _LOOK_BACK if start > _LOOK_BACK else 0 : start]
    return _ESCAPED_HANGUL.sub(lambda code: chr(int(code[1], 16)), before) if '\\u' in before else before


def _ends_with(text: str, start: int, *labels: re.Pattern[str]) -> bool:
    if not _LAST_WORD_REVERSED.match(text[start - 24 if start > 24 else 0 : start][::-1].lower()):
        return False
    before = words_before(text, start)
    found = filter(None, (label.search(before) for label in labels))
    return any(not _IN_EMAIL.search(before, 0, label.start() + 1) for label in found)
