"""What the caller of a graph reads: real values in place of stand-ins. The state and traces never get these."""

from collections.abc import Mapping
from typing import Any, final

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, ToolMessage

from handrail.adapter import Restorer
from handrail_langchain.invocation import Invocation
from handrail_langchain.messages import CITATION_KEYS, NOTE, Path, parts_of_reply, source_of, with_values
from handrail_langchain.streaming import deltas_in, key_of, text_chunk

_PROSE = ('answer', 'text', 'reasoning', 'refusal')


@final
class Restoring:
    """Turns what one call of a graph yields into what its caller gets."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        outer = invocation.outer
        # What a subgraph or a tool returns is stored, so the outermost graph that has stand-ins restores it.
        self._is_outermost = outer is None or not outer.policy.masks
        self._is_on = invocation.policy.masks and self._is_outermost
        if outer is not None and not self._is_outermost:
            invocation.answers = outer.answers
        self._streams: dict[object, tuple[Restorer, dict[Path, tuple[AIMessageChunk, Path]]]] = {}
        """For each reply that is being streamed, a chunk and a path for each of its texts."""

    @property
    def _changes_state(self) -> bool:
        return self._is_on or (self._is_outermost and bool(self._invocation.answers))

    async def of_stream(self, item: Any, modes: Any, options: Mapping[str, Any]) -> list[Any]:
        """What to yield for an item of `stream`, in whichever of its shapes."""
        if not self._changes_state and modes != 'messages' and 'messages' not in modes:
            return [item]
        if options.get('version') == 'v2':
            return [{**item, 'data': data} for data in await self._payloads(item['type'], item['data'])]
        if isinstance(modes, list):
            return [(*item[:-1], data) for data in await self._payloads(item[-2], item[-1])]
        if options.get('subgraphs'):
            return [(item[0], data) for data in await self._payloads(modes, item[1])]
        return await self._payloads(modes, item)

    async def of_event(self, event: Any) -> list[Any]:
        """What to yield for an event of `astream_events`."""
        if self._is_on and event['event'] == 'on_chat_model_stream':
            chunks = await self._chunks(event['data']['chunk'], event['run_id'])
            return [{**event, 'data': {**event['data'], 'chunk': chunk}} for chunk in chunks]
        if self._changes_state and event['event'] == 'on_chain_end' and not event.get('parent_ids'):
            return [{**event, 'data': {**event['data'], 'output': await self._state(event['data'].get('output'))}}]
        return [event]

    async def _payloads(self, mode: Any, data: Any) -> list[Any]:
        if mode == 'messages':
            message, metadata = data
            # The model's node stores a retry instruction beside the answer. A reader would take it for more text.
            if source_of(message) == NOTE:
                return []
            if self._is_on and isinstance(message, AIMessageChunk):
                chunks = await self._chunks(message, metadata.get('langgraph_checkpoint_ns'))
                return [(chunk, metadata) for chunk in chunks]
            return [(await self._message(message), metadata)] if self._is_on else [data]
        if self._changes_state and mode == 'values':
            return [await self._state(data)]
        if self._changes_state and mode == 'updates' and isinstance(data, dict):
            return [{node: await self._state(update) for node, update in data.items()}]
        return [data]

    async def _state(self, state: Any) -> Any:
        """A state or an update with real values in what the model has said since the last prompt."""
        if isinstance(state, list):
            return [await self._state(each) if isinstance(each, dict) else each for each in state]
        if not isinstance(state, dict):
            return state
        state = dict(state)
        if self._is_on and isinstance(messages := state.get('messages'), list):
            prompts = (at for at, each in enumerate(messages) if isinstance(each, HumanMessage) and not source_of(each))
            turn = max(prompts, default=0)
            state['messages'] = [*messages[:turn], *[await self._message(each) for each in messages[turn:]]]
        if state.get('structured_response') is not None:
            state['structured_response'] = self._real(state['structured_response'], state['structured_response'])
        return state

    def _real(self, stored: Any, default: Any) -> Any:
        return next(
            (real for each, real in reversed(self._invocation.answers) if each is stored or each == stored), default
        )

    async def _message(self, message: BaseMessage) -> Any:
        if isinstance(message, ToolMessage):
            real = self._real((message.tool_call_id, message.content), None)
            return message if real is None else message.model_copy(update={'content': real})
        if not isinstance(message, AIMessage) or (restorer := self._invocation.run.restorer()) is None:
            return message
        # Signed thinking stays as it is, since a caller may send this message back.
        parts = [part for part in parts_of_reply(message) if part.kind in _PROSE and part.value and not part.signature]
        real = {part.ref[1:]: await restorer.whole(part.value) for part in parts}  # type: ignore[index]
        return with_values(message, real | await _citations(message, restorer))

    async def _chunks(self, chunk: AIMessageChunk, reply: object) -> list[AIMessageChunk]:
        """The chunk with real values, after the end of each earlier text if some of that was held back."""
        if reply not in self._streams and (started := self._invocation.run.restorer()) is not None:
            self._streams[reply] = started, {}
        restorer, open_texts = self._streams[reply]
        deltas = {key_of(chunk, path): (path, text) for path, _, text in deltas_in(chunk)}
        citations = await _citations(chunk, restorer)  # First, while the texts that they point into are open.
        is_last, ends = chunk.chunk_position == 'last', []
        if is_last or deltas or chunk.tool_call_chunks:
            for key in [key for key in open_texts if key not in deltas]:
                model, path = open_texts.pop(key)
                ends += [text_chunk(model, path, rest)] if (rest := await restorer.flush(key)) else []
        open_texts |= {key: (chunk, path) for key, (path, _) in deltas.items()}
        real = {path: await restorer.feed(key, text, is_last=is_last) for key, (path, text) in deltas.items()}
        if is_last:
            del self._streams[reply]
        changes = {path: real[path] for path, text in deltas.values() if real[path] != text} | citations
        return [*ends, with_values(chunk, changes) if changes else chunk]


async def _citations(message: AIMessage, restorer: Restorer) -> dict[Path, Any]:
    """The restored citations of a message or a chunk, by path."""
    real: dict[Path, Any] = {}
    for number, block in enumerate(message.content if isinstance(message.content, list) else ()):
        if not isinstance(block, dict):
            continue
        for key in filter(block.get, CITATION_KEYS):
            text = restorer.fed((*key_of(message, ('content', number)), 'text')) + (block.get('text') or '')
            real['content', number, key] = [await restorer.citation(each, text) for each in block[key]]
    return real
