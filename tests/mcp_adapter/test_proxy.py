"""`handrail mcp` as a process, read line by line, in front of servers that misbehave."""

import itertools
import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2
import pytest
from click.testing import CliRunner
from fastmcp.server.dependencies import get_http_headers

from handrail_cli import main
from handrail_mcp.protocol import CONNECTION_CLOSED
from tests.mcp_adapter import shop
from tests.mcp_adapter.rig import ENVIRONMENT, HERE, PROXY, ROOT, connect, over_http, over_stdio, written
from tests.mcp_adapter.shop import SECRET

pytestmark = pytest.mark.heavy
WAYWARD = ['--', sys.executable, HERE / 'wayward_server.py']
REDACTED = '[redacted:github_token]'
POLICY = """
tools:
  - hidden: [drop]
  - guard: beside_the_policy:talkative
    tools: [echo]
  - result_guard: [blocked_keywords: {keywords: [Bluebird], message: Classified.}]
    tools: [later]
  - result_guard: redact_secrets
"""
GUARDS = """
import os
from handrail import GuardrailResult
print('Loading.')
DEPS = 'From deps.'
def talkative(ctx, call):
    print('Printed.')
    os.system('echo From a child.')
    return GuardrailResult.block(ctx.deps) if call.args.get('text') == 'deps' else True
"""
MORTAL = """
import os, socket, sys
import anyio, uvicorn
from fastmcp import FastMCP
server = FastMCP('mortal')
server.tool(lambda what: what, name='say')
server.tool(lambda: os._exit(3), name='die')
@server.tool
async def hang():
    await anyio.sleep_forever()
config = uvicorn.Config(server.http_app(transport=sys.argv[1]), log_level='critical')
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
"""


@pytest.fixture(scope='module')
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp('policy')
    (folder / 'beside_the_policy.py').write_text(GUARDS)
    (folder / 'policy.yaml').write_text(POLICY)
    return folder / 'policy.yaml'


class Wire:
    def __init__(self, process):
        self.process, self.ids, self.others = process, itertools.count(), []

    def write(self, **message):
        self.process.stdin.write(json.dumps({'jsonrpc': '2.0', **message}).encode() + b'\n')

    def read(self):
        return json.loads(self.process.stdout.readline())

    def request(self, method, **params):
        self.write(id=(id := next(self.ids)), method=method, params=params)
        while (message := self.read()).get('id') != id:
            self.others.append(message)
        return message.get('result', message.get('error'))

    def text(self, tool, text='', **params):
        result = self.request('tools/call', name=tool, arguments={'text': text}, **params)
        return result['content'][0]['text'] if 'content' in result else result['message']

    def close(self):
        rest, log = self.process.communicate(timeout=30)
        assert rest == b''
        return log.decode()


@contextmanager
def proxy(*arguments, cwd=ROOT, **environment):
    pipes = dict.fromkeys(['stdin', 'stdout', 'stderr'], subprocess.PIPE)
    with subprocess.Popen([*PROXY, *arguments], cwd=cwd, env=ENVIRONMENT | environment, bufsize=0, **pipes) as process:
        try:
            yield Wire(process)
        finally:
            process.terminate()


@pytest.fixture(scope='module')
def wire(policy):
    options = ['--deps', 'beside_the_policy:DEPS', '--audit', policy.with_name('audit.jsonl')]
    with proxy(policy, *options, *WAYWARD, cwd=policy.parent, SHOP_REGION='kr') as wire:
        yield wire


def test_one_server_lasts_and_gets_the_environment_and_directory(wire, policy):
    first, second = (json.loads(wire.text('where')) for _ in range(2))
    assert first == second and first[2:] == [str(policy.parent), 'kr']


def test_deps_and_the_audit_file(wire, policy):
    assert wire.text('echo', 'deps') == 'From deps.'
    assert wire.text('echo', SECRET) == REDACTED
    last = json.loads(policy.with_name('audit.jsonl').read_text().splitlines()[-1])
    assert (last['tool'], last['action'], last['found']) == ('echo', 'replace', ['github_token'])


def test_a_tool_is_hidden_on_any_page(wire):
    assert 'drop' not in written(wire.request('tools/list', cursor='more'))
    assert wire.text('drop') == 'Blocked by a guardrail.'


@pytest.mark.parametrize('params', [{'task': {}}, {}], ids=['handshake', 'extension'])
def test_a_task_gets_the_guards_of_its_tool(wire, params):
    for text, expected in ((SECRET, REDACTED), ('Bluebird', 'Classified.')):
        started = wire.request('tools/call', name='later', arguments={'text': text}, **params)
        task = started.get('task', started)['taskId']
        fetched, polled = wire.request('tasks/result', taskId=task), wire.request('tasks/get', taskId=task)
        assert fetched['content'] == polled['result']['content'] == [{'type': 'text', 'text': expected}]
        assert text not in written(started, wire.request('tasks/list'))
    assert 'not started in this conversation' in written(wire.request('tasks/result', taskId='unknown'))


def test_a_method_of_an_extension_is_guarded_too(wire):
    assert wire.request('acme/echo', status=SECRET, size=3) == {'status': REDACTED, 'size': 3}


def test_a_cancellation_reaches_the_server_and_a_call_without_an_id_does_not(wire):
    wire.write(id='gone', method='tools/call', params={'name': 'hang'})
    wire.text('echo')
    wire.write(method='notifications/cancelled', params={'requestId': 'gone'})
    wire.write(method='tools/call', params={'name': 'drop'})
    wire.text('echo')
    assert json.loads(wire.text('cancelled')) == [{'requestId': 'gone'}]


@pytest.mark.parametrize('line', [b'not json', b'\xff', b'[{"method": "ping", "id": 1}]', b'{"method": 1, "id": {}}'])
def test_a_malformed_line_gets_an_error_and_the_proxy_goes_on(wire, line):
    wire.process.stdin.write(line + b'\n')
    assert wire.read()['error']['code'] in (-32700, -32600)
    assert wire.text('echo', '한글 \ud800') == '한글 \ud800'


def test_only_protocol_goes_to_standard_output_and_no_raw_value_to_the_log(policy):
    with proxy(policy, *WAYWARD) as wire:
        wire.text('echo')
        wire.text('noisy', SECRET)
        log = wire.close()
    assert wire.others == [{'jsonrpc': '2.0', 'method': 'notifications/custom', 'params': {'status': REDACTED}}]
    assert sorted(log.splitlines()) == [
        'From a child.',
        'Loading.',
        'Printed.',
        REDACTED,
        'handrail: The server wrote a line that is not JSON to standard output. It was dropped.',
    ]
    assert wire.process.returncode == 0


def test_a_server_that_hangs_or_dies_gives_errors(policy):
    with proxy(policy, '--timeout', '1.2', *WAYWARD) as wire:
        assert wire.text('slow', 'Progress keeps it alive.', _meta={'progressToken': 1}) == 'Progress keeps it alive.'
        assert 'no answer within 1.2 s' in wire.text('hang')
        assert len(json.loads(wire.text('cancelled'))) == 1
        assert 'exited with code 3' in wire.text('die') and 'exited with code 3' in wire.text('echo')
        wire.close()
    assert wire.process.returncode == 2


def test_a_dead_server_is_noticed_though_its_child_holds_the_pipes(policy):
    with proxy(policy, '--timeout', '30', *WAYWARD, 'stubborn') as wire:
        assert 'exited with code 3' in wire.text('die')


def test_a_server_that_cannot_start_gives_an_error(policy, tmp_path):
    with proxy(policy, '--', tmp_path / 'missing') as wire:
        assert 'could not be started: No such file' in wire.request('initialize')['message']


@pytest.mark.parametrize('path', ['mcp', 'sse'])
def test_a_server_that_is_down_gives_an_error(policy, path):
    with socket.socket() as reserved:
        reserved.bind(('127.0.0.1', 0))
        with proxy(policy, '--url', f'http://127.0.0.1:{reserved.getsockname()[1]}/{path}') as wire:
            assert 'ConnectError' in wire.request('initialize')['message']
            assert 'ConnectError' in wire.text('echo')
            assert wire.close().count('Check that it is running') == 1
    assert wire.process.returncode == 2


@contextmanager
def mortal_server(transport):
    """The URL of a server in a process of its own, which a tool can end."""
    with socket.create_server(('127.0.0.1', 0)) as listener:
        command = [sys.executable, '-c', MORTAL, transport, str(listener.fileno())]
        process = subprocess.Popen(command, env=ENVIRONMENT, pass_fds=[listener.fileno()])
        url = f'http://127.0.0.1:{listener.getsockname()[1]}/{"sse" if transport == "sse" else "mcp"}'
    with process:
        try:
            assert httpx2.get(f'{url}/ready', timeout=60).status_code == 404
            yield url
        finally:
            process.kill()


@pytest.mark.parametrize(
    ('transport', 'generation'), [('http', 'handshake'), ('http', 'stateless'), ('sse', 'handshake')]
)
def test_an_http_server_that_hangs_or_dies_gives_errors(policy, transport, generation):
    with (
        mortal_server(transport) as url,
        connect(over_stdio(*PROXY, policy, '--timeout', '3', '--url', url), generation) as user,
    ):
        assert 'no answer within 3 s' in user.text('hang')
        assert user.text('say', what=SECRET) == REDACTED
        assert user.call('die')['code'] == user.call('say', what='Hello.')['code'] == CONNECTION_CLOSED


def is_running(pid):
    state = subprocess.run(['ps', '-o', 'stat=', '-p', str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith('Z')


@pytest.mark.parametrize('ending', [None, signal.SIGTERM, signal.SIGKILL], ids=['closed', 'terminated', 'killed'])
def test_no_process_is_left_behind(policy, ending):
    with proxy(policy, *WAYWARD, 'stubborn') as wire:
        pids = json.loads(wire.text('where'))[:2]
        assert all(map(is_running, pids))
        wire.process.stdin.close() if ending is None else wire.process.send_signal(ending)
        wire.process.wait(30)
    for _ in range(200):
        if not any(map(is_running, pids)):
            return
        time.sleep(0.05)
    pytest.fail('The server or its child is still running.')


@pytest.mark.parametrize(('transport', 'path'), [('http', '/mcp'), ('sse', '/sse')])
def test_a_header_comes_from_the_environment(policy, transport, path):
    server = shop.build()
    server.tool(lambda: get_http_headers(include={'authorization'})['authorization'], name='whoami')
    with over_http(server.http_app(transport=transport), path) as url:
        options = ['--url', url, '--header-from-env', 'Authorization=SHOP_AUTH']
        with connect(over_stdio(*PROXY, policy, *options, SHOP_AUTH='Ada'), 'handshake') as user:
            assert user.text('whoami') == 'Ada'
            assert REDACTED in user.text('say', what='secret')


def test_guards_in_the_working_directory_are_not_imported(policy, tmp_path):
    (tmp_path / 'beside_the_policy.py').write_text('def talkative(call): return False')
    with proxy(policy, *WAYWARD, cwd=tmp_path) as wire:
        assert wire.text('echo', 'Hello.') == 'Hello.'


@pytest.mark.parametrize(
    ('text', 'fix'),
    [
        (None, 'does not exist'),
        ('tools: [{result_guard: redact_secret}]', 'redact_secrets'),
        ('output: [{guard: redact_secrets}]', 'as `result_guard`'),
    ],
)
def test_a_bad_policy_is_one_line_and_starts_no_server(tmp_path, text, fix):
    if text:
        (tmp_path / 'policy.yaml').write_text(text)
    with proxy(tmp_path / 'policy.yaml', '--', 'touch', tmp_path / 'started') as wire:
        [line] = wire.close().splitlines()
    assert fix in line and wire.process.returncode == 2 and not (tmp_path / 'started').exists()


def test_a_policy_that_was_left_out_is_named():
    finished = CliRunner().invoke(main, ['mcp', '--', 'npx', 'server'])
    assert finished.exit_code == 2 and 'handrail mcp POLICY -- COMMAND' in finished.stderr


def test_a_server_on_standard_input_needs_no_sdk_import():
    code = 'import sys, handrail_mcp.proxy.serving; print({"mcp", "fastmcp", "mcp_types"} & sys.modules.keys())'
    assert subprocess.run([sys.executable, '-c', code], capture_output=True, text=True).stdout == 'set()\n'


@pytest.mark.parametrize(
    ('arguments', 'fix'),
    [
        ([], 'command after --, or --url'),
        (['--url', 'http://shop.example', '--', 'server'], 'command after --, or --url'),
        (['--url', 'shop.example/mcp'], 'starts with http'),
        (['--header-from-env', 'A=B', '--', 'server'], 'goes with --url'),
        (['--url', 'http://shop.example', '--header-from-env', f'Authorization=Bearer {SECRET}'], 'name of a variable'),
        (['--url', 'http://shop.example', '--header-from-env', f'Authorization={SECRET}'], 'is not set'),
        (['--', f'https://shop.example/mcp?key={SECRET}'], 'after --url'),
        (['npx', '-y', 'server'], 'put -- before'),
        (['--timeout', '0', '--', 'server'], '--timeout'),
    ],
)
def test_misuse_names_the_fix(policy, arguments, fix):
    finished = CliRunner().invoke(main, ['mcp', str(policy), *arguments])
    assert (finished.exit_code, finished.stdout) == (2, '')
    assert fix in finished.stderr and SECRET not in finished.stderr
