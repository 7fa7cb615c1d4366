"""A policy for each kind of feature. Judges answer at once, so that only Handrail's own work is timed."""

from benchmarks.agent_runs.scenarios import TOOL
from benchmarks.guards import audited_tool_policy
from handrail import InputGuardrail, OutputGuardrail, Policy, ToolGuardrail
from handrail_detectors import (
    JudgeAnswer,
    JudgePrompt,
    Pseudonymize,
    by_sentence,
    judge,
    redact_personal_data,
    redact_secrets,
)

REDACTORS = [redact_secrets, redact_personal_data]


async def _says_no(prompt: JudgePrompt) -> JudgeAnswer:
    return JudgeAnswer('It is fine.', False)


def redacting() -> Policy:
    return Policy(InputGuardrail(REDACTORS), ToolGuardrail(result_guard=REDACTORS), OutputGuardrail(REDACTORS))


def policies() -> dict[str, Policy]:
    grounded = judge('Does the answer contradict its sources?', ask=_says_no, history=2, sources=[TOOL])
    return {
        'redactors': redacting(),
        'stand-ins': Policy(Pseudonymize(reveal_to=[TOOL])),
        'tool guards with audit': audited_tool_policy(),
        'by_sentence': Policy(OutputGuardrail(by_sentence(judge('Is this rude?', ask=_says_no)))),
        'a judge': Policy(OutputGuardrail(grounded)),
    }
