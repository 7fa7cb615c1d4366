"""Makes the rules for a value whose label is up to a sentence before it, or just after it.

The further a label is, the less it proves. So these rules take stricter shapes than those in `labels`, and give way to
any word for another kind of number.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from handrail_detectors.text.rules.fields import spelled
from handrail_detectors.text.rules.labels import AMOUNT
from handrail_detectors.text.rules.other_numbers import OTHER_NUMBER, follows_another_label
from handrail_detectors.text.rules.rule import Rule, Span

_MARK = r'[!-/:;?\\\]}~^…ㅎㅋㅠㅜ]'
ENDS_CLAUSE = (
    rf'(?={_MARK}|\Z| ?(?:[\r\n\x00(]|이?[요고구야]|이에|예요|입니|인데|이라|임|으?로|맞|누르|눌러|치[시고면])'
    rf'| (?:{_MARK}|(?i:and|but|then|so|if|now|i|btw|thanks|thx|please|pls|exp|sorry)\b))'
)
"""For the end of a short shape: the number counts nothing."""

STAND_IN_ENDING = '-[a-z]{16}'
"""A stand-in names its kind, but is no label, and takes the place of the value that a label meant."""

_PROSE = r'[^\t\r\n\x00\[\]{}<>"=|\\/_]'
_SPEAKER = r'\r?\n(?:customer|user|caller|고객님?) ?:'
_ASKS = r'(?:\?|[세까나]요[.~]?|please\.?) ?\r?\n'
_CHAT_PREFIX = r'(?:\[[^\[\]\n\x00]{1,16}\] ){1,2}|[\w가-힣]{1,12} ?: '  # Who answers, and perhaps when.
_REACH = 64
_KOREAN_LINK = ' ?(?:이게|이거|이|가) '
_CORRECTED = r'(?:,? (?:(?:but )?(?:it )?should (?:be?|say)|not|instead of|to)|이? ?(?:아니고|아니라|말고)|에서) '
# What leads up to a value that is an answer, and not a part of the sentence: "it's 804", "changed to 4821".
_LEADS_UP = (
    r"(?i)(?:\A|\b(?:is|was|are|its|now|to|use|try|enter|press|dial|number|no|says|reads)|['’]s|[은는요다]|번호[가를]?|[어아해돼]서|[르말]고"
    r'|[:?!.,\n\]]| -) {0,2}\Z'
)
_NAMES_ANOTHER = (
    rf'{OTHER_NUMBER}|{STAND_IN_ENDING}|,\S|\.\w{{2}}|\d{{5}}'
    r'|(?i:\b(?:booking|reservation|confirmation|flight|case|claim|rma|parcel|package|shipment|po|style|member|policy'
    r'|total|price|cost|fee|paid|charge|balance|amount|status|unit|apt|apartment|flat|room|suite|zip|ext|year'
    r'|site|website|page|screen)s?\b)'
    r'|가격|합계|잔액|요금|회원|항공편|호수'
)
_NAMED_AFTERWARDS = r'(?: (?i:is|was) (?i:my|the|our) | ?[은는이가] | ?\()(?:[A-Za-z]{1,12}|[^\x00-\x7f]{2})'


def after_distant_label(
    name: str,
    shape: str,
    *,
    label: str,
    trigger: str,
    telling: str = '(?!)',
    check: Callable[[str], object] = bool,
) -> Rule:
    """Make the rule for the first number after a label, on its line, in a transcript's next turn or in the answer.

    A value of `shape` counts only where the words lead up to it, and one of the `telling` shape anywhere among them.
    The latter may come with its correction: "should be ...".
    """
    words = rf'{_PROSE}{{0,{_REACH}}}?(?:{_SPEAKER}{_PROSE}{{0,16}}?|{_ASKS}(?:{_CHAT_PREFIX})?)??'
    correction = rf'(?:{_CORRECTED}(?P<corrected>{telling})(?![\w/-]))?'
    return Rule(
        name,
        'personal',
        rf'(?<![\w$£€₩/-])(?<!\d[.,:])(?P<first>(?P<telling>{telling})|{shape})(?![/-]?\w){AMOUNT}'
        rf'{correction}(?=(?P<next>{_NAMED_AFTERWARDS})|)',
        label=rf'(?:{spelled(label)})(?![A-Za-z_])(?P<words>{words})',
        joint='(?:)',
        trigger=f'(?i:{trigger})',
        locate=partial(_unless_another_is_named, check),
    )


def before_label(name: str, shape: str, *, label: str, korean: str, check: Callable[[str], object] = bool) -> Rule:
    """Make the rule for a value that is named afterwards: "4821 is the gate code"."""
    naming = rf'(?: is (?:my|the|our) (?i:(?:new )?(?:{label}))\b|{_KOREAN_LINK}(?:{korean}))'
    return Rule(
        name,
        'personal',
        rf'(?<![\w$£€₩.,/-])(?:{shape})(?={naming})',
        trigger=rf'\d(?: is my | is the | is our |일?{_KOREAN_LINK})',
        rewind=partial(_value_start, shape),
        locate=partial(_unless_announced, check),
    )


def _unless_another_is_named(check: Callable[[str], object], match: re.Match[str]) -> Iterator[Span]:
    if not (match['telling'] or re.search(_LEADS_UP, match['words'])):
        return
    if not re.search(_NAMES_ANOTHER, f'{match["words"]} {match["next"] or ""}') and check(match['first']):
        yield from (match.span(value) for value in ('first', 'corrected') if match[value])


def _unless_announced(check: Callable[[str], object], match: re.Match[str]) -> Iterator[Span]:
    if not follows_another_label(match.string, match.start('shape')) and check(match['shape']):
        yield match.span('shape')


def _value_start(shape: str, text: str, end: int) -> int:
    value = re.compile(rf'(?<![\w-])(?:{shape})(?: is \w+ |{_KOREAN_LINK})\Z', re.ASCII).search(
        text, max(0, end - _REACH), end
    )
    return value.start() if value else end
