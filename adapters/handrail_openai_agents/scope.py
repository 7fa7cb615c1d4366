"""The state of one guarded run. Agents, tools and models are shared between runs, and find it in a context variable."""

import contextlib
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from agents import Agent, AgentsException, OutputGuardrailBlockedMessageArgs, RunConfig, RunContextWrapper, Tool

from handrail import InputBlocked, OutputBlocked, Policy, PolicyError
from handrail.adapter import BLOCKED_ANSWER, Part, Run
from handrail_openai_agents.tripwires import InputTripwire, OutputTripwire
from handrail_responses.items import Item


class WiringError(PolicyError, AgentsException):
    """A `PolicyError` that the SDK lets through as it is."""

    def __init__(self, message: str) -> None:
        AgentsException.__init__(self, message)


class SetAside(NamedTuple):
    """Signed reasoning that history has dropped, and that goes back to its provider for the rest of the run."""

    items: list[Item]
    position: int
    follows: list[Item]
    """The item before `position`, if any. Once that has gone, the signature is void."""


@dataclass(slots=True)
class Step:
    """One model call and the tool calls that it makes."""

    agent: Agent[Any]
    tools: list[Tool] = field(default_factory=list)
    instructions: str | None = None
    awaits_model: bool = False
    is_judged: bool = False
    output: list[Any] = field(default_factory=list)
    has_retry: bool = False
    """Whether a call or its result was sent back, so that no result may end the run."""
    withheld: str | None = None
    """The placeholder, if the model's response was blocked."""
    unparsed: str | None = None
    """An answer that does not fit the output type, where history has a placeholder."""


@dataclass
class Scope:
    """What the wrappers of one guarded run share.

    `with scope:` goes round calls into the core, and raises the run's failure in a form that suits the SDK.
    """

    policy: Policy
    run: Run
    config: RunConfig
    session: Any
    context: RunContextWrapper[Any] | None
    """`None` until the SDK has made it, for an agent that runs as a tool."""
    callers: tuple[Agent[Any], ...]
    """The agents of the guarded runs that this one is inside, outermost first."""
    step: Step
    has_renamed_tools: bool = False
    """Whether a tool has turned out to have guards under another name, which its supplied results must pass."""
    scrubs_session: bool = False
    """Whether guards changed anything that the session holds."""
    resumed_texts: frozenset[str] = frozenset()
    """Those of the state that this run resumes. They are scrubbed in each request, since a state cannot be edited."""
    added_prompts: list[Part] = field(default_factory=list)
    """Input added to a paused run. It joins `ctx.history` after the paused calls' results."""
    set_aside: list[SetAside] = field(default_factory=list)
    retries: list[str] = field(default_factory=list)
    """The instructions given since the model last wrote an item that history keeps."""
    unsaved: list[Item] = field(default_factory=list)
    """Session writes that wait for the parallel guards."""
    notes: dict[tuple[str, str | None], Item] = field(default_factory=dict)
    """What the person who approves a call must see, by its agent's name and its id."""
    waiting: dict[tuple[str, str | None], Item] = field(default_factory=dict)
    """The same for the calls of the state that this run resumes, as it was when they paused."""
    is_resuming: bool = False
    """Whether the answers about those calls have yet to be read."""

    @cached_property
    def guards_model(self) -> bool:
        """Whether the policy has work at a model call. It has none if its guards are done before the run starts."""
        covers = self.policy.covers
        is_late = covers('output') or covers('tool_call') or covers('tool_result')
        return is_late or self.policy.overlaps or self.policy.follows_conversation

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, Exception):  # A cancellation goes on its way.
            self.raise_failure()

    @property
    def failure(self) -> Exception | None:
        """What the caller gets, whatever the SDK makes of it on the way out."""
        error = self.run.failure
        if type(error) is InputBlocked and error.decision is not None:
            self.run.failure = InputTripwire(error.message, error.decision)
        elif type(error) is OutputBlocked and error.decision is not None:
            self.run.failure = OutputTripwire(error.message, error.decision, self.step.agent, self.placeholder())
        return self.run.failure

    def raise_failure(self) -> None:
        if self.run.failure is None:
            return
        if isinstance(failure := self.failure, AgentsException):
            raise failure from None
        # The SDK writes an error's message into spans, and a guard's crash may quote the value.
        raise AgentsException(f'A guardrail ended the run with {type(failure).__name__}.') from None

    def refuse(self, message: str) -> None:
        self.run.fail(WiringError(message))
        self.raise_failure()

    def placeholder(self) -> str:
        """What history keeps of an answer that the run's failure stopped."""
        wording: Any = self.config.output_guardrail_blocked_message
        if callable(wording) and self.context is not None:
            guard = getattr(getattr(self.run.failure, 'decision', None), 'guard', None) or 'handrail'
            with contextlib.suppress(Exception):  # As in the SDK, a formatter that fails gives the default.
                wording = wording(
                    OutputGuardrailBlockedMessageArgs(BLOCKED_ANSWER, guard, self.step.agent, self.context)
                )
        return wording if isinstance(wording, str) and wording else BLOCKED_ANSWER


CURRENT: ContextVar[Scope | None] = ContextVar('handrail_openai_agents.scope', default=None)


def policy_of(agent: object) -> Policy | None:
    return getattr(type(agent), 'handrail_policy', None)


def scope_for(policy: Policy, context: RunContextWrapper[Any], *, derived: bool = False) -> Scope:
    """The guarded run that `context` belongs to. A `derived` context is one that the SDK made for a tool call."""
    scope = CURRENT.get()
    if scope is not None and scope.policy is policy:
        if scope.context is None and not derived:
            scope.context = scope.run.settings.native = context
        if scope.context is context or (derived and scope.context and scope.context.usage is context.usage):
            return scope
    raise WiringError(
        'A protected agent, or a tool of one, ran outside GuardedRunner, where its policy cannot be enforced. '
        'Use GuardedRunner.run(protect(agent, policy), ...) in place of Runner.run(...).'
    )


def current_scope() -> Scope:
    scope = CURRENT.get()
    assert scope is not None, 'This is called only inside a guarded run.'
    return scope
