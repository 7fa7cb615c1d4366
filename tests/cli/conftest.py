import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from handrail_cli import main

SAMPLES = Path(__file__).parents[2] / 'examples' / 'policy_file'
POLICY = str(SAMPLES / 'policy.yaml')
COMMAND = [sys.executable, '-m', 'handrail_cli']


@pytest.fixture
def handrail(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', sys.path[:])
    return lambda *args, stdin=None: CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def own(write):
    """Writes a policy with one of the application's own guards."""
    return lambda guard, options='', section='input': write(
        'own.yaml', f"{section}: [{{guard: 'tests.files.own_guards:{guard}', {options}}}]"
    )


def complaint(result):
    """The one line of a misuse."""
    assert result.exit_code == 2, result.output
    [line] = result.stderr.splitlines()
    assert line.startswith('handrail: ')
    return line
