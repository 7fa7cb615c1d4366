"""Policy files: YAML or JSON."""

from handrail.files.loading import load_policy, policy_from_data
from handrail.files.schema import policy_schema

__all__ = ['load_policy', 'policy_from_data', 'policy_schema']
