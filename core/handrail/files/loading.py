"""Builds a `Policy` from a file or from data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from handrail.errors import PolicyError
from handrail.files.builder import Builder
from handrail.files.document import Document
from handrail.files.faults import Fault
from handrail.policy import OnDecision, Policy


def load_policy(path: str | os.PathLike[str], *, on_decision: OnDecision | None = None) -> Policy:
    """Read a policy from YAML or JSON. A `module:attribute` in it runs that module, so trust it as you do code."""
    document = Document(Path(path))
    try:
        return _policy(document.read(), on_decision)
    except Fault as fault:
        line = fault.line or (document.line_of(fault.place) if fault.place else None)
        where = f'{os.fspath(path)}:{line}' if line else os.fspath(path)
        raise PolicyError(f'{where}: {fault}') from fault.__cause__


def policy_from_data(data: Mapping[str, Any], *, on_decision: OnDecision | None = None) -> Policy:
    """Build a policy from the content of a policy file, already parsed: one inlined in an agent spec, for example."""
    try:
        return _policy(data, on_decision)
    except Fault as fault:
        raise PolicyError(f'Policy: {fault}') from fault.__cause__


def _policy(data: object, on_decision: OnDecision | None) -> Policy:
    try:
        builder = Builder()
        return Policy(*builder.guardrails(data), on_decision=on_decision, optional_tools=builder.optional_tools)
    except PolicyError as error:
        raise Fault((), str(error)) from None
    except RecursionError:
        raise Fault((), 'a guard wraps itself.') from None
