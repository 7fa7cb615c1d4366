"""Finding what a statement reads from, and refusing tables that are not listed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, TypeAlias

from sqlglot import exp

from handrail.errors import PolicyError
from handrail_detectors.tools.sql.dialects import Dialect, ascii_lower, words
from handrail_detectors.tools.sql.functions import SQLITE_CATALOG_FUNCTIONS, TABLE_FUNCTIONS
from handrail_detectors.tools.sql.parsing import Statement
from handrail_detectors.tools.sql.refusal import UNKNOWN_FUNCTION, UNKNOWN_SYNTAX, Refusal
from handrail_detectors.tools.sql.spelling import STRING_CONTENT, unquote

_Key: TypeAlias = tuple[tuple[str, ...], ...]

_PART: Final = r'\w+|"(?:[^"]|"")+"|`(?:[^`]|``)+`'
_ENTRY: Final = re.compile(rf'(?:{_PART})(?:\.(?:{_PART})){{0,2}}')
_MOST_TABLES_NAMED: Final = 20
_MAY_READ: Final = (exp.Table, exp.Lateral, exp.From, exp.Join, exp.In)
_LEAVES: Final = (exp.Identifier, exp.Literal)

# DuckDB opens a file or a URL whose name stands where a table's would, quoted or not.
_PATH_SIGNS: Final = frozenset('./\\:*?')
_FILE_ENDINGS: Final = words(
    'csv tsv parquet json jsonl ndjson geojson gz zst xlsx avro arrow arrows db ddb duckdb sqlite shp gpkg fgb'
)
_NOT_A_TABLE: Final = 'the query reads from a string, a file or an expression; name a table'


@dataclass(frozen=True)
class _Scope:
    """The first `visible` CTEs of one WITH clause, and those of the clauses around it."""

    positions: dict[object, int]
    visible: int
    outer: '_Scope | None'


class TableCheck:
    """Raises `Refusal` unless all that a statement reads from is a listed table, a CTE or a known table function."""

    def __init__(self, dialect: Dialect, tables: Sequence[str] | None) -> None:
        self._dialect = dialect
        self._listed = None if tables is None else frozenset(self._key(_parts_of_entry(entry)) for entry in tables)
        self._problem = 'the query reads a table that is not permitted'
        if tables is not None and len(tables) <= _MOST_TABLES_NAMED:
            self._problem += f'; use only these, written just so: {", ".join(tables)}'

    def __call__(self, statement: Statement) -> None:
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
                self._check_function(node.this, scope)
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
            self._check_function(source, scope)
        elif isinstance(source.this, exp.Identifier):
            self._check_name(source.parts, scope)
        else:
            self._check_function(source.this, scope)

    def _check_function(self, call: exp.Expr | None, scope: _Scope | None) -> None:
        if isinstance(call, exp.JSONTable):
            return
        if not isinstance(call, exp.Anonymous):
            raise Refusal(_NOT_A_TABLE)
        name = ascii_lower(call.name)
        if name in SQLITE_CATALOG_FUNCTIONS:
            self._check_name([exp.Identifier(this=name)], None)
        elif name not in TABLE_FUNCTIONS[self._dialect.name]:  # To SQLite `FROM log('x')` searches a table.
            raise Refusal(UNKNOWN_FUNCTION, call.name)

    def _check_name(self, parts: Sequence[exp.Expr], scope: _Scope | None) -> None:
        if not all(isinstance(part, exp.Identifier) and part.name != STRING_CONTENT for part in parts):
            raise Refusal(_NOT_A_TABLE)
        name = ascii_lower(parts[-1].name)
        written = '.'.join(part.name for part in parts)
        # SQLite runs a pragma that is named as a table, and `pragma_optimize` writes.
        if self._dialect.may_be('sqlite') and name.startswith('pragma_') and name not in SQLITE_CATALOG_FUNCTIONS:
            raise Refusal(UNKNOWN_FUNCTION, written)
        if len(parts) == 1 and (self._is_cte(parts[0], scope) or self._is_dual(parts[0])):
            return
        if self._listed is not None:
            if self._key(parts) not in self._listed:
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
        return self._key([name]), self._dialect.name is None and name.quoted

    def _key(self, parts: Sequence[exp.Expr]) -> _Key:
        return tuple(self._dialect.fold(part.name, bool(part.args.get('quoted'))) for part in parts)


def _parts_of_entry(entry: str) -> list[exp.Identifier]:
    if not _ENTRY.fullmatch(entry):
        raise PolicyError(
            f'read_only_sql: {entry!r} in `tables` is not the name of a table. '
            'Write it as a query would: orders, sales.orders or "Order Details".'
        )
    return [
        exp.Identifier(this=unquote(part), quoted=True) if part[0] in '"`' else exp.Identifier(this=part, quoted=False)
        for part in re.findall(_PART, entry)
    ]


def _is_bare_union(query: exp.Expr) -> bool:
    clauses = {key for key, value in query.args.items() if value}
    return isinstance(query, exp.Union) and clauses <= {'this', 'expression', 'distinct'}


def _may_be_a_file(parts: Sequence[exp.Expr]) -> bool:
    has_file_ending = len(parts) > 1 and ascii_lower(parts[-1].name) in _FILE_ENDINGS
    return has_file_ending or any(not _PATH_SIGNS.isdisjoint(part.name) for part in parts)
