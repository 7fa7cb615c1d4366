"""What vendor rules are made of: alphabets, and the checks that tell a token from a name of the same shape."""

from collections.abc import Callable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.rule import Rule

ALNUM = '[A-Za-z0-9]'
UPPER = '[A-Z0-9]'
LOWER = '[a-z0-9]'
HEX = '[0-9a-fA-F]'
URL64 = r'[\w-]'
BASE64 = '[A-Za-z0-9+/]'
ANY64 = r'[\w+/-]'
PAD = '={0,2}'
UUID = f'{HEX}{{8}}-{HEX}{{4}}-{HEX}{{4}}-{HEX}{{4}}-{HEX}{{12}}'
HTTPS = '(?:https?://)?'

DOTTED = r'(?:\.[\w-]{8,})*'
"""Further parts of a token, but not a full stop or a file extension."""
ALONE = '(?<![a-z0-9][-_])'
"""Not the tail of a longer name, such as `cache-key-` and a hash."""
NOT_IN_BASE64 = '(?<![+/])'

_SEPARATORS = lazy_pattern(r'[-_./:]+')
_DULL = r'(..)\1{5}|(?i:abcdefghijkl)'  # Filler in a made-up token, and no word.
_WORD = lazy_pattern(rf'(?!{_DULL})\d{{0,4}}(?:[a-z]{{0,16}}|[A-Z]{{1,16}}|[A-Z][a-z]{{2,15}})(?:\d{{1,5}}[a-z]?)?')
_HUMP = lazy_pattern(r'(?:^|[A-Z])[a-z]+')
_SPEAKABLE = lazy_pattern(r'(?:[^aeiouy]{0,3}[aeiouy]{1,3}+){1,6}[^aeiouy]{0,4}')
_JUMBLE = lazy_pattern(r'\d[A-Za-z]++\d++[A-Za-z]|[A-Z][a-z][A-Z][a-z]?[A-Z\d][A-Za-z]?[A-Z\d]')
_LONGEST_NAME = 100


def secret(
    name: str,
    *shapes: str,
    setting: str | None = None,
    check: Callable[[str], bool] | None = None,
    trigger: str | None = None,
) -> Rule:
    """Make one rule for all of `shapes`, which are tried in order."""
    return Rule(name, 'secret', '|'.join(shapes), setting=setting, check=check, trigger=trigger)


def not_a_phrase(value: str) -> bool:
    """Whether a value is anything but words joined by hyphens or underscores."""
    return len(value) > _LONGEST_NAME or bool(_JUMBLE.search(value)) or not _is_phrase(value)


def not_a_name(value: str) -> bool:
    """Whether a value is neither a phrase nor a prefix followed by words in camel case."""
    if len(value) > _LONGEST_NAME or _JUMBLE.search(value):
        return True
    return not (_is_phrase(value) or _is_camel_case(_SEPARATORS.split(value, 1)[-1]))


def _is_phrase(text: str) -> bool:
    pieces = _SEPARATORS.split(text)
    if len(pieces) < 3 or len(set(pieces)) * 2 <= len(pieces):  # One piece over and over is only a dull token.
        return False
    return all(_WORD.fullmatch(piece) or _is_camel_case(piece) for piece in pieces)


def _is_camel_case(text: str) -> bool:
    """Whether nearly all of a text is words that can be said aloud. Strict, as a token that passes is a leak."""
    words = [hump.lower() for hump in _HUMP.findall(text) if _SPEAKABLE.fullmatch(hump.lower())]
    letters = ''.join(words)
    return (
        len(words) > 1
        and len(letters) >= max(0.8 * len(text), 3.5 * len(words))
        and sum(map(letters.count, 'aeiou')) >= 0.27 * len(letters)
        and sum(map(letters.count, 'jkqwxz')) <= 0.12 * len(letters)
    )
