"""Tells a secret from the words, placeholders and code that stand where one could."""

import re

_PLACEHOLDER = re.compile(
    r'\$\{|\$\(|\{\{|<%|%\(\w+\)|#\{|\[redacted|\*{3}|\.{3}|…|•|^(?:\$[A-Z_]+\d{0,2}[A-Z_]*|\$[a-z_]+|\$env:\w+|%\w+%|%[sdrv])$'
    r'|^<.*>$|^\{[\w.\[\]!:]*\}$|^\+.*\+$|(?i:x{5}|your[_ -]|[_ -]here$|change[_ -]?(?:me|this)|replace[_ -]?(?:me|this|with)|placeholder)'
)
_REFERENCE = re.compile(
    r'[a-z][a-z0-9+]{1,12}://|(?:~|\.{1,2}|[A-Za-z]:)[/\\]|/[a-z_.]{2,12}/|arn:|projects/|[\w.+-]+@[\w-]+\.[a-z.]+$'
    r'|\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.Z+-]+)?$|[v^~<>=]{0,2}\d+\.\d+[\w.*+-]*$|0x[0-9A-Fa-f_]{1,16}$'
    r'|[\w./-]+\.(?:json|pem|key|txt|ya?ml|p12|pfx|jks|crt|env|py|js|ts|html?)$'
)
_CALL = re.compile(r'[!&*@$(\[]*((?:[A-Za-z_]\w*(?:\??\.|->|::))*[A-Za-z_]\w*)[(\[<]')
_PIECES = re.compile(r'[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+')
_UNSPEAKABLE = re.compile(r'[^aeiouy]{6}|[aeiou]{4}|q[^ul]|j[^aeiousw]|[^aeiouybdn]j|[^aeiouytnr][xz]|[vz][^aeiouyzcl]')
_VOWEL = re.compile('[aeiouy]')
_NAMED_PASSWORD = re.compile(r'(?i)[a-z_.]*(?:pass(?:word|wd)?|pwd?|secret)[a-z_.]*\d?')


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.search(value) is not None or len(set(value)) == 1


def is_random(value: str, *, shortest: int) -> bool:
    """Whether a value looks generated."""
    if len(value) < shortest or _stands_for_another(value) or ' ' in value:
        return False
    if value.isdigit():
        return len(value) >= 20
    pieces = _PIECES.findall(value[:256])
    if sum(map(len, pieces)) < shortest * 3 // 4:
        return False
    return not _reads_as_words(pieces)


def is_chosen_password(value: str) -> bool:
    """Whether a value looks like what a person picks when told to mix letters with digits or signs."""
    if len(value) < 6 or value.count(' ') > 4 or value[0] in ' ,)' or _stands_for_another(value):
        return False
    if _NAMED_PASSWORD.fullmatch(value):
        return False
    mixed = r'[A-Za-z][-_.]?[\d!@#$%^&*]*\d|\d[-_.!@#$%^&*]?[A-Za-z]|[A-Za-z][!@#$^&*]+[A-Za-z\d]|^[A-Z][A-Za-z]+[!@#$]+$|^\d+$'
    return re.search(mixed, value) is not None


def _stands_for_another(value: str) -> bool:
    if is_placeholder(value) or _REFERENCE.match(value):
        return True
    call = _CALL.match(value)
    return call is not None and len(call[1]) > 2 and _reads_as_words(_PIECES.findall(call[1]))


def _reads_as_words(pieces: list[str]) -> bool:
    letters = [piece.lower() for piece in pieces if not piece.isdigit()]
    in_words = sum(len(piece) for piece in letters if _is_word(piece))
    # Names hold a short word or a number here and there: is_valid, sha256.
    rest = sum(map(len, pieces)) - in_words
    return in_words >= 2 * rest or (rest <= 5 and len(pieces) <= 3 and in_words >= rest)


def _is_word(piece: str) -> bool:
    if len(piece) <= 3:
        return piece in _SHORT_WORDS or (
            len(piece) == 3 and _VOWEL.search(piece[:2]) is not None and _is_speakable(piece)
        )
    return len(piece) <= 20 and len(_VOWEL.findall(piece)) * 6 >= len(piece) and _is_speakable(piece)


def _is_speakable(piece: str) -> bool:
    return _UNSPEAKABLE.search(piece) is None


_SHORT_WORDS = frozenset(
    [
        'as',
        'at',
        'by',
        'db',
        'id',
        'in',
        'is',
        'js',
        'my',
        'no',
        'of',
        'on',
        'or',
        'os',
        'to',
        'ctx',
        'cfg',
        'cls',
        'jwt',
        'pwd',
        'sha',
        'src',
        'ssh',
        'ssl',
        'str',
        'the',
        'tls',
        'tmp',
    ]
)
