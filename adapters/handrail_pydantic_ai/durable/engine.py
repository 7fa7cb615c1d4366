"""What Temporal and DBOS have in common: a capability on the agent that does a workflow's checks in a worker."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pydantic_ai import AbstractToolset, RunContext, ToolsetTool
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import CapabilityOrdering
from pydantic_ai.models import Model

from handrail import Policy
from handrail.adapter import Parameters, Ticket
from handrail_pydantic_ai.durable.interception import intercept
from handrail_pydantic_ai.durable.tool_workers import WorkerTools
from handrail_pydantic_ai.durable.worker_model import WorkerModel
from handrail_pydantic_ai.durable.worker_state import worker_state
from handrail_pydantic_ai.other_capabilities import ALL_OTHERS, OwnCapability
from handrail_pydantic_ai.tool_names import own_toolsets

RunInStep = Callable[[Callable[[RunContext[Any]], Awaitable[Any]], RunContext[Any]], Awaitable[Any]]
"""Takes a function that calls a tool with some context, and the workflow's context."""


class DurableEngine(OwnCapability):
    """One policy under one engine. It holds nothing of a run, so that any worker can use it."""

    def __init__(self, policy: Policy) -> None:
        self.id = 'handrail'
        self.policy = policy
        self.tools = WorkerTools(policy, self.like_original)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position='innermost', wrapped_by=ALL_OTHERS)

    def for_agent(self, agent: AbstractAgent[Any, Any]) -> 'DurableEngine':
        """The SDK binds an innermost capability last, when the agent has all its toolsets."""
        for toolset in filter(self.records_calls_of, own_toolsets(*agent.toolsets)):
            intercept(toolset)
        return self

    def get_wrapper_model(self, model: Model) -> Model | None:
        """The SDK asks again inside the activity or step that sends a request."""
        return WorkerModel(model, self.policy) if self.is_in_worker and self.policy.reviews_output else None

    async def perform(self, ctx: RunContext[Any], ticket: Ticket, value: Any, parameters: Parameters) -> dict[str, Any]:
        """Do a job in this worker."""
        _, run = worker_state(self.policy, ctx, ticket)
        return await run.perform(value, parameters)

    # What differs between engines

    room_for_history: int | None = None

    def like_original(self, cleaned: Exception, original: Exception) -> Exception:
        """A tool's cleaned error, such that the engine retries it just as it would the original."""
        return cleaned

    @property
    def is_replaying(self) -> bool:
        return False

    def running_guards(self) -> AbstractContextManager[object]:
        return nullcontext()

    @property
    @abstractmethod
    def is_in_worker(self) -> bool:
        """Whether this code runs in an activity or step."""

    @abstractmethod
    async def send(self, ticket: Ticket, value: Any, native: Any) -> dict[str, Any]:
        """See `handrail.adapter.Engine`."""

    @abstractmethod
    def records_calls_of(self, toolset: AbstractToolset[Any]) -> bool:
        """Whether the SDK runs this toolset's tools in activities or steps."""

    @abstractmethod
    def step_for(self, tool: ToolsetTool[Any]) -> RunInStep | None:
        """What runs any other toolset's tool in a step, or `None` if it stays in workflow code."""
