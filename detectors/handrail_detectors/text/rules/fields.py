"""Makes the rules that find a value by the name of its field, for the catalogue and for a user's `fields=`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial

from handrail_detectors.text.rules import printed_tables, records, tables
from handrail_detectors.text.rules.field_values import FieldFinder
from handrail_detectors.text.rules.rule import Field, Kind, Rule, Span
from handrail_detectors.text.rules.surroundings import NOTE

WHOLE_KEY = r'(?<![^ .\[])'
"""For `Field.before`: no other word is joined to the name."""

_GAP = r'[ _.\[-]?'
_LOOK_BACK = 32
_ENDS_LIST = r"""(?:["'](?:,\s*["'][\w .가-힣-]+["'])*,?\s*[\])],|["`]?(?:,\s*["`\w]+)*\s*\)\s*(?i:values))"""
# A header with no rows is taken too, or it would be tried again at each of its headings.
_TABLE = (
    rf'{tables.LISTS}|(?P<table>{tables.TABLE})|{printed_tables.TABLE}'
    rf'|"?(?:[,;][^ \r\n\x00]|\t| *+\|){records.RECORD}'
)
_AFTER_HEADING = (
    r'"?(?: ?[,;][^ ]|\t| *\|| ?[\r\n]+(?:"|---|[^\n\t]*\t|[^\n,;]*[,;][^ \n]))'
    rf'|{_ENDS_LIST}|{printed_tables.TRIGGER}'
)
# How a `NOTE` or `_AFTER_HEADING` starts. All of those for each rule would double the time that Hyperscan compiles.
_SOON_AFTER_HEADING = r"""["'`]?(?:[,;\t|\r\n()\]*│┃확재]| [ ,;\t|\r\n()\]*│┃확재])"""


def spelled(words: str) -> str:
    """Make a pattern in which each space stands for any way to join words: snake, camel, kebab, dotted or spaced."""
    return words.replace(' ', _GAP)


def field_rule(name: str, kind: Kind, *fields: Field, default: bool = True) -> Rule:
    """Make the rule that finds the whole values of fields: in structured values, and in records and tables as text."""
    return Rule(
        name,
        kind,
        f'(?:{records.JOINT}){records.RECORD}|{_TABLE}',
        label='|'.join(field.names for field in fields),
        joint='(?:)',
        locate=partial(_in_text, FieldFinder([(name, fields)])),
        is_multiline=True,
        exhaustive=True,
        default=default,
        fields=fields,
    )


def column_rule(name: str, rules: Iterable[Rule], headings: str) -> Rule:
    """Make the rule that finds the fields of the `rules` of a name in a table.

    `headings` are how the usual ones end. All that `rules` accept would make the prefilter slow to compile.
    """
    named = [rule for rule in rules if rule.name == name]
    fields = tuple(field for rule in named for field in rule.fields)
    heading = f'(?i:{headings.replace(" ", "[ _.]?")})'
    return Rule(
        name,
        named[0].kind,
        _TABLE,
        label=f'{heading}{NOTE}?',
        joint=f'(?={_AFTER_HEADING})',
        trigger=heading + _SOON_AFTER_HEADING,
        generic=named[0].generic,
        locate=partial(_in_text, FieldFinder([(name, fields)]), reads_records=False),
        is_multiline=True,
        exhaustive=True,
    )


def rules_for(fields: Mapping[str, Collection[str]], kind: Kind) -> tuple[Rule, ...]:
    """Make the rules for a user's `{name of kind: [field names]}`. Each field name needs a letter or a digit."""
    return tuple(_own_rule(name, kind, tuple(sorted(keys))) for name, keys in fields.items() if keys)


@lru_cache(maxsize=256)  # Equal options give the same rules, which then share one compiled scanner.
def _own_rule(name: str, kind: Kind, keys: tuple[str, ...]) -> Rule:
    names = '|'.join(map(_spellings, keys))
    return field_rule(name, kind, Field(names, bool, before=WHOLE_KEY, unquoted=_up_to_prose, is_users=True))


def _spellings(key: str) -> str:
    words = re.split(r'[ _.-]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[^\W\d])(?=\d)', key)
    if not key.isascii():  # Korean is spaced freely: 회원번호, 회원 번호.
        words = [part for word in words for part in re.findall(r'[가-힣]|[^가-힣]+', word)]
    return '_' * key.startswith('_') + _GAP.join(''.join(map(_any_case, word)) for word in words if word)


def _any_case(character: str) -> str:
    """Patterns ignore case only in ASCII."""
    cases = sorted({case for case in (character, character.lower(), character.upper()) if len(case) == 1})
    return re.escape(character) if character.isascii() or len(cases) == 1 else f'[{"".join(cases)}]'


def _up_to_prose(value: str) -> str:
    """End an unquoted value at the end of its sentence, or after an identifier that it starts with."""
    identifier = re.match(r'(?=\S{3})[\w#./-]*\d[\w#/-]*(?: [A-Z\d-]+\b)*(?![\w.]*@)(?=$|[^\w.]|\. )', value, re.ASCII)
    is_date_or_address = identifier and re.match(r'[년월:]| [A-Z]', value[identifier.end() :])
    return identifier[0] if identifier and not is_date_or_address else re.split(r'(?<=\w{4})[.?!] ', value)[0]


def _in_text(finder: FieldFinder, match: re.Match[str], *, reads_records: bool = True) -> Iterator[Span]:
    text, key, fields = match.string, match.start('whole'), finder.field_names
    extent = max(0, key - _LOOK_BACK), key, match.end()
    readings = []
    if match['rows']:
        readings.append(tables.listed_cells_in(text, key, *match.span('rows'), fields))
    elif reads_records:  # What looks like a table may be a title above "Label: value" lines.
        readings.append(records.values_in(text, *extent, fields))
    if match['table']:
        readings.append(tables.cells_in(text, *extent, fields))
    else:
        readings.append(printed_tables.cells_in(match, extent[0], fields))
    for values in map(list, readings):
        starts = {entry.place: start for entry, start in values}
        for place, start, end, _ in finder.select([entry for entry, _ in values]):
            yield starts[place] + start, starts[place] + end
