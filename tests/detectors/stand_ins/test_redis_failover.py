"""RedisStore in a cluster, behind Sentinel, and when its server is replaced."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from redis.crc import key_slot

from handrail_detectors import RedisStore, StoreError
from handrail_detectors.stand_ins.redis_client.server import TRUSTED_FOR
from tests.redis_server import HOST, PATIENCE, Forwarder, data_server, running_cluster, sentinel_for, wait_until

pytestmark = pytest.mark.heavy
KEY = bytes(range(32))
CONVERSATIONS = [f'c{number}' for number in range(20)]
SHORT_TIMEOUT = 4
"""For tests that wait out a part of the timeout."""


def store_at(url, timeout=PATIENCE):
    return RedisStore(url, key=KEY, timeout=timeout)


def save_in_all(store, key):
    for conversation in CONVERSATIONS:
        store.exchange(conversation, {key: conversation}, ())


def assert_all_hold(store, *keys):
    for conversation in CONVERSATIONS:
        assert store.exchange(conversation, {}, keys) == dict.fromkeys(keys, conversation)


def records_on(server):
    return sum(map(server.client.hlen, server.client.keys()))


def errors_of(server, code):
    return server.client.info('errorstats').get(f'errorstat_{code}', {'count': 0})['count']


@pytest.fixture(scope='module')
def two_nodes():
    with running_cluster(2) as nodes:
        yield nodes


@pytest.fixture
def cluster(two_nodes):
    for node in two_nodes:
        node.client.flushall()
        node.client.config_resetstat()
    return two_nodes


@pytest.fixture
def pair():
    with data_server() as primary, data_server() as replica:
        replica.follow(primary)
        yield primary, replica


def test_any_node_of_a_cluster_leads_straight_to_every_conversation(cluster):
    first, second = (store_at(node.url) for node in cluster)
    save_in_all(first, 'a')
    assert_all_hold(second, 'a')
    assert all(node.client.dbsize() > 0 for node in cluster)
    assert [errors_of(node, 'MOVED') for node in cluster] == [0, 0]
    for conversation in CONVERSATIONS:
        second.erase(conversation)
    assert [node.client.dbsize() for node in cluster] == [0, 0]


def test_a_cluster_works_for_a_user_who_may_not_ask_about_it(cluster):
    password = secrets.token_hex()
    commands = ['+multi', '+exec', '+hset', '+hmget', '+hlen', '+hscan', '+pexpire', '+unlink', '+ping', '+asking']
    for node in cluster:
        node.run('ACL', 'SETUSER', 'shop', 'on', f'>{password}', '~handrail:stand-ins:*', *commands)
    store = store_at(f'redis://shop:{password}@{HOST}:{cluster[0].port}')
    save_in_all(store, 'a')
    assert_all_hold(store, 'a')
    assert store.exchange('c0', {}, None) == {'a': 'c0'}


def test_a_conversation_is_followed_at_each_step_of_its_move(cluster):
    store = store_at(cluster[0].url)
    saved = {}

    def assert_whole_after_saving(count):
        new = {f'key-{len(saved) + number}': 'value' for number in range(count)}
        saved.update(new)
        assert store.exchange('moving', new, saved) == store.exchange('moving', {}, None) == saved

    assert_whole_after_saving(1)
    target, source = sorted(cluster, key=lambda node: node.client.dbsize())
    [name] = source.client.keys()
    slot = key_slot(name)
    target.run('CLUSTER', 'SETSLOT', slot, 'IMPORTING', source.id)
    source.run('CLUSTER', 'SETSLOT', slot, 'MIGRATING', target.id)
    assert_whole_after_saving(1)
    source.run('MIGRATE', HOST, target.port, name, 0, PATIENCE * 1000)
    assert_whole_after_saving(1)
    assert_whole_after_saving(2500)
    assert errors_of(source, 'ASK') > 0
    for node in target, source:
        node.run('CLUSTER', 'SETSLOT', slot, 'NODE', target.id)
    assert_whole_after_saving(1)
    assert target.client.ttl(name) > 0


@pytest.mark.anyio
async def test_a_frozen_node_does_not_hold_up_the_conversations_on_another(cluster):
    healthy, frozen = cluster
    store = store_at(f'{healthy.url}?max_connections=2')
    nodes = {}
    for conversation in CONVERSATIONS:
        before = healthy.client.dbsize()
        store.exchange(conversation, {'a': conversation}, ())
        nodes[healthy if healthy.client.dbsize() > before else frozen] = conversation
    ended = []

    async def look_up_on_the_frozen_node():
        ended.append(await store.exchange_async(nodes[frozen], {}, ['a']))

    async with anyio.create_task_group() as tasks:
        frozen.freeze()
        try:
            for _ in range(10):
                tasks.start_soon(look_up_on_the_frozen_node)
            await anyio.wait_all_tasks_blocked()
            assert await store.exchange_async(nodes[healthy], {}, ['a']) == {'a': nodes[healthy]}
            assert not ended
        finally:
            frozen.thaw()
    assert ended == [{'a': nodes[frozen]}] * 10


@pytest.mark.parametrize('fail', ['stop', 'freeze'])
def test_a_cluster_failover_of_the_node_in_the_url_fails_no_exchange(fail):
    with running_cluster(2, spares=1) as (primary, other, replica):
        replica.run('CLUSTER', 'REPLICATE', primary.id)
        store = store_at(primary.url, SHORT_TIMEOUT)
        save_in_all(store, 'a')
        replica.catch_up_with(primary)
        getattr(primary, fail)()
        replica.run('CLUSTER', 'FAILOVER', 'TAKEOVER')
        wait_until(lambda: other.run('CLUSTER', 'SLOTS')[0][2][1] == replica.port)
        if fail == 'freeze':
            time.sleep(TRUSTED_FOR)  # No real failover is quicker.
        save_in_all(store, 'b')
        assert_all_hold(store, 'a', 'b')


def test_a_cluster_of_one_is_reached_through_a_forwarded_port():
    with running_cluster(1) as [node], data_server() as unrelated, Forwarder(node) as forwarder:
        node.client.config_set('cluster-announce-port', unrelated.port)
        save_in_all(store_at(forwarder.url), 'a')
        assert (records_on(node), records_on(unrelated)) == (len(CONVERSATIONS), 0)


def fail_over(sentinel, replica):
    wait_until(lambda: sentinel.run('SENTINEL', 'FAILOVER', 'shop'))
    wait_until(lambda: int(sentinel.run('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'shop')[1]) == replica.port)


@pytest.mark.parametrize('old_primary', ['stopped', 'frozen', 'still taking writes'])
def test_a_sentinel_failover_fails_no_exchange(pair, old_primary):
    primary, replica = pair
    with sentinel_for(primary, 'shop') as sentinel:
        store = store_at(f'redis+sentinel://{HOST}:{sentinel.port}/shop', SHORT_TIMEOUT)
        save_in_all(store, 'a')
        replica.catch_up_with(primary)
        fail_over(sentinel, replica)
        if old_primary == 'stopped':
            primary.stop()
        else:
            if old_primary == 'frozen':
                primary.freeze()
            time.sleep(TRUSTED_FOR)
        save_in_all(store, 'b')
        assert_all_hold(store, 'a', 'b')
        assert records_on(replica) == 2 * len(CONVERSATIONS)


def test_sentinels_that_are_down_or_know_nothing_are_passed_over_and_none_is_needed_to_go_on():
    password, sentinel_password = secrets.token_hex(), secrets.token_hex()
    with (
        data_server(password=password) as primary,
        sentinel_for(primary, 'shop') as stopped,
        sentinel_for(primary, 'shop') as frozen,
        sentinel_for(primary, 'another', password=sentinel_password) as ignorant,
        sentinel_for(primary, 'shop', password=sentinel_password, primary_password=password) as working,
    ):
        stopped.stop()
        frozen.freeze()
        hosts = ','.join(f'{HOST}:{each.port}' for each in (stopped, frozen, ignorant, working))
        url = f'redis+sentinel://:{password}@{hosts}/shop/3?sentinel_password={sentinel_password}'
        store = store_at(url, SHORT_TIMEOUT)
        save_in_all(store, 'a')
        assert primary.info('db3')['keys'] == len(CONVERSATIONS)
        for sentinel in frozen, ignorant, working:
            sentinel.stop()
        time.sleep(TRUSTED_FOR)
        assert_all_hold(store, 'a')


def test_a_sentinel_that_names_a_replica_gives_way_to_the_next(pair):
    primary, replica = pair
    with sentinel_for(replica, 'shop') as out_of_date, sentinel_for(primary, 'shop') as right:
        save_in_all(store_at(f'redis+sentinel://{HOST}:{out_of_date.port},{HOST}:{right.port}/shop'), 'a')
        assert records_on(primary) == len(CONVERSATIONS)


def test_an_unknown_service_is_named_as_the_cause(pair):
    with sentinel_for(pair[0], 'shop') as sentinel, pytest.raises(StoreError, match='no Sentinel'):
        store_at(f'redis+sentinel://{HOST}:{sentinel.port}/misspelt', timeout=1).erase('c1')


@pytest.mark.parametrize('old_primary', ['demoted', 'frozen'])
def test_an_address_that_leads_to_a_new_primary_fails_no_exchange(pair, old_primary):
    primary, replica = pair
    with Forwarder(primary) as address, ThreadPoolExecutor(8) as threads:
        store = store_at(address.url, SHORT_TIMEOUT)
        list(threads.map(save_in_all, [store] * 8, ['a'] * 8))  # So that there are many old connections.
        replica.catch_up_with(primary)
        replica.run('REPLICAOF', 'NO', 'ONE')
        address.target = replica
        if old_primary == 'demoted':
            primary.follow(replica)
        else:
            primary.freeze()
            time.sleep(TRUSTED_FOR)
        assert_all_hold(store, 'a')
        save_in_all(store, 'b')
        assert records_on(replica) == 2 * len(CONVERSATIONS)


def test_an_exchange_waits_for_a_replica_to_be_promoted(pair):
    _, replica = pair
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(store_at(replica.url).exchange, 'c1', {'a': '1'}, ['a'])
        wait_until(lambda: errors_of(replica, 'READONLY') > 0)
        replica.run('REPLICAOF', 'NO', 'ONE')
        assert waiting.result() == {'a': '1'}


def test_nothing_is_read_from_a_replica_which_may_be_out_of_date(pair):
    with pytest.raises(StoreError, match='read-only replica'):
        store_at(pair[1].url, timeout=1).exchange('c1', {}, ['a'])


def test_an_exchange_waits_for_a_restart():
    with data_server() as server, ThreadPoolExecutor(1) as thread:
        store = store_at(server.url)
        save_in_all(store, 'a')
        server.client.save()
        server.stop()
        waiting = thread.submit(assert_all_hold, store, 'a')
        server.start()
        waiting.result()
