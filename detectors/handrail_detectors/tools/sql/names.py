"""Dotted names, as the `tables` and `functions` options and a query write them."""

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from sqlglot import exp

from handrail.errors import PolicyError
from handrail_detectors.tools.sql.spelling import unquote

_PART: Final = r'\w+|"(?:[^"]|"")+"|`(?:[^`]|``)+`'
_ENTRY: Final = re.compile(rf'(?:{_PART})(?:\.(?:{_PART})){{0,2}}')
_EXAMPLES: Final = {
    'table': ('orders or sales.orders', '"Order Details"'),
    'function': ('total or reports.total, with no brackets', '"Net Total"'),
}


class Part(NamedTuple):
    name: str
    quoted: bool


def parts_of_entry(entry: str, kind: str) -> list[Part]:
    """Split an entry of the option that lists names of this `kind`."""
    if not _ENTRY.fullmatch(entry):
        plain, quoted = _EXAMPLES[kind]
        raise PolicyError(
            f'read_only_sql: {entry!r} in `{kind}s` is not the name of a {kind}. Give one name in each entry, as a '
            f"query would write it: {plain}. If it needs SQL's quotes, put them inside those of Python or YAML: "
            f"'{quoted}'."
        )
    return [Part(unquote(part), True) if part[0] in '"`' else Part(part, False) for part in re.findall(_PART, entry)]


def parts_of_nodes(nodes: Sequence[exp.Expr]) -> list[Part]:
    """Read identifiers, of which the last may be a call."""
    names = [node.this if isinstance(node.this, exp.Identifier) else node for node in nodes]
    return [Part(name.name, bool(name.args.get('quoted'))) for name in names]
