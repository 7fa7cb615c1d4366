"""Every use of the clients' private parts. Both are generated from one template, so they share these.

Each name that guarding needs is looked up with no default, so that a request fails if a client changes.
"""

import json
from collections.abc import Callable
from inspect import isawaitable
from typing import Any, Final, get_args

from handrail_clients.apis.base import Json

OUTPUT_TYPE: Final = 'handrail_output_type'
"""The key of `extra_body` under which a helper's output type reaches the request. It is never sent."""
_RAW: Final = 'X-Stainless-Raw-Response'
"""The header by which `with_raw_response` has a client return the HTTP response."""


class Request:
    """A call of a client's `request` method, which every resource's methods end in."""

    def __init__(self, client: Any, vendor: str, cast_to: Any, options: Any, streaming: dict[str, Any]) -> None:
        self._client = client
        self._vendor = vendor
        self._cast_to = cast_to
        self._streaming = {'stream': False, 'stream_cls': None} | streaming
        self._retries_taken = 0
        extra = dict(options.extra_json or {})
        self.output_type = extra.pop(OUTPUT_TYPE, None)
        self._options = options.model_copy(update={'extra_json': extra or None})
        self._headers = dict(options.headers or {})

    @property
    def is_streamed(self) -> bool:
        return bool(self._streaming['stream'])

    async def body(self) -> Any:
        """The body as the client would send it: plain JSON data, with `extra_body` merged in."""
        if self._vendor == 'anthropic':
            self._options = await _result(self._client._copy_and_prepare(self._options))
            return self._options.json_data
        from openai._base_client import _merge_mappings, openapi_dumps  # type: ignore[attr-defined]

        body, extra = self._options.json_data, self._options.extra_json
        return json.loads(openapi_dumps(_merge_mappings(body or {}, extra) if extra else body))

    async def send(self, body: Json) -> Any:
        """Send `body` as the unguarded client would, and return the HTTP response."""
        headers = {_RAW: 'true' if self._vendor == 'openai' else 'raw'} | self._headers
        changes = {'json_data': body, 'extra_json': None, 'headers': headers, 'post_parser': _unparsed}
        options = self._options.model_copy(update=changes)
        raw = await _result(type(self._client).request(self._client, self._cast_to, options, **self._streaming))
        self._retries_taken = raw.retries_taken
        return raw.http_response

    async def fetch(self, path: str) -> Json:
        """What the provider has stored at `path`, unguarded, or nothing if it does not give that out."""
        from openai import APIStatusError

        try:
            unprotected = type(self._client).copy(self._client)
            stored = await _result(unprotected.get(path, cast_to=object, options={'headers': self._own_headers()}))
        except APIStatusError:
            return {}
        return stored if isinstance(stored, dict) else {}

    def _own_headers(self) -> dict[str, Any]:
        return {name: value for name, value in self._headers.items() if name != _RAW}

    async def result(self, response: Any) -> Any:
        """What the caller's method returns for an HTTP response."""
        if _RAW not in self._headers:
            response.request.headers.pop(_RAW, None)
        given = {'cast_to': self._cast_to, 'options': self._options, 'retries_taken': self._retries_taken}
        return await _result(self._client._process_response(response=response, **given, **self._streaming))

    def event_decoder(self) -> Any:
        return self._client._make_sse_decoder()

    def span_recorder(self, response: Any) -> Callable[[Json], None]:
        """What shows an event to the client's span, which takes a stream's usage from its reader."""
        if (observer := getattr(response.stream, 'stream_observer', None)) is None:
            return lambda event: None
        [event_type] = get_args(self._streaming['stream_cls'])
        observer.begin()
        return lambda event: observer.item(
            self._client._process_response_data(data=event, cast_to=event_type, response=response)
        )


def turn_off_threads(client: Any) -> None:
    """Have Anthropic's tool runner send the whole history, as it does to a cloud that holds no threads."""
    client._supports_message_threads = False


def _unparsed(response: Any) -> Any:
    """A helper's parser would quote the raw answer in its errors, if the client's own middleware read the response."""
    return response


async def _result(returned: Any) -> Any:
    return await returned if isawaitable(returned) else returned
