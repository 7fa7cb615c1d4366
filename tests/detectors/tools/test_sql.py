"""`read_only_sql` on its own. test_sql_engines.py holds it against real databases."""

import logging
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlglot

from handrail import Policy, PolicyError, ToolCallInfo, ToolGuardrail, load_policy
from handrail_detectors import read_only_sql
from handrail_detectors.tools.sql import parsing, syntax
from handrail_detectors.tools.sql.query_check import MAX_LENGTH

DIALECTS = [None, 'postgres', 'sqlite', 'mysql', 'duckdb']


def verdict(query, dialect=None, **options):
    return read_only_sql(dialect=dialect, **options)(ToolCallInfo('sql', {'query': query}))


def allowed(queries, dialect=None, **options):
    return [query for query in queries if verdict(query, dialect, **options).action == 'allow']


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


READS = [
    *lines("""
    SELECT 1
    select * from orders;
    SELECT DISTINCT o.id, c.name FROM orders AS o LEFT JOIN customers c ON c.id = o.customer WHERE o.total > 1.5e2
    SELECT a, count(*), sum(DISTINCT b) FROM t GROUP BY a HAVING avg(b) > .5 ORDER BY 2 DESC LIMIT 10 OFFSET 5
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9) SELECT * FROM n
    SELECT rank() OVER (PARTITION BY a ORDER BY b ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM t
    SELECT sum(a) OVER w FROM t WINDOW w AS (ORDER BY b)
    SELECT a FROM t UNION SELECT a FROM u INTERSECT SELECT a FROM v EXCEPT SELECT 1
    SELECT CASE WHEN a IS NULL THEN 'it''s' ELSE upper(trim(a)) END, CAST(b AS DECIMAL(10, 2)), -c % 2 FROM t
    SELECT * FROM t WHERE a IN (1, 2) AND b NOT IN (SELECT b FROM u) AND NOT EXISTS (SELECT 1) OR c BETWEEN 1 AND 2
    SELECT * FROM t WHERE a LIKE 'x!_%' ESCAPE '!' AND b = ? AND c = :c AND d = %s AND e = %(e)s AND f = $1 AND g IN :g
    SELECT 'DROP TABLE t; -- /* ', 'C:\\temp' /* delete; it's fine */ FROM t -- and; so's this
    SELECT 이름, count(*) AS 건수 FROM 고객 WHERE 고객.도시 = '서울' GROUP BY 이름
    SELECT open, close, date, year, comment, name, t.update, doc ->> '$.a', lower(doc -> '$.b') FROM t
    SELECT CURRENT_DATE, CURRENT_TIMESTAMP FROM t NATURAL JOIN u CROSS JOIN v JOIN w USING (id)
    EXPLAIN SELECT * FROM t
    EXPLAIN ANALYZE WITH a AS (SELECT 1) SELECT * FROM a
    SELECT * FROM (VALUES (1, 2), (3, 4)) AS v
    SELECT u.email FROM user u
    """),
    '----------\n-- 월별 매출\r\nSELECT 1\r\nORDER /* x */ BY 1; -- done\n',
]
DIALECT_READS = {
    'postgres': r"""
        SELECT DISTINCT ON (a) a::text, b::numeric(9, 2), c::int[], d::timestamp with time zone, 'new'::status FROM t
        SELECT date_trunc('month', now() - INTERVAL '3 days'), extract(epoch FROM a AT TIME ZONE 'UTC'), DATE '2020-1-1'
        SELECT count(*) FILTER (WHERE a), percentile_cont(0.5) WITHIN GROUP (ORDER BY b), string_agg(c, ',' ORDER BY c)
        SELECT doc #>> '{a,b}', doc @> '{}', doc ? 'a', doc ?| ARRAY['a'], tags[1], tags[1:2], a = ANY(tags) FROM t
        SELECT e.key, e.value, g.n FROM t, LATERAL jsonb_each(t.doc) e, generate_series(1, 3) AS g(n)
        SELECT u.tag, u.n FROM t CROSS JOIN unnest(t.tags) WITH ORDINALITY AS u(tag, n)
        SELECT r.a FROM jsonb_to_recordset('[]') AS r(a int, b text)
        SELECT $$it's; fine$$, $q$ $$ $q$, E'a\nb', a ~* '\d+', a ILIKE ANY (ARRAY['a']), pg_catalog.lower(a) FROM t
        SELECT substring(a FROM 1 FOR 2), position('a' IN b), trim(BOTH 'x' FROM a), make_interval(days => 1) FROM t
        SELECT a FROM ONLY t TABLESAMPLE SYSTEM (1) GROUP BY ROLLUP (a) ORDER BY a NULLS LAST FETCH FIRST 3 ROWS ONLY
        SELECT a IS DISTINCT FROM b, to_tsvector(a) @@ to_tsquery('x'), a COLLATE "C" FROM t --no space
        EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) TABLE t
    """,
    'sqlite': r"""
        SELECT strftime('%Y', a), julianday('now'), iif(a, 1, 2), group_concat(a, ';'), total(b) FROM t LIMIT 1, 2
        SELECT [unit price], `a b`, "c d" FROM [Order Details] WHERE a LIKE 'x\_' ESCAPE '\' AND b GLOB 'a*'
        SELECT j.value, json_extract(doc, '$.a') FROM t, json_each(t.doc) j WHERE a = ?1 AND b = @b AND c = $c
        SELECT name FROM pragma_table_info('t') ORDER BY name COLLATE NOCASE
        SELECT * FROM t INDEXED BY i WHERE a IN u AND t MATCH 'x'
        EXPLAIN QUERY PLAN SELECT 1
    """,
    'mysql': r"""
        SELECT `a b`, "text", date_format(a, '%Y'), date_sub(now(), INTERVAL 1 DAY), IF(a, 1, 2) FROM `t` # note
        SELECT group_concat(DISTINCT a ORDER BY a SEPARATOR ', '), timestampdiff(DAY, a, b), a DIV 2, a REGEXP 'x'
        SELECT CAST(a AS UNSIGNED), CONVERT(a, CHAR), CONVERT(a USING utf8mb4), @@version FROM t FORCE INDEX (i)
        SELECT a FROM t WHERE MATCH (a) AGAINST ('x' IN BOOLEAN MODE) GROUP BY a WITH ROLLUP
        SELECT j.a FROM t, JSON_TABLE(t.doc, '$[*]' COLUMNS (a INT PATH '$.a')) AS j
        EXPLAIN FORMAT=JSON SELECT 1
    """,
    'duckdb': """
        FROM t SELECT * EXCLUDE (a) QUALIFY row_number() OVER (ORDER BY b) = 1
        SELECT [1, 2], {'a': 1}, list_transform(l, x -> x + 1), s.a.b, 7 // 2, try_cast(a AS INT) FROM t GROUP BY ALL
        SELECT median(a), quantile_cont(a, 0.9), max(a), $name FROM range(3) r(a)
    """,
    None: """
        SELECT "a b", `c d`, a::int, tags[1], a = ANY(ARRAY['x', 'y']), doc @> '{}', @p FROM `my table`
        SELECT strftime('%Y', a), date_trunc('day', a), date_sub(a, INTERVAL 1 DAY), group_concat(a SEPARATOR ',')
    """,
}

NOT_READS = [
    *lines("""
    INSERT INTO t VALUES (1)
    REPLACE INTO t VALUES (1)
    DROP TABLE t
    PRAGMA user_version = 1
    SHOW TABLES
    CALL f()
    BEGIN
    t
    ;
    SELECT 1; SELECT 2
    SELECT 1;;
    SELECT FROM WHERE
    SELECT 'open
    SELECT 1 /* open
    WITH a AS (DELETE FROM t RETURNING *) SELECT * FROM a
    WITH a AS (SELECT 1) UPDATE t SET b = 1
    WITH a AS (SELECT 1) (WITH b AS (DELETE FROM t RETURNING *) SELECT 1)
    EXPLAIN ANALYZE DELETE FROM t
    EXPLAIN EXPLAIN ANALYZE DELETE FROM t
    SELECT * INTO u FROM t
    SELECT 1 INTO @a
    SELECT * FROM t INTO OUTFILE 'a'
    SELECT * FROM (SELECT * FROM t FOR UPDATE) a
    SELECT * FROM t LOCK IN SHARE MODE
    SELECT * FROM t WITH (UPDLOCK)
    SELECT nextval('s')
    SELECT NEXT VALUE FOR s
    SELECT 1 ORDER BY lower(sleep(1))
    SELECT mine.lower(a)
    SELECT mine.trim(a)
    SELECT mine.date(a)
    SELECT mine.exists(SELECT 1)
    SELECT position(a, b, c, mine())
    SELECT mine.pg_catalog.lower(a)
    SELECT "lower"(a)
    SELECT filter(a)
    SELECT ran\u212a(a)
    SELECT * FROM mine(1)
    SELECT * FROM log('a')
    SELECT * FROM 'a.csv'
    SELECT * FROM ?
    SELECT a OPERATOR(mine.+) b
    SELECT {fn mine(1)}
    SELECT 1 /*! , sleep(1) */
    SELECT 1 /*M! , sleep(1) */
    SELECT /*+ SET_VAR(a = 1) */ 1
    SELECT 1 /* /* */ , mine() -- */
    SELECT 1into u
    ſelect 1
    """),
    '',
    'SELECT 1 -- a\r, mine()',
    'SELECT 1\0',
    "SELECT '\ud800'",
    'SELECT\u00a01',
]
DIALECT_NOT_READS = {
    'postgres': r"""
        SELECT '\', ', mine() -- '
        SELECT U&"\0061" FROM t
        SELECT ('s'::regclass).nextval
        SELECT (1).lo_unlink
        SELECT g.lo_create FROM generate_series(1, 1) g
        SELECT g.lo_create FROM generate_series(1, 1) g("LO_CREATE")
        SELECT unnest.lo_create FROM unnest(ARRAY[1])
        SELECT g.lo_create FROM t, LATERAL unnest(ARRAY[1]) g WHERE EXISTS (SELECT 1 FROM unnest(t.a) g(lo_create))
        SELECT u.pg_create_restore_point FROM user u
        SELECT s.lo_import FROM current_schema s
        SELECT table_to_xml('t', true, true, '')
        SELECT iif(a, 1, 2)
    """,
    'sqlite': """
        SELECT * FROM pragma_optimize
        SELECT 1 IN pragma_optimize
        SELECT load_extension('a')
        SELECT :a::char(');DELETE/**/FROM/**/t;--')
    """,
    'mysql': r"""
        SELECT 1--sleep(1)
        SELECT '\'', sleep(1) -- '
        SELECT "\", sleep(1) -- "
        SELECT @a := 1
        SELECT last_insert_id(1)
        SELECT s.nextval
    """,
    'duckdb': """
        FROM "a.csv"
        FROM a.parquet
        FROM read_csv('a')
        FROM query_table('t')
        SELECT a.nextval()
        FROM (SUMMARIZE t)
    """,
    None: """
        SELECT 1 SHUTDOWN
        SELECT 1 DELETE FROM t
        SELECT 1 LIMIT COMMIT
        SELECT 1 EXEC('a')
        SELECT * FROM t x (TABLOCKX)
        SELECT s.NEXTVAL FROM dual
        SELECT q'[ ' ]', mine() -- '
        SELECT a # b
        SELECT 1 // 2
        SELECT $$ a $$
        SELECT `a;b`
        SELECT a[']; DROP TABLE t; --']
        SELECT 1 IN [t]
        SELECT 1--sleep(1)
        SELECT (1).lo_unlink
        SELECT * FROM pragma_optimize
        SELECT * FROM "a.csv"
    """,
}


@pytest.mark.parametrize('dialect', DIALECTS)
def test_reads_pass(dialect):
    queries = READS + lines(DIALECT_READS[dialect])
    assert [(query, found) for query in queries if (found := verdict(query, dialect)).action != 'allow'] == []


@pytest.mark.parametrize('dialect', DIALECTS)
def test_all_else_is_refused(dialect):
    assert allowed(NOT_READS + lines(DIALECT_NOT_READS[dialect]), dialect) == []


@pytest.mark.parametrize('dialect', DIALECTS)
def test_listed_tables_and_ctes_pass(dialect):
    queries = lines("""
        SELECT secret, secret.a FROM orders secret JOIN sales.items ON true JOIN 고객 ON true
        WITH secret AS (SELECT * FROM orders), b AS (SELECT * FROM secret) SELECT * FROM b UNION SELECT * FROM secret
        WITH a AS (SELECT 1) SELECT (WITH b AS (SELECT * FROM a) SELECT * FROM b, a)
        WITH RECURSIVE a AS (SELECT 1 UNION ALL SELECT * FROM a) SELECT * FROM a
    """)
    assert allowed(queries, dialect, tables=['orders', 'sales.items', '고객']) == queries


@pytest.mark.parametrize('dialect', DIALECTS)
def test_other_tables_are_refused(dialect):
    queries = lines("""
        SELECT * FROM secret orders
        SELECT * FROM other.orders
        SELECT * FROM items
        SELECT * FROM a.sales.items
        SELECT * FROM orders, (orders o JOIN secret ON true)
        SELECT * FROM orders ORDER BY (SELECT 1 FROM secret)
        SELECT 1 IN (TABLE secret)
        SELECT position(1, 2, 3, (SELECT 1 FROM secret))
        EXPLAIN TABLE secret
        SELECT * FROM (WITH secret AS (SELECT 1) SELECT 1) a, secret
        (WITH secret AS (SELECT 1) SELECT 1) UNION SELECT * FROM secret
        WITH secret AS (SELECT 1) SELECT * FROM main.secret
        WITH 'a' AS (SELECT 1) SELECT * FROM 'secret'
        WITH a AS (SELECT 1) (WITH b AS (SELECT * FROM secret) SELECT * FROM a)
        WITH a AS (SELECT 1) (WITH name AS (SELECT * FROM time) SELECT * FROM a)
        SELECT * FROM pragma_table_info('secret')
    """)
    assert allowed(queries, dialect, tables=['orders', 'sales.items']) == []


@pytest.mark.parametrize(
    ('query', 'passes_in'),
    [
        ('SELECT * FROM ORDERS', ['postgres', 'sqlite', 'duckdb']),
        ('SELECT * FROM "orders"', [None, 'postgres', 'sqlite', 'duckdb']),
        ('SELECT * FROM "Orders"', ['sqlite', 'duckdb']),
        ('SELECT * FROM `orders`', [None, 'sqlite', 'mysql']),
        ('SELECT * FROM Stock', ['sqlite', 'mysql', 'duckdb']),
        ('SELECT * FROM "Stock"', [None, 'postgres', 'sqlite', 'duckdb']),
        ('SELECT * FROM "Stoc\u212a"', []),
        ('SELECT 1 FROM DUAL', ['mysql']),
        ('SELECT 1 IN orders', ['sqlite', 'duckdb']),
        ('SELECT 1 IN secret', ['duckdb']),
        ('WITH "Secret" AS (SELECT 1) SELECT * FROM Secret', ['sqlite', 'duckdb']),
        ('WITH secret AS (SELECT * FROM secret) SELECT 1', ['sqlite']),
        ('WITH a AS (SELECT * FROM secret), secret AS (SELECT 1) SELECT * FROM a', ['sqlite']),
        ('WITH RECURSIVE secret AS (SELECT * FROM secret UNION SELECT 1) SELECT 1', ['postgres', 'sqlite']),
    ],
)
def test_names_match_as_the_engine_matches_them(query, passes_in):
    assert [dialect for dialect in DIALECTS if allowed([query], dialect, tables=['orders', '"Stock"'])] == passes_in


@pytest.mark.parametrize(
    ('query', 'advice'),
    [
        ('SELECT zebra(1)', 'list of permitted functions'),
        ('SELECT * FROM zebra', 'only these, written just so: orders'),
        ('zebra 1', 'one SELECT'),
    ],
)
def test_the_word_at_fault_is_in_info_and_not_in_the_message(query, advice):
    found = verdict(query, tables=['orders'])
    assert found.info == {'word': 'zebra'}
    assert advice in found.message
    assert 'zebra' not in found.message


@pytest.mark.parametrize(
    ('query', 'which', 'advice'),
    [
        ('SELECT zebra(1)', (1, 5), 'not on the list'),
        ('SELECT lower(a), CAST(b AS DECIMAL(9, 2)) WHERE a IN (1) AND (pg_sleep(abs(1)))', (3, 8), 'not on the list'),
        ('WITH c(a) AS (SELECT count(*) OVER ()) SELECT * FROM c, zebra(1)', (2, 5), 'not on the list'),
        ('SELECT abs(1), zebra.lower(a)', (2, 5), 'by its name alone'),
        ("SELECT abs(pg_table_size('zebra'))", (2, 13), 'a table that is not permitted'),
    ],
)
def test_a_refused_call_is_found_by_its_position(query, which, advice):
    message = verdict(query, 'postgres', tables=['orders']).message
    assert 'call {} from the left, whose name has length {},'.format(*which) in message
    assert advice in message
    assert 'zebra' not in message


@pytest.mark.parametrize('dialect', DIALECTS)
@pytest.mark.parametrize('query', ['SHOW TABLES', '/* a */ describe zebra', 'DESC zebra', 'PRAGMA table_info(zebra)'])
def test_inspection_statements_get_advice_that_passes(query, dialect):
    sources = re.findall(r"\w+_\w+(?:\.\w+)?(?:\([\w']*\))?", verdict(query, dialect).message)
    advised = [f'SELECT * FROM {source}' for source in sources]
    assert len(advised) >= 3
    assert allowed(advised, dialect) == advised

    message = verdict(query, dialect, tables=['orders']).message
    assert 'SELECT * FROM it with LIMIT 1; use only these, written just so: orders' in message
    assert not any(source in message for source in sources)


@pytest.mark.parametrize('dialect', DIALECTS)
@pytest.mark.parametrize('tables', [None, ['orders']])
def test_trusted_functions_pass_by_their_whole_name(dialect, tables):
    options = {'tables': tables, 'functions': ['score', 'reports.total', '합계', '`Net Total`']}
    quote = '`' if dialect == 'mysql' else '"'
    trusted = lines(f"""
        SELECT score(a), SCORE(a), reports.total(1), 합계(a) OVER (), {quote}Net Total{quote}(1) FROM orders
        SELECT * FROM score(1), reports.total(1) t, {quote}Net Total{quote}(1)
        SELECT t.a FROM orders, LATERAL reports.total(1) AS t(a)
    """)
    others = lines("""
        SELECT total_of(1)
        SELECT other.score(1)
        SELECT reports.score(1)
        SELECT other.reports.total(1)
        SELECT score(sleep(1))
        SELECT * FROM other.score(1)
        SELECT * FROM total(1)
        SELECT * FROM orders, LATERAL other.total(1) t
    """)
    assert allowed(trusted + others, dialect, **options) == trusted


def test_a_trusted_function_opens_no_other_way():
    queries = lines("""
        SELECT t.lo_create FROM reports.total(1) t
        SELECT total.lo_create FROM reports.total(1)
        SELECT t.lo_create FROM orders, LATERAL reports.total(1) t
        SELECT t.lo_create FROM db.reports.total(1) t
        SELECT "Net".lo_create FROM "Net"(1)
        SELECT net(1)
        SELECT reports.total((SELECT a FROM secret))
        SELECT * FROM reports.total((SELECT a FROM secret))
        SELECT * FROM reports.total
    """)
    functions = ['reports.total', 'db.reports.total', '"Net"']
    assert allowed(queries, 'postgres', tables=['orders'], functions=functions) == []


@pytest.mark.parametrize(
    ('dialect', 'query', 'opened_by'),
    [
        ('postgres', "SELECT pg_catalog.current_setting('work_mem')", {'functions': ['current_setting']}),
        ('postgres', "SELECT ('work_mem').current_setting", {'functions': ['current_setting']}),
        ('postgres', 'SELECT u.to_regclass FROM user u', {'functions': ['to_regclass']}),
        ('postgres', 'SELECT col_description(16384, 1)', {'functions': ['col_description']}),
        ('postgres', "SELECT * FROM pg_partition_tree('secret')", {'functions': ['pg_partition_tree']}),
        ('postgres', 'SELECT 16384::regclass', {'tables': ['regclass']}),
        ('postgres', "SELECT 'new'::status", {'tables': ['status']}),
        ('postgres', "SELECT 'new'::sales.status", {'tables': ['sales.status']}),
        (None, "SELECT pg_table_size('secret')", {'functions': ['pg_table_size']}),
        ('sqlite', 'SELECT * FROM pragma_page_count()', {'tables': ['pragma_page_count']}),
        ('sqlite', "SELECT * FROM pragma_table_info('secret')", {'functions': ['pragma_table_info']}),
        ('duckdb', 'SELECT * FROM duckdb_columns()', {'tables': ['duckdb_columns']}),
        ('duckdb', "SELECT current_setting('threads')", {'functions': ['current_setting']}),
    ],
)
def test_a_list_of_tables_closes_the_catalog(dialect, query, opened_by):
    listed = {'tables': ['orders', 'user']}
    assert allowed([query], dialect)
    assert not allowed([query], dialect, **listed)
    assert allowed([query], dialect, **listed | opened_by)


def test_a_policy_file_takes_functions_and_the_advised_quotes(tmp_path):
    def load(table):
        file = tmp_path / 'policy.yaml'
        file.write_text(f'tools:\n- guard:\n  - read_only_sql: {{tables: [{table}], functions: [reports.total]}}')
        return load_policy(file)

    with pytest.raises(PolicyError) as refused:
        load('"Order Details"')
    advised = re.search(r"YAML: ('.*')", str(refused.value))[1]
    call = ToolCallInfo('sql', {'query': 'SELECT reports.total(a) FROM "Order Details"'})
    assert load(advised).check_sync('tool_call', call).action == 'allow'


@pytest.mark.parametrize('otherwise', ['block', 'retry', 'approve'])
@pytest.mark.parametrize('args', [{}, {'query': 'SELECT 1'}, {'sql': None}, {'sql': ['SELECT 1']}, {'sql': 'DROP t'}])
def test_otherwise_decides_under_a_policy(args, otherwise):
    policy = Policy(ToolGuardrail(guard=read_only_sql(arg='sql', otherwise=otherwise)))
    assert policy.check_sync('tool_call', ToolCallInfo('db', args)).action == otherwise
    assert policy.check_sync('tool_call', ToolCallInfo('db', {'sql': 'SELECT 1'})).action == 'allow'


@pytest.mark.parametrize('dialect', DIALECTS)
def test_nothing_is_logged(dialect, caplog):
    with caplog.at_level(logging.DEBUG):
        allowed([*NOT_READS, "SELECT a -> '$[', b[1]", 'WITH a AS (CREATE zebra) SELECT 1'], dialect)
        assert caplog.records == []
        sqlglot.parse_one('SHOW mine')
    assert len(caplog.records) == 1


def test_limits_on_size_and_depth():
    def nested(depth):
        return 'SELECT ' + '(' * depth + '1' + ')' * depth

    assert allowed(['SELECT 1'.ljust(MAX_LENGTH), 'SELECT 1'.ljust(MAX_LENGTH + 1)]) == ['SELECT 1'.ljust(MAX_LENGTH)]
    assert allowed([nested(parsing.MAX_DEPTH), nested(parsing.MAX_DEPTH + 1)]) == [nested(parsing.MAX_DEPTH)]
    assert verdict('SELECT 1' + '+1' * 3000).action == 'allow'
    assert 'too deeply' in verdict('SELECT ' + 'NOT ' * 3000 + 'a').message


@pytest.mark.parametrize(
    'query', ['SELECT 1 FROM t' + ' JOIN t' * 60, 'SELECT ' + 'ARRAY[' * 23 + '1' + ']' * 23 + ' a b']
)
def test_the_parser_stops_guessing(query):
    assert 'simplify it' in verdict(query, 'postgres').message  # Left alone, sqlglot can take exponential time.


def test_listed_nodes_exist():
    assert [name for name in syntax._NODES if not hasattr(sqlglot.exp, name)] == []


def test_pickles_and_runs_in_threads():
    guard = pickle.loads(pickle.dumps(read_only_sql(dialect='postgres', tables=['t'], otherwise='retry')))
    calls = [ToolCallInfo('sql', {'query': f'SELECT a + {n} FROM {"tu"[n % 2]}'}) for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert [found.action for found in pool.map(guard, calls)] == ['allow', 'retry'] * 100
    assert (guard.__name__, guard.stages) == ('read_only_sql', ('tool_call',))


@pytest.mark.parametrize(
    ('options', 'complaint'),
    [
        ({'dialect': 'PostgreSQL'}, "Did you mean 'postgres'"),
        ({'dialect': 'mariadb'}, "Did you mean 'mysql'"),
        ({'dialect': 'tsql'}, 'Leave it out'),
        ({'dialect': 'mssql'}, 'Leave it out'),
        ({'tables': 'orders'}, 'list of strings'),
        ({'tables': []}, 'empty'),
        ({'tables': ['sales.*']}, 'not the name of a table'),
        ({'tables': ['a, b']}, 'one name in each entry'),
        ({'tables': ['a b']}, 'one name in each entry'),
        ({'functions': 'total'}, 'list of strings'),
        ({'functions': ['total()']}, 'not the name of a function'),
        ({'functions': ['reports.*']}, 'not the name of a function'),
        ({'arg': ''}, '`arg`'),
        ({'otherwise': 'allow'}, '`otherwise`'),
    ],
)
def test_bad_options(options, complaint):
    with pytest.raises(PolicyError, match=complaint):
        read_only_sql(**options)


def test_a_missing_extra_is_named():
    program = "import sys; sys.modules['sqlglot'] = None\nfrom handrail_detectors import read_only_sql\nread_only_sql()"
    last_line = subprocess.run([sys.executable, '-c', program], capture_output=True, text=True).stderr.splitlines()[-1]
    assert 'PolicyError' in last_line
    assert '`sql` extra' in last_line
