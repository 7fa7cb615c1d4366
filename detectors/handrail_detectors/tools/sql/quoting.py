"""Spells real values for their places in a query, so that each stays one piece of data."""

import re
from typing import Final

from handrail.masking import Unquotable
from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.quoting import Places, with_plain_words
from handrail_detectors.tools.sql.dialects import Dialect
from handrail_detectors.tools.sql.spelling import lexemes_of

_INTEGER: Final = re.compile(r'[1-9][0-9]{0,17}')
_JOINS_A_STRING: Final = re.compile(r"""[\w'"`$@:.&]""")
_ENDS_A_COMMENT: Final = re.compile(r'[\r\n*/]')
_MISPLACED: Final = "a stand-in is where its value cannot be quoted; put it in a plain string, as in name = '...'"
_BACKSLASH: Final = (
    'the value of a stand-in has a backslash, or follows one, which engines read differently; '
    'pass it as a parameter if the tool takes any, or look it up by something else'
)


def quote_for_sql(dialect: Dialect, query: str, places: Places) -> list[str]:
    """See `handrail.protocols.Quoter`."""
    lexemes = lexemes_of(with_plain_words(query, places), dialect)
    quoted = []
    try:
        lexeme = next(lexemes)
        for start, end, value in places:
            while lexeme.end() < end:
                lexeme = next(lexemes)
            quoted.append(_quoted(value, lexeme, start, end, dialect))
    except Refusal as refusal:
        raise Unquotable(refusal.problem) from None
    return quoted


def _quoted(value: str, lexeme: re.Match[str], start: int, end: int, dialect: Dialect) -> str:
    query, kind, closing = lexeme.string, lexeme.lastgroup, lexeme[0][-1]
    prefix = lexeme[0][0].lower() if kind == 'string' else ''
    is_backslash_plain = dialect.name in ('sqlite', 'duckdb') and prefix != 'e'
    if not is_backslash_plain and ('\\' in value or query.endswith('\\', 0, start)):
        raise Unquotable(_BACKSLASH)
    if kind == 'plain' and not _JOINS_A_STRING.search(query[start - 1 : start] + query[end : end + 1].strip(':')):
        return value if _INTEGER.fullmatch(value) else "'" + value.replace("'", "''") + "'"
    if kind in ('string', 'name') and prefix not in ('x', 'b'):
        if closing not in '$]':
            return value.replace(closing, closing * 2)
        # These have no escapes. In a string that `$tag$` ends, a value between dollar signs could be the tag.
        if closing not in value and (closing == ']' or lexeme[0].count('$') == 4):
            return value
    if kind == 'comment' and not _ENDS_A_COMMENT.search(value):
        return value
    raise Unquotable(_MISPLACED)
