"""Tells the value that a finding spells: `kim%40example.com` in a URL is kim@example.com."""

import re
from typing import Final

from handrail_detectors.text.findings import Finding
from handrail_detectors.text.scanning.escapes import unescape

_NEVER_LITERAL: Final = frozenset(['email', 'phone'])
"""The kinds that hold no percent sign or backslash of their own."""
_IN_URL: Final = re.compile(r'[=/?%][^\s"\']*\Z')
_NEAR: Final = 200


def value_of(text: str, finding: Finding) -> str:
    """The finding's text, decoded where its place calls for escapes. Elsewhere `CORP\\nancy` is just that."""
    written = text[finding.start : finding.end]
    if finding.name in _NEVER_LITERAL or not ('%' in written or '\\' in written):
        return unescape(written)
    is_quoted = '\\u' in written or any(text.rfind(quote, 0, finding.start) >= 0 for quote in '"\'')
    is_in_url = _IN_URL.search(text, max(0, finding.start - _NEAR), finding.start) is not None
    if is_quoted == is_in_url:
        return unescape(written) if is_quoted else written
    literal = '%' if is_quoted else '\\'
    return literal.join(map(unescape, written.split(literal)))
