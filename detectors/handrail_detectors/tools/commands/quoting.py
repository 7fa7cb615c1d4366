"""Spells real values for their places in a shell script, so that each stays text within one word."""

import re
from bisect import bisect_right
from typing import Final

from handrail.masking import Unquotable
from handrail_detectors.tools.commands import lexical_rules as rules
from handrail_detectors.tools.commands.parsing import encode
from handrail_detectors.tools.commands.tokens import Reading, read_script
from handrail_detectors.tools.commands.words import Operator
from handrail_detectors.tools.otherwise import Refusal
from handrail_detectors.tools.quoting import Places, filled, with_plain_words

_NEEDS_NO_QUOTES: Final = re.compile(r'\w[\w@%+./-]*')
_BRACED: Final = re.compile(rb'\$\{[^{}]*+\}')
_NAME_OR_ESCAPE_AT_END: Final = re.compile(rb'(?:\$\w*+|\\)\Z')
_ACTIVE_IN: Final = {rules.IN_DOUBLE_QUOTES: re.compile(r'[$`\\"]'), rules.IN_HEREDOC: re.compile(r'[$`\\]')}
_MISPLACED: Final = 'a stand-in is where its value cannot be quoted; give it as an argument in single quotes'
_OPTION: Final = 'the value of a stand-in starts with a dash, and would be read as an option; write it as --name=...'


def quote_for_shell(script: str, places: Places) -> list[str]:
    """See `handrail.protocols.Quoter`."""
    plain = with_plain_words(script, places)
    try:
        meant = read_script(plain)
    except Refusal as refusal:
        raise Unquotable(refusal.problem) from None
    starts = [stretch.start() for stretch in meant.stretches]
    quoted = []
    for start, end, value in places:
        at = len(encode(plain[:start]))
        stretch = meant.stretches[bisect_right(starts, at) - 1]
        if not stretch.start() <= at < stretch.end():
            raise Unquotable(_MISPLACED)
        if value.startswith('-') and not plain[:start].rstrip('\'"$')[-1:].strip():
            raise Unquotable(_OPTION)
        quoted.append((start, end, _quoted(value, stretch.re, stretch.string[stretch.start() : at])))
    # No escape keeps a value from ending a comment, a here-document or a pair of backticks.
    try:
        is_as_meant = _outline(read_script(filled(script, quoted))) == _outline(meant)
    except Refusal:
        is_as_meant = False
    if not is_as_meant:
        raise Unquotable(_MISPLACED)
    return [value for _, _, value in quoted]


def _quoted(value: str, rule: re.Pattern[bytes], before: bytes) -> str:
    """A value as it is written in a stretch that `rule` reads, and that starts with `before`."""
    if rule in (rules.COMMENT, rules.IN_QUOTED_HEREDOC):
        return value
    in_single_quotes = value.replace("'", "'\\''")
    if rule is rules.SINGLE_QUOTED and before.startswith(b"'"):
        return in_single_quotes
    if not _is_in_expansion_or_escape(before):
        if rule is rules.UNQUOTED:
            return value if _NEEDS_NO_QUOTES.fullmatch(value) else f"'{in_single_quotes}'"
        if rule in _ACTIVE_IN:
            return _ACTIVE_IN[rule].sub(r'\\\g<0>', value)
    raise Unquotable(_MISPLACED)


def _is_in_expansion_or_escape(before: bytes) -> bool:
    unescaped = rules.ESCAPE.sub(b' ', before)
    while (closed := _BRACED.sub(b' ', unescaped)) != unescaped:
        unescaped = closed
    return b'${' in unescaped or _NAME_OR_ESCAPE_AT_END.search(unescaped) is not None


def _outline(reading: Reading) -> list[list[Operator | None]]:
    """The operators of each script, with `None` for each word."""
    return [[token if isinstance(token, Operator) else None for token in script] for script in reading.scripts]
