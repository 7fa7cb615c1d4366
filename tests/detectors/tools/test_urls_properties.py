"""Whatever `allowed_urls` allows leads only to listed hosts, by parsers that the guard does not use to find links.

URLs are parsed here and never opened.
"""

import random
import re
import shlex
from urllib.parse import urlsplit

import html5lib
import httpx2
import tinycss2
from ada_url import URL
from markdown_it import MarkdownIt

from handrail import ToolCallInfo
from handrail_detectors import allowed_urls

BASE = 'https://page.example/a/b'
guard = allowed_urls(['example.com', '*.docs.example'])

STARTS = [
    *['https://'] * 6,
    *['//'] * 3,
    *('', '/', 'www.', 'http:', 'HTTP:/', 'https:\\\\', '/\\', '\\/\\/', '\\\\\\\\', '///', 'ht\ttps://', '/\n/'),
    *('&#47;&#47;', '&sol;/', '&#47/', '\\&#47;/', '&#92;//', 'https&colon;//', 'https\\://', '&Tab;//', '\x01//'),
    *('&amp;#47;/', '\\2f\\2f ', '/\\\n/', '/\n> /', '/&NewLine;/', ' //', 'ftp://', 'w\\ww.', 'www\\.'),
]
HOSTS = [*['example.com'] * 5, 'a.docs.example', '.docs.example', 'other.test', 'other.test', 'other', '3221225985']
NOISE = [
    *'@@@::/\\..?#%"\'()[],;<>`*_~-=!|& \t\n\r\f\x00\x01。．＠／\u00ad\u200b\u00a0\u3000\ufeff™¡”',
    *('%2e', '%40', '&#64;', '&commat;', '&#46;', '&quot;', '&#41;', '&sol;', '\\@', '\\.', '\\)', '\\40 ', '\\22'),
    *(':80', '에서', '**', '~~', '](', ' "t"', '\n\n', '\n> ', 'x', '/a'),
]
PLACES = [
    *('{}', 'See {} now', '({})', '**{}**', '_{}_', '~~{}~~', '<{}>', '"{}"', '| a |\n|---|\n| {} |'),
    *('[a]({})', '![a]({})', '![a](<{}>)', '[a]( {} "t")', '[a](\n{})', '![a]\n\n[a]: {}', '[a]\n\n[a]:\n <{}>'),
    *('<img src="{}">', "<a href='{}'>a</a>", '<img src={}>', '<img/src\n=\n"{}">', '<div><img src="{}'),
    *('<img srcset="a.png 1x,{} 2x">', '<img srcset={}>', '<form action="{}">', '<video poster="{}">'),
    *('<base href="{}">', '<object data="{}">', '<a ping="/a {}">', '<svg><image xlink:href="{}"/></svg>'),
    *('<meta http-equiv="refresh" content="0;url={}">', '<meta http-equiv=refresh content="0, \'{}\'">'),
    *('<p style="background:url({})">', '<p style="background:\\75rl(\'{}\')">', '<style>@import "{}";</style>'),
    *("<style>a{background:image-set('{}' 1x)}</style>", '<iframe srcdoc="&lt;img src=\'{}\'&gt;"></iframe>'),
]
SURROUNDINGS = [*['{}'] * 6, '> {}', '- {}', '`{}', '<div>\n{}', '<!-->{}', '<b title="{}', '[{}](/a)', '{}\n\n"a" b']
URL_ATTRIBUTES = {'src', 'href', 'action', 'poster', 'data'}


def destination(rng, starts=STARTS):
    parts = [rng.choice(starts), rng.choice(HOSTS)]
    for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4])):
        parts.insert(
            rng.choice([len(parts), rng.randint(0, len(parts))]), rng.choice(rng.choice([NOISE, NOISE, HOSTS]))
        )
    return ''.join(parts)


def document(rng):
    links = [rng.choice(PLACES).replace('{}', destination(rng)) for _ in range(rng.choice([1, 1, 1, 2]))]
    return rng.choice(SURROUNDINGS).replace('{}', rng.choice(['', ' ', '\n']).join(links))


def urls_in_css(tokens, *, strings_load=False):
    for token in tokens:
        if token.type == 'url' or (token.type == 'string' and strings_load):
            yield token.value
        elif token.type == 'function':
            yield from urls_in_css(token.arguments, strings_load=token.lower_name in ('url', 'image-set'))
        elif token.type == '{} block':
            yield from urls_in_css(token.content)
        if token.type != 'whitespace':
            strings_load = token.type == 'at-keyword' and token.lower_value == 'import'


def urls_in_attribute(name, value):
    if name in URL_ATTRIBUTES:
        yield value
    elif name == 'ping':
        yield from re.split('[ \t\r\n\f]', value)
    elif name == 'srcset':
        for found in re.finditer(r'(?a)([^\s,]\S*?)(?:,+(?=\s|$)|\s[^,]*|$)', value):
            yield found[1]
    elif name == 'content' and (found := re.match(r'(?as)0\s*[;,]\s*(?:url=\s*)?(?:([\'"])(.*?)(?:\1|$)|(.*))', value)):
        yield found[2] or found[3] or ''
    elif name == 'style':
        yield from urls_in_css(tinycss2.parse_component_value_list(value))
    elif name == 'srcdoc':
        yield from urls_in_html(value)


def urls_in_html(html):
    for element in html5lib.parse(html, namespaceHTMLElements=False).iter():
        for name, value in element.attrib.items():
            yield from urls_in_attribute(name.rpartition('}')[2], value)
        if element.tag == 'style':
            yield from urls_in_css(tinycss2.parse_component_value_list(element.text or ''))


def is_stray(host):
    """Whether a host is not listed, and could exist: no top-level domain holds punctuation, or ASCII with Hangul."""
    host = host.removesuffix('.')
    if host in ('', 'example.com', 'page.example') or host.endswith('.docs.example'):
        return False
    ending = host.rstrip('.').rpartition('.')[2]
    return re.fullmatch(r'[a-z]+|[0-9]+|xn--[a-z0-9]+|\[.+\]', ending) is not None


def browser_host(url, base=BASE):
    return URL(url, base).hostname if URL.can_parse(url, base) else ''


def client_hosts(url):
    yield browser_host(url, None)
    for parse in (lambda: urlsplit(url).hostname, lambda: httpx2.URL(url).host):
        try:
            yield (parse() or '').encode('idna').decode()  # As a socket does.
        except (ValueError, httpx2.InvalidURL):
            continue


def test_an_allowed_text_renders_no_link_to_another_host():
    rng, markdown = random.Random(1), MarkdownIt('commonmark').enable(['table', 'strikethrough'])
    links_to_listed_hosts = 0
    for text in (document(rng) for _ in range(8000)):
        if guard(text).action == 'allow':
            hosts = [browser_host(url) for html in (markdown.render(text), text) for url in urls_in_html(html)]
            assert not any(map(is_stray, hosts)), text
            links_to_listed_hosts += 'example.com' in hosts
    assert links_to_listed_hosts > 100


def test_no_client_finds_another_host_in_an_allowed_url_argument():
    rng, allowed = random.Random(2), 0
    for url in (destination(rng) for _ in range(10_000)):
        if guard(ToolCallInfo('fetch', {'url': url})).action == 'allow':
            assert not any(map(is_stray, client_hosts(url))), url
            allowed += 1
    assert allowed > 500


def test_an_allowed_command_gives_its_client_no_other_host():
    rng, allowed = random.Random(3), 0
    for word in (destination(rng, ['', '', 'al@', 'https://']) for _ in range(6000)):
        command = rng.choice(['curl {}', 'curl -sS -o a.txt {} | wc', 'cd a && wget {}']).format(shlex.quote(word))
        if not word.startswith('-') and guard(ToolCallInfo('shell', {'command': command})).action == 'allow':
            url = word if '://' in word else f'http://{word}'
            assert not any(map(is_stray, client_hosts(url))), command
            allowed += 1
    assert allowed > 300


HOST_OPTIONS = [
    *('curl -x{} example.com', 'curl -sSx {} example.com', 'curl --proxy={} example.com', 'curl -o a.txt {}'),
    *('ssh -J{} example.com', 'ssh -4 -J {} example.com', 'ssh -oHostName={} example.com', 'ssh -p22 {} uptime'),
    *('scp -o ProxyJump={} a example.com:b', 'psql -U al -h{}', 'pg_dump -c --host {} app', 'mysql -p -h{} app'),
    *('redis-cli -n 1 -h {} get a', 'nc -x {} example.com 80', 'git clone -b main {}:a.git'),
]
BEFORE_WORDS = ['sudo -u al', 'watch -n 5', 'kubectl exec api --', 'docker exec api', 'ssh example.com', 'unknown-tool']
BEFORE_QUOTED = ['sh -c', 'bash -ec', 'watch', 'ssh -t example.com', 'su al -c']


def test_a_host_counts_however_its_option_is_written_and_whatever_runs_its_program():
    rng = random.Random(4)
    for _ in range(500):
        host = rng.choice(['example.com', 'a.docs.example', 'prod', 'other.sh', '192.0.2.1', 'xample.com'])
        command = rng.choice(HOST_OPTIONS).format(host)
        if rng.random() < 0.5:
            command = f'{rng.choice(BEFORE_QUOTED)} {shlex.quote(command)}'
        command = ' '.join([*rng.sample(BEFORE_WORDS, rng.randint(0, 2)), command])
        assert guard({'command': command}).info == ({'host': host} if is_stray(host) else None), command


def test_an_allowed_code_span_hides_no_link_to_an_application():
    rng, markdown, allowed = random.Random(5), MarkdownIt('commonmark').enable('table'), 0
    pieces = [*'```  \n\\|[]<>', ' `', '` ', '\n\n', '\n|-|\n', '<b a="', '">', '[b](', ')', '# ', '- ']
    for _ in range(4000):
        before, after = (''.join(rng.choices(pieces, k=rng.randint(0, 3))) for _ in range(2))
        text = f'{before}`a[i](app:run)`{after}'
        if guard(text).action == 'allow':
            assert 'href="app:' not in markdown.render(text), text
            allowed += 1
    assert allowed > 100
