import pickle
import unicodedata

import pytest

from handrail import PolicyError, ToolCallInfo
from handrail_detectors import paths_within

DENY = ['.env*', '!.env.example', 'secrets/', '!secrets/readme', '/config/*.key', '급여/', r'a\,b']


@pytest.fixture
def action(tmp_path):
    root = tmp_path / 'root'
    (root / 'secrets').mkdir(parents=True)
    (root / 'docs').mkdir()
    (root / 'docs' / 'secrets').touch()
    (root / 'innocent').symlink_to('secrets')
    (root / '.env.local').symlink_to('settings')
    (tmp_path / 'alias').symlink_to(root)
    guard = pickle.loads(pickle.dumps(paths_within(tmp_path / 'alias', deny=DENY)))
    return lambda path: guard(ToolCallInfo('read', {'path': path})).action


@pytest.mark.parametrize(
    'path',
    [
        *(
            '.env',
            'app/.env.prod',
            './.env',
            'docs/../.env',
            '.env/',
            ' .env',
            '.ENV',
            '.env.local',
            'config/a.key',
            'a,b',
        ),
        *('secrets', 'secrets/a', 'secrets/readme', 'new/secrets', 'innocent', 'innocent/a', ['docs', '.env']),
        *('급여/1월.csv', unicodedata.normalize('NFD', '급여/1월.csv')),
    ],
)
def test_a_denied_path_is_blocked_however_it_is_reached(action, path):
    assert action(path) == 'block'


@pytest.mark.parametrize('path', ['.', '.env.example', 'docs/secrets', 'app/config/a.key', 'secrets-old/a', 'env'])
def test_other_paths_pass(action, path):
    assert action(path) == 'allow'


def test_an_absolute_path_is_matched_from_the_root(action, tmp_path):
    paths = [tmp_path / root / name for root in ('root', 'alias') for name in ('config/a.key', '.env.local', 'a.key')]
    assert list(map(action, paths)) == ['block', 'block', 'allow'] * 2


@pytest.mark.parametrize(
    'pattern',
    [
        './.env',
        '../a',
        '~/.ssh',
        '/srv/app/.env',
        '# note',
        ' .env',
        '!',
        'a\\',
        'a/, b/',
        '*.{pem,key}',
        'a\\b',
        'a//b',
        'a/# keys',
        'app/a',
        'a\u200b',
    ],
)
def test_a_pattern_that_would_match_nothing_is_refused(pattern):
    with pytest.raises(PolicyError, match='deny'):
        paths_within('/srv/app', deny=[pattern])
