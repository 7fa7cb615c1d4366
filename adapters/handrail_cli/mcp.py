"""`handrail mcp`: reads the options, and runs the proxy."""

import json
import logging
import os
import pkgutil
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import Any, Final
from urllib.parse import urlsplit

from handrail import Decision
from handrail.files import load_policy
from handrail_cli.exits import CLEAN, MISUSE, Misuse, crash_of
from handrail_cli.policies import policy_errors

_HEADER: Final = re.compile(r"([\w!#$%&'*+.^`|~-]+)=([A-Za-z_]\w*)", re.ASCII)


def run_proxy(
    path: str,
    command: Sequence[str],
    *,
    url: str | None,
    headers: Sequence[str],
    timeout: float,
    turn_gap: float,
    audit: str | None,
    deps: str | None,
) -> int:
    try:
        from handrail_mcp.proxy.serving import Url, serve
        from handrail_mcp.proxy.stdio import Stdio
    except ImportError as error:
        raise Misuse(str(error).replace('handrail_mcp', 'handrail mcp')) from None

    if _is_program(path):
        raise Misuse(f'{path} is a program, not a policy. Write: handrail mcp POLICY -- COMMAND')
    if command and re.match('https?://', command[0], re.IGNORECASE):
        raise Misuse("give the server's address after --url. What follows -- is a command.")
    if bool(command) == (url is not None):
        raise Misuse("give either the server's command after --, or --url.")
    if url is None and headers:
        raise Misuse('--header-from-env goes with --url. A command gets the environment as it is.')
    server = command if url is None else Url(_checked(url), dict(map(_header, headers)))

    client = Stdio()  # Before any code of the user's can print.
    _log_to_stderr()
    # Not the working folder: the client chooses that, and a coding agent could put guards of its own there.
    sys.path.append(os.path.dirname(os.path.abspath(path)))
    with policy_errors():
        policy = load_policy(path, on_decision=None if audit is None else _appender(audit))
        has_lasted = serve(client, policy, server, deps=_imported(deps), timeout=timeout, turn_gap=turn_gap)
    return CLEAN if has_lasted else MISUSE


def _is_program(path: str) -> bool:
    """Whether the policy's path is a program, as it is when the policy was left out before the server's command."""
    return not path.lower().endswith(('.yaml', '.yml', '.json')) and shutil.which(os.path.abspath(path)) is not None


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ('http', 'https') and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise Misuse('--url takes an address that starts with http:// or https://.')


def _header(option: str) -> tuple[str, str]:
    """Read `HEADER=VARIABLE` as a name and a value. No message quotes it, as it may hold the secret by mistake."""
    if (match := _HEADER.fullmatch(option)) is None:
        raise Misuse('--header-from-env takes a header and the name of a variable, as in Authorization=MCP_AUTH.')
    name, value = match[1], os.environ.get(match[2], '').strip()
    if not (value and value.isascii() and value.isprintable()):
        raise Misuse(f'the variable for the header {name} is not set, or is not one line of ASCII text.')
    return name, value


def _appender(path: str) -> Callable[[Decision], None]:
    log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def append(decision: Decision) -> None:
        os.write(log, json.dumps(decision.to_dict()).encode() + b'\n')  # One write, so that proxies can share a file.

    return append


def _imported(name: str | None) -> Any:
    try:
        return None if name is None else pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise Misuse(f'--deps: {error}.') from None
    except Exception as error:
        raise Misuse(f'--deps takes module:attribute, and failed with {crash_of(error)}.') from None


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter('handrail: %(message)s'))
    logger = logging.getLogger('handrail')
    logger.addHandler(handler)
    logger.propagate = False
