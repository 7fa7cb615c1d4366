import pickle
import subprocess
import sys
from dataclasses import dataclass

import pytest

import handrail_detectors
from handrail import (
    GuardrailResult,
    OutputGuardrail,
    Policy,
    PolicyError,
    ToolCallInfo,
    ToolGuardrail,
    ToolResultInfo,
)
from handrail.guards import is_async
from handrail_detectors import each_text, for_text, for_tool_result_text
from tests.values.test_multimodal import Image, Result, Text


def soften(text):
    if 'stop' in text:
        return GuardrailResult.block('No.', info='why')
    return GuardrailResult.replace(text.replace('damn', 'darn')) if 'damn' in text else True


def with_context(ctx, text):
    assert ctx.deps == 'deps'
    return soften(text)


async def awaited(text):
    return soften(text)


async def awaited_with_context(ctx, text):
    return with_context(ctx, text)


def returns_awaitable(text):
    return awaited(text)


any_form = pytest.mark.parametrize('guard', [soften, with_context, awaited, awaited_with_context, returns_awaitable])


def output(guard, value):
    return Policy(OutputGuardrail(pickle.loads(pickle.dumps(guard)))).check_sync('output', value, deps='deps')


def result(guard, value):
    subject = ToolResultInfo('tool', {'a': 'stop'}, result=value)
    return Policy(ToolGuardrail(result_guard=guard)).check_sync('tool_result', subject, deps='deps')


@any_form
def test_for_text(guard):
    decision = output(for_text(guard), 'damn')
    assert (decision.value, decision.guard) == ('darn', guard.__name__)
    assert output(for_text(guard, on_other='allow'), ['stop']).action == 'allow'
    with pytest.raises(PolicyError, match=r'for_text.*list.*each_text'):
        output(for_text(guard), ['fine'])
    assert is_async(for_text(guard)) == is_async(guard)


@any_form
def test_for_tool_result_text(guard):
    fitted = for_tool_result_text(guard)
    assert result(fitted, 'damn').value == 'darn'
    assert result(fitted, [Text('damn'), Image('stop')]).value == [Text('darn'), Image('stop')]
    assert result(fitted, Result('damn', ['da', 'mn'], 'stop')).value == Result('darn', ['darn'], 'stop')
    assert result(fitted, Result('fine', 'stop')).action == 'block'
    assert result(for_tool_result_text(guard, on_other='allow'), Result({'a': 1}, 'stop')).action == 'allow'
    with pytest.raises(PolicyError, match='not text'):
        result(fitted, Result({'a': 1}))


@any_form
def test_each_text(guard):
    @dataclass
    class Note:
        body: object

    assert output(each_text(guard), {'damn': [Note('damn'), 5]}).value == {'darn': [Note('darn'), 5]}
    assert output(each_text(guard), [1, 'fine']).action == 'allow'
    decision = output(each_text(guard), ['damn', 'stop'])
    assert (decision.action, decision.message, decision.info) == ('block', 'No.', 'why')


def test_each_text_leaves_numbers_alone():
    assert each_text(lambda text: GuardrailResult.replace(f'<{text}>'))(['a', 10**12]).replacement == ['<a>', 10**12]


def test_a_block_wins_over_an_approval_and_neither_hides_a_replacement():
    guard = each_text(lambda text: GuardrailResult.approve('Sure?') if text == 'prod' else soften(text))
    assert guard(ToolCallInfo('t', {'env': 'prod', 'b': 'fine'})).message == 'Sure?'
    assert guard(ToolCallInfo('t', {'env': 'prod', 'b': 'stop'})).action == 'block'
    with pytest.raises(PolicyError, match='two guards'):
        guard(ToolCallInfo('t', {'env': 'prod', 'b': 'damn'}))


def test_a_value_past_a_limit_is_blocked():
    assert '64 MiB' in each_text(soften)(['x' * 2**20] * 65).message


@pytest.mark.parametrize('wrap', [for_text, for_tool_result_text, each_text])
def test_traits_are_kept_and_not_invented(wrap):
    def redact(text):
        return True

    redact.is_redactor, redact.stream, redact.scans = True, object(), True
    wrapped = wrap(redact)
    assert (wrapped.is_redactor, wrapped.stream, wrapped.reads_text) == (True, redact.stream, True)
    assert hasattr(wrapped, 'scans') == (wrap is each_text)
    assert not hasattr(wrap(soften), 'is_redactor')
    assert not hasattr(wrap(soften), 'stream')


@pytest.mark.parametrize(
    'misuse',
    [
        lambda: for_text([soften]),
        lambda: for_text(soften, on_other='skip'),
        lambda: each_text(lambda: True),
        lambda: each_text(lambda text: None)(['a']),
        lambda: each_text(lambda text: GuardrailResult.replace(1))(['a']),
    ],
)
def test_misuse(misuse):
    with pytest.raises(PolicyError):
        misuse()


def test_the_package_imports_each_guard_on_first_use():
    code = 'import sys, handrail_detectors; assert not any(m.startswith("handrail_detectors.") for m in sys.modules)'
    subprocess.run([sys.executable, '-c', code], check=True)
    assert all(callable(getattr(handrail_detectors, name)) for name in handrail_detectors.__all__)
    assert not hasattr(handrail_detectors, 'missing')
