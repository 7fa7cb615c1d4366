"""What the tests need of a durable engine."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from handrail_pydantic_ai import Guardrails

WORK = {}
"""By workflow id, the async function that is its body."""

_numbers = itertools.count()


@dataclass
class Finished:
    """A workflow that has ended."""

    id: str
    result: Any
    failure: tuple[str, str] | None
    """The name of the error's type, and its message."""
    recorded: str
    """All that the engine has stored of it, decoded."""
    units: list[str]
    """The names of its activities or steps."""


def model_on(provider):
    return OpenAIChatModel('gpt-5-scripted', provider=OpenAIProvider(openai_client=provider.client()))


class Engine(ABC):
    def agent(self, policy, provider, *, capabilities=(), durability=None, **options):
        guardrails = [] if policy is None else [Guardrails(policy)]
        capabilities = [*guardrails, *capabilities, self.capability(**durability or {})]
        return Agent(model_on(provider), name=f'agent{next(_numbers)}', capabilities=capabilities, **options)

    async def run(self, agent, prompt='Hi', **options):
        """Run the agent in a workflow that returns its output."""

        async def work():
            return (await agent.run(prompt, **options)).output

        return await self.execute(agent, work)

    @abstractmethod
    def capability(self, **options): ...

    @abstractmethod
    async def execute(self, agent, work):
        """Run `work` as a workflow's body, and return it `Finished`."""

    @abstractmethod
    async def replay(self, finished):
        """Run the workflow's code again on its records. Raises if it takes another path."""
