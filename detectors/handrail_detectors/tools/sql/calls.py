"""Finding every call in a statement, however it is written, and refusing functions that are not listed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from handrail_detectors.tools.sql.dialects import Dialect, ascii_lower, postgres_name, words
from handrail_detectors.tools.sql.functions import FUNCTIONS
from handrail_detectors.tools.sql.parsing import Statement
from handrail_detectors.tools.sql.refusal import UNKNOWN_FUNCTION, Refusal
from handrail_detectors.tools.sql.syntax import KEYWORDS, TYPES

_MAY_PRECEDE_BRACKETS: Final = KEYWORDS | TYPES
# Columns of the listed table functions. None is also the name of a function with effects.
_RESULT_COLUMNS: Final = words('key value type atom id parent fullkey path json root ordinality')
_VALUE_KEYWORDS: Final = words("""
    user current_user session_user system_user current_role current_catalog current_schema
    current_date current_time current_timestamp localtime localtimestamp
""")
EFFECT_PREFIXES: Final = ('pg_', 'lo_', 'ts_', 'binary_upgrade_')
"""How PostgreSQL's volatile functions of one name or time begin."""
_MAY_BE_A_CALL: Final = (
    'a name after a dot in the query could call a function; list the columns of a table function in its alias, '
    'as in `AS t(a, b)`, and select those'
)


def check_calls(statement: Statement, dialect: Dialect) -> None:
    _check_bracketed_calls(statement, dialect)
    if dialect.name != 'sqlite':
        _check_dotted_calls(statement, dialect)


def _check_bracketed_calls(statement: Statement, dialect: Dialect) -> None:
    """Judge each word before a bracket as it was written, whatever sqlglot made of it."""
    calls = {node.meta.get('start') for node in statement.nodes if isinstance(node, exp.Anonymous)}
    aliases = {
        node.this.meta.get('start') for node in statement.nodes if isinstance(node, exp.TableAlias) and node.this
    }
    tokens = statement.tokens
    for index, token in enumerate(tokens[:-1]):
        if tokens[index + 1].token_type is not TokenType.L_PAREN or token.start in aliases:
            continue
        spelling = ascii_lower(statement.spelling(token))
        is_syntax = _is_sign(spelling) or _MAY_PRECEDE_BRACKETS.issuperset(spelling.split())
        is_known = spelling in FUNCTIONS[dialect.name] or (is_syntax and token.start not in calls)
        if not is_known or _has_unknown_schema(tokens, index, dialect):
            raise Refusal(UNKNOWN_FUNCTION, token.text)


def _is_sign(spelling: str) -> bool:
    return spelling.isascii() and not spelling[0].isalpha() and spelling[0] not in '_"`'


def _has_unknown_schema(tokens: list[Token], index: int, dialect: Dialect) -> bool:
    if index < 2 or tokens[index - 1].token_type is not TokenType.DOT:
        return False
    schema = tokens[index - 2]
    name = postgres_name(schema.text, schema.token_type is TokenType.IDENTIFIER)
    return dialect.name != 'postgres' or name != 'pg_catalog'


def _check_dotted_calls(statement: Statement, dialect: Dialect) -> None:
    """Refuse calls without brackets: `sequence.nextval`, and PostgreSQL's `value.f`, which means `f(value)`."""
    has_attribute_calls = dialect.may_be('postgres')
    scalar_sources = _scalar_sources(statement) if has_attribute_calls else {}
    keyword_sources = _keyword_sources(statement) if has_attribute_calls else set()
    for owner, attribute in _dotted_names(statement):
        name = _postgres_name(attribute)
        if ascii_lower(name) == 'nextval':
            raise Refusal(UNKNOWN_FUNCTION, name)
        if not has_attribute_calls or name in _RESULT_COLUMNS or name in FUNCTIONS['postgres']:
            continue
        if owner is None or (owner in scalar_sources and name not in scalar_sources[owner]):
            raise Refusal(_MAY_BE_A_CALL, name)
        if name.startswith(EFFECT_PREFIXES) and owner in keyword_sources:
            raise Refusal(UNKNOWN_FUNCTION, name)


def _dotted_names(statement: Statement) -> Iterator[tuple[str | None, exp.Identifier]]:
    """Yield each name after a dot, with the table before the dot, or `None` if an expression is there."""
    for node in statement.nodes:
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier) and node.args.get('table'):
            yield _postgres_name(node.args['table']), node.this
        elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            yield None, node.expression


def _scalar_sources(statement: Statement) -> dict[str, set[str]]:
    """Map the name of each function in a FROM clause to its known columns.

    Its row may be a bare number or text, which any function could take. Scopes are ignored: where several have one
    name, only the columns that they share count.
    """
    found = defaultdict(list)
    for node in statement.nodes:
        if isinstance(node, exp.Unnest):
            function = 'unnest'
        elif isinstance(node, (exp.Table, exp.Lateral)) and isinstance(node.this, (exp.Anonymous, exp.Unnest)):
            function = 'unnest' if isinstance(node.this, exp.Unnest) else ascii_lower(node.this.name)
        else:
            continue
        alias = node.args.get('alias') or exp.TableAlias()
        name = _postgres_name(alias.this) if alias.this else function
        # sqlglot keeps the column of WITH ORDINALITY apart from the others.
        columns = [each.this if isinstance(each, exp.ColumnDef) else each for each in alias.columns]
        columns.append(node.args.get('offset'))
        found[name].append({_postgres_name(each) for each in columns if isinstance(each, exp.Identifier)})
    return {name: set.intersection(*columns) for name, columns in found.items()}


def _keyword_sources(statement: Statement) -> set[str]:
    """Find the names of sources such as `FROM user u`, which is a table to most engines and a value to PostgreSQL."""
    return {
        _postgres_name(alias.this if (alias := node.args.get('alias')) and alias.this else node.this)
        for node in statement.nodes
        if isinstance(node, exp.Table) and ascii_lower(node.name) in _VALUE_KEYWORDS
    }


def _postgres_name(name: exp.Expr) -> str:
    return postgres_name(name.name, bool(name.args.get('quoted')))
