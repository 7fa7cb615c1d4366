import pytest
from agents import set_trace_processors

from tests.conformance.support import Tools
from tests.openai_agents_adapter.support import Bench, Spans
from tests.provider import Provider


@pytest.fixture(autouse=True)
def anyio_backend():
    return 'asyncio'


@pytest.fixture(autouse=True)
def spans():
    """The SDK's spans. This also takes out the exporter, which would send them to OpenAI."""
    set_trace_processors([recorder := Spans()])
    return recorder


@pytest.fixture
def provider():
    return Provider()


@pytest.fixture
def tools():
    return Tools()


@pytest.fixture(params=['plain', 'streamed'])
def sdk(request, provider):
    return Bench(provider, is_streamed=request.param == 'streamed')


@pytest.fixture
def plain(provider):
    return Bench(provider, is_streamed=False)


@pytest.fixture
def streamed(provider):
    return Bench(provider, is_streamed=True)
