"""Runs a policy under a durable engine, which records what passes between a workflow and its workers, and replays it.

The workflow has a `WorkflowRun`. It judges what it can with no I/O, and never holds a raw result, a raw answer or a
real value for a stand-in. All else is judged in an activity or step by a `WorkerRun`, which starts from a ticket of
the workflow's and sends back a receipt.
"""

from handrail.adapter.durable.records import Ticket
from handrail.adapter.durable.worker_run import WorkerRun
from handrail.adapter.durable.workflow_checker import Engine
from handrail.adapter.durable.workflow_run import WorkflowRun, prepare_for_workflows

__all__ = ['Engine', 'Ticket', 'WorkerRun', 'WorkflowRun', 'prepare_for_workflows']
