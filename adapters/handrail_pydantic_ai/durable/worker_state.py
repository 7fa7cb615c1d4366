"""Starts the adapter's state for one activity or step."""

from typing import Any, Final

from pydantic_ai import RunContext

from handrail import Policy
from handrail.adapter import Ticket, WorkerRun
from handrail_pydantic_ai.state import RunState

KEY: Final = 'handrail ticket'
"""Under which a ticket travels in settings or metadata, and its receipt comes back in metadata."""


def worker_state(policy: Policy, ctx: RunContext[Any], ticket: Ticket) -> tuple[RunState, WorkerRun]:
    run = WorkerRun(policy.plan, ticket, deps=ctx.deps)
    state = RunState(policy, ctx, run)
    state.trace_like(ctx)
    return state, run
