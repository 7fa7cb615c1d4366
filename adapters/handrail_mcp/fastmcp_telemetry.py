"""Keeps raw values out of FastMCP's own log and spans, where it records an error before any middleware has its say."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Final

from fastmcp.server.telemetry import server_span
from fastmcp.telemetry import suppress_fastmcp_telemetry

from handrail_mcp.failures import type_and_place
from handrail_mcp.protocol import Json

_IS_GUARDED: Final = ContextVar('handrail_mcp.is_guarded', default=False)


def request_span(server: str, method: str, params: Json) -> AbstractContextManager[object]:
    """The span that FastMCP would have made inside `without_raw_values`, for use around the guards."""
    if method == 'resources/read':
        return server_span(method, method, server, 'resource', params['uri'], resource_uri=params['uri'])
    if method not in ('tools/call', 'prompts/get'):
        return nullcontext()
    name, kind = params['name'], 'tool' if method == 'tools/call' else 'prompt'
    return server_span(f'{method} {name}', method, server, kind, name, **{f'{kind}_name': name})


@contextmanager
def without_raw_values() -> Iterator[None]:
    """Within this block, have FastMCP make no span, and log an error only by its type and place."""
    token = _IS_GUARDED.set(True)
    try:
        with suppress_fastmcp_telemetry():
            yield
    finally:
        _IS_GUARDED.reset(token)


def _without_error_text(record: logging.LogRecord) -> bool:
    if _IS_GUARDED.get() and record.exc_info and (error := record.exc_info[1]) is not None:
        record.msg, record.args = f'{record.getMessage()}: {type_and_place(error)}', ()
        record.exc_info = record.exc_text = None
    return True


logging.getLogger('fastmcp.server.server').addFilter(_without_error_text)
# This one copies each message that a tool logs to the client.
logging.getLogger('fastmcp.server.context.to_client').addFilter(lambda record: not _IS_GUARDED.get())
