"""The endings that a real host can have."""

import functools
from typing import Final

from publicsuffixlist import PublicSuffixList

PRIVATE_ENDINGS: Final = frozenset(
    {'test', 'example', 'localhost', 'local', 'localdomain', 'internal', 'intranet', 'corp', 'lan', 'svc', 'consul'}
)


def is_top_level_domain(label: str) -> bool:
    label = label.lower()
    return bool(label) and (label in PRIVATE_ENDINGS or _public_suffixes().publicsuffix(f'a.{label}') is not None)


@functools.cache
def _public_suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, only_icann=True)
