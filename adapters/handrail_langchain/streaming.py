"""Passes a model's chunks through the output guards, before any callback sees them."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from typing import Any, Final, NamedTuple, cast, final

from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import ChatGenerationChunk

from handrail.adapter import VERDICT_IN, Delta, Kind, Outcome, Part, ResponseStream
from handrail_langchain.messages import COPIES_OF_TEXT, Path, edited, parts_of_reply, with_values, without_copies

_STREAMED: Final = ('text', 'reasoning', 'refusal')
_CONTENT: Final = ('content',)
_JUDGED: Final = ('citation', 'summary', 'refusal')
_REPEATED: Final = ('model_provider', 'output_version')
"""The metadata that comes with every chunk."""
_NAMING: Final = ('type', 'index')
"""The keys by which LangChain merges the pieces of a block."""


class _Piece(NamedTuple):
    chunk: AIMessageChunk
    path: Path


@final
class GuardedStream:
    """One streamed reply. When `chunks` has ended, `reply` is the whole of it, unedited, and `outcome` its verdict."""

    reply: AIMessage
    outcome: Outcome

    def __init__(self, stream: ResponseStream, parts_of: Callable[[AIMessage], list[Part]], *, is_typed: bool) -> None:
        self._stream = stream
        self._parts_of = parts_of
        self._is_held_whole = is_typed and not stream.is_live

    async def chunks(self, source: AsyncIterator[Any]) -> AsyncGenerator[ChatGenerationChunk, None]:
        stream, received = self._stream, list[AIMessageChunk]()
        async for generation in source:
            if generation is VERDICT_IN:
                released = await stream.poll()
            else:
                received.append(chunk := _with_its_info(generation))
                released = await self._feed(chunk, generation.generation_info)
            for shown in await self._shown(released):
                yield shown
            if stream.is_blocked:
                break
        whole = add_ai_message_chunks(*received) if received else AIMessageChunk(content='')
        self.reply = reply = cast(AIMessage, message_chunk_to_message(whole))
        parts = self._parts_of(reply)
        written = {call['id']: call['args'] for call in whole.tool_call_chunks}  # The parsed form can say less.
        parts = [p._replace(value=written.get(p.call_id) or p.value) if _is_typed(p) else p for p in parts]
        refs = {key_of(reply, part.ref[1:]): part.ref for part in parts}  # type: ignore[index]
        keys = {ref: key for key, ref in refs.items()}
        rest, outcome = await stream.finish([part._replace(ref=keys.get(part.ref, part.ref)) for part in parts])
        self.outcome = outcome
        outcome.edits = {refs.get(key, key): value for key, value in outcome.edits.items()}
        outcome.sources = {refs.get(key, key): value for key, value in outcome.sources.items()}
        outcome.set_aside = [refs.get(key, key) for key in outcome.set_aside]
        if stream.is_blocked and outcome.error is not None:
            raise outcome.error
        if outcome.is_refused:
            yield _as_one_chunk(emptied(reply))
        elif self._is_held_whole and outcome.edits:  # The calls of an output tool are among the events.
            yield _as_one_chunk(edited([reply], outcome.edits)[0])
        else:
            if not outcome.edits and (copies := _copies_in(reply)):
                info = copies.get('response_metadata')
                yield ChatGenerationChunk(message=AIMessageChunk(content='', **copies), generation_info=info)
            for shown in await self._shown(rest):
                yield shown

    async def _feed(self, chunk: AIMessageChunk, info: dict[str, Any] | None) -> list[Any]:
        """Feed a chunk's texts, and queue what else it holds behind them."""
        if _is_only_text(chunk):  # As nearly every chunk is.
            return await self._stream.feed(_CONTENT, 'text', str(chunk.content), _Piece(chunk, _CONTENT))
        released, deltas = [], deltas_in(chunk)
        for path, kind, text in deltas:
            released += await self._stream.feed(key_of(chunk, path), kind, text, _Piece(chunk, path))
        if (rest := _without(chunk, [path for path, _, _ in deltas])) is not None:
            is_call = any(call['name'] for call in chunk.tool_call_chunks)
            released += await self._stream.add((rest, info), is_call=is_call)
        return released

    async def _shown(self, released: Sequence[Any]) -> list[ChatGenerationChunk]:
        chunks = []
        for item in released:
            if isinstance(item, Delta):
                chunks.append(ChatGenerationChunk(message=text_chunk(item.event.chunk, item.event.path, item.text)))
                continue
            rest, info = item
            if whole := [part for part in parts_of_reply(rest) if part.kind in _JUDGED and not _is_piece(part)]:
                rest = with_values(rest, {ref[1:]: value for ref, value in (await self._stream.edits(whole)).items()})
            info = info and _only(rest.response_metadata, list(info))
            chunks.append(ChatGenerationChunk(message=rest, generation_info=info))
        return chunks


def deltas_in(chunk: AIMessageChunk) -> list[tuple[Path, Kind, str]]:
    """The pieces of text in a chunk: where each is, its kind, and itself."""
    parts = parts_of_reply(chunk, may_answer=False)
    return [(part.ref[1:], part.kind, part.value) for part in parts if _is_piece(part) and part.value]  # type: ignore[index]


def _is_only_text(chunk: AIMessageChunk) -> bool:
    has_more = chunk.additional_kwargs or chunk.tool_call_chunks or chunk.usage_metadata or chunk.chunk_position
    is_text = isinstance(chunk.content, str) and chunk.content != ''
    return is_text and not has_more and all(key in _REPEATED for key in chunk.response_metadata)


def _is_typed(part: Part) -> bool:
    return part.kind == 'answer' and bool(part.tool)


def _is_piece(part: Any) -> bool:
    """Whether a text comes in pieces. Citations, summaries and a refusal in the metadata come whole."""
    return part.kind in _STREAMED and part.ref[1] != 'response_metadata'


def key_of(message: AIMessage, path: Path) -> Path:
    """An address that a text has both in each of its chunks and in the whole reply."""
    holder, key = getattr(message, path[0]), [path[0]]
    for step in path[1:]:
        is_list = isinstance(holder, list)
        holder = holder[step] if not is_list or step < len(holder) else None
        key.append(('index', holder['index']) if is_list and isinstance(holder, dict) and 'index' in holder else step)
    return tuple(key)


def text_chunk(model: AIMessageChunk, path: Path, text: str) -> AIMessageChunk:
    """A chunk that holds only `text`, where `model` has a piece of the same text."""

    if _is_only_text(model):
        return model.model_copy(update={'content': text, 'response_metadata': dict(model.response_metadata)})

    def only(holder: Any, steps: Path) -> Any:
        if not steps:
            return text
        inner = only(holder[steps[0]], steps[1:])
        return [inner] if isinstance(holder, list) else _only(holder, (*_NAMING, steps[0])) | {steps[0]: inner}

    fields: dict[str, Any] = {'content': '' if isinstance(model.content, str) else [], 'response_metadata': {}}
    fields[path[0]] = only(getattr(model, path[0]), path[1:])
    fields['response_metadata'] |= _only(model.response_metadata, _REPEATED)
    return AIMessageChunk(id=model.id, **fields)


def emptied(reply: AIMessage) -> AIMessage:
    """What callbacks get of a refused reply: its usage, and how it ended."""
    metadata = {
        key: value for key, value in without_copies(reply)['response_metadata'].items() if key != 'stop_details'
    }
    return AIMessage('', id=reply.id, usage_metadata=reply.usage_metadata, response_metadata=metadata)


def _without(chunk: AIMessageChunk, texts: Sequence[Path]) -> AIMessageChunk | None:
    """A chunk less its texts and their copies, or `None` if no more is left than `text_chunk` gives."""
    rest = chunk
    if texts:
        rest = with_values(chunk, dict.fromkeys(texts, ''))
        if isinstance(rest.content, list):
            rest.content = [block for block in rest.content if _says_more(block)]
        says_more = rest.content or rest.tool_call_chunks or rest.usage_metadata or rest.chunk_position
        if not (says_more or _says_more(rest.additional_kwargs) or _says_more(rest.response_metadata)):
            return None
    return rest.model_copy(update=without_copies(rest))


def _says_more(held: Any) -> bool:
    if isinstance(held, dict):
        ignored = (*_NAMING, *_REPEATED, *COPIES_OF_TEXT.values())
        return any(_says_more(value) for key, value in held.items() if key not in ignored)
    return any(map(_says_more, held)) if isinstance(held, list) else bool(held)


def _with_its_info(generation: ChatGenerationChunk) -> AIMessageChunk:
    """The chunk's message, with the metadata that LangChain would add to it."""
    chunk = generation.message
    assert isinstance(chunk, AIMessageChunk)
    if not generation.generation_info:
        return chunk
    return chunk.model_copy(update={'response_metadata': generation.generation_info | chunk.response_metadata})


def _copies_in(reply: AIMessage) -> dict[str, Any]:
    return {field: held for field, key in COPIES_OF_TEXT.items() if (held := _only(getattr(reply, field), [key]))}


def _only(mapping: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key in keys}


def _as_one_chunk(message: Any) -> ChatGenerationChunk:
    fields = {name: getattr(message, name) for name in AIMessage.model_fields if name != 'type'}
    return ChatGenerationChunk(message=AIMessageChunk(**fields, chunk_position='last'))
