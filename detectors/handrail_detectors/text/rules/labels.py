"""Makes the rules for a value whose shape says too little, so that it counts only after a label or under a key."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from handrail.values.distant_names import LABEL_KEY, VALUE_KEY
from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.fields import spelled
from handrail_detectors.text.rules.other_numbers import OTHER_NUMBER
from handrail_detectors.text.rules.rule import Field, Rule, Span

_KEY_ENDINGS = 'number|num|nbr|no|nr|value|번호'
_FILLERS = (
    rf"{_KEY_ENDINGS}|is|was|it's|'s|은|는|이|가|요|을|를|앞|뒤|[3-8세네] ?자리|자리"
    r'|\d(?=\\?["\']? ?[:=])'  # A numbered key: phone2.
)
_MARKS = r"""[ \t:=#*_()\[{"'`>\x02-]|(?<=["'])\]|\\(?=["'])|\.(?![\r\n])|\r?\n(?![\r\n])|\\n|\|(?= \w)"""
_FEW_WORDS = r'(?!-?[A-Za-z_])(?:[^\d\n\x00\[\]{}"=|]){1,24}?'
# From a record's type to its value, as text: `passport", "country": "AU", "doc_number": "`.
_NEXT_KEY = r"""\\?["']?[,;&\s]\s*+\\?["']?"""
_OPENS_VALUE = r"""\\?["']?[:=] ?\\?["']?"""
_TO_VALUE_FIELD = rf'(?:{_NEXT_KEY}\w++{_OPENS_VALUE}[\w-]++)?{_NEXT_KEY}{VALUE_KEY}{_OPENS_VALUE}'

_IN_LAST_CELL = r'[,;\t|](?:[^\s,][^\n,]*)?\Z|\w  +(?:\w+[ _]){0,2}\Z'
_ABOUT_THE_VALUE = lazy_pattern(
    r'(?:[._]|(?=[A-Z]))(?i:[su]?id|at|on|ts|time(?:stamp)?|created|updated|modified|verified|expir\w*|min\w{0,4}um'
    r'|max\w{0,4}um|min|max|default|examples?|format|placeholder|imei|serial|price|count)\Z'
)
_OTHER_VALUE = rf'{OTHER_NUMBER}|(?i:null|none|expir|issued|balance|amount|만료|발급|잔액|배송)|:.*\w.*:|[.?!] \S'
AMOUNT = r'(?![.,:]\d|%| ?(?:원|만원|개|건|점|포인트|(?i:won|krw|usd|points|mm|cm)\b))'
"""For the end of a shape: the number is no amount."""


def labelled(
    name: str,
    shape: str,
    *,
    sure: str = '',
    unsure: str = '',
    fillers: str = '',
    trigger: str,
    check: Callable[[str], object] = bool,
    more: tuple[Field, ...] = (),
) -> Rule:
    """Make the rule for a value after a label, in prose or as a key.

    A few words of any kind may follow a `sure` label. Only punctuation, words such as "number" and "is", and `fillers`
    may follow an `unsure` one. A space in these stands for any way to join words. Each label starts with `trigger`.
    `more` are further fields.
    """
    labels = '|'.join(filter(None, (sure, unsure)))
    loosely = f'|(?:{spelled(sure)})(?P<words>{_FEW_WORDS})' if sure else ''
    joint = joint_with(fillers)
    if sure:
        joint = f'(?:{joint}|(?:[ _]?number)?(?P<typed>{_TO_VALUE_FIELD}))'
    return Rule(
        name,
        'personal',
        shape,
        label=f'(?:{spelled(labels)}){joint}{loosely}',
        joint='(?:)',
        trigger=f'(?i:{trigger})',
        locate=partial(_unless_another_is_meant, check),
        fields=(field_of(labels, shape, fillers, check), *more),
    )


def after_its_type(name: str, shape: str, types: str, check: Callable[[str], object]) -> Rule:
    """Make the rule for the value in a record, as text, whose type is one of `types`. A `sure` label needs none."""
    return Rule(
        name,
        'personal',
        shape,
        label=f'(?:{types})(?P<typed>{_TO_VALUE_FIELD})',
        joint='(?:)',
        trigger=rf"""(?i:(?:{types})\\?["']?[,;&\s])""",
        locate=partial(_unless_another_is_meant, check),
    )


def field_of(labels: str, shape: str, fillers: str, check: Callable[[str], object]) -> Field:
    """Make the field whose keys are a label, perhaps with "number" or `fillers`, and whose values have a shape."""
    endings = '|'.join(filter(None, (_KEY_ENDINGS, fillers)))
    return Field(
        spelled(rf'(?:{labels})(?: (?:{endings}))*(?: \d)?'), partial(_is_whole, lazy_pattern(shape, re.ASCII), check)
    )


def each_value_of(keys: str, shape: str, check: Callable[[str], object] = bool) -> Field:
    """Make the field for the values of a record that one of `keys` holds, whatever their own keys: `phone.ann`."""
    fits = partial(_is_whole, lazy_pattern(shape, re.ASCII), check)
    return Field(rf'(?:{spelled(keys)})\.[^.\n]+', fits, unless=_ABOUT_THE_VALUE.search)


def joint_with(fillers: str = '') -> str:
    """Make the pattern for what joins a label to its value when no other words come between."""
    words = '|'.join(filter(None, (spelled(fillers), _FILLERS)))
    return f'(?i:{_MARKS}|{words}){{0,256}}?'


def opens_next_row(match: re.Match[str]) -> bool:
    """Whether the label ends one row of a table and the value starts the next, so that neither is about the other."""
    text, label_start = match.string, match.start('whole')
    joint = text[label_start : match.start('shape')]
    if not re.search(r'\A[^:=]*[\r\n]', joint):
        return False
    in_last_cell = re.search(_IN_LAST_CELL, text[max(0, label_start - 32) : label_start])
    return bool(in_last_cell or re.search(r'"\r?\n', joint))


def _unless_another_is_meant(check: Callable[[str], object], match: re.Match[str]) -> Iterator[Span]:
    text, label_start = match.string, match.start('whole')
    words = match.groupdict().get('words')
    if words and re.search(_OTHER_VALUE, words):
        return
    if match.groupdict().get('typed') and not re.search(
        rf'(?i){LABEL_KEY}{_OPENS_VALUE}[\w ]{{0,8}}\Z', text[max(0, label_start - 24) : label_start]
    ):
        return
    if not opens_next_row(match) and check(match['shape']):
        yield match.span('shape')


def _is_whole(shape: re.Pattern[str], check: Callable[[str], object], value: str) -> bool:
    return bool(shape.fullmatch(value) and check(value))


def digit_count(value: str) -> int:
    return sum(map(str.isdigit, value))
