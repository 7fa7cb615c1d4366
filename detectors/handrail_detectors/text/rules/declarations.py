"""Secrets whose name is further off than an operator: in a declaration, a record, a list or a table's header."""

import re
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.assignments import ASSIGNED, VALUE, assigned_value
from handrail_detectors.text.rules.fields import column_rule
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.secret_names import WORD, held_by, held_by_key, name_at, word_start
from handrail_detectors.text.rules.secret_values import is_secret
from handrail_detectors.text.rules.surroundings import LINE_BREAK, QUOTE

_LONGEST_PAIR = 400
_USUAL_NAMES = '(?:password|passwd|pass|secret|token|key)'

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
_ATTRIBUTE_REVERSED = lazy_pattern(r'[A-Za-z]*+[\s{:=,"\'\\\[-]++')

_ITEM = r'[!#-&(-\[\]-~]++'
_LIST = rf' ?\[(?:\s*+{QUOTE}{_ITEM}{QUOTE},?)++|(?<=:)(?:\r?\n *+- {QUOTE}?{_ITEM}{QUOTE}?(?=[\r\n\x00]|\Z))++'


def _declared_start(text: str, trigger_end: int) -> int:
    attribute = _ATTRIBUTE_REVERSED.match(text[max(0, trigger_end - 64) : trigger_end][::-1])
    return word_start(text, trigger_end - attribute.end()) if attribute else trigger_end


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
    Rule(
        'assigned_secret',
        'secret',
        VALUE,
        setting=WORD,
        joint=_TO_DEFAULT,
        trigger=rf'(?i:{_USUAL_NAMES}\\?["\']?(?:(?: ?[:,]? ?\{{|:|,?[\r\n])\s*\\?["\']?|, ?\\?["\'])'
        r'(?:type|desc|sens|null|ephe|noec|requ|scope|defa|valu|vari|prot|mask|param))',
        rewind=_declared_start,
        locate=assigned_value,
        generic=True,
        is_multiline=True,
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
    column_rule(
        'assigned_secret',
        [ASSIGNED],
        'password|passwd|pwd|pw|passphrase|비밀번호|비번|secret|token|(?:api|access|secret) key',
    ),
)
