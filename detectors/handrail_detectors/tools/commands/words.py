"""The tokens of a shell script."""

import re
from typing import Final, NamedTuple, TypeAlias

OWN_VARIABLE: Final = re.compile(r'(?!\w+_proxy\Z|(?:npm|pnpm|yarn|rvm)_)[a-z][a-z0-9_]*|[A-Z]|_')
"""A name that a script may set for itself. Those that steer a shell or a program are in capitals, as PATH is, but
for the proxies and the settings of a few package managers."""
ASSIGNMENT: Final = re.compile(r'([A-Za-z_][A-Za-z0-9_]*+)=')


class Word(NamedTuple):
    text: str
    """As it was written."""
    known: str
    """What the program gets, as far as the first expansion."""
    is_literal: bool
    """Whether there is no expansion, so that `known` is the whole word."""
    has_one_part: bool = True
    """Whether it is a single run of unquoted text, a single quotation or a single substitution."""
    is_syntax: bool = False
    """Whether the parser took it for part of the grammar, as it does a `fi` that closes an `if`."""


class Operator(NamedTuple):
    text: str
    descriptor: str = ''
    """As the 2 in `2>`."""


Token: TypeAlias = Word | Operator
