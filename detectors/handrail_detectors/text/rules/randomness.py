"""Tells a secret from the words, placeholders and code that stand where one could."""

import re
from operator import add
from string import punctuation

_PLACEHOLDER = re.compile(
    r'[$#]\{\w\w|\$\([a-z_]{3}|\{\{(?: |[\w.]{3})|<%[= ]|%\(\w+\)s|\*{3}|\.{3}|…|•'
    r'|^(?:\$[A-Z_]+\d{0,2}[A-Z_]*|\$[a-z_]+|\$env:\w+|%\w+%|%[sdrv]|<.*>|\{[\w.\[\]!:]*\}|\+.*\+)$'
    r'|\[\^?(?:a-[fz]|0-9|A-[FZ])|redacted'
    r'|x{5}|your[_ -]|[_ -]here$|(?:change|replace)[_ -]?(?:me|this|with)|placeholder',
    re.IGNORECASE,
)
# URLs, paths, addresses, dates, versions and file names.
_REFERENCE = re.compile(
    r'[a-z][a-z0-9+]{1,12}://|(?:~|\.{1,2}|[A-Za-z]:)[/\\]|/[a-z_.]{2,12}/|arn:|projects/|[\w.+-]+@[\w-]+\.[a-z.]+$'
    r'|\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.Z+-]+)?$|[v^~<>=]{0,2}\d+\.\d+[\w.*+-]*$|0x[0-9A-Fa-f_]{1,16}$'
    r'|[\w./-]+\.(?:json|pem|key|txt|ya?ml|p12|pfx|jks|crt|env|py|js|ts|html?)$'
)
_CALL = re.compile(r'[!&*@$(\[]*+((?:[A-Za-z_]\w*+(?:\??\.|->|::))*+[A-Za-z_]\w{2,}+)[(\[<]')
_NAMED_PASSWORD = re.compile(r'(?i)[a-z_.]{0,32}(?:pass(?:word|wd)?|pwd?|secret)[a-z_.]{0,32}\d?')
_MIXED = re.compile(
    r'[A-Za-z][-_.!@#$%^&*]{0,3}\d|\d[-_.!@#$%^&*]?[A-Za-z]|[A-Za-z][!@#$^&*]{1,3}[A-Za-z]|^[A-Z][A-Za-z]+[!@#$]+$|^\d+$'
    r'|^[^ ]*[^\x00-~]\d{3}[^ ]*$'
    r'|^[a-z]{4}(?: [a-z]{4}){3}$'  # Google's app passwords.
)
_PASSPHRASE = re.compile(r'[A-Za-z]{3,}\d*([ -])(?:[A-Za-z]{3,}\d*\1){2,}[A-Za-z]{3,}(?:\1?[\d!?@#$*]+)?')
# Labels, hints and error messages stand under the same names, and hardly do without one of these.
_MESSAGE_WORD = re.compile(
    r'pass|\b(?:the|you|your|and|for|not|are|was|has|this|that|with|from|when|must|should|cannot|too|least|enter|please'
    r'|characters?|required|optional|invalid|incorrect|empty|blank|used?|user|secret|key|field|value|login)\b',
    re.IGNORECASE,
)

# The letters that commonly follow each letter in English words and in names in code.
_FOLLOWERS = (
    'a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklorstu d:abdeilorsu e:abcdefgilmnopqrstvwxy f:aefilortuy '
    'g:aehilnorsu h:aeiort i:abcdefglmnoprstvxz j:aeosu k:eis l:adeilopstuy m:abeimopsu n:acdefgiklnostuvy '
    'o:abcdfgiklmnoprstuvw p:aehiloprstuy q:u r:acdefgiklmnoprstuvy s:acefhiklopstuwy t:acdefhilmoprstuwy '
    'u:abcdefgilmnprst v:aeio w:adehinors x:ceipt y:inpst z:ae'
)
_COMMON_PAIRS = frozenset(entry[0] + letter for entry in _FOLLOWERS.split() for letter in entry[2:])
_WORDS = re.compile(r'[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])')
# Changes between letters and digits, and of case other than where a word starts.
_JOLTS = re.compile(r'\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z](?![a-z]{2}|[A-Z]{2}))|[A-Z](?=[A-Z][a-z](?![a-z]))')
_HEX = re.compile(r'(?=[a-fA-F-]*\d)[0-9a-fA-F-]+')
_SIGNS = frozenset(punctuation) - frozenset('._')
_LONG_WORD = re.compile('[A-Za-z][a-z]{5}|[A-Z]{7}')
_SAMPLE = 96


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.search(value) is not None or not value.strip('xX0*#._-?')


def is_random(value: str, *, shortest: int) -> bool:
    """Whether a value looks generated."""
    if len(value) < shortest or ' ' in value:
        return False
    if value.isdigit():
        return len(value) >= 20 and not _stands_for_another(value)
    looks_random = _is_unpronounceable(value[:_SAMPLE]) or (len(value) >= 16 and _HEX.fullmatch(value) is not None)
    return looks_random and not _stands_for_another(value)


def is_chosen_password(value: str) -> bool:
    """Whether a value looks like what a person picks when told to mix letters with digits or signs."""
    if len(value) < 6 or value.count(' ') > 4 or value[0] in ' ,)' or not _MIXED.search(value):
        return False
    return not (_NAMED_PASSWORD.fullmatch(value) or _stands_for_another(value))


def is_generated_password(value: str) -> bool:
    """Whether a value mixes both cases with many kinds of sign, as a password manager's do."""
    if len(value) < 10 or ' ' in value or value in (value.lower(), value.upper()):
        return False
    return len(_SIGNS.intersection(value)) >= 3 and not _LONG_WORD.search(value) and not _is_template(value)


def _is_template(value: str) -> bool:
    return value.startswith(('$(', '${', '#{', '{{', '^(', '^[')) or '://' in value


def is_passphrase(value: str) -> bool:
    """Whether a value is four or more words that do not read as a message."""
    return bool(_PASSPHRASE.fullmatch(value)) and not _MESSAGE_WORD.search(value) and not is_placeholder(value)


def _stands_for_another(value: str) -> bool:
    if is_placeholder(value) or not value.strip(value[0]) or _REFERENCE.match(value):
        return True
    call = _CALL.match(value)
    return call is not None and not _is_unpronounceable(call[1][:_SAMPLE], fewest=1 if len(call[1]) < 6 else 3)


def _is_unpronounceable(value: str, fewest: int = 3) -> bool:
    needed = max(fewest, len(value) / 5) - len(_JOLTS.findall(value))
    if needed <= 0:
        return True
    words = [word.lower() for word in _WORDS.findall(value)]
    return sum(pair not in _COMMON_PAIRS for word in words for pair in map(add, word, word[1:])) >= needed
