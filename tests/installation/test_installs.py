"""The package works outside the checkout. These tests download dependencies, so only `make test-install` runs them."""

import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.fakes.tiny_models import write_classifier
from tests.redis_server import running_redis
from tests.temporal_server import running_temporal

pytestmark = pytest.mark.installs
ROOT = Path(__file__).parents[2]
DECLARED = tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['optional-dependencies']
EXTRAS = [extra for extra in DECLARED if extra not in ('all', 'dev') and not extra.startswith('test')]

# uv takes a second where pip takes twenty, so pip installs only the smallest and the largest set.
UV = ['uv', 'pip', 'install', '--quiet', '--python', 'env']
PIP = ['pip', '--python', 'env', 'install', '--quiet', '--no-compile']

SDKS = {
    'agents': {'openai-agents', 'demo'},
    'anthropic': {'anthropic'},
    'dbos': {'dbos'},
    'langchain': {'langchain', 'demo'},
    'openai': {'openai', 'openai-agents', 'demo'},
    'pydantic_ai': {'pydantic-ai', 'dbos', 'temporal', 'demo'},
    'temporalio': {'temporal'},
    'torch': set(),
}
"""The extras that may bring each large package."""


@pytest.fixture(scope='module')
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp('dist')
    subprocess.run([sys.executable, '-m', 'uv', 'build', '--quiet', '--wheel', '--out-dir', folder, ROOT], check=True)
    # Older versions of pip refuse a git URL with no host.
    return {'wheel': next(folder.glob('*.whl')).as_uri(), 'git': f'git+file://localhost{ROOT}'}


@pytest.fixture(scope='module')
def variables(tmp_path_factory):
    """All that a job has in its environment."""
    classifier = tmp_path_factory.mktemp('models') / 'classifier'
    write_classifier(classifier)
    with running_redis() as url, running_temporal() as address:
        servers = {'REDIS_URL': url, 'TEMPORAL_ADDRESS': address}
        # The root holds the jobs and the scripted provider, and none of the product's packages.
        yield {'PYTHONPATH': str(ROOT), 'PATH': os.environ['PATH'], 'CLASSIFIER': str(classifier)} | servers


@pytest.fixture
def install(tmp_path, variables):
    """A function that installs into a new environment."""

    def install(*requirements, installer=UV):
        subprocess.run([sys.executable, '-m', 'venv', '--without-pip', 'env'], cwd=tmp_path, check=True)
        subprocess.run([sys.executable, '-m', *installer, *requirements], cwd=tmp_path, check=True)
        return Environment(tmp_path, variables)

    return install


@dataclass
class Environment:
    folder: Path
    variables: dict[str, str]

    def run(self, program, *arguments):
        command = [self.folder / 'env' / 'bin' / program, *arguments]
        options = {'input': '', 'capture_output': True, 'encoding': 'utf-8', 'timeout': 300}
        return subprocess.run(command, cwd=self.folder, env=self.variables, **options)

    def do_job_of(self, extra):
        finished = self.run('python', '-m', f'tests.installation.jobs.{extra.replace("-", "_")}')
        assert finished.returncode == 0, finished.stderr

    def has(self, package):
        return any(self.folder.glob(f'env/lib/*/site-packages/{package}'))


@pytest.mark.parametrize('extra', EXTRAS)
@pytest.mark.parametrize('source', ['wheel', 'git'])
def test_an_extra_installs_alone_and_does_its_main_job(source, extra, sources, install):
    environment = install(f'handrail[{extra}] @ {sources[source]}')
    environment.do_job_of(extra)
    assert list(filter(environment.has, SDKS)) == [package for package in SDKS if extra in SDKS[package]]


@pytest.mark.parametrize('source', ['wheel', 'git'])
def test_the_base_install_does_its_main_job(source, sources, install):
    only_wheels = ['--only-binary', ':all:'] if source == 'wheel' else []
    environment = install(*only_wheels, f'handrail @ {sources[source]}', installer=PIP)
    environment.do_job_of('base')
    assert not any(map(environment.has, SDKS))


def test_all_extras_work_together(sources, install):
    environment = install(f'handrail[all] @ {sources["git"]}', installer=PIP)
    for extra in EXTRAS:
        environment.do_job_of(extra)


def test_a_classifier_runs_beside_the_tokenizers_that_transformers_needs(sources, install):
    install(f'handrail[models] @ {sources["wheel"]}', 'tokenizers<1').do_job_of('models')


def test_an_error_names_the_extra_that_is_missing(sources, install, tmp_path):
    environment = install(f'handrail @ {sources["wheel"]}')
    for package, extra in {
        'handrail_clients': 'anthropic',
        'handrail_langchain': 'langchain',
        'handrail_mcp': 'mcp',
        'handrail_openai_agents': 'openai-agents',
        'handrail_pydantic_ai': 'pydantic-ai',
    }.items():
        assert f'handrail[{extra}]' in environment.run('python', '-c', f'import {package}').stderr.splitlines()[-1]
    for extra in ('commands', 'models', 'redis', 'sql'):
        assert f'handrail[{extra}]' in environment.run('python', '-m', f'tests.installation.jobs.{extra}').stderr

    (tmp_path / 'policy.yaml').write_text('tools: [{result_guard: redact_personal_data}]')
    finished = environment.run('handrail', 'mcp', 'policy.yaml', '--', 'true')
    [line] = finished.stderr.splitlines()
    assert (finished.returncode, finished.stdout) == (2, '') and 'handrail[mcp]' in line
