"""Enforces a Handrail policy under Pydantic AI."""

from importlib.util import find_spec

if find_spec('pydantic_ai') is None:
    raise ImportError(
        "handrail_pydantic_ai needs the extra handrail[pydantic-ai]. In a clone: pip install '.[pydantic-ai]'"
    )

from handrail_pydantic_ai.capability import Guardrails
from handrail_pydantic_ai.judge import ask_with

__all__ = ['Guardrails', 'ask_with']
