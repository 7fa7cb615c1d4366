import copy
import multiprocessing
import pickle
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail import PolicyError, ToolCallInfo, ToolResultInfo
from handrail.protocols import IncrementalGuard, Redactor
from handrail.values import MAX_TEXT, LimitExceeded
from handrail_detectors import Finding, personal_data, redact_personal_data, redact_secrets, secret_data
from handrail_detectors.text import prefilter
from tests.detectors.text.samples import DEFAULTS, KEY, check, redact
from tests.detectors.text.scanning.test_streams import EVERYTHING_PERSONAL, jumble


def test_findings_index_the_string():
    text = '😀 메일 kim@example.com\u00a0078-05-1123'
    assert redact_personal_data.find(text) == [Finding('email', 5, 20), Finding('us_ssn', 21, 32)]


def test_traits():
    assert isinstance(redact_secrets, Redactor) and isinstance(redact_secrets, IncrementalGuard)
    assert redact_secrets.scans and redact_secrets.__name__ == 'redact_secrets'


def test_tool_stages_read_only_the_arguments_or_only_the_result():
    assert redact_secrets(ToolCallInfo('send', {'body': KEY})).replacement == {'body': '[redacted:anthropic_key]'}
    assert redact_secrets(ToolResultInfo('send', {'body': KEY}, result='sent')).action == 'allow'


def test_strings_of_one_value_do_not_run_together():
    assert redact(['4111 1111', '1111 1111', 'kim@', 'example.com']) == [
        '4111 1111',
        '1111 1111',
        'kim@',
        'example.com',
    ]
    assert redact({'kim@example.com': 1}) == {'[redacted:email]': 1}


@pytest.mark.parametrize('detector', DEFAULTS)
def test_a_batch_finds_what_single_scans_do(detector):
    chance = random.Random(0)
    strings = [jumble(chance, 2) for _ in range(200)]
    strings[50:50] = ['', 'word ' * 40_000, f'{"word " * 60_000}{KEY} kim@example.com', 'word ' * 40_000]
    assert detector.find_all(strings) == [detector.find(text) for text in strings]


def test_only_and_placeholder():
    detector = personal_data(only=['email'], placeholder=r'<{name} {x} \1>')
    assert redact('kim@example.com 078-05-1123', detector) == r'<email {x} \1> 078-05-1123'
    assert redact('a kim@example.com b', personal_data(placeholder='')) == 'a  b'


@pytest.mark.parametrize(
    'pattern', [r'(?i)émp-\d+', r'^\w+', r'(?<=id )\w+', r'(\w)\1', r'\d*', re.compile('ÉMP', re.I)]
)
def test_extra_patterns_mean_what_they_mean_in_re(pattern):
    text = 'first ÉMP-١٢ id 4455 e\u200bmp-1'
    found = secret_data(extra={'mine': pattern}).find(text)
    assert [(each.start, each.end) for each in found] == [each.span() for each in re.finditer(pattern, text) if each[0]]


def test_extra_anchors_apply_to_each_string():
    assert redact({'a': ['42', 'x42']}, secret_data(extra={'n': r'^\d+$'})) == {'a': ['[redacted:n]', 'x42']}


def test_overlaps_become_one_placeholder():
    check('«note|ref kim@example.com now» ok', personal_data(extra={'note': r'ref \w+@example\.com now', 'x': 'com n'}))
    check('«email|id 7 kim@example.com»', personal_data(extra={'id': r'id \d kim'}))


def test_placeholders_and_stand_ins_are_never_findings():
    detector = secret_data(extra={'word': '[a-z]{7,}'})
    check('«word|something» [redacted:email] standin-phone-qwhzkrtmbvxcdfgj', detector)


def test_a_placeholder_is_not_read_as_a_setting():
    assert (
        redact('redis://:s3cr3tPw9@cache:6379/0?a=b1', secret_data(placeholder='<{name}>'))
        == 'redis://:<url_password>@cache:6379/0?a=b1'
    )


def test_a_value_that_another_one_hid_is_found():
    check('«email|ann@example.com»-+«email|bo@example.com»')
    check('«iban|NO93-8601-1117-947».«phone|(415) 555-0132»')
    check('«id|EMP123»«id|EMP456»', secret_data(extra={'id': r'\bEMP\d{3}'}))
    check('«credit_card|4111 1111 1111 1111» «us_ssn|078 05 1123»')


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'only': ['emial']}, "Did you mean 'email'"),
        ({'only': ['jwt']}, 'belongs to secret_data'),
        ({'only': 'email'}, 'list of strings'),
        ({'only': []}, 'is empty'),
        ({'extra': {'mine': '('}}, "'mine' is not a regular expression"),
        ({'extra': {'mine': b'x'}}, "'mine' must be"),
        ({'extra': ['x']}, 'must map a name'),
        ({'placeholder': None}, 'placeholder'),
        ({'regions': ['UK']}, "no country 'UK'"),
        ({'regions': 'GB'}, 'list of strings'),
        ({'regions': ['GB'], 'only': ['email']}, "must include 'phone'"),
    ],
)
def test_misuse_is_refused_at_construction(options, message):
    with pytest.raises(PolicyError, match=message):
        personal_data(**options)


def test_limits():
    text = 'a' * (MAX_TEXT + 1)
    assert '64 MiB' in redact_secrets(text).message
    with pytest.raises(LimitExceeded):
        redact_secrets.find(text)
    nested = []
    for _ in range(300):
        nested = [nested]
    assert redact_secrets(nested).action == 'block'


@pytest.mark.heavy
@pytest.mark.parametrize('detector', [redact_secrets, EVERYTHING_PERSONAL])
def test_a_flood_gives_the_same_findings(detector, monkeypatch):
    text = jumble(random.Random(3), 150) * 16
    expected = detector.find(text)
    monkeypatch.setattr(prefilter.Hits, 'most', 0)
    assert detector.find(text) == expected


def test_threads_share_a_detector():
    texts = [f'{"메일 kim@example.com " * 200}{number}' for number in range(64)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(redact, texts)) == [text.replace('kim@example.com', '[redacted:email]') for text in texts]


def test_pickling_and_copying_keep_the_options():
    detector = personal_data(extra={'id': r'#\d+'}, placeholder='<{name}>', regions=['GB'])
    for twin in (detector, pickle.loads(pickle.dumps(detector)), copy.deepcopy(detector)):
        assert redact('#1, 020 7946 0958', twin) == '<id>, <phone>'


@pytest.mark.skipif('fork' not in multiprocessing.get_all_start_methods(), reason='needs fork')
def test_a_forked_process_can_scan():
    expected = redact_secrets.find(KEY)
    with multiprocessing.get_context('fork').Pool(1) as pool:
        assert pool.apply(redact_secrets.find, (KEY,)) == expected


def test_heavy_libraries_load_only_when_needed():
    program = (
        'import sys; from handrail_detectors import redact_personal_data as guard; guard("kim@example.com");'
        'assert not {"phonenumbers", "stdnum", "regex"} & set(sys.modules)'
    )
    subprocess.run([sys.executable, '-c', program], check=True, timeout=60)
