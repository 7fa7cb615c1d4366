import pytest

from tests.durable.dbos_engine import running_dbos
from tests.durable.temporal_engine import TemporalEngine
from tests.provider import Provider
from tests.provider.validity import faults
from tests.temporal_server import running_temporal


@pytest.fixture(autouse=True)
def anyio_backend():
    return 'asyncio'


@pytest.fixture(scope='package')
def temporal_address():
    with running_temporal() as address:
        yield address


@pytest.fixture(scope='package')
def temporal(temporal_address):
    return TemporalEngine(temporal_address)


@pytest.fixture(scope='package')
def dbos(tmp_path_factory):
    with running_dbos(tmp_path_factory.mktemp('dbos')) as engine:
        yield engine


@pytest.fixture(params=['dbos', pytest.param('temporal', marks=pytest.mark.heavy)])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def provider():
    provider = Provider()
    yield provider
    assert faults(provider) == []
