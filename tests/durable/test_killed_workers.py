"""One workflow on three workers: the first is killed inside a tool, and the second while a person decides."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from dbos import DBOSClient

from handrail import Policy
from handrail_detectors import Pseudonymize
from tests.conformance.support import MARKER
from tests.durable import dbos_engine, temporal_engine, worker
from tests.redis_server import PATIENCE, redis_url  # noqa: F401

pytestmark = pytest.mark.heavy
ROOT = Path(__file__).parents[2]


class OnTemporal:
    def __init__(self, name, address):
        self.name, self.address = name, address

    async def start(self):
        client = await temporal_engine.connect(self.address)
        self.handle = await client.start_workflow('AnyWork', 'support', id=self.name, task_queue=self.name)

    async def is_paused(self):
        description = await self.handle.describe()
        return not description.raw_description.pending_activities

    async def approve(self):
        await self.handle.signal('approval', True)

    async def finish(self):
        return await self.handle.result(), temporal_engine.stored_in(await self.handle.fetch_history())


class OnDBOS:
    def __init__(self, name, database):
        self.name, self.database = name, database

    async def start(self):
        """The first worker does."""

    @contextmanager
    def client(self):
        client = DBOSClient(system_database_url=f'sqlite:///{self.database}')
        yield client
        client.destroy()

    async def is_paused(self):
        with self.client() as client:
            return any('handrail.call.' in step['function_name'] for step in client.list_workflow_steps(self.name)[-2:])

    async def approve(self):
        with self.client() as client:
            client.send(self.name, True, 'approval')

    async def finish(self):
        with self.client() as client:
            result = await (await client.retrieve_workflow_async(self.name)).get_result()
        return result, dbos_engine.stored_in(self.database, self.name)


@pytest.mark.parametrize('name', ['dbos', 'temporal'])
async def test_a_run_and_its_approval_outlive_their_workers(name, request, tmp_path, monkeypatch, redis_url):  # noqa: F811
    workflow_id = uuid.uuid4().hex
    variables = {'WORKFLOW_ID': workflow_id, 'REDIS_URL': redis_url, 'STORE_KEY': secrets.token_urlsafe()}
    if name == 'temporal':
        variables['TEMPORAL_ADDRESS'] = request.getfixturevalue('temporal_address')
        workflow = OnTemporal(workflow_id, variables['TEMPORAL_ADDRESS'])
    else:
        workflow = OnDBOS(workflow_id, tmp_path / 'dbos.sqlite')
    for key, value in variables.items():
        monkeypatch.setenv(key, value)
    monkeypatch.setenv('PYTHONPATH', str(ROOT), prepend=os.pathsep)

    @contextmanager
    def a_worker(**more):
        command = [sys.executable, '-m', 'tests.durable.worker', name]
        with subprocess.Popen(command, cwd=tmp_path, env=os.environ | more) as process:
            try:
                yield
            finally:
                process.kill()

    def logged(file):
        path = tmp_path / f'{file}.log'
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    async with asyncio.timeout(3 * PATIENCE):
        await workflow.start()
        with a_worker(HANG='1'):
            while not logged('tools'):
                await asyncio.sleep(0.05)
        with a_worker():
            while not (any(each['action'] == 'approve' for each in logged('audit')) and await workflow.is_paused()):
                await asyncio.sleep(0.05)
        await workflow.approve()
        with a_worker():
            result, recorded = await workflow.finish()

    restored = await Policy(Pseudonymize(store=worker.store())).restore(result, conversation_id=worker.CHAT)
    assert restored == f'Sent to {MARKER}.' and MARKER not in recorded
    assert logged('tools') == [['lookup', 7], ['lookup', 7], ['send', MARKER]]
    assert (logged('model'), len(logged('judge'))) == ([0, 1, 2], 2)
    assert [(each['stage'], each['action'], each['approval']) for each in logged('audit')] == [
        ('input', 'allow', None),
        ('tool_result', 'replace', None),
        ('tool_call', 'approve', None),
        ('tool_call', 'allow', 'approved'),
        ('tool_call', 'replace', None),  # The reveal.
        ('tool_result', 'allow', None),
        ('output', 'allow', None),
    ]
