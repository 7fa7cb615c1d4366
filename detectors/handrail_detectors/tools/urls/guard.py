"""The `allowed_urls` guard: its list of hosts and its verdicts."""

import itertools
from collections.abc import Collection
from typing import Any, Final, overload

from handrail.calls import ToolCallInfo, payload_of
from handrail.context import GuardContext
from handrail.errors import PolicyError
from handrail.values import LimitExceeded, read_texts
from handrail.verdicts import GuardrailResult, stock_block
from handrail_detectors.options import strings_in
from handrail_detectors.tools.urls.addresses import Address, parse_authority
from handrail_detectors.tools.urls.readings import addresses_in_arguments, addresses_in_prose, addresses_of_bare_names

# The host itself can carry stolen data, so it goes in `info` and never in the message.
_NOT_LISTED: Final = 'Blocked: a URL leads to a host that is not allowed.'
_AMBIGUOUS: Final = stock_block('Blocked: a URL has no clear host.')
_AMBIGUOUS_IN_CALL: Final = stock_block('Blocked: a URL has no clear host. Write it as https://host/path.')
_NOT_GIVEN: Final = object()


def allowed_urls(hosts: Collection[str], *, bare_domains: bool = False) -> '_AllowedUrls':
    """Block a value that holds a URL whose host is not listed, or is unclear.

    `example.com` allows that host on any port, `example.com:8443` on one, and `*.example.com` all its subdomains.
    With `bare_domains`, a name such as `other.com` counts in running text too, for apps that turn it into a link.
    """
    if not isinstance(bare_domains, bool):
        raise PolicyError('allowed_urls: `bare_domains` must be true or false.')
    exact: set[Address] = set()
    parents: set[Address] = set()
    for entry in map(str.strip, strings_in(hosts, 'allowed_urls', 'hosts', may_be_empty=True)):
        address = parse_authority(entry.removeprefix('*.'))
        if not address.is_clear or '@' in entry:
            raise PolicyError(
                "allowed_urls: each of `hosts` must be like 'example.com', '*.example.com' or 'localhost:8000', "
                'with no scheme or path.'
            )
        (parents if entry.startswith('*.') else exact).add(address)
    return _AllowedUrls(frozenset(exact), frozenset(parents), bare_domains)


class _AllowedUrls:
    __name__ = 'allowed_urls'
    scans = True

    def __init__(self, exact: frozenset[Address], parents: frozenset[Address], bare_domains: bool) -> None:
        self._exact = exact
        self._parents = parents
        self._bare_domains = bare_domains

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
        except LimitExceeded as limit:
            return stock_block(str(limit))
        addresses = addresses_in_arguments(texts) if is_call else addresses_in_prose(texts)
        if self._bare_domains:
            addresses = itertools.chain(addresses, addresses_of_bare_names(texts))
        for address in addresses:
            if address.host and not self._lists(address.host, address.port):
                return stock_block(_NOT_LISTED, info={'host': address.host})
            if not address.is_clear:
                return _AMBIGUOUS_IN_CALL if is_call else _AMBIGUOUS  # Only the model can act on advice.
        return texts.verdict({})

    def _lists(self, host: str, port: int | None) -> bool:
        listed = self._exact
        while host:
            if Address(host, None) in listed or Address(host, port) in listed:
                return True
            host, listed = host.partition('.')[2], self._parents
        return False
