"""Users' guards type-check under `mypy --strict`. Each `type: ignore` marks an error that mypy must report."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.heavy
PROGRAM = """
from dataclasses import dataclass
from typing import assert_type

from handrail import (
    Action, Decision, GuardContext, GuardrailResult, InputGuardrail, InputGuardrailFunc, OutputGuardrail, Policy,
    ToolCallInfo, ToolGuardrail, ToolResultInfo, load_policy, redactor,
)
from handrail_detectors import Pseudonymize, blocked_keywords, each_text, max_calls, redact_secrets


@dataclass
class Customer:
    limit: int


@dataclass
class Answer:
    text: str


def short(text: str) -> bool:
    return len(text) < 100


async def within_limit(ctx: GuardContext[Customer], call: ToolCallInfo) -> GuardrailResult:
    assert_type(ctx.deps, Customer)
    ctx.deps.missing  # type: ignore[attr-defined]
    return GuardrailResult.approve() if call.args['amount'] > ctx.deps.limit else GuardrailResult.allow()


@redactor
def tidy(info: ToolResultInfo) -> GuardrailResult:
    return GuardrailResult.replace(info.result)


async def polite(answer: Answer) -> bool:
    return 'please' in answer.text


def silent(text: str) -> None: ...


named: InputGuardrailFunc = short
policy = Policy(
    InputGuardrail(guard=[short, redact_secrets, blocked_keywords(['x'])], timeout=1, on_error='block'),
    ToolGuardrail(guard=[within_limit, max_calls(3)], result_guard=[tidy, redact_secrets], tools=['refund']),
    OutputGuardrail(guard=[polite, each_text(short)]),
    Pseudonymize(reveal_to=['refund']),
)
InputGuardrail(guard=silent)  # type: ignore[arg-type]
InputGuardrail(guard=within_limit)  # type: ignore[arg-type]
ToolGuardrail(guard=tidy)  # type: ignore[arg-type]
InputGuardrail(guard=short, on_error='ignore')  # type: ignore[arg-type]
policy.check_sync('prompt', '')  # type: ignore[arg-type]
assert_type(load_policy('policy.yaml'), Policy)


async def main() -> None:
    decision = assert_type(await policy.check('input', ''), Decision)
    assert_type(decision.action, Action)
    assert_type(decision.message, str | None)
    assert_type(decision.trail[0].seconds, float)
"""


def test_users_guards_type_check(tmp_path):
    (tmp_path / 'guards.py').write_text(PROGRAM)
    command = [sys.executable, '-m', 'mypy', '--strict', 'guards.py']
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
