"""A retrieval agent's policy, from shadow to enforcement: python -m examples.question_answering

The agent's model and the grounding judge are scripted. The topic model is real, and is downloaded on the first run.
docs/question-answering.md walks through it.
"""

import asyncio
import dataclasses
import os
import subprocess
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from examples.question_answering.help_centre import search_help
from examples.question_answering.scenes import SCENES
from handrail import Decision, GuardrailError, Policy, load_policy
from handrail_pydantic_ai import Guardrails
from tests.provider import Provider

FOLDER = Path('examples/question_answering')
POLICY, CASES = FOLDER / 'policy.yaml', FOLDER / 'cases.jsonl'
GATES = ['--min-precision', '0.85', '--min-recall', '0.65']


def show_objections(decision: Decision) -> None:
    for entry in decision.trail:
        if entry.action != 'allow':
            print(f'    {entry.guardrail}: {entry.action}{" (in shadow)" if entry.shadow else ""}')


async def play(policy: Policy) -> None:
    """Ask each scene's question, and print what the rider gets."""
    for scene in SCENES:
        agent = Agent(
            OpenAIChatModel('scripted', provider=OpenAIProvider(openai_client=Provider(scene.script).client())),
            instructions=(FOLDER / 'instructions.md').read_text(encoding='utf-8'),
            tools=[search_help],
            capabilities=[Guardrails(policy)],
        )
        print(f'  > {scene.prompt}')
        try:
            print(f'  < {(await agent.run(scene.prompt)).output}')
        except GuardrailError as refusal:
            print(f'  < {refusal.message}')


def main() -> None:
    os.environ.setdefault('PYDANTIC_AI_NO_BANNER', '1')
    print("The agent's model and the grounding judge are scripted. The topic model and the other guards are real.")
    policy = load_policy(POLICY, on_decision=show_objections)

    print('\n1. In shadow, verdicts are recorded and nothing changes.')
    asyncio.run(play(policy))

    command = ['eval', str(POLICY), str(CASES), '--enforce-shadow', *GATES]
    print(f'\n2. handrail {" ".join(command)}\n', flush=True)
    if subprocess.run([sys.executable, '-m', 'handrail_cli', *command]).returncode:
        sys.exit('The evaluation did not pass, so the policy stays in shadow.')

    print('\n3. Enforced, as if each `shadow: true` were deleted.')
    guardrails = (dataclasses.replace(guardrail, shadow=False) for guardrail in policy.guardrails)
    asyncio.run(play(Policy(*guardrails, on_decision=show_objections)))


if __name__ == '__main__':
    main()
