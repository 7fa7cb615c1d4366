"""Credentials that are an encoding of something, built the way their issuers build them."""

import json
import textwrap

from tests.fakes.templates import b64, b64url, fill


def _json(**fields):
    return json.dumps(fields, separators=(',', ':'))


def jwt(rng):
    algorithm, size = rng.choice([('HS256', 32), ('HS512', 64), ('ES256', 64), ('RS256', 256)])
    claims = _json(sub=fill('{uuid}', rng), iat=rng.randrange(10**9, 2 * 10**9), scope=fill('{letter:0-200}', rng))
    return '.'.join(map(b64url, [_json(alg=algorithm, typ='JWT'), claims, rng.randbytes(size)]))


def private_key(rng):
    label, size = rng.choice([('', 1218), ('RSA ', 1192), ('EC ', 121), ('OPENSSH ', 290), ('ENCRYPTED ', 1312)])
    body = textwrap.wrap(b64(rng.randbytes(size)), 70 if label == 'OPENSSH ' else 64)
    return '\n'.join([f'-----BEGIN {label}PRIVATE KEY-----', *body, f'-----END {label}PRIVATE KEY-----'])


def bedrock_long_term(rng):
    return 'ABSK' + b64(fill('BedrockAPIKey-{lower:4}-at-{digit:12}:{bytes:44}', rng))


def bedrock_short_term(rng):
    query = fill('X-Amz-Security-Token={alnum:600-1200}&X-Amz-Signature={hex:64}&Version=1', rng)
    return 'bedrock-api-key-' + b64(f'bedrock.amazonaws.com/?Action=CallWithBearerToken&{query}')


def pypi(rng):
    host = rng.choice([b'pypi.org', b'test.pypi.org'])
    macaroon = b'\x02\x01' + bytes([len(host)]) + host + b'\x02\x24' + fill('{uuid}', rng).encode()
    return 'pypi-' + b64url(macaroon + rng.randbytes(rng.randint(80, 160)))


def discord_bot(rng):
    snowflake = rng.randrange(10**17, 2 * 10**18)
    return b64url(str(snowflake)) + fill(rng.choice(['.{url:6}.{url:27}', '.G{url:5}.{url:38}']), rng)


def onepassword_service_account(rng):
    secret_key = fill('A3-{UPPER:6}-{UPPER:6}-{UPPER:5}-{UPPER:5}-{UPPER:5}-{UPPER:5}', rng)
    return 'ops_' + b64url(_json(signInAddress='my.1password.com', secretKey=secret_key, srpX=fill('{hex:400}', rng)))


def grafana_cloud(rng):
    return 'glc_' + b64(_json(o=fill('{digit:6}', rng), n=fill('{lower:4-30}', rng), k=fill('{alnum:24}', rng)))


def grafana_legacy(rng):
    return b64(_json(k=fill('{alnum:32}', rng), n=fill('{lower:3-20}', rng), id=1))


def sentry_organisation(rng):
    facts = _json(iat=1.7e9 + rng.random(), url='https://sentry.io', org=fill('{lower:3-20}', rng))
    return f'sntrys_{b64(facts)}_{fill("{b64:43}", rng)}'


def mapbox(rng):
    return f'sk.{b64url(_json(u=fill("{lower:4-16}", rng), a=fill("{lower:25}", rng)))}.{fill("{url:22}", rng)}'


def jfrog_reference(rng):
    return b64(fill('reftkn:01:{digit:10}:{alnum:27}', rng))


def intercom(rng):
    return b64(f'tok:{fill("{uuid}", rng).replace("-", "_")}:1:0')
