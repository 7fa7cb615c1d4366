"""Keeping URLs to a list of hosts."""

from collections.abc import Callable, Collection
from typing import Any, Final

from handrail.calls import payload_of
from handrail.errors import PolicyError
from handrail.values import LimitExceeded, read_texts
from handrail.verdicts import GuardrailResult
from handrail_detectors.options import strings_in
from handrail_detectors.tools.url_parsing import UNCLEAR, Address, addresses_in, parse_host

# The host itself can carry stolen data, so it goes in `info` and never in the message.
_NOT_LISTED: Final = 'Blocked: a URL leads to a host that is not allowed.'
_AMBIGUOUS: Final = GuardrailResult.block('Blocked: a URL has no clear host. Write it as https://host/path.')


def allowed_urls(hosts: Collection[str]) -> Callable[[Any], GuardrailResult]:
    """Block a value that holds a URL whose host is not listed, or is unclear.

    `example.com` allows that host on any port, `example.com:8443` on one, and `*.example.com` all its subdomains.
    """
    exact: set[Address] = set()
    parents: set[Address] = set()
    for entry in strings_in(hosts, 'allowed_urls', 'hosts', may_be_empty=True):
        address = parse_host(entry.strip().removeprefix('*.'))
        if address is UNCLEAR:
            raise PolicyError(
                "allowed_urls: each of `hosts` must be like 'example.com', '*.example.com' or 'localhost:8000', "
                'with no scheme or path.'
            )
        (parents if entry.strip().startswith('*.') else exact).add(address)
    return _AllowedUrls(frozenset(exact), frozenset(parents))


class _AllowedUrls:
    __name__ = 'allowed_urls'
    scans = True

    def __init__(self, exact: frozenset[Address], parents: frozenset[Address]) -> None:
        self._exact = exact
        self._parents = parents

    def __call__(self, subject: Any) -> GuardrailResult:
        try:
            texts = read_texts(payload_of(subject))
        except LimitExceeded as limit:
            return GuardrailResult.block(str(limit))
        for text, name in zip(texts.strings, texts.names, strict=True):
            for address in addresses_in(text, name):
                if address is UNCLEAR:
                    return _AMBIGUOUS
                if not self._allows(*address):
                    return GuardrailResult.block(_NOT_LISTED, info={'host': address.host})
        return texts.verdict({})

    def _allows(self, host: str, port: int | None) -> bool:
        listed = self._exact
        while host:
            if (host, None) in listed or (host, port) in listed:
                return True
            host, listed = host.partition('.')[2], self._parents
        return False
