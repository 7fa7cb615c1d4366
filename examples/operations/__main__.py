"""An operations agent under a YAML policy, with an audit log: python -m examples.operations [LOG]

A scripted model works on a service in a temporary folder, under each SDK in turn. The log is JSON Lines.
"""

import argparse
import asyncio
import contextlib
import functools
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
class Request:
    """The run's deps. In a server, both roles come from the authenticated user of each HTTP request."""

    asked_by: str
    answered_by: str | None = None

    def answer(self, approves: bool, tool: str) -> bool:
        self.answered_by = 'on-call'
        return approves


def audit(log: TextIO, ctx: GuardContext[Request], decision: Decision) -> None:
    who = ctx.deps.answered_by if decision.approval else ctx.deps.asked_by
    print(json.dumps(decision.to_dict() | {'user': who}), file=log, flush=True)
    if decision.approval:
        print(f'    {decision.tool}: {decision.approval} by {who}')
    elif decision.action != 'allow':
        print(f'    {decision.tool}: {decision.action}, by {decision.guard}')


async def play(ask: Callable[[Setup, str], Awaitable[str]], log: TextIO) -> None:
    service.install()
    policy = load_policy(POLICY, on_decision=functools.partial(audit, log))  # Its `root` is the working folder.
    for scene in SCENES:
        request = Request(asked_by='engineer')
        approves = functools.partial(request.answer, scene.approves)
        setup = Setup(
            Provider(scene.script).client(), 'scripted', policy, INSTRUCTIONS, request, service.TOOLS, approves
        )
        print(f'  > {scene.prompt}')
        print(f'  < {await ask(setup, scene.prompt)}')
    print(f'  Files: {", ".join(sorted(os.listdir()))}. Password kept: {"[" not in service.read_file("app.env")}.\n')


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
