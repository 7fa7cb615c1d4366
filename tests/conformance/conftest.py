import asyncio
from fnmatch import fnmatch
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.conformance import allow_all
from tests.conformance.drivers import Driver
from tests.conformance.leaks import LeakSearch
from tests.conformance.recording import Recording
from tests.conformance.support import Tools
from tests.conformance.variants import FULL, USUAL
from tests.provider import Provider
from tests.provider.validity import faults


def pytest_collection_modifyitems(config, items):
    left_out = set(filter(is_left_out, items))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def is_left_out(item):
    if not item.path.is_relative_to(Path(__file__).parent) or not hasattr(item, 'callspec'):
        return False
    driver_type, *_ = item.callspec.params.get('driver', [Driver])
    name = f'{item.path.stem}::{item.name}'
    return any(fnmatch(name, pattern) for patterns in driver_type.left_out.values() for pattern in patterns)


@pytest.fixture(autouse=True)
def anyio_backend():
    """Runs every async test in this folder, on the only event loop that the SDKs support."""
    return 'asyncio'


@pytest.fixture
def provider():
    """Whatever a guard drops or rewrites, every request must remain one that a real provider would accept."""
    provider = Provider()
    yield provider
    assert faults(provider) == []


@pytest.fixture(scope='session')
def differences_by_conversation():
    return {}


@pytest.fixture(params=USUAL)
def driver(request, provider, differences_by_conversation):
    """Afterwards, the test's conversation is held twice more: with no policy, and with one that allows everything."""
    driver_type, api, mode = request.param
    driver = driver_type(provider, api, mode)
    if not (FULL or request.node.get_closest_marker('compared_with_unguarded')):
        yield driver
        return
    recording, spans = Recording(driver), request.getfixturevalue('spans')
    yield driver
    digest = recording.digest
    if digest not in differences_by_conversation:
        differences_by_conversation[digest] = asyncio.run(allow_all.differences(recording, spans))
    if found := differences_by_conversation[digest]:
        pytest.fail(allow_all.report(found), pytrace=False)


@pytest.fixture
def tools():
    return Tools()


@pytest.fixture(scope='session')
def span_exporter():
    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(TracerProvider())
    exporter = InMemorySpanExporter()
    trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))
    return exporter


@pytest.fixture
def spans(span_exporter):
    """A function that returns this test's finished OpenTelemetry spans."""
    span_exporter.clear()
    return span_exporter.get_finished_spans


@pytest.fixture
def leaks(driver, spans, caplog):
    return LeakSearch(driver, spans, caplog)
