"""A pause survives JSON and another process."""

import json
import secrets
import subprocess
import sys

import pytest

from tests.conformance import replica
from tests.conformance.support import MARKER, REDACTED, stand_in_from
from tests.conformance.variants import once_per_sdk
from tests.provider import Call
from tests.redis_server import running_redis

pytestmark = pytest.mark.heavy


@pytest.fixture
def pause_here_and_resume_there(driver, tools, pytestconfig):
    async def run(store_options, script='repeats'):
        agent = driver.agent(replica.build_policy(store_options), tools=tools.all)
        paused = await driver.run(agent, f'I am {MARKER}.', conversation_id='chat-1')
        job = {'driver': type(driver).__module__, 'api': driver.api, 'mode': driver.mode}
        job |= {'store': store_options, 'state': paused.state, 'script': script}
        command = [sys.executable, '-m', replica.__name__]
        options = {'cwd': pytestconfig.rootpath, 'stdout': subprocess.PIPE, 'text': True, 'timeout': 120}
        return json.loads(subprocess.run(command, input=json.dumps(job), check=True, **options).stdout)

    return run


@once_per_sdk
async def test_an_approved_call_runs_under_the_whole_policy(provider, pause_here_and_resume_there):
    provider.play([Call('send', {'to': 'team', 'body': 'Hi'}, 'call_a')])
    there = await pause_here_and_resume_there(None)
    assert there['calls'] == [['send', {'to': 'team', 'body': 'Hi'}]]
    assert there['output'] == f'Delivered to {REDACTED}.'


@once_per_sdk
async def test_stand_ins_resolve_through_redis(provider, pause_here_and_resume_there):
    provider.play(lambda request: Call('send', {'to': stand_in_from(request), 'body': 'Hi'}, 'call_a'))
    with running_redis() as url:
        there = await pause_here_and_resume_there({'url': url, 'key': secrets.token_urlsafe()})
    assert there['calls'] == [['send', {'to': MARKER, 'body': 'Hi'}]]
    assert there['output'] == f'Delivered to {MARKER}.'
    assert f'Delivered to {stand_in_from(provider.last)}.' in there['sent']
    assert MARKER not in there['sent']


@once_per_sdk
@pytest.mark.parametrize(
    ('retried', 'script', 'error'),
    [(replica.GUESSED_CALL, 'guesses a call', 'ToolBlocked'), ('A guess.', 'guesses an answer', 'OutputBlocked')],
    ids=['call', 'answer'],
)
async def test_a_spent_retry_budget_stays_spent(provider, pause_here_and_resume_there, retried, script, error):
    provider.play([retried, Call('send', {'to': 'team', 'body': 'Hi'}, 'call_a')])
    there = await pause_here_and_resume_there(None, script)
    assert (there['output'], [name for name, _ in there['calls']]) == (None, ['send'])
    assert error in there['error']
