"""Refusing SHOW, DESCRIBE and PRAGMA, with advice on a query that is allowed in their place."""

import re
from collections.abc import Sequence
from typing import Final

from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.sql.dialects import Dialect
from handrail_detectors.tools.sql.refusals import naming_tables

_STATEMENT: Final = re.compile(r'\s*+(show|describe|desc|pragma)\b', re.IGNORECASE | re.ASCII)
_STANDARD: Final = 'information_schema.tables or information_schema.columns'
_CATALOGS: Final = {
    'postgres': f'{_STANDARD}, or pg_settings',
    'mysql': f'{_STANDARD}, or performance_schema.processlist or performance_schema.global_variables',
    'duckdb': f'{_STANDARD}, or duckdb_settings()',
    'sqlite': "sqlite_master, or a pragma's function, such as pragma_table_info('name') or pragma_page_count()",
    None: f"{_STANDARD}, or in SQLite sqlite_master or pragma_table_info('name')",
}


def check_not_inspection(text: str, dialect: Dialect, tables: Sequence[str] | None) -> None:
    if statement := _STATEMENT.match(text):
        if tables is None:
            advice = f'send a SELECT from {_CATALOGS[dialect.name]}'
        else:
            advice = f"to see a permitted table's columns, send SELECT * FROM it with LIMIT 1{naming_tables(tables)}"
        raise Refusal(f'SHOW, DESCRIBE and PRAGMA are not permitted; {advice}', statement[1])
