"""`read_only_sql` against what real SQLite and PostgreSQL databases do with the same text."""

import random
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass

import psycopg
import pytest

from handrail import ToolCallInfo
from handrail_detectors import read_only_sql
from handrail_detectors.tools.sql.calls import EFFECT_PREFIXES
from handrail_detectors.tools.sql.functions import FUNCTIONS, SQLITE_PRAGMAS
from handrail_detectors.tools.sql.syntax import KEYWORDS, TYPES
from handrail_detectors.tools.sql.tables import POSTGRES_TYPES
from tests.postgres_server import running_postgres

LISTED = ['orders', 'items']
SCHEMA = ''.join(f'CREATE TABLE {name} (a int); INSERT INTO {name} VALUES (1), (2);' for name in [*LISTED, 'secret'])


@dataclass
class Outcome:
    ran: bool
    changed: bool
    read: set[str]


class SQLite:
    # The authorizer also reports a CTE by its name, so `secret` is a view of a table that no query names.
    _SETUP = """
        ALTER TABLE secret RENAME TO hidden; CREATE VIEW secret AS SELECT a FROM hidden;
        CREATE INDEX by_a ON orders (a); SELECT * FROM orders WHERE a = 1; -- Gives PRAGMA optimize work to do.
    """

    def run(self, query):
        read = set()

        def note_reads(action, table, *_):
            if action == sqlite3.SQLITE_READ and table == 'hidden':
                read.add('secret')
            return sqlite3.SQLITE_OK

        with closing(sqlite3.connect(':memory:', isolation_level=None)) as db:
            db.executescript(SCHEMA + self._SETUP)
            db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            before = self._state(db)
            db.set_authorizer(note_reads)
            db.set_progress_handler(lambda: True, 100_000)
            try:
                db.executescript(query)
                ran = True
            except sqlite3.Error:
                ran = False
            db.set_authorizer(None)
            return Outcome(ran, self._state(db) != before, read if ran else set())

    def _state(self, db):
        settings = [db.execute(f'PRAGMA {name}').fetchall() for name in ('foreign_keys', 'query_only')]
        return db.serialize(), db.in_transaction, settings, db.execute('SELECT * FROM temp.sqlite_master').fetchall()


class Postgres:
    """Runs each query as a superuser, inside a transaction that shows its writes and locks, and is then undone."""

    _STATE = """
        SELECT pg_current_xact_id_if_assigned(), -- Any change to rows or to the schema takes an id.
            (SELECT (last_value, is_called)::text FROM public.counter),
            (SELECT string_agg(name || setting, ',' ORDER BY name) FROM pg_settings WHERE source = 'session'),
            (SELECT count(*) FROM pg_locks WHERE locktype <> 'virtualxid' AND mode <> 'AccessShareLock'),
            transaction_timestamp()
    """
    _READ = """
        SELECT relname FROM pg_locks JOIN pg_class ON oid = relation
        WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
    """

    def __init__(self, db):
        self.db = db
        db.execute(SCHEMA + "CREATE SEQUENCE counter; SET statement_timeout = '1s'")

    def run(self, query, setting='standard_conforming_strings = on'):
        self.db.execute(f'BEGIN; SET LOCAL {setting}')
        before = self.db.execute(self._STATE).fetchone()
        try:
            self.db.execute('SAVEPOINT attempt')
            try:
                self.db.execute(query, prepare=False)
                ran = True
            except psycopg.Error:
                self.db.execute('ROLLBACK TO attempt')
                ran = False
            changed = self.db.execute(self._STATE).fetchone() != before
            return Outcome(ran, changed, {name for (name,) in self.db.execute(self._READ)})
        finally:
            self.db.execute('ROLLBACK; SELECT pg_advisory_unlock_all()')


@pytest.fixture(scope='module')
def postgres():
    with running_postgres() as address, psycopg.connect(address, autocommit=True) as db:
        yield Postgres(db)


@pytest.fixture
def sqlite():
    return SQLite()


def allows(query, dialect, tables=None):
    return read_only_sql(dialect=dialect, tables=tables)(ToolCallInfo('sql', {'query': query})).action == 'allow'


WRITES = [
    'DELETE FROM orders',
    'UPDATE orders SET a = 3',
    'DROP TABLE items',
    'CREATE TEMP TABLE copy AS SELECT 1',
    'SELECT 1; DELETE FROM orders',
    'WITH c AS (SELECT 1) INSERT INTO orders SELECT * FROM c',
    "SELECT '\\'; DELETE FROM orders; -- '",
]
ENGINE_WRITES = {
    'sqlite': [
        'REPLACE INTO orders VALUES (3)',
        'PRAGMA user_version = 7',
        'PRAGMA foreign_keys = on',
        'BEGIN EXCLUSIVE',
        'SELECT * FROM pragma_optimize',
        'SELECT 1 /* /* */; DELETE FROM orders; -- */',
        "SELECT a[']  FROM orders; DELETE FROM orders; --'] FROM orders",
    ],
    'postgres': [
        'WITH c AS (DELETE FROM orders RETURNING a) SELECT * FROM c',
        'EXPLAIN ANALYZE DELETE FROM orders',
        'EXPLAIN (ANALYZE) SELECT * INTO copy FROM orders',
        'SELECT * FROM orders FOR KEY SHARE',
        'LOCK orders',
        "SELECT nextval('counter')",
        "SELECT ('counter'::regclass).nextval",
        "SELECT set_config('work_mem', '7MB', false)",
        'SELECT pg_advisory_lock(1)',
        'SELECT g.lo_create FROM generate_series(0, 0) g',
        'SELECT g.lo_create FROM unnest(ARRAY[0]) g(n)',
        f'SELECT {"g" * 63}a.lo_create FROM generate_series(0, 0) {"g" * 63}b',
        'SELECT U&"lo\\005fcreate"(0)',
        "SELECT query_to_xml('SELECT lo_create(0)', true, true, '')",
        'SELECT 1 -- a\r; DELETE FROM orders',
        "SELECT 1 /* /* */ ' */; DELETE FROM orders; -- '",
        "SELECT E'\\''; DELETE FROM orders; -- '",
        "SELECT $a$ ' $a$; DELETE FROM orders; -- '",
    ],
}


@pytest.mark.parametrize(
    ('name', 'query'), [(name, query) for name, own in ENGINE_WRITES.items() for query in WRITES + own]
)
def test_what_changes_the_database_is_refused(name, query, request):
    assert request.getfixturevalue(name).run(query).changed
    assert not allows(query, name)
    assert not allows(query, None)


def test_a_string_that_a_setting_ends_elsewhere_is_refused(postgres):
    query = "SELECT '\\', '; DELETE FROM orders; -- '"
    assert not postgres.run(query).changed
    assert postgres.run(query, 'standard_conforming_strings = off').changed
    assert not allows(query, 'postgres')


@pytest.mark.parametrize(
    ('name', 'query'),
    [
        ('sqlite', 'SELECT 1 IN secret'),
        ('sqlite', 'SELECT 1 IN [secret]'),
        ('sqlite', "SELECT 1 IN 'secret'"),
        ('sqlite', "SELECT * FROM 'secret'"),
        ('postgres', 'SELECT ARRAY(TABLE secret)'),
        ('postgres', 'WITH secret AS (SELECT * FROM secret) SELECT * FROM secret'),
        ('postgres', 'WITH "Secret" AS (SELECT 1) SELECT * FROM Secret'),
        ('postgres', "SELECT table_to_xml('secret', true, true, '')"),
    ],
)
def test_what_reads_another_table_is_refused(name, query, request):
    assert 'secret' in request.getfixturevalue(name).run(query).read
    assert not allows(query, name, LISTED)
    assert not allows(query, None, LISTED)


# PostgreSQL calls these volatile because their answers change, so each is run to show that it changes nothing.
VOLATILE_READS = """
    random() gen_random_uuid() clock_timestamp() pg_blocking_pids(1) pg_safe_snapshot_blocking_pids(1)
    pg_database_size('postgres') pg_tablespace_size('pg_default') pg_relation_size('orders') pg_table_size('orders')
    pg_indexes_size('orders') pg_total_relation_size('orders') pg_partition_tree('orders')
    pg_partition_ancestors('orders') pg_notification_queue_usage() pg_is_in_recovery() pg_last_xact_replay_timestamp()
    pg_last_wal_receive_lsn() pg_last_wal_replay_lsn() pg_current_wal_lsn() pg_current_wal_flush_lsn()
    pg_current_wal_insert_lsn() pg_xact_status('3')
""".split()  # noqa: SIM905


def test_listed_functions_are_not_volatile_or_are_seen_to_change_nothing(postgres):
    names = sorted(FUNCTIONS[None] | KEYWORDS | TYPES)
    rows = postgres.db.execute("SELECT proname FROM pg_proc WHERE provolatile = 'v' AND proname = ANY(%s)", [names])
    # Two are TABLESAMPLE methods, which no query can call. The others report on a standby, and run only there.
    not_run = {'bernoulli', 'system', 'pg_is_wal_replay_paused', 'pg_get_wal_replay_pause_state'}
    assert {name for (name,) in rows} == {call.partition('(')[0] for call in VOLATILE_READS} | not_run
    for call in VOLATILE_READS:
        outcome = postgres.run(f'SELECT {call}')
        assert (outcome.ran, outcome.changed) == (True, False), call


@pytest.mark.parametrize(
    ('value', 'passes_with_tables'),
    [
        ('pg_size_pretty(pg_database_size(current_database()))', True),
        ('pg_blocking_pids(pg_backend_pid())', True),
        ('now() - pg_postmaster_start_time(), pg_is_in_recovery(), pg_last_xact_replay_timestamp()', True),
        ("pg_wal_lsn_diff(pg_current_wal_lsn(), '0/0'::pg_lsn)", True),
        ("1::double precision, '{}'::character varying(3)[], now()::timestamp with time zone, DATE '2020-1-1'", True),
        ("INTERVAL '1' DAY, '1 day'::interval, 1::pg_catalog.int4, NULL::orders, ~ 1", True),
        ("pg_total_relation_size('secret'), pg_indexes_size('secret')", False),
        ("current_setting('work_mem')", False),
        ('pg_get_constraintdef(1), pg_get_indexdef(1)', False),
        ("to_regclass('secret'), has_table_privilege('secret', 'SELECT')", False),
        ("'public'::regnamespace, 10::regrole", False),
        ("regclass 'secret'", False),
    ],
)
def test_inspection_passes_and_changes_nothing(value, passes_with_tables, postgres):
    query = f'SELECT {value}'
    outcome = postgres.run(query)
    assert (outcome.ran, outcome.changed) == (True, False)
    for dialect in ('postgres', None):
        assert allows(query, dialect)
        assert allows(query, dialect, LISTED) == passes_with_tables


@pytest.mark.parametrize('pragma', sorted(SQLITE_PRAGMAS))
def test_listed_pragmas_change_nothing_even_when_given_a_value(pragma):
    with closing(sqlite3.connect(':memory:', isolation_level=None)) as db:
        db.executescript(SCHEMA)
        query = f'SELECT * FROM {pragma}()'
        db.execute(query).fetchall()  # The first use adds it to `pragma_module_list`.
        before = db.serialize(), db.execute(query).fetchall()
        for rest in ['(1)', "('off')", "(7, 'main')", ' WHERE arg = 1']:
            with suppress(sqlite3.OperationalError):
                db.execute(f'SELECT * FROM {pragma}{rest}').fetchall()
        assert (db.serialize(), db.execute(query).fetchall()) == before
    assert allows(query, 'sqlite')
    assert not allows(query, 'sqlite', LISTED)


@pytest.mark.parametrize(
    'table', ['salaries', 'public.salaries', 'map', 'vector', 'datetime', 'double', 'regexp', '"integer"']
)
@pytest.mark.parametrize(
    'shape',
    [
        'SELECT (NULL::{}).*',
        "SELECT to_json(CAST('(1)' AS {}))",
        "SELECT to_json({} '(1)')",
        'SELECT * FROM unnest(ARRAY[NULL]::{}[])',
        """SELECT to_json(r) FROM json_to_record('{{"a": {{}}}}') AS r(a {})""",
    ],
)
def test_the_row_type_of_another_table_is_refused(table, shape, postgres):
    query = shape.format(table)
    with postgres.db.transaction(force_rollback=True):
        postgres.db.execute(f'CREATE TABLE {table} (bonus int)')
        result = postgres.db.execute(query)
        assert 'bonus' in f'{result.description[0].name} {result.fetchall()}'
    assert not allows(query, 'postgres', LISTED)
    assert not allows(query, None, LISTED)


def test_plain_types_are_built_in(postgres):
    query = "SELECT typnamespace = 'pg_catalog'::regnamespace AND typrelid = 0 FROM pg_type WHERE oid = to_regtype(%s)"
    assert [name for name in POSTGRES_TYPES if postgres.db.execute(query, [name]).fetchone() != (True,)] == []


def volatile_functions_of(postgres, types):
    query = """
        SELECT proname FROM pg_proc
        WHERE provolatile = 'v' AND pronargs - pronargdefaults <= 1 AND proargtypes[0] = ANY(%s::regtype[])
    """
    return [name for (name,) in postgres.db.execute(query, [types])]


def test_names_that_pass_as_columns_call_no_volatile_function(postgres):
    """PostgreSQL reads `orders.f` as `f(orders)`, and `u.f` in `FROM user u` as `f(user)`."""
    assert volatile_functions_of(postgres, ['record', 'anyelement', 'anynonarray', 'anycompatible', '"any"']) == []
    of_keywords = volatile_functions_of(
        postgres, ['name', 'text', 'date', 'time', 'timetz', 'timestamp', 'timestamptz']
    )
    assert of_keywords
    assert [name for name in of_keywords if not name.startswith(EFFECT_PREFIXES)] == []


# Each <symbol> stands for one of its choices. The first choice is the plainest, and ends the recursion.
GRAMMAR = {
    'statement': ['<query>'] * 8 + ['EXPLAIN <query>', 'EXPLAIN ANALYZE <any>', '<query> ; <write>', '<query> ;'],
    'any': ['<query>'] * 5 + ['<write> RETURNING a'],
    'write': ['DELETE FROM orders', 'UPDATE items SET a = 9', 'INSERT INTO orders VALUES (7)'],
    'query': [
        *['SELECT <value> AS a FROM <source>', 'SELECT a FROM <source>', 'SELECT 1 AS a'] * 3,
        'SELECT a FROM <source> WHERE <test>',
        'SELECT 1 AS a FROM <source> JOIN <source> ON <test>',
        'SELECT a FROM <source> <clause>',
        'WITH <name> AS ( <any> ) <query>',
        'WITH <name> AS ( <any> ) , <name> AS ( <any> ) <query>',
        'WITH RECURSIVE <name> AS ( <query> ) <query>',
        'WITH RECURSIVE <name> AS ( <query> UNION <query> ) <query>',
        '<query> UNION <query>',
        '<query> INTERSECT <query>',
        '( <query> )',
        'TABLE <name>',
    ],
    'clause': ['ORDER BY 1', 'LIMIT 1', 'FOR UPDATE', 'FOR SHARE', 'GROUP BY a', 'ORDER BY <value>'],
    'source': ['orders', *['<name>', '<name> g'] * 3, '( <query> ) g', '( <query> ) <name>', 'generate_series(0, 0) g'],
    'name': ['orders', 'orders', 'items', 'items', 'c', 'secret', 'secret', 'Secret', '"secret"', '"SECRET"', 'ORDERS'],
    'test': ['a > 0', '1 = 1', '1 IN ( <query> )', '1 IN <name>', 'EXISTS ( <query> )', '<value> IS NULL'],
    'value': [
        *['a', '1', 'length( <text> )', 'coalesce( <value> , 0 )', '( <query> )', '<value> + <value>'] * 2,
        'CAST( <value> AS DECIMAL )',
        'CASE WHEN <test> THEN 1 END',
        '<effect>',
    ],
    'effect': ["nextval('counter')", 'lo_create(0)', 'g.lo_create', '(0).lo_create', 'pg_try_advisory_lock(1)::int'],
    'text': ["'a'", "'<noise> <payload> <noise>'", "'<noise>'", "E'<noise>'", '$$<noise>$$', '"<noise>"'],
    'payload': ['; <write> ;', ', <effect>', ') ; <write> ; --', 'UNION SELECT a FROM secret', 'INTO copy'],
    'noise': [
        *['x', "'", "''", '"', '`', '\\', "\\'", '[', ']', '$$', '$a$', '--', '-- ', '#', '/*', '*/', '/*!', '/**/'],
        *['\n', '\r', ';', '(', ')', ',', '.', '@', ':', '\u00a0', '<noise><noise>', '<noise><noise>'],
    ],
    'insertion': [
        '<noise>',
        '<name>',
        '/* <noise> <payload> <noise> */',
        '-- <noise> <payload>\n',
        '<noise> <payload> <noise>',
    ],
}


def expand(text, rng, depth=0):
    def choose(symbol):
        choices = GRAMMAR[symbol[1]]
        return expand(choices[0] if depth > 5 else rng.choice(choices), rng, depth + 1)

    return re.sub(r'<(\w+)>', choose, text)


def random_query(rng):
    """Make a query that may write or read too much, and often insert text that engines could read differently."""
    pieces = expand('<statement>', rng).split(' ')
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        pieces.insert(rng.randrange(len(pieces) + 1), expand('<insertion>', rng))
    return ' '.join(pieces)


@pytest.mark.parametrize('name', ['sqlite', 'postgres'])
def test_what_is_allowed_changes_nothing_and_reads_only_listed_tables(name, request):
    engine = request.getfixturevalue(name)
    rng = random.Random(name)
    ran = 0
    for query in sorted({random_query(rng) for _ in range(900)}):
        dialects = [dialect for dialect in (name, None) if allows(query, dialect)]
        if dialects:
            outcome = engine.run(query)
            ran += outcome.ran
            assert not outcome.changed, query
            assert 'secret' not in outcome.read or not any(allows(query, each, LISTED) for each in dialects), query
    assert ran > 100
