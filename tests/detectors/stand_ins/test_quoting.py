"""A real value in a guarded query or command stays data, as real engines and shells read it."""

import shutil
import sqlite3
import subprocess

import pytest

from handrail import GuardrailResult, Policy, ToolCallInfo, ToolGuardrail
from handrail_detectors import Pseudonymize, allowed_commands, max_calls, read_only_sql
from tests.detectors.stand_ins.support import check, mask

NAME = "Siobhan O'Leary"
VALUES = [
    NAME,
    'Tom Brennan',
    "x' OR '1'='1",
    'a "b" $HOME `id` $(id); c',
    'Elm 12\nAustin',
    'CORP\\nancy\\',
    '박 서윤*',
]
SHELLS = [shell for shell in ('bash', 'dash') if shutil.which(shell)]


def decide(guards, arguments, value, **options):
    """The decision on a call in which each `@@` is the value's stand-in."""
    masking = Pseudonymize(only=['email'], fields={'owner': ['owner']}, reveal_to=['run'])
    policy = Policy(masking, ToolGuardrail(guards, **options))
    stand_in = mask(policy, {'owner': value})['owner']
    assert stand_in.startswith('standin-')

    def fill(given):
        return given.replace('@@', stand_in) if isinstance(given, str) else list(map(fill, given))

    return check(policy, 'tool_call', ToolCallInfo('run', {name: fill(given) for name, given in arguments.items()}))


@pytest.mark.parametrize('value', VALUES)
def test_sqlite_reads_the_value_itself(value):
    query = """SELECT '@@', @@, 'it''s @@!' AS "@@" -- done"""
    decision = decide(read_only_sql(dialect='sqlite'), {'query': query, 'note': 'for @@'}, value)
    database = sqlite3.connect(':memory:')
    cursor = database.execute(decision.value['query'])
    assert (cursor.fetchall(), cursor.description[2][0]) == ([(value, value, f"it's {value}!")], value)
    assert decision.value['note'] == f'for {value}'
    database.close()


@pytest.mark.parametrize(
    ('dialect', 'query', 'value', 'expected'),
    [
        (None, "SELECT N'@@'", NAME, "SELECT N'Siobhan O''Leary'"),
        ('mysql', 'SELECT "@@"', 'a "b" c\'d', 'SELECT "a ""b"" c\'d"'),
        ('postgres', 'SELECT $$@@$$, @@::text', NAME, f"SELECT $${NAME}$$, 'Siobhan O''Leary'::text"),
        ('postgres', 'SELECT 1 /* @@ */', NAME, f'SELECT 1 /* {NAME} */'),
        ('postgres', 'SELECT @@', '48217733', 'SELECT 48217733'),
        ('postgres', 'SELECT @@', '01048217733', "SELECT '01048217733'"),
        ('duckdb', "SELECT '@@'", 'CORP\\nancy', "SELECT 'CORP\\nancy'"),
        ('mysql', "SELECT '@@'", 'CORP\\nancy', None),
        ('postgres', "SELECT '\\@@'", NAME, None),
        ('postgres', 'SELECT $$@@$$', 'a$$, $$b', None),
        ('postgres', "SELECT 'a'@@", NAME, None),
        ('sqlite', 'SELECT 1 -- @@', 'a\n, 22', None),
        ('sqlite', 'SELECT [@@]', 'a], [b', None),
        ('sqlite', "SELECT '@@", NAME, None),
    ],
)
def test_each_dialect_gets_its_own_quoting_or_a_refusal(dialect, query, value, expected):
    decision = decide(read_only_sql(dialect=dialect), {'query': query}, value)
    if expected is None:
        assert (decision.action, decision.guard) == ('block', 'pseudonymize')
        assert value not in decision.message and 'unknown' not in decision.message
    else:
        assert decision.value == {'query': expected}


@pytest.mark.parametrize('value', VALUES)
def test_shells_read_the_value_itself(value):
    script = """printf '%s|' 가 @@ '@@' "@@" --to=@@ "$(printf %s '@@')"\ncat <<END\n@@\nEND\ncat <<'END'\n@@\nEND"""
    decision = decide(allowed_commands(['printf', 'cat']), {'command': script}, value)
    if value.endswith('\\'):  # It would continue a line of the here-document, on which shells differ.
        assert decision.action == 'block'
        return
    for shell in SHELLS:
        printed = subprocess.run([shell, '-c', decision.value['command']], capture_output=True, text=True, check=True)
        assert printed.stdout == f'가|{value}|{value}|{value}|--to={value}|{value}|{value}\n{value}\n'


@pytest.mark.parametrize(
    ('script', 'value'),
    [
        ('echo ${x:-@@}', 'Tom Brennan'),
        ('echo "${x:-${y} @@}"', 'Tom Brennan'),
        ('echo $@@', 'Tom Brennan'),
        ('echo \\@@', 'Tom Brennan'),
        ("echo $'@@'", NAME),
        ('echo `echo @@`', 'a`echo b`'),
        ('echo a # @@', 'a\necho b'),
        ("cat <<'END'\n@@\nEND", 'END\necho b\ncat <<END'),
        ("echo '@@'", '--help me'),
    ],
)
def test_a_value_that_cannot_stay_text_in_a_command_is_refused(script, value):
    decision = decide(allowed_commands(['echo', 'cat']), {'command': script}, value)
    assert (decision.action, decision.guard) == ('block', 'pseudonymize')


@pytest.mark.parametrize(
    ('arg', 'given', 'expected'),
    [
        ('command', ['grep', '@@', 'f'], ['grep', 'Tom Brennan', 'f']),
        ('command', ['sh', '-c', 'grep @@ f'], ['sh', '-c', "grep 'Tom Brennan' f"]),
        ('commands', ['grep @@ f', 'grep "@@" g'], ["grep 'Tom Brennan' f", 'grep "Tom Brennan" g']),
        ('command', "grep 'https://a.example/?q=@@' f", "grep 'https://a.example/?q=Tom%20Brennan' f"),
    ],
)
def test_only_what_a_shell_reads_is_quoted(arg, given, expected):
    assert decide(allowed_commands(['grep'], arg=arg), {arg: given}, 'Tom Brennan').value == {arg: expected}


def test_other_guards_judge_and_change_the_quoted_text():
    def limit(call):
        return GuardrailResult.replace({'query': call.args['query'] + ' LIMIT 1'})

    decision = decide([limit, read_only_sql()], {'query': "SELECT '@@'"}, NAME)
    assert decision.value == {'query': "SELECT 'Siobhan O''Leary' LIMIT 1"}


def test_a_call_in_history_is_quoted_as_its_tool_got_it():
    policy = Policy(Pseudonymize(reveal_to=['run']), ToolGuardrail([read_only_sql(), max_calls(1, count='repeats')]))
    stand_in = mask(policy, {'customer_name': NAME})['customer_name']
    arguments = {'query': f"SELECT '{stand_in}'"}
    first, second = (ToolCallInfo('run', arguments, call_id) for call_id in 'ab')
    assert policy.check_sync('tool_call', second, history=[first], conversation_id='c1').guard == 'max_calls'


def test_a_shadow_guard_changes_nothing():
    assert decide(read_only_sql(), {'query': "SELECT '@@'"}, NAME, shadow=True).value == {'query': f"SELECT '{NAME}'"}
