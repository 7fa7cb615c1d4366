"""The cases that `pytest --sample` runs. The choice is the same in every run.

Every test function keeps at least one case, and a conformance test one under each adapter.
"""

from collections import defaultdict
from hashlib import sha256
from pathlib import Path

TESTS = Path(__file__).parent


def sample_of(items):
    cases_by_test = defaultdict(list)
    for item in items:
        cases_by_test[item.path, item.originalname, _driver_type(item)].append(item)
    return {
        case
        for (path, *_), cases in cases_by_test.items()
        for case in sorted(cases, key=lambda item: sha256(item.nodeid.encode()).digest())[:: _step(path)]
    }


def _step(path):
    """One case in so many runs. Only tests that run an agent or a server cost enough to be thinned out."""
    folder = path.relative_to(TESTS).parts[0]
    if folder == 'conformance':
        return 10
    return 3 if folder.endswith('_adapter') or folder == 'durable' else 1


def _driver_type(item):
    if hasattr(item, 'callspec') and 'driver' in item.callspec.params:
        return item.callspec.params['driver'][0]
    return None
