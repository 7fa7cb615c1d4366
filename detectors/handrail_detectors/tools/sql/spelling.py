"""Finding where strings, comments and quoted names end, and refusing those on which engines or their settings differ.

The parser gets the query without its comments and the contents of its strings. So it cannot take for a string what
the engine would run, and has no value to log.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Final

from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.sql.dialects import Dialect
from handrail_detectors.tools.sql.refusals import UNKNOWN_SYNTAX

STRING_CONTENT: Final = '\0'
"""What every string holds after `respell`. No name can hold it, so a string that is used as a name shows."""

_EMPTIED_STRING: Final = f" '{STRING_CONTENT}' "
_UNREADABLE: Final = re.compile('[\0\ud800-\udfff]')

# Every repetition below is possessive or cannot overlap with what follows it, so matching never backtracks far.
_WORD: Final = r'[^\W\d]\w*+'
_NUMBER: Final = r'(?>0x[0-9a-fA-F]+|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w.])'
_SPACE: Final = r'[ \t\r\n\f]++'
_SIGN: Final = r'[(),;*+=<>!|&~^]|-(?!-)|/(?![*/])|\.(?![0-9])|::'
# Some engines nest comments, MySQL and MariaDB run /*! and /*M!, and a hint in /*+ can change settings.
_BLOCK_COMMENT: Final = r'/\*(?![!+]|[Mm]!)(?:[^*/]++|\*(?!/)|/(?!\*))*+\*/'
# Only some engines end a comment at a lone carriage return.
_REST_OF_LINE: Final = r'[^\r\n]*+(?=\r?\n|\Z)'
_DOLLAR_STRING: Final = r'\$(?P<tag>(?:[A-Za-z_][A-Za-z_0-9]*+)?)\$(?s:.*?)\$(?P=tag)\$'
_PLACEHOLDER: Final = rf'%s(?!\w)|%\({_WORD}\)s(?!\w)|\$[0-9]++(?![\w$])|\?[0-9]++(?!\w)'
# SQLite reads `:name(...)` as one parameter, up to the first `)` or space, whether or not that is in a string.
# A very long name is refused too, so that a chain of colons is not read again from each one.
_SQLITE_PARAMETER_WITH_BRACKETS: Final = r'[:@$]\w(?:[\w:]{128}|[\w:]*+\((?![0-9, ]*+\)))'
# A subscript to PostgreSQL is a quoted name to SQLite and SQL Server. This one ends at the same place for all.
_PLAIN_SUBSCRIPT: Final = r"""\[(?=(?:[\w ,.:+*()]|-(?!-)|'[^'\\\[\]]*+')*+\](?!\]))"""

_QUOTE_PROBLEM: Final = (
    'a string or quoted name in the query is not closed, or is written in a way that engines read differently; '
    "use plain quotes, double a quote that is inside them ('it''s'), and put no backslash before a quote"
)
_COMMENT_PROBLEM: Final = (
    'a comment in the query is not closed, or is written in a way that engines read differently; leave comments out'
)
_CHARACTER_PROBLEM: Final = (
    'the query holds a character that is not understood outside quotes; use plain spaces and standard operators, '
    'put a space after each number, and put unusual names in double quotes'
)


def respell(text: str, dialect: Dialect) -> str:
    """Rewrite a query with no comments, and with one spelling each for strings, quoted names and placeholders."""
    if _UNREADABLE.search(text):
        raise Refusal('the query holds a NUL or an invalid character')
    pieces = []
    for lexeme in lexemes_of(text, dialect):
        match lexeme.lastgroup:
            case 'plain' | 'sign':
                pieces.append(lexeme[0])
            case 'comment':
                pieces.append(' ')
            case 'string':
                pieces.append(_EMPTIED_STRING)
            case 'placeholder':
                pieces.append(' ? ')
            case 'name':
                pieces.append(_requote(lexeme[0], dialect))
    return ''.join(pieces)


def lexemes_of(text: str, dialect: Dialect) -> Iterator[re.Match[str]]:
    """The pieces of a query, each with its kind as `lastgroup`. Raises `Refusal` on reaching one that is unclear."""
    for lexeme in _lexemes(dialect).finditer(text):
        if lexeme.lastgroup in ('ambiguous', 'unknown'):
            raise _explain(text[lexeme.start() : lexeme.start() + 3])
        yield lexeme


def unquote(name: str) -> str:
    closing = name[-1]
    return name[1:-1].replace(closing * 2, closing)


def _requote(name: str, dialect: Dialect) -> str:
    quote = '`' if dialect.name == 'mysql' else '"'
    return f' {quote}{unquote(name).replace(quote, quote * 2)}{quote} '


def _explain(start: str) -> Refusal:
    if start.startswith(('--', '/*')):
        return Refusal(_COMMENT_PROBLEM, start[:2])
    if start[0] in '\'"`$' or (start[0].isalpha() and not {"'", '"'}.isdisjoint(start)):
        return Refusal(_QUOTE_PROBLEM, start[0])
    return Refusal(UNKNOWN_SYNTAX if start[0] == ':' else _CHARACTER_PROBLEM, start[0])


@cache
def _lexemes(dialect: Dialect) -> re.Pattern[str]:
    """Build the pattern of all that a query may be made of. Its last choice takes whatever is not understood."""
    comments = [_BLOCK_COMMENT, f'--{_REST_OF_LINE}']
    strings = [f'[nNxXbBeE]?{_quoted_either_way(chr(39))}']
    names = [_quoted('"')]
    placeholders = [_PLACEHOLDER]
    signs = ['[%?]', ':(?!=)']
    # MySQL reads `1--f()` as arithmetic. In a row of dashes it sees minus signs, which run nothing, then a comment.
    spaced_comment = rf'--++(?=[ \t\r\n]|\Z){_REST_OF_LINE}'
    match dialect.name:
        case 'postgres':
            strings.append(_DOLLAR_STRING)
            signs.append(r'[\[\]#@:]')
        case 'duckdb':
            strings.append(_DOLLAR_STRING)
            placeholders.append(rf'\${_WORD}(?!\$)')
            signs.append(r'[\[\]{}@:]|//(?!\*)')
        case 'sqlite':
            strings = ['[xX]?' + _quoted("'")]
            names += [_quoted('`'), r'\[[^\]]*+\]']
            placeholders.append(f'[@$]{_WORD}')
        case 'mysql':
            comments = [_BLOCK_COMMENT, spaced_comment, f'#{_REST_OF_LINE}']
            strings.append(_quoted_either_way('"'))
            names = [_quoted('`')]
            placeholders.append(f'@@?{_WORD}')
        case None:
            comments = [_BLOCK_COMMENT, spaced_comment]
            strings = [f"(?!'''){strings[0]}"]  # Three quotes open a string in BigQuery.
            # A backtick is no quote to PostgreSQL, so nothing inside may start a string, comment or statement.
            names = [f'(?!"""){_quoted_either_way(chr(34))}', r'`(?:[\w ()%.]|-(?!-)|/(?!/))++`(?!`)']
            placeholders.append(f'@{_WORD}')
            signs += [_PLAIN_SUBSCRIPT, r'\]|@>|(?<=<)@']

    # Oracle's q'[...]', BigQuery's r'...' and PostgreSQL's U&"..." have rules of their own.
    unknown_prefix = r"""(?i:n?q|[rb]{1,2}|u&)['"]"""
    word = rf"""(?!{unknown_prefix}|[nNxXeE]'){_WORD}(?!\$)"""
    if dialect.name == 'sqlite':
        word = rf"(?![xX]'){_WORD}(?!\$)"
    kinds = {
        'plain': [f'(?:{_SPACE}|{word}|{_NUMBER}|{_SIGN})++'],
        'comment': comments,
        'string': strings,
        'name': names,
        'ambiguous': [_SQLITE_PARAMETER_WITH_BRACKETS] if dialect.may_be('sqlite') else [],
        'placeholder': placeholders,
        'sign': signs,
        'unknown': ['(?s:.)'],
    }
    return re.compile('|'.join(f'(?P<{kind}>{"|".join(choices)})' for kind, choices in kinds.items() if choices))


def _quoted(quote: str) -> str:
    return f'{quote}(?:[^{quote}]++|{quote}{quote})*+{quote}'


def _quoted_either_way(quote: str) -> str:
    """Match quoted text that ends at the same place whether or not a backslash escapes, which settings decide."""
    return rf'{quote}(?:[^{quote}\\]++|{quote}{quote}|\\[^{quote}])*+{quote}'
