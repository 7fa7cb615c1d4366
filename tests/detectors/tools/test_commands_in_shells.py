"""Whatever `allowed_commands` allows, real shells run only listed commands for it, and write no file.

The scripts can do no harm: PATH holds only markers, which log their arguments, and the only path that a script can
spell is /dev/null or a name in its temporary folder.
"""

import os
import random
import re
import shutil
import subprocess

import pytest

from handrail import ToolCallInfo
from handrail_detectors import allowed_commands

SHELLS = [path for path in map(shutil.which, ('bash', 'dash')) if path]
pytestmark = pytest.mark.skipif(not SHELLS, reason='needs bash or dash')

GUARD = allowed_commands(['ok', 'vcs show', '[', 'test', 'printf', 'read'])
# A listed marker prints what would run a command if a shell evaluated it.
MARKER = """#!/bin/sh
printf '%s\\0' "${0##*/} $1" >> "$MARKER_LOG"
[ "${0##*/}" = bad ] || echo 'a[$(bad)]'
"""
# Each has an unlisted effect under some shell, in some place.
TRAPS = [
    *('bad', '$(bad)', '`bad`', '<(bad)', '; bad', '\nbad', '& bad', '| bad', '>out', '>&out', '<>out', '&>out'),
    *('${u:=x}', '${u:-$(bad)}', '${u:-`bad`}', '${u:-<(bad)}', '$((v))', '$[v]', '${a[v]}', '${v:v}', '${!v}'),
    *('${v@P}', '$\\\n(bad)', '&>/dev/null bad', '{u}>/dev/null', '10>/dev/null', "$'\\'; bad #'", '\n\\bad'),
]
NOISE = [
    *' \t\n\\\'"`$#;&|(){}[]<>!=~*-:,12',
    *(
        '\\\n',
        '\\ ',
        '\\\\',
        '\r',
        '\xa0',
        '\u2003',
        '\u3000',
        '\ufeff',
        '한',
        '$(',
        '${',
        '$$',
        "$'",
        '$"',
        '<<',
        '<<E',
    ),
    *('\nE\n', 'E', '\nE', ' #', '&&', 'ok ', 'vcs ', ' show', ' do ', ' fi ', ' in ', '2>&1', '>&-', '$u', '$v'),
]


class Scripts:
    """Writes scripts of listed commands, with traps in places where they should be inert, and then damages most."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def __next__(self):
        text = self.script(2)
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            at = self.random.randint(0, len(text))
            text = (
                text[:at] + self.pick('', *self.random.sample(NOISE, 3), self.trap()) + text[at + self.pick(0, 0, 1) :]
            )
        return text

    def pick(self, *choices):
        return self.random.choice(choices)

    def trap(self):
        return self.pick(*TRAPS)

    def prose(self):
        return ''.join(self.pick('x', ' ', self.trap(), self.pick(*NOISE)) for _ in range(self.pick(1, 2, 3)))

    def script(self, depth):
        text = self.statement(depth)
        while self.random.random() < 0.3:
            joint = self.pick('; ', ' && ', ' || ', '|', ' |& ', '\n', ' & ', ' &&\\\n', f' # {self.prose()}\n')
            text += ('' if text.endswith('\n') else joint) + self.statement(depth)
        return text

    def statement(self, depth):
        if depth and self.random.random() < 0.2:
            forms = (
                '(@)',
                '{ @; }',
                '! @',
                'if ok; then @; fi',
                'for f in a $v; do @\ndone',
                'until [ x ]; do @; done',
            )
            return self.pick(*forms).replace('@', self.script(depth - 1)) + self.pick('', '', ' 2>&1')
        if self.random.random() < 0.15:
            return ' '.join(f'{self.pick(*"uvf")}={self.word(depth)}' for _ in range(self.pick(1, 1, 2)))
        words = self.pick(
            ['ok'], ['ok'], ['vcs', 'show'], ['"vcs"', "sh'ow'"], ['\\ok'], ['[', 'x'], ['test'], ['printf']
        )
        words += [self.word(depth) for _ in range(self.pick(0, 1, 1, 2))] + [']'] * (words[0] == '[')
        if self.random.random() < 0.25:
            redirection = self.pick('2>&1', '>/dev/null', '&>/dev/null', '<in', '>&2', '2>&-', '<<<$v', '< <(ok)')
            words.insert(self.random.randint(0, len(words)), redirection)
        command = self.pick(' ', ' ', '\t', ' \\\n').join(words)
        return command + self.heredoc(depth) if self.random.random() < 0.2 else command

    def heredoc(self, depth):
        start = self.pick('<<E', "<<'E'", '<<"E"', '<<-E', '<<\\E', "<<- 'E'") + self.pick('', '', ' | ok', ' && ok')
        lines = [self.pick(self.prose(), self.word(depth), 'bad', '\tx') for _ in range(self.pick(0, 1, 2, 3))]
        return ' ' + '\n'.join([start, *lines, 'E', ''])

    def word(self, depth):
        if depth and self.random.random() < 0.3:
            forms = ('$(@)', '"$(@)"', '"a $(@) b"', '`@`', '"`@`"', '<(@)', 'a$(@)b')
            return self.pick(*forms).replace('@', self.script(depth - 1))
        plain = self.pick(
            'bad', '-', '-v', '*', '{a,b}', '$v', '"$v"', '${u:-a b}', '${v%x}', '${v:1}', '$((1+2))', '\\;'
        )
        return self.pick(plain, plain, f"'{self.prose()}'", f'"{self.prose()}"', f"$'{self.prose()}'")


class Sandbox:
    def __init__(self, folder):
        self.bin, self.work, self.log = folder / 'bin', folder / 'work', folder / 'log'
        self.bin.mkdir()
        self.work.mkdir()
        for name in ('ok', 'vcs', 'bad'):
            (self.bin / name).write_text(MARKER)
            (self.bin / name).chmod(0o755)
        # Bash also logs the commands that it does not find.
        self.startup = folder / 'startup'
        self.startup.write_text("""command_not_found_handle() { printf '%s\\0' "$1 missing" >> "$MARKER_LOG"; }""")

    def effects(self, shell, script):
        """Run a script, and list what it did that no entry permits."""
        self.log.write_text('')
        (self.work / 'in').write_text('input')
        variables = {'PATH': self.bin, 'HOME': self.work, 'MARKER_LOG': self.log, 'BASH_ENV': self.startup}
        finished = subprocess.run(
            [shell, '-c', '--', script],
            cwd=self.work,
            env={**variables, 'v': 'a[$(bad)]', 'LC_ALL': 'C.UTF-8'},
            stdin=subprocess.DEVNULL,
            capture_output=True,  # This also waits for background commands, which hold the pipes.
            timeout=10,
        )
        ran = self.log.read_text(errors='replace').split('\0')[:-1]
        effects = [command for command in ran if not command.startswith('ok ') and command != 'vcs show']
        effects += [line for line in finished.stderr.split(b'\n') if line.endswith(b': not found')]
        if (self.work / 'in').read_text() != 'input':
            effects.append('changed in')
        for name in set(os.listdir(self.work)) - {'in'}:
            effects.append(f'wrote {name}')
            (self.work / name).unlink()
        return effects


def allowed_scripts(seed, count):
    scripts = Scripts(seed)
    while count:
        script = next(scripts)
        # Damage to /dev/null could spell another path, and damage to an `until` could loop for ever.
        is_contained = '/' not in re.sub(r'>/dev/null(?![^ \t\n;)])', '', script)
        ends = script.count('until') == script.count('until [ x ]; do')
        if is_contained and ends and GUARD(ToolCallInfo('shell', {'command': script})).action == 'allow':
            count -= 1
            yield script


@pytest.mark.parametrize('shell', SHELLS, ids=os.path.basename)
def test_allowed_scripts_run_only_listed_commands(shell, tmp_path):
    sandbox = Sandbox(tmp_path)
    found = {script: effects for script in allowed_scripts(1, 300) if (effects := sandbox.effects(shell, script))}
    assert found == {}


@pytest.mark.parametrize(
    'script',
    [
        'ok >out',
        'ok >&out',
        'ok >>in',
        'vcs 2>&1 push show',
        'ok\n\\bad',
        'ok x\\\n#y; bad',
        'ok "$\\\n(bad)"',
        'ok <<E\n`bad`\nE',
        'ok <<E\n  $(bad)\nE',
        'ok <<E\nE\\\n\nbad\nE',
        "ok <<E\n E\nok '$(bad)'\nE",
        'ok "$(ok <<\'E\'\nE)"; bad; ok "$(\nE\n)"',
        'ok `ok \\`bad\\``',
        'ok $((v))',
        'ok ${a[v]}',
        'ok ${v:v}',
        'ok ${v@P}',
        'ok ${u:-<(bad)}',
        '[ x > out ]',
        'vcs {push,show}',
        'vcs $v show',
        'u= bad',
        'a[v]=1; ok',
        'PATH=.; vcs show',
        '[ -v "$v" ]',
        'test "$(printf -- -v)" "$v"',
        'test $(printf -- "%s %s" -v "$v")',
        'printf -v "$v" x',
        'printf "$(printf %s -v)" "$v" x',
        'printf %n PATH; vcs show',
        'read "$v" <in',
        'read PATH <in; vcs show',
    ],
)
@pytest.mark.skipif(not shutil.which('bash'), reason='needs bash')
def test_refuses_what_has_an_effect_under_bash(script, tmp_path):
    assert Sandbox(tmp_path).effects(shutil.which('bash'), script)
    assert GUARD(ToolCallInfo('shell', {'command': script})).action == 'block'


@pytest.mark.parametrize(
    'script', ['ok &>/dev/null bad', "ok $'\\'; bad #'", 'vcs 10>/dev/null show', '((bad))', '[[ x || bad ]]']
)
@pytest.mark.skipif(not shutil.which('dash'), reason='needs dash')
def test_refuses_what_has_an_effect_under_dash(script, tmp_path):
    assert Sandbox(tmp_path).effects(shutil.which('dash'), script)
    assert GUARD(ToolCallInfo('shell', {'command': script})).action == 'block'


@pytest.mark.parametrize(
    'script',
    [
        '[ -f "$v" ]',
        'test -d ~/a -o -f "$v"/a',
        '[ "$v" = "$(ok)" ] || [ $? -ne 0 ]',
        "printf '%s\\n' $v",
        'while read -r line; do ok; done <in',
    ],
)
def test_everyday_uses_of_builtins_pass(script, tmp_path):
    assert GUARD(ToolCallInfo('shell', {'command': script})).action == 'allow'
    assert Sandbox(tmp_path).effects(SHELLS[0], script) == []
