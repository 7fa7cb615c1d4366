"""A Temporal worker in this process, with the sandbox on and no more than Pydantic AI's own plugins."""

import uuid
from datetime import timedelta

from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin, TemporalDurability
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.worker import Replayer, Worker

from tests.durable.engines import WORK, Engine, Finished
from tests.durable.temporal_workflow import AnyWork


def connect(address):
    return Client.connect(address, plugins=[PydanticAIPlugin()])


def stored_in(history):
    return '\n'.join(event.SerializeToString().decode(errors='ignore') for event in history.events)


class TemporalEngine(Engine):
    def __init__(self, address):
        self.address = address

    def capability(self, **options):
        retries = RetryPolicy(maximum_attempts=2, initial_interval=timedelta(milliseconds=10))
        config = {'start_to_close_timeout': timedelta(seconds=60), 'retry_policy': retries}
        return TemporalDurability(activity_config=config, **options)

    async def execute(self, agent, work):
        WORK[name := uuid.uuid4().hex] = work
        client, result, failure = await connect(self.address), None, None
        # Without debug_mode, a busy machine looks like a deadlock.
        async with Worker(client, task_queue=name, workflows=[AnyWork], plugins=[AgentPlugin(agent)], debug_mode=True):
            limit = timedelta(seconds=60)
            handle = await client.start_workflow(AnyWork.run, name, id=name, task_queue=name, execution_timeout=limit)
            async for event in handle.fetch_history_events(wait_new_event=True):
                # Temporal would try a failed task again for ever.
                assert not event.workflow_task_failed_event_attributes.failure.message
            try:
                result = await handle.result()
            except WorkflowFailureError as error:
                while error.cause is not None and not hasattr(error, 'type'):
                    error = error.cause
                failure = str(error.type), error.message
        history = await handle.fetch_history()
        scheduled = (event.activity_task_scheduled_event_attributes.activity_type.name for event in history.events)
        return Finished(name, result, failure, stored_in(history), list(filter(None, scheduled)))

    async def replay(self, finished):
        history = await (await connect(self.address)).get_workflow_handle(finished.id).fetch_history()
        await Replayer(workflows=[AnyWork], plugins=[PydanticAIPlugin()], debug_mode=True).replay_workflow(history)
