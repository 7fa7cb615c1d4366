"""Turns a decision's value into JSON or text for a report."""

import json
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from handrail import Policy
from handrail.chain.sync_and_async import ON_LOOP


def as_data(value: Any) -> Any:
    """A decision's value as JSON data, whatever a guard replaced it with."""
    return json.loads(json.dumps(value, default=lambda other: to_jsonable_python(other, fallback=str), skipkeys=True))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(as_data(value), ensure_ascii=False)


def with_kinds_for_stand_ins(value: Any) -> Any:
    """A value as JSON data, with `[stand-in:KIND]` for each stand-in, whose letters differ from run to run."""
    from handrail.values import read_texts
    from handrail_detectors.stand_ins.syntax import spellings_in

    texts, changes = read_texts(as_data(value), numbers=False), {}
    for index, text in enumerate(texts.strings):
        for each in reversed([each for each in spellings_in(text) if each.name]):
            changes[index] = text = f'{text[: each.start]}[stand-in:{each.kind}]{text[each.end :]}'
    return texts.rebuild(changes)


async def quotable(value: Any, policies: Iterable[Policy]) -> str:
    """A value as text, less all that the default rules find, or that these policies mask or redact at any stage."""
    from handrail_detectors.text.detector import Detector

    try:
        for plan in (policy.plan for policy in policies):
            for step in (step for chain in plan.steps.values() for step in chain):
                if step.is_redactor and isinstance(step.guard, Detector):
                    verdict: Any = step.guard(value)
                    verdict = await verdict if step.is_async else verdict
                    value = verdict.replacement if verdict.action == 'replace' else value
            if plan.masking is not None:  # With no conversation id, nothing reaches the store.
                value = (await plan.masking.open(None).mask(value, ON_LOOP)).value
        return as_text(with_kinds_for_stand_ins(scrubbed(as_text(value))))
    except Exception:  # A finder of the user's has failed, so nothing is known to be safe.
        return ''


def scrubbed(text: str) -> str:
    """Redact `text` with the default rules. For all that the command quotes unasked, which ends up in CI logs."""
    from handrail_detectors import redact_personal_data, redact_secrets

    for detector in (redact_secrets, redact_personal_data):
        verdict = detector(text)
        text = {'allow': text, 'replace': verdict.replacement}.get(verdict.action, '')
    return text
