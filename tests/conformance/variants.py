"""The combinations of SDK, API and mode that a test runs under. Unmarked tests run under `USUAL`."""

import pytest

from tests.conformance.drivers import load_drivers

DRIVERS = load_drivers()
APIS = ('chat', 'responses')


def _variants(choose):
    return [
        pytest.param((driver, api, mode), id=f'{name}-{api}-{mode}')
        for name, driver in DRIVERS.items()
        for api, mode in choose(driver.stream_modes)
    ]


def _under(choose):
    return pytest.mark.parametrize('driver', _variants(choose), indirect=True)


def _streams(modes):
    """The main way to stream under both APIs, and the others under one API each."""
    return [(api, modes[0]) for api in APIS] + [(APIS[index % 2], mode) for index, mode in enumerate(modes[1:])]


USUAL = _variants(lambda modes: [(api, mode) for api in APIS for mode in ('run', modes[0])])

once_per_sdk = _under(lambda modes: [('responses', 'run')])
plain_and_streamed = _under(lambda modes: [('chat', 'run'), ('responses', modes[0])])
main_stream = _under(lambda modes: [(api, modes[0]) for api in APIS])
every_stream = _under(_streams)
every_mode = _under(lambda modes: [(api, 'run') for api in APIS] + _streams(modes))
responses_api = _under(lambda modes: [('responses', 'run'), ('responses', modes[0])])
