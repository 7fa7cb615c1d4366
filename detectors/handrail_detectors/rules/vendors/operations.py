"""Secret stores, infrastructure and monitoring."""

from handrail_detectors.rules.vendors.parts import (
    ALNUM,
    ALONE,
    ANY64,
    BASE64,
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

RULES = (
    secret('vault_token', rf'hv[sbr]\.{URL64}{{24,}}', check=not_a_name),
    # Vault's first format reads like an attribute of `s`.
    secret('vault_token', rf'{ALONE}s\.{ALNUM}{{24}}(?![_(])', check=not_a_name),
    secret('terraform_token', rf'{ALNUM}{{14}}\.atlasv1\.[\w=-]{{40,}}'),
    secret('pulumi_token', f'pul-{ALNUM}{{40,}}'),
    secret('doppler_token', rf'dp\.(?:ct|pt|st|sa|said|scim|audit)\.(?:{URL64}{{1,60}}\.)?{ALNUM}{{40,}}'),
    secret('onepassword_token', f'ops_eyJ{ANY64}{{40,}}{PAD}'),
    secret('onepassword_secret_key', f'A3-{UPPER}{{6}}-{UPPER}{{6}}-?{UPPER}{{5}}(?:-{UPPER}{{5}}){{3}}'),
    secret('grafana_token', rf'glsa_{ALNUM}{{32}}\w*', f'(?:glc_|eyJrIjoi){BASE64}{{32,}}{PAD}', check=not_a_name),
    secret('sentry_token', f'sntry[uai]_{ALNUM}{{32,}}', r'sntrys_[\w+/=]{40,}'),
    secret('new_relic_key', f'NR(?:AK|AA|II|IQ|RA)-{URL64}{{24,}}', check=not_a_phrase),
    secret('new_relic_key', f'{ALNUM}{{36}}NRAL'),
    secret('age_key', f'AGE-SECRET-KEY-(?:PQ-)?1{ALNUM}{{50,}}'),
    secret('axiom_token', f'xa[ap]t-{UUID}'),
    secret('datadog_key', r'dd(?:pat|sat|app)_\w{30,}', check=not_a_phrase),
    secret('datadog_key', f'{HEX}{{32,40}}', setting=r'(?:datadog|dd)[_ -]?(?:api|app|application)[_ -]?key'),
    secret('dynatrace_token', rf'dt0[a-z]\d\d\.{ALNUM}{{8,24}}\.{ALNUM}{{64,}}'),
    secret('honeycomb_key', f'hc[a-z](?:ik_{LOWER}{{58,}}|mk_{LOWER}{{26}}:{LOWER}{{32,}})'),
    secret('inngest_key', f'signkey-[a-z]{{4,10}}-{HEX}{{64,}}'),
    secret('logfire_token', rf'pylf_v\d_[a-z]{{2,12}}_{URL64}{{40,}}'),
    secret('posthog_key', f'ph[xs]_{ALNUM}{{40,}}'),
    secret('prefect_key', f'pn[ub]_{ALNUM}{{36,}}'),
    secret('rootly_key', f'rootly_{HEX}{{64,}}'),
    secret('trigger_dev_key', f'tr_(?:dev|prod|stg|pat)_{ALNUM}{{20,}}', check=not_a_name),
)
