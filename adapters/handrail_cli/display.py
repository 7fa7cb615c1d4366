"""Turns a decision's value into JSON or text for a report."""

import json
from typing import Any

from pydantic_core import to_jsonable_python


def as_data(value: Any) -> Any:
    """A decision's value as JSON data, whatever a guard replaced it with."""
    return json.loads(json.dumps(value, default=lambda other: to_jsonable_python(other, fallback=str), skipkeys=True))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(as_data(value), ensure_ascii=False)


def scrubbed(text: str) -> str:
    """Redact `text` with the default rules. For all that the command quotes unasked, which ends up in CI logs."""
    from handrail_detectors import redact_personal_data, redact_secrets

    for detector in (redact_secrets, redact_personal_data):
        verdict = detector(text)
        text = {'allow': text, 'replace': verdict.replacement}.get(verdict.action, '')
    return text
