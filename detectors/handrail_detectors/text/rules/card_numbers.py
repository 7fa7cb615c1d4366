"""Tells a payment card's number from other long numbers, by its digits and by what stands beside it.

One number in ten passes the Luhn check. So digits with no breaks, which is how ids are written, give way to a label for
something else. A card in its printed groups never does.
"""

import re

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.other_numbers import (
    follows_any_id_label,
    is_fraction_or_price,
    is_named_otherwise,
    words_before,
)

# Nearly every card in use: sixteen digits from any network, American Express, Diners Club and UnionPay's debit cards.
_USUAL = lazy_pattern(
    rb'(?:[456]\d{3}|3[05689]\d\d|220[0-4]|22[2-9]\d|2[3-6]\d\d|27[01]\d|2720|(?:8[126]|9[4-8])\d\d)\d{12}'
    rb'|3[47]\d{13}|3[0689]\d{12}|62\d{17}'
)
# Visa's and Maestro's other lengths, the longer ones that some networks reserve, airlines' cards and JCB's old ones.
# No airline has the code 000, and fifteen digits from 1396 to 1407 are the address of a thread on Linux.
_RARE = (
    rb'4\d{12}(?:\d{5,6})?|(?:5[06-8]|6\d)\d{11,17}|(?:220[0-4]|35[2-8]\d|3[0689]\d\d)\d{13,15}'
    rb'|(?!1000|139[6-9]|140[0-7])(?:1\d{3}|2131)\d{11}'
)
_ISSUED = lazy_pattern(_USUAL.pattern + b'|' + _RARE)
_DOUBLED = bytes.maketrans(b'0123456789', b'0246813579')
_ZERO = ord('0')

_CARD_WORD = (
    r'(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))(?:cc|ccn|pan|visa|amex|maestro|jcb|diners|discover|union ?pay'
    r'|credit|debit|acc(?:oun)?t|payment.?method|pay|paying|charge|bill)s?(?-i:(?![a-z]))|(?<!dis)card|카드|결제'
)
# It stops at a finding or at what took the place of one.
_TALK_OF_CARDS = lazy_pattern(rf'(?=[^\W\d])(?:{_CARD_WORD})(?![\w-]*-[a-z]{{16}})[^\d\]@\n\x00]{{0,40}}\Z', re.I)
_IN_DATA_BEFORE = lazy_pattern(r"""(?:[,;\t|]|[\d"'\]],\s+|\[\s*)\\?["']?\Z|[_/]\Z|(?:\w|[:=(,] ?)-\Z""", re.ASCII)

NEXT_CELL = r"""(?P<cell>["']?[,;\t|](?:["']?(?P<expiry>[01]?\d[/,](?:20)?[2-4]\d(?![\d/.]))|[^ \r\n]))"""
"""For a look ahead from the number: the start of the next cell of a row, which may be an expiry date."""


def is_card(number: str) -> bool:
    """Whether an issuer could have given out the number."""
    digits = number.encode().translate(None, b' -.')
    luhn = sum(digits[::-2] + digits[-2::-2].translate(_DOUBLED)) - _ZERO * len(digits)
    return luhn % 10 == 0 and _ISSUED.fullmatch(digits) is not None


def is_card_here(match: re.Match[str], start: int, end: int) -> bool:
    """Whether a card's number is one where it stands. The match has looked ahead for `NEXT_CELL`."""
    text = match.string
    number = text[start:end]
    if not number.isdigit():
        return True
    if is_fraction_or_price(text, start):
        return False
    if not (follows_any_id_label(text, start) or (not _USUAL.fullmatch(number.encode()) and _is_in_data(match, start))):
        return True
    return _TALK_OF_CARDS.search(words_before(text, start)) is not None and not is_named_otherwise(text, start)


def _is_in_data(match: re.Match[str], start: int) -> bool:
    """Whether a program put the number there, in a row, a list, a path or a name, and no expiry date after it."""
    if match['expiry']:
        return False
    before = words_before(match.string, start)
    return bool(_IN_DATA_BEFORE.search(before) or (match['cell'] and not before.endswith(' ')))
