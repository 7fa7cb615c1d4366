import dataclasses
import functools
import subprocess
import sys

import pytest

from handrail import (
    GuardContext,
    GuardrailResult,
    InputGuardrail,
    OutputGuardrail,
    Policy,
    PolicyError,
    Redactor,
    ToolGuardrail,
)
from tests.core.helpers import hide_secret, says

OK = says(True)


def only_for_calls(value):
    return True


only_for_calls.stages = ('tool_call',)


@pytest.mark.parametrize(
    ('build', 'message'),
    [
        (lambda: InputGuardrail([]), '`guard` is an empty list'),
        (lambda: InputGuardrail({OK}), '`guard`.*not set'),
        (lambda: InputGuardrail(iter([OK])), '`guard`.*iterator'),
        (lambda: InputGuardrail('redact_secrets'), '`guard`.*not str'),
        (lambda: InputGuardrail([OK, None]), 'not callable'),
        (lambda: InputGuardrail(lambda: True), r'\(value\) or \(ctx, value\)'),
        (lambda: InputGuardrail(lambda a, b, c: True), r'\(value\) or \(ctx, value\)'),
        (lambda: InputGuardrail(only_for_calls), "'only_for_calls'.*tool_call"),
        (lambda: InputGuardrail(OK, timeout=0), '`timeout`'),
        (lambda: InputGuardrail(OK, timeout=float('nan')), '`timeout`'),
        (lambda: InputGuardrail(OK, timeout='5'), '`timeout`'),
        (lambda: InputGuardrail(OK, on_error='ignore'), '`on_error`'),
        (lambda: InputGuardrail(OK, shadow='false'), '`shadow`'),
        (lambda: InputGuardrail(hide_secret, parallel=True), "'hide_secret'.*parallel=False"),
        (lambda: OutputGuardrail(OK, max_retries=-1), '`max_retries`'),
        (lambda: ToolGuardrail(), '`guard` is missing'),
        (lambda: ToolGuardrail(result_guard=[]), '`result_guard`'),
        (lambda: ToolGuardrail(OK, tools='deploy'), '`tools` must be a list'),
        (lambda: ToolGuardrail(OK, tools=[len]), '`tools` must be a list'),
        (lambda: ToolGuardrail(OK, tools=[]), '`tools` is empty'),
        (lambda: ToolGuardrail(hidden=['x'], shadow=True), '`hidden`'),
        (lambda: Policy(OK), 'Wrap a guard'),
        (lambda: Policy([InputGuardrail(OK)]), 'its own argument'),
        (lambda: Policy(on_decision='audit'), '`on_decision`'),
        (lambda: Policy().check_sync('prompt', ''), 'input, tool_call'),
        (lambda: Policy().check_sync('tool_call', {}), 'ToolCallInfo'),
        (lambda: GuardrailResult.retry(''), 'instruction'),
        (lambda: GuardrailResult.block({'why': 1}), 'info='),
    ],
)
def test_misuse_names_the_option_and_the_fix(build, message):
    with pytest.raises(PolicyError, match=message):
        build()


class Checker:
    def method(self, text):
        return text == 'yes'

    async def __call__(self, ctx, text):
        return text == 'yes' and ctx.stage == 'input'


def annotated(run: GuardContext[None], text=''):
    return text == 'yes'


@pytest.mark.parametrize(
    ('guard', 'name'),
    [
        (Checker().method, 'method'),
        (Checker(), 'Checker'),
        (functools.partial(lambda wanted, text: text == wanted, 'yes'), '<lambda>'),
        (functools.partial(lambda ctx, text, wanted: text == wanted, wanted='yes'), '<lambda>'),
        (lambda text, wanted='yes': text == wanted, '<lambda>'),
        (lambda text: Checker()(GuardContext(None, 'input', {}), text), '<lambda>'),
        (annotated, 'annotated'),
        (str.isalpha, 'isalpha'),
    ],
)
def test_any_callable_is_a_guard(guard, name):
    policy = Policy(InputGuardrail(guard))
    assert policy.check_sync('input', 'yes').action == 'allow'
    assert policy.check_sync('input', 'no!').guard == name


def test_a_policy_cannot_change():
    guards = [OK]
    policy = Policy(InputGuardrail(guards))
    guards.append(says(False))
    assert Policy(*policy.guardrails).check_sync('input', '').action == 'allow'
    with pytest.raises(AttributeError):
        policy.guardrails = ()
    with pytest.raises(dataclasses.FrozenInstanceError):
        policy.guardrails[0].shadow = True


def test_only_declared_guards_are_redactors():
    assert isinstance(hide_secret, Redactor)
    assert not isinstance(OK, Redactor)


def test_the_core_runs_with_no_sdk_and_no_detector():
    program = (
        'import sys, handrail as h\n'
        "h.Policy(h.InputGuardrail(lambda text: False)).check_sync('input', '')\n"
        "print({'agents', 'openai', 'pydantic_ai', 'handrail_detectors'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, '-c', program], text=True).strip() == 'set()'
