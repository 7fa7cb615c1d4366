"""The other capabilities and model wrappers of a run, and our place among them."""

from abc import ABCMeta
from typing import Any, cast

from pydantic_ai import UsageLimits
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, Instrumentation, WrapperCapability
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.models.wrapper import WrapperModel

from handrail import PolicyError
from handrail_pydantic_ai.sdk_internals import root_capability_of, uses_any

_ENCLOSING_HOOKS = ('wrap_model_request', 'wrap_output_process', 'wrap_run')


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
    """Whether `member` is in `group`, even behind a wrapper, which `leaves` may give in its place."""
    return any(
        leaf is member or (isinstance(leaf, WrapperCapability) and contains(leaf.wrapped, member))
        for leaf in leaves(group)
    )


def may_change_answers(agent: AbstractAgent[Any, Any] | None) -> bool:
    """Whether one of the agent's capabilities can give or change an answer outside the hooks of the innermost.

    Those given to a single run are not known before it starts.
    """
    others = leaves(root_capability_of(agent)) if agent else []
    return any(uses_any(other, _ENCLOSING_HOOKS) for other in others if not isinstance(other, Instrumentation))


def sees_responses(other: AbstractCapability[Any]) -> bool:
    return uses_any(other, ('after_model_request', 'get_wrapper_model', 'wrap_model_request'))


def may_cut_short(limits: UsageLimits | None) -> bool:
    """Whether a usage limit may end a request, and store the response as it is so far."""
    return limits is not None and (limits.has_token_limits() or limits.cost_limit is not None)


def refuse_inner_tracing(model: Model) -> None:
    """Raise if a model inside this one records content."""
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
