"""The server's side of the proxy: pairs requests with their answers, and fails them if the server hangs or dies."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final, final

from handrail_mcp.failures import logger, type_and_place
from handrail_mcp.protocol import CONNECTION_CLOSED, READS, REQUEST_TIMEOUT, Json, RpcError, ServerError, object_in
from handrail_mcp.proxy.messages import Id, cancellation, is_id, is_message
from handrail_mcp.proxy.upstream import Unreachable, Upstream

_RECENT_SECONDS: Final = 2.0


@dataclass(slots=True)
class _Sent:
    """A request that the server has yet to answer."""

    method: str
    tool: str | None
    """The tool that it calls, or the name under which guards get its result."""
    progress_token: Any
    answer: 'asyncio.Future[Json]'
    clock: asyncio.Timeout


@final
class ServerRequests:
    """The requests that await the server's answer. `timeout` is how long it may be silent about one."""

    def __init__(self, timeout: float) -> None:
        self.upstream: Upstream | None = None
        self.failure: str | None = None
        """Why the server cannot be reached, once it cannot."""
        self._timeout = timeout
        self._sent: dict[Id, _Sent] = {}
        self._questions: set[Id] = set()
        """The server's own requests, while the client has them."""
        self._finished: dict[str, float] = {}
        self._telling: set[asyncio.Task[None]] = set()

    async def ask(self, request: Json, definition: Json | None = None) -> Json:
        """The server's result. Raises `ServerError` for its error, or `RpcError` if it gives no answer."""
        if self.upstream is None:
            raise RpcError(CONNECTION_CLOSED, self.failure or 'The proxy is closing.')
        id, method, params = request['id'], request['method'], object_in(request, 'params')
        tool = params['name'] if method == 'tools/call' else method if method in READS else None
        token, answer = object_in(params, '_meta').get('progressToken'), asyncio.get_running_loop().create_future()
        response: Json = {}
        try:
            async with asyncio.timeout(None) as clock:
                self._sent[id] = sent = _Sent(method, tool, token, answer, clock)
                self._restart_clock(sent)
                await self.upstream.send(request, definition)
                response = await answer
        except Unreachable as error:
            self.fail(error)
        except TimeoutError:
            message = f'The MCP server gave no answer within {self._timeout:g} s. It may still carry out the request.'
            raise RpcError(REQUEST_TIMEOUT, message) from None
        finally:
            del self._sent[id]
            if tool is not None:
                self._finished = {name: self._finished[name] for name in self.tools_just_finished()}
                self._finished[tool] = time.monotonic()
            if not response and method != 'initialize':
                self.tell(cancellation(id))
        if isinstance(result := response.get('result'), dict):
            return result
        if isinstance(problem := response.get('error'), dict):
            raise ServerError(problem)
        raise RpcError(CONNECTION_CLOSED, self.failure or 'The MCP server gave a malformed answer.')

    def tell(self, message: Json) -> None:
        """Send a message that gets no answer. As a task, it keeps its place among the requests."""

        async def send() -> None:
            if self.upstream is not None:
                with suppress(Unreachable, ValueError):  # There is nobody to tell that it was lost, or malformed.
                    await self.upstream.send(message)

        self._telling.add(task := asyncio.create_task(send()))
        task.add_done_callback(self._telling.discard)

    async def messages(self) -> AsyncIterator[tuple[Json, list[str]]]:
        """The server's notifications and requests, each with the tools whose work it may be about."""
        if self.upstream is None:
            return
        try:
            async for data in self.upstream.messages():
                for message in filter(is_message, data if isinstance(data, list) else [data]):
                    if 'method' in message:
                        yield message, self._note(message['method'], object_in(message, 'params'))
                    elif (sent := self._sent.get(message.get('id'))) and not sent.answer.done():
                        sent.answer.set_result(message)
        except Unreachable as error:
            self.fail(error)
        except Exception as error:  # Nothing reads on, so every request would wait out its time.
            self.fail(Unreachable(f'Reading from the MCP server failed with {type_and_place(error)}.'))

    def begin_question(self, id: Id) -> None:
        self._questions.add(id)
        for sent in self._sent.values():
            self._restart_clock(sent)

    def end_question(self, id: Any) -> bool:
        """Returns whether the server was waiting for an answer under this id."""
        if not (is_id(id) and id in self._questions):
            return False
        self._questions.remove(id)
        for sent in self._sent.values():
            self._restart_clock(sent)
        return True

    def fail(self, error: Unreachable) -> None:
        if self.failure is None:
            logger.error('%s', error)
            self.failure = f"{error} See the client's log of this server, then restart it."
        self.upstream = None
        for sent in self._sent.values():
            if not sent.answer.done():
                sent.answer.set_result({})

    def tools_at_work(self) -> list[str]:
        return [sent.tool for sent in self._sent.values() if sent.tool is not None]

    def tools_just_finished(self) -> list[str]:
        return [name for name, moment in self._finished.items() if time.monotonic() - moment < _RECENT_SECONDS]

    def _note(self, method: str, params: Json) -> list[str]:
        """Heed what a message says of a request, and return the tools that it may be about. Only progress tells."""
        if method == 'notifications/cancelled':
            self.end_question(params.get('requestId'))
        elif method == 'notifications/progress' and (token := params.get('progressToken')) is not None:
            for sent in self._sent.values():
                if sent.progress_token == token:
                    self._restart_clock(sent)
                    return [sent.tool or method]
        return self.tools_at_work() or self.tools_just_finished()

    def _restart_clock(self, sent: _Sent) -> None:
        # A subscription lasts as long as the client wants, and a question as long as the person needs.
        is_patient = sent.method == 'subscriptions/listen' or self._questions
        if not sent.clock.expired():
            sent.clock.reschedule(None if is_patient else asyncio.get_running_loop().time() + self._timeout)
