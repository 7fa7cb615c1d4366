"""Guards the text that a message holds as base64, at any depth and in every copy."""

import base64
import json
import re
from typing import Any, Final

from handrail_mcp.encodings import TextGuard, guarded_bytes
from handrail_mcp.fields import unshared
from handrail_mcp.protocol import Json

_BASE64: Final = re.compile(r'[\w+/\s-]*+[=\s]*+', re.ASCII)
_DATA_URL: Final = re.compile(r'data:[^,]{0,200};base64,')
_TELLING_KEYS: Final = frozenset({'blob', 'encoding', 'mimeType', 'text'})
_SHORTEST_PART: Final = 16  # A shorter blob may be inside another string by chance.


async def with_blobs_guarded(message: Json, guard: TextGuard) -> Json:
    """The message with each blob judged once, and replaced wherever it occurs. With no change, the same object."""
    changes: dict[str, str] = {}
    for blob in _blobs_in(message):
        old = base64.b64decode(blob + '==', altchars=b'-_')
        if (new := await guarded_bytes(old, guard)) != old:
            # The second is how a text block that repeats structured content writes a blob of several lines.
            changes[blob] = changes[json.dumps(blob)[1:-1]] = base64.b64encode(new).decode()
    longest_first = dict(sorted(changes.items(), key=lambda change: -len(change[0])))
    return unshared(_replaced(message, longest_first)) if changes else message


def is_base64(text: str) -> bool:
    return _BASE64.fullmatch(text) is not None and len(''.join(text.split()).rstrip('=')) % 4 != 1


def _blobs_in(message: Json) -> list[str]:
    """What the message calls base64, and the base64 of any of its texts. Other base64 may be an id, or a cursor."""
    blobs: list[str] = []
    texts: list[str] = []
    strings: list[str] = []
    containers: list[Any] = [message]
    for container in containers:
        is_object = isinstance(container, dict)
        if is_object and not _TELLING_KEYS.isdisjoint(container):
            blobs += _declared(container)
            if isinstance(text := container.get('text'), str):
                texts.append(text)
        for value in container.values() if is_object else container:
            if isinstance(value, str):
                strings.append(value)
            elif isinstance(value, (dict, list)):
                containers.append(value)
    blobs += [each[url.end() :] for each in strings if each.startswith('data:') and (url := _DATA_URL.match(each))]
    lengths = set(map(len, strings))
    encoded = (text.encode(errors='replace') for text in texts if text)
    copies = {base64.b64encode(data).decode() for data in encoded if (len(data) + 2) // 3 * 4 in lengths}
    blobs += filter(copies.__contains__, strings) if copies else ()
    return list(filter(is_base64, dict.fromkeys(blobs)))


def _declared(holder: Json) -> list[str]:
    if holder.get('encoding') == 'base64':
        keys: tuple[str, ...] = ('blob', 'body', 'content', 'data', 'text', 'value')
    else:
        keys = ('blob', 'data') if holder.get('mimeType') == 'image/svg+xml' else ('blob',)
    return [holder[key] for key in keys if isinstance(holder.get(key), str)]


def _replaced(value: Any, changes: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, changes) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, changes) for item in value]
    if not isinstance(value, str):
        return value
    if value in changes:
        return changes[value]
    for old, new in changes.items():
        if len(old) >= _SHORTEST_PART:
            value = value.replace(old, new)
    return value
