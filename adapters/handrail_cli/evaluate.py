"""`handrail eval`: puts each case to a policy."""

import asyncio
import json
import sys
from collections import deque
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import click

from handrail import Policy
from handrail_cli.case_deps import DepsFactory
from handrail_cli.cases import Case, read_cases
from handrail_cli.display import scrubbed
from handrail_cli.exits import CLEAN, FLAGGED, Misuse
from handrail_cli.gates import Gates
from handrail_cli.input_files import label_of
from handrail_cli.policies import decide, enforced, load, needs_tool, reads_context, tool_meant_by
from handrail_cli.report import show
from handrail_cli.scores import Scores
from handrail_cli.user_code import running_guards


def evaluate_files(
    path: str,
    cases_name: str,
    gates: Gates,
    *,
    against: str | None,
    enforce_shadow: bool,
    deps_factory: str | None,
    concurrency: int,
    encoding: str,
    as_json: bool,
) -> int:
    label = label_of(cases_name)
    with running_guards():
        policy, old = enforced(load(path)) if enforce_shadow else load(path), load(against) if against else None
        policies, make_deps = [policy, old] if old else [policy], DepsFactory(deps_factory)
        file = read_cases(cases_name, encoding, context_matters=any(map(reads_context, policies)))
        _refuse_unfit(file.cases, policies, make_deps, label)
        gates.require_interventions(file.cases, label)
        scores = asyncio.run(_score(policy, old, file.cases, make_deps, label, concurrency))
    summary = scores.summary(compared=old is not None)
    summary['ignored_fields'] = [{'field': scrubbed(field), 'line': line} for field, line in file.ignored.items()]
    summary['doubtful_tools'] = _doubtful_tools(file.cases, policy)
    summary['gates'] = gates.results(summary)
    has_failed = not all(gate['passed'] for gate in summary['gates']) if summary['gates'] else summary['failures']
    summary['passed'] = not (has_failed or summary.get('flips'))
    if as_json:
        click.echo(json.dumps(summary))
    else:
        show(summary)
    return CLEAN if summary['passed'] else FLAGGED


def _refuse_unfit(cases: Iterable[Case], policies: Sequence[Policy], make_deps: DepsFactory, label: str) -> None:
    """Stop at a case that cannot be judged, before any guard has taken time or money."""
    stages = {stage for stage in ('tool_call', 'tool_result') for policy in policies if needs_tool(policy, stage)}
    for case in cases:
        try:
            if case.stage in stages and not case.tool:
                raise Misuse("'tool' is missing, and the policy treats tools differently here.")
            make_deps.check(case.deps)
        except Misuse as error:
            raise Misuse(f'{label}:{case.line}: {error.message}') from None


def _doubtful_tools(cases: Sequence[Case], policy: Policy) -> list[dict[str, Any]]:
    """The tools that look misspelt, so that their cases may have met none of the guards that they were written for."""
    first_lines = {case.tool: case.line for case in reversed(cases) if case.tool}
    return [
        {'tool': tool, 'line': line, 'policy_has': meant}
        for tool, line in sorted(first_lines.items(), key=lambda item: item[1])
        if (meant := tool_meant_by(policy, tool))
    ]


async def _score(
    policy: Policy, old: Policy | None, cases: Sequence[Case], make_deps: DepsFactory, label: str, concurrency: int
) -> Scores:
    scores, waiting = Scores([policy, old] if old else [policy]), deque(cases)
    progress = click.progressbar(
        length=len(cases),
        label='Checking',
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        show_pos=True,
        update_min_steps=max(1, len(cases) // 1000),
    )

    async def work() -> None:
        try:
            while waiting:
                case = waiting.popleft()
                before = None
                if old:  # It gets copies, in case a guard edits what it is given.
                    subject, history = deepcopy((case.subject, case.history))
                    before = await decide(old, case.stage, subject, history, make_deps(case.deps))
                decision = await decide(policy, case.stage, case.subject, case.history, make_deps(case.deps))
                await scores.add(case, decision, before)
                progress.update(1)
        except Misuse as error:
            raise Misuse(f'{label}:{case.line}: {error.message}') from None
        finally:
            waiting.clear()  # Sync guards never yield, so only this stops the other workers after a failure.

    with progress:
        await asyncio.gather(*(work() for _ in range(concurrency)))
    return scores
