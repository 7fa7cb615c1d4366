"""The other capabilities and model wrappers of a run, and our place among them."""

from abc import ABCMeta
from functools import lru_cache
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, Instrumentation, WrapperCapability
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.models.wrapper import WrapperModel

from handrail import PolicyError


class OwnCapability(AbstractCapability[Any]):
    """The base of the capabilities that `Guardrails` adds to a run."""

    @property
    def has_wrap_run_event_stream(self) -> bool:
        return False  # True would make `run()` stream its model requests. The hook is called either way.


class _AnyOther(metaclass=ABCMeta):  # noqa: B024
    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return not issubclass(other, OwnCapability)


ALL_OTHERS = (cast(type[AbstractCapability[Any]], _AnyOther),)
"""For an ordering that also holds against capabilities that ask for the same position."""


def leaves(capability: AbstractCapability[Any]) -> list[AbstractCapability[Any]]:
    found: list[AbstractCapability[Any]] = []
    capability.apply(found.append)
    return found


def contains(group: AbstractCapability[Any], member: AbstractCapability[Any]) -> bool:
    """A wrapper may stand in for what it wraps, which `leaves` then leaves out."""
    return any(
        leaf is member or (isinstance(leaf, WrapperCapability) and contains(leaf.wrapped, member))
        for leaf in leaves(group)
    )


def wraps_outputs(agent: AbstractAgent[Any, Any] | None) -> bool:
    """Whether one of the agent's capabilities can change an output after the innermost one has judged it."""
    others = {*map(type, leaves(agent.root_capability))} - {Instrumentation} if agent else ()
    return any(_overrides(other, 'wrap_output_process', 'wrap_run') for other in others)


def is_watched(ctx: RunContext[Any], guard: AbstractCapability[Any]) -> bool:
    """Whether another capability gets responses, or a usage limit may end a request and store what it has so far."""
    limits = ctx.usage_limits
    if limits is not None and (limits.has_token_limits() or limits.cost_limit is not None):
        return True
    others = (other for other in ctx.capabilities.values() if other is not guard)
    return any(
        _overrides(type(other), 'after_model_request', 'get_wrapper_model', 'wrap_model_request') for other in others
    )


@lru_cache(maxsize=256)
def _overrides(capability: type, *hooks: str) -> bool:
    return any(getattr(capability, hook) is not getattr(AbstractCapability, hook) for hook in hooks)


def refuse_inner_tracing(model: Model) -> None:
    if isinstance(model, InstrumentedModel) and model.instrumentation_settings.include_content:
        raise PolicyError(
            'An InstrumentedModel inside another model would trace answers before the output guards see them. '
            'Remove it, and add the Instrumentation capability to the agent.'
        )
    if isinstance(model, WrapperModel):
        refuse_inner_tracing(model.wrapped)
    elif isinstance(model, FallbackModel):
        for inner in model.models:
            refuse_inner_tracing(inner)
