import pickle
import socket
import subprocess
import sys
import uuid

import anyio
import pytest
import redis

from handrail import GuardrailError, InputGuardrail, Policy, PolicyError, ToolCallInfo
from handrail_detectors import Pseudonymize, RedisStore, StoreError
from tests.redis_server import redis_url, running_redis  # noqa: F401

KEY = bytes(range(32))
EMAIL = 'al@example.com'


@pytest.fixture
def server(redis_url):  # noqa: F811
    with redis.Redis.from_url(redis_url) as client:
        client.flushall()
        client.url = redis_url
        yield client


def replica(server, key=KEY, **options):
    return Pseudonymize(reveal_to=['send'], store=RedisStore(server.url, key=key, **options))


def test_replicas_agree_and_keep_conversations_apart(server):
    stand_in = replica(server).open('c1').mask(EMAIL)
    assert replica(server).open('c1').reveal(stand_in) == EMAIL
    assert replica(server).open('c1').restorer()().feed(stand_in) == EMAIL
    assert replica(server).open('c1').mask(EMAIL) == stand_in
    for stranger in (replica(server).open('c2'), replica(server, key='k' * 32).open('c1')):
        with pytest.raises(LookupError):
            stranger.reveal(stand_in)


def test_a_second_process_reveals_what_the_first_masked(server):
    policy = Policy(replica(server))
    stand_in = anyio.run(lambda: policy.check('input', EMAIL, conversation_id='c1')).value
    code = (
        'import pickle, sys; policy, call = pickle.load(sys.stdin.buffer);'
        'print(policy.check_sync("tool_call", call, conversation_id="c1").value["to"])'
    )
    job = pickle.dumps((policy, ToolCallInfo('send', {'to': stand_in})))
    assert subprocess.check_output([sys.executable, '-c', code], input=job, timeout=60).decode().strip() == EMAIL


def test_redis_sees_no_value_and_no_conversation_id(server):
    conversation = str(uuid.uuid4())
    replica(server).open(conversation).mask(EMAIL)
    [name] = server.keys()
    stored = repr([name, server.hgetall(name)])
    assert conversation not in stored
    assert EMAIL not in stored


def test_a_version_1_record_still_opens(server):
    stand_in = 'standin-email-vozfjuurtfzzxsme@masked.example'
    name = 'handrail:stand-ins:a701f03a5ff7805cc7a8a750941d60fac4b7fbc91d3af873d49f63e19f899e76'
    server.hset(
        name,
        stand_in,
        bytes.fromhex('015fd5671b56449b60bd3f210c7bf7ea48032b0fa55be52ab519536e9324e3c78a71e86cbaa93b1b236062'),
    )
    assert replica(server).open('pinned').reveal(stand_in) == EMAIL
    assert replica(server).open('pinned').mask(EMAIL) == stand_in


@pytest.mark.parametrize(
    ('spoil', 'message'),
    [
        (lambda record, others: b'\x02' + record[1:], 'version'),
        (lambda record, others: record[:-1], 'damaged'),
        (lambda record, others: record[:3], 'damaged'),
        (lambda record, others: others['same conversation'], 'moved'),
        (lambda record, others: others['another conversation'], 'moved'),
    ],
)
def test_a_record_opens_only_where_and_as_it_was_written(server, spoil, message):
    store = replica(server).store
    store.exchange('c2', {'a': 'other'}, ())
    [elsewhere] = server.keys()
    store.exchange('c1', {'a': EMAIL, 'b': 'other'}, ())
    [name] = set(server.keys()) - {elsewhere}
    others = {'same conversation': server.hget(name, 'b'), 'another conversation': server.hget(elsewhere, 'a')}
    server.hset(name, 'a', spoil(server.hget(name, 'a'), others))
    with pytest.raises(StoreError, match=message):
        store.exchange('c1', {}, ['a'])


def test_use_puts_off_expiry_and_erase_takes_one_conversation(server):
    guardrail = replica(server, ttl=1000)
    first = guardrail.open('c1').mask(EMAIL)
    [name] = server.keys()
    assert 900 < server.ttl(name) <= 1000
    server.expire(name, 100)
    guardrail.open('c1').restore(first)
    assert server.ttl(name) > 900

    second = guardrail.open('c2').mask(EMAIL)
    guardrail.store.erase('c1')
    assert guardrail.open('c1').restore(first) == first
    assert guardrail.open('c2').restore(second) == EMAIL
    assert len(server.keys()) == 1


def test_a_check_is_one_request(server, monkeypatch):
    policy = Policy(replica(server))
    policy.check_sync('input', EMAIL, conversation_id='connected')
    requests = []
    send = redis.Connection.send_packed_command
    monkeypatch.setattr(redis.Connection, 'send_packed_command', lambda *a, **k: requests.append(send(*a, **k)))
    policy.check_sync('input', 'Hello', conversation_id='c1')
    assert not requests
    masked = policy.check_sync('input', f'{EMAIL}, bo@example.com, +44 20 7946 0958', conversation_id='c1').value
    policy.check_sync('output', masked, conversation_id='c1')
    assert len(requests) == 2


def test_a_store_that_goes_down_ends_the_run_and_quotes_nothing():
    seen = []
    with running_redis() as url:
        policy = Policy(Pseudonymize(store=RedisStore(url, key=KEY)), InputGuardrail(seen.append, on_error='allow'))
        policy.guardrails[0].open('c1').mask('bo@example.com')
    with pytest.raises(GuardrailError, match=r'Redis.*unavailable') as raised:
        policy.check_sync('input', EMAIL, conversation_id='c1')
    assert not seen
    assert raised.value.__context__ is None
    assert EMAIL not in str(raised.value)


def test_a_server_that_never_answers_times_out():
    with socket.create_server(('127.0.0.1', 0)) as silent:
        store = RedisStore(f'redis://127.0.0.1:{silent.getsockname()[1]}', key=KEY, timeout=0.05)
        with pytest.raises(StoreError, match='Timeout'):
            store.erase('c1')


@pytest.mark.parametrize(
    'options', [{'key': 'short'}, {'key': None}, {'ttl': -1}, {'timeout': 0}, {'url': 'localhost'}, {'url': None}]
)
def test_misuse(options):
    with pytest.raises(PolicyError, match=next(iter(options))):
        RedisStore(**{'url': 'redis://127.0.0.1', 'key': KEY, **options})
