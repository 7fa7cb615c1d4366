"""Loads a policy and asks it about one value, for `check` and `eval`."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from handrail import (
    Decision,
    GuardrailError,
    HistoryItem,
    Policy,
    PolicyError,
    Stage,
    ToolCallInfo,
    ToolGuardrail,
    ToolResultInfo,
)
from handrail.files import load_policy
from handrail.guardrails import Guardrail
from handrail.tool_names import is_near_miss
from handrail_cli.exits import Misuse, crash_of
from handrail_cli.input_files import parse_json


@contextmanager
def policy_errors() -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise Misuse(str(error)) from None


def load(path: str) -> Policy:
    with policy_errors():
        return load_policy(path)


def enforced(policy: Policy) -> Policy:
    """The policy as it would be with every `shadow` removed."""
    try:
        guardrails = [
            dataclasses.replace(each, shadow=False) if isinstance(each, Guardrail) and each.shadow else each
            for each in policy.guardrails
        ]
        return Policy(*guardrails, optional_tools=policy.optional_tools)
    except PolicyError as error:
        raise Misuse(f'--enforce-shadow: {error}') from None


def reads_context(policy: Policy) -> bool:
    """Whether a case's history or deps could change a decision."""
    steps = (step for chain in policy.plan.steps.values() for step in chain)
    return policy.reads_history or policy.masks or any(step.takes_context for step in steps)


def subject_of(stage: Stage, value: Any, tool: str | None, args: Any) -> Any:
    """Build what `Policy.check` takes at `stage`. Arguments may be JSON text. Raises `ValueError`."""
    if args is not None and stage != 'tool_result':
        raise ValueError('args belongs to the tool_result stage. At tool_call, the value holds the arguments.')
    if stage == 'tool_call':
        return ToolCallInfo(tool or '', arguments_in(value, 'the value'))
    if stage == 'tool_result':
        return ToolResultInfo(tool or '', {} if args is None else arguments_in(args, 'args'), result=value)
    if tool:
        raise ValueError(f'a tool belongs to the tool stages, not to {stage}.')
    if stage == 'input' and not isinstance(value, str):
        raise ValueError('the value must be text at the input stage.')
    return value


def arguments_in(value: Any, what: str) -> dict[str, Any]:
    arguments = parse_json(value, f"{what}, which holds a tool's arguments,") if isinstance(value, str) else value
    if not isinstance(arguments, dict):
        raise ValueError(f'{what} must be a JSON object of arguments, such as {{"path": "a.txt"}}.')
    return arguments


def needs_tool(policy: Policy, stage: Stage) -> bool:
    """Whether the tool's name matters at `stage`, so that a check without one would skip guards."""
    if stage == 'tool_call' and policy.hidden:
        return True
    guardrails = (step.guardrail for step in policy.plan.steps[stage])
    return any(isinstance(each, ToolGuardrail) and (each.tools or each.except_tools) for each in guardrails)


def tool_meant_by(policy: Policy, tool: str) -> str | None:
    """The policy's name or pattern that `tool` looks like a misspelling of, if the policy does not name `tool`."""
    if tool in policy.mentioned:
        return None
    entries = sorted(policy.mentioned)
    alike = get_close_matches(tool, entries, 1, 0.8) or [entry for entry in entries if _nearly_names(entry, tool)]
    return alike[0] if alike else None


def _nearly_names(entry: str, tool: str) -> bool:
    prefix = entry.removesuffix('*')
    is_prefix_misspelt = prefix != entry and get_close_matches(tool[: len(prefix)], [prefix], 1, 0.8)
    return bool(is_prefix_misspelt) or is_near_miss(entry, tool)


def _only_scans(policy: Policy, stage: Stage) -> bool:
    """Whether no guard at `stage` waits for anything, so that overlapping cases would gain nothing."""
    steps = policy.plan.steps[stage]
    return not policy.masks and all(step.scans and not (step.is_async or step.in_thread) for step in steps)


async def decide(
    policy: Policy, stage: Stage, subject: Any, history: Sequence[HistoryItem] = (), deps: Any = None
) -> Decision:
    """Return the policy's decision on `subject`, or raise `Misuse` if it reaches none."""
    try:
        if _only_scans(policy, stage):  # On a loop, detectors would first spend seconds compiling every rule.
            return policy.check_sync(stage, subject, history=history, deps=deps)
        return await policy.check(stage, subject, history=history, deps=deps)
    except GuardrailError as error:  # A guard may refuse by raising.
        return Decision(stage, None, action='block', message=error.message, guard=type(error).__name__)
    except PolicyError as error:
        raise Misuse(str(error)) from None
    except TimeoutError:
        raise Misuse('a guard timed out. Raise its timeout, or set on_error.') from None
    except (Exception, SystemExit) as error:
        raise Misuse(f'a guard failed with {crash_of(error)}.') from None
