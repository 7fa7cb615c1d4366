"""Parsing one statement with sqlglot, in bounded time and with nothing logged."""

import logging
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, Final

import sqlglot
from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.parser import Parser
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.parsers.mysql import MySQLParser
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.parsers.sqlite import SQLiteParser
from sqlglot.tokenizer_core import Token, TokenType

from handrail.errors import PolicyError
from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.sql.dialects import Dialect, words
from handrail_detectors.tools.sql.names import Part
from handrail_detectors.tools.sql.refusals import NOT_A_READ, UNPARSED

MAX_DEPTH: Final = 24
TYPE_TOKEN: Final = 'type_token'
"""The key, in the `meta` of a type that PostgreSQL may read, of the index of its first token."""

_TOO_COMPLEX: Final = 'the query is nested too deeply, or has too many joins with no ON; simplify it'
_REREADS_PER_TOKEN: Final = 6
_REREADS_AT_LEAST: Final = 1000

_EXPLAIN_OPTION: Final = (
    'analy[sz]e|verbose|costs|settings|generic_plan|buffers|wal|timing|summary|memory|true|false|on|off'
    r'|format(?:\s*+=)?\s*+(?:text|xml|json|yaml|tree|traditional)'
)
_EXPLAIN: Final = re.compile(
    rf'\s*+explain\b(?:\s*+query\s++plan\b|\s*+\((?:[\s,]*+(?:{_EXPLAIN_OPTION})\b)++\s*+\)|(?:\s*+(?:{_EXPLAIN_OPTION})\b)*+)',
    re.IGNORECASE | re.ASCII,
)
_OPENS_A_QUERY: Final = {
    TokenType.SELECT,
    TokenType.WITH,
    TokenType.VALUES,
    TokenType.TABLE,
    TokenType.FROM,
    TokenType.L_PAREN,
}
_DEPTH_CHANGE: Final = {
    **dict.fromkeys([TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE], 1),
    **dict.fromkeys([TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END], -1),
}
# Functions with keywords among their arguments. Every other call is parsed as a name and a list.
_SPECIAL_FORMS: Final = words(
    'CAST TRY_CAST CONVERT EXTRACT POSITION OVERLAY SUBSTRING SUBSTR TRIM STRING_AGG GROUP_CONCAT MATCH JSON_TABLE'
)

_is_parsing: Final = ContextVar('is_parsing', default=False)
# sqlglot logs text that it does not support. Its records from the application's own use pass.
logging.getLogger('sqlglot').addFilter(lambda record: not _is_parsing.get())


@dataclass(frozen=True)
class Statement:
    tokens: list[Token]
    nodes: list[exp.Expr]
    """Every node of the tree, the root first."""
    text: str

    def spelling(self, token: Token) -> str:
        return self.text[token.start : token.end + 1]

    def dotted_name(self, index: int) -> list[Part]:
        """Give the token at `index` with all that dots join to it, as it was written."""
        first = last = index
        while first >= 2 and self.tokens[first - 1].token_type is TokenType.DOT:
            first -= 2
        while last + 2 < len(self.tokens) and self.tokens[last + 1].token_type is TokenType.DOT:
            last += 2
        return [
            Part(token.text, True) if token.token_type is TokenType.IDENTIFIER else Part(self.spelling(token), False)
            for token in self.tokens[first : last + 1 : 2]
        ]


class _Bounded(Parser):
    """Gives up once it has gone back over too many tokens, as sqlglot's guesses can take exponential time."""

    rereads_left = 0

    def _retreat(self, index: int) -> None:
        if index != self._index:
            self.rereads_left -= abs(self._index - index)
            if self.rereads_left < 0:
                raise Refusal(_TOO_COMPLEX)
            super()._retreat(index)


def _special_forms(parser: type[Parser]) -> dict[str, Callable[..., Any]]:
    return {name: parse for name, parse in parser.FUNCTION_PARSERS.items() if name in _SPECIAL_FORMS}


def _parse_bitwise_not(parser: Parser) -> exp.Expr:
    # sqlglot gives REGEXP the token of `~`. To PostgreSQL, `regexp '(1)'` is a value of the type `regexp`.
    if parser._prev.text != '~':
        raise Refusal(UNPARSED)
    return parser.expression(exp.BitwiseNot(this=parser._parse_unary()))


# With no table of functions, a call keeps the name that was written. sqlglot would map several names to one class.
class _Postgres(_Bounded, PostgresParser):
    FUNCTIONS = {}  # noqa: RUF012
    FUNCTION_PARSERS = _special_forms(PostgresParser)
    LAMBDAS = {TokenType.FARROW: Parser.LAMBDAS[TokenType.FARROW]}  # noqa: RUF012
    UNARY_PARSERS = PostgresParser.UNARY_PARSERS | {TokenType.RLIKE: _parse_bitwise_not}

    def _parse_types(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        # The tree does not keep the name of a type that sqlglot knows from any engine, such as `map`.
        index = self._index
        parsed = super()._parse_types(*args, **kwargs)
        if parsed is not None:
            parsed.meta[TYPE_TOKEN] = index
        return parsed


class _AnyEngine(_Postgres):
    FUNCTION_PARSERS = _special_forms(MySQLParser) | _special_forms(PostgresParser)


class _AnyEngineTokenizer(Postgres.Tokenizer):
    KEYWORDS = Postgres.Tokenizer.KEYWORDS | {'SEPARATOR': TokenType.SEPARATOR}


class _MySQL(_Bounded, MySQLParser):
    FUNCTIONS = {}  # noqa: RUF012
    FUNCTION_PARSERS = _special_forms(MySQLParser)
    LAMBDAS = {}  # noqa: RUF012


class _SQLite(_Bounded, SQLiteParser):
    FUNCTIONS = {}  # noqa: RUF012
    FUNCTION_PARSERS = _special_forms(SQLiteParser)
    LAMBDAS = {}  # noqa: RUF012


class _DuckDB(_Bounded, DuckDBParser):
    FUNCTIONS = {}  # noqa: RUF012
    FUNCTION_PARSERS = _special_forms(DuckDBParser)


_PARSERS: Final[Mapping[str | None, type[_Bounded]]] = {
    None: _AnyEngine,
    'postgres': _Postgres,
    'mysql': _MySQL,
    'sqlite': _SQLite,
    'duckdb': _DuckDB,
}


def check_sqlglot() -> None:
    """Refuse a build of sqlglot whose parser cannot be extended, and so cannot be bounded."""
    try:
        _AnyEngine()
    except TypeError:
        raise PolicyError('read_only_sql cannot use the compiled build of sqlglot: pip uninstall sqlglotc') from None


def parse(text: str, dialect: Dialect) -> Statement:
    """Parse a respelled query, less any EXPLAIN before it."""
    if explain := _EXPLAIN.match(text):
        text = text[explain.end() :]
    text = text.strip().removesuffix(';')
    grammar = _grammar(dialect.name or 'postgres')
    parsing = _is_parsing.set(True)
    try:
        tokens = (grammar.tokenizer() if dialect.name else _AnyEngineTokenizer(grammar)).tokenize(text)
        _check_outline(tokens)
        parser = _PARSERS[dialect.name](dialect=grammar)
        parser.rereads_left = _REREADS_AT_LEAST + _REREADS_PER_TOKEN * len(tokens)
        [root] = parser.parse(tokens, text)
    except Refusal:
        raise
    except Exception as error:  # On odd input sqlglot raises more than its own errors, and any may quote the query.
        raise Refusal(_TOO_COMPLEX if isinstance(error.__cause__, RecursionError) else UNPARSED) from None
    finally:
        _is_parsing.reset(parsing)
    if not isinstance(root, exp.Query | exp.Values):
        raise Refusal(NOT_A_READ, root.key if root else None)
    return Statement(tokens, list(root.walk()), text)


@cache
def _grammar(name: str) -> sqlglot.Dialect:
    return sqlglot.Dialect.get_or_raise(name)


def _check_outline(tokens: list[Token]) -> None:
    """Refuse, before the cost of parsing, what is not one query or is nested too deeply."""
    if not tokens:
        raise Refusal('the query is empty')
    if tokens[0].token_type not in _OPENS_A_QUERY:
        raise Refusal(NOT_A_READ, tokens[0].text)
    depth = 0
    for token in tokens:
        if token.token_type is TokenType.SEMICOLON:
            raise Refusal('the query holds more than one statement; send one in each call', ';')
        depth = max(0, depth + _DEPTH_CHANGE.get(token.token_type, 0))
        if depth > MAX_DEPTH:
            raise Refusal(_TOO_COMPLEX)
