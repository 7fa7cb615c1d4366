"""Hand-written models, whose streams leave events out and get their indexes wrong."""

import pytest
from agents import Model, Runner
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types import responses as wire

from handrail import GuardrailResult, OutputGuardrail, Policy
from handrail_detectors import redact_personal_data
from handrail_openai_agents import protect
from tests.conformance.support import LOOKUP, MARKER, REDACTED, Spy, when
from tests.openai_agents_adapter.support import shows_marker
from tests.provider import Reply

CHAINS = {'live': [redact_personal_data], 'held': [Spy(), redact_personal_data]}
both_chains = pytest.mark.parametrize('chain', CHAINS)


def event(cls, **fields):
    [kind] = cls.model_fields['type'].annotation.__args__
    return cls.model_construct(type=kind, **fields)


def deltas(text, **place):
    return [event(wire.ResponseTextDeltaEvent, delta=text[at : at + 5], **place) for at in range(0, len(text), 5)]


def deltas_of(items, **place):
    return [d for item in items if item.type == 'message' for d in deltas(item.content[0].text, **place)]


def done(item):
    return event(wire.ResponseOutputItemDoneEvent, item=item, output_index=0)


def completed(items, cls=wire.ResponseCompletedEvent):
    return event(cls, response=wire.Response.model_construct(id='response', output=items))


STYLES = {
    'the response alone': lambda items: [completed(items)],
    'deltas with no place': lambda items: [*deltas_of(items), completed(items)],
    'deltas in one place': lambda items: [*deltas_of(items, output_index=0, item_id='other'), completed(items)],
    'items in one place': lambda items: [*map(done, items), completed([])],
    'deltas and items': lambda items: [*(e for i in items for e in [*deltas_of([i]), done(i)]), completed([])],
}


def scripted(*streams):
    return ScriptedModel([ModelStep.stream(events) for events in streams])


def conversation(style, word):
    thought = wire.ResponseReasoningItem(id='r', type='reasoning', summary=[{'type': 'summary_text', 'text': word}])
    calls = [function_call('lookup', {'order': order}, call_id=f'call_{order}') for order in (1, 2)]
    first = [thought, assistant_message(f'Asking {word} now. '), *calls]
    return scripted(*map(STYLES[style], [first, [assistant_message(f'So {word} '), assistant_message(f'is {word}')]]))


@both_chains
@pytest.mark.parametrize('style', STYLES)
@pytest.mark.parametrize(('said', 'expected'), [('plain', 'plain'), (MARKER, REDACTED)], ids=['clean', 'redacted'])
async def test_the_run_is_that_of_a_model_that_said_the_guarded_text(streamed, tools, style, chain, said, expected):
    def observed(result):
        others = [event.type for event in streamed.raw_events if not event.type.endswith('.delta')]
        return streamed.shown, others, result.final_output, result.to_input_list()

    stock = observed(
        await streamed.run(streamed.agent(model=conversation(style, expected), tools=tools.all), runner=Runner)
    )
    streamed.events = []
    agent = protect(
        streamed.agent(model=conversation(style, said), tools=tools.all), Policy(OutputGuardrail(CHAINS[chain]))
    )
    assert observed(await streamed.run(agent)) == stock
    assert not shows_marker(streamed.events)


@both_chains
@pytest.mark.parametrize('final', [[], [assistant_message('Something else.')]], ids=['empty', 'different'])
async def test_text_that_only_the_events_hold_is_judged(streamed, chain, final):
    text = f'Write to {MARKER}'
    closing = event(wire.ResponseTextDoneEvent, text=text)
    unknown = event(wire.ResponseAudioTranscriptDeltaEvent, delta=text)
    model = scripted([*deltas(text), closing, unknown, completed(final)])
    await streamed.run(protect(streamed.agent(model=model), Policy(OutputGuardrail(CHAINS[chain]))))
    assert (streamed.shown, shows_marker(streamed.events)) == (f'Write to {REDACTED}', False)


@both_chains
async def test_a_value_across_two_parts_of_a_message_is_in_no_event(streamed, chain):
    message = assistant_message(MARKER[:14])
    message.content += assistant_message(MARKER[14:]).content
    await streamed.run(
        protect(streamed.agent(model=ScriptedModel([[message]])), Policy(OutputGuardrail(CHAINS[chain])))
    )
    assert (streamed.shown, shows_marker(streamed.events)) == (REDACTED, False)


@both_chains
async def test_commentary_closes_before_the_call_that_follows_it(streamed, provider, tools, chain):
    def kinds():
        return [event.type for event in streamed.raw_events if not event.type.endswith('.delta')]

    provider.play([Reply('One moment.', calls=[LOOKUP], reasoning='Hm.'), 'Shipped.'] * 2)
    await streamed.run(streamed.agent(tools=tools.all), runner=Runner)
    usual, streamed.events = kinds(), []
    await streamed.run(protect(streamed.agent(tools=tools.all), Policy(OutputGuardrail(CHAINS[chain]))))
    assert kinds() == usual


async def test_a_progress_message_is_not_taken_for_the_answer(sdk):
    model = ScriptedModel([ModelStep([assistant_message('Working.')], end_turn=False), [assistant_message('Done.')]])
    result = await sdk.run(protect(sdk.agent(model=model), Policy(OutputGuardrail(when('Working', False)))))
    assert (result.final_output, 'Working' in sdk.shown) == ('Done.', False)


@both_chains
async def test_a_checkpoint_keeps_its_guarded_text(streamed, chain):
    last = completed([assistant_message(f'So far, {MARKER}.')], wire.ResponseIncompleteEvent)
    model = scripted([Model.with_turn_decision(last, checkpoint_reason='deadline')])
    result = await streamed.run(protect(streamed.agent(model=model), Policy(OutputGuardrail(CHAINS[chain]))))
    assert result.checkpoint_reason == 'deadline'
    assert result.to_input_list()[-1]['content'][0]['text'] == f'So far, {REDACTED}.'


@pytest.mark.parametrize('output', [[], [assistant_message('')]], ids=['no message', 'empty message'])
async def test_an_answer_given_for_a_silent_model_is_streamed(streamed, output):
    policy = Policy(OutputGuardrail(lambda text: bool(text) or GuardrailResult.replace('Sorry.')))
    result = await streamed.run(protect(streamed.agent(model=ScriptedModel([output])), policy))
    assert streamed.shown == result.final_output == 'Sorry.'
