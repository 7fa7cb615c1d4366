"""The three guardrails: guards, and the options under which they run."""

import math
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

from handrail.errors import PolicyError
from handrail.guards import (
    InputGuardrailFunc,
    OutputGuardrailFunc,
    ToolGuardrailFunc,
    ToolResultGuardrailFunc,
    name_of,
    takes_context,
)
from handrail.protocols import BySentence
from handrail.stages import Stage
from handrail.tool_names import Tool, ToolNames

OnError: TypeAlias = Literal['raise', 'block', 'allow']


@dataclass(frozen=True, kw_only=True)
class Guardrail:
    """The options that every guardrail has."""

    name: str | None = None
    """What decisions, spans and metrics call it."""
    message: str | None = None
    """Said in place of Handrail's own English: for a block with no message, a failed guard or spent retries."""
    timeout: float | None = None
    """Seconds for each guard."""
    on_error: OnError = 'raise'
    """What a crash or a timeout counts as."""
    shadow: bool = False
    """Record verdicts and errors, and change nothing."""
    concurrent: bool = False
    """Run its guards at the same time. The verdict is the same as in order, so none of them may replace."""

    def __post_init__(self) -> None:
        timeout = self.timeout
        if timeout is not None and not (type(timeout) in (int, float) and 0 < timeout < math.inf):
            raise self._misuse('timeout', 'must be a number of seconds above zero, or None')
        if self.on_error not in get_args(OnError):
            raise self._misuse('on_error', "must be 'raise', 'block' or 'allow'")
        self._check_flags('shadow', 'concurrent')
        for option in ('name', 'message'):
            if (text := getattr(self, option)) is not None and not (isinstance(text, str) and text.strip()):
                raise self._misuse(option, 'must be a text that is not blank, or None')

    def applies_to(self, tool: Tool) -> bool:
        """Whether its guards judge this tool's calls and results."""
        return True

    @property
    def names_tools(self) -> bool:
        """Whether it is for certain tools, and not for tools in general."""
        return False

    def _misuse(self, option: str, problem: str) -> PolicyError:
        return PolicyError(f'{type(self).__name__}: `{option}` {problem}.')

    def _check_flags(self, *options: str) -> None:
        for option in options:
            if not isinstance(getattr(self, option), bool):
                raise self._misuse(option, 'must be True or False')

    def _check_budget(self, max_retries: object) -> None:
        if type(max_retries) is not int or max_retries < 0:
            raise self._misuse('max_retries', 'must be a whole number, zero or more')

    def _freeze_guards(self, option: str, stage: Stage) -> None:
        given = getattr(self, option)
        if not callable(given) and not isinstance(given, list | tuple):
            raise self._misuse(option, f'must be a callable or a list of them, in order, not {type(given).__name__}')
        guards = guards_in(given)
        if not guards:
            raise self._misuse(option, 'is an empty list, which would guard nothing. Add a guard')
        for guard in guards:
            if not callable(guard):
                raise self._misuse(option, f'holds a {type(guard).__name__}, which is not callable. List only guards')
            takes_context(guard)
            if self.concurrent and getattr(guard, 'is_redactor', False) is True:
                problem = f'lets no guard replace. Put {name_of(guard)!r} in a guardrail of its own, before this one'
                raise self._misuse('concurrent', problem)
            if stage not in (stages := getattr(guard, 'stages', (stage,))):
                name = 'by_sentence' if isinstance(guard, BySentence) else name_of(guard)
                raise self._misuse(option, f'holds {name!r}, which works only at: {", ".join(stages)}')
        object.__setattr__(self, option, given if callable(given) else guards)


@dataclass(frozen=True)
class InputGuardrail(Guardrail):
    """Judges the text of each user message since the model last spoke."""

    guard: InputGuardrailFunc | Sequence[InputGuardrailFunc]
    _: KW_ONLY
    parallel: bool = False
    """Overlap the first model call, which therefore sees the prompt before the verdict."""
    judge_history: bool = False
    """Judge earlier user messages too, for histories that come from an untrusted client."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flags('parallel', 'judge_history')
        self._freeze_guards('guard', 'input')
        for guard in guards_in(self.guard):
            if self.parallel and not self.shadow and getattr(guard, 'is_redactor', False) is True:
                raise self._misuse(
                    'parallel', f'sends the prompt before {name_of(guard)!r} can redact it. Use parallel=False'
                )


@dataclass(frozen=True)
class OutputGuardrail(Guardrail):
    """Judges the answer: a string or the typed object."""

    guard: OutputGuardrailFunc | Sequence[OutputGuardrailFunc]
    _: KW_ONLY
    max_retries: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_budget(self.max_retries)
        self._freeze_guards('guard', 'output')


@dataclass(frozen=True)
class ToolGuardrail(Guardrail):
    """Judges tool calls and their results, and keeps `hidden` tools from the model."""

    guard: ToolGuardrailFunc | Sequence[ToolGuardrailFunc] | None = None
    result_guard: ToolResultGuardrailFunc | Sequence[ToolResultGuardrailFunc] | None = None
    _: KW_ONLY
    tools: Collection[str] | None = None
    """The names or shell-style patterns of the tools that both guards apply to. `None` means all."""
    except_tools: Collection[str] = ()
    """Those that they do not apply to."""
    hidden: Collection[str] = ()
    allow_placeholders: bool = False
    """Let these tools be called with a placeholder that a result brought in, such as `[redacted:email]`."""
    max_retries: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_budget(self.max_retries)
        if self.guard is not None:
            self._freeze_guards('guard', 'tool_call')
        if self.result_guard is not None:
            self._freeze_guards('result_guard', 'tool_result')
        self._check_flags('allow_placeholders')
        self._freeze_names('hidden')
        self._freeze_names('except_tools')
        if self.tools is not None:
            self._freeze_names('tools')
            if not self.tools:
                raise self._misuse('tools', 'is empty, which would guard nothing. Name a tool, or use None for all')
        if all(name in self._excepted for name in self.tools or ['*']):
            raise self._misuse('except_tools', 'leaves no tool to guard')
        for option in ('hidden', 'allow_placeholders'):
            if self.shadow and getattr(self, option):
                raise self._misuse(option, 'changes the run, which `shadow` must not. Give it its own ToolGuardrail')
        if self.guard is None and self.result_guard is None and not self.allow_placeholders:
            if not self.hidden:
                raise self._misuse('guard', 'is missing. Give `guard`, `result_guard` or `hidden`')
            if self.except_tools:
                raise self._misuse('except_tools', 'applies to guards, and not to `hidden`. Narrow the pattern there')

    def applies_to(self, tool: Tool) -> bool:
        return (self.tools is None or self._listed.restricts(tool)) and not self._excepted.permits(tool)

    def lets_placeholders_reach(self, tool: Tool) -> bool:
        is_listed = self.tools is None or self._listed.permits(tool)
        return self.allow_placeholders and is_listed and not self._excepted.restricts(tool)

    @property
    def names_tools(self) -> bool:
        return self.tools is not None and '*' not in self.tools

    @cached_property
    def _listed(self) -> ToolNames:
        return ToolNames(self.tools or ())

    @cached_property
    def _excepted(self) -> ToolNames:
        return ToolNames(self.except_tools)

    def _freeze_names(self, option: str) -> None:
        if not is_list_of_names(names := getattr(self, option)):
            raise self._misuse(option, "must be a list of tool names, such as ['deploy']")
        object.__setattr__(self, option, tuple(names))


def is_list_of_names(given: object) -> bool:
    return isinstance(given, Collection) and not isinstance(given, str) and all(isinstance(n, str) for n in given)


def guards_in(option: Any) -> tuple[Any, ...]:
    """A `guard` option as a tuple."""
    return (option,) if callable(option) else tuple(option or ())
