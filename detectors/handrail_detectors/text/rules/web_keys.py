"""The private members of a JSON Web Key.

Members come in any order, and a stream cannot wait for `kty`. So each is known by its name and by a value that is
random, in base64url, and as long as that member is in the smallest key in use.
"""

import re
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.randomness import has_both_cases, is_random
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import END, FIELD, QUOTE

_SHORTEST = {'k': 22, 'd': 42, 'p': 84, 'q': 84, 'dp': 84, 'dq': 84, 'qi': 84}
_NAME = '|'.join(_SHORTEST)
_JOINT = f'(?:{QUOTE}? ?: ?{QUOTE}?|{FIELD})'
_LAST_OPENING = lazy_pattern(rf'(?:{_NAME}){_JOINT}[\w-]{{22}}\Z', re.ASCII)
_LONGEST_OPENING = 40
# Spelt out, since the prefilter is fast only where it has some fixed characters to look for.
_IN_TEXT = ('"{}":', '"{}" :', "'{}':", r'"{}\\":', r'"{}\\\\\\":', ' {}: ', r'\n{}: ', '^{}: ')
_FORMS = (*_IN_TEXT, END + '{}' + FIELD, r'\.{}' + FIELD)  # The last is under a key such as `private_key`.
_WRITTEN_NAMES = '|'.join(form.format(name) for form in _FORMS for name in _SHORTEST)


def _start_of_member(text: str, end: int) -> int:
    opening = _LAST_OPENING.search(text, max(0, end - _LONGEST_OPENING), end)
    return opening.start() if opening else end


def _private_member(match: re.Match[str]) -> Iterable[Span]:
    value = match['value']
    is_encoded = has_both_cases(value) and is_random(value, shortest=_SHORTEST[match['name']])
    return (match.span('value'),) if is_encoded else ()


RULES = (
    Rule(
        'private_key',
        'secret',
        rf'(?<![\w-])(?P<name>{_NAME}){_JOINT}(?P<value>[\w-]{{22,}}+={{0,2}})(?![+/])',
        trigger=rf'(?:{_WRITTEN_NAMES})[ \\]{{0,3}}{QUOTE}?[\w-]{{22}}',
        rewind=_start_of_member,
        locate=_private_member,
    ),
)
