"""A guard that asks OpenAI's moderation endpoint about each value, through the caller's own client."""

import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, Final, Protocol

from handrail.calls import payload_of
from handrail.chain.sync_and_async import finish
from handrail.errors import PolicyError
from handrail.values import LimitExceeded, Texts, read_texts
from handrail.verdicts import GuardrailResult, stock_block
from handrail_detectors.content.moderation_replies import CATEGORIES, Criteria, Tally
from handrail_detectors.options import check_choice, check_threshold, strings_in
from handrail_detectors.stand_ins.masked_guard import masked

DEFAULT_MESSAGE: Final = 'The text was flagged by content moderation.'

# OpenAI advises pieces of under 2,000 characters for accuracy, and has documented silent truncation past 32,768 tokens.
_PIECE: Final = 1_999
_OVERLAP: Final = 200
_PIECES_IN_A_REQUEST: Final = 8


class ModerationClient(Protocol):
    """An `openai.OpenAI` or an `openai.AsyncOpenAI`."""

    @property
    def moderations(self) -> Any: ...


def moderation(
    client: ModerationClient,
    *,
    categories: Collection[str] | None = None,
    threshold: float | None = None,
    model: str = 'omni-moderation-latest',
    message: str | None = None,
) -> Callable[..., Any]:
    """Block a value that the endpoint flags, in any category or in one of `categories`, at any stage.

    With a `threshold`, scores decide in place of the endpoint's flags. The guard is async if the client is.
    """
    create = getattr(getattr(client, 'moderations', None), 'create', None)
    if not callable(create):
        raise PolicyError('moderation: `client` must be a client, such as openai.AsyncOpenAI() or openai.OpenAI().')
    named = () if categories is None else strings_in(categories, 'moderation', 'categories')
    for index, category in enumerate(named):
        check_choice(category, CATEGORIES, 'moderation', f'categories[{index}]')
    if threshold is not None:
        check_threshold(threshold, 'moderation')
    if not isinstance(model, str) or not model:
        raise PolicyError('moderation: `model` must be the name of a moderation model.')
    block = GuardrailResult.block(message) if message else stock_block(DEFAULT_MESSAGE)
    kind = _AsyncModeration if inspect.iscoroutinefunction(inspect.unwrap(create)) else _SyncModeration
    return masked(kind(create, model, Criteria(frozenset(named), threshold), block))


class _Moderation:
    __name__ = 'moderation'
    does_io = True
    reads_text = True

    def __init__(self, create: Callable[..., Any], model: str, criteria: Criteria, block: GuardrailResult) -> None:
        self._create = create
        self._model = model
        self._criteria = criteria
        self._block = block

    async def _verdict(self, subject: Any) -> GuardrailResult:
        try:
            texts, tally = read_texts(payload_of(subject), numbers=False), Tally(self._criteria)
        except LimitExceeded as limit:
            return stock_block(str(limit))
        for pieces in _requests(texts):
            reply = self._create(input=pieces, model=self._model)
            tally.add(await reply if isinstance(self, _AsyncModeration) else reply, len(pieces))
            if tally.objects:
                return replace(self._block, info=tally.info())
        return texts.verdict({}, info=tally.info())


class _SyncModeration(_Moderation):
    """The guard for a sync client. On an event loop, `masked` has the core run it in a worker thread."""

    def __call__(self, subject: Any) -> GuardrailResult:
        return finish(self._verdict(subject))


class _AsyncModeration(_Moderation):
    async def __call__(self, subject: Any) -> GuardrailResult:
        return await self._verdict(subject)


def _requests(texts: Texts) -> Iterator[list[str]]:
    """The input of each request: all the text, in pieces that overlap, less any that is blank."""
    text, pieces = '\n'.join(texts.strings), []
    for start in range(0, max(len(text) - _OVERLAP, 1), _PIECE - _OVERLAP):
        if (piece := text[start : start + _PIECE]).strip():
            pieces.append(piece.encode('utf-8', 'replace').decode())  # The client cannot send a lone surrogate.
        if len(pieces) == _PIECES_IN_A_REQUEST:
            yield pieces
            pieces = []
    if pieces:
        yield pieces
