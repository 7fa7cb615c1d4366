import os
import pickle
from pathlib import Path

import pytest

from handrail import InputGuardrail, PolicyError, ToolCallInfo
from handrail_detectors import paths_within


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / 'data'
    (root / 'a' / 'b').mkdir(parents=True)
    (tmp_path / 'data-old').mkdir()
    (root / 'out').symlink_to(tmp_path / 'data-old')
    (root / 'deep').symlink_to(root / 'a' / 'b')
    (root / 'dangling').symlink_to(tmp_path / 'not-yet')
    (root / 'loop').symlink_to('loop')
    monkeypatch.setenv('HOME', str(tmp_path))
    return root


def action(root, path):
    return paths_within(root)(ToolCallInfo('read', {'path': path})).action


@pytest.mark.parametrize(
    'path',
    [
        '',
        '.',
        'new/file.txt',
        'a/../a/b',
        'deep/x',
        '~/data/a',
        '~$draft.docx',
        'a..b',
        '한글',
        b'a',
        Path('a'),
        ['a'],
        [],
    ],
)
def test_inside(root, path):
    assert action(root, path) == 'allow'


@pytest.mark.parametrize(
    'path',
    [
        *['..', '../data-old', 'new/../../x', '/', ' /srv', '~', '~/x', '~/../../data/../x'],
        *['out', 'out/new', 'out/../x', 'dangling', 'deep/../../x', 'loop/../out', 'new/../loop/../out/x'],
        *['a\0b', '\ud800', 'a/' * 5000, 'file:///srv/x', 'https://example.com/a'],
        *[None, 3, {'a': 1}, ['a', '../x'], [['a']]],
    ],
    ids=lambda path: ascii(path)[:30],
)
def test_outside(root, path):
    assert action(root, path) == 'block'


def test_absolute_paths_and_sibling_prefixes(root):
    assert action(root, f'{root}/a') == 'allow'
    assert action(root, f'{root}-old/a') == 'block'
    assert action('/', f'{root}-old/a') == 'allow'


def test_the_root_may_be_a_link_relative_or_at_home(root, monkeypatch):
    assert action(root / 'deep', f'{root}/a/b/c') == 'allow'
    assert action('~/data', str(root)) == 'allow'
    monkeypatch.chdir(root)
    guard = paths_within('a')
    os.chdir(root.parent)
    assert guard(ToolCallInfo('read', {'path': f'{root}/a/b'})).action == 'allow'


def test_every_named_argument_is_required_and_no_path_is_quoted(root):
    guard = pickle.loads(pickle.dumps(paths_within(root, args=['source', 'target'])))
    assert guard(ToolCallInfo('copy', {'source': 'a', 'target': 'b', 'note': '/'})).action == 'allow'
    for args in ({'source': 'a'}, {'source': 'a', 'target': '/private'}):
        message = guard(ToolCallInfo('copy', args)).message
        assert "'target'" in message
        assert 'private' not in message


def test_misuse(root):
    for build in (lambda: paths_within(root, args='path'), lambda: paths_within(root, args=[])):
        with pytest.raises(PolicyError, match='args'):
            build()
    with pytest.raises(PolicyError, match='root'):
        paths_within('')
    with pytest.raises(PolicyError, match='tool_call'):
        InputGuardrail(paths_within(root))
