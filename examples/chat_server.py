"""A streamed chat with approvals, on FastAPI and Pydantic AI.

    pip install fastapi uvicorn
    uvicorn --factory examples.chat_server:create_app

Both chat endpoints answer in server-sent events: `text` as guards release it, then `approval` for each paused call, or
`blocked`, or `error`, and last `done`. This example has no log-in and keeps chats in memory. In a real service, only
staff may reach the approval endpoint, and a customer only their own chats.
"""

import json
import logging
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import StrictBool
from pydantic_ai import Agent, AgentRunResultEvent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelMessage, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import Model

from examples.demo.policy import is_large, within_order_total
from examples.demo.shop import Shop
from handrail import GuardrailError, InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import redact_personal_data, redact_secrets, require_approval
from handrail_pydantic_ai import Guardrails

policy = Policy(
    InputGuardrail(guard=[redact_secrets, redact_personal_data]),
    ToolGuardrail(guard=[within_order_total, require_approval(is_large, reason='Over $50.')], tools=['refund']),
    ToolGuardrail(result_guard=[redact_secrets, redact_personal_data]),
    # Both are incremental, so the answer streams. Any other guard here would hold it until its verdict.
    OutputGuardrail(guard=[redact_secrets, redact_personal_data]),
)


@dataclass
class Chat:
    """History and paused calls stay on the server, so a client can forge neither."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    history: list[ModelMessage] = field(default_factory=list)
    paused: set[str] = field(default_factory=set)
    busy: bool = False


def event(name: str, **data: Any) -> str:
    return f'event: {name}\ndata: {json.dumps(data)}\n\n'


def create_app(model: Model | str = 'openai:gpt-6-luna', shop: Shop | None = None) -> FastAPI:
    app, shop, chats = FastAPI(title='Support chat'), shop or Shop(), {}
    agent = Agent(
        model,
        instructions='You are the support agent of a furniture shop.',
        deps_type=Shop,
        tools=shop.tools,
        output_type=[str, DeferredToolRequests],
        capabilities=[Guardrails(policy)],
    )

    async def claim(chat_id: str) -> AsyncIterator[Chat]:
        """Hold a chat until the response has been sent, so that a double click cannot run a tool twice."""
        if (chat := chats.get(chat_id)) is None:
            raise HTTPException(404, 'No such chat.')
        if chat.busy:
            raise HTTPException(409, 'This chat is still answering.')
        chat.busy = True
        try:
            yield chat
        finally:
            chat.busy = False

    async def turn(chat: Chat, **inputs: Any) -> AsyncIterator[str]:
        try:
            async with agent.run_stream_events(**inputs, conversation_id=chat.id, deps=shop) as events:
                async for each in events:
                    match each:
                        case PartStartEvent(part=TextPart(content=text)) if text:
                            yield event('text', text=text)
                        case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) if text:
                            yield event('text', text=text)
                        case AgentRunResultEvent(result=result):
                            chat.history = result.all_messages()
                            for approval in approvals_in(result.output):
                                chat.paused.add(approval['id'])
                                yield event('approval', **approval)
        except GuardrailError as error:
            yield event('blocked', message=error.message)
        except Exception:
            logging.exception('Chat %s failed', chat.id)
            yield event('error', message='The assistant is unavailable.')
        yield event('done')

    @app.post('/chats', status_code=201)
    async def start() -> dict[str, str]:
        chat = Chat()
        chats[chat.id] = chat
        return {'id': chat.id}

    @app.post('/chats/{chat_id}/messages')
    async def send(
        chat: Annotated[Chat, Depends(claim)], text: Annotated[str, Body(embed=True, min_length=1, max_length=10_000)]
    ) -> StreamingResponse:
        if chat.paused:
            raise HTTPException(409, 'This chat is waiting for an approval.')
        events = turn(chat, user_prompt=text, message_history=chat.history)
        return StreamingResponse(events, media_type='text/event-stream')

    @app.post('/chats/{chat_id}/approvals')
    async def approve(chat: Annotated[Chat, Depends(claim)], approvals: dict[str, StrictBool]) -> StreamingResponse:
        """Takes true or false for the id of each paused call."""
        if not chat.paused or approvals.keys() != chat.paused:
            raise HTTPException(409, f'Answer exactly the paused calls: {sorted(chat.paused)}.')
        events = turn(
            chat, message_history=chat.history, deferred_tool_results=DeferredToolResults(approvals=approvals)
        )
        # Spent before the tool runs. If this turn breaks, the chat starts afresh rather than pay out twice.
        chat.history, chat.paused = [], set()
        return StreamingResponse(events, media_type='text/event-stream')

    return app


def approvals_in(output: str | DeferredToolRequests) -> list[dict[str, Any]]:
    if isinstance(output, str):
        return []
    return [
        {
            'id': call.tool_call_id,
            'tool': call.tool_name,
            'args': output.validated_args[call.tool_call_id],  # After any replacement, with defaults.
            'reason': output.metadata[call.tool_call_id]['reason'],
        }
        for call in output.approvals
    ]
