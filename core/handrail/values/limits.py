"""How much of a value is read before it is refused."""

from typing import Final

MAX_TEXT: Final = 64 * 2**20
"""Characters in all the strings of one value."""
MAX_DEPTH: Final = 200
MAX_ITEMS: Final = 1_000_000
"""Items taken from one iterator, which may never end, or written out for a judge."""

TOO_LONG: Final = f'The text is longer than the limit of {MAX_TEXT // 2**20} MiB.'
TOO_DEEP: Final = f'The value is nested deeper than the limit of {MAX_DEPTH} levels.'
TOO_MANY: Final = f'The value holds more than the limit of {MAX_ITEMS:,} items.'


class LimitExceeded(Exception):
    """A value is too big to check. The message names the limit and quotes nothing."""
