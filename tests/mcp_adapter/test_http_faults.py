"""What the proxy says when HTTP fails."""

import pytest
from starlette.responses import HTMLResponse, JSONResponse

from tests.mcp_adapter import shop
from tests.mcp_adapter.rig import HERE, PROXY, connect, over_http, over_stdio
from tests.mcp_adapter.shop import SECRET
from tests.mcp_adapter.test_proxy import proxy

pytestmark = pytest.mark.heavy
POLICY = HERE / 'policy.yaml'
HEADER = ['--header-from-env', 'Authorization=AUTH']


async def web_site(scope, receive, send):
    if scope['type'] == 'http':
        headers = {'location': f'/200/mcp?key={SECRET}'}
        await HTMLResponse('<html>Sign in</html>', int(scope['path'][1:4]), headers)(scope, receive, send)


@pytest.mark.parametrize(
    ('path', 'options', 'fix'),
    [
        ('401/mcp', [], '401 Unauthorized. Pass its credential'),
        ('401/mcp', HEADER, '401 Unauthorized. Check the credential'),
        ('401/sse', HEADER, '401 Unauthorized. Check the credential'),
        ('404/mcp', [], '404 Not Found. Check --url'),
        ('200/mcp', [], 'a web page'),
        ('200/sse', [], 'a web page'),
        ('308/mcp', [], 'a web page'),
        ('302/mcp', [], 'Give --url the final address'),
        ('503/mcp', [], 'Try again later'),
    ],
)
def test_the_client_and_the_log_get_the_fix(path, options, fix):
    with (
        over_http(web_site, f'/{path}?key={SECRET}') as url,
        proxy(POLICY, '--url', url, *options, AUTH=SECRET) as wire,
    ):
        message, log = wire.request('initialize')['message'], wire.close()
    assert fix in message and log.count(fix) == 1 and SECRET not in message + log
    assert wire.process.returncode == 2


class Interrupted:
    """A server whose answer to the next requests can be set."""

    def __init__(self):
        self.app, self.response = shop.build().http_app(), None

    async def __call__(self, scope, receive, send):
        await (self.response if self.response and scope['type'] == 'http' else self.app)(scope, receive, send)


@pytest.mark.parametrize('status', [400, 404])
def test_a_lost_session_says_to_restart(status):
    with (
        over_http(server := Interrupted()) as url,
        connect(over_stdio(*PROXY, POLICY, '--url', url), 'handshake') as user,
    ):
        assert user.text('say', what='Hello.') == 'Hello.'
        error = {'code': -32600, 'message': f'No session {SECRET}'}
        server.response = JSONResponse({'jsonrpc': '2.0', 'id': None, 'error': error}, status)
        assert user.text('say', what='Hello.').endswith(
            'restart this server in the client. (No session [redacted:github_token])'
        )


def test_a_server_that_comes_back_is_no_failure():
    hello = {'protocolVersion': '2025-11-25', 'capabilities': {}, 'clientInfo': {'name': 'a', 'version': '1'}}
    with over_http(server := Interrupted()) as url, proxy(POLICY, '--url', url) as wire:
        server.response = HTMLResponse('Starting.', 503)
        assert '503' in wire.request('initialize', **hello)['message']
        server.response = None
        assert wire.request('initialize', **hello)['serverInfo']['name'] == 'shop'
        wire.close()
    assert wire.process.returncode == 0
