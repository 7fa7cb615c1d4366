"""`handrail check`: prints a policy's decision on one value."""

import asyncio
import json
from typing import Any, cast

import click

from handrail import Decision, Stage, TrailEntry
from handrail_cli.display import as_data, as_text, quotable, scrubbed
from handrail_cli.exits import CLEAN, FLAGGED, Misuse
from handrail_cli.input_files import parse_json, read_text
from handrail_cli.policies import decide, load, needs_tool, subject_of, tool_meant_by
from handrail_cli.terminal import duration, say, table
from handrail_cli.user_code import running_guards


def check_value(
    path: str, stage_name: str, *, tool: str | None, args: str | None, structured: bool, encoding: str, as_json: bool
) -> int:
    stage = cast(Stage, stage_name)
    with running_guards():
        policy = load(path)
        if not tool and needs_tool(policy, stage):
            raise Misuse(f'{path} treats tools differently at the {stage} stage. Name one with --tool.')
        if tool and (meant := tool_meant_by(policy, tool)):
            click.echo(f'Warning: the policy names no tool {tool!r}. Did you mean {meant!r}?', err=True)
        text = read_text('-', encoding).removesuffix('\n')  # The line ending that `echo` adds is no part of the value.
        try:
            subject = subject_of(stage, parse_json(text, 'the value') if structured else text, tool, args)
        except ValueError as error:
            raise Misuse(str(error)) from None
        decision = asyncio.run(decide(policy, stage, subject))
        if decision.message:
            decision.message = asyncio.run(quotable(decision.message, [policy]))
    if as_json:
        click.echo(json.dumps(_summary(decision)))
    else:
        _show(decision)
    return CLEAN if decision.action == 'allow' else FLAGGED


def _summary(decision: Decision) -> dict[str, Any]:
    return {
        'stage': decision.stage,
        'action': decision.action,
        'guardrail': decision.guardrail,
        'guard': decision.guard,
        'message': decision.message,
        'at': _word_at_fault(decision),
        'value': None if decision.refused else as_data(decision.value),
        'trail': [entry.to_dict() for entry in decision.trail],
    }


def _show(decision: Decision) -> None:
    decider = ' in '.join(filter(None, (decision.guard, decision.guardrail)))
    say(f'decision: {decision.action}' + (f', by {decider}' if decider else ''))
    if decision.message:
        say(f'message:  {decision.message}')
    if word := _word_at_fault(decision):
        say(f'at:       {word}')
    if decision.replaced and not decision.refused:
        for index, line in enumerate(as_text(decision.value).split('\n')):
            say(f'{"       |" if index else "value:  "}  {line}')
    if decision.trail:
        say()
        rows = [(entry.guard, _verdict(entry), duration(entry.seconds)) for entry in decision.trail]
        table([('guard', 'verdict', 'time'), *rows], text_columns=2)
    elif decision.action == 'allow':
        say('No guard in the policy applies here.')


def _word_at_fault(decision: Decision) -> str | None:
    """The one word that an allow-list refused. Any other `info` may quote the whole value."""
    word = decision.info.get('word') or decision.info.get('host') if isinstance(decision.info, dict) else None
    return scrubbed(word) if isinstance(word, str) else None


def _verdict(entry: TrailEntry) -> str:
    notes = ', '.join(filter(None, ('shadow' if entry.shadow else None, entry.error)))
    return f'{entry.action} ({notes})' if notes else entry.action
