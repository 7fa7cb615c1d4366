"""Secrets whose name is further off than an operator: in a declaration, a record, a list or a table's header."""

import re
from collections.abc import Callable, Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.assignments import ASSIGNED, VALUE, assigned_value
from handrail_detectors.text.rules.fields import collection_rule, column_rules
from handrail_detectors.text.rules.plain_passwords import PHRASE_IN_COLUMN
from handrail_detectors.text.rules.rule import Field, Rule, Span
from handrail_detectors.text.rules.secret_names import (
    WORD,
    Holds,
    held_by,
    held_by_key,
    is_about_secrets,
    name_at,
    word_start,
)
from handrail_detectors.text.rules.secret_values import is_secret
from handrail_detectors.text.rules.surroundings import LINE_BREAK, QUOTE

_LONGEST_PAIR = 400
_USUAL_NAMES = '(?:password|passwd|pass|secret|token|key)'
_OTHER_COLLECTIONS = 'secrets|(?:api|access|auth)[_-]?(?:keys|tokens)'

# A declaration may say much about a setting before it gives the value: Terraform, CloudFormation, a JSON schema.
_TO_NEXT = rf',?(?:\s|{LINE_BREAK}){{0,48}}+{QUOTE}?'
_ATTRIBUTE = (
    '(?:variable_|data_?)?type|description|sensitive|nullable|ephemeral|noecho|required|scope|format|title|protected'
    '|masked|(?:min|max)_?length'
)
_ATTRIBUTE_VALUE = r"""(?:"(?:[^"\\\n\x00]|\\.)*+"|'[^'\n\x00]*+'|(?i:true|false|null|\d++)(?=,)|[^\n\x00]*+)"""
_DECLARES = rf'{QUOTE}?(?:: ?\{{| \{{|[:,](?=[\r\n]| ?{QUOTE}|\\n)|(?=[\r\n]))'
_TO_DEFAULT = (
    rf'[\w.-]{{0,32}}+{_DECLARES}'
    rf'(?:{_TO_NEXT}(?i:{_ATTRIBUTE}){QUOTE}?[ \t]*+[:=][ \t]*+{_ATTRIBUTE_VALUE})*+'
    rf'{_TO_NEXT}(?i:default_?value|default|(?:parameter)?value){QUOTE}?[ \t]*+[:=][ \t]*+'
)
_ATTRIBUTE_REVERSED = lazy_pattern(r'[A-Za-z]*+[\s{:=,"\'\\\[\])-]++')

_GIVEN = rf"""{QUOTE}: ?(?=b?{QUOTE}|\d)"""
_SCALAR = r"""(?:\\?"[^"\n\x00]*+"|'[^'\n\x00]*+'|\w++)"""
_NEXT_KEY = rf',\s{{0,32}}+{QUOTE}'
# A record of a change: {"field": "password", "old": ..., "new": ...}.
_TO_OLD = rf'\w{{0,32}}+{QUOTE}{_NEXT_KEY}(?i:old(?:_?value)?){_GIVEN}'
_TO_NEW = rf'\w{{0,32}}+{QUOTE}(?:{_NEXT_KEY}(?i:old\w*+){QUOTE}: ?{_SCALAR})?{_NEXT_KEY}(?i:new(?:_?value)?){_GIVEN}'
_CHANGE = rf'(?i:{_USUAL_NAMES}\\?["\'],\s*\\?["\'](?:old|new))'
# Pydantic's validation errors repeat the value that they refuse, both as records and as a message.
_TO_INPUT = rf'\w{{0,32}}+{QUOTE},?\s{{0,32}}+[)\]]{_NEXT_KEY}msg{QUOTE}: ?{_SCALAR}{_NEXT_KEY}input{_GIVEN}'
_TO_INPUT_VALUE = rf'\w{{0,32}}+{LINE_BREAK}  [A-Z](?:[^\n\x00\\]|\\[^n])*? \[type=\w++, input_value=(?=b?{QUOTE}|\d)'
_LONGEST_MESSAGE = 400

_ITEM = r'[!#-&(-\[\]-~]++'
_LIST = rf' ?\[(?:\s*+{QUOTE}{_ITEM}{QUOTE},?)++|(?<=:)(?:\r?\n *+- {QUOTE}?{_ITEM}{QUOTE}?(?=[\r\n\x00]|\Z))++'


def _declared_start(text: str, trigger_end: int) -> int:
    attribute = _ATTRIBUTE_REVERSED.match(text[max(0, trigger_end - 64) : trigger_end][::-1])
    return word_start(text, trigger_end - attribute.end()) if attribute else trigger_end


def _refused_field_start(text: str, trigger_end: int) -> int:
    start = max(0, trigger_end - _LONGEST_MESSAGE)
    message = max(text.rfind(line_break, start, trigger_end) for line_break in ('\n  ', r'\n  '))
    return word_start(text, message) if message > 0 else trigger_end


def _value_after(joint: str, trigger: str, rewind: Callable[[str, int], int] = _declared_start) -> Rule:
    """Make the rule for a value that a `joint` leads to from a secret's name."""
    return Rule(
        'assigned_secret',
        'secret',
        VALUE,
        setting=WORD,
        joint=joint,
        trigger=trigger,
        rewind=rewind,
        locate=assigned_value,
        generic=True,
        is_multiline=True,
    )


def _each_one_in(keys: str, holds: Holds) -> Field:
    return Field(rf'(?:{keys})\.[^\n]+', lambda value: is_secret(value, holds), before='', unless=is_about_secrets)


def _listed_values(match: re.Match[str]) -> Iterable[Span]:
    text, start = match.string, match.start('whole')
    if name := name_at(text, start):
        holds = held_by(text[max(0, start - 32) : start], name)
        for item in re.compile(rf'(?<=["\'`]){_ITEM}(?=\\*["\'`])|(?<=- ){_ITEM}').finditer(text, *match.span('shape')):
            if is_secret(item[0], holds):
                yield item.span()


def _pair_start(text: str, trigger_end: int) -> int:
    value_key = re.compile('(?s).*(?=[Vv]alue)').match(text, max(0, trigger_end - _LONGEST_PAIR), trigger_end)
    return value_key.end() if value_key else trigger_end


def _value_before_its_name(match: re.Match[str]) -> Iterable[Span]:
    return (match.span('value'),) if is_secret(match['value'], held_by_key(match['key'])) else ()


RULES = (
    _value_after(
        _TO_DEFAULT,
        rf'(?i:{_USUAL_NAMES}\\?["\']?(?:(?: ?[:,]? ?\{{|:|,?[\r\n])\s*\\?["\']?|, ?\\?["\'])'
        r'(?:type|desc|sens|null|ephe|noec|requ|scope|defa|valu|vari|prot|mask|param))',
    ),
    _value_after(_TO_OLD, _CHANGE),
    _value_after(_TO_NEW, _CHANGE),
    _value_after(_TO_INPUT, r"""[)\]],\s*\\?["']msg"""),
    _value_after(_TO_INPUT_VALUE, ', input_value=', _refused_field_start),
    collection_rule(
        'assigned_secret',
        'secret',
        _each_one_in('passwords', Holds.PASSWORD),
        _each_one_in(_OTHER_COLLECTIONS, Holds.SECRET),
        keys=f'passwords|{_OTHER_COLLECTIONS}',
    ),
    Rule(
        'assigned_secret',
        'secret',
        _LIST,
        setting=WORD,
        joint=rf'\w{{0,8}}+{QUOTE}?(?::| ?=)',
        trigger=rf'(?i:(?:{_USUAL_NAMES}|authorization)s?\\?["\']?(?::| ?=)(?: ?\[|\r?\n *- ))',
        rewind=_declared_start,
        locate=_listed_values,
        generic=True,
        is_multiline=True,
    ),
    Rule(
        'assigned_secret',
        'secret',
        rf'(?i:value)(?:{QUOTE}: ?|: |=){QUOTE}?(?P<value>[!#-&(-\[\]-~]{{3,256}}+)'
        rf'(?:{QUOTE},?\s{{0,32}}+|\r?\n {{1,32}}+)'
        rf'{QUOTE}?(?i:name|key){QUOTE}?[:=] ?{QUOTE}?(?P<key>[\w./-]{{2,64}}+)',
        trigger=r'(?i:(?:name|key)["\']?[:=] ?["\']?[\w./-]*(?:pass|secret|token|_key|-key|apikey))',
        rewind=_pair_start,
        locate=_value_before_its_name,
        generic=True,
    ),
    *column_rules(
        'assigned_secret',
        [ASSIGNED],
        'password|passwd|pwd|pw|passphrase|비밀 번호|비번|secret|token|(?:api|access|secret) key',
        PHRASE_IN_COLUMN,
    ),
)
