"""Runs a chain's guards in order, and folds their verdicts into one decision."""

import functools
from collections.abc import Sequence
from typing import Any

from handrail.calls import ToolCallInfo, payload_of, with_payload
from handrail.chain.concurrent_guards import Question, side_by_side
from handrail.chain.copying import copy_of_data
from handrail.chain.guard_calls import GuardReply, ask_guard
from handrail.chain.sentence_checks import ask_by_sentence
from handrail.chain.shadow import ShadowChain, without_iterators
from handrail.chain.steps import Step
from handrail.chain.sync_and_async import Waiter
from handrail.context import GuardContext
from handrail.decision import Decision, Outcome
from handrail.masking import Restored
from handrail.verdicts import ALLOW, GuardrailResult


async def run_chain(
    steps: Sequence[Step],
    subject: Any,
    decision: Decision,
    ctx: GuardContext[Any],
    waiter: Waiter,
    restored: Restored | None = None,
) -> None:
    """Fill in `decision`. If a guard raises, the trail up to and including it is there to report.

    `restored` has the real values that the subject holds in place of stand-ins.
    """
    shadow: ShadowChain | None = None
    notes: dict[Any, Any] = {}
    answered: dict[Step, GuardReply] = {}
    position = None
    for step in steps:
        if notes and step.with_notes is None:
            notes = {}  # This guard may change the value in place.
        is_first, position = step.position != position, step.position
        if is_first:
            is_shared = step.shadow or step.guardrail.concurrent
            if is_shared and (settled := await without_iterators(decision.value, waiter)) is not decision.value:
                subject, decision.value, decision.replaced = with_payload(subject, settled), settled, True
            shadow = ShadowChain(subject) if step.shadow else None
        if shadow is not None and shadow.ended:
            continue

        if step.guardrail.concurrent:
            if is_first:
                together = [each for each in steps if each.position == position]
                answered = await _ask_at_once(together, subject, shadow, ctx, waiter, restored)
            answer = answered[step]
        else:
            seen = _own(step, subject) if shadow is None else await shadow.subject_for(step, waiter)
            if step.by_sentence is None:
                answer = await ask_guard(step, seen, ctx, waiter, notes if len(steps) > 1 else None)
            else:
                answer = await ask_by_sentence(step, seen, ctx, waiter, restored)

        verdict, seconds, crash = answer.verdict, answer.seconds, answer.crash
        error = None if crash is None else type(crash).__name__
        if verdict is ALLOW:
            decision.marks.append((step.label, 'allow', seconds, error, None))
            continue
        outcome: Outcome = 'error' if verdict is None else verdict.action
        decision.marks.append((step.label, outcome, seconds, error, verdict and verdict.info))
        decision.found += verdict.found if verdict else ()
        if shadow is not None:
            shadow.ended = answer.ends_chain
            if verdict is not None and verdict.action == 'replace':
                shadow.subject = with_payload(seen, verdict.replacement)
        elif verdict is None:
            if isinstance(crash, Exception):
                raise crash
            # Passed on as it is, it would end a task group or a stream as if all were well.
            raise RuntimeError(f'Guard {step.name!r} waited for something that was cancelled.') from crash
        else:
            _fold(decision, step, verdict)
            if verdict.action == 'replace':
                subject = with_payload(subject, verdict.replacement)
                decision.value, decision.replaced = payload_of(subject), True
            elif decision.refused:
                return


async def _ask_at_once(
    steps: Sequence[Step],
    subject: Any,
    shadow: ShadowChain | None,
    ctx: GuardContext[Any],
    waiter: Waiter,
    restored: Restored | None,
) -> dict[Step, GuardReply]:
    questions: dict[Step, Question] = {}
    for step in steps:
        seen = _own(step, subject) if shadow is None else await shadow.subject_for(step, waiter)
        if step.by_sentence is None:
            questions[step] = functools.partial(ask_guard, step, seen, ctx, waiter)
        else:
            questions[step] = functools.partial(ask_by_sentence, step, seen, ctx, waiter, restored)
    return await side_by_side(questions, waiter)


def _own(step: Step, subject: Any) -> Any:
    """Each guard gets its own copy of a call, so that the next one and the tool get what a verdict says and no more."""
    if isinstance(subject, ToolCallInfo) and not step.scans:
        return ToolCallInfo(subject.name, copy_of_data(subject.args), subject.tool_call_id)
    return subject


def _fold(decision: Decision, step: Step, verdict: GuardrailResult) -> None:
    if verdict.action == 'allow':
        if decision.action == 'allow' and verdict.info is not None:
            decision.info = verdict.info
    elif decision.action != 'approve' or verdict.action in ('block', 'retry'):
        decision.settle(step.label, verdict.action, (step.label.message if verdict.is_stock else '') or verdict.message)
        decision.info = verdict.info
    if verdict.action == 'approve' and verdict.message and verdict.message not in decision.reasons:
        # One approval satisfies every guard that asked, so the person must see each reason.
        decision.reasons += (verdict.message,)
        decision.message = ' '.join(decision.reasons)
