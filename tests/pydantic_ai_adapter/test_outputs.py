import json
from dataclasses import dataclass

import pytest
from pydantic_ai import ModelRetry, NativeOutput, PromptedOutput, TextOutput, ToolOutput, capture_run_messages
from typing_extensions import TypedDict

from handrail import GuardrailResult, OutputBlocked, OutputGuardrail
from handrail_detectors import redact_personal_data
from tests.conformance.support import MARKER, Spy, Ticket
from tests.provider import Call, Reply
from tests.pydantic_ai_adapter.rig import BLOCK, CLEANED, RETRY, TAINTED, collect, shown, stored


@dataclass
class Note:
    summary: str


class Row(TypedDict):
    summary: str


def file_note(summary: str) -> Note:
    return Note(summary)


def forward(note: Note) -> Note:
    return note


def to_note(text: str) -> Note:
    return Note(text)


def data(text):
    return Reply(data={'summary': text})


def in_union(text):
    return Reply(data={'result': {'kind': 'Note', 'data': {'summary': text}}})


def listed(text):
    return Reply(data={'response': [text]})


# The output type, the model's reply for a text, and the output for that text.
MODES = {
    'auto': (Note, data, Note),
    'tool': (ToolOutput(Note), data, Note),
    'named tool': (ToolOutput(Note, name='file'), lambda text: Call('file', {'summary': text}), Note),
    'tool or text': ([str, Note], data, Note),
    'text or tool': ([str, Note], Reply, str),
    'typed dict': (ToolOutput(Row), data, lambda text: {'summary': text}),
    'list': (ToolOutput(list[str]), listed, lambda text: [text]),
    'native': (NativeOutput(Note), data, Note),
    'native list': (NativeOutput(list[str]), listed, lambda text: [text]),
    'native union': (NativeOutput([Ticket, Note]), in_union, Note),
    'prompted': (PromptedOutput(Note), data, Note),
    'fenced': (PromptedOutput(Note), lambda text: f'{text}\n```json\n{json.dumps({"summary": text})}\n```', Note),
    'function': (ToolOutput(file_note), data, Note),
    'function of a model': (ToolOutput(forward), data, Note),
    'native function': (NativeOutput(file_note), data, Note),
    'text function': (TextOutput(to_note), Reply, Note),
}


class Mode:
    def __init__(self, rig, name, way):
        self.output_type, self.reply, self.output = MODES[name]
        self.seen = []
        self._rig, self._way, self._is_function = rig, way, 'function' in name

    async def run(self, guard, *texts):
        per_run = {'output_type': self.output_type} if self._way == 'per run' else {}
        options = {} if per_run else {'output_type': self.output_type}
        agent = self._rig.agent(OutputGuardrail(guard), script=map(self.reply, texts), **options)
        with capture_run_messages() as messages:
            self.seen.append(messages)
            if self._way == 'run_stream':
                async with agent.run_stream('Hi') as stream:
                    self.seen += [output async for output in stream.stream_output(debounce_by=None)]
                result = stream.result
            elif self._way == 'events':
                result, _ = await collect(agent, 'Hi', events=self.seen)
            else:
                result = await agent.run('Hi', **per_run)
        self.seen.append(result.all_messages())
        return result

    @property
    def cannot_retry(self):
        return self._is_function and self._way == 'run_stream'

    def leaks(self):
        """An output function has run before its result can be judged, and the SDK traces it as a tool."""
        return {name: hit for name, hit in self._rig.leaks(self.seen).items() if not name.startswith('execute_tool')}


CASES = [(name, way) for name in MODES for way in ('run', 'per run', 'events', 'run_stream')]
CASES.remove(('text function', 'per run'))  # It looks like plain text, so guards see the text and then the result.


@pytest.fixture(params=CASES, ids=str)
def mode(request, rig):
    return Mode(rig, *request.param)


async def test_the_guard_sees_the_output_once_and_history_keeps_the_answer(mode):
    guard = Spy()
    result = await mode.run(guard, 'Fine.')
    assert guard.seen == [result.output] == [mode.output('Fine.')]
    assert b'Fine.' in result.all_messages_json()


async def test_redact(mode, rig):
    result = await mode.run(redact_personal_data, TAINTED)
    assert result.output == mode.output(CLEANED)
    assert rig.leaks(mode.seen) == {}


async def test_replace(mode):
    result = await mode.run(Spy(GuardrailResult.replace(mode.output('Clean.'))), TAINTED)
    assert result.output == mode.output('Clean.')
    assert b'Clean.' in result.all_messages_json()
    assert mode.leaks() == {}


async def test_block(mode):
    with pytest.raises(OutputBlocked, match='No'):
        await mode.run(BLOCK, TAINTED)
    assert mode.leaks() == {}


async def test_retry_outlasts_the_agents_own_budget(mode, rig):
    if mode.cannot_retry:
        with pytest.raises(OutputBlocked, match=r'cannot ask again\.$'):
            await mode.run(RETRY, TAINTED)
    else:
        result = await mode.run(RETRY, TAINTED, TAINTED, 'Fine.')
        assert (result.output, result.usage.requests) == (mode.output('Fine.'), 3)
        assert 'Again.' in rig.provider.last
    assert mode.leaks() == {}


async def test_a_replacement_of_another_declared_type(rig):
    replace = OutputGuardrail(Spy(GuardrailResult.replace('Ask a person.')))
    result = await rig.agent(replace, script=[data(TAINTED)], output_type=[str, Note]).run('Hi')
    assert result.output == 'Ask a person.'
    assert rig.leaks(result.all_messages()) == {}


async def test_none_replaces_an_optional_output(rig):
    replace = OutputGuardrail(Spy(GuardrailResult.replace(None)))
    for output_type, reply in [
        (ToolOutput(Note | None), Reply(data={'response': {'summary': TAINTED}})),
        (str | None, TAINTED),
    ]:
        result = await rig.agent(replace, script=[reply], output_type=output_type).run('Hi')
        assert result.output is None
        assert rig.leaks(result.all_messages()) == {}


@pytest.mark.parametrize('guard', [redact_personal_data, RETRY])
async def test_what_a_validator_adds_is_judged(rig, guard):
    agent = rig.agent(OutputGuardrail(guard), script=['Write to NAME today.', CLEANED])
    agent.output_validator(lambda text: text.replace('NAME', MARKER))
    result = await agent.run('Hi')
    assert result.output == CLEANED
    assert rig.leaks(result.all_messages()) == {}


async def test_what_a_validator_edits_in_place_is_judged(rig):
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=[data('Fine.')], output_type=Note)

    @agent.output_validator
    def edit(note):
        note.summary = TAINTED
        return note

    assert (await agent.run('Hi')).output == Note(CLEANED)


async def test_the_agents_own_retry_still_works(rig):
    agent = rig.agent(OutputGuardrail(Spy()), script=['Draft.', 'Final.'])

    @agent.output_validator
    def final_only(text):
        if text == 'Draft.':
            raise ModelRetry('Finish it.')
        return text

    assert (await agent.run('Hi')).output == 'Final.'


async def test_an_output_that_a_tool_submits(rig):
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=[Call('finish')], output_type=ToolOutput(Note))

    @agent.tool
    async def finish(ctx):
        await ctx.submit_output('final_result', {'summary': TAINTED})

    assert (await agent.run('Hi')).output == Note(CLEANED)


async def test_an_answer_in_the_supplied_history_that_ends_the_run(rig):
    history = stored(await rig.agent(script=[TAINTED], traced=False).run('Hi'))
    with capture_run_messages() as messages, pytest.raises(OutputBlocked):
        await rig.agent(OutputGuardrail(BLOCK)).run(message_history=history)
    assert MARKER not in repr(messages)


async def test_a_text_function_that_returns_text_still_streams_to_the_reader(rig):
    def shout(text: str) -> str:
        return text.upper()

    result, events = await collect(rig.agent(OutputGuardrail(Spy()), script=['Hi.'], output_type=TextOutput(shout)), '')
    assert (result.output, shown(events)) == ('HI.', 'Hi.')


async def test_a_retry_does_not_go_on_from_the_providers_copy_of_the_answer(rig):
    settings = {'openai_previous_response_id': 'auto'}
    script = [TAINTED, 'Fine.']
    await rig.agent(OutputGuardrail(RETRY), script=script, model=rig.model('responses'), model_settings=settings).run(
        'Hi'
    )
    assert b'previous_response_id' not in rig.provider.last.raw


async def test_an_earlier_structured_answer_is_scrubbed(rig):
    output_type = ToolOutput(Note, name='file')
    earlier = rig.agent(script=[Call('file', {'summary': TAINTED})], output_type=output_type, traced=False)
    history = stored(await earlier.run('Hi'))
    agent = rig.agent(OutputGuardrail(redact_personal_data), script=['Bye.'])
    assert rig.leaks((await agent.run('Bye', message_history=history)).all_messages()) == {}


@pytest.mark.parametrize('output_type', [NativeOutput(Note), ToolOutput(forward)])
async def test_an_answer_that_is_parsed_late_keeps_no_field_that_its_type_ignores(rig, output_type):
    agent = rig.agent(OutputGuardrail(BLOCK), script=[Reply(data={'summary': 'Fine.', 'aside': TAINTED})])
    result = await agent.run('Hi', output_type=output_type)
    assert b'Fine.' in result.all_messages_json()
    assert rig.leaks(result.all_messages()) == {}
