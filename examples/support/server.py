"""A streamed support chat on FastAPI and Pydantic AI. docs/support.md walks through it.

    uvicorn --factory examples.support.server:create_app

Messages and approvals are answered in server-sent events: `text` as guards release it, then `waiting` if a call has
paused, or `blocked`, or `error`, and last `done`.

This example has no log-in and keeps chats in memory. In a real service, only staff may reach the approval endpoints,
and a customer only their own chats and orders.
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

from examples.demo.shop import Shop
from examples.support.policy import policy
from handrail import GuardrailError
from handrail_pydantic_ai import Guardrails

INSTRUCTIONS = """You are the support agent of a furniture shop, which can be reached at help@shop.example.
A word that starts with "standin-" stands for a customer's name, address or number. Use it as you would the value."""


@dataclass
class Chat:
    """One conversation. Its history and paused calls stay on the server, so a client can forge neither."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    history: list[ModelMessage] = field(default_factory=list)
    paused: list[dict[str, Any]] = field(default_factory=list)
    is_busy: bool = False


def event(name: str, **data: Any) -> str:
    """Write one server-sent event."""
    return f'event: {name}\ndata: {json.dumps(data)}\n\n'


def create_app(model: Model | str = 'openai:gpt-6-luna', shop: Shop | None = None) -> FastAPI:
    app = FastAPI(title='Support chat')
    shop = shop or Shop()
    chats: dict[str, Chat] = {}
    agent = Agent(
        model,
        instructions=INSTRUCTIONS,
        deps_type=Shop,
        tools=[*shop.tools, shop.look_up_delivery, shop.redirect],
        output_type=[str, DeferredToolRequests],
        capabilities=[Guardrails(policy)],
    )

    def find(chat_id: str) -> Chat:
        if chat_id not in chats:
            raise HTTPException(404, 'No such chat.')
        return chats[chat_id]

    async def claim(chat: Annotated[Chat, Depends(find)]) -> AsyncIterator[Chat]:
        """Hold a chat until the response has been sent, so that a double click cannot run a tool twice."""
        if chat.is_busy:
            raise HTTPException(409, 'This chat is still answering.')
        chat.is_busy = True
        try:
            yield chat
        finally:
            chat.is_busy = False

    async def turn(chat: Chat, **inputs: Any) -> AsyncIterator[str]:
        """Run the agent until it answers or pauses, and yield the events for the client."""
        try:
            async with agent.run_stream_events(**inputs, conversation_id=chat.id, deps=shop) as events:
                async for each in events:
                    match each:
                        case PartStartEvent(part=TextPart(content=text)) if text:
                            yield event('text', text=text)
                        case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) if text:
                            yield event('text', text=text)
                        case AgentRunResultEvent(result=result):
                            chat.history, chat.paused = result.all_messages(), approvals_in(result.output)
                            if chat.paused:
                                yield event('waiting')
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

    @app.get('/chats/{chat_id}/approvals')
    async def review(chat: Annotated[Chat, Depends(find)]) -> list[dict[str, Any]]:
        """List the paused calls with their real values, since nobody could judge an address by its stand-in."""
        return await policy.restore(chat.paused, conversation_id=chat.id)

    @app.post('/chats/{chat_id}/approvals')
    async def approve(chat: Annotated[Chat, Depends(claim)], approvals: dict[str, StrictBool]) -> StreamingResponse:
        """Resume the chat, given true or false for the id of each paused call."""
        paused = {call['id'] for call in chat.paused}
        if not paused or approvals.keys() != paused:
            raise HTTPException(409, f'Answer exactly the paused calls: {sorted(paused)}.')
        answers = DeferredToolResults(approvals=approvals)
        events = turn(chat, message_history=chat.history, deferred_tool_results=answers)
        # Forget the pause before the tool runs: if this turn breaks, the chat starts afresh and cannot pay out twice.
        chat.history, chat.paused = [], []
        return StreamingResponse(events, media_type='text/event-stream')

    return app


def approvals_in(output: str | DeferredToolRequests) -> list[dict[str, Any]]:
    """List the calls that wait for a person, if the run paused."""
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
