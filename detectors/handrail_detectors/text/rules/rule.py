"""What a rule is. Prefilter triggers and stream hold-back are derived from this record."""

import re
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal['secret', 'personal']
Span: TypeAlias = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Field:
    """Keys whose whole value is of one kind, in a structured value or in the same data written as text."""

    names: str
    """A pattern for how the key ends, in any case. A part of a field is named with both keys: `address.line1`."""
    fits: Callable[[str], object]
    """Tells a value of this kind from what else such a key may hold."""
    _: KW_ONLY
    before: str = r'(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])'
    """An assertion about where `names` starts in the key. By default any words may come first."""
    unquoted: Callable[[str], str] | None = None
    """Given a value with no quotes and the words that follow it, returns the value."""
    unless: Callable[[str], object] | None = None
    """Tells a key that ends so, but holds something else."""
    is_companion: bool = False
    """It counts only near another of the rule's fields, as a postal code does beside a street."""
    is_users: bool = False
    """A user named it, so everything in a record that the key holds is of this kind too."""


@dataclass(frozen=True, slots=True)
class Rule:
    """One form of one kind of value. Several records may share a name.

    Patterns are in the syntax of `re`, with `re.ASCII`, and describe clean text: the engine sees to escapes and pasted
    forms, and requires that no ASCII letter or digit touches either end of `shape`.
    """

    name: str
    kind: Kind
    shape: str
    """The value. A group named `value` narrows the finding. Only the last repeat may be long and unbounded."""
    _: KW_ONLY
    setting: str | None = None
    """The value counts only when assigned to a name (or held by a key or field) that contains this, in any case."""
    label: str | None = None
    """The value counts only soon after these words, in any case, in prose or as a name."""
    joint: str | None = None
    """What may stand before the value, in place of a label's few words or a setting's operator."""
    check: Callable[[str], bool] | None = None
    """Tells a real value from one that only has the shape."""
    default: bool = True
    generic: bool = False
    """Where findings overlap, the name of a rule that is not generic wins."""
    trigger: str | None = None
    """What the prefilter looks for, where the start of `shape` is too common. Every match starts with it.

    Of its assertions, only `^` and an opening `(?<!\\d)` count.
    """
    rewind: Callable[[str, int], int] | None = None
    """Given the text and the end of a `trigger`, where the match starts. Then the trigger may lie anywhere in it."""
    locate: Callable[[re.Match[str]], Iterable[Span]] | None = None
    """The findings in a match, for a rule that needs more than `check`. It may read 96 characters before the match."""
    is_multiline: bool = False
    """A match can run over any number of lines."""
    exhaustive: bool = False
    """`locate` finds all there is in a match, so no later start inside it need be tried."""
    fields: tuple[Field, ...] = ()
    """The keys of a structured value whose whole value is a finding."""

    @property
    def reads_context(self) -> bool:
        """Whether what stands on other lines can make a finding of a value."""
        return self.kind == 'secret' or self.is_multiline or self.label is not None
