"""Mends what a guarded run can leave in a thread and a provider would refuse. Only requests get the mended form."""

from collections.abc import Sequence
from typing import Any, Final

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from handrail.adapter import EMPTIED
from handrail_langchain.messages import NOTE, with_values

_NO_RESULT: Final = 'The run ended before this call had a result.'


def noted_as_emptied(reply: BaseMessage) -> BaseMessage:
    """A reply whose text a guard has replaced by nothing. The state is also the result, so it keeps the empty text."""
    return reply.model_copy(update={'response_metadata': {**reply.response_metadata, NOTE: {'emptied': True}}})


def valid_for_provider(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages with a result for each call, and with text in each emptied reply.

    A call has no result if a guard ended its run, or if a new prompt came in place of a person's decision.
    """
    answered = {message.tool_call_id for message in messages if message.type == 'tool'}  # type: ignore[attr-defined]
    mended: list[BaseMessage] = []
    last_word = max((at for at, message in enumerate(messages) if message.type != 'tool'), default=0)
    for at, message in enumerate(messages):
        if not isinstance(message, AIMessage):
            mended.append(message)
            continue
        mended.append(_with_text(message) if NOTE in message.response_metadata else message)
        for call in message.tool_calls:
            if call['id'] not in answered and at < last_word:
                mended.append(ToolMessage(_NO_RESULT, tool_call_id=call['id'], name=call['name'], status='error'))
    return mended


def _with_text(reply: AIMessage) -> Any:
    paths = (
        [('content',)]
        if isinstance(reply.content, str)
        else [
            ('content', number, 'text')
            for number, block in enumerate(reply.content)
            if isinstance(block, dict) and 'text' in block
        ]
    )
    return with_values(reply, dict.fromkeys(paths[:1], EMPTIED)) if not reply.text.strip() else reply
