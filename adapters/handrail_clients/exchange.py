"""One request of the caller's: guard it, send it, judge the reply, and ask again while a guard says so."""

import json
from collections.abc import AsyncIterator, Sequence
from typing import Any, Final, NamedTuple

from pydantic import TypeAdapter

from handrail import Policy, PolicyError, ToolBlocked
from handrail.adapter import BLOCKED_ANSWER, DROP, TEXT, VERDICT_IN, AnswerFormat, Edits, Outcome, Part, Run
from handrail_clients.apis.base import Api, Json, Reply
from handrail_clients.apis.malformed import refuse_unreadable
from handrail_clients.connection import Connection
from handrail_clients.conversation import Conversation
from handrail_clients.replaced_arguments import marked
from handrail_clients.stand_ins import restored
from handrail_clients.tools import Tools

MAX_REFUSED_REPLIES: Final = 10
"""A blocked call spends no retry, so a model that insists needs a limit of its own."""


class Answered(NamedTuple):
    """A reply that the caller gets."""

    items: list[Json]
    edits: Edits


class Exchange:
    """Call `start`, and then `whole` or `events`."""

    def __init__(self, policy: Policy, run: Run, api: Api, connection: Connection, output_type: Any) -> None:
        self._policy = policy
        self._run = run
        self._api = api
        self._connection = connection
        self._is_typed = output_type is not None
        self._formats = [AnswerFormat(_parser(output_type), is_parsed_by_caller=True) if self._is_typed else TEXT]
        self._output_type = output_type
        self._tools = Tools(policy, run, api)
        self._refused_replies = 0
        self._usage: Any = None
        """That of the responses so far."""

    async def start(self, body: Json, scope: Sequence[object]) -> None:
        """Guard the caller's request and send it."""
        for option in self._api.refused_options(body):
            raise PolicyError(
                f'A protected client cannot guard a request with `{option}`. {self._api.unguardable[option]}'
            )
        refuse_unreadable(self._api.items(body))
        self._run.settings.history_is_complete = not self._api.is_held(body)
        body = self._tools.offer(body)
        history = await self._run.resent_history(scope)
        self._conversation = Conversation(history, self._api, self._policy, self._run, self._connection)
        self._body = await self._conversation.guard(body)
        await history.call_model(lambda: self._connection.send(self._body))

    async def whole(self) -> Json | None:
        """The response for the caller, or `None` if it is the provider's own."""
        while True:
            reply = self._reply(await self._connection.read())
            outcome = await self._run.response(reply.parts, self._formats)
            if (answered := await self._settle(reply, outcome, is_shown=False)) is not None:
                response = self._response(reply, answered)
                return None if response == reply.response else response
            await self._connection.send(self._body)

    async def events(self) -> AsyncIterator[Json]:
        """The stream for the caller. If the provider's fails, so does this, and what was held is never shown.

        One that just stops is judged as far as it got, since some compatible servers mark no ending.
        """
        # The SDK parses the text that it was streamed, so a birth date in it must be in its final spelling.
        is_enforced = self._policy.enforces('output') or (
            self._is_typed and self._policy.masks and _has_date_field(self._output_type)
        )
        is_read = is_enforced or self._policy.covers('output')
        relay = self._api.relay(is_read=is_read, is_enforced=is_enforced, has_diverged=self._conversation.has_diverged)
        while True:
            relay.begin(stream := self._run.stream(self._formats), self._run.restorer())
            if self._is_typed and is_enforced:
                stream.hold()
            is_shown, has_failed = stream.is_live, False
            async for event in self._connection.events(stream):
                has_failed = has_failed or (event is not VERDICT_IN and _is_failure(event))
                for shown in await (relay.poll() if event is VERDICT_IN else relay.feed(event)):
                    yield shown
                if stream.is_blocked:
                    break
            await self._connection.close()
            if has_failed and not stream.is_blocked:
                return
            reply = self._reply(relay.response())
            released, outcome = await relay.judge(reply)
            earlier = list(self._conversation.shown)
            answered = await self._settle(reply, outcome, is_shown=is_shown)
            for shown in await relay.show(released) if answered or is_shown else ():
                yield shown
            if answered is not None:
                if relay.shown_id not in (None, reply.response.get('id', relay.shown_id)):
                    self._conversation.note_id(relay.shown_id, reply.response['id'])
                for shown in relay.end(self._response(reply, answered), earlier):
                    yield shown
                return
            await self._connection.send(self._body)

    def _reply(self, response: Json) -> Reply:
        self._usage = _sum(self._usage, response.get('usage'))
        return self._api.reply(response, self._policy.mentioned, is_typed=self._is_typed)

    def _response(self, reply: Reply, answered: Answered) -> Json:
        response = reply.response
        if answered.items != reply.items({}) or answered.edits:
            response = reply.rebuilt(*answered)
        return response if self._usage is None else {**response, 'usage': self._usage}

    async def _settle(self, reply: Reply, outcome: Outcome, *, is_shown: bool) -> Answered | None:
        """What the caller gets of a judged reply, or `None` once the request that asks again is ready.

        `is_shown` says that the caller has had the reply's text in a stream, whatever becomes of its calls.
        """
        if outcome.error is not None:
            raise outcome.error
        if outcome.retry is not None:
            self._ask_again(
                [{'role': 'assistant', 'content': BLOCKED_ANSWER}, {'role': 'user', 'content': outcome.retry}]
            )
            return None
        self._run.record(_kept(reply.parts, outcome.edits))
        changes, refused = await self._tools.judge(reply.calls)
        edits = outcome.edits | outcome.for_caller | changes
        for_provider = {ref: edit for ref, edit in outcome.edits.items() if ref not in outcome.set_aside}
        if reply.is_cut_short:  # Asked again, the model would run out of tokens again.
            for_provider |= {call.ref: DROP for call, _ in refused}
            refused = []
        self._conversation.has_set_aside |= bool(outcome.set_aside)
        sent = [*self._api.as_request(reply.items(for_provider)), *self._api.notices(refused)]
        given = reply.items(edits)
        if restorer := self._run.restorer():
            given = await restored(given, self._run.restore, restorer)

        if refused and len(refused) == len(reply.calls):
            self._refused_replies += 1
            if self._refused_replies == MAX_REFUSED_REPLIES:
                raise ToolBlocked(refused[0][0].tool, 'the model kept making calls that were refused.')
            if is_shown and any(part.kind == 'text' for part in _kept(reply.parts, edits)):
                self._conversation.shown += given
            self._ask_again(sent)
            return None
        given = self._api.for_caller(given, reply.items({}), self._conversation.has_diverged)
        self._conversation.conclude(sent, given, self._tools.replaced)
        if not reply.calls:
            self._run.finish()
        return Answered(marked(given, self._tools.replaced_bits) if self._tools.replaced_bits else given, edits)

    def _ask_again(self, added: list[Json]) -> None:
        self._conversation.add_unseen(added)
        self._body = self._api.again(self._body, added)


def _is_failure(event: Json) -> bool:
    return bool(event.get('error')) or event.get('type') in ('error', 'response.failed')


def _kept(parts: Sequence[Part], edits: Edits) -> list[Part]:
    edited = (part._replace(value=edits.get(part.ref, part.value)) for part in parts)
    return [part for part in edited if part.value is not DROP]


def _parser(output_type: Any) -> Any:
    return getattr(output_type, 'model_validate_json', None) or TypeAdapter(output_type).validate_json


def _has_date_field(output_type: Any) -> bool:
    return '"format": "date' in json.dumps(TypeAdapter(output_type).json_schema())


def _sum(earlier: Any, latest: Any) -> Any:
    """Two responses' usage as one."""
    if isinstance(earlier, dict) and isinstance(latest, dict):
        return {key: _sum(earlier.get(key), latest.get(key)) for key in earlier | latest}
    are_counts = type(earlier) in (int, float) and type(latest) in (int, float)
    return earlier + latest if are_counts else earlier if latest is None else latest
