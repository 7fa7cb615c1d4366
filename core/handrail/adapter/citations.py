"""The fields of a citation, in any provider's format."""

from collections.abc import Mapping
from typing import Any, Final

SHOWN: Final = ('document_title', 'title', 'url', 'filename', 'source', 'cited_text')
"""The fields that a reader is shown."""


def citation_text(citation: Mapping[str, Any]) -> str:
    """The fields of a citation that a reader is shown, one to a line."""
    return '\n'.join(str(citation[field]) for field in SHOWN if citation.get(field))


def offset_fields(citation: Mapping[str, Any]) -> list[str]:
    """The fields that point into the text which cites."""
    # Elsewhere `index` is the key by which LangChain merges the pieces of a stream.
    is_marker = citation.get('type') in ('file_citation', 'file_path')
    return [field for field in (['index'] if is_marker else ['start_index', 'end_index']) if citation.get(field)]
