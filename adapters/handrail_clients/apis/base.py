"""What the exchange needs of a wire format."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from handrail.adapter import Edits, Outcome, Part, ResponseStream, Restorer

Json: TypeAlias = dict[str, Any]


class Tool(NamedTuple):
    """A tool that a request offers."""

    name: str
    schema: Json
    runs: Literal['as a function', 'at the caller', 'at the provider'] = 'as a function'
    """Only a function's calls and results can be read."""


class Reply(ABC):
    """One response of the model."""

    response: Json
    parts: list[Part]
    calls: list[Part]
    """Those of the parts that the caller is to run."""
    is_cut_short: bool
    """Whether it ran out of tokens."""

    @abstractmethod
    def items(self, edits: Edits) -> list[Json]:
        """What the model said, as messages or items of a conversation."""

    @abstractmethod
    def rebuilt(self, items: list[Json], edits: Edits) -> Json:
        """The response with other items. `edits` are those that the items have had."""


class Relay(ABC):
    """Makes one stream for the caller out of the streams of one or more responses."""

    stream: ResponseStream
    shown_id: str | None = None
    """The id by which a later request may name the response, where the stream has to keep that of the first."""

    @abstractmethod
    def begin(self, stream: ResponseStream, restorer: Restorer | None) -> None:
        """Start on the next response."""

    @abstractmethod
    async def feed(self, event: Json) -> list[Json]:
        """Take an event, and return those that may be shown now. Calls wait for `end`."""

    @abstractmethod
    async def poll(self) -> list[Json]:
        """The events that may be shown now that a sentence has had its verdict."""

    @abstractmethod
    def response(self) -> Json:
        """The response so far."""

    async def judge(self, reply: Reply) -> tuple[list[Any], Outcome]:
        """Judge the finished response. The list is for `show`."""
        return await self.stream.finish(reply.parts)

    @abstractmethod
    async def show(self, released: list[Any]) -> list[Json]:
        """The events for what was held until the verdict."""

    @abstractmethod
    def end(self, response: Json, earlier: list[Json]) -> list[Json]:
        """The last events: the calls of the guarded `response` and its ending. `earlier` items were shown before it."""


class Api(ABC):
    """One wire format. The first element of a part's `ref` is the position of its item."""

    history_key: ClassVar[str] = 'messages'
    unguardable: ClassVar[Mapping[str, str]]
    """Options of a request that no guard could cover, each with the fix."""

    def items(self, body: Json) -> list[Json]:
        """The conversation in a request."""
        return list(body.get(self.history_key) or ())

    def with_items(self, body: Json, items: list[Json]) -> Json:
        return {**body, self.history_key: items}

    def is_from_model(self, item: Json) -> bool:
        return item.get('role') == 'assistant'

    def is_held(self, body: Json) -> bool:
        """Whether the provider holds earlier turns."""
        return False

    def path_of_held(self, body: Json) -> str:
        """Where the provider gives the end of the history that it holds."""
        raise NotImplementedError

    def again(self, body: Json, added: list[Json]) -> Json:
        """The request that asks the model once more. `added` is its reply, and what it is told of that."""
        return self.with_items(body, [*self.items(body), *added])

    def as_request(self, items: list[Json]) -> list[Json]:
        """A reply's items, as a request takes them."""
        return items

    def for_caller(self, items: list[Json], written: list[Json], has_diverged: bool) -> list[Json]:
        """A guarded reply, less any signature that another process could not send back validly.

        `written` is the model's own. `has_diverged` says that the provider's history is not the caller's.
        """
        return items

    def refused_options(self, body: Json) -> list[str]:
        """Those of `unguardable` that a request uses."""
        return [option for option in self.unguardable if body.get(option)]

    @abstractmethod
    def setting(self, body: Json) -> object:
        """What comes before the conversation and is no part of it, such as the instructions."""

    @abstractmethod
    def parts_of(self, items: Sequence[Json], names: Collection[str]) -> list[Part]:
        """The readable parts of a conversation. `names` are those that the policy uses for tools."""

    @abstractmethod
    def edited(self, items: Sequence[Json], edits: Edits, refused: Collection[Any] = ()) -> list[Json]:
        """The items after `edits`. One that is `refused` stands for its whole result or prompt."""

    @abstractmethod
    def tools(self, body: Json, names: Collection[str]) -> list[Tool]: ...

    @abstractmethod
    def without_tools(self, body: Json, hidden: Collection[str], names: Collection[str]) -> Json:
        """The request, less these tools."""

    @abstractmethod
    def notices(self, refused: Sequence[tuple[Part, str]]) -> list[Json]:
        """The items that give each call a message for its result."""

    @abstractmethod
    def reply(self, response: Json, names: Collection[str], *, is_typed: bool) -> Reply: ...

    @abstractmethod
    def relay(self, *, is_read: bool, is_enforced: bool, has_diverged: bool) -> Relay:
        """`is_read` says that there is an output guard, and `is_enforced` that one may change what is shown."""


def position_of(ref: Any) -> int:
    return int(ref[0])


def by_position(edits: Edits) -> dict[int, Edits]:
    """For each item, its edits by the rest of their `ref`."""
    grouped: dict[int, Edits] = {}
    for (position, key), value in edits.items():
        grouped.setdefault(position, {})[key] = value
    return grouped
