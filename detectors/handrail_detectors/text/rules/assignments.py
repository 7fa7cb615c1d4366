"""A value assigned to a name such as password, token or api_key."""

import re
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.door_codes import RULES as DOOR_CODE_RULES
from handrail_detectors.text.rules.door_codes import is_door_code
from handrail_detectors.text.rules.field_values import FieldFinder
from handrail_detectors.text.rules.randomness import is_caption
from handrail_detectors.text.rules.rule import Field, Rule, Span
from handrail_detectors.text.rules.secret_names import (
    TRIGGER,
    USER_LABEL,
    WORD,
    Holds,
    held_by,
    held_by_key,
    name_at,
    word_start,
)
from handrail_detectors.text.rules.secret_places import Lead, Place, bare_value, place_of_bare, place_of_string
from handrail_detectors.text.rules.secret_values import is_secret
from handrail_detectors.text.rules.surroundings import GRAPHIC, STRAY_BACKSLASH

_LOOK_BACK = 32
_SCHEME = '(?i:token|apikey|api-key|key|bot|ssws)'
_DOOR_CODES = FieldFinder([('door_code', rule.fields) for rule in DOOR_CODE_RULES])
_SHORT_VALUE = lazy_pattern(rf'(?!{_SCHEME} )[!-~]{{1,9}}+(?![!-~])')
_PLAIN_WORD = lazy_pattern(rf'(?!{_SCHEME} )(?:[A-Z][a-z]++|[A-Za-z]{{1,7}}+)[.,:]?(?![!-~])')
_IN_A_SENTENCE = lazy_pattern('[A-Za-z]++ (?:(?:is|was|to) )?[A-Za-z]{1,7}+(?= [a-z])')
_SCHEME_OR_PADDING = lazy_pattern(rf'{_SCHEME} +| +(?=[^ ]+\Z)')
_WITH_DEFAULT = lazy_pattern(r'\$\{[\w.-]+:[-=]?(?!\?)(.+)\}')
_ESCAPED_LETTER = lazy_pattern(r'\\u(?!00[0-7])[0-9A-Fa-f]{4}')


def _quoted(name: str, opening: str, inside: str, breaks: str = ' ') -> str:
    """Build the pattern for a quoted value, captured as `name`.

    It takes a few words at most, so that a stream does not hold a sentence back. A word's length is not limited.
    """
    word = rf'(?:[{GRAPHIC}&;,/:@?#<>\[`]++|{inside})*+'
    return rf'{opening}(?P<{name}>{word}(?:(?:[^\x00-~]|{breaks}){word}){{0,11}}+)'


_HANGUL = r'[가-힣]{2,12}+(?=[\d!@#$%^&*]{2})'  # With digits or signs after it, it is no word of a sentence.
_STRAY_QUOTE = r"(?<=\w)['`](?=\w)"
_FORMS = '|'.join(
    (
        _quoted('field', r'\x02', r"""["'\\]"""),
        _quoted('double', '[bru]?"', r"'|\\[^nrtu\s\x00]", r' |\\[u ]'),
        _quoted('single', "[bru]?'", r'"|\\[^u\s\x00]', r'[ \\]'),
        _quoted('escaped', r'\\{1,3}"', "'"),
        rf'(?=\S{{3}})(?![a-z]*+[_.][a-z_.]*+(?:[,)]|\(\))\s)(?=[{GRAPHIC}/:@?#<>\[&;,\\]|{_HANGUL})'
        rf'(?P<bare>(?:{_HANGUL})?(?:[{GRAPHIC}/:@?#<>\[]++|[&;,](?![\w.-]{{1,32}}=)|{_STRAY_QUOTE}|{STRAY_BACKSLASH})*+)',
    )
)
_QUOTED_FORMS = ('double', 'field', 'single', 'escaped')
# The rest of the word may belong to a generated value, and what follows it tells configuration from code.
VALUE = rf'(?:{_FORMS})(?=(?P<after>[!-~]{{0,128}}+[ \t]{{0,8}}+[^\x00]?))'


def assigned_value(match: re.Match[str]) -> Iterable[Span]:
    """For `Rule.locate`: judge a `VALUE` after a secret's name."""
    text, name_start = match.string, match.start('whole')
    if (name := name_at(text, name_start)) is None or _is_word_of_a_sentence(match):
        return ()
    before = text[max(0, name_start - _LOOK_BACK) : name_start]
    if not (holds := held_by(before, name)):
        return ()
    form = 'bare' if match['bare'] is not None else next(form for form in _QUOTED_FORMS if match[form] is not None)
    if holds < Holds.PASSWORD and _is_too_plain(match, form, holds):
        return ()  # Most matches end here, at a fraction of the cost.
    lead = Lead(before, name[0], text[name.end() : match.start('shape')])
    if _is_only_mentioned(lead):
        return ()
    start = match.start(form)
    if form == 'bare':
        value = bare_value(lead, match[form], match['after'])
        place = place_of_bare(lead, value, text[start + len(value) : match.end('after')])
    else:
        value, place = match[form].rstrip(), place_of_string(lead, '' if form == 'field' else match['after'])
    if default := _WITH_DEFAULT.fullmatch(value):
        start, value, place = start + default.start(1), default[1], Place.DATA
    if padding := _SCHEME_OR_PADDING.match(value):
        start, value, place = start + padding.end(), value[padding.end() :], min(place, Place.ASSIGNED)
    if not is_secret(_as_meant(value), holds, place):
        value, _, rest = value.partition(' ')  # A secret may have a remark after it, but a caption has no digit.
        if not (rest and re.search(r'\d', value) and is_secret(_as_meant(value), holds, min(place, Place.ASSIGNED))):
            return ()
    if lead.is_bare_pass and value.isdigit() and not re.search(USER_LABEL, before):  # How many tests passed.
        return ()
    span = start, start + len(value)
    # A courier needs a door code back, so it is personal data, which can have a stand-in.
    return () if is_door_code(text, name_start, span) else (span,)


def _is_word_of_a_sentence(match: re.Match[str]) -> bool:
    """Whether the value is a short word with more words after it: "the password must be"."""
    sentence = _IN_A_SENTENCE.match(match.string, match.start('whole'))
    return sentence is not None and sentence.end() == match.end('bare')


def _is_too_plain(match: re.Match[str], form: str, holds: Holds) -> bool:
    """Whether a value is too short to be generated or, where a person may have chosen it, a mere word."""
    if holds is not Holds.CHOSEN_SECRET:
        return _SHORT_VALUE.match(match.string, match.start(form), match.end('after')) is not None
    return form == 'bare' and _PLAIN_WORD.match(match.string, match.start(form), match.end('after')) is not None


def _is_only_mentioned(lead: Lead) -> bool:
    """Whether the name is a shell variable that is used and not set, a part of an ARN, or the second of "ID/PW"."""
    is_variable = lead.outside.endswith(('$', '${')) and not (lead.has_default or '=' in lead.joint)
    is_second = '/' in lead.before[-2:] and re.search(rf'{USER_LABEL} ?/ ?\Z', lead.before) is not None
    return is_variable or is_second or (lead.before.endswith(':') and lead.before[-2:-1].isdigit())


def _as_meant(value: str) -> str:
    """Remove what only looks random in a value: escaped letters, and the spaces among escaped bytes."""
    if '\\' not in value:
        return value
    return value.replace(' ', '') if value.count(r'\x') > 3 else _ESCAPED_LETTER.sub('\ufffd', value)


def _field(holds: Holds) -> Field:
    return Field(
        rf'{WORD}(?:or)?d?s?(?:[_.-]?(?:key|value|default|hash))?',
        lambda value: is_secret(value, holds) and not is_caption(value),
        before='',
        unless=lambda key: key.lower() == 'pass' or held_by_key(key) is not holds or _DOOR_CODES.field_names[key],
    )


ASSIGNED = Rule(
    'assigned_secret',
    'secret',
    VALUE,
    setting=WORD,
    trigger=f'(?i:{TRIGGER})',
    rewind=word_start,
    locate=assigned_value,
    generic=True,
    fields=tuple(map(_field, (Holds.PASSWORD, Holds.CHOSEN_SECRET, Holds.SECRET))),
)
RULES = (ASSIGNED,)
