"""The proxy in front of the reference servers for git and time, from their makers' packages."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

from tests.doc_samples import samples
from tests.mcp_adapter.rig import PROXY, ROOT, connect, over_http, over_stdio, written
from tests.mcp_adapter.shop import SECRET

pytestmark = pytest.mark.heavy
MANUAL = {sample.file_name: sample.text for sample in samples(ROOT / 'docs/reference/mcp.md')}


@pytest.fixture(params=['stdio', 'http'])
def git_server(request, tmp_path):
    """The manual's policy and client configuration."""
    (policy := tmp_path / 'policy.yaml').write_text(MANUAL['policy.yaml'])
    text = MANUAL['mcp.json'].replace('/path/to/bin', str(Path(sys.executable).parent))
    entry = json.loads(text.replace('/path/to', str(tmp_path)))['mcpServers']['git']
    with ExitStack() as stack:
        if request.param == 'stdio':
            yield over_stdio(entry['command'], *entry['args'])
        else:  # The server has no HTTP of its own, so an unguarded bridge serves it.
            bridge = create_proxy(StdioTransport(entry['args'][-1], [], log_file=sys.__stderr__))
            yield over_stdio(*PROXY, policy, '--url', stack.enter_context(over_http(bridge.http_app())))


def test_git(git_server, tmp_path, generation):
    def git(*arguments):
        return subprocess.run(['git', '-C', tmp_path, *arguments], check=True, capture_output=True, text=True).stdout

    git('init')
    git('config', 'user.name', 'Shop')
    git('config', 'user.email', 'dana@example.com')
    git('commit', '--allow-empty', '-m', 'Begin')
    (tmp_path / '.env').write_text(f'GITHUB_TOKEN={SECRET}\n')
    repository = {'repo_path': str(tmp_path)}

    with connect(git_server, generation) as user:
        names = [tool['name'] for tool in user.do('list_tools')['tools']]
        assert 'git_status' in names and 'git_reset' not in names
        user.call('git_add', files=['.env'], **repository)
        assert user.call('git_reset', **repository)['isError']
        assert '+GITHUB_TOKEN=[redacted:github_token]' in user.text('git_diff_staged', **repository)
        user.call('git_commit', message='Add settings', **repository)
        assert '"message": "Add settings"' in user.questions[0]
        shown = written(user.call('git_show', revision='HEAD', **repository))
    assert '[redacted:email]' in shown and 'dana' not in shown and SECRET not in shown
    assert git('log', '-1', '--format=%s') == 'Add settings\n'


@pytest.mark.parametrize('generation', ['handshake'])
def test_time(tmp_path, generation):
    (policy := tmp_path / 'policy.yaml').write_text('tools: [{guard: {max_calls: {limit: 1}}}]')
    with connect(over_stdio(*PROXY, policy, '--', sys.executable, '-m', 'mcp_server_time'), generation) as user:
        assert json.loads(user.text('get_current_time', timezone='Asia/Seoul'))['timezone'] == 'Asia/Seoul'
        assert 'limit of calls' in user.text('get_current_time', timezone='Asia/Seoul')
