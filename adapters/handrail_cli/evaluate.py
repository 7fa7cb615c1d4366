"""`handrail eval`: puts each case to a policy."""

import asyncio
import json
import sys
from collections import deque
from collections.abc import Sequence
from copy import deepcopy

import click

from handrail import Policy
from handrail_cli.cases import Case, read_cases
from handrail_cli.exits import CLEAN, FLAGGED, Misuse
from handrail_cli.input_files import label_of
from handrail_cli.policies import decide, load, needs_tool
from handrail_cli.report import show
from handrail_cli.scores import Scores
from handrail_cli.user_code import running_guards


def evaluate_files(path: str, cases_name: str, *, against: str | None, concurrency: int, as_json: bool) -> int:
    with running_guards():
        policy, old = load(path), load(against) if against else None
        cases = read_cases(cases_name)
        for each in filter(None, (policy, old)):
            _require_tools(each, cases, label_of(cases_name))
        scores = asyncio.run(_score(policy, old, cases, label_of(cases_name), concurrency))
    summary = scores.summary(compared=old is not None)
    if as_json:
        click.echo(json.dumps(summary))
    else:
        show(summary)
    return FLAGGED if summary['failures'] or summary.get('flips') else CLEAN


def _require_tools(policy: Policy, cases: Sequence[Case], label: str) -> None:
    stages = {stage for stage in ('tool_call', 'tool_result') if needs_tool(policy, stage)}
    for case in cases:
        if case.stage in stages and not case.tool:
            raise Misuse(f"{label}:{case.line}: 'tool' is missing, and the policy treats tools differently here.")


async def _score(policy: Policy, old: Policy | None, cases: Sequence[Case], label: str, concurrency: int) -> Scores:
    scores, waiting = Scores(), deque(cases)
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
                # A copy, in case a guard edits its argument in place.
                before = await decide(old, case.stage, deepcopy(case.subject)) if old else None
                scores.add(case, await decide(policy, case.stage, case.subject), before)
                progress.update(1)
        except Misuse as error:
            raise Misuse(f'{label}:{case.line}: {error.message}') from None
        finally:
            waiting.clear()  # Sync guards never yield, so only this stops the other workers after a failure.

    with progress:
        await asyncio.gather(*(work() for _ in range(concurrency)))
    return scores
