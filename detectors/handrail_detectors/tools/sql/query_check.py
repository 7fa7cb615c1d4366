"""The steps of the check, in order."""

from collections.abc import Sequence
from typing import Final

from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.sql.calls import CallCheck
from handrail_detectors.tools.sql.dialects import Dialect
from handrail_detectors.tools.sql.inspection import check_not_inspection
from handrail_detectors.tools.sql.parsing import check_sqlglot, parse
from handrail_detectors.tools.sql.spelling import respell
from handrail_detectors.tools.sql.syntax import check_syntax
from handrail_detectors.tools.sql.tables import TableCheck

MAX_LENGTH: Final = 50_000


class QueryCheck:
    """Raises `Refusal` unless a text is one statement that only reads the permitted tables."""

    def __init__(self, dialect: Dialect, tables: Sequence[str] | None, functions: Sequence[str]) -> None:
        check_sqlglot()
        self._dialect = dialect
        self._tables = tables
        self._check_calls = CallCheck(dialect, functions, may_read_catalog=tables is None)
        self._check_tables = TableCheck(dialect, tables, self._check_calls.is_trusted)

    def __call__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise Refusal(f'the query is longer than {MAX_LENGTH:,} characters')
        respelled = respell(text, self._dialect)
        check_not_inspection(respelled, self._dialect, self._tables)
        statement = parse(respelled, self._dialect)
        check_syntax(statement, self._dialect)
        self._check_calls(statement)
        self._check_tables(statement)
