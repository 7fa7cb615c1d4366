"""Passwords known by their position: in a command, in a call that logs in, or on a line of a server's configuration."""

import re
from collections.abc import Iterable

from handrail_detectors.text.rules.randomness import is_jumble
from handrail_detectors.text.rules.rule import Rule, Span
from handrail_detectors.text.rules.secret_names import USER_LABEL, Holds
from handrail_detectors.text.rules.secret_values import is_secret
from handrail_detectors.text.rules.surroundings import QUOTE

_IN_WORD = '[!#-&(-_a-~]'
_QUOTED = (
    r"""[bu]?(?:'(?P<single>[ -&(-~]{1,128}+)'|"(?P<double>(?:[ !#-\[\]-~]|\\[ -~]){1,128}+)"|"""
    r'\\"(?P<escaped>[ !#-\[\]-~]{1,128}+)\\")'
)
_ARGUMENT = rf'(?:{_QUOTED}|(?P<bare>(?:(?!\\[nr"]){_IN_WORD})++))'

# Between the words of a command: on one line or several, in a list that is written out, or in one read as lines.
_GAP = r'(?: ++(?:\\\r?\n *+)?|\r?\n(?: *+- )?|["\'], ?["\'])'
_OPTION = rf'-{_IN_WORD}++(?:{_GAP}(?!-)(?:"{_IN_WORD}*+"|\'{_IN_WORD}*+\'|{_IN_WORD}++))?'
_OPTIONS = rf'(?:{_GAP}(?:{_OPTION}|[\w-]*+[.\\/@:$]{_IN_WORD}*+)){{0,8}}?{_GAP}'

_COMMANDS = {
    # After a space, MySQL's clients ask for the password and take the next word for a database.
    'mysql(?:dump|admin|import|sh)?|mariadb(?:-dump)?|7z[ar]? [aextl]': f'{_OPTIONS}-p',
    'sshpass|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell': f'{_OPTIONS}-p{_GAP}?',
    '(?:docker|podman|registry|skopeo|oras|az|oc|cf) login': f'{_OPTIONS}-p{_GAP}?',
    '(?i:psexec)': rf'(?:64)?(?i:\.exe)?{_OPTIONS}-p{_GAP}',
    'redis-cli|valkey-cli|redis-benchmark': f'{_OPTIONS}-a{_GAP}',
    'sqlcmd|ipmitool|mosquitto_[ps]ub|unzip': f'{_OPTIONS}-P{_GAP}?',
    'ldap(?:search|add|modify|delete|whoami)': f'{_OPTIONS}-w{_GAP}',
    'htpasswd -': rf'\w{{0,4}}?b\w{{0,4}} {_IN_WORD}++ {_IN_WORD}++ ',
    'rabbitmqctl ': f'(?:add_user|change_password) {_IN_WORD}++ ',
    'smbclient': rf'{_OPTIONS}-U ?[\w\\/.-]++%',
    'lftp': rf'{_OPTIONS}-u [\w.@-]++,',
    'ConvertTo-SecureString': f' (?:-String )?(?={QUOTE})',
    'stats auth |basic_auth ?=': r' ?[\w.@-]{1,64}:',
    '> (?:AUTH|auth) ': rf'(?:[a-z]{{1,32}} (?={_IN_WORD}))?',
    '-pass(?:in|out)? pass:': '',
    '(?i:identified )': rf'(?i:(?:with \w{{1,32}} )?by) (?={QUOTE})',
}

_READS_A_PASSWORD = (
    r'sudo (?:-\w )?-\w?S|(?:sudo )?(?:passwd --stdin|(?P<with_user>chpasswd))'
    r'|(?:docker|podman|helm registry|oras) login |gh auth login '
)

_PASSWORD_LABEL = '(?i:password|passwd|pass|pwd|pw)|비밀번호|비번|암호|패스워드'
_LONGEST_ECHO = 256

_ARGUMENT_BEFORE = r"""\s{0,32}+(?:[bu]?(?:\\?"[^"\n\x00]{0,96}+"|'[^'\n\x00]{0,96}+')|(?P<variable>[\w$.]{1,48}+)),"""
_TAKE_USER_AND_PASSWORD = 'auth|login|log_in|signin|sign_in|credentials?|authenticate|authentication'
_TAKE_ONE_MORE_FIRST = 'getConnection|DirectoryEntry|mysqli|mysqli?_connect|new PDO|PlainAuth|EmailAndPassword'


def _password(match: re.Match[str], holds: Holds = Holds.PASSWORD) -> Iterable[Span]:
    form = next(form for form in ('single', 'double', 'escaped', 'bare', 'value') if match.groupdict().get(form))
    value, start = match[form], match.start(form)
    if form == 'bare' and not is_jumble(value):
        value = value.rstrip('.,;)')
    return ((start, start + len(value)),) if is_secret(value, holds) else ()


def _password_in_call(match: re.Match[str]) -> Iterable[Span]:
    # After a variable, a plain word is as likely a role or a scheme: `require_auth(user, 'admin')`.
    if match['variable'] in ('ctx', 'context', 'req', 'request', 'self'):
        return ()
    return _password(match, Holds.CHOSEN_SECRET if match['variable'] else Holds.PASSWORD)


def _piped_password(match: re.Match[str]) -> Iterable[Span]:
    for start, end in _password(match):
        user, colon, password = match.string[start:end].partition(':')
        if not match['with_user']:
            yield start, end
        elif is_secret(password, Holds.PASSWORD):
            yield start + len(user + colon), end


def _echo_start(text: str, trigger_end: int) -> int:
    start = text.rfind('echo ', max(0, trigger_end - _LONGEST_ECHO), trigger_end)
    return start if start >= 0 else trigger_end


def _password_of_user(match: re.Match[str]) -> Iterable[Span]:
    """Take the second half of `-u user:password`, but not that of Docker's `-u user:group`."""
    is_group = match['value'].isdigit() or match['value'] in (match['user'], 'root', 'users', 'nogroup', 'staff')
    return () if is_group else _password(match)


def _password_in_pgpass(match: re.Match[str]) -> Iterable[Span]:
    before = match.string[max(0, match.start('whole') - 32) : match.start('whole')]
    if not re.search(r'(?:(?:\A|[\s"\'\x02])(?:[\w.-]+|\*)|[\w.-]{32})\Z', before):  # The host.
        return ()
    return _password(match, Holds.PASSWORD if re.fullmatch(r'\*|\d*43\d+', match['port']) else Holds.CHOSEN_SECRET)


def _directive(match: re.Match[str]) -> Iterable[Span]:
    """Take the word after a directive, unless it is part of a sentence about one."""
    return _password(match, Holds.CHOSEN_SECRET if match['sentence'] else Holds.PASSWORD)


def _after_a_user(match: re.Match[str]) -> Iterable[Span]:
    return _password(match, Holds.PASSWORD if match['both'] else Holds.CHOSEN_SECRET)


def _call(names: str, joint: str) -> Rule:
    return Rule(
        'assigned_secret',
        'secret',
        rf'{_QUOTED}(?=\s{{0,32}}+[,)\]])',
        setting=names,
        joint=rf'{joint}{_ARGUMENT_BEFORE}\s{{0,32}}+',
        trigger=rf'(?i:{names})["\' =:]{{0,3}}[(\[]',
        locate=_password_in_call,
        generic=True,
    )


RULES = (
    *(
        Rule(
            'assigned_secret', 'secret', f'(?:{start}){rest}{_ARGUMENT}', trigger=start, locate=_password, generic=True
        )
        for start, rest in _COMMANDS.items()
    ),
    Rule(
        'assigned_secret',
        'secret',
        rf'echo (?:-n )?{_ARGUMENT}(?= ?\| ?(?:{_READS_A_PASSWORD}))',
        trigger=r'\| ?(?:sudo|passwd|chpasswd|docker login|podman login|helm reg|oras login|gh auth)',
        rewind=_echo_start,
        locate=_piped_password,
        generic=True,
    ),
    Rule(
        'basic_auth',
        'secret',
        rf'(?<![\w-])(?:-u|--user|--proxy-user)(?:=|{_GAP}){QUOTE}?(?P<user>[\w.@+-]{{1,64}}):(?P<value>{_IN_WORD}++)',
        trigger=r'-(?:u|-user|-proxy-user)[=\s"\']',
        locate=_password_of_user,
        generic=True,
    ),
    Rule(
        'assigned_secret',
        'secret',
        rf'(?:requirepass|masterauth|auth-pass [\w-]{{1,32}}){_GAP}{_ARGUMENT}(?=(?P<sentence> [a-z])|)',
        trigger='requirepass|masterauth|auth-pass ',
        locate=_directive,
        generic=True,
    ),
    Rule(
        'assigned_secret',
        'secret',
        r':(?P<port>\d{4,5}|\*):(?![0-9a-f]{1,4}:[0-9a-f]{1,4}:)(?:[A-Za-z_][\w.-]*+|\*):(?:[A-Za-z_][\w.@-]*+|\*):'
        rf'(?P<value>(?:(?!\\n){_IN_WORD})++)(?=["\'\r\n\x00]|\\n|\Z)',
        trigger=r':(?:\d{4,5}|\*):[A-Za-z_*]',
        locate=_password_in_pgpass,
        generic=True,
    ),
    Rule(  # "ID/PW: admin / ...", and the same with only the first label.
        'assigned_secret',
        'secret',
        rf'(?:{USER_LABEL} ?/ ?(?P<both>{_PASSWORD_LABEL})|계정|(?i:account|login|credentials))'
        r'(?: ?[:=] ?| (?:is|are) |[은는]? )'
        rf'[\w.@+-]{{1,64}}(?(both) ?/ ?| / )(?P<bare>{_IN_WORD}++)',
        trigger=r'(?i:(?:id|user|username|login|아이디|계정) ?/|(?:계정|account|login|credentials) ?[:은는]'
        r'|login is |credentials are )',
        locate=_after_a_user,
        generic=True,
    ),
    _call(_TAKE_USER_AND_PASSWORD, rf'(?:(?: ?= ?)?\(|(?<=auth){QUOTE}?(?:: ?| ?= ?)[(\[])'),
    _call(_TAKE_ONE_MORE_FIRST, r'\(' + _ARGUMENT_BEFORE.replace('?P<variable>', '?:')),
    Rule(  # The same pair in a structured value, which is read as two lines.
        'assigned_secret',
        'secret',
        r'auth=\x02[!-~]{1,96}+\n(?P<value>[ -~]++)(?=\x00|\Z)',
        locate=_password,
        generic=True,
    ),
)
