"""A server that is reached over HTTP, through the SDK's transports."""

import logging
import math
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Final, final
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import jsonrpc_message_adapter

from handrail_mcp.protocol import VERSION_KEY, Json, object_in
from handrail_mcp.proxy.http_faults import Faults, unreachable
from handrail_mcp.proxy.upstream import Unreachable

_CONNECT_SECONDS: Final = 30
_CLOSE_SECONDS: Final = 1


@final
class HttpServer:
    """The `Upstream` for a server at a URL."""

    def __init__(self, incoming: Any, outgoing: Any, faults: Faults) -> None:
        self._incoming, self._outgoing, self._faults = incoming, outgoing, faults
        self._handshake_id: object = object()
        self._version: str | None = None

    @property
    def is_failing(self) -> bool:
        return self._faults.latest is not None

    async def send(self, message: Json, definition: Json | None = None) -> None:
        if message.get('method') == 'initialize':
            self._handshake_id, self._version = message.get('id'), None
        metadata = ClientMessageMetadata(headers=self._headers(message, definition or {}))
        try:
            await self._outgoing.send(SessionMessage(jsonrpc_message_adapter.validate_python(message), metadata))
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise Unreachable('The connection to the MCP server has closed.') from None

    async def messages(self) -> AsyncIterator[Any]:
        async for item in self._incoming:
            if isinstance(item, SessionMessage):
                message = item.message.model_dump(by_alias=True, mode='json', exclude_unset=True)
                if 'result' in message and message['id'] == self._handshake_id:
                    self._handshake_id, self._version = object(), message['result'].get('protocolVersion')
                is_answer = 'method' not in message and 'id' in message
                yield self._faults.explained(message, getattr(item.metadata, 'cause', None)) if is_answer else message
        raise Unreachable('The connection to the MCP server has closed.')

    def _headers(self, message: Json, definition: Json) -> dict[str, str]:
        """What HTTP repeats of a message, for routing. It is taken from the arguments as guards left them."""
        params = object_in(message, 'params')
        if not isinstance(version := object_in(params, '_meta').get(VERSION_KEY), str):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message['method']}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(message['method'], 'taskId')), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        mirrored = inbound.x_mcp_header_map(definition.get('inputSchema'))
        return headers | inbound.mcp_param_headers(mirrored, object_in(params, 'arguments'))


@asynccontextmanager
async def connected(url: str, headers: Mapping[str, str]) -> AsyncIterator[HttpServer]:
    logging.getLogger('mcp').setLevel(logging.CRITICAL + 1)  # It quotes what it cannot parse.
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)  # The proxy times each request itself.
    is_sse = urlsplit(url).path.rstrip('/').endswith('/sse')
    faults = Faults(is_sse=is_sse, has_headers=bool(headers))
    client = httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={'response': [faults.watch]})
    problem: str | None = unreachable(TimeoutError())
    with anyio.move_on_after(_CONNECT_SECONDS) as scope:
        async with AsyncExitStack() as stack:
            if is_sse:  # This one connects at once.
                transport = sse_client(url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None)
            else:
                await stack.enter_async_context(client)
                transport = streamable_http_client(
                    url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
                )
            try:
                incoming, outgoing = await stack.enter_async_context(transport)
            except Exception as error:  # Its message may quote a key in the URL.
                problem = faults.latest or unreachable(error)
            else:
                problem, scope.deadline = None, math.inf
                try:
                    yield HttpServer(incoming, outgoing, faults)
                finally:
                    scope.deadline = anyio.current_time() + _CLOSE_SECONDS
    if problem is not None:
        raise Unreachable(problem)
