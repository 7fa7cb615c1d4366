"""An operations agent under a YAML policy, with an audit log: python -m examples.operations [LOG]

A scripted model works on a service in a temporary folder, under each SDK in turn. docs/operations.md walks
through it.
"""

import argparse
import asyncio
import contextlib
import json
import os
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from examples.demo.sdks import SDKS, Setup
from examples.operations import service
from examples.operations.scenes import INSTRUCTIONS, SCENES
from handrail import Decision, GuardContext, load_policy
from tests.provider import Provider

POLICY = Path(__file__).resolve().with_name('policy.yaml')


@dataclass
class People:
    """Who is behind a run, given to it as its deps. A server would take both from its authenticated users."""

    engineer: str
    approver: str


def audit(log: TextIO, ctx: GuardContext[People], decision: Decision) -> None:
    """Write a decision to the log, with the person behind it."""
    user = ctx.deps.approver if decision.approval else ctx.deps.engineer
    print(json.dumps(decision.to_dict() | {'user': user}), file=log, flush=True)


def show(decision: Decision) -> None:
    if decision.approval:
        print(f'    {decision.tool}: {decision.approval} by the person on call')
    elif decision.action != 'allow':
        print(f'    {decision.tool}: {decision.action}, by {decision.guard}')


async def play(ask: Callable[[Setup, str], Awaitable[str]], log: TextIO) -> None:
    """Play every scene under one SDK, on a new service in the working folder."""

    def on_decision(ctx: GuardContext[People], decision: Decision) -> None:
        audit(log, ctx, decision)
        show(decision)

    service.install()
    policy = load_policy(POLICY, on_decision=on_decision)  # Its `root: .` is the working folder as it is now.
    for scene in SCENES:
        setup = Setup(
            client=Provider(scene.script).client(),
            model='scripted',
            policy=policy,
            instructions=INSTRUCTIONS,
            deps=People(engineer='engineer', approver='on-call'),
            tools=service.TOOLS,
            approves=lambda tool, scene=scene: scene.is_approved,
        )
        print(f'  > {scene.prompt}')
        print(f'  < {await ask(setup, scene.prompt)}')
    has_password = '[redacted:' not in service.read_file('app.env')
    print(f'  Files: {", ".join(sorted(os.listdir()))}. Password kept: {has_password}.\n')


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m examples.operations', description=__doc__)
    parser.add_argument('log', nargs='?', type=Path, default=Path('audit.jsonl'), help='default: audit.jsonl')
    path = parser.parse_args().log
    os.environ.setdefault('PYDANTIC_AI_NO_BANNER', '1')
    with path.open('a', encoding='utf-8') as log:
        for name, ask in SDKS.items():
            print(name)
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                asyncio.run(play(ask, log))
    print(f'The audit log is in {path}.')


if __name__ == '__main__':
    main()
