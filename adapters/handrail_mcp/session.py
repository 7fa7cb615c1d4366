"""Guards the messages between one client and a server. The middleware and the proxy both work through this."""

import functools
from collections.abc import Collection
from typing import Any, Final, final

from handrail import Policy
from handrail.adapter import BLOCKED_MESSAGE, DROP, ToolConversation
from handrail_mcp.blobs import with_blobs_guarded
from handrail_mcp.failures import Refused, message_for
from handrail_mcp.fields import Aside, guarded_list, with_rest_guarded
from handrail_mcp.pending import PendingCalls
from handrail_mcp.protocol import INTERNAL_ERROR, READS, Json, Link, RpcError, ServerError, error_result
from handrail_mcp.results import ResultReader, with_error_guarded
from handrail_mcp.tasks import Tasks
from handrail_mcp.tool_calls import ToolCalls

TURN_GAP: Final = 300.0

# The server's description of itself, which is to its client what instructions are to an agent.
_DEFINITIONS: Final = ('initialize', 'server/discover', 'prompts/list', 'resources/templates/list')


@final
class Session:
    """Guards the requests and messages of one conversation.

    pending  Given for an anonymous client, each of whose requests is a conversation of its own. The calls of all such
             clients wait there, as for a person's answer.
    """

    def __init__(
        self,
        policy: Policy,
        conversation_id: str,
        *,
        turn_gap: float,
        is_complete: bool = True,
        pending: PendingCalls | None = None,
    ) -> None:
        is_anonymous, pending = pending is not None, pending or PendingCalls()
        self._conversation = ToolConversation(
            policy, conversation_id, turn_gap=turn_gap, is_complete=is_complete and not is_anonymous
        )
        self._tasks = Tasks(pending)
        self._tools = ToolCalls(policy, self._conversation, pending, self._tasks, is_anonymous=is_anonymous)
        self._reads_results = policy.reads_history or policy.covers('tool_result')

    async def request(self, method: str, params: Json, link: Link) -> Json:
        """The result for a client's request: the server's very own if no guard changed it. Raises only `RpcError`."""
        try:
            try:
                return await self._request(method, params, link)
            except ServerError as failure:
                error = await with_rest_guarded(failure.error, {}, self._aside([method], link.deps, link.native))
        except RpcError:
            raise
        except Exception as failure:
            subject = f'the tool {params.get("name")!r:.130}' if method == 'tools/call' else f'{method!r:.130}'
            message = message_for(failure, subject)
            if method in ('tools/call', 'tasks/result'):
                return error_result(message, has_handshake=link.has_handshake)
            error = {'message': message}
        # Outside the `except` block, or the raw error would be its context.
        raise RpcError(error.get('code', INTERNAL_ERROR), error.get('message', BLOCKED_MESSAGE), error.get('data'))

    async def server_message(
        self, method: str, params: Json, tools: Collection[str], deps: Any, native: Any = None
    ) -> Json | None:
        """The parameters of a notification or a request from the server, or `None` if it may not be sent.

        tools  Those whose work it may be about.
        """
        aside = self._aside([*tools] or [method], deps, native)

        async def text_of_blob(text: str) -> str:
            if (guarded := await aside(text)) is DROP:
                raise Refused
            return str(guarded)

        try:
            if method.startswith('notifications/tasks') and self._reads_results:
                return await self._tasks.status(params)
            params = await with_blobs_guarded(params, text_of_blob)
            # Progress still counts without its message. Anything else is passed whole or not at all.
            return await with_rest_guarded(params, {}, aside, () if method == 'notifications/progress' else params)
        except Exception as error:
            message_for(error, "a message of the server's")
            return None

    async def log_text(self, text: str, tools: Collection[str], deps: Any) -> str | None:
        """What the server wrote to its standard error, or `None` if it may not be shown."""
        try:
            guarded = await self._conversation.aside(text, [*tools] or ['stderr'], deps=deps)
        except Exception as error:
            message_for(error, "some of the server's log")
            return None
        return None if guarded is DROP else str(guarded)

    async def _request(self, method: str, params: Json, link: Link) -> Json:
        if method == 'tools/call':
            return await self._tools.call(params, link)
        if method == 'tools/list':
            return await self._tools.without_hidden(await link.forward(params), link)
        if method in READS:
            return await self._read(method, params, link)
        if method in _DEFINITIONS or not self._reads_results:
            return await link.forward(params)
        aside = self._aside([method], link.deps, link.native)
        if method.startswith('tasks/'):
            return await self._tasks.request(method, params, link, aside)
        result = await link.forward(params)
        if method == 'completion/complete':
            completion = result['completion']
            values = await guarded_list(completion['values'], aside)
            completion = await with_rest_guarded(completion, {'values': values}, aside)
            return await with_rest_guarded(result, {'completion': completion}, aside)
        if method == 'resources/list':
            return await with_rest_guarded(result, {'resources': await guarded_list(result['resources'], aside)}, aside)
        return await with_rest_guarded(result, {}, aside, result)

    async def _read(self, method: str, params: Json, link: Link) -> Json:
        if not self._conversation.reads_results_of(method):
            return await link.forward(params)
        asked: Json = {key: params[key] for key in ('uri', 'name', 'arguments') if key in params}
        exchange = self._conversation.begin(method, asked, deps=link.deps, native=link.native)
        real = await exchange.revealed()
        result = await with_error_guarded(exchange, link.forward(params if real == asked else params | real))
        return await ResultReader(exchange).result(method, result)

    def _aside(self, tools: Collection[str], deps: Any, native: Any) -> Aside:
        return functools.partial(self._conversation.aside, tools=tools, deps=deps, native=native)
