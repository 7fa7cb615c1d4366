"""Handrail for the `openai` and `anthropic` clients."""

from importlib.util import find_spec

if not (find_spec('openai') or find_spec('anthropic')):
    raise ImportError(
        "handrail_clients needs the extra handrail[openai] or handrail[anthropic]. In a clone: pip install '.[openai]'"
    )

from handrail_clients.client import protect
from handrail_clients.judge import ask_with

__all__ = ['ask_with', 'protect']
