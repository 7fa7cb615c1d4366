"""Stands in for the grounding judge's model, so that the example needs no API key.

It only compares numbers, and so misses any other invention. Its figures say nothing about a real judge.
"""

import json
import re

from handrail_detectors import JudgeAnswer, JudgePrompt


async def ask(prompt: JudgePrompt) -> JudgeAnswer:
    """Answer yes, the text is unsupported, if it has a number that no source has."""
    shown = json.loads(prompt.text)
    retrieved = ' '.join(str(source['result']) for source in shown['sources'])
    invented = sorted(set(re.findall(r'\d+', shown['text'])) - set(re.findall(r'\d+', retrieved)))
    return JudgeAnswer(f'Numbers that no source has: {", ".join(invented) or "none"}.', bool(invented))
