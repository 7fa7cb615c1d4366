"""What the model sees of Pydantic AI's content types."""

import copy
import dataclasses
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    FileUrl,
    StructuredContent,
    TextContent,
    ToolReturn,
    UploadedFile,
)

from handrail.adapter import AttachedFile, PartFormat, register_shape


def _is_text_file(part: object) -> bool:
    return isinstance(part, BinaryContent) and AttachedFile(part.data, part.media_type).is_text


def _text_of(part: Any) -> str | None:
    if isinstance(part, TextContent):
        return part.content
    if _is_text_file(part):
        return AttachedFile(part.data, part.media_type).read()
    return part if isinstance(part, str) else None


def _with_text(part: str | TextContent | BinaryContent, text: str) -> str | TextContent | BinaryContent:
    if isinstance(part, BinaryContent):
        file = copy.copy(part)
        file.data = AttachedFile(part.data, part.media_type).data_for(text)
        return file
    if isinstance(part, StructuredContent):
        return TextContent(text, metadata=part.metadata)  # Its `value` would keep what the text has lost.
    return text if isinstance(part, str) else dataclasses.replace(part, content=text)


CONTENT = PartFormat(_text_of, _with_text, is_marker=lambda part: isinstance(part, CachePoint), is_file=_is_text_file)

for _attachment in (CachePoint, FileUrl, UploadedFile):
    register_shape(_attachment)
register_shape(BinaryContent, file=CONTENT)
register_shape(TextContent, text='content')
register_shape(StructuredContent, text='content', fields=['value', 'description'])
register_shape(ToolReturn, text='return_value', parts={'content': CONTENT})
