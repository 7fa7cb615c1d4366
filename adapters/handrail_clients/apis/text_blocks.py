"""Content that is a string or a list of blocks, as Chat Completions and Messages have it."""

from collections.abc import Mapping
from typing import Any, Final

from handrail.adapter import DROP, PartFormat, TextRuns, with_text_files

_PROSE_KEYS: Final = ('text', 'thinking', 'summary', 'reasoning', 'reasoning_content')


def texts_in(content: Any) -> list[str]:
    """The texts of some content. Adjacent blocks of text make one, and so does each text file."""
    if isinstance(content, list):
        return TextRuns(content, _BLOCKS).texts
    return [content] if isinstance(content, str) else []


def with_texts(content: Any, edits: Mapping[int, Any]) -> Any:
    """The content after `edits`, which go by the numbers of `texts_in`. A block that is left empty goes."""
    new = {number: '' if text is DROP else text for number, text in edits.items()}
    if not new:
        return content
    if not isinstance(content, list):
        return None if edits[0] is DROP else edits[0]
    runs = TextRuns(content, _BLOCKS)
    if not runs.texts:
        return [{'type': 'text', 'text': new[0]}, *content] if new[0] else content
    blocks = runs.rebuild([new.get(number, text) for number, text in enumerate(runs.texts)])
    return [block for block in blocks if _text_of(block) != '']


def thinking_in(content: Any) -> list[Any]:
    """The blocks of reasoning that some Chat Completions servers put into a message's content."""
    blocks = content if isinstance(content, list) else ()
    return [block for block in blocks if isinstance(block, dict) and block.get('type') == 'thinking']


def prose_in(value: Any) -> str:
    """The text at any depth of some reasoning, without its ids and signatures."""
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key in _PROSE_KEYS or isinstance(inner, dict | list)]
    return ''.join(map(prose_in, value)) if isinstance(value, list) else value if isinstance(value, str) else ''


def _text_of(block: Any) -> str | None:
    text = block.get('refusal' if block.get('type') == 'refusal' else 'text') if isinstance(block, dict) else block
    return text if isinstance(text, str) else None


def _with_text(block: Any, text: str) -> Any:
    """A block with other text, and without what quotes the old or vouches for it."""
    if isinstance(block, str):
        return text
    kept = {key: value for key, value in block.items() if key not in ('citations', 'parsed_output')}
    return kept | {'refusal' if block.get('type') == 'refusal' else 'text': text}


_BLOCKS: Final = with_text_files(PartFormat(_text_of, _with_text))
