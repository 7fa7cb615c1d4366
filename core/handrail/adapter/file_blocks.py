"""Reads and rewrites a text file that is attached to a message as a JSON block, in any provider's format."""

import base64
import mimetypes
import re
from dataclasses import replace
from typing import Any, Final, NamedTuple

from handrail.adapter.text_files import AttachedFile
from handrail.values import PartFormat

_DATA_URL: Final = re.compile(r'data:([^,]*);base64,')
_BLOCK_TYPES: Final = ('file', 'input_file', 'text-plain', 'document')
_HOLDERS: Final = ('file', 'source')
"""Where Chat Completions and Messages nest a file's fields."""
_CONTENT_KEYS: Final = ('text', 'file_data', 'base64', 'data')


class _Place(NamedTuple):
    """Where a block has its file's content."""

    holder: str | None
    key: str
    prefix: str = ''
    """What comes before the base64."""
    file: AttachedFile | None = None
    """`None` if the content is plain text."""


def with_text_files(format: PartFormat) -> PartFormat:
    """A format of JSON blocks that also reads each text file among them, as a text of its own."""

    def text_of(block: Any) -> str | None:
        return format.text_of(block) if (text := _text_of(block)) is None else text

    def with_text(block: Any, text: str) -> Any:
        return _with_text(block, text) if _is_file(block) else format.with_text(block, text)

    return replace(format, text_of=text_of, with_text=with_text, is_file=_is_file)


def _is_file(block: Any) -> bool:
    return _place_in(block) is not None


def _place_in(block: Any) -> _Place | None:
    if not isinstance(block, dict) or block.get('type') not in _BLOCK_TYPES:
        return None
    holder = next((name for name in _HOLDERS if isinstance(block.get(name), dict)), None)
    fields = block[holder] if holder else block
    if (key := next((name for name in _CONTENT_KEYS if isinstance(fields.get(name), str)), None)) is None:
        return None
    if key == 'text' or fields.get('type') == 'text':
        return _Place(holder, key)
    url = _DATA_URL.match(fields[key])
    declared = url[1] if url else fields.get('mime_type') or fields.get('media_type')
    media_type = declared or mimetypes.guess_type(fields.get('filename') or '')[0] or ''
    prefix = url[0] if url else ''
    if not AttachedFile(b'', media_type).is_text:  # Spares decoding a large PDF.
        return None
    file = AttachedFile(_bytes_of(fields[key][len(prefix) :]), media_type)
    return _Place(holder, key, prefix, file) if file.is_text else None


def _bytes_of(content: str) -> bytes:
    try:
        return base64.b64decode(content + '==')
    except ValueError:  # Text was given where base64 belongs.
        return content.encode('utf-8', 'surrogatepass')


def _text_of(block: Any) -> str | None:
    if (place := _place_in(block)) is None:
        return None
    content: str = (block[place.holder] if place.holder else block)[place.key]
    return content if place.file is None else place.file.read()


def _with_text(block: Any, text: str) -> Any:
    place = _place_in(block)
    assert place is not None
    if place.file is not None:
        text = place.prefix + base64.b64encode(place.file.data_for(text)).decode()
    return (
        {**block, place.holder: {**block[place.holder], place.key: text}}
        if place.holder
        else {**block, place.key: text}
    )
