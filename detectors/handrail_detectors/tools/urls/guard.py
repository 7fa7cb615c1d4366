"""The `allowed_urls` guard: its list of hosts and its verdicts."""

import itertools
import re
from collections.abc import Collection
from typing import Any, Final, overload

from handrail.calls import ToolCallInfo, payload_of
from handrail.context import GuardContext
from handrail.errors import PolicyError
from handrail.stages import stages_allowing
from handrail.values import LimitExceeded, read_texts
from handrail.verdicts import GuardrailResult
from handrail_detectors.options import strings_in
from handrail_detectors.tools.otherwise import Objection, Otherwise
from handrail_detectors.tools.urls.addresses import Address, parse_authority
from handrail_detectors.tools.urls.fields import addresses_in_arguments, addresses_in_prose, addresses_of_bare_names

# The host itself can carry stolen data, so it goes in `info` and never in the message.
_NOT_LISTED: Final = 'a URL leads to a host that is not allowed'
_AMBIGUOUS: Final = 'a URL has no clear host'
_UNREADABLE: Final = 'the value is too large or too deeply nested to check'
_MAX_HOSTS_TOLD: Final = 10
# An entry with no user, query or setting, and no colon but a scheme's, a port's or those of an IPv6 address.
_WITHOUT_PASSWORD = re.compile(
    r'(?P<start>(?:\w++://)?(?:[^@:=?#/]*+(?::[0-9]{0,5})?|[0-9A-Fa-f:]*::[0-9A-Fa-f:]*+)/?)(?P<path>(?<=/)[^@]++)?'
)
_NOT_GIVEN: Final = object()


def allowed_urls(
    hosts: Collection[str], *, bare_domains: bool = False, otherwise: Otherwise = 'block'
) -> '_AllowedUrls':
    """Block a value that holds a URL whose host is not listed, or is unclear.

    `example.com` allows that host on any port, `example.com:8443` on one, and `*.example.com` all its subdomains.
    With `bare_domains`, a name such as `other.com` counts in running text too, for apps that turn it into a link.
    `otherwise` is the verdict on such a value. A stage that does not take it refuses the guard.
    """
    if not isinstance(bare_domains, bool):
        raise PolicyError('allowed_urls: `bare_domains` must be true or false.')
    entries = [entry.strip() for entry in strings_in(hosts, 'allowed_urls', 'hosts', may_be_empty=True)]
    return _AllowedUrls(entries, bare_domains, otherwise)


def _parse_entry(entry: str, number: int) -> Address:
    address = parse_authority(entry.removeprefix('*.'))
    if address.is_clear and '@' not in entry:
        return address
    name = f'entry {number}'
    if harmless := _WITHOUT_PASSWORD.fullmatch(entry):  # A path can be a secret too, as that of a webhook is.
        name = repr(harmless['start'] + ('…' if harmless['path'] else ''))
    raise PolicyError(
        f"allowed_urls: {name} in `hosts` must be like 'example.com', '*.example.com' or 'localhost:8000', "
        'with no scheme, user or path.'
    )


class _AllowedUrls:
    __name__ = 'allowed_urls'
    scans = True

    def __init__(self, entries: list[str], bare_domains: bool, otherwise: Otherwise) -> None:
        self._objection = Objection(otherwise, 'allowed_urls')
        self._otherwise = otherwise
        self.stages = stages_allowing(otherwise)
        addresses = {entry: _parse_entry(entry, number) for number, entry in enumerate(entries, start=1)}
        self._exact = {(host, port) for entry, (host, port, _) in addresses.items() if not entry.startswith('*.')}
        self._parents = {(host, port) for entry, (host, port, _) in addresses.items() if entry.startswith('*.')}
        self._bare_domains = bare_domains
        self._told_hosts = f'. Allowed hosts: {", ".join(addresses)}' if 0 < len(addresses) <= _MAX_HOSTS_TOLD else ''

    @overload
    def __call__(self, subject: Any, /) -> GuardrailResult: ...

    @overload
    def __call__(self, ctx: GuardContext[Any], subject: Any, /) -> GuardrailResult: ...

    def __call__(self, ctx: Any, subject: Any = _NOT_GIVEN, /) -> GuardrailResult:
        """Judge a subject. A policy passes its context first, since only the stage tells arguments from an answer."""
        if subject is _NOT_GIVEN:
            return self._judge(ctx, is_call=isinstance(ctx, ToolCallInfo | dict))
        return self._judge(subject, is_call=ctx.stage == 'tool_call')

    def _judge(self, subject: Any, *, is_call: bool) -> GuardrailResult:
        try:
            texts = read_texts(payload_of(subject))
        except LimitExceeded:
            return self._refuse(_UNREADABLE, '', is_call=is_call)
        addresses = addresses_in_arguments(texts) if is_call else addresses_in_prose(texts)
        if self._bare_domains:
            addresses = itertools.chain(addresses, addresses_of_bare_names(texts))
        for address in addresses:
            if address.host and not self._is_listed(address.host, address.port):
                return self._refuse(_NOT_LISTED, self._told_hosts, is_call=is_call, info={'host': address.host})
            if not address.is_clear:
                return self._refuse(_AMBIGUOUS, f'. Write it as https://host/path{self._told_hosts}', is_call=is_call)
        return texts.verdict({})

    def _refuse(self, problem: str, advice: str, *, is_call: bool, info: object = None) -> GuardrailResult:
        """Give the `otherwise` verdict. Advice is for the model that made a call: other messages may reach a person."""
        if is_call:
            return self._objection(problem if self._otherwise == 'approve' else problem + advice, info)
        if self._otherwise == 'retry':  # The usual wording speaks of a call.
            return GuardrailResult.retry(f'Rejected: {problem}.', info=info)
        return self._objection(problem, info)

    def _is_listed(self, host: str, port: int | None) -> bool:
        listed = self._exact
        while host:
            if (host, None) in listed or (host, port) in listed:
                return True
            host, listed = host.partition('.')[2], self._parents
        return False
