"""Puts real values in place of stand-ins, in the reply that the caller gets."""

from collections.abc import Awaitable, Callable
from typing import Any, Final

from handrail.adapter import Restorer
from handrail_clients.apis.base import Json

_SAID: Final = ('message', 'reasoning', 'thinking', 'text', 'output_text', 'refusal', 'summary_text', 'reasoning_text')
"""In any of the formats, the types of item and block that hold the model's words. A plain message has no type."""
_FIELDS: Final = ('content', 'summary', 'text', 'thinking', 'refusal', 'reasoning', 'reasoning_content')
_CITATIONS: Final = ('annotations', 'citations')


async def restored(value: Any, restore: Callable[[str], Awaitable[str]], restorer: Restorer) -> Any:
    """A copy of a reply's items, or of anything in them, with texts and citations restored. Calls stay as they are."""
    if isinstance(value, str):
        return await restore(value)
    if isinstance(value, list):
        return [await restored(entry, restore, restorer) for entry in value]
    if not (isinstance(value, dict) and value.get('type', 'message') in _SAID):
        return value
    real = {field: await restored(value[field], restore, restorer) for field in _FIELDS if value.get(field)}
    text = next((value[field] for field in ('text', 'content') if isinstance(value.get(field), str)), '')
    for field in filter(value.get, _CITATIONS):
        real[field] = [await _citation(each, text, restorer) for each in value[field]]
    return value | real


async def _citation(citation: Json, text: str, restorer: Restorer) -> Json:
    if nested := citation.get('url_citation'):  # Chat Completions' form.
        return citation | {'url_citation': await restorer.citation(nested, text)}
    return await restorer.citation(citation, text)
