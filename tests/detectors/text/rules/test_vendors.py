import base64
import json
import random
import re
from pathlib import Path

import pytest

from handrail_detectors import redact_secrets, secret_data
from handrail_detectors.text.rules import vendors
from tests.detectors.text.samples import check
from tests.fakes import SETTINGS, VENDOR_FORMATS, fake, fill, variants
from tests.fakes.contexts import CONTEXTS, pasted


def redacted(text):
    return redact_secrets(text).replacement or text


def test_every_rule_has_a_fake_and_there_are_at_least_150():
    names = {rule.name for rule in vendors.RULES}
    assert names == {*VENDOR_FORMATS, *(name for name, _, _ in SETTINGS)}
    assert len(names) >= 150


def test_every_rule_is_in_the_manual():
    page = (Path(__file__).parents[4] / 'docs/reference/rules.md').read_text('utf-8')
    assert {rule.name for rule in vendors.RULES} <= set(re.findall(r'`(\w+)`', page))


@pytest.mark.parametrize('name', VENDOR_FORMATS)
def test_each_variant_is_removed_whole_and_named_in_each_context(name):
    rng = random.Random(name)
    for context in CONTEXTS:
        for variant in variants(name, rng):
            before, value, after = pasted(context, name, variant)
            assert redacted(before + value + after) == f'{before}[redacted:{name}]{after}'


@pytest.mark.parametrize('name', VENDOR_FORMATS)
def test_a_stream_removes_each_variant(name):
    for value in variants(name):
        text, stream = f'Use {value} now.', redact_secrets.stream()
        released = [stream.feed(text[start : start + 5]) for start in range(0, len(text), 5)]
        assert ''.join(released) + stream.finish() == f'Use [redacted:{name}] now.'


@pytest.mark.parametrize('name', VENDOR_FORMATS)
def test_pasted_forms_hide_nothing(name):
    value = fake(name)
    for written in (value.replace('-', '\u2011'), f'{value[:2]}\u200b{value[2:-3]}\u00ad{value[-3:]}'):
        assert redacted(f'Use\u00a0{written}\u00a0now.') == f'Use\u00a0[redacted:{name}]\u00a0now.'


@pytest.mark.parametrize(('name', 'text', 'template'), SETTINGS)
def test_a_value_with_no_mark_is_known_by_its_setting(name, text, template):
    value = fill(template, random.Random(name))
    assert redacted(text.replace('<>', value)) == text.replace('<>', f'[redacted:{name}]')
    assert redacted(f'see {value}') == f'see {value}'


@pytest.mark.parametrize(
    'name',
    ['anthropic_key', 'openai_key', 'github_token', 'gitlab_token', 'slack_token', 'stripe_key', 'google_api_key'],
)
def test_a_finding_covers_a_token_however_long(name):
    assert redacted(fake(name) + fill('{alnum:20000}', random.Random(0))) == f'[redacted:{name}]'


@pytest.mark.parametrize(
    ('name', 'prefix', 'size'),
    [
        ('anthropic_key', 'sk-ant-api03-', 95),
        ('openai_key', 'sk-', 48),
        ('openai_key', 'sk-proj-', 40),
        ('github_token', 'ghp_', 36),
        ('gitlab_token', 'glpat-', 20),
        ('stripe_key', 'sk_live_', 24),
        ('stripe_key', 'sk_test_', 16),
        ('pypi_token', 'pypi-', 170),
        ('npm_token', 'npm_', 36),
        ('google_api_key', 'AIza', 35),
        ('notion_token', 'secret_', 43),
        ('vault_token', 'hvs.', 24),
    ],
)
@pytest.mark.parametrize('filler', ['a', 'X', '0', 'ab', 'Ab1', 'abcdefghijklmnopqrstuvwxyz'])
def test_entropy_does_not_matter(name, prefix, size, filler):
    assert redacted(prefix + (filler * size)[:size]) == f'[redacted:{name}]'


def test_a_token_in_an_address_leaves_the_address():
    assert redacted(f'https://api.telegram.org/bot{fake("telegram_token")}/getMe') == (
        'https://api.telegram.org/bot[redacted:telegram_token]/getMe'
    )
    for name in ('github_token', 'gitlab_token', 'google_access_token', 'planetscale_token'):
        assert redacted(f'https://example.com/{fake(name)}.png') == f'https://example.com/[redacted:{name}].png'


@pytest.mark.parametrize('indent', [None, 2])
def test_every_unseal_key_in_a_list_goes(indent):
    rng = random.Random(0)
    shares = {
        name: [f'«vault_unseal_key|{fill(template, rng)}»' for _ in range(5)]
        for name, template in (('unseal_keys_b64', '{bytes:33}'), ('unseal_keys_hex', '{hex:66}'))
    }
    check(json.dumps({**shares, 'unseal_shares': 5}, indent=indent, ensure_ascii=False))


def test_only_selects_one_issuer():
    text = f'{fake("groq_key")} {fake("npm_token")}'
    assert [finding.name for finding in secret_data(only=['npm_token']).find(text)] == ['npm_token']


@pytest.mark.parametrize(
    'template',
    [
        'task-management-and-deployment-pipeline',
        'sk-learn-compatible-estimator-interface',
        'sk-ecdsa-sha2-nistp256-cert-v01@openssh.com',
        'class="sk-toggleable__label-arrow-container"',
        'id="sk-{uuid}"',
        'sk-ant-api03-your-key-goes-here',
        'sk-proj-REPLACE_WITH_YOUR_OWN_KEY',
        'xoxb-your-bot-token',
        'glpat-put-your-access-token-here',
        'github_pat_expiration_warning_in_days',
        'xai-grok-4-fast-reasoning-with-tools-preview',
        'hf_hub_download_with_retries_and_backoff',
        'npm_config_registry npm_package_devDependencies_typescript',
        'pypi-publish-with-trusted-publishing-and-attestations',
        's.getConnectionPoolManager and s.defaultRequestTimeoutSec',
        'MySqlConnectionPoolManager.Config.maximum_idle_connections_per_host',
        'cache-key-{hex:32} etag-{hex:32} cs_test_{alnum:58}',
        '{hex:32} {hex:40} {hex:64} {uuid} sha256:{hex:64} sha512-{bytes:64}',
        'pk_live_{alnum:24} price_{alnum:24} cus_{alnum:14} re_{alnum:24}',
        'call_{alnum:24} fc_{hex:48} msg_{alnum:24} toolu_{alnum:24} chatcmpl-{alnum:29}',
        'pod/api-{uuid} billing-api-{uuid} api-{uuid}.example.com mob-{uuid}',
        '4b1d{hex:38} API-XXXXXXXXXXXXXXXXXXXXXXXXXX',
        'token: config.authenticationid',
        '[Peer]\nPublicKey = {bytes:32}',
        'https://hooks.slack.com/services/T00000000/B00000000/XXXXXXXXXXXXXXXXXXXXXXXX',
        '1748503543:session-cache-entry-for-the-tenants',
        'https://hooks.slack.com/services/ and https://discord.com/api/webhooks',
    ],
)
def test_look_alikes_stay(template):
    assert redact_secrets.find(fill(template, random.Random(0))) == []


@pytest.mark.parametrize('encode', [base64.b64encode, base64.encodebytes])
def test_encoded_files_stay(encode):
    rng = random.Random(0)
    sparse = bytes(rng.choices([0, 0, 0, 0, 1, 4, 16, 64, 255], k=300_000))
    assert redact_secrets.find(encode(rng.randbytes(300_000) + sparse).decode()) == []
