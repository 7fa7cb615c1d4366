"""What the suite needs from an SDK. A module `<sdk>_driver.py` in this folder that sets `DRIVER` joins every test.

A driver does what a user of its SDK would do, through public API, and no more. It never cleans, filters or checks
anything: whatever the SDK hands to it goes into the `Outcome` as it is.
"""

import asyncio
import base64
import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic_core import to_jsonable_python

from handrail import Policy
from handrail.history import HistoryItem
from tests.conformance.surfaces import text_of
from tests.provider import Provider
from tests.provider.requests import Api

Surface = Literal['result', 'history', 'state', 'events', 'sdk spans', 'error']

MODEL = 'gpt-5-scripted'  # The SDKs take it for a reasoning model, and it never retires.
CLAUDE = 'claude-opus-5-5-scripted'
MAX_TOKENS = 2000
PNG = base64.b64decode('iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==')


class ToolError(Exception):
    """Raised by a tool: the driver has its SDK show the message to the model. Other exceptions end the run."""


@dataclass(frozen=True)
class Image:
    """A PNG attachment in a prompt."""

    data: bytes = PNG


@dataclass(frozen=True)
class File:
    """A file in a prompt, under one of OpenAI's APIs."""

    data: bytes
    media_type: str = 'text/csv'

    @property
    def url(self) -> str:
        return f'data:{self.media_type};base64,{base64.b64encode(self.data).decode()}'


@dataclass(frozen=True)
class NeedsApproval:
    """A tool that the SDK itself pauses for, whatever the policy says."""

    function: Callable[..., Any]


@dataclass(frozen=True)
class Approval:
    """A pending call, as the person who decides sees it."""

    call_id: str
    tool: str
    args: dict[str, Any]
    reason: str | None


Answer = bool | dict[str, Any]
"""Approve, reject, or approve with these arguments. Where the SDK cannot edit a call, edit the stored state."""


@dataclass(frozen=True)
class Turn:
    """What one run starts from."""

    prompt: str | Sequence[str | Image | File] | None = None
    """One user message. `None` goes on from `history` or `state`."""
    history: Sequence[HistoryItem] = ()
    """Earlier items, handed in by the caller. With no prompt it may end in a result that the caller supplies."""
    after: 'Outcome | None' = None
    """The turn that this one follows, even if that one raised."""
    state: str | None = None
    """An `Outcome.state` to resume, perhaps from another process."""
    answers: Mapping[str, Answer] = field(default_factory=dict)
    """By call id."""
    deps: Any = None
    conversation_id: str | None = None
    """Named in whatever way the adapter documents, without leaving history to the provider."""
    leave_early: bool = False
    """Stop reading at the first streamed text, and close the stream as the SDK documents."""


@dataclass
class Outcome:
    """What a run gave its caller. It fills as the run goes, so it can be read after a failure or cancellation."""

    watched: bool = False
    transcribed: bool = False
    output: Any = None
    """The final output; `None` when the run raised or paused."""
    error: Exception | None = None
    shown: list[str] = field(default_factory=list)
    """Streamed pieces of the model's text, each appended as it arrives. Not reasoning, refusals or arguments."""
    approvals: list[Approval] = field(default_factory=list)
    state: str | None = None
    """Set on a pause: JSON that holds everything needed to resume, history included."""
    input_tokens: int | None = None
    """The run's usage, also when it raised."""
    memory: Any = None
    """The driver's own: what it needs to run a turn `after` this one."""
    surfaces: defaultdict[str, str] = field(default_factory=lambda: defaultdict(str), repr=False)
    sources: defaultdict[str, str] = field(default_factory=lambda: defaultdict(str), repr=False)
    transcript: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list), repr=False)

    @property
    def text(self) -> str:
        return ''.join(self.shown)

    def see(self, surface: Surface, *objects: object, source: str = '') -> None:
        """Record SDK objects as they are at this moment.

        `events`: every stream event and partial value. `result`: the result object, raw responses and new items.
        `history`: the messages or session, also when the run raised. `sdk spans`: those outside OpenTelemetry.
        `state`: any serialised form of the run. Pass the values of properties too: only attributes are followed.
        `source` is one of the driver's `sources`.
        """
        if self.watched:
            text = text_of(*objects) + '\n'
            self.surfaces[surface] += text
            self.sources[source] += text

    def note(self, aspect: str, *values: object) -> None:
        """Write down values as JSON, for comparison with another run.

        `history`, `result`, `error data`, `sdk spans`, `hooks`, and `hooks of <call id>`: calls overlap in any order.
        `early span content`: what the SDK exports of a model call before any guard can have seen the response.
        """
        if self.transcribed:
            self.transcript[aspect].append(to_jsonable_python(values, fallback=repr, bytes_mode='base64'))


@dataclass
class Driver(ABC):
    """Tests may set the fields at any time before they build an agent."""

    name: ClassVar[str]
    stream_modes: ClassVar[tuple[str, ...]]
    """The SDK's ways to stream. The first runs the whole suite; the others run the streaming and leak tests."""
    modes_without_retry: ClassVar[tuple[str, ...]] = ()
    """Modes in which the SDK cannot ask the model again, so that an output `retry` ends in `OutputBlocked`."""
    snapshot_modes: ClassVar[tuple[str, ...]] = ()
    """Modes in which the reader gets the response so far, and shows its text only while it has no call."""
    early_result_modes: ClassVar[tuple[str, ...]] = ()
    """Modes in which the SDK hands over a paused run's result before it has validated the pending calls."""
    keeps_summaries: ClassVar[bool] = False
    """Whether the SDK keeps a summary from the Messages API in its history."""
    takes_bare_outputs: ClassVar[bool] = True
    """Whether the SDK takes an output type that is no object, such as a list."""
    apis_with_logprobs: ClassVar[tuple[Api, ...]] = ('chat', 'responses')
    """The APIs whose logprobs the SDK hands on."""
    refuses_blank_arguments: ClassVar[tuple[tuple[Api, str], ...]] = ()
    """Each API and mode in which the SDK takes a call with blank arguments for an invalid one."""
    resends_repeated_ids: ClassVar[bool] = False
    """Whether the SDK, with no policy too, sends back two calls with one id, which the Messages API refuses."""
    answers_blocked_prompts: ClassVar[bool]
    """Whether a blocked prompt's message is the answer of a plain-text run. Otherwise `InputBlocked` is raised."""
    validates_arguments: ClassVar[bool] = True
    """Otherwise the application does, and Handrail answers an invalid call in words of its own before that."""
    left_out: ClassVar[Mapping[str, Sequence[str]]] = {}
    """For a place that is no agent framework: each thing that it lacks, with patterns for the tests that need it."""

    provider: Provider
    api: Api
    mode: str = 'run'
    """`'run'`, or one of `stream_modes`."""
    stored: bool = True
    """Keep history in the SDK's session or as JSON. Otherwise pass on the result's own messages."""
    strict_schemas: bool = True
    """Turn this off for types, such as a `dict`, that an SDK's strict JSON schemas refuse."""
    tracing: Literal['off', 'plain', 'content'] = 'off'
    """The SDK's tracing and its content switch. OpenTelemetry spans go to the global tracer provider."""
    watched: bool = False
    transcribed: bool = False
    """Add hooks as an application would, and fill `Outcome.transcript`."""

    @property
    def streamed(self) -> bool:
        return self.mode != 'run'

    @property
    def sources(self) -> Sequence[str]:
        """Where a surface has several places, such as tables or stream modes: those that this mode must search."""
        return ()

    @abstractmethod
    def agent(self, policy: Policy | None, *, tools: Sequence[Any] = (), output_type: type = str) -> Any:
        """An agent on `provider`, named `MODEL`, that can pause for approval. `None` leaves Handrail out.

        A tool is a plain annotated function, sync or async, or a `NeedsApproval`, or comes from `as_tool`.
        """

    @abstractmethod
    def as_tool(self, agent: Any, name: str) -> Any:
        """A tool with one argument, `input`, that runs `agent` and returns its output."""

    @abstractmethod
    def ask(self) -> Callable[..., Any]:
        """The adapter's `ask_with` for a model on `provider`."""

    @abstractmethod
    def load_history(self, stored: Any) -> Outcome:
        """An outcome to run a turn `after`, from the JSON data in which the SDK stores a history."""

    @abstractmethod
    async def perform(self, agent: Any, turn: Turn, outcome: Outcome) -> None:
        """Run one turn in `mode` and fill `outcome`. Let exceptions through, after filling in what is known."""

    async def attempt(self, agent: Any, prompt: Any = None, **turn: Any) -> Outcome:
        """Run a turn that may fail."""
        return await self._record(agent, Turn(prompt, **turn), Outcome(self.watched, self.transcribed))

    async def run(self, agent: Any, prompt: Any = None, **turn: Any) -> Outcome:
        """Run a turn that must not fail."""
        outcome = await self.attempt(agent, prompt, **turn)
        if outcome.error:
            raise outcome.error
        return outcome

    def start(self, agent: Any, prompt: Any = None, **turn: Any) -> tuple['asyncio.Task[Outcome]', Outcome]:
        """Attempt a turn in a task of its own."""
        outcome = Outcome(self.watched, self.transcribed)
        return asyncio.create_task(self._record(agent, Turn(prompt, **turn), outcome)), outcome

    async def _record(self, agent: Any, turn: Turn, outcome: Outcome) -> Outcome:
        try:
            await self.perform(agent, turn, outcome)
        except Exception as error:
            outcome.error = error
            outcome.see('error', error)
        outcome.see('result', outcome.output)
        outcome.see('events', outcome.text)
        outcome.see('state', outcome.state, outcome.approvals)
        return outcome


def load_drivers() -> dict[str, type[Driver]]:
    modules = [module.name for module in pkgutil.iter_modules(__path__) if module.name.endswith('_driver')]
    drivers = [importlib.import_module(f'{__name__}.{module}').DRIVER for module in modules]
    return {driver.name: driver for driver in drivers}
