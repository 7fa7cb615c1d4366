import gc
import os

import pytest
from hypothesis import settings

from tests.sampling import sample_of

# No test may export traces to a provider, in this process or in one that it starts.
os.environ.pop('OPENAI_API_KEY', None)
os.environ['LANGSMITH_TRACING'] = os.environ['LANGSMITH_TRACING_V2'] = 'false'

settings.register_profile('seeded', derandomize=True, deadline=None, database=None)
settings.load_profile('seeded')

# The SDKs and the collected tests are millions of objects that live to the end. Searching them for garbage again and
# again would take a tenth of the run.
gc.disable()


def pytest_addoption(parser):
    parser.addoption('--sample', action='store_true', help='run each test on a sample of its cases')


def pytest_configure(config):
    if config.getoption('sample'):
        settings.register_profile('sample', settings.get_profile('seeded'), max_examples=30)
        settings.load_profile('sample')


@pytest.hookimpl(trylast=True)  # After `-m` and `-k`, so that the sample comes from what they leave.
def pytest_collection_modifyitems(config, items):
    if config.getoption('sample'):
        kept = sample_of(items)
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()
