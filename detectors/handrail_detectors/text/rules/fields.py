"""Makes the rules that find a value by the name of its field, for the catalogue and for a user's `fields=`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules import (
    aligned_tables,
    html_tables,
    printed_tables,
    records,
    single_columns,
    tables,
    yaml_tables,
)
from handrail_detectors.text.rules.field_values import Entry, FieldFinder
from handrail_detectors.text.rules.rule import Field, Kind, Rule, Span
from handrail_detectors.text.rules.string_literals import StringLiteral
from handrail_detectors.text.rules.surroundings import KEY_ENDING, NOTE, QUOTE

WHOLE_KEY = r'(?<![^ .\[])'
"""For `Field.before`: no other word is joined to the name."""

_GAP = r'[ _.\[-]?'
_LOOK_BACK = 32
_STRING_LOOK_BACK = 96
_IN_BRACES = r"""(?:"[^"\n\x00]*+"|'[^'\n\x00]*+'|[^{}\n\x00])*+"""
_FLAT_RECORD = rf' ?\{{{_IN_BRACES}(?:\n[ \t]{_IN_BRACES})*+|(?:\r?\n ++[^\s:#-][^\s:]*+: \S[^\n\x00]*+)++'
_HOLDS_VALUES = rf"""{QUOTE}?:(?: ?[{{\[]|\r?\n(?: +[^ ]|- ))"""
_FLAT_LIST = r' ?\[[^\[\]{}\x00]*+\]?|(?:\r?\n *+- [^\s:\x00]++(?: [^\s:\x00]++)*+)++'
_ENDS_LIST = (
    r"""(?:["'](?:,\s*["'][\w .가-힣-]+["']){0,256}+,?\s*[\])],|["`]?(?:,\s*["`\w]+){0,256}+\s*\)\s*(?i:values))"""
)
# With no colon or quotes to mark it, only an identifier can be told from the rest of a sentence.
_IN_SENTENCE = r'(?i: (?:number|no\.?))?(?:(?: (?:is|was)|[은는이가]):? ?| ?\(| )#?'
_IDENTIFIER = (
    r'(?=(?:[A-Za-z-]{0,8}\d){4}|\d{3} \d{3}|[A-Za-z]{1,4}-?\d\d)[A-Za-z\d]++(?:-[A-Za-z\d]++| \d{3,}+)*+'
    r'(?![.,:/]\d|%| ?(?:[년원개건]|번대|(?i:won|krw|usd|dollars)\b)|[\w.]*@)'
)
_IN_A_STRING = r'(?:\\{1,3}")?\\{1,2}[nrt]|\\{1,3}"[,;]'
# A header with no rows is taken too, or it would be tried again at each of its headings. So is a table in a string.
_TABLE = (
    rf'{tables.LISTS}|{yaml_tables.TABLE}|(?P<table>{tables.TABLE})|{printed_tables.TABLE}'
    rf'|{html_tables.TABLE}|{single_columns.TABLE}'
    rf'|"?(?:[,;][^ \r\n\x00]|\t| *+\|){records.RECORD}|(?:{_IN_A_STRING}|  *+[│┃])[^\n\x00]*+'
)
_ALIGNED_TABLE = (
    rf'(?P<aligned>{aligned_tables.TABLE})|{aligned_tables.HEADER}\\{{1,2}}[nr][^\n\x00]*+|{aligned_tables.LONG_HEADER}'
)
_AFTER_HEADING = (
    r'"?(?: ?[,;][^ ]|\t| *\|| ?[\r\n]+(?:"|---|[^\n\t]*\t|[^\n,;]*[,;][^ \n]))'
    rf'|{_ENDS_LIST}|{printed_tables.AFTER_HEADING}|{yaml_tables.AFTER_HEADING}|{_IN_A_STRING}'
    rf'|{tables.SPACED_HEADINGS}\r?\n[^\n,]*+, |{html_tables.AFTER_HEADING}|{single_columns.AFTER_HEADING}'
)
# How a `NOTE` or `_AFTER_HEADING` starts. All of those for each rule would double the time that Hyperscan compiles.
_SOON_AFTER_HEADING = (
    r"""["'`.\d]?(?:[,;\t|\r\n()\]*│┃확재#<]|:(?: ?[{\[]|[\r\n])|\\[nrt"\\]| [ ,;\t|\r\n()\]*│┃가-힣#%.\w])"""
)


def spelled(words: str) -> str:
    """Make a pattern in which each space stands for any way to join words: snake, camel, kebab, dotted or spaced."""
    return words.replace(' ', _GAP)


def field_rules(name: str, kind: Kind, *fields: Field, default: bool = True) -> tuple[Rule, ...]:
    """Make the rules that find the whole values of fields: in structured values, and in records and tables as text."""
    label = '|'.join(field.names for field in fields)
    reader = _FieldsInText(name, fields, label)
    rule = Rule(
        name,
        kind,
        f'{KEY_ENDING}?(?:(?:{records.JOINT}){records.RECORD}|{_TABLE})',
        label=label,
        joint='(?:)',
        locate=reader.in_records_and_tables,
        is_multiline=True,
        exhaustive=True,
        default=default,
        fields=fields,
    )
    return rule, _for_aligned_tables(rule, reader)


def column_rules(name: str, rules: Iterable[Rule], headings: str, *more: Field) -> tuple[Rule, ...]:
    """Make the rules that find the fields of the `rules` of a name in a column, and any `more`.

    `headings` are how the usual ones end. All that `rules` accept would make the prefilter slow to compile.
    """
    named = [rule for rule in rules if rule.name == name]
    fields = (*(field for rule in named for field in rule.fields), *more)
    heading = f'(?i:{headings.replace(" ", "[ _.]?")})'
    reader = _FieldsInText(name, fields, heading)
    rule = Rule(
        name,
        named[0].kind,
        rf'(?P<values>{QUOTE}?:(?:{_FLAT_RECORD}|{_FLAT_LIST}))|{_TABLE}',
        label=f'{heading}(?:{KEY_ENDING}|{NOTE}| ?[1-9])?',
        joint=f'(?={_HOLDS_VALUES}|{_AFTER_HEADING})',
        trigger=heading + _SOON_AFTER_HEADING,
        generic=named[0].generic,
        locate=reader.in_columns,
        is_multiline=True,
        exhaustive=True,
    )
    return rule, _for_aligned_tables(rule, reader)


def _for_aligned_tables(rule: Rule, reader: '_FieldsInText') -> Rule:
    """Any lines may be such a table. In one rule with the other forms, a match would hide a table of those."""
    shape = f'{KEY_ENDING}?(?:{_ALIGNED_TABLE})'
    return replace(rule, shape=shape, joint='(?:)', locate=reader.in_tables, fields=())


def collection_rule(name: str, kind: Kind, *fields: Field, keys: str) -> Rule:
    """Make the rule for the values of a record that one of `keys` holds. `fields` name them as `key.inner_key`."""
    holder = Field(keys, lambda value: False, before='')
    return Rule(
        name,
        kind,
        rf'{QUOTE}?(?::| ?=)(?:{_FLAT_RECORD})',
        label=keys,
        joint='(?:)',
        trigger=rf'(?i:{keys})\\?["\']?(?::| ?=)(?: ?\{{|\r?\n )',
        generic=True,
        locate=_FieldsInText(name, (holder, *fields), keys).in_records,
        is_multiline=True,
        fields=(holder, *fields),
    )


def rules_for(fields: Mapping[str, Collection[str]], kind: Kind) -> tuple[Rule, ...]:
    """Make the rules for a user's `{name of kind: [field names]}`. Each field name needs a letter or a digit."""
    return tuple(rule for name, keys in fields.items() if keys for rule in _own_rules(name, kind, tuple(sorted(keys))))


@lru_cache(maxsize=256)  # Equal options give the same rules, which then share one compiled scanner.
def _own_rules(name: str, kind: Kind, keys: tuple[str, ...]) -> tuple[Rule, ...]:
    names = '|'.join(map(_spellings, keys))
    field = Field(names, bool, before=WHOLE_KEY, unquoted=_up_to_prose, is_users=True)
    in_sentence = Rule(
        name, kind, _IDENTIFIER, label=rf'(?<![\w.-])(?:{names})', joint=_IN_SENTENCE, trigger=f'(?i:{names})'
    )
    return *field_rules(name, kind, field), in_sentence


def _spellings(key: str) -> str:
    words = re.split(r'[ _.-]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[^\W\d])(?=\d)', key)
    if not key.isascii():  # Korean is spaced freely: 회원번호, 회원 번호.
        words = [part for word in words for part in re.findall(r'[가-힣]|[^가-힣]+', word)]
    return '_' * key.startswith('_') + _GAP.join(''.join(map(_any_case, word)) for word in words if word)


def _any_case(character: str) -> str:
    """Make the pattern for a character in either case, since patterns ignore case only in ASCII."""
    cases = sorted({case for case in (character, character.lower(), character.upper()) if len(case) == 1})
    return re.escape(character) if character.isascii() or len(cases) == 1 else f'[{"".join(cases)}]'


def _up_to_prose(value: str) -> str:
    """End an unquoted value at the end of its sentence, or after an identifier that it starts with."""
    identifier = re.match(r'(?=\S{3})[\w#./-]*\d[\w#/-]*(?: [A-Z\d-]+\b)*(?![\w.]*@)(?=$|[^\w.]|\. )', value, re.ASCII)
    is_date_or_address = identifier and re.match(r'[년월:]| [A-Z]', value[identifier.end() :])
    return identifier[0] if identifier and not is_date_or_address else re.split(r'(?<=\w{4})[.?!] ', value)[0]


class _FieldsInText:
    """Finds the values of some fields in a rule's match. `heading` is the pattern for what such a match starts with."""

    def __init__(self, name: str, fields: tuple[Field, ...], heading: str) -> None:
        self._finder = FieldFinder([(name, fields)])
        self._heading = lazy_pattern(heading, re.ASCII | re.IGNORECASE)

    def in_records_and_tables(self, match: re.Match[str]) -> Iterator[Span]:
        if not match['rows']:  # What looks like a table may be a title above "Label: value" lines.
            yield from self.in_records(match)
        yield from self.in_tables(match)

    def in_columns(self, match: re.Match[str]) -> Iterator[Span]:
        """Read a table, or one column that is written as a key with a record or a list of its cells."""
        if match['values']:
            yield from self._selected(each for each in self._record_values(match) if self._is_cell(each[0]))
        yield from self.in_tables(match)

    def in_records(self, match: re.Match[str]) -> Iterator[Span]:
        return self._selected(self._record_values(match))

    def in_tables(self, match: re.Match[str]) -> Iterator[Span]:
        yield from self._selected(self._cells(match))
        yield from self._in_strings(match)

    def _record_values(self, match: re.Match[str]) -> Iterator[tuple[Entry, int]]:
        key = match.start('whole')
        return records.values_in(match.string, max(0, key - _LOOK_BACK), key, match.end(), self._finder.field_names)

    def _is_cell(self, entry: Entry) -> bool:
        """Whether a value has only its column to name it. The rules for labels read a key of its own with more care."""
        _, dot, key = entry.name.rpartition('.')
        return not ((dot and self._finder.field_names[key]) or (entry.is_unquoted and '\\' in entry.value))

    def _cells(self, match: re.Match[str]) -> Iterator[tuple[Entry, int]]:
        text, heading, fields = match.string, match.start('whole'), self._finder.field_names
        start = max(0, heading - _LOOK_BACK)
        if 'aligned' in match.re.groupindex:
            return aligned_tables.cells_in(match, fields, self._heading) if match['aligned'] else iter(())
        if match['rows']:
            return tables.listed_cells_in(text, heading, *match.span('rows'), fields)
        if match['yaml_rows']:
            return yaml_tables.cells_in(match, start, fields)
        if match['html']:
            return html_tables.cells_in(match, start, fields)
        if match['column']:
            return single_columns.cells_in(match, start, fields)
        if match['table']:
            return tables.cells_in(text, start, heading, match.end(), fields, self._heading)
        return printed_tables.cells_in(match, start, fields)

    def _in_strings(self, match: re.Match[str]) -> Iterator[Span]:
        """Find the tables whose line breaks are written as escapes, by trying the rule on each string's own text."""
        text, (heading, end) = match.string, match.span('whole')
        done = max(0, heading - _STRING_LOOK_BACK)
        while (line_break := text.find(r'\n', max(done, heading), end)) >= 0:
            string = StringLiteral(text, done, line_break, end)
            done, read = string.end, 0
            while inner := self._heading.search(string.text, read):
                table = match.re.match(string.text, inner.start())
                read = table.end() if table else inner.end()
                for start, end in self.in_tables(table) if table else ():
                    yield string.original(start), string.original(end)

    def _selected(self, values: Iterable[tuple[Entry, int]]) -> Iterator[Span]:
        entries, starts = [], {}
        for entry, start in values:
            entries.append(entry)
            starts[entry.place] = start
        for place, start, end, _ in self._finder.select(entries):
            yield starts[place] + start, starts[place] + end
