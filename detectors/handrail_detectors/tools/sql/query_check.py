"""The steps of the check, in order."""

from collections.abc import Sequence
from typing import Final

from handrail_detectors.tools.sql.calls import check_calls
from handrail_detectors.tools.sql.dialects import Dialect
from handrail_detectors.tools.sql.parsing import check_sqlglot, parse
from handrail_detectors.tools.sql.refusal import Refusal
from handrail_detectors.tools.sql.spelling import respell
from handrail_detectors.tools.sql.syntax import check_syntax
from handrail_detectors.tools.sql.tables import TableCheck

MAX_LENGTH: Final = 50_000


class QueryCheck:
    """Raises `Refusal` unless a text is one statement that only reads the permitted tables."""

    def __init__(self, dialect: Dialect, tables: Sequence[str] | None) -> None:
        check_sqlglot()
        self._dialect = dialect
        self._check_tables = TableCheck(dialect, tables)

    def __call__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise Refusal(f'the query is longer than {MAX_LENGTH:,} characters')
        statement = parse(respell(text, self._dialect), self._dialect)
        check_syntax(statement, self._dialect)
        check_calls(statement, self._dialect)
        self._check_tables(statement)
