"""Finding every call in a statement, however it is written, and refusing functions that are not listed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.sql.dialects import Dialect, ascii_lower, postgres_name, words
from handrail_detectors.tools.sql.functions import CATALOG_FUNCTIONS, FUNCTIONS
from handrail_detectors.tools.sql.names import Part, parts_of_entry, parts_of_nodes
from handrail_detectors.tools.sql.parsing import Statement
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
_NOT_LISTED: Final = 'is not on the list of permitted functions; do without it'
_WRONG_SCHEMA: Final = 'is not permitted with a schema or another name before it; call it by its name alone'
_READS_CATALOG: Final = 'could tell of a setting, or of a table that is not permitted; do without it'


class CallCheck:
    """Raises `Refusal` unless each call is of a listed built-in function, or of one that the user trusts."""

    def __init__(self, dialect: Dialect, functions: Sequence[str], *, may_read_catalog: bool) -> None:
        self._dialect = dialect
        self._trusted = frozenset(self._key(parts_of_entry(entry, 'function')) for entry in functions)
        self._built_in = frozenset(
            name
            for name in FUNCTIONS[dialect.name]
            if may_read_catalog or name not in CATALOG_FUNCTIONS or self.is_trusted([Part(name, False)])
        )
        self._harmless_attributes = _RESULT_COLUMNS | (self._built_in & FUNCTIONS['postgres'])

    def __call__(self, statement: Statement) -> None:
        self._check_bracketed_calls(statement)
        if self._dialect.name != 'sqlite':
            self._check_dotted_calls(statement)

    def is_trusted(self, parts: Sequence[Part]) -> bool:
        return self._key(parts) in self._trusted

    def _key(self, parts: Sequence[Part]) -> tuple[tuple[str, ...], ...]:
        *schema, (name, quoted) = parts
        # Every engine ignores the case of a function's name, though not always that of its schema.
        function = Part(name if quoted else ascii_lower(name), quoted)
        return tuple(self._dialect.fold(*part) for part in [*schema, function])

    def _check_bracketed_calls(self, statement: Statement) -> None:
        """Judge each word before a bracket as it was written, whatever sqlglot made of it."""
        calls = {node.meta.get('start') for node in statement.nodes if isinstance(node, exp.Anonymous)}
        aliases = {
            node.this.meta.get('start') for node in statement.nodes if isinstance(node, exp.TableAlias) and node.this
        }
        tokens = statement.tokens
        position = 0
        for index, token in enumerate(tokens[:-1]):
            if tokens[index + 1].token_type is not TokenType.L_PAREN or token.start in aliases:
                continue
            spelling = ascii_lower(statement.spelling(token))
            is_syntax = token.start not in calls and (
                _is_sign(spelling) or _MAY_PRECEDE_BRACKETS.issuperset(spelling.split())
            )
            if not is_syntax:
                position += 1
            parts = statement.dotted_name(index)
            if is_syntax or spelling in self._built_in:
                if self._is_built_in_schema(parts[:-1]):
                    continue
                problem = _WRONG_SCHEMA
            else:
                problem = _READS_CATALOG if spelling in FUNCTIONS[self._dialect.name] else _NOT_LISTED
            if not self.is_trusted(parts):
                # The length settles it where the model counts calls in another way.
                which = f'function call {position + is_syntax} from the left, whose name has length {len(token.text)},'
                raise Refusal(f'{which} {problem}', '.'.join(part.name for part in parts))

    def _is_built_in_schema(self, schema: Sequence[Part]) -> bool:
        names = [postgres_name(*part) for part in schema]
        return not names or (self._dialect.name == 'postgres' and names == ['pg_catalog'])

    def _check_dotted_calls(self, statement: Statement) -> None:
        """Refuse calls without brackets: `sequence.nextval`, and PostgreSQL's `value.f`, which means `f(value)`."""
        dotted = [(owner, _postgres_name(attribute)) for owner, attribute in _dotted_names(statement)]
        for _, name in dotted:
            if ascii_lower(name) == 'nextval':
                raise Refusal('the query takes the next value of a sequence, which is a write', name)
        if not dotted or not self._dialect.may_be('postgres'):
            return
        scalar_sources = _scalar_sources(statement)
        keyword_sources = _keyword_sources(statement)
        for owner, name in dotted:
            if name in self._harmless_attributes:
                continue
            if owner is None or (owner in scalar_sources and name not in scalar_sources[owner]):
                raise Refusal(_MAY_BE_A_CALL, name)
            if owner in keyword_sources and (name.startswith(EFFECT_PREFIXES) or name in CATALOG_FUNCTIONS):
                raise Refusal(
                    'a name after a dot in the query could call a function; leave out the table before it', name
                )


def _is_sign(spelling: str) -> bool:
    return spelling.isascii() and not spelling[0].isalpha() and spelling[0] not in '_"`'


def _dotted_names(statement: Statement) -> Iterator[tuple[str | None, exp.Identifier]]:
    """Yield each name after a dot, with the table before the dot, or `None` if an expression is there."""
    for node in statement.nodes:
        if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier) and node.args.get('table'):
            yield _postgres_name(node.args['table']), node.this
        elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            is_schema_of_type = isinstance(node.parent, exp.DataType)  # As in `a::sales.status`.
            if not is_schema_of_type:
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
        elif isinstance(node, (exp.Table, exp.Lateral)):
            call = node.this.expression if isinstance(node.this, exp.Dot) else node.this
            if isinstance(call, exp.Anonymous):
                function = postgres_name(*parts_of_nodes([call])[0])
            elif isinstance(call, exp.Unnest):
                function = 'unnest'
            else:
                continue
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
