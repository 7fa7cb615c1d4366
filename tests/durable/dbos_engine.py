"""DBOS on SQLite, in this process."""

import base64
import sqlite3
import uuid
from contextlib import closing, contextmanager, suppress

from dbos import DBOS, SetWorkflowID
from pydantic_ai.durable_exec.dbos import DBOSDurability

from tests.durable.engines import WORK, Engine, Finished


def config_for(database):
    quiet = {'run_admin_server': False, 'enable_otlp': False, 'log_level': 'CRITICAL'}
    return {
        'name': 'handrail-tests',
        'application_version': '1',
        'system_database_url': f'sqlite:///{database}',
    } | quiet


def stored_in(database, workflow_id):
    """Every row about a workflow, with its pickles decoded as far as their text."""
    texts = []
    with closing(sqlite3.connect(database)) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in connection.execute(f'SELECT * FROM {table}'):
                for value in map(str, row if workflow_id in row else ()):
                    texts.append(value)
                    with suppress(ValueError):
                        texts.append(base64.b64decode(value, validate=True).decode(errors='ignore'))
    return '\n'.join(texts)


@contextmanager
def running_dbos(folder):
    DBOS(config=config_for(folder / 'dbos.sqlite'))
    engine = DBOSEngine(folder / 'dbos.sqlite')
    DBOS.launch()
    try:
        yield engine
    finally:
        DBOS.destroy(destroy_registry=True)


class DBOSEngine(Engine):
    def __init__(self, database):
        self._database = database

        @DBOS.workflow()
        async def workflow(name):
            return await WORK[name]()

        self._workflow = workflow

    def capability(self, **options):
        return DBOSDurability(**options)

    async def execute(self, agent, work):
        WORK[name := uuid.uuid4().hex] = work
        result = failure = None
        try:
            with SetWorkflowID(name):
                result = await self._workflow(name)
        except Exception as error:
            failure = type(error).__name__, str(error)
        steps = [step['function_name'] for step in await DBOS.list_workflow_steps_async(name)]
        return Finished(name, result, failure, stored_in(self._database, name), steps)

    async def replay(self, finished):
        again = await DBOS.fork_workflow_async(finished.id, len(finished.units) + 1)
        try:
            assert (await again.get_result(polling_interval_sec=0.02), None) == (finished.result, finished.failure)
        except Exception as error:
            if (type(error).__name__, str(error)) != finished.failure:
                raise
