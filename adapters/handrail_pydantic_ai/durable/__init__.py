"""Enforces a policy on an agent that runs in a Temporal or DBOS workflow."""

from handrail_pydantic_ai.durable.construction import bind_to_engine, is_supported
from handrail_pydantic_ai.durable.engine import DurableEngine
from handrail_pydantic_ai.durable.hooks import with_workflow_hooks

__all__ = ['DurableEngine', 'bind_to_engine', 'is_supported', 'with_workflow_hooks']
