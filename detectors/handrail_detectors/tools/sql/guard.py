"""Keeping a tool's SQL to one statement that only reads."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Final

from handrail.calls import ToolCallInfo
from handrail.masking import Quoter
from handrail.verdicts import ALLOW, GuardrailResult
from handrail_detectors.options import check_arg, needs_extra, strings_in
from handrail_detectors.tools.otherwise import Objection, Otherwise, Refusal
from handrail_detectors.tools.sql.dialects import Dialect, DialectName, dialect_named
from handrail_detectors.tools.sql.quoting import quote_for_sql

_MAX_WORD: Final = 200


def read_only_sql(
    *,
    arg: str = 'query',
    dialect: DialectName | None = None,
    tables: Sequence[str] | None = None,
    functions: Sequence[str] = (),
    otherwise: Otherwise = 'block',
) -> Callable[[ToolCallInfo], GuardrailResult]:
    """Allow a tool call only if `arg` is one SQL statement that only reads, and reads only `tables` if they are given.

    With no `dialect`, the query must be safe on any of the engines. `functions` may be called besides the
    built-in ones that are free of effects. Write each of `tables` and `functions` as a query would.
    """
    check_arg(arg, 'read_only_sql')
    objection = Objection(otherwise, 'read_only_sql')
    rules = dialect_named(dialect)
    listed = None if tables is None else strings_in(tables, 'read_only_sql', 'tables')
    trusted = strings_in(functions, 'read_only_sql', 'functions', may_be_empty=True)
    with needs_extra('sql', 'read_only_sql'):
        from handrail_detectors.tools.sql.query_check import QueryCheck
    return _ReadOnlySql(arg, rules, QueryCheck(rules, listed, trusted), objection)


class _ReadOnlySql:
    __name__ = 'read_only_sql'
    stages = ('tool_call',)

    def __init__(self, arg: str, dialect: Dialect, check: Callable[[str], None], objection: Objection) -> None:
        self._arg = arg
        self._dialect = dialect
        self._check = check
        self._objection = objection

    def __call__(self, call: ToolCallInfo) -> GuardrailResult:
        query = call.args.get(self._arg)
        if not isinstance(query, str):
            return self._objection(f'the call must give a query, as a string, in {self._arg!r}')
        try:
            self._check(query)
        except Refusal as refusal:
            return self._objection.to(refusal, _MAX_WORD)
        return ALLOW

    def code_in(self, arguments: Mapping[str, Any]) -> dict[str, Quoter]:
        query = arguments.get(self._arg)
        return {query: partial(quote_for_sql, self._dialect)} if isinstance(query, str) else {}
