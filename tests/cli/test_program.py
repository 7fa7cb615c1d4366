"""The command as a process: start-up, exit codes, pipes, signals and terminals."""

import json
import os
import pty
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

from handrail.files import policy_schema
from handrail.stages import VALID_ACTIONS
from handrail_cli.commands import STAGES, main
from handrail_detectors.text.rules import CATALOGUE
from tests.cli.conftest import COMMAND, POLICY, SAMPLES, complaint

pytestmark = pytest.mark.heavy


def imported_by(*args):
    command = [sys.executable, '-X', 'importtime', *COMMAND[1:], *args]
    lines = subprocess.run(command, input='', capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition('|')[2].strip().partition('.')[0] for line in lines}


def test_help_imports_only_click():
    modules = imported_by('--help')
    assert 'click' in modules
    assert not modules & {'handrail', 'handrail_detectors', 'pydantic', 'asyncio'}


def test_no_command_imports_an_sdk():
    assert not imported_by('eval', POLICY, str(SAMPLES / 'cases.jsonl')) & {'agents', 'openai', 'pydantic_ai'}


def test_the_stages_are_those_of_the_core():
    assert tuple(VALID_ACTIONS) == STAGES


@pytest.mark.parametrize(
    ('args', 'expected'),
    [
        (['redcat'], 'No such command'),
        (['redact', '--finding'], '--findings'),
        (['redact', 'absent.log'], 'absent.log'),
        (['redact', '.'], 'is a directory'),
        (['redact', 'a\x1b[2J\nb'], 'a\\x1b[2J'),
        (['check', POLICY], '--stage'),
        (['check', POLICY, '--stage', 'prompt'], 'tool_call'),
        (['eval', POLICY, POLICY, '--concurrency', '0'], '--concurrency'),
    ],
)
def test_misuse_is_one_line(handrail, args, expected):
    assert expected in complaint(handrail(*args))


def test_no_arguments_shows_the_help(handrail):
    result = handrail()
    assert result.exit_code == 2
    assert 'Commands:' in result.stderr


def test_rules(handrail):
    rows = [line.split() for line in handrail('rules').stdout.splitlines()]
    assert ['github_token', 'secret', 'on'] in rows
    assert ['ip_address', 'personal', 'off'] in rows
    assert len(rows) - 1 == len(json.loads(handrail('rules', '--json').stdout)) == len(CATALOGUE)


def test_schema(handrail):
    assert json.loads(handrail('schema').stdout) == policy_schema()


@pytest.mark.parametrize('command', ['rules', 'redact'])
def test_a_closed_pipe_ends_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, command], input=b'some text\n', stdout=writer, stderr=PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b'')


@pytest.mark.skipif(not os.path.exists('/dev/full'), reason='needs a device that is always full')
def test_a_full_disk_is_not_taken_for_findings():
    with open('/dev/full', 'wb') as full:
        done = subprocess.run([*COMMAND, 'redact'], input=b'some text\n', stdout=full, stderr=PIPE)
    assert (done.returncode, done.stderr) == (2, b'handrail: input or output: No space left on device.\n')


def start(*args, **options):
    # A shell ignores SIGINT in its background jobs, and children would inherit that.
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    return subprocess.Popen([*COMMAND, *args], stdin=PIPE, stdout=PIPE, stderr=PIPE, preexec_fn=restore, **options)


def test_redact_follows_a_live_pipe_and_ctrl_c_releases_nothing():
    with start('redact') as process:
        process.stdin.write(b'mail jo@example.com today.\nNext, half of one: kim@exam')
        process.stdin.flush()
        assert process.stdout.readline() == b'mail [redacted:email] today.\n'
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        assert b'kim' not in process.stdout.read()
        assert process.stderr.read().strip() == b''


def test_ctrl_c_stops_an_evaluation_of_guards_from_the_working_folder(tmp_path):
    (tmp_path / 'mine.py').write_text(
        'import time\ndef slow(text):\n print(1, flush=True); time.sleep(99); return True'
    )
    (tmp_path / 'policy.yaml').write_text('input: [{guard: "mine:slow"}]')
    (tmp_path / 'cases.csv').write_text('stage,value,expect\n' + 'input,a,allow\n' * 100)
    with start('eval', 'policy.yaml', 'cases.csv', cwd=tmp_path, env=os.environ | {'PYTHONSAFEPATH': '1'}) as process:
        assert process.stderr.readline() == b'1\n'
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        assert b'Traceback' not in process.stderr.read()


def on_a_terminal(*args, stdin=b'', stream='stdout'):
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, *args], input=stdin, **{'stdout': PIPE, stream: terminal})
    shown = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    return shown


def test_redact_sends_no_escape_to_a_terminal():
    assert on_a_terminal('redact', stdin='한글\x1b]0;title\a\r\n'.encode()) == '한글\\x1b]0;title\\x07\r\n'.encode()


def test_eval_shows_progress_on_a_terminal():
    assert b'12/12' in on_a_terminal('eval', POLICY, str(SAMPLES / 'cases.jsonl'), stream='stderr')


def test_a_terminal_that_lacks_a_character_gets_its_escape():
    command, env = [*COMMAND, 'check', POLICY, '--stage', 'input'], os.environ | {'PYTHONIOENCODING': 'cp1252'}
    done = subprocess.run(command, input='한 jo@example.com'.encode(), capture_output=True, env=env)
    assert b'\\ud55c [redacted:email]' in done.stdout


def test_redact_refuses_to_read_its_own_output(tmp_path):
    (log := tmp_path / 'log').write_text('text\n')
    with log.open('ab') as output:
        done = subprocess.run([*COMMAND, 'redact', log], stdout=output, stderr=PIPE, timeout=20)
    assert (done.returncode, log.read_text()) == (2, 'text\n')


def test_an_unforeseen_failure_is_not_taken_for_findings(handrail, monkeypatch):
    def fail(name, encoding, needs_words):
        raise RuntimeError('private words')

    monkeypatch.setattr('handrail_cli.redact.read_chunks', fail)
    line = complaint(handrail('redact'))
    assert 'RuntimeError' in line
    assert 'private' not in line


@pytest.mark.parametrize('command', main.commands)
def test_each_command_has_help(handrail, command):
    result = handrail(command, '--help')
    assert (result.exit_code, result.stdout.split()[:3]) == (0, ['Usage:', 'handrail', command])
