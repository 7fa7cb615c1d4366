"""Credentials known by their issuer's format."""

from handrail_detectors.rules.record import Rule

RULES = (
    Rule('anthropic_key', 'secret', r'sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}'),
    Rule('aws_access_key', 'secret', r'(?:AKIA|ASIA)[A-Z0-9]{16}'),
    Rule('slack_webhook', 'secret', r'(?:https://)?hooks\.slack\.com/services/[A-Za-z0-9/]{20,}'),
    Rule('datadog_key', 'secret', r'[0-9a-f]{32,40}', setting=r'datadog|dd[_-]?a(?:pi|pp)[_-]?key'),
)
