"""The combinations of SDK, API and mode that a test runs under.

An unmarked test runs under each SDK twice: plain on Chat Completions and streamed on Responses. One marked
`sparingly` runs once. With `CONFORMANCE=full` in the environment, both kinds run under all four combinations.
"""

import os

import pytest

from tests.conformance.drivers import load_drivers

DRIVERS = load_drivers()
APIS = ('chat', 'responses')
FULL = os.environ.get('CONFORMANCE') == 'full'


def _variants(choose):
    return [
        pytest.param((driver, api, mode), id=f'{name}-{api}-{mode}')
        for name, driver in DRIVERS.items()
        for api, mode in choose(*driver.stream_modes)
    ]


def _under(choose):
    return pytest.mark.parametrize('driver', _variants(choose), indirect=True)


def _one(main, *others):
    return [('responses', 'run')]


def _two(main, *others):
    return [('chat', 'run'), ('responses', main)]


def _four(main, *others):
    return [(api, mode) for api in APIS for mode in ('run', main)]


def _streams(main, *others):
    """The main way to stream under both APIs, and the others under one API each."""
    return [(api, main) for api in APIS] + [(APIS[index % 2], mode) for index, mode in enumerate(others)]


USUAL = _variants(_four if FULL else _two)

once_per_sdk = _under(_one)
sparingly = _under(_four if FULL else _one)
plain_and_streamed = _under(_two)
both_apis = _under(_four)
responses_api = _under(lambda main, *others: [('responses', 'run'), ('responses', main)])
main_stream = _under(lambda main, *others: [(api, main) for api in APIS])
every_stream = _under(_streams)
every_mode = _under(lambda *modes: [(api, 'run') for api in APIS] + _streams(*modes))
