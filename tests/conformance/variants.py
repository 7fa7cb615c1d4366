"""The combinations of SDK, API and mode that a test runs under.

An unmarked test runs under each SDK twice: plain on Chat Completions and streamed on Responses. One marked
`sparingly` runs once. With `CONFORMANCE=full` in the environment, both kinds run plain and streamed on those APIs and
on Anthropic's Messages.
"""

import os

import pytest

from tests.conformance.drivers import load_drivers

DRIVERS = load_drivers()
OPENAI_APIS = ('chat', 'responses')
APIS = (*OPENAI_APIS, 'messages')
FULL = os.environ.get('CONFORMANCE') == 'full'


def _variants(choose, drivers=DRIVERS):
    return [
        pytest.param((driver, api, mode), id=f'{name}-{api}-{mode}')
        for name, driver in drivers.items()
        for api, mode in choose(*driver.stream_modes)
    ]


def _under(choose, drivers=DRIVERS):
    return pytest.mark.parametrize('driver', _variants(choose, drivers), indirect=True)


def _one(main, *others):
    return [('responses', 'run')]


def _two(main, *others):
    return [('chat', 'run'), ('responses', main)]


def _three(main, *others):
    return [*_two(main), ('messages', 'run')]


def _plain_and_streamed_on(*apis):
    return lambda main, *others: [(api, mode) for api in apis for mode in ('run', main)]


def _streams(main, *others):
    """The main way to stream under every API, and the others under one API each."""
    return [(api, main) for api in APIS] + [(OPENAI_APIS[index % 2], mode) for index, mode in enumerate(others)]


_all = _plain_and_streamed_on(*APIS)

USUAL = _variants(_all if FULL else _two)

once_per_sdk = _under(_one)
sparingly = _under(_all if FULL else _one)
plain_and_streamed = _under(_two)
not_on_messages = _under(_plain_and_streamed_on(*OPENAI_APIS) if FULL else _two)
once_per_api = _under(_all if FULL else _three)
every_api = _under(_all)
openai_apis = _under(_plain_and_streamed_on(*OPENAI_APIS))
responses_api = _under(_plain_and_streamed_on('responses'))
messages_api = _under(_plain_and_streamed_on('messages'))
keeping_summaries = _under(
    _plain_and_streamed_on('messages'), {name: driver for name, driver in DRIVERS.items() if driver.keeps_summaries}
)
taking_bare_outputs = _under(
    _all if FULL else _two, {name: driver for name, driver in DRIVERS.items() if driver.takes_bare_outputs}
)
apis_with_several_parts = _under(_plain_and_streamed_on('responses', 'messages'))
main_stream = _under(lambda main, *others: [(api, main) for api in APIS])
every_stream = _under(_streams)
every_mode = _under(lambda *modes: [(api, 'run') for api in APIS] + _streams(*modes))
