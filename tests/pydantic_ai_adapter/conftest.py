import pytest

from tests.conformance.support import Tools
from tests.pydantic_ai_adapter.rig import Rig


@pytest.fixture(autouse=True)
def anyio_backend():
    return 'asyncio'


@pytest.fixture
def rig():
    return Rig()


@pytest.fixture
def tools():
    return Tools()
