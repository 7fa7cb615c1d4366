"""What guards read of a citation, in any provider's format."""

from collections.abc import Mapping
from typing import Any, Final

_SHOWN: Final = ('document_title', 'title', 'url', 'filename', 'source', 'cited_text')


def citation_text(citation: Mapping[str, Any]) -> str:
    """The fields of a citation that a reader is shown, one to a line."""
    return '\n'.join(str(citation[field]) for field in _SHOWN if citation.get(field))
