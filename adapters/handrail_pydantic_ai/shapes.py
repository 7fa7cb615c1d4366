"""What the model sees of Pydantic AI's content types."""

import dataclasses

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    FileUrl,
    StructuredContent,
    TextContent,
    ToolReturn,
    UploadedFile,
)

from handrail.adapter import PartFormat, register_shape


def _text_of(part: object) -> str | None:
    if isinstance(part, TextContent):
        return part.content
    return part if isinstance(part, str) else None


def _with_text(part: str | TextContent, text: str) -> str | TextContent:
    if isinstance(part, StructuredContent):
        return TextContent(text, metadata=part.metadata)  # Its `value` would keep what the text has lost.
    return text if isinstance(part, str) else dataclasses.replace(part, content=text)


CONTENT = PartFormat(_text_of, _with_text, is_marker=lambda part: isinstance(part, CachePoint))

for _attachment in (BinaryContent, CachePoint, FileUrl, UploadedFile):
    register_shape(_attachment)
register_shape(TextContent, text='content')
register_shape(StructuredContent, text='content', fields=['value', 'description'])
register_shape(ToolReturn, text='return_value', parts={'content': CONTENT})
