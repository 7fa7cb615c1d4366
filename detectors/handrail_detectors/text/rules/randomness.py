"""Tells a secret from the words, placeholders and code that stand where one could."""

import re
from itertools import filterfalse
from operator import add

from handrail_detectors.text.lazy_pattern import lazy_pattern

_PLACEHOLDER = lazy_pattern(
    r'[$#]\{\w\w|\$\([a-z_]{3}|\{\{(?: |[\w.]{3})|<%[= ]|%\(\w+\)s|\*{3}|\.{3}|…|•'
    r'|^(?:\$[A-Z_]+\d{0,2}[A-Z_]*|\$[a-z_]+|\$env:\w+|%\w+%|%[sdrv]|<.*>|\{[\w.\[\]!:]*\}|\+.*\+)$'
    r'|\[\^?(?:a-[fz]|0-9|A-[FZ])|redacted'
    r'|x{5}|your[_ -]|[_ -]here$|(?:change|replace)[_ -]?(?:me|this|with)|placeholder',
    re.IGNORECASE,
)
_TEMPLATE = lazy_pattern(r'[$#]\{.*\}|\$\(.*\)|\{\{.*\}\}|<%.*%>|\$[A-Za-z_]+|%\w+%|\^[(\[].*[$)+*}]')
_FILLER = lazy_pattern(r'(?i)x{5}|\*{4}|\.{3}|…|•|redacted|\$\{[a-z_]{5}|\[\^?(?:a-z|0-9)|your[_-]|[_-]here$')
# URLs, paths, addresses, dates, versions and file names.
_REFERENCE = lazy_pattern(
    r'[a-z][a-z0-9+]{1,12}://|(?:~|\.{1,2}|[A-Za-z]:)[/\\]|/[A-Za-z_.][a-z_.-]{1,15}(?:/|$)|arn:|\$[a-z]+(?:\.[A-Za-z]+)+$|[A-Z][A-Z\d]+(?:_[A-Z]{2,})+$|![01][,;)}]|==[a-z]+\.|projects/|[\w.+-]+@[\w-]+\.[a-z.]+$'
    r'|\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.Z+-]+)?$|[v^~<>=]{0,2}\d+\.\d+[\w.*+-]*$|0x[0-9A-Fa-f_]{1,16}$'
    r'|[\w./-]+\.(?:json|pem|key|txt|ya?ml|p12|pfx|jks|crt|env|py|js|ts|html?)$'
    # Types, formats, regular expressions and validation rules.
    r'|[a-z]+\.[A-Z][a-z]+\{.*'
    r'|[A-Z][a-z]{2,}<[A-Za-z][\w<>,.:\[\]]*>,?$|(?:%[sd]\W?)+$|/.*\\[sdwb].*/[a-z]?$|(?:required|nullable|sometimes)\|'
)
_CALL = lazy_pattern(r'[!&*@$(\[]*+((?:[A-Za-z_]\w*+(?:\??\.|->|::))*+[A-Za-z_]\w{2,}+)[(\[<]')
_ARGUMENTS = lazy_pattern(r'[\w.,;:*/\\"\'()\[\]-]*>?(?<=[(\[<)\]>,;"\'])')
_NAMED_PASSWORD = lazy_pattern(r'(?i)[a-z_.]{0,32}(?:pass(?:word|wd)?|pwd?|secret)[a-z_.]{0,32}\d?')
_MIXED = lazy_pattern(
    r'[A-Za-z][-_.!@#$%^&*]{0,3}\d|\d[-_.!@#$%^&*]?[A-Za-z]|[A-Za-z][!@#$^&*]{1,3}[A-Za-z]|^[A-Z][A-Za-z]+[!@#$]+$|^\d+$'
    r'|^[^ ]*[^\x00-~]\d{3}[^ ]*$'
    r'|^[a-z]{4}(?: [a-z]{4}){3}$'  # Google's app passwords.
)
_PASSPHRASE = lazy_pattern(r'[A-Za-z]{3,}\d*([ -])(?:[A-Za-z]{3,}\d*\1){2,}[A-Za-z]{3,}(?:\1?[\d!?@#$*]+)?')
# Labels, hints and error messages stand under the same names, and hardly do without one of these.
_MESSAGE_WORD = lazy_pattern(
    r'pass|\b(?:the|you|your|and|for|not|are|was|has|this|that|with|from|when|must|should|cannot|too|least|enter|please'
    r'|characters?|required|optional|invalid|incorrect|empty|blank|used?|user|secret|key|field|value|login)\b',
    re.IGNORECASE,
)
_HANGUL_WORD = lazy_pattern('(?!.*(?:비밀|비번|암호|패스워드|입력|필수|확인|변경|없음|토큰|시크릿))[가-힣]+')
_TRANSLATIONS = lazy_pattern(
    r'(?i)passwor[td]$(?<!password)|passord|kennwort|wachtwoord|wagwoord|adgangskode|kodeord|salasana|contras[ei]|senha'
    r'|palavra.passe|mot de passe|parol[aei]?$|parool|lozink|geslo|heslo|haslo|sifre|pasahitz'
    r'|kata (?:sandi|laluan)|^clave$|geheim|hemm?elig|hemlig|salaisuus|tajn|titk|titok|rahasia'
    r'|zaporka|cyfrinair|pasvort|pasfhocal|lykilor|sekreto|segredo|segreto|\bsecreto\b|\bclau\b|avain$'
    r'|^(?:pala[ouw]s?|belau|팔라우)$'  # In a list of countries, PW is Palau.
)

# The letters that commonly follow each letter in English words and in names in code.
_FOLLOWERS = (
    'a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklorstu d:abdeilorsu e:abcdefgilmnopqrstvwxy f:aefilortuy '
    'g:aehilnorsu h:aeiort i:abcdefglmnoprstvxz j:aeosu k:eis l:adeilopstuy m:abeimopsu n:acdefgiklnostuvy '
    'o:abcdfgiklmnoprstuvw p:aehiloprstuy q:u r:acdefgiklmnoprstuvy s:acefhiklopstuwy t:acdefhilmoprstuwy '
    'u:abcdefgilmnprst v:aeio w:adehinors x:ceipt y:inpst z:ae'
)
_COMMON_PAIRS = frozenset(entry[0] + letter for entry in _FOLLOWERS.split() for letter in entry[2:])
_WORDS = lazy_pattern(r'[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])')
# Changes between letters and digits, and of case other than where a word starts.
_JOLTS = lazy_pattern(r'\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z](?![a-z]{2}|[A-Z]{2}))|[A-Z](?=[A-Z][a-z](?![a-z]))')
_HEX = lazy_pattern(r'(?=[a-fA-F-]*\d)[0-9a-fA-F-]+')
_LONGER_WORDS = lazy_pattern(r'[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])')
_ONE_WORD = lazy_pattern(
    r'[A-Z][a-z]{7,}|(?:[A-Z]{2,4}|[A-Z][a-z]+)(?:-[A-Za-z][a-z]{2,}|-API)+|[^\W\d_]*[^\W\x00-~][^\W\d_]*'
)  # In any language.
_IDENTIFIER = lazy_pattern(r'_*[A-Za-z]+\d{0,4}(?:(?:_+|\._*)[A-Za-z]+\d{0,4})++')
_ATTRIBUTES = lazy_pattern(r'\{?[a-z_]+(?:[A-Z]?\d?[A-Z][a-z]+)*(?:\??\.[A-Za-z_]+\d?(?:\(\))?|\.\d(?=\.))+')
_OBJECT = lazy_pattern(r'((?:[a-z]+\.)*+[A-Z][A-Za-z$]{4,}+)[@{][0-9a-f]{6,8}\b')  # As Java prints one.
_SAMPLE = 96


def is_placeholder(value: str) -> bool:
    return (_PLACEHOLDER.search(value) is not None and not is_jumble(value)) or not value.strip('xX0*#._-?')


def has_both_cases(value: str) -> bool:
    """Whether a value is not a hash or a name in one case, which may have the shape of a secret by chance."""
    return value not in (value.lower(), value.upper())


def is_jumble(value: str) -> bool:
    """Whether a value is so plainly generated that anything in it that looks like syntax is there by chance."""
    sample = value[:_SAMPLE]
    if (
        len(sample) < 12
        or ' ' in sample
        or _ATTRIBUTES.fullmatch(value.rstrip(',;'))
        or _TEMPLATE.fullmatch(value)
        or _FILLER.search(sample)
    ):
        return False
    words = _LONGER_WORDS.findall(sample)
    in_words, in_known_words = (sum(map(len, some)) for some in (words, filterfalse(_rare_pairs, words)))
    is_varied = len(set(sample)) >= min(0.55 * len(sample), 20) and sum(map(str.isalpha, sample)) >= 2
    return is_varied and in_words <= 0.67 * len(sample) and in_known_words <= 0.45 * len(sample)


def is_caption(value: str) -> bool:
    """Whether a value is what a form or its translation shows, and not what is typed into it."""
    if ' ' in value and _MESSAGE_WORD.search(value):
        return True
    return bool(
        _TRANSLATIONS.search(value) or not (value.isascii() or _HANGUL_WORD.fullmatch(value))
    ) and not re.search(r'\d', value)


def is_identifier(value: str) -> bool:
    """Whether a value reads as a name in code of two or more words: `sha256_digest`, `self.key` and the like."""
    if _ATTRIBUTES.fullmatch(value):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return False
    return _rare_pairs(value) <= len(value) / 6 and len(_JOLTS.findall(value)) <= 1 + len(value) / 12


def is_random(value: str, *, shortest: int) -> bool:
    """Whether a value looks generated."""
    if len(value) < shortest or ' ' in value or _ONE_WORD.fullmatch(value):
        return False
    if value.isdigit():
        return len(value) >= 20 and not stands_for_another(value)
    looks_random = _is_unpronounceable(value[:_SAMPLE]) or (len(value) >= 16 and _HEX.fullmatch(value) is not None)
    return looks_random and not stands_for_another(value)


def is_chosen_password(value: str) -> bool:
    """Whether a value looks like what a person picks when told to mix letters with digits or signs."""
    if len(value) < 6 or value.count(' ') > 4 or value[0] in ' ,)' or not _MIXED.search(value):
        return False
    return not (_NAMED_PASSWORD.fullmatch(value) or stands_for_another(value))


def is_passphrase(value: str) -> bool:
    """Whether a value is four or more words that do not read as a message."""
    return bool(_PASSPHRASE.fullmatch(value)) and not is_caption(value) and not is_placeholder(value)


def stands_for_another(value: str) -> bool:
    """Whether a value is a placeholder, a reference or code."""
    if is_placeholder(value) or not value.strip(value[0]) or _REFERENCE.match(value):
        return True
    if (owner := _OBJECT.match(value)) and (is_identifier(owner[1]) or not _rare_pairs(owner[1])):
        return True
    if (call := _CALL.match(value)) is None or (is_jumble(value) and not _ARGUMENTS.fullmatch(value, call.end())):
        return False
    return is_identifier(call[1]) or not _is_unpronounceable(call[1][:_SAMPLE], fewest=1 if len(call[1]) < 6 else 3)


def _is_unpronounceable(value: str, fewest: int = 3) -> bool:
    needed = max(fewest, len(value) / 5) - len(_JOLTS.findall(value))
    return needed <= 0 or _rare_pairs(value) >= needed


def _rare_pairs(value: str) -> int:
    words = [word.lower() for word in _WORDS.findall(value)]
    return sum(pair not in _COMMON_PAIRS for word in words for pair in map(add, word, word[1:]))
