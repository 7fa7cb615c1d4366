"""Trackers, documents, design and sales tools."""

from handrail_detectors.text.rules.vendors.building_blocks import (
    ALNUM,
    BASE64,
    HEX,
    PAD,
    UPPER,
    URL64,
    UUID,
    not_a_name,
    not_a_phrase,
    secret,
)

RULES = (
    secret('linear_key', f'lin_(?:api|oauth)_{ALNUM}{{32,}}'),
    secret('notion_token', f'ntn_{ALNUM}{{36,}}', f'secret_{ALNUM}{{43,}}', check=not_a_name),
    secret('atlassian_token', r'AT[AC]TT3[\w=-]{40,}'),
    secret('airtable_token', rf'pat{ALNUM}{{14}}\.{ALNUM}{{64,}}'),
    secret('postman_key', f'PMAK-{ALNUM}{{24}}-{ALNUM}{{30,}}', f'PMAT-{UPPER}{{26,}}'),
    secret('figma_token', f'fig[dur]_{URL64}{{36,}}', check=not_a_phrase),
    secret('adobe_secret', f'p8e-{URL64}{{32,}}', check=not_a_phrase),
    secret('asana_token', rf'[12]/\d{{13,19}}(?:/\d{{13,19}})?:{HEX}{{32}}'),
    secret('clickup_token', rf'pk_\d{{4,10}}_{UPPER}{{32,}}'),
    secret('contentful_token', f'CFPAT-{URL64}{{40,}}', check=not_a_phrase),
    secret('dropbox_token', rf'sl\.(?:u\.)?{URL64}{{120,}}'),
    secret('frameio_token', r'fio-u-[\w=-]{60,}'),
    secret('hubspot_token', rf'pat-[a-z]{{2}}\d-{UUID}'),
    secret('intercom_token', f'dG9rO{BASE64}{{50,}}{PAD}'),
    secret('mapbox_token', rf'sk\.eyJ{URL64}{{20,400}}\.{URL64}{{20,}}'),
    secret('salesforce_token', rf'(?:00D{ALNUM}{{12,15}}!|5Aep8)[\w.]{{60,}}\w'),
    secret('trello_token', f'ATTA{HEX}{{64,}}'),
    secret('typeform_token', r'tfp_\w{44,}', check=not_a_phrase),
    secret('zoho_token', rf'1000\.{HEX}{{32}}\.{HEX}{{32,}}'),
)
