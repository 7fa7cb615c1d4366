"""The names that a policy file can use: sections, registered guards and `module:attribute`."""

import inspect
import pkgutil
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, Final

from handrail.guardrails import InputGuardrail, OutputGuardrail, ToolGuardrail
from handrail.masking import MaskingGuardrail
from handrail.signatures import signature_of

FORMAT_VERSION: Final = 1
SECTIONS: Final[dict[str, Callable[..., Any]]] = {
    'input': InputGuardrail,
    'tools': ToolGuardrail,
    'output': OutputGuardrail,
}
IMPORT_PATTERN: Final = r'^[^\s:]+:[^\s:]+$'


class Registry:
    """The `handrail.guards` entry points. Each is imported when it is first asked for."""

    def __init__(self) -> None:
        self._entries = entry_points(group='handrail.guards')
        self.names = sorted(self._entries.names)

    def load(self, name: str) -> Any:
        """What a registered name or a `module:attribute` stands for."""
        if ':' in name:
            return pkgutil.resolve_name(name)
        entries = self._entries.select(name=name)
        if len(targets := sorted({entry.value for entry in entries})) > 1:
            raise ImportError(f'two packages register it. Write {" or ".join(targets)} instead')
        return entries[name].load()


def is_factory(target: object) -> bool:
    """Whether a registered object makes a guard, rather than being one."""
    return inspect.isclass(target) or not returned_by(target) <= {'bool', 'GuardrailResult'}


def returned_by(target: object) -> set[str]:
    """The names in a function's return annotation, which need not resolve. Empty for anything but a function."""
    if not inspect.isfunction(target):
        return set()
    returned = signature_of(target).return_annotation
    text = returned if isinstance(returned, str) else inspect.formatannotation(returned)
    return {part.strip().rpartition('.')[2] for part in text.split('|')}


def is_guardrail(target: object) -> bool:
    """Whether a registered object is a section of its own, as `pseudonymize` is."""
    return inspect.isclass(target) and issubclass(target, MaskingGuardrail)
