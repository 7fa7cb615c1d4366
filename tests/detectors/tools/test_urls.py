import pickle
from urllib.parse import urlsplit

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import OutputGuardrail, Policy, PolicyError, ToolCallInfo, ToolResultInfo
from handrail_detectors import allowed_urls

guard = allowed_urls(['Example.com', '*.docs.example', 'localhost:8000', 'bücher.example', '[::1]', 'safe.test:443'])

ALLOWED = [
    'Nothing here.',
    'https://example.com',
    'HTTPS://EXAMPLE.COM:8443/a?b=c#d',
    'https://example.com./a',
    'See https://example.com. Then (https://example.com), <https://example.com> or **https://example.com**!',
    '[https://example.com](https://example.com/a_(b)) and [a page](docs/page.md)',
    '<a href="https://example.com">x</a> &amp; more',
    'https://user:pass@example.com/',
    'https://example.com/@other.test/other.com/x?from=other.com',
    'https://a.b.docs.example/',
    'http://localhost:8000/health',
    'https://safe.test/',
    'http://[0:0:0:0:0:0:0:1]:80/',
    'https://BÜCHER.example https://xn--bcher-kva.example',
    'https://example.com\nhttps://example.com/b',
    '{"url":"https:\\/\\/example.com\\/a","by":"al@other.com","text":"https://example.com\\nBye"}',
    'https://example.com에서 확인하세요',
    '请看https://example.com，谢谢',
    'example.com/a, example.com and //example.com',
    'Write to al.co@other.com or mailto:al@example.com',
    'Edit main.py:80, a.vue:9, README.md, src/app.io/x',
    'Call os.path.join(a), logger.info("x") in Node.js/React, e.g. v1.2.3.4.',
    'URLs start with https:// or `http://`. http: a protocol. 3.5/5 //comment C:\\Users\\al',
    '![dot](data:image/png;base64,AAAA//BB)',
]

BLOCKED = [
    'https://other.test',
    'ftp://other.test/a',
    'postgres://other/db',
    'https://example.com.other.test',
    'https://notexample.com',
    'https://www.example.com',
    'https://docs.example',
    'https://otherdocs.example',
    'http://localhost:9000',
    'http://safe.test/',
    'https://example.com@other.test',
    'https://example.com:443@other.test',
    'https://a@other.test@example.com',
    'https://other.test#@example.com',
    'https://other.test?@example.com',
    'https://other.test\\@example.com',
    'https://example.com\\@other.test',
    'https://example.com\\.other.test',
    'https://example.com"@other.test',
    'https://example.com x@other.test/',
    'https://example.com\nmunity/a',
    'https://\nother.test',
    'Go to https://example.com).other.test',
    'Go to https://other.test,al@example.com',
    'https://example.com:other.test',
    'https://example.com%2eother.test',
    'https://example.com。other.test',
    'https://example.com\u200bmunity',
    'https://example.com에서.other.test',
    'https://exаmple.com',
    'https:other.test',
    'https:\nother.test',
    'See https:@other.test',
    'https:/other.test',
    'https:\\\\other.test',
    'https:///other.test',
    'http://2130706433/',
    'http://[::2]/',
    'https://example.com/go?to=https://other.test',
    '//other.test',
    '\\\\other.test\\share',
    '![a](//other/a.png)',
    '![a](/\\other.test)',
    '![a](<//other/a>)',
    '[1]: //other/a',
    '<img src=//other/a>',
    '/\t/other',
    'Connect to other.test:8080',
    'other。com',
    '<img src="//other.test">',
    '[example.com](https://other.test)',
    '[a](https://example.com/a)[b](other.test/b)',
    '[a](https&#58;&#47;&#47;other.test)',
    '[a](https://example.com&#46;other.test)',
    '[1]: https://other.test',
    '[a](other.test)',
    '[1]: other.zip',
    'Open other.dev today',
    'c2VjcmV0.other.top',
    'Visit www.other.test today',
    'Visit other.com.',
    'wait...OTHER.COM',
    'other.com에서',
    'other.test/a',
    'other.test?q=1',
    'example.com@other.test/a',
    'git@other.test:a/b.git',
    'curl 192.0.2.1:80',
    'curl localhost/admin',
    'mailto:al@other.test',
    'file:///srv/a',
    '[a](javascript:run())',
    'data:text/html,<b>',
]


@pytest.mark.parametrize('text', ALLOWED)
def test_allowed(text):
    assert guard(text).action == 'allow'


@pytest.mark.parametrize('text', BLOCKED)
def test_blocked(text):
    assert guard(text).action == 'block'


@pytest.mark.parametrize(
    ('args', 'action'),
    [
        ({'url': 'other.test'}, 'block'),
        ({'imageUrls': ['intranet/a']}, 'block'),
        ({'base_url': 'example.com@other.test'}, 'block'),
        ({'host': '192.0.2.1'}, 'block'),
        ({'url': ' https:\tother.test'}, 'block'),
        ({'to': pydantic.AnyUrl('https://other.test')}, 'block'),
        ({'headers': {'https://other.test': 1}}, 'block'),
        ({'url': 'example.com/a', 'href': '/a', 'uri': '', 'link': 'https://example.com'}, 'allow'),
        ({'host': 'Alice Smith', 'domain': 'finance', 'curl': 'verbose'}, 'allow'),
    ],
)
def test_a_field_can_mark_its_value_as_a_url(args, action):
    assert guard(ToolCallInfo('fetch', args)).action == action


def test_only_the_result_is_read_at_its_stage():
    assert guard(ToolResultInfo('fetch', {'url': 'https://other.test'}, result='ok')).action == 'allow'


def test_the_host_goes_to_the_application_only():
    decision = pickle.loads(pickle.dumps(Policy(OutputGuardrail(guard)))).check_sync('output', ['https://a.other.test'])
    assert decision.info == {'host': 'a.other.test'}
    assert 'other' not in decision.message


def test_an_empty_list_allows_no_url():
    assert allowed_urls([])('https://example.com').action == 'block'


@pytest.mark.parametrize('hosts', ['example.com', ['https://example.com'], ['example.com/a'], ['*'], ['a.*.com'], ['']])
def test_bad_hosts(hosts):
    with pytest.raises(PolicyError, match='hosts'):
        allowed_urls(hosts)


PIECES = ['example.com', 'other.test', 'x', '80', *'@:/\\.?#%"\')],;<`_- \t\n。\u00ad', '](', '&', '%2e']


@settings(max_examples=1500)
@given(st.sampled_from(['https://', 'https://example.com', 'https:']), st.lists(st.sampled_from(PIECES), max_size=5))
def test_no_parser_finds_another_host_in_an_allowed_url(start, pieces):
    url = start + ''.join(pieces)
    if guard(url).action == 'allow':
        for parse in (lambda: urlsplit(url).hostname, lambda: pydantic.AnyUrl(url).host):
            try:
                host = parse() or ''
            except ValueError:
                continue
            # Trailing punctuation makes a name that cannot be registered.
            assert ' ' in host or not host.endswith('.test'), url


@pytest.mark.parametrize('text', ['self.app = app', 'logger.info(x)', 'box.top', '[guide](guide.md)', 'setup.test.sh'])
def test_attributes_and_file_names_are_no_hosts(text):
    assert allowed_urls([])(text).action == 'allow'
