"""What `check` and `eval` share: loading a policy, putting a value to it, and saying what went wrong."""

import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from pydantic_core import to_jsonable_python

from handrail import Decision, GuardrailError, Policy, PolicyError, Stage, ToolCallInfo, ToolResultInfo
from handrail.files import load_policy
from handrail_cli.exits import Misuse, crash_of
from handrail_cli.reading import parse_json


@contextmanager
def policy_errors() -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise Misuse(str(error)) from None


@contextmanager
def running_guards() -> Iterator[None]:
    """Set the scene for users' own code, whose prints must not end up in a report."""
    if (folder := os.getcwd()) not in sys.path:
        sys.path.append(folder)  # Last, so that a stray file there cannot stand in for a library.
    logging.getLogger('handrail').addHandler(logging.NullHandler())  # The trail shows each crash.
    # asyncio would turn Ctrl-C into a cancellation, which waits for every slow sync guard. It leaves this handler be.
    previous = signal.getsignal(signal.SIGINT)
    if previous is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _interrupt(*_: object) -> None:
    logging.getLogger('asyncio').disabled = True  # It would print a traceback for each abandoned task.
    raise KeyboardInterrupt


def load(path: str) -> Policy:
    with policy_errors():
        return load_policy(path)


def subject_of(stage: Stage, value: Any, tool: str | None, args: Any) -> Any:
    """What `Policy.check` takes. Arguments may be JSON text. Raises `ValueError`."""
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
    return any(step.tools is not None for step in policy.plan.steps[stage])


async def judge(policy: Policy, stage: Stage, subject: Any) -> Decision:
    """Raises `Misuse` if no decision is reached."""
    try:
        return await policy.check(stage, subject)
    except GuardrailError as error:  # A guard may refuse by raising.
        return Decision(stage, None, action='block', message=error.message, guard=type(error).__name__)
    except PolicyError as error:
        raise Misuse(str(error)) from None
    except TimeoutError:
        raise Misuse('a guard timed out. Raise its timeout, or set on_error.') from None
    except (Exception, SystemExit) as error:
        raise Misuse(f'a guard failed with {crash_of(error)}.') from None


def as_data(value: Any) -> Any:
    """A decision's value as JSON data, whatever a guard replaced it with."""
    return json.loads(json.dumps(value, default=lambda other: to_jsonable_python(other, fallback=str), skipkeys=True))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(as_data(value), ensure_ascii=False)


def scrubbed(text: str) -> str:
    """`text` under the default rules, for what the command quotes of its own accord: its output ends up in CI logs."""
    from handrail_detectors import redact_personal_data, redact_secrets

    for detector in (redact_secrets, redact_personal_data):
        verdict = detector(text)
        text = {'allow': text, 'replace': verdict.replacement}.get(verdict.action, '')
    return text
