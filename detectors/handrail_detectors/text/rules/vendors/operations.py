"""Secret stores, infrastructure and monitoring."""

import re
from collections.abc import Iterable

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import QUOTE
from handrail_detectors.text.rules.vendors.building_blocks import (
    ALNUM,
    ALONE,
    ANY64,
    BASE64,
    DOTTED,
    HEX,
    LOWER,
    PAD,
    UPPER,
    URL64,
    UUID,
    not_a_name,
    not_a_phrase,
    secret,
)

_KEY_SHARE = f'(?:{HEX}{{64,66}}|{BASE64}{{43}}[A-Za-z0-9+/=])(?![A-Za-z0-9+/=])'
_BEFORE_SHARE = r"""(?:[\s"':,\[-]|\\[n"]){1,32}+"""
_LISTED_SHARE = lazy_pattern(f'{_BEFORE_SHARE}({_KEY_SHARE})')


def _each_share(match: re.Match[str]) -> Iterable[Span]:
    return [share.span(1) for share in _LISTED_SHARE.finditer(match.string, *match.span('shape'))]


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


RULES = (
    secret('vault_token', rf'hv[sbr]\.{URL64}{{24,}}', rf'b\.AAAAAQ{URL64}{{60,}}', check=not_a_phrase),
    # Vault's first format reads like an attribute of `s`.
    secret('vault_token', rf'{ALONE}s\.{ALNUM}{{24}}(?![_(])', check=not_a_name, trigger=rf's\.{ALNUM}{{24}}'),
    secret('vault_token', UUID, setting=r'vault[_ -]?token|root[_ ]token'),
    secret('vault_unseal_key', rf'(?:(?:Unseal|Recovery) Key(?: \d\d?)?:|operator unseal) (?P<value>{_KEY_SHARE})'),
    secret('vault_unseal_key', _KEY_SHARE, setting=r'(?:unseal|recovery)_key'),
    Rule(
        'vault_unseal_key',
        'secret',
        rf'(?:unseal|recovery)_keys_(?:b64|hex)(?:{_BEFORE_SHARE}{_KEY_SHARE})++',
        locate=_each_share,
        is_multiline=True,
    ),
    secret('terraform_token', rf'{ALNUM}{{14}}\.atlasv1\.[\w=-]{{40,}}'),
    secret('pulumi_token', f'pul-{ALNUM}{{40,}}'),
    secret('doppler_token', rf'dp\.(?:ct|pt|st|sa|said|scim|audit)\.(?:{URL64}{{1,60}}\.)?{ALNUM}{{40,}}'),
    secret('onepassword_token', f'ops_eyJ{ANY64}{{40,}}{PAD}'),
    secret('onepassword_secret_key', f'A3-{UPPER}{{6}}-{UPPER}{{6}}-?{UPPER}{{5}}(?:-{UPPER}{{5}}){{3}}'),
    secret('grafana_token', rf'glsa_{ALNUM}{{32}}\w*', f'(?:glc_|eyJrIjoi){BASE64}{{32,}}{PAD}', check=not_a_name),
    secret('sentry_token', f'sntry[uai]_{ALNUM}{{32,}}', r'sntrys_[\w+/=]{40,}'),
    secret('sentry_dsn', rf'(?<=://)(?P<value>{HEX}{{32}})@(?:o\d{{1,20}}\.ingest\.(?:[a-z]{{2}}\.)?)?sentry\.io'),
    secret('new_relic_key', f'NR(?:AK|AA|II|IQ|RA)-{URL64}{{24,}}', check=not_a_phrase),
    secret('new_relic_key', f'{ALNUM}{{36}}NRAL'),
    secret('adafruit_key', f'{ALONE}aio_{ALNUM}{{28}}(?!_)', check=not_a_name),
    secret('age_key', f'AGE-SECRET-KEY-(?:PQ-)?1{ALNUM}{{50,}}'),
    secret('axiom_token', f'xa[ap]t-{UUID}'),
    secret('datadog_key', r'dd(?:pat|sat|app)_\w{30,}', check=not_a_phrase),
    secret('datadog_key', f'{HEX}{{32,40}}', setting=r'(?:datadog|dd)[_ -]?(?:api|app|application)[_ -]?key'),
    secret('docker_swarm_token', rf'SWMTKN-\d-(?:\d-)?{LOWER}{{40,60}}-{LOWER}{{20,}}', f'SWMKEY-1-{BASE64}{{43,}}'),
    secret('dynatrace_token', rf'dt0[a-z]\d\d\.{ALNUM}{{8,24}}\.{ALNUM}{{64,}}'),
    secret('honeycomb_key', f'hc[a-z](?:ik_{LOWER}{{58,}}|mk_{LOWER}{{26}}:{LOWER}{{32,}})'),
    secret('inngest_key', f'signkey-[a-z]{{4,10}}-{HEX}{{64,}}'),
    secret('k3s_token', rf'K10{HEX}{{64}}::(?:(?:server|node):|{LOWER}{{6}}\.){URL64}{{8,}}'),
    # Without the word before it, a bootstrap token reads like an attribute.
    secret(
        'kubernetes_bootstrap_token',
        rf'(?i:token){QUOTE}?(?: |: |=\x02?){QUOTE}?(?P<value>{LOWER}{{6}}\.{LOWER}{{16}})(?![_(])',
        check=_has_digit,
    ),
    secret('launchdarkly_key', rf'{ALONE}(?<!/)(?:api|sdk|rel)-{UUID}(?![-_]|\.[a-z])'),  # A mobile key is public.
    secret('logfire_token', rf'pylf_v\d_[a-z]{{2,12}}_{URL64}{{40,}}'),
    secret('ory_token', f'ory_(?:pat|wak|st|at|rt|ac)_{URL64}{{30,}}{DOTTED}', check=not_a_phrase),
    secret('posthog_key', f'ph[xsar]_{ALNUM}{{40,}}'),
    secret('prefect_key', f'pn[ub]_{ALNUM}{{36,}}'),
    secret('rancher_token', f'(?:token-|kubeconfig-u){URL64}{{5,24}}:{LOWER}{{54}}'),
    secret('rootly_key', f'rootly_{HEX}{{64,}}'),
    secret('trigger_dev_key', f'tr_(?:dev|prod|stg|pat)_{ALNUM}{{20,}}', check=not_a_name),
    secret('wireguard_key', f'(?:(?:Private|Preshared)Key ?= ?|preshared key: )(?P<value>{BASE64}{{43}}=)'),
)
