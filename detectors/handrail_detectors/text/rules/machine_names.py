"""Tells the names that programs write with an `@` from email addresses."""

from handrail_detectors.text.lazy_pattern import lazy_pattern

_UNITS = 'service|socket|device|mount|automount|swap|target|path|timer|slice|scope'
# None is a top-level domain.
_FILES = (
    'js|jsx|mjs|cjs|ts|tsx|vue|rb|php|css|scss|html|json|xml|yml|yaml|toml|ini|conf|cfg|txt|csv|log|lock|patch|tmp'
    '|bmp|gif|ico|jpg|jpeg|png|svg|tif|tiff|avif|heic|webp|pdf|gz|tgz|tar|jar|apk|dex|odex|vdex|oat|dll|exe'
)
_UNIT_ENDINGS = frozenset(_UNITS.split('|'))
_FILE_ENDINGS = frozenset(_FILES.split('|'))

_SSH_ALGORITHM = lazy_pattern(
    r'(?:aes\d{3}|chacha20|rijndael|[hu]mac|curve\d+|ecdh|ecdsa|sntrup\w+|mlkem\w+|rsa-sha2|diffie-hellman)-'
    r'|(?:webauthn-)?(?:sk-)?(?:ssh-(?:rsa|dss|ed\d+|xmss)|ecdsa-)'
    r'|(?=[\w-]++@openssh\.com)(?:\w++-|zlib|keepalive|hostkeys|f?statvfs|hardlink|fsync|lsetstat|limits|eow|ping@|tun@)'
)
_CODE = lazy_pattern(
    r'(?:[a-z]\w*+\.){2,}[A-Z]\w*+@[\da-f]{5,8}\.'  # An object in Java, and then its member or the next sentence.
    r'|(?:this|super)@[A-Z]'  # Kotlin.
    r'|[^@]++@(?:self\.|v?\d{1,4}\.(?:\d{1,4}|x)[.-])'  # A product of matrices, and a version.
)
_MACHINE_DOMAINS = ('.gserviceaccount.com', '.cluster.local', '.svc', '.ec2.internal', '.compute.internal')
_SITE_ENDINGS = frozenset(('com', 'net', 'org', 'edu', 'gov', 'kr', 'uk', 'se'))

_MESSAGE_ID = lazy_pattern(
    r"""(?i:(?:message|msg|content)[ _-]?id|in[_-]reply[_-]to|references)[ :=>"'\\\x02]{1,8}<\Z|\bcid:\Z"""
)
_SSH_COMMAND = lazy_pattern(r'\bssh(?:-copy-id)?(?: -\w+(?: [\w~./=-]+)??)* \Z')
_VARIABLE = lazy_pattern(r'(?<=\$)[A-Z_]++@|(?<=%)[sdv]@')


def is_machine_name(address: str) -> bool:
    """Whether it names a systemd unit, a file, a cipher, a version, an object or a machine's own account."""
    ending = address.rpartition('.')[2]
    if ending.lower() in _FILE_ENDINGS and not ending.istitle():  # A capital starts the next sentence.
        return address.split('.')[-2].lower() not in _SITE_ENDINGS  # Or else a file is named after an address.
    if ending in _UNIT_ENDINGS or address.endswith(_MACHINE_DOMAINS):
        return True
    return (_SSH_ALGORITHM if ending in _SITE_ENDINGS else _CODE).match(address) is not None


def is_message_id_or_template(text: str, start: int, at: int) -> bool:
    """Whether the part from `start` to the `@` is the id of a mail, or a variable that stands for a name."""
    if _VARIABLE.match(text, start):
        return True
    return any(map(str.isdigit, text[start:at])) and _MESSAGE_ID.search(text, max(0, start - 24), start) is not None


def is_ssh_user(text: str, start: int) -> bool:
    """Whether the name at `start` is the user in an SSH command."""
    before = text[max(0, start - 64) : start]
    return 'ssh' in before and _SSH_COMMAND.search(before) is not None
