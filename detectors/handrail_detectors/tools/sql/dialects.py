"""The engines that a query may be meant for, and how each one matches names."""

import string
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Final, Literal, TypeAlias, get_args

from handrail.errors import PolicyError

DialectName: TypeAlias = Literal['duckdb', 'mysql', 'postgres', 'sqlite']

_NAMES: Final[tuple[DialectName, ...]] = get_args(DialectName)
_ASCII_LOWER: Final = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_POSTGRES_NAME_BYTES: Final = 63


@dataclass(frozen=True)
class Dialect:
    name: DialectName | None
    """`None` stands for an unknown engine, so a query must be safe on each."""

    def may_be(self, name: DialectName) -> bool:
        return self.name is None or self.name == name

    def fold(self, name: str, quoted: bool) -> tuple[str, ...]:
        """Give a key that two names of tables share only if the engine is sure to take them for the same."""
        match self.name:
            case 'sqlite' | 'duckdb':
                return (ascii_lower(name),)
            case 'postgres':
                return (postgres_name(name, quoted),)
            case 'mysql':  # Case matters wherever it does to the server's file system.
                return (name,)
            case None:
                return (name, postgres_name(name, quoted))


def dialect_named(name: DialectName | None) -> Dialect:
    if name is None or name in _NAMES:
        return Dialect(name)
    typed = str(name).lower()
    nearest = ['mysql'] if typed == 'mariadb' else get_close_matches(typed, _NAMES, n=1, cutoff=0.82)
    advice = f'Did you mean {nearest[0]!r}?' if nearest else 'Leave it out for any other engine.'
    raise PolicyError(f'read_only_sql: `dialect` must be one of {", ".join(map(repr, _NAMES))}. {advice}')


def ascii_lower(name: str) -> str:
    """Lower case as engines do. `str.lower` would also turn the Kelvin sign into a k."""
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


def postgres_name(name: str, quoted: bool) -> str:
    """Fold and shorten a name as PostgreSQL does."""
    return (name if quoted else ascii_lower(name)).encode()[:_POSTGRES_NAME_BYTES].decode(errors='ignore')


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
