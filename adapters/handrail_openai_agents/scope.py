"""The state of one guarded run. Agents, tools and models are shared between runs, and find it in a context variable."""

from __future__ import annotations

import contextlib
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from agents import (
    Agent,
    AgentsException,
    OutputGuardrailBlockedMessageArgs,
    RunConfig,
    RunContextWrapper,
    Session,
    Tool,
)

from handrail import InputBlocked, OutputBlocked, Policy, PolicyError
from handrail.run import Run
from handrail.verdicts import BLOCKED_ANSWER
from handrail_openai_agents.items import Item, Transcript, as_items
from handrail_openai_agents.tripwires import InputTripwire, OutputTripwire

if TYPE_CHECKING:
    from handrail_openai_agents.calls import Call
    from handrail_openai_agents.model import Feedback

CURRENT: ContextVar[Scope | None] = ContextVar('handrail_openai_agents.scope', default=None)


class WiringError(PolicyError, AgentsException):
    """A `PolicyError` that the SDK lets through as it is."""

    def __init__(self, message: str) -> None:
        AgentsException.__init__(self, message)


class Scope:
    """`with scope:` goes round every call into the core: what the core raises there ends the run."""

    run: Run
    """Set by `begin`, before the SDK starts."""
    context: RunContextWrapper[Any] | None = None
    session: Session | None = None
    failure: Exception | None = None
    """What the caller gets, whatever the SDK makes of it on the way out."""
    awaits_model = False
    instructions: str | None = None
    answer_is_judged = False
    has_answered = False
    withheld: str | None = None
    """The placeholder, once an answer of the model's has been blocked."""
    saved: Item | None = None
    """The JSON of the state that this run resumes."""
    is_scrubbed = True
    """False until a resumed run's first request: the SDK gives no earlier chance to change a state's history."""

    def __init__(self, agent: Agent[Any], policy: Policy, config: RunConfig, parent: Scope | None = None) -> None:
        self.agent = agent
        self.policy = policy
        self.config = config
        self.parent = parent
        # An agent that runs as a tool is part of its caller's conversation: what one has read, the other may act on.
        before = parent.transcript() if parent and policy.reads_history else ()
        self.transcript: Transcript = Transcript(policy, before)
        self.notes: dict[str, Item] | None = {} if parent is None else parent.notes
        """By call id, what the person who approves it must see. `None` under the stock runner, which cannot show it."""
        self.feedback: list[Feedback] = []
        self.pending: list[Item] = []
        """Input added to a paused run. It joins the conversation after the paused calls' results."""
        self.cleaned: dict[str, Item] = {}
        """The items of a session or a resumed state that scrubbing changed, by their repr."""
        self.unsaved: list[Item] = []
        """Session writes that wait for the parallel guards."""

        # The current step.
        self.tools: list[Tool] = []
        self.response: list[Any] = []
        self.calls: dict[str, Call] = {}

    def begin(self, deps: Any, conversation_id: str | None) -> Run:
        self.run = run = Run(self.policy, deps=deps, conversation_id=conversation_id, history=self.transcript)
        run.trace_content = self.config.trace_include_sensitive_data
        return run

    @property
    def owner(self) -> Scope:
        """The outermost run under this policy. It warns of typos: a tool named may be any of its agents'."""
        return self.parent.owner if self.parent and self.parent.policy is self.policy else self

    def scrubbed(self, items: Any) -> list[Item]:
        return [self.cleaned.get(repr(item), item) for item in as_items(items)]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            raise self.fail(error) from None

    def fail(self, error: Exception) -> Exception:
        """Note what ends the run, and return what to raise inside the SDK."""
        if self.failure is None:
            if type(error) is InputBlocked and error.decision is not None:
                error = InputTripwire(error.decision)
            elif type(error) is OutputBlocked and error.decision is not None:
                error = OutputTripwire(error.decision, self.agent, self.placeholder(error))
            self.failure = error
        return self.stop()

    def stop(self) -> Exception:
        # The SDK writes an error's message into spans, and that of a guard's crash may quote the value.
        if isinstance(self.failure, AgentsException):
            return self.failure
        return AgentsException(f'A guardrail ended the run with {type(self.failure).__name__}.')

    def withhold(self, error: Exception) -> str:
        """Fail on a model's response, and return the text that takes its place.

        A hook raises the failure. Raised from the model, it would lose the response's usage and invite a retry.
        """
        self.fail(error)
        self.withheld = self.placeholder(error)
        return self.withheld

    def placeholder(self, error: Exception) -> str:
        """What history keeps of an answer that `error` stopped."""
        wording: Any = self.config.output_guardrail_blocked_message
        if callable(wording) and self.context is not None:
            guard = getattr(getattr(error, 'decision', None), 'guard', None) or 'handrail'
            with contextlib.suppress(Exception):  # As in the SDK, a formatter that fails gives the default.
                wording = wording(OutputGuardrailBlockedMessageArgs(BLOCKED_ANSWER, guard, self.agent, self.context))
        return wording if isinstance(wording, str) and wording else BLOCKED_ANSWER

    def refuse_unprotected(self, agent: Agent[Any]) -> None:
        if policy_of(agent) is not self.policy:
            fix = 'Pass the agent that protect() returned to RunState.from_json(), and protect every handoff target.'
            raise self.fail(WiringError(f"Agent {agent.name!r} is not protected by this run's policy. {fix}"))


def policy_of(agent: object) -> Policy | None:
    return getattr(type(agent), 'handrail_policy', None)


def scope_for(policy: Policy, context: RunContextWrapper[Any], *, derived: bool = False) -> Scope:
    """The guarded run that `context` belongs to. A `derived` context is one that the SDK made for a tool call."""
    scope = CURRENT.get()
    if scope is not None and scope.policy is policy:
        if scope.context is None and not derived:  # A resumed or nested run, whose context the SDK makes.
            scope.context, scope.run.deps = context, context.context
        if scope.context is context or (derived and scope.context and scope.context.usage is context.usage):
            return scope
    raise WiringError(
        'A protected agent, or a tool of one, ran outside GuardedRunner, where its policy cannot be enforced. '
        'Use GuardedRunner.run(protect(agent, policy), ...) in place of Runner.run(...).'
    )
