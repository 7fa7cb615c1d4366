"""A policy that allows everything changes nothing: compares a conversation under one with the same under none.

There are four exceptions.

1. A stream is held until its verdict. So streamed text is compared whole, and a reader who left early reads on. For
   the rest, see `_despite_holding_a_stream`.
2. Wiring that cannot be guarded is refused. The drivers build none, so here a refusal is a difference like any other.
3. A value that no guard could judge is kept out. See `_despite_keeping_out_values`.
4. A paused run notes what the person was shown, in case a guard's answer changes. The replay leaves that note out.
   A state that was saved under another policy, with a replacement on show, rightly pauses again.
   One that waits on a guard's own LangGraph interrupt has, with no policy, nothing to take the answer.
"""

import difflib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from opentelemetry.sdk.trace import ReadableSpan
from pydantic import TypeAdapter, ValidationError

from handrail import InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail.adapter import AttachedFile
from handrail.values.undecoded import UNDECODED
from tests.conformance.drivers import Driver, File
from tests.conformance.recording import RecordedTurn, Recording
from tests.conformance.replay import Replay, Transcript

NOT_FINITE = re.compile(r'\b(s?nan|inf|infinity|1e999)\b', re.IGNORECASE)
SHOWN_REPLACEMENT = re.compile(r'"handrail": \{[^{}]*"arguments"')
GUARDS_INTERRUPT = re.compile(r'"rounds": \d')
WORD = re.compile(r'[^\W\d]+')


def allow(value):
    return True


ALLOW_ALL = Policy(InputGuardrail(allow), ToolGuardrail(allow, allow), OutputGuardrail(allow))


async def differences(
    recording: Recording, spans: Callable[[], Sequence[ReadableSpan]], policy: Policy = ALLOW_ALL
) -> dict[str, str]:
    """A diff for each aspect that `policy` changes, in the first turn that it changes at all."""
    unguarded = await Replay(recording, None, spans).transcripts()
    guarded = await Replay(recording, policy, spans).transcripts()
    comparable = {aspect for transcript in unguarded + guarded for aspect in transcript}
    for recorded, expected, actual in zip(recording.turns, unguarded, guarded, strict=False):
        if _shows_another_policys_replacement(recorded, recording):
            return {}
        # Later turns go on from this one's history, so an exception holds for them too.
        comparable = _despite_holding_a_stream(comparable, recorded, recording.driver, expected)
        comparable = _despite_keeping_out_values(comparable, recorded, recording.driver, expected)
        if found := dict(_diffs(expected, actual, comparable)):
            return found
    return {}


def _shows_another_policys_replacement(recorded: RecordedTurn, recording: Recording) -> bool:
    state = recorded.turn.state
    is_foreign = state is not None and all(state != earlier.outcome.state for earlier in recording.turns)
    if is_foreign and GUARDS_INTERRUPT.search(state):
        return True
    return is_foreign and SHOWN_REPLACEMENT.search(state) is not None and any(recorded.turn.answers.values())


def _diffs(expected: Transcript, actual: Transcript, aspects: set[str]) -> Iterator[tuple[str, str]]:
    for aspect in sorted(aspects):
        before, after = (transcript.get(aspect, '').splitlines() for transcript in (expected, actual))
        if before != after:
            lines = difflib.unified_diff(before, after, 'unguarded', 'guarded', lineterm='')
            yield aspect, '\n'.join(line[:1000] for line in itertools.islice(lines, 40))


def _despite_holding_a_stream(
    aspects: set[str], recorded: RecordedTurn, driver: Driver, unguarded: Transcript
) -> set[str]:
    """The aspects that must stay the same although the stream is held."""
    if driver.streamed and any(reply.fail_after is not None for reply in recorded.replies):
        return aspects & {'error type', 'tool calls', 'approvals'}  # What was held when it broke is never released.
    if driver.streamed and any(reply.truncated for reply in recorded.replies) and unguarded['error type'] != '[]':
        return aspects - {'streamed text'}  # This SDK takes the token limit for an error, which releases nothing.
    if driver.mode in driver.early_result_modes and unguarded['saved state'] != 'null':
        return aspects - {'hooks', 'sdk spans'}  # Held until its calls are judged, the result has their validated form.
    if driver.mode in driver.snapshot_modes and any(reply.text and reply.calls for reply in recorded.replies):
        return aspects - {'streamed text'}  # No snapshot has the text without the call that follows it.
    return aspects


def _despite_keeping_out_values(
    aspects: set[str], recorded: RecordedTurn, driver: Driver, unguarded: Transcript
) -> set[str]:
    """The aspects that must stay the same although what no guard could judge is kept out."""
    aspects = aspects - {'early span content'}
    written = [call.arguments for reply in recorded.replies for call in reply.calls]
    if NOT_FINITE.search(f'{written} {list(recorded.turn.answers.values())}'):
        return set()  # The call fails, and the run takes another course.
    if _has_a_file_that_does_not_decode(recorded):
        return set()  # The prompt is refused.
    has_an_invalid_call = not driver.validates_arguments and 'validation error' in unguarded['requests']
    if has_an_invalid_call or _has_an_unreadable_answer(recorded):
        return aspects & {'output', 'error type', 'tool calls', 'approvals', 'usage'}
    return aspects


def _has_a_file_that_does_not_decode(recorded: RecordedTurn) -> bool:
    files = [AttachedFile(part.data, part.media_type) for part in recorded.turn.prompt or () if isinstance(part, File)]
    return any(file.is_text and file.read() == UNDECODED for file in files)


def _has_an_unreadable_answer(recorded: RecordedTurn) -> bool:
    """Whether a typed answer fails validation, or holds text that its parsed value does not show to a guard."""
    if recorded.agent.output_type is str:
        return False
    adapter = TypeAdapter(recorded.agent.output_type)
    for reply in recorded.replies:
        if reply.data is None and (reply.calls or not reply.text):
            continue
        written = reply.text if reply.data is None else reply.json
        try:
            shown = adapter.dump_json(adapter.validate_json(written), by_alias=True, warnings=False).decode()
        except ValidationError:
            return True
        if not set(WORD.findall(written)) <= set(WORD.findall(shown)):
            return True
    return False


def report(found: dict[str, str]) -> str:
    diffs = [f'{aspect}:\n{diff}' for aspect, diff in found.items()]
    return '\n\n'.join([f'A policy that allows everything changed: {", ".join(found)}.', *diffs])
