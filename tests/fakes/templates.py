"""Fills in a template such as `key_{hex:32}` or `key_{url:40-60}` with random characters."""

import base64
import re
import string
import uuid

ALPHABETS = {
    'digit': string.digits,
    'hex': '0123456789abcdef',
    'HEX': '0123456789ABCDEF',
    'lower': string.ascii_lowercase + string.digits,
    'UPPER': string.ascii_uppercase + string.digits,
    'letter': string.ascii_letters,
    'alnum': string.ascii_letters + string.digits,
    'word': string.ascii_letters + string.digits + '_',
    'url': string.ascii_letters + string.digits + '-_',
    'tilde': string.ascii_letters + string.digits + '-_.~',
    'b64': string.ascii_letters + string.digits + '+/',
    'b32': string.ascii_lowercase + '234567',
    'B32': string.ascii_uppercase + '234567',
    'BECH32': 'QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L',
}
FIELD = re.compile(r'\{(\w+)(?::(\d+)(?:-(\d+))?)?\}|\{([\w.-]*(?:\|[\w.-]*)+)\}')


def fill(template, rng):
    """Besides the alphabets: `{uuid}`, `{one|other}`, and `{bytes:n}` for n random bytes in padded base64."""

    def field(match):
        kind, least, most, choices = match.groups()
        if choices:
            return rng.choice(choices.split('|'))
        if kind == 'uuid':
            return str(uuid.UUID(int=rng.getrandbits(128), version=4))
        size = rng.randint(int(least), int(most or least))
        if kind == 'bytes':
            return b64(rng.randbytes(size))
        return ''.join(rng.choices(ALPHABETS[kind], k=size))

    return FIELD.sub(field, template)


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def b64url(data):
    return b64(data).translate(str.maketrans('+/', '-_', '='))
