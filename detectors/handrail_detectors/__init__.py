"""Ready-made guards. Each is imported on first use, so a program pays only for those that it names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    'Ask': 'judging',
    'Finding': 'redactors',
    'JudgeAnswer': 'judging',
    'JudgePrompt': 'judging',
    'after_reading': 'conversation',
    'allowed_urls': 'urls',
    'blocked_keywords': 'keywords',
    'each_text': 'text_guards',
    'for_text': 'text_guards',
    'for_tool_result_text': 'text_guards',
    'judge': 'judging',
    'max_calls': 'conversation',
    'paths_within': 'paths',
    'personal_data': 'redactors',
    'redact_personal_data': 'redactors',
    'redact_secrets': 'redactors',
    'require_approval': 'approval',
    'secret_data': 'redactors',
    'MemoryStore': 'stand_ins.memory',
    'Pseudonymize': 'stand_ins.guardrail',
    'RedisStore': 'stand_ins.redis_store',
    'StoreError': 'stand_ins.store',
}

if TYPE_CHECKING:
    from handrail_detectors.approval import require_approval as require_approval
    from handrail_detectors.conversation import after_reading as after_reading
    from handrail_detectors.conversation import max_calls as max_calls
    from handrail_detectors.judging import Ask as Ask
    from handrail_detectors.judging import JudgeAnswer as JudgeAnswer
    from handrail_detectors.judging import JudgePrompt as JudgePrompt
    from handrail_detectors.judging import judge as judge
    from handrail_detectors.keywords import blocked_keywords as blocked_keywords
    from handrail_detectors.paths import paths_within as paths_within
    from handrail_detectors.redactors import Finding as Finding
    from handrail_detectors.redactors import personal_data as personal_data
    from handrail_detectors.redactors import redact_personal_data as redact_personal_data
    from handrail_detectors.redactors import redact_secrets as redact_secrets
    from handrail_detectors.redactors import secret_data as secret_data
    from handrail_detectors.stand_ins.guardrail import Pseudonymize as Pseudonymize
    from handrail_detectors.stand_ins.memory import MemoryStore as MemoryStore
    from handrail_detectors.stand_ins.redis_store import RedisStore as RedisStore
    from handrail_detectors.stand_ins.store import StoreError as StoreError
    from handrail_detectors.text_guards import each_text as each_text
    from handrail_detectors.text_guards import for_text as for_text
    from handrail_detectors.text_guards import for_tool_result_text as for_tool_result_text
    from handrail_detectors.urls import allowed_urls as allowed_urls
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
        globals()[name] = found = getattr(import_module(f'{__name__}.{_HOMES[name]}'), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
