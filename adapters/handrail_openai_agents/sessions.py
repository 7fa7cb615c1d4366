"""Reads a session before the SDK does, scrubs what the SDK reads of it, and delays writes until their verdict."""

import asyncio
import functools
import inspect
from collections.abc import Sequence
from typing import Any

from agents import RunConfig, RunContextWrapper, Session

from handrail_openai_agents.overlay import Overlay, bare
from handrail_openai_agents.scope import CURRENT, Scope
from handrail_responses.items import Item, as_items, edited, parts_of


class SessionAccess:
    """Calls a session as the SDK does: one that is keyed by the run's context is given it."""

    def __init__(self, session: Any, context: RunContextWrapper[Any] | None) -> None:
        self._session: Any = bare(session)
        takes_context = 'wrapper' in inspect.signature(self._session.get_items).parameters
        self._options = {'wrapper': context} if takes_context else {}

    async def read(self, config: RunConfig) -> tuple[list[Item], bool]:
        """The items that the model will get, and whether those are all."""
        settings = (config.session_settings, getattr(self._session, 'session_settings', None))
        limit = next((s.limit for s in settings if s is not None and s.limit is not None), None)
        window = {} if limit is None else {'limit': limit}
        items = as_items(await self._session.get_items(**window, **self._options))
        return items, limit is None or len(items) < limit

    async def add(self, items: list[Item]) -> None:
        await self._session.add_items(items, **self._options)

    async def rewrite(self, before: list[Item], after: Sequence[Item | None]) -> None:
        """Store `after`, less its `None`s, in place of `before`, the items that end the session."""
        changes = [(old, new) for old, new in zip(before, after, strict=True) if new is not old]
        if changes:
            count = len(before) - next(position for position, old in enumerate(before) if old is changes[0][0])
            await asyncio.shield(self._rewrite(count, changes))

    async def _rewrite(self, count: int, changes: list[tuple[Item, Item | None]]) -> None:
        # A session can only pop and add. Whatever was popped goes back, even another writer's, even after an error.
        popped: list[Item] = []
        try:
            while len(popped) < count and (item := await self._session.pop_item(**self._options)) is not None:
                popped += as_items([item])
        finally:
            by_repr = {repr(old): new for old, new in changes}
            items = (by_repr.get(repr(item), item) for item in reversed(popped))
            if kept := [item for item in items if item is not None]:
                await self.add(kept)


class _GuardedSession(Overlay):
    """Gives the SDK scrubbed history, and holds back a prompt that parallel guards have yet to pass."""

    @property
    def get_items(self) -> Any:
        read, scope = self._wrapped.get_items, CURRENT.get()
        if scope is None or not scope.scrubs_session:
            return read

        @functools.wraps(read)  # It keeps the signature, which the SDK reads.
        async def get_items(*args: Any, **options: Any) -> list[Item]:
            items = as_items(await read(*args, **options))
            with scope:
                outcome = await scope.run.scrub(parts_of(items, scope.policy.mentioned))
            return [item for item in edited(items, outcome.edits) if item is not None]

        return get_items

    @property
    def add_items(self) -> Any:
        add, scope = self._wrapped.add_items, CURRENT.get()
        if scope is None or not scope.run.is_undecided:
            return add

        @functools.wraps(add)
        async def hold(items: list[Item], **options: Any) -> None:
            scope.unsaved += items

        return hold


def guard_session(session: Session | None) -> Any:
    return None if session is None else _GuardedSession(session)


async def save_held_items(scope: Scope) -> None:
    """Store what the session has held back, if the parallel guards have now passed it."""
    if scope.unsaved and not scope.run.is_undecided:
        items, scope.unsaved = scope.unsaved, []
        await SessionAccess(scope.session, scope.context).add(items)
