"""What the guard knows of programs: which connect to a host, which run others, and which do neither."""

import re
from typing import Final, Literal, NamedTuple


class Client(NamedTuple):
    """A program that connects to the hosts that its arguments name."""

    value_options: str
    """The short options that take a value."""
    operands: Literal['first', 'all', 'remote_files', 'settings', 'none'] = 'first'
    """Which operands are destinations. A colon marks a remote file, and a setting is like `host=db`."""
    host_options: tuple[str, ...] = ()
    """The options whose value is a host, or a list of them."""
    route_options: tuple[str, ...] = ()
    """The options whose value ends in `:host:port`."""
    setting_options: tuple[str, ...] = ()
    """The options whose value is a setting."""
    file_options: tuple[str, ...] = ()
    """The options whose value is a local file."""
    attached_options: str = ''
    """The short options that take a value only in the same word."""


_CURL_PROXIES: Final = ('-x', '--proxy', '--proxy1.0', '--preproxy', '--socks4', '--socks4a', '--socks5-hostname')
_MYSQL: Final = Client('DehPSu', 'none', ('-h', '--host'), attached_options='p')
_POSTGRES: Final = Client('dhptU', 'settings', ('-h', '--host'), setting_options=('-d', '--dbname'))

CLIENTS: Final = {
    'curl': Client(
        'AbcCdDeEFHKmoPQrtTuUwxXyYz',
        'all',
        _CURL_PROXIES,
        route_options=('--connect-to',),
        file_options=('-o', '--output', '-T', '--upload-file'),
    ),
    'wget': Client(
        'aABDeiIloOPQRtTUwX', 'all', setting_options=('-e', '--execute'), file_options=('-o', '-O', '--output-document')
    ),
    'ssh': Client(
        'bBcDeEFiIJlLmoOpQRSwW',
        host_options=('-J', '-W'),
        route_options=('-L', '-R'),
        setting_options=('-o',),
        file_options=('-i', '-F'),
    ),
    'sftp': Client('bBcDFiJloPRsS', host_options=('-J',), setting_options=('-o',), file_options=('-i', '-b')),
    'scp': Client('cDFiJloPSX', 'remote_files', ('-J',), setting_options=('-o',)),
    'rsync': Client('BefMT', 'remote_files'),
    'ftp': Client('P'),
    'telnet': Client('belnX'),
    'nc': Client('eiIOpqsTwxX', host_options=('-x',)),
    'ncat': Client('ceipsw', host_options=('--proxy',)),
    'netcat': Client('eipqswxX', host_options=('-x',)),
    'ping': Client('ciIlstwW'),
    'traceroute': Client('fimpqsw'),
    'nslookup': Client('', 'all'),
    'psql': _POSTGRES._replace(value_options='cdfFhLopPRTUv'),
    'pg_dump': _POSTGRES._replace(value_options='deEfFhjnNpStTUZ'),
    'pg_restore': _POSTGRES._replace(value_options='dfFhIjLnNpPStTU'),
    'pg_isready': _POSTGRES,
    'mysql': _MYSQL,
    'mariadb': _MYSQL,
    'mysqladmin': _MYSQL._replace(value_options='hPSu'),
    'mysqldump': _MYSQL._replace(value_options='hPrSTuw'),
    'redis-cli': Client('ahnpu', 'none', ('-h',)),
    'mongosh': Client('fpu', 'none', ('--host',)),
}
# Long options that take no value.
LONG_FLAGS: Final = frozenset({'--', '--url', '--silent', '--quiet', '--verbose', '--location', '--fail', '--insecure'})
# Long options of curl and wget that take one. The word after any other may be an operand, and so a host.
LONG_VALUE_OPTIONS: Final = frozenset(
    f'--{name}'
    for names in (
        'request method header user-agent referer cookie cookie-jar load-cookies save-cookies range body-file',
        'data data-raw data-binary data-ascii data-urlencode json form form-string post-data post-file body-data',
        'user password http-user http-password proxy-user proxy-password proxy-header oauth2-bearer url-query',
        'cert cert-type key key-type pass cacert capath ciphers tls-max certificate private-key ca-certificate',
        'max-time connect-timeout timeout read-timeout keepalive-time retry retry-delay retry-max-time tries wait',
        'waitretry limit-rate speed-limit speed-time max-redirs max-redirect max-filesize quota continue-at time-cond',
        'write-out dump-header output-dir output-file append-output directory-prefix cut-dirs stderr trace trace-ascii',
        'level accept reject progress restrict-file-names noproxy proto proto-redir netrc-file unix-socket resolve',
    )
    for name in names.split()
)
# Their arguments count only if they have the shape of a host.
OTHER_NETWORK_PROGRAMS: Final = ('dig', 'whois', 'nmap', 'socat')

# After their repository these take refspecs, which have a colon too.
GIT_TRANSFERS: Final = frozenset({'push', 'pull', 'fetch'})
GIT_NETWORK_COMMANDS: Final = GIT_TRANSFERS | {'clone', 'ls-remote', 'remote', 'submodule'}
GIT_VALUE_OPTIONS: Final = frozenset(
    {'-C', '-c', '--git-dir', '--work-tree', '--namespace', '-j', '--jobs', '-o', '--push-option', '--server-option'}
    | {'-s', '--strategy', '-X', '--strategy-option', '--exec', '--receive-pack', '--upload-pack', '--filter'}
    | {'--depth', '--deepen', '--shallow-since', '--shallow-exclude', '--refmap', '--negotiation-tip'}
)

SHELLS: Final = frozenset({'sh', 'bash', 'zsh', 'dash'})
# These take a command as one quoted word.
RUNNERS: Final = SHELLS | {'ssh', 'su', 'watch', 'eval', 'parallel', 'rsync', 'tmux', 'screen', 'flock'}
# What may stand before a program on a line of a script.
WRAPPERS: Final = RUNNERS.union(
    ('sudo', 'env', 'time', 'timeout', 'nohup', 'nice', 'exec', 'command', 'xargs', 'do', 'then', 'if'),
    ('docker', 'podman', 'kubectl'),
)
# These print their arguments, which a shell may then run.
PRINTERS: Final = frozenset({'echo', 'printf'})
# Their arguments are patterns and files, which they do not pass on.
SEARCHERS: Final = frozenset({'grep', 'egrep', 'fgrep'})

# A command made of these alone connects to nothing, so `grep logger.info` names no host.
LOCAL_COMMAND: Final = re.compile(
    r'(?:cat|cd|chmod|cp|cut|diff|du|echo|grep|head|jq|ls|mkdir|mv|printf|pwd|rg|rm|sort|stat|tail|touch|tr|uniq|wc'
    r'|git (?:add|blame|branch|checkout|commit|diff|grep|log|merge|mv|reset|restore|rm|show|stash|status|switch|tag'
    r'|config(?: --(?:global|local|system))? (?:--get|user\.\w+)))(?: |$)'
)
# These name programs and do not run them, as in `apt install curl jq`. Any other program may run its arguments.
NAMING_COMMAND: Final = re.compile(
    rf'(?:sudo )?(?:{LOCAL_COMMAND.pattern}'
    r'|(?:apt|apt-get|apt-cache|dpkg|apk|dnf|yum|rpm|pacman|brew|(?:pip3?|npm|conda) install|command -v'
    r'|which|whereis|type|man|pgrep|pkill|killall|systemctl|service|journalctl|ufw)(?: |$))'
)
# The value of these selects by label, and a label may start with a domain: `app.kubernetes.io/name=api`.
SELECTOR_OPTIONS: Final = {'kubectl': ('-l', '--selector')}
