"""The other capabilities and model wrappers of a run, and our place among them."""

from abc import ABCMeta
from functools import lru_cache
from typing import Any, cast

from pydantic_ai import RunContext, UsageLimits
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, WrapperCapability
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.models.wrapper import WrapperModel

from handrail import PolicyError

HISTORY_HOOKS = ('compact_history', 'process_history')
RESPONSE_HOOKS = ('after_model_request', 'get_wrapper_model', 'wrap_model_request')
ENCLOSING_HOOKS = ('wrap_model_request', 'wrap_output_process', 'wrap_run')
"""These can give or change an answer outside the hooks of the innermost capability."""


class OwnCapability(AbstractCapability[Any]):
    """The base of the capabilities that `Guardrails` adds to a run."""

    def run_of(self, ctx: RunContext[Any]) -> Any:
        """The capability that acts for this one in the run of `ctx`."""
        return self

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


def agents_own(agent: AbstractAgent[Any, Any] | None) -> list[AbstractCapability[Any]]:
    """The capabilities that are known before a run starts: those given to the run itself are not."""
    if agent is None:
        return []
    return leaves(getattr(agent, 'effective_root_capability', None) or agent.root_capability)  # 2.81 has no such view.


def hooks_of(other: AbstractCapability[Any]) -> set[str]:
    """Those that `other` uses, of the hooks that decide when we must act."""
    # `Hooks` and wrappers override every hook, and say only privately which are in use. If that goes, all count.
    return {hook for hook in _overridden(type(other)) if getattr(other, f'_has_{hook}', True)}


def may_cut_short(limits: UsageLimits | None) -> bool:
    """Whether a usage limit may end a request, and store the response as it is so far."""
    return limits is not None and (limits.has_token_limits() or limits.cost_limit is not None)


@lru_cache(maxsize=256)
def _overridden(capability: type) -> list[str]:
    hooks = {*HISTORY_HOOKS, *RESPONSE_HOOKS, *ENCLOSING_HOOKS}
    return [hook for hook in hooks if getattr(capability, hook) is not getattr(AbstractCapability, hook)]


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
