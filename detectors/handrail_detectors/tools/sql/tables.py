"""Finding what a statement reads from, and refusing tables that are not listed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, TypeAlias

from sqlglot import exp

from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.sql.dialects import Dialect, ascii_lower, postgres_name, words
from handrail_detectors.tools.sql.functions import CATALOG_TABLES, SQLITE_PRAGMAS, TABLE_FUNCTIONS
from handrail_detectors.tools.sql.names import Part, parts_of_entry, parts_of_nodes
from handrail_detectors.tools.sql.parsing import TYPE_TOKEN, Statement
from handrail_detectors.tools.sql.refusals import UNKNOWN_SYNTAX, naming_tables
from handrail_detectors.tools.sql.spelling import STRING_CONTENT

_Key: TypeAlias = tuple[tuple[str, ...], ...]

_MAY_READ: Final = (exp.Table, exp.Lateral, exp.From, exp.Join, exp.In)
_LEAVES: Final = (exp.Identifier, exp.Literal)

# DuckDB opens a file or a URL whose name stands where a table's would, quoted or not.
_PATH_SIGNS: Final = frozenset('./\\:*?')
_FILE_ENDINGS: Final = words(
    'csv tsv parquet json jsonl ndjson geojson gz zst xlsx avro arrow arrows db ddb duckdb sqlite shp gpkg fgb'
)
_NOT_A_TABLE: Final = 'the query reads from a string, a file or an expression; name a table'
_NOT_A_TABLE_FUNCTION: Final = 'the query has a function in FROM that is not known to give rows; call it after SELECT'
_MAY_BE_A_ROW_TYPE: Final = (
    'the query names a type that could tell of a table that is not permitted; use only the plain types of '
    'PostgreSQL, such as text, integer, numeric or timestamp'
)

# To PostgreSQL any other type may be the row of a table, or look up names in the catalog, as `regclass` does.
POSTGRES_TYPES: Final = words("""
    bool boolean bit varbit smallint int integer bigint int2 int4 int8 decimal dec numeric real float float4 float8
    money char character nchar varchar bpchar text name bytea date time timetz timestamp timestamptz interval
    json jsonb jsonpath xml uuid inet cidr macaddr macaddr8 tsvector tsquery regconfig oid xid xid8 tid pg_lsn
    point line lseg box path polygon circle int4range int8range numrange daterange tsrange tstzrange
    int4multirange int8multirange nummultirange datemultirange tsmultirange tstzmultirange
""") | {'double precision', 'character varying', 'char varying'}


@dataclass(frozen=True)
class _Scope:
    """The first `visible` CTEs of one WITH clause, and those of the clauses around it."""

    positions: dict[object, int]
    visible: int
    outer: '_Scope | None'


class TableCheck:
    """Raises `Refusal` unless all that a statement reads from is a listed table, a CTE or a known table function."""

    def __init__(
        self, dialect: Dialect, tables: Sequence[str] | None, is_trusted_function: Callable[[Sequence[Part]], bool]
    ) -> None:
        self._dialect = dialect
        self._is_trusted_function = is_trusted_function
        self._listed = None
        self._problem = 'the query reads a table that is not permitted'
        if tables is not None:
            self._listed = frozenset(self._key(parts_of_entry(entry, 'table')) for entry in tables)
            self._problem += naming_tables(tables)

    def __call__(self, statement: Statement) -> None:
        self._check_sources(statement)
        if self._listed is not None and self._dialect.may_be('postgres'):
            for parts in _types(statement):
                if not _is_postgres_type(parts) and self._key(parts) not in self._listed:
                    raise Refusal(_MAY_BE_A_ROW_TYPE, '.'.join(part.name for part in parts))

    def _check_sources(self, statement: Statement) -> None:
        pending: list[tuple[exp.Expr, _Scope | None]] = [(statement.nodes[0], None)]
        while pending:
            node, scope = pending.pop()
            if with_clause := node.args.get('with_'):
                positions = {self._cte_key(cte.args['alias'].this): n for n, cte in enumerate(with_clause.expressions)}
                pending.extend(self._cte_bodies(with_clause, positions, scope))
                scope = _Scope(positions, len(with_clause.expressions), scope)
            if isinstance(node, _MAY_READ):
                self._check_node(node, scope)
            for child in node.iter_expressions():
                if child is not with_clause and not isinstance(child, _LEAVES):
                    pending.append((child, scope))

    def _cte_bodies(
        self, clause: exp.With, positions: dict[object, int], outer: _Scope | None
    ) -> Iterator[tuple[exp.Expr, _Scope | None]]:
        """Yield the parts of a WITH clause, each with the CTEs that it is sure to see in place of tables."""
        is_recursive = bool(clause.args.get('recursive'))
        sees_all = self._dialect.name == 'sqlite' or (self._dialect.name == 'postgres' and is_recursive)
        for position, cte in enumerate(clause.expressions):
            body = cte.this
            earlier = _Scope(positions, len(clause.expressions) if sees_all else position, outer)
            if is_recursive and not sees_all and _is_bare_union(body):
                # To DuckDB the CTE's own name is still a table in the first branch.
                yield body.this, earlier
                yield body.expression, _Scope(positions, position + 1, outer)
            else:
                yield cte, earlier
        yield from ((child, outer) for child in clause.iter_expressions() if not isinstance(child, exp.CTE))

    def _check_node(self, node: exp.Expr, scope: _Scope | None) -> None:
        if isinstance(node, exp.Table):
            if node.arg_key != 'indexed':  # INDEXED BY names an index.
                self._check_source(node, scope)
        elif isinstance(node, exp.Lateral):
            if not isinstance(node.this, exp.Subquery | exp.Unnest):
                self._check_function(list(node.this.flatten()) if isinstance(node.this, exp.Dot) else [node.this])
        elif isinstance(node, exp.From | exp.Join):
            if not isinstance(node.this, exp.Table | exp.Subquery | exp.Lateral | exp.Unnest | exp.Values):
                raise Refusal(_NOT_A_TABLE)
        elif isinstance(node, exp.In) and (source := node.args.get('field')):
            # SQLite's `x IN name` reads a table, and DuckDB's looks in a list.
            if self._dialect.name == 'sqlite' and isinstance(source, exp.Column | exp.Anonymous):
                self._check_source(source, scope)
            elif self._dialect.name != 'duckdb' and not isinstance(source, exp.Placeholder):
                raise Refusal('IN must be followed by a list or a subquery in brackets', 'in')

    def _check_source(self, source: exp.Table | exp.Column | exp.Anonymous, scope: _Scope | None) -> None:
        if isinstance(source, exp.Anonymous):
            self._check_function([source])
        elif isinstance(source.this, exp.Identifier):
            self._check_name(source.parts, scope)
        else:
            self._check_function(source.parts if source.this else [])

    def _check_function(self, parts: Sequence[exp.Expr]) -> None:
        call = parts[-1] if parts else None
        if isinstance(call, exp.JSONTable):
            return
        if not isinstance(call, exp.Anonymous):
            raise Refusal(_NOT_A_TABLE)
        if self._is_trusted_function(parts_of_nodes(parts)):
            return
        name = ascii_lower(call.name)
        if name in CATALOG_TABLES:
            self._check_name([exp.Identifier(this=name)], None)
        elif name not in TABLE_FUNCTIONS[self._dialect.name]:  # To SQLite `FROM log('x')` searches a table.
            raise Refusal(_NOT_A_TABLE_FUNCTION, call.name)

    def _check_name(self, parts: Sequence[exp.Expr], scope: _Scope | None) -> None:
        if not all(isinstance(part, exp.Identifier) and part.name != STRING_CONTENT for part in parts):
            raise Refusal(_NOT_A_TABLE)
        name = ascii_lower(parts[-1].name)
        written = '.'.join(part.name for part in parts)
        # SQLite runs a pragma that is named as a table, and `pragma_optimize` writes.
        if self._dialect.may_be('sqlite') and name.startswith('pragma_') and name not in SQLITE_PRAGMAS:
            raise Refusal('the query reads a pragma that is not on the permitted list; do without it', written)
        if len(parts) == 1 and (self._is_cte(parts[0], scope) or self._is_dual(parts[0])):
            return
        if self._listed is not None:
            if self._key(parts_of_nodes(parts)) not in self._listed:
                raise Refusal(self._problem, written)
        elif self._dialect.may_be('duckdb') and _may_be_a_file(parts):
            raise Refusal(_NOT_A_TABLE, written)

    def _is_cte(self, name: exp.Expr, scope: _Scope | None) -> bool:
        key = self._cte_key(name)
        while scope is not None:
            if scope.positions.get(key, scope.visible) < scope.visible:
                return True
            scope = scope.outer
        return False

    def _is_dual(self, name: exp.Expr) -> bool:
        return self._dialect.name == 'mysql' and ascii_lower(name.name) == 'dual' and not name.args.get('quoted')

    def _cte_key(self, name: exp.Expr | None) -> object:
        if not isinstance(name, exp.Identifier):
            raise Refusal(UNKNOWN_SYNTAX)
        # Oracle folds to upper case, so there "orders" does not hide orders.
        return self._dialect.fold(name.name, name.quoted), self._dialect.name is None and name.quoted

    def _key(self, parts: Sequence[Part]) -> _Key:
        return tuple(self._dialect.fold(*part) for part in parts)


def _types(statement: Statement) -> Iterator[list[Part]]:
    """Yield the name of each type as it was written."""
    for node in statement.nodes:
        if isinstance(node, exp.DataType) and TYPE_TOKEN in node.meta:
            yield statement.dotted_name(node.meta[TYPE_TOKEN])


def _is_postgres_type(parts: Sequence[Part]) -> bool:
    *schema, name = (postgres_name(*part) for part in parts)
    # In quotes, a keyword such as "integer" is a name like any other.
    return schema in ([], ['pg_catalog']) and not parts[-1].quoted and ' '.join(name.split()) in POSTGRES_TYPES


def _is_bare_union(query: exp.Expr) -> bool:
    clauses = {key for key, value in query.args.items() if value}
    return isinstance(query, exp.Union) and clauses <= {'this', 'expression', 'distinct'}


def _may_be_a_file(parts: Sequence[exp.Expr]) -> bool:
    has_file_ending = len(parts) > 1 and ascii_lower(parts[-1].name) in _FILE_ENDINGS
    return has_file_ending or any(not _PATH_SIGNS.isdisjoint(part.name) for part in parts)
