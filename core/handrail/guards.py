"""What counts as a guard, and how to call one."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias, TypeVar

from handrail.calls import ToolCallInfo, ToolResultInfo
from handrail.context import GuardContext
from handrail.errors import PolicyError
from handrail.protocols import BySentence
from handrail.signatures import signature_of
from handrail.verdicts import ALLOW, BLOCK, GuardrailResult

Value = TypeVar('Value')

GuardReturn: TypeAlias = GuardrailResult | bool | Awaitable[GuardrailResult | bool]
Guard: TypeAlias = Callable[[Value], GuardReturn] | Callable[[GuardContext[Any], Value], GuardReturn]

InputGuardrailFunc: TypeAlias = Guard[str]
OutputGuardrailFunc: TypeAlias = Guard[Any]
ToolGuardrailFunc: TypeAlias = Guard[ToolCallInfo]
ToolResultGuardrailFunc: TypeAlias = Guard[ToolResultInfo]


def name_of(guard: object) -> str:
    """A guard's name. Never the repr: that of a partial or an object may show a credential."""
    name = getattr(guard, '__name__', None)
    if isinstance(name, str):
        return name
    if isinstance(guard, BySentence):
        return name_of(guard.guard)
    return name_of(guard.func) if isinstance(guard, functools.partial) else type(guard).__name__


def is_async(guard: object) -> bool:
    """Whether calling it is known to give a coroutine. A plain function may still return an awaitable."""
    if isinstance(guard, functools.partial):
        return is_async(guard.func)
    return inspect.iscoroutinefunction(guard) or inspect.iscoroutinefunction(type(guard).__call__)


def takes_context(guard: Callable[..., Any]) -> bool:
    """Tell `(ctx, value)` from `(value)`, and refuse any other signature."""
    try:
        signature = signature_of(guard)
    except ValueError:  # Some built-ins publish none.
        return False
    first = next(iter(signature.parameters.values()), None)
    # `(ctx, value=None)` and `(value, limit=3)` both take one or two arguments, so the first parameter decides.
    names_context = first is not None and (first.name == 'ctx' or 'GuardContext' in str(first.annotation))
    for count in (2, 1) if names_context else (1, 2):
        try:
            signature.bind(*range(count))
        except TypeError:
            continue
        return count == 2
    name = name_of(guard)
    raise PolicyError(f'Guard {name!r} must take (value) or (ctx, value). If it makes a guard, call it: {name}(...).')


def as_verdict(returned: object, name: str) -> GuardrailResult:
    """What the guard called `name` meant by its return value."""
    if isinstance(returned, GuardrailResult):
        return returned
    if isinstance(returned, bool):
        return ALLOW if returned else BLOCK
    fix = f'If it makes a guard, call it: {name}(...).' if callable(returned) else 'Return one on every path.'
    raise PolicyError(f'Guard {name!r} returned {type(returned).__name__}, not a GuardrailResult or a bool. {fix}')
