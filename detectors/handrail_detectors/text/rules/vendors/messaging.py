"""Chat, mail and social services. A webhook's address is its credential, so the whole address is the finding."""

from handrail_detectors.text.rules.rule import Rule
from handrail_detectors.text.rules.vendors.building_blocks import (
    ALNUM,
    ALONE,
    HEX,
    HTTPS,
    LOWER,
    NOT_IN_BASE64,
    URL64,
    UUID,
    not_a_name,
    not_a_phrase,
    secret,
)

_PERCENT_BASE64 = '[A-Za-z0-9+/%]'

RULES = (
    secret(
        'slack_token',
        rf'(?:xoxe\.)?xox[abceoprs]-\d{URL64}{{9,}}',
        rf'xwfp-\d{URL64}{{20,}}',
        f'xoxd-{_PERCENT_BASE64}{{40,}}={{0,2}}',
    ),
    secret('slack_token', f'xox[abceoprs]-{URL64}{{10,}}', check=not_a_phrase),
    secret('slack_app_token', rf'xapp-\d-{URL64}{{10,}}', check=not_a_phrase),
    secret(
        'slack_webhook',
        rf'{HTTPS}hooks\.slack(?:-gov)?\.com/(?:services|workflows|triggers)/(?:{ALNUM}{{1,24}}/){{2,3}}'
        f'(?!X{{16}}){ALNUM}{{16,}}',
    ),
    secret(
        'discord_token',
        rf'[MNO]{URL64}{{22,27}}\.{URL64}{{6}}\.{URL64}{{27,}}',
        check=not_a_name,
        trigger=rf'[MNO]{URL64}{{22,27}}\.{URL64}{{6}}\.',
    ),
    secret('discord_token', rf'mfa\.{URL64}{{80,}}'),
    secret(
        'discord_webhook',
        rf'{HTTPS}(?:ptb\.|canary\.)?discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/\d{{15,22}}/{URL64}{{30,}}',
    ),
    # In the Bot API's addresses the token follows the word `bot` directly.
    Rule(
        'telegram_token',
        'secret',
        rf'(?:bot)?(?P<value>\d{{6,12}}:(?:AA{URL64}{{30,}}|(?=[a-z0-9_-]{{0,34}}[A-Z]){URL64}{{35}}(?![-_])))',
        trigger=r'(?:bot)?\d{6,12}:[\w-]{20}',
        check=not_a_phrase,
    ),
    secret('twilio_key', f'SK{HEX}{{32}}'),
    secret('twilio_key', f'(?:AC|SK){HEX}{{32}}:(?P<value>{ALNUM}{{32}})'),
    secret('twilio_key', f'{ALNUM}{{32}}', setting=r'twilio[\w -]{0,12}(?:token|secret)'),
    secret('sendgrid_key', rf'SG\.{URL64}{{16,32}}\.{URL64}{{30,}}', check=not_a_phrase),
    secret('mailchimp_key', rf'{HEX}{{32}}-us\d\d?'),
    secret('mailgun_key', f'{ALONE}key-{ALNUM}{{32}}', check=not_a_name),
    Rule(
        'mailgun_key',
        'secret',
        f'{ALONE}{HEX}{{32}}-{HEX}{{8}}-{HEX}{{8}}(?!-)',
        trigger=f'-{HEX}{{8}}-{HEX}{{8}}',  # Hex digits alone are common, and slow to look for.
        rewind=lambda text, end: end - 50,
    ),
    secret('brevo_key', f'x(?:key|smtp)sib-{ALNUM}{{32}}{URL64}*'),
    secret('dingtalk_webhook', rf'{HTTPS}oapi\.dingtalk\.com/robot/send\?access_token={ALNUM}{{32,}}'),
    secret('dooray_webhook', rf'{HTTPS}hook\.dooray\.com/services/\d{{10,20}}/\d{{10,20}}/{URL64}{{20,}}'),
    secret('facebook_token', f'{NOT_IN_BASE64}EAA(?!{ALNUM}{{0,80}}AAAA){ALNUM}{{90,}}(?![+/=])'),
    secret('feishu_webhook', rf'{HTTPS}open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/{UUID}'),
    secret(
        'google_chat_webhook',
        rf'{HTTPS}chat\.googleapis\.com/v1/spaces/{URL64}{{6,20}}/messages\?key={URL64}{{39}}&(?:amp;)?token=[\w%=-]{{30,}}',
    ),
    secret('jandi_webhook', rf'{HTTPS}wh\.jandi\.com/connect-api/webhook/\d{{3,12}}/{HEX}{{32,}}'),
    secret('kakao_key', f'KakaoAK (?P<value>{HEX}{{32}})'),
    secret('kakao_key', f'{HEX}{{32}}', setting=r'kakao[_ .-]?(?:rest|admin)'),  # Its JavaScript key is public.
    secret('mailersend_token', rf'mlsn\.{ALNUM}{{60,}}'),
    secret('matrix_token', f'sy[rt]_{URL64}{{2,200}}_{ALNUM}{{20}}_{ALNUM}{{6}}'),
    secret('onesignal_key', f'os_v2_(?:app|org)_{LOWER}{{60,}}'),
    secret('resend_key', f'{ALONE}re_{ALNUM}{{8}}_{ALNUM}{{24}}(?!_)', check=not_a_name),
    secret(
        'teams_webhook',
        rf'{HTTPS}(?:[a-z0-9-]{{1,63}}\.webhook|outlook)\.office(?:365)?\.com/webhook(?:b2)?/{UUID}@[\w/-]{{60,}}',
    ),
    secret('telnyx_key', f'KEY{HEX}{{32}}_{ALNUM}{{20,}}'),
    secret('twitch_stream_key', rf'live_\d{{6,12}}_{ALNUM}{{30,}}'),
    # Encoded zero bytes are a run of A too, so the trigger waits for the run to end.
    Rule(
        'twitter_bearer_token',
        'secret',
        f'A{{21,24}}[B-Za-z0-9]{_PERCENT_BASE64}{{20,70}}(?:%3D|=){ALNUM}{{40,}}',
        trigger='A{21,24}[B-Za-z0-9]',
    ),
    secret('wecom_webhook', rf'{HTTPS}qyapi\.weixin\.qq\.com/cgi-bin/webhook/send\?key={UUID}'),
    secret('youtube_stream_key', rf'youtube\.com/live2/(?P<value>{LOWER}{{4}}(?:-{LOWER}{{4}}){{3,4}})'),
    secret('zapier_webhook', rf'{HTTPS}hooks\.zapier\.com/hooks/catch/\d{{3,12}}/{ALNUM}{{5,}}'),
)
