import os
import pickle
import secrets
import socket
import subprocess
import sys
import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor

import anyio
import anyio.to_thread
import pytest
import redis

from handrail import GuardrailError, InputGuardrail, Policy, PolicyError, ToolCallInfo
from handrail_detectors import Pseudonymize, RedisStore, StoreError
from handrail_detectors.stand_ins.store import BATCH_SIZE
from tests.redis_server import HOST, PATIENCE, data_server, free_port, redis_url  # noqa: F401

KEY = bytes(range(32))
EMAIL = 'al@example.com'


@pytest.fixture
def server(redis_url):  # noqa: F811
    with redis.Redis.from_url(redis_url) as client:
        client.flushall()
        client.url = redis_url
        yield client


@pytest.fixture
def own_server():
    with data_server() as server:
        yield server


@pytest.fixture
def silent_url():
    with socket.create_server((HOST, 0), backlog=128) as silent:
        yield f'redis://{HOST}:{silent.getsockname()[1]}'


def store_on(server, key=KEY, timeout=PATIENCE, **options):
    return RedisStore(server.url, key=key, timeout=timeout, **options)


def replica(server, **options):
    return Policy(Pseudonymize(reveal_to=['send'], store=store_on(server, **options)))


def mask(policy, text, conversation_id):
    return policy.check_sync('input', text, conversation_id=conversation_id).value


def send_to(policy, stand_in, conversation_id):
    return policy.check_sync('tool_call', ToolCallInfo('send', {'to': stand_in}), conversation_id=conversation_id)


def entries(count):
    return {f'key-{number}': f'value {number}' for number in range(count)}


def test_replicas_agree_and_keep_conversations_apart(server):
    stand_in = mask(replica(server), EMAIL, 'c1')
    assert send_to(replica(server), stand_in, 'c1').value == {'to': EMAIL}
    assert mask(replica(server), EMAIL, 'c1') == stand_in
    assert send_to(replica(server), stand_in, 'c2').action == 'block'
    assert send_to(replica(server, key='k' * 32), stand_in, 'c1').action == 'block'


@pytest.mark.heavy
def test_a_second_process_reveals_what_the_first_masked(server):
    policy = replica(server)
    stand_in = anyio.run(lambda: policy.check('input', EMAIL, conversation_id='c1')).value
    code = (
        'import pickle, sys; policy, call = pickle.load(sys.stdin.buffer);'
        'print(policy.check_sync("tool_call", call, conversation_id="c1").value["to"])'
    )
    job = pickle.dumps((policy, ToolCallInfo('send', {'to': stand_in})))
    assert subprocess.check_output([sys.executable, '-c', code], input=job, timeout=60).decode().strip() == EMAIL


def test_redis_sees_no_value_and_no_conversation_id(server):
    conversation = str(uuid.uuid4())
    mask(replica(server), EMAIL, conversation)
    [name] = server.keys()
    stored = repr([name, server.hgetall(name)])
    assert conversation not in stored
    assert EMAIL not in stored


def test_a_conversation_that_the_first_release_stored_still_opens(server):
    stored = [
        (
            'standin-email-diywgxarthpxiuko@masked.example',
            EMAIL,
            '01e73de3a5a7fed716b28d2fca7e5e1ae11e7ae8901b383250ac76b53fb4a5756031e2768abef54dae631e',
        ),
        (
            'standin-phone-ltayqtltoooggntm',
            '+44 20 7946 0958',
            '010697b1b0fa9ccf6d78130ee00f14e17ec9e911cacf954f4afeba87bc1c358ad511d242d3ed2c7ab1dc44541c',
        ),
        (
            'standin-other-aaaaaaaaaaaaaaaa',
            '한글 \ud800',
            '016abb2d80b461bbb5b902b2486d23535170ccd779b29b0394f8f867ee02d8e3e5a6166442db25',
        ),
    ]
    name = 'handrail:stand-ins:fe19cef1fe04455eadecc05e7fd80a980b8d77deb294bdce4e18be7f2cb8fd2b'
    server.hset(name, mapping={stand_in: bytes.fromhex(record) for stand_in, _, record in stored})
    assert store_on(server).exchange('대화-1', {}, None) == {stand_in: value for stand_in, value, _ in stored}
    for stand_in, value, _ in stored[:2]:
        assert send_to(replica(server), stand_in, '대화-1').value == {'to': value}
        assert mask(replica(server), value, '대화-1') == stand_in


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
    store = store_on(server)
    store.exchange('c2', {'a': 'other'}, ())
    [elsewhere] = server.keys()
    store.exchange('c1', {'a': EMAIL, 'b': 'other'}, ())
    [name] = set(server.keys()) - {elsewhere}
    others = {'same conversation': server.hget(name, 'b'), 'another conversation': server.hget(elsewhere, 'a')}
    server.hset(name, 'a', spoil(server.hget(name, 'a'), others))
    with pytest.raises(StoreError, match=message):
        store.exchange('c1', {}, ['a'])


def test_every_record_has_a_nonce_of_its_own(server):
    store_on(server).exchange('c1', entries(2500), ())
    [name] = server.keys()
    assert len({record[1:13] for record in server.hvals(name)}) == 2500


def test_use_puts_off_expiry_and_erase_takes_one_conversation(server):
    store = store_on(server, ttl=1000)
    store.exchange('c1', {'a': '1'}, ())
    [name] = server.keys()
    assert 900 < server.ttl(name) <= 1000
    for load in [], ['a'], entries(100), None:
        server.expire(name, 100)
        store.exchange('c1', {}, load)
        assert server.ttl(name) > 900

    store.exchange('c2', {'a': '2'}, ())
    store.erase('c1')
    assert [store.exchange(conversation, {}, ['a']) for conversation in ('c1', 'c2')] == [{}, {'a': '2'}]
    assert len(server.keys()) == 1


def test_a_ttl_beyond_what_redis_takes_still_leaves_an_expiry(server):
    store_on(server, ttl=1e300).exchange('c1', {'a': '1'}, ())
    [name] = server.keys()
    assert server.ttl(name) > 0


@pytest.mark.parametrize('stored', [0, 5, 700, 2500])
@pytest.mark.parametrize('asked', [0, 3, 300, 2000, 6000])
def test_a_look_up_of_any_size_returns_just_what_is_known(server, stored, asked):
    saved = entries(stored) | {'empty': '', '한글': '값'}
    keys = {f'key-{number * 2}' for number in range(asked)} | {'empty', '한글'}
    known = {key: value for key, value in saved.items() if key in keys}
    store = store_on(server)
    assert store.exchange('c1', saved, keys) == store.exchange('c1', {}, keys) == known
    assert store.exchange('c1', {}, None) == saved


@pytest.fixture
def traffic(monkeypatch):
    """The requests sent, each a list of commands, but for those that open or check a connection."""
    requests = []
    pack = redis.Connection.pack_commands

    def record(connection, commands):
        if commands[0][0] != 'CLUSTER':
            requests.append(commands)
        return pack(connection, commands)

    monkeypatch.setattr(redis.Connection, 'pack_commands', record)
    return requests


@pytest.mark.parametrize('asked', [3, 300, 100_000])
def test_an_exchange_in_a_small_conversation_is_one_short_request(server, traffic, asked):
    store_on(server).exchange('c1', entries(5), entries(asked))
    [request] = traffic
    assert sum(map(len, request)) < 40


def test_a_large_conversation_takes_no_large_command_and_is_not_read_for_a_small_look_up(server, traffic):
    store = store_on(server)
    store.exchange('c1', entries(10_000), entries(5000))
    assert max(len(command) for request in traffic for command in request) <= 2 * BATCH_SIZE + 2
    before = server.info()['total_net_output_bytes']
    assert store.exchange('c1', {}, [f'absent-{number}' for number in range(300)]) == {}
    assert server.info()['total_net_output_bytes'] - before < 30_000


def test_a_full_server_serves_what_it_holds_and_names_why_it_saves_nothing_new(own_server):
    store = store_on(own_server)
    store.exchange('c1', entries(200), ())
    own_server.run('CONFIG', 'SET', 'maxmemory-policy', 'noeviction', 'maxmemory', 1)
    [name] = own_server.client.keys()
    own_server.client.expire(name, 100)

    assert store.exchange('c1', {}, ['key-1', 'absent']) == {'key-1': 'value 1'}
    assert own_server.client.ttl(name) > 100
    assert store.exchange('c1', {}, None) == store.exchange('c1', {}, entries(5000)) == entries(200)
    assert store.exchange('c1', entries(2), ['key-9']) == {'key-9': 'value 9'}
    for new in entries(201), {'key-1': 'changed'}:
        with pytest.raises(StoreError, match='maxmemory'):
            store.exchange('c1', new, ())
    store.erase('c1')
    assert own_server.client.dbsize() == 0


@pytest.mark.parametrize(
    ('setting', 'cause'),
    [
        (['ACL', 'SETUSER', 'shop', '-pexpire'], 'may not run a command'),
        (['ACL', 'SETUSER', 'shop', 'resetpass'], 'refuses the login'),
        (['CONFIG', 'SET', 'min-replicas-to-write', 1], 'too few replicas'),
        (['CONFIG', 'SET', 'maxmemory', 1], 'maxmemory'),
    ],
)
def test_a_refused_save_names_the_cause_quotes_nothing_and_leaves_nothing(own_server, setting, cause):
    password = secrets.token_hex()
    own_server.run('ACL', 'SETUSER', 'shop', 'on', f'>{password}', '~*', '+@all')
    own_server.run(*setting)
    store = RedisStore(f'redis://shop:{password}@{HOST}:{own_server.port}', key=KEY, timeout=PATIENCE)
    save = {'standin-email-abc': EMAIL}
    with pytest.raises(StoreError, match=cause) as raised:
        store.exchange('c1', save, ())
    told = ''.join(traceback.format_exception(raised.value))
    assert not any(private in told for private in [password, EMAIL, 'standin-email', 'handrail:stand-ins'])
    assert raised.value.__context__ is None
    assert own_server.client.dbsize() == 0


def test_a_save_that_fails_inside_its_transaction_is_an_error(server):
    store = store_on(server)
    store.exchange('c1', {'a': '1'}, ())
    server.set(*server.keys(), 'not a hash')
    with pytest.raises(StoreError, match='WRONGTYPE'):
        store.exchange('c1', {'a': '1'}, ())


def test_a_store_that_goes_down_ends_the_run_and_quotes_nothing(own_server):
    guardrail = Pseudonymize(store=store_on(own_server, timeout=1))
    policy = Policy(guardrail, InputGuardrail(lambda text: True, on_error='allow'))
    own_server.stop()
    with pytest.raises(GuardrailError, match=r'Redis.*unavailable.*refused or lost') as raised:
        mask(policy, EMAIL, 'c1')
    assert raised.value.__context__ is None
    assert EMAIL not in str(raised.value)


@pytest.mark.anyio
async def test_a_burst_gives_no_error_on_a_few_connections(server):
    store = store_on(server)
    before = server.info()['total_connections_received']
    loaded = {}

    async def exchange(name):
        loaded[name] = await store.exchange_async(name, {'a': name}, ['a'])

    async with anyio.create_task_group() as tasks:
        for number in range(1000):
            tasks.start_soon(exchange, str(number))
    assert loaded == {str(number): {'a': str(number)} for number in range(1000)}
    assert server.info()['total_connections_received'] - before < 100


def test_one_store_serves_many_loops_and_threads(server):
    store = store_on(server)

    def exchange(number):
        arguments = f'c{number}', {'a': str(number)}, ['a']
        backend = [None, 'asyncio', 'trio'][number % 3]
        return anyio.run(store.exchange_async, *arguments, backend=backend) if backend else store.exchange(*arguments)

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(exchange, range(60))) == [{'a': str(number)} for number in range(60)]


@pytest.mark.skipif(not hasattr(os, 'fork'), reason='Needs fork.')
def test_a_forked_process_opens_connections_of_its_own(server):
    code = f"""
import anyio, os
from handrail_detectors import RedisStore
store = RedisStore({server.url!r}, key='k' * 32, timeout={PATIENCE})
store.exchange('c1', {{'a': '1'}}, ())
child = os.fork()
own = {{'a': str(child)}}
for _ in range(100):
    assert anyio.run(store.exchange_async, f'c{{child}}', own, ['a']) == own
assert not child or os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, '-c', code], check=True, timeout=2 * PATIENCE)


def test_a_server_that_never_answers_times_out(silent_url):
    with pytest.raises(StoreError, match='Timeout'):
        RedisStore(silent_url, key=KEY, timeout=0.05).erase('c1')


@pytest.mark.anyio
async def test_the_timeout_covers_waiting_for_a_thread_and_the_loops_pool_is_not_used(silent_url):
    # The one thread never comes back, and nor does any thread of the loop's pool.
    store = RedisStore(f'{silent_url}?max_connections=1&socket_timeout=3600', key=KEY, timeout=0.05)
    threads_before = set(threading.enumerate())
    pool = anyio.to_thread.current_default_thread_limiter()
    pool.total_tokens = 1
    failed = []

    async def exchange():
        with pytest.raises(StoreError, match='Timeout'):
            await store.exchange_async('c1', {'a': '1'}, ())
        failed.append(True)

    async with pool, anyio.create_task_group() as tasks:
        for _ in range(200):
            tasks.start_soon(exchange)
    assert len(failed) == 200
    assert [each.name for each in set(threading.enumerate()) - threads_before].count('Handrail guard') == 1


@pytest.mark.heavy
def test_a_hung_server_does_not_keep_the_process_alive(silent_url):
    code = f"""
from handrail_detectors import RedisStore, StoreError
try:
    RedisStore('{silent_url}?socket_timeout=3600', key='k' * 32, timeout=0.05).erase('c1')
except StoreError:
    print('timed out')
"""
    assert subprocess.check_output([sys.executable, '-c', code], timeout=PATIENCE, text=True).strip() == 'timed out'


def test_tls_works(tmp_path):
    key, certificate, port = tmp_path / 'key', tmp_path / 'certificate', free_port()
    request = f'openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}'.split()
    subprocess.run([*request, '-keyout', key, '-out', certificate], check=True, capture_output=True)
    files = '--tls-cert-file', certificate, '--tls-key-file', key
    with data_server('--tls-port', str(port), '--tls-auth-clients', 'no', *files) as server:
        store = RedisStore(f'rediss://{HOST}:{port}?ssl_ca_certs={certificate}', key=KEY, timeout=PATIENCE)
        assert store.exchange('c1', {'a': '1'}, ['a']) == {'a': '1'}
        assert server.client.dbsize() == 1


def test_a_unix_socket_works(tmp_path_factory):
    path = tmp_path_factory.mktemp('r') / 's'
    with data_server('--unixsocket', str(path)) as server:
        store = RedisStore(f'unix://{path}?db=2', key=KEY, timeout=PATIENCE)
        assert store.exchange('c1', {'a': '1'}, ['a']) == {'a': '1'}
        assert server.info('db2')['keys'] == 1


@pytest.mark.parametrize(
    'options',
    [
        {'key': 'short'},
        {'key': None},
        {'ttl': -1},
        {'timeout': 0},
        {'url': 'localhost'},
        {'url': None},
        {'url': 'redis://127.0.0.1?decode_responses=true'},
        {'url': 'redis://127.0.0.1?misspelt=1'},
        {'url': 'redis://127.0.0.1?max_connections=-1'},
        {'url': 'redis+sentinel://127.0.0.1'},
        {'url': 'redis+sentinel://127.0.0.1,/shop'},
        {'url': 'redis+sentinel://127.0.0.1:port/shop'},
    ],
)
def test_misuse(options):
    with pytest.raises(PolicyError, match=next(iter(options))):
        RedisStore(**{'url': 'redis://127.0.0.1', 'key': KEY, **options})
