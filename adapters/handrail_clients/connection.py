"""Sends the requests of one exchange through a client, sync or async, and makes the response that the caller reads.

All is written as coroutines. For a sync client they never suspend, so `run_sync` drives them.
"""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, Final

import httpx2

from handrail.adapter import ResponseStream, as_async, as_blocking, run_sync
from handrail_clients.apis.base import Json
from handrail_clients.apis.chat_stream import DONE
from handrail_clients.sdk_internals import Request

_OF_THE_OLD_BODY: Final = ('content-length', 'content-encoding', 'transfer-encoding')


class Connection:
    def __init__(self, request: Request, *, is_sync: bool) -> None:
        self._request = request
        self._is_sync = is_sync
        self.response: Any = None
        """The provider's latest."""
        self._events: Any = None

    async def send(self, body: Json) -> None:
        """Send a request. The client retries it, and raises for an error, as it always does."""
        self.response = await self._request.send(body)

    async def held_items(self, path: str) -> list[Json]:
        """The items of a stored response or conversation, oldest first."""
        stored = await self._request.fetch(path)
        return list(stored.get('output') or reversed(stored.get('data') or ()))

    async def read(self) -> Json:
        content = self.response.read() if self._is_sync else await self.response.aread()
        return json.loads(content)  # type: ignore[no-any-return]

    def events(self, stream: ResponseStream) -> AsyncIterator[Any]:
        self._events = stream.watching(self._decoded())
        return self._events  # type: ignore[no-any-return]

    async def close(self) -> None:
        if self._events is not None:
            await self._events.aclose()
        if self.response is not None:
            self.response.close() if self._is_sync else await self.response.aclose()

    def whole(self, response: Json) -> httpx2.Response:
        """The latest response, with another body."""
        return self._response(content=json.dumps(response).encode())

    def streamed(self, events: AsyncIterator[Json]) -> httpx2.Response:
        """The latest response, with other events."""
        return self._response(stream=_SyncBody(events, self) if self._is_sync else _AsyncBody(events, self))

    def _response(self, **body: Any) -> httpx2.Response:
        real = self.response
        headers = [pair for pair in real.headers.raw if pair[0].decode().lower() not in _OF_THE_OLD_BODY]
        return httpx2.Response(real.status_code, headers=headers, request=real.request, **body)

    async def _decoded(self) -> AsyncIterator[Json]:
        record = self._request.span_recorder(self.response)
        decoder = self._request.event_decoder()
        chunks = as_async(self.response.iter_bytes()) if self._is_sync else self.response.aiter_bytes()
        async with aclosing(chunks), aclosing(decoder.aiter_bytes(chunks)) as events:
            async for event in events:
                if event.data:
                    record(read := _read(event.data))
                    yield read


class _AsyncBody(httpx2.AsyncByteStream):
    def __init__(self, events: Any, connection: Connection) -> None:
        self._events = events
        self._connection = connection

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for event in self._events:
            yield _written(event)

    async def aclose(self) -> None:
        await self._connection.close()


class _SyncBody(httpx2.SyncByteStream):
    def __init__(self, events: Any, connection: Connection) -> None:
        self._events = events
        self._connection = connection

    def __iter__(self) -> Iterator[bytes]:
        return map(_written, as_blocking(self._events))

    def close(self) -> None:
        run_sync(self._connection.close())


def _read(data: str) -> Json:
    return DONE if data.startswith('[DONE]') else json.loads(data)


def _written(event: Json) -> bytes:
    name = f'event: {event["type"]}\n' if 'type' in event else ''
    return f'{name}data: {"[DONE]" if event is DONE else json.dumps(event)}\n\n'.encode()
