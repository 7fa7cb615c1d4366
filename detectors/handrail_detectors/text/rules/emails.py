"""Email addresses."""

import re
from collections.abc import Iterator

from handrail_detectors.text.lazy_pattern import lazy_pattern
from handrail_detectors.text.rules.machine_names import is_machine_name, is_message_id_or_template, is_ssh_user
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.surroundings import COLOUR, PERCENT_ESCAPE

_LATIN = r'A-Za-zÀ-ÖØ-öø-ɏ\u0300-\u036f\u1e00-\u1eff'
# Greek, Cyrillic, Armenian, Hebrew, Arabic, India's scripts and Georgian.
_SPACED = (
    r'\u0386-\u052f\u0531-\u0556\u0561-\u0587\u05d0-\u05ea\u0620-\u0669\u066e-\u06d3'
    r'\u0900-\u0963\u0966-\u0dff\u10a0-\u10fa'
)
# Korean, Chinese, Japanese and Thai, whose words run straight into an address.
_UNSPACED = r'가-힣\u4e00-\u9fff\u3041-\u3096\u30a1-\u30fa\u30fc\u0e01-\u0e4e'
_LETTERS = _LATIN + _SPACED
_LOCAL = rf"[{_LETTERS}0-9._+'%-]"
_ANY_LOCAL = rf"[{_LETTERS}{_UNSPACED}0-9._+'%-]"

# A name in an unspaced script may end with a few digits. More are an address of their own, as at qq.com.
_UNSPACED_END_REVERSED = rf'[0-9]{{0,4}}[._-]?[{_UNSPACED}]'
_PLAIN_LOCAL_REVERSED = lazy_pattern(
    rf"(?!{_UNSPACED_END_REVERSED})(?:[{_LETTERS}0-9_+-]++|\.(?!\.))++(?<![._+-])(?![.\\'%;\[:/<$@]|\Z)"
)
_UNSPACED_LOCAL_REVERSED = lazy_pattern(
    rf'{_UNSPACED_END_REVERSED}(?:[._-]?[{_UNSPACED}]){{0,31}}+(?:[._-][A-Za-z0-9]{{1,24}}+)?'
)
_LOCAL_REVERSED = lazy_pattern(f'{_LOCAL}*+')
_STARTS_DOMAIN = lazy_pattern(r'[^\s.@/()"]++\.\S')
_ESCAPE = lazy_pattern(
    rf'{COLOUR}|{PERCENT_ESCAPE}|\\(?:u[0-9A-Fa-f]{{4}}|x[0-9A-Fa-f]{{2}}|[bfnrtv])'
    r"|\b(?i:[bfru]{1,2}|[ne])'|\.\."  # A string literal's prefix, and an ellipsis.
)

_AUTHORITY = lazy_pattern(r'://(?:[^\s/@:]*:[^\s/@]*)?\Z')
_LOGIN = r'(?::[!-.0-?A-~]{1,64})?@'  # After an address that is a URL's user name.
_THEN_LOGIN = lazy_pattern(rf'@[\w.-]{{1,128}}{_LOGIN}')

_COMMON_ENDING = '(?:com|net|org|edu|gov|[a-z]{2})'
_LATIN_LABEL = rf'[{_LATIN}0-9-]{{1,63}}+'
_LATIN_ENDING = '(?:xn--[a-z0-9-]{2,59}|[A-Za-z]{2,24})(?![A-Za-z0-9])'
_OTHER_LETTER = f'[{_SPACED}{_UNSPACED}]'
_ANY_LABEL = rf'[{_LETTERS}{_UNSPACED}0-9-]++'
# Only a list can tell where such an ending stops and a particle starts.
_UNSPACED_ENDINGS = (
    '한국|닷컴|닷넷|삼성|테스트|中国|中國|香港|台灣|台湾|澳門|新加坡'
    '|公司|网络|网址|在线|商城|中文网|广告|测试|測試|コム|みんな|テスト|ไทย'
)
# A word that touches `.com`, or a sentence that follows it, is no further label.
_NEXT_LABEL = rf'(?!{_COMMON_ENDING}\.{_OTHER_LETTER}){_LATIN_LABEL}|{_OTHER_LETTER}(?:{_ANY_LABEL})?+'
_DOMAIN = rf'{_ANY_LABEL}\.(?:(?:{_NEXT_LABEL})\.){{0,11}}(?:{_LATIN_ENDING}|{_UNSPACED_ENDINGS}|[{_SPACED}]{{2,24}})'
_GIT_REMOTE = r'(?:git|hg)@(?:[\w.-]{1,64}[:/]|(?:github|gitlab)\.com|bitbucket\.org)'
# A word, and then somebody's handle: 감사합니다@minsu.kim.
_MENTION = lazy_pattern(rf'[{_UNSPACED}]@[\w.-]+\.(?!(?i:{_COMMON_ENDING}|info|biz)\Z)\w+\Z', re.ASCII)
_REMOTE_PATH = r':[/~]|:[\w.-]{1,64}/[\w.-]{1,64}\.git'

_AT_IN_BRACKETS = r'(?i:\(at\)|\[at\])'
_SPELT_DOT = r' ?[(\[](?i:dot)[)\]] ?| (?i:dot) | ?[닷점쩜] ?'
_PROVIDERS = 'gmail|yahoo|hotmail|outlook|icloud|aol|proton|protonmail|naver|daum|hanmail|kakao|nate'
_ENDINGS = 'com|net|org|edu|gov|io|me|co|uk|kr|au|ca|nz|ie|de|fr|us|info|biz|dev|app|컴|넷'
_SPELT_NAME = r'[A-Za-z0-9][\w+-]*+'
_SPELT_LOCAL = rf'{_SPELT_NAME}(?:(?:\.|{_SPELT_DOT}| (?i:underscore|dash|hyphen) ){_SPELT_NAME}){{0,3}}'
_SPELT_DOMAIN = (
    rf'(?:(?:{_SPELT_NAME}|네이버|지메일|한메일|다음|카카오|네이트)(?:\.|{_SPELT_DOT})){{1,3}}(?i:{_ENDINGS})'
)
_SPELT_ADDRESS = rf'{_SPELT_LOCAL}(?: (?i:at) | ?(?:{_AT_IN_BRACKETS}|골뱅이) ?| @ |@(?=[\w-]++ )){_SPELT_DOMAIN}'
_LONGEST_SPELT = 112
_INTRODUCTIONS = "e-?mail|메일|(?:reach|contact|write|message) me|sen[dt] it to|receipt to|invoice to|it['’]?s"
_TO_ADDRESS = r"(?i:[ ,:-]|address|addr|is|was|it's|['’]s|me|it|at|on|to|now|should be|주소|[은는요]){1,8}"


def _spelt_out(match: re.Match[str]) -> Iterator[Span]:
    """Take an address in words, but not a sentence about a site, such as "email us at example.com"."""
    address = match['shape']
    is_pronoun = re.match(r'(?i)(?:me|us|him|her|them|you|it|is|address|account) at ', address)
    is_site = ' at ' in address.lower() and not re.search(rf'{_SPELT_DOT}|(?i: at (?:{_PROVIDERS})\.)', address)
    # A mere "it's" may as well lead to a shop: "it's cheaper at example dot com".
    is_shop = re.match(rf"(?i)it['’]?s [a-z]+ at (?!(?:{_PROVIDERS})\b)", match['whole'])
    if not (is_pronoun or is_site or is_shop):
        yield match.span('shape')


def _introduction_start(text: str, trigger_end: int) -> int:
    introduced = re.compile(rf'(?<![A-Za-z])(?i:{_INTRODUCTIONS}){_TO_ADDRESS}{_SPELT_ADDRESS}', re.ASCII)
    matches = introduced.finditer(text, max(0, trigger_end - _LONGEST_SPELT), trigger_end + _LONGEST_SPELT)
    return next((match.start() for match in matches if match.start() < trigger_end <= match.end()), trigger_end)


def _bracketed_start(text: str, trigger_end: int) -> int:
    before = text[max(0, trigger_end - 68) : trigger_end - 4]
    local = re.match(r'(?:[\w.+-]|[)\]](?i:tod)[(\[])*', before[::-1], re.ASCII)
    return trigger_end - 4 - (local.end() if local else 0)


def _local_start(text: str, trigger_end: int) -> int:
    at = trigger_end - 1
    if not _STARTS_DOMAIN.match(text, trigger_end):  # Most are mentions, decorators and the like.
        return at
    plain = _PLAIN_LOCAL_REVERSED.match(text[at - 1 : at - 40 : -1] if at >= 40 else text[:at][::-1] + ' ')
    if not plain:
        return _unusual_start(text, at)
    return at if is_ssh_user(text, at - plain.end()) else at - plain.end()


def _unusual_start(text: str, at: int) -> int:
    """Where a local part starts that is long, or follows an escape or punctuation. `at` itself if there is none."""
    if text[at - 1 : at] in ' \n@':  # A decorator or a mention.
        return at
    if unspaced := _UNSPACED_LOCAL_REVERSED.match(text[max(0, at - 96) : at][::-1]):
        return _after_other_address(text, at - unspaced.end(), at)
    reach = 128
    while (run := _LOCAL_REVERSED.match(text[max(0, at - reach) : at][::-1])) and run.end() == reach:
        reach *= 4
    start = at - (run.end() if run else 0)
    if _AUTHORITY.search(text, max(0, start - 32), start) and not _THEN_LOGIN.match(text, at):
        return at
    start = max([start, *(escape.end() for escape in _ESCAPE.finditer(text, max(0, start - 32), at))])
    start = at - len(text[start:at].lstrip("._+'%-"))
    if not text[start:at].isascii():
        return _after_other_address(text, start, at)
    return at if is_message_id_or_template(text, start, at) else start


def _after_other_address(text: str, start: int, at: int) -> int:
    """Move the start of a local part out of the domain of an address that touches it."""
    previous = text.rfind('@', max(0, start - 64), start)
    other = previous > 0 and text[previous - 1].isalnum() and re.compile(_DOMAIN).match(text, previous + 1, at)
    return at - len(text[other.end() : at].lstrip('._-')) if other and start < other.end() < at else start


def _is_address(address: str) -> bool:
    return not is_machine_name(address) and (address.isascii() or not _MENTION.search(address))


RULES = (
    Rule(
        'email',
        'personal',
        rf'(?!{_GIT_REMOTE}){_ANY_LOCAL}++@(?>{_DOMAIN})(?!{_REMOTE_PATH})(?={_LOGIN}|)',
        check=_is_address,
        trigger='@',  # With more, Hyperscan stops skipping over plain words and runs at a third of the speed.
        rewind=_local_start,
    ),
    Rule(
        'email',
        'personal',
        rf'(?:[\w.+-]|[(\[](?i:dot)[)\]]){{1,64}}{_AT_IN_BRACKETS}{_SPELT_DOMAIN}',
        trigger=rf'\w{_AT_IN_BRACKETS}',
        rewind=_bracketed_start,
    ),
    Rule(  # Any word could start an address with spaces in it, so with no label a stream could pass nothing on.
        'email',
        'personal',
        _SPELT_ADDRESS,
        label=_INTRODUCTIONS,
        joint=_TO_ADDRESS,
        trigger=rf'(?i: dot |\(dot\)|\[dot\]|(?:\(at\)|\[at\]) ?\w+\.| at (?:{_PROVIDERS})\.| @ \w+\.|골뱅이|닷컴)',
        rewind=_introduction_start,
        locate=_spelt_out,
    ),
)
