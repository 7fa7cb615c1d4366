"""Why a query is refused, where several steps of the check give the same reason."""

from collections.abc import Sequence
from typing import Final

UNPARSED: Final = 'the query does not parse; check its syntax, and quote names that are keywords'
NOT_A_READ: Final = 'the query must only read; send one SELECT, with no write, INTO or lock in it'
UNKNOWN_SYNTAX: Final = 'the query uses syntax or a type that is not known to only read; write it in plainer SQL'

_MOST_TABLES_NAMED: Final = 20


def naming_tables(tables: Sequence[str]) -> str:
    """Give the clause that tells the model a short list of tables, or nothing for a long one."""
    return f'; use only these, written just so: {", ".join(tables)}' if len(tables) <= _MOST_TABLES_NAMED else ''
