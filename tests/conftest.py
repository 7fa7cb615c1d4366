import gc
import os

from hypothesis import settings

# No test may export traces to a provider, in this process or in one that it starts.
os.environ.pop('OPENAI_API_KEY', None)
os.environ['LANGSMITH_TRACING'] = os.environ['LANGSMITH_TRACING_V2'] = 'false'

settings.register_profile('seeded', derandomize=True, deadline=None, database=None)
settings.load_profile('seeded')

# The SDKs and the collected tests are millions of objects that live to the end. Searching them for garbage again and
# again would take a tenth of the run.
gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()
