"""Reads a typed answer from the model's text, and writes back only what guards have seen."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final, final

from pydantic_core import to_json, to_jsonable_python

from handrail.adapter.json_patching import as_json_value, patched, read_json
from handrail.chain.validation import as_text
from handrail.values import read_texts

_FENCED: Final = re.compile(r'```\w*\s*(\{.*\})', re.DOTALL)
_ONLY_A_FENCE: Final = re.compile(r'```(?:json)?(.*)```', re.DOTALL)


@final
@dataclass(frozen=True)
class AnswerFormat:
    """How a response holds an answer of one output type."""

    parse: Callable[[str], Any]
    """The SDK's parser. It raises for text of any other format, best with pydantic's `ValidationError`."""
    tool: str = ''
    """The output tool that takes the answer, or `''` for the response's text."""
    path: tuple[str, ...] = ()
    """The keys that lead to the value in the JSON."""
    tag: tuple[str, str] | None = None
    """A key and value under `path[0]` that tell this member of a union from the others."""
    is_parsed_by_caller: bool = False
    """Whether the caller gets only the text, and parses it. The adapter then cannot hand over a guard's object."""

    def read(self, text: str) -> Any:
        """The value in `text`. Raises `ValueError`."""
        try:
            return self.parse(text)
        except ValueError:
            raise
        except Exception:  # An application's own parser may raise anything, and quote the text.
            raise ValueError('The answer does not fit the output type.') from None

    def write(self, value: Any) -> str:
        """`value` as the model would write it. Raises `ValueError`."""
        if self is TEXT:
            return as_text(value)
        if self is NO_TEXT:
            return as_text('' if value is None else None)
        data = as_json_value(value)
        for key in reversed(self.path):
            data = {key: data}
        if self.tag is not None:
            data[self.path[0]] = dict([self.tag]) | data[self.path[0]]
        return to_json(data).decode()


TEXT: Final = AnswerFormat(str)
"""A plain string."""
NO_TEXT: Final = AnswerFormat(lambda text: None)
"""`None`, which is written as a response with no text."""


@final
@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    """An answer's text, and the value that it reads as."""

    format: AnswerFormat
    text: str
    value: Any

    @staticmethod
    def read(text: str, tool: str, formats: Sequence[AnswerFormat]) -> 'Answer | None':
        """The answer in the first of the formats that can read it."""
        for format in formats:
            if format.tool == tool:
                try:
                    return Answer(format, text, format.read(text))
                except ValueError:
                    continue
        return None

    @staticmethod
    def of(value: Any, formats: Sequence[AnswerFormat], source: 'Answer | None' = None) -> 'Answer':
        """A replacement in the format that it fits, its own type before a coercion. Raises `ValueError`.

        What is still as in `source` is written as the model wrote it.
        """
        writers = [(format, functools.partial(format.write, value)) for format in formats]
        if source is not None and source.format is not TEXT:
            writers.insert(0, (source.format, functools.partial(source._edited, value)))
        fits, errors = [], []
        for format, write in writers:
            try:
                parsed = format.read(text := write())
            except ValueError as error:
                errors.append(error)
                continue
            if type(parsed) is type(value):
                return Answer(format, text, value)  # The object itself has what JSON cannot hold.
            fits.append(Answer(format, text, parsed))
        if not fits:
            raise errors[0] if errors else ValueError()
        return fits[0]

    def without_extras(self) -> str:
        """The text, less what the value lacks: an ignored or repeated field, or prose around the JSON."""
        try:
            data, has_repeats = read_json(unfenced(self.text))
        except ValueError:  # An application's own parser read something other than JSON.
            return self.text
        kept = data
        with suppress(ValueError):
            if (trimmed := json.loads(self._patched(self.value))) != data:
                self.format.read(json.dumps(trimmed))  # Such a parser may need what the value lacks.
                kept = trimmed
        is_whole = kept is data and not has_repeats and _is_only_json(self.text)
        return self.text if is_whole else to_json(kept).decode()

    def _edited(self, value: Any) -> str:
        """The text with `value` in place of its own."""
        text = self._patched(value)
        if type(value) is not type(self.value) or self._reads_as(text, value):
            return text
        # An application's own parser may give a value of another shape than the JSON, so follow each changed string.
        changed = dict(zip(read_texts(self.value).strings, read_texts(value).strings, strict=False))
        texts = read_texts(self._data())
        changes = {index: changed[old] for index, old in enumerate(texts.strings) if old in changed}
        other = self.format.write(texts.rebuild(changes))
        return other if self._reads_as(other, value) else text

    def _patched(self, value: Any) -> str:
        data = self._data()
        return self.format.write(value if data is None else patched(data, self.value, value))

    def _data(self) -> Any:
        """The value as JSON data, the way that the model wrote it."""
        try:
            return functools.reduce(lambda data, key: data[key], self.format.path, json.loads(unfenced(self.text)))
        except (ValueError, LookupError, TypeError):
            return None

    def _reads_as(self, text: str, value: Any) -> bool:
        try:
            return bool(self.format.read(text) == value)
        except ValueError:
            return False


def unfenced(text: str) -> str:
    """The JSON object in a Markdown code block, or else `text`."""
    fenced = None if text.startswith('{') else _FENCED.search(text)
    return fenced[1] if fenced else text


def has_unread_text(text: str, value: Any) -> bool:
    """Whether `text` is more than JSON, or has a string that `value` lacks, as a validator changed it or hides it."""
    if not _is_only_json(text):
        return True
    data, has_repeats = read_json(_without_fence(text))
    written = read_texts(data)
    read = {*read_texts(to_jsonable_python(value, serialize_unknown=True)).strings, type(value).__name__}
    return has_repeats or any(
        name is not None and string not in read for name, string in zip(written.names, written.strings, strict=True)
    )


def as_history(value: Any, tool: str) -> str:
    """Any output as a response's text, or as the arguments of the output tool `tool`."""
    if isinstance(value, str) and not tool:
        return value
    written = to_json(value, by_alias=True, serialize_unknown=True).decode()
    return written if written.startswith('{') or not tool else f'{{"response":{written}}}'


def _is_only_json(text: str) -> bool:
    try:
        json.loads(_without_fence(text))
    except ValueError:
        return False
    return True


def _without_fence(text: str) -> str:
    """Unlike `unfenced`, this leaves any prose in place."""
    fenced = _ONLY_A_FENCE.fullmatch(text.strip())
    return fenced[1] if fenced else text
