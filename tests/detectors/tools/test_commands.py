"""The verdicts of `allowed_commands`. Nothing here is run."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail import OutputGuardrail, Policy, PolicyError, ToolCallInfo, ToolGuardrail
from handrail_detectors import allowed_commands
from handrail_detectors.tools.commands import parsing, refusals

GUARD = allowed_commands(
    ['ls', 'cat', 'echo', 'grep', 'python', '[', 'git status', 'git commit', '"my tool" 실행', 'CI=1 A=b make']
)
UNLISTED = 'runs something that is not permitted'


def verdict(command, guard=GUARD, arg='command'):
    return guard(ToolCallInfo('shell', {arg: command}))


@pytest.mark.parametrize(
    'command',
    [
        'git status',
        '  git\tstatus --short\n',
        '"git" st\'at\'us',
        '\\ls',
        "'my tool' 실행 --이름=값",
        'my\\ tool 실행',
        'ls *.{py,md} [a-z]? ~/notes a#b @{u} {1..3} \\; {}',
        'ls 2>&1 | grep -v "^a$\\|b$" >/dev/null && echo yes || echo no >&2; ls &',
        'ls &>/dev/null && ls 2>> "/dev/null" 2>&- <&- |& cat',
        '2>/dev/null git 2>&1 status',
        'cat < notes.txt < ~/a < data/$name',
        'cat <<< "$HOME"',
        'cat <(ls) < <(ls) > >(cat)',
        'echo $HOME "$1 ${a} ${b:-x y} ${#c} ${d%.*} ${e/x/y} ${f::7} ${PIPESTATUS[0]}" $? $$ $((60 * 60))',
        'echo $(ls "$(git status)") "at `ls`"',
        "echo '$(rm x) `rm x`' \"\\$(rm x)\" $'a\\tb' # ; rm x",
        "git commit -m \"$(cat <<'EOF'\n버그 수정 (it's `done`)\n\n$(rm x) > y\nEOF\n)\"",
        "python - <<'EOF'\nprint(1)\nEOF",
        "python 2>&1 <<'EOF' | grep 1\nprint(1)\nEOF\nls",
        'cat <<-EOF\n\tin $HOME: $(ls) \\`x\\`\n\tEOF',
        'ls \\\n  -l \\\n  | cat &&\\\nls',
        '# look\nls\n\n\\ls',
        '(ls; { ls; }) 2>&1 | cat',
        'if [ -f x ] && ! grep -q a x; then ls; elif [ "$a" != b ]; then ls; else ls; fi',
        'for file in *.py $(ls); do cat "$file"; done',
        'while ls; do ls; done < list',
        'dir=src; log_file="$dir/a.log" n=$(ls); cat "$log_file"',
        'for F in a; do ls; done; for log_file in a; do ls; done; for _ in 1 2; do ls; done',
        'CI=1 A="b" make test',
        'echo if done a=b',
        'echo "한\u3000글\xa0"',
    ],
)
def test_allows(command):
    assert verdict(command).action == 'allow'


REFUSED = {
    UNLISTED: [
        *('rm x', 'git', 'git push', 'git statuses', 'git -C x status', '"git status"', '/bin/ls', 'LS', 'time ls'),
        *('ls; rm', 'ls & rm', 'ls | rm', 'ls || rm', 'ls\nrm', '(rm)', '{ rm; }', '! rm', 'ls\n\\rm', 'ls # x\\\nrm'),
        *('ls $(rm)', 'ls "$(rm)"', 'ls `rm`', 'ls <(rm)', 'ls >(rm)', 'cat <<< $(rm)', 'cat < a/$(rm)'),
        *('cat <<E\na $(rm)\nE', "cat <<'E' | rm\nE", 'git 2>&1 push status', 'for a in $(rm); do ls; done'),
        *('if ls; then rm; fi', 'ls\xa0-l', 'git - <<E\nE', 'a=$(rm); ls', '"a"=1; ls'),
        *('make', 'CI=1 A=b ls', '"CI=1" A=b make', 'CI=1 "A=b" make', 'CI=1 A=b; ls'),
    ],
    refusals.EXPANDED_NAME: ['$a', '$a ls', 'l?', 'git $a status', 'git {status,x}', 'git status$a', "$'ls'", '~/ls'],
    refusals.ASSIGNMENT: [
        *('PATH=.; ls', 'PATH=. ls', 'a=1 ls', 'a= ls', 'a=1 IFS=b; ls', 'https_proxy=a; ls', 'npm_config_x=a; ls'),
        *('a=(1)', 'a[b]=1', 'a+=1', 'export a=1', 'unset a', 'ls $(PATH=.)', 'CI=2 A=b make', 'CI=1$a A=b make'),
    ],
    refusals.FUNCTION: ['ls() { cat; }', 'function ls { cat; }'],
    refusals.LOOP: ['for PATH in .; do ls; done', 'for http_proxy in a; do ls; done'],
    refusals.UNSUPPORTED: [
        '[[ -f x ]]',
        '((a))',
        'case a in a) ls;; esac',
        'for ((;;)); do ls; done',
        'select a in b; do ls; done',
    ],
    refusals.EXPANSION: [
        *('ls ${a:=b}', 'ls "${a=b}"', 'ls ${!a}', 'ls ${a@P}', 'ls ${a[b]}', 'ls ${a:b}', 'ls ${a:-`rm`}'),
        *('ls $((a))', 'ls $[a]', 'ls "$((a=1))"'),
    ],
    refusals.WRITES: [
        *('ls > x', 'ls >> x', 'ls >| x', 'ls &> x', 'ls >& x', 'ls 2> x', '> x ls', '(ls) > x', '[ a > x ]'),
        *('ls > $a', 'ls > /dev/null$a', 'ls > /dev/stderr', 'ls >&3', 'ls > >(cat)x', 'ls > /dev/tcp/h/1'),
    ],
    refusals.READS: [
        'cat < /dev/tcp/h/1',
        'cat < /dev/"udp"/h/1',
        'cat < $a',
        'cat < /dev/$a',
        'cat < /dev/t{c..c}p/h/1',
    ],
    refusals.REDIRECTION: ['ls {a}>/dev/null', 'ls 10>/dev/null', 'ls &>/dev/null rm', 'ls 1< x', 'echo $(< x)'],
    refusals.HERE_DOCUMENT: ['cat <<E\n`rm`\nE', 'cat <<E\n  $(rm)\nE', 'cat <<E\nE\\\n\nrm\nE', '[ 1 << 2 ]'],
    refusals.UNCLEAR: [
        'ls >&-x',
        'l\\\ns',
        'ls\\\nof',
        'ls "$\\\n(rm)"',
        'ls `ls \\`rm\\``',
        "ls $'\\'; rm #'",
        'ls $"a"',
    ],
    refusals.CONTROL_CHARACTER: ['ls\r\n', 'ls\x0c-l', 'ls \0', "ls '\x01'", 'ls \ud800'],
    refusals.SYNTAX: [
        'ls; fi',
        'then ls',
        'ls; }',
        'ls "',
        'ls (',
        'ls &&',
        'ls $(ls',
        'ls <> x',
        ')' * 30_000,
        'a=(' * 10_000,
    ],
    refusals.SYNTAX_WITH_HERE_DOCUMENT: ["cat <<'E'; ls\nE"],
    refusals.NO_COMMAND: ['', ' \n', '# ls', 'a=1'],
    refusals.TOO_LONG: ['ls ' + 'a' * refusals.MAX_LENGTH],
    refusals.TOO_DEEP: [
        'ls $(' * 21 + 'ls' + ')' * 21,
        '( ' * 5000 + 'ls' + ' )' * 5000,
        'ls "$(' * 3000 + 'ls' + ')"' * 3000,
    ],
    refusals.TOO_MANY_PIPES: ['ls|' * 1001 + 'ls'],
}


@pytest.mark.parametrize(
    ('command', 'problem'),
    [pytest.param(each, problem, id=ascii(each[:30])) for problem, commands in REFUSED.items() for each in commands],
)
def test_refuses_and_says_why(command, problem):
    result = verdict(command)
    assert result.action == 'block'
    assert problem in result.message


@pytest.mark.parametrize(
    'command',
    [
        'ls $(' * 20 + 'ls' + ')' * 20,
        'ls && ' * 5000 + 'ls',
        'ls|' * 1000 + 'ls',
        'ls ' + '가' * (refusals.MAX_LENGTH - 3),
    ],
    ids=['deep', 'long list', 'long pipeline', 'long word'],
)
def test_allows_up_to_the_limits(command):
    assert verdict(command).action == 'allow'


def test_text_past_ascii_does_not_crash_the_parser():
    assert verdict('ls {\U0010ffff} {1..\U000f0000} \u3000 $한글').action == 'allow'
    assert verdict('a ${b:-' + '한: ]' * 1500 + 'a').action == 'block'


def test_a_parse_that_runs_out_of_reads_is_not_taken_for_the_whole(monkeypatch):
    monkeypatch.setattr(parsing, '_READS_PER_CHUNK', 0)
    assert refusals.SYNTAX in verdict('ls ' + 'a' * 30_000).message


@pytest.mark.parametrize(
    ('command', 'word'), [('ls; git hunter2 x', 'hunter2'), ('ls > hunter2', 'hunter2'), ('hunter2=1 ls', 'hunter2=1')]
)
def test_the_offending_word_is_in_info_and_not_in_the_message(command, word):
    result = verdict(command)
    assert result.info == {'word': word}
    assert 'hunter2' not in result.message


def test_the_message_lists_the_entries_unless_they_are_many():
    assert 'one of: ls, git log)' in verdict('rm', allowed_commands(['ls', 'git log'])).message
    assert 'tool0' not in verdict('rm', allowed_commands([f'tool{n}' for n in range(500)])).message


@pytest.mark.parametrize('otherwise', ['block', 'retry', 'approve'])
@pytest.mark.parametrize('args', [{'cmd': 'rm'}, {'cmd': 'ls "'}, {'command': 'ls'}, {'cmd': None}, {'cmd': b'ls'}])
def test_otherwise(otherwise, args):
    policy = Policy(ToolGuardrail(guard=allowed_commands(['ls'], arg='cmd', otherwise=otherwise)))
    assert policy.check_sync('tool_call', ToolCallInfo('shell', args)).action == otherwise
    assert policy.check_sync('tool_call', ToolCallInfo('shell', {'cmd': 'ls'})).action == 'allow'


@pytest.mark.parametrize(
    ('argv', 'action'),
    [
        (['git', 'commit', '-m', "it's $(done); ok"], 'allow'),
        (('ls',), 'allow'),
        (['bash', '-lc', 'ls | cat'], 'allow'),
        (['bash', '-lc', 'ls; rm'], 'block'),
        (['bash', '-c', 'ls', 'x'], 'block'),
        (['./bash', '-c', 'ls'], 'block'),
        (['git status'], 'block'),
        (['CI=1', 'A=b', 'make'], 'block'),
        (['git', 'push'], 'block'),
        (['ls', 1], 'block'),
        (['ls', 'a' * refusals.MAX_LENGTH], 'block'),
        ([], 'block'),
    ],
)
def test_a_list_is_one_argv(argv, action):
    assert verdict(argv).action == action


def test_a_list_named_commands_holds_scripts():
    guard = allowed_commands(['ls'], arg='commands')
    assert verdict(['ls -l', 'ls | ls'], guard, 'commands').action == 'allow'
    assert verdict(['ls', 'rm x'], guard, 'commands').action == 'block'


@pytest.mark.parametrize(
    'entry',
    [
        '',
        ' ',
        "''",
        'git *',
        'ls; rm',
        'ls > x',
        '$a',
        '"$a"',
        '~/x',
        'a=1',
        'a=1 if',
        'a+=1 ls',
        'ls "',
        'ls\nrm',
        'if',
        'export',
        '# x',
        1,
    ],
)
def test_bad_entries(entry):
    with pytest.raises(PolicyError, match='allowed_commands'):
        allowed_commands(['ls', entry])


@pytest.mark.parametrize('options', [{'commands': 'ls'}, {'commands': []}, {'arg': ''}, {'otherwise': 'allow'}])
def test_bad_options(options):
    with pytest.raises(PolicyError, match=f'`{next(iter(options))}`'):
        allowed_commands(**{'commands': ['ls'], **options})


@pytest.mark.parametrize(
    'setup',
    [
        "import sys; sys.modules['tree_sitter'] = sys.modules['tree_sitter_bash'] = None",
        "import importlib.metadata as metadata; metadata.version = lambda name: '0.26.0'",
    ],
    ids=['missing', 'too old'],
)
def test_a_missing_extra_is_named(setup):
    program = f"{setup}; import handrail_detectors as d; d.allowed_commands(['ls'])"
    finished = subprocess.run([sys.executable, '-c', program], capture_output=True, text=True)
    assert 'PolicyError: allowed_commands needs the `commands` extra' in finished.stderr


def test_it_is_for_tool_calls_only():
    with pytest.raises(PolicyError, match='allowed_commands'):
        Policy(OutputGuardrail(guard=GUARD))


def test_a_pickled_copy_serves_many_threads():
    guard = pickle.loads(pickle.dumps(GUARD))
    with ThreadPoolExecutor(4) as pool:
        actions = pool.map(lambda command: verdict(command, guard).action, ['ls $(cat x)', 'ls $(rm x)'] * 200)
    assert list(actions) == ['allow', 'block'] * 200
