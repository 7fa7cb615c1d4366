"""Prepares the arguments of the SDK's run, streamed or not, and finishes its result or its error for the caller."""

import contextlib
from collections.abc import Mapping
from typing import Any, cast

from agents import (
    Agent,
    AgentsException,
    InputGuardrailTripwireTriggered,
    RunContextWrapper,
    RunErrorDetails,
    RunResult,
    RunResultStreaming,
    RunState,
    ToolInputGuardrailTripwireTriggered,
    trace,
)

from handrail import PolicyError
from handrail_openai_agents import approvals, run_input, sdk_internals
from handrail_openai_agents.final_output import guard_error_handler
from handrail_openai_agents.hooks import guard_run_hooks
from handrail_openai_agents.model import guard_config
from handrail_openai_agents.overlay import bare
from handrail_openai_agents.scope import Scope, policy_of
from handrail_openai_agents.sessions import SessionAccess, guard_session
from handrail_openai_agents.unguardable import check_config


class Launch:
    """One call of a `GuardedRunner` method: `prepare`, the SDK's run, `finish` or `explain`, and then `close`."""

    def __init__(self, agent: Agent[Any], given: Any, options: Mapping[str, Any]) -> None:
        if (policy := policy_of(agent)) is None:
            raise PolicyError(
                f'Agent {getattr(agent, "name", agent)!r} is not protected. '
                'Give GuardedRunner the agent that protect(agent, policy) returns.'
            )
        config, context = options.get('run_config') or {}, options.get('context')
        # As in the SDK, a provider that the run made is closed with it.
        self._owns_provider = isinstance(config, dict) and 'model_provider' not in config
        self.agent = agent
        self._given: Any = given if isinstance(given, str | RunState) else list(given)
        self.context = context if isinstance(context, RunContextWrapper) else RunContextWrapper(context)
        self._options = {
            **options,
            'context': context if isinstance(given, RunState) else self.context,
            'run_config': guard_config(config),
            'hooks': guard_run_hooks(options.get('hooks')),
            'session': guard_session(options.get('session')),
        }
        check_config(self._options['run_config'], policy)
        if handlers := options.get('error_handlers'):
            self._options['error_handlers'] = {kind: guard_error_handler(each) for kind, each in handlers.items()}
        self.scope: Scope | None = None

    async def prepare(self) -> dict[str, Any]:
        """Judge the input, and return the arguments for the SDK."""
        given, self._given = self._given, None
        is_untraced = self._options['run_config'].tracing_disabled
        with trace('Guardrails', disabled=True) if is_untraced else contextlib.nullcontext():
            self.scope, given = await run_input.start(self.agent, given, self._options)
        self.scope.raise_failure()
        return {'starting_agent': self.agent, 'input': given, **self._options}

    async def finish(self, result: RunResult | RunResultStreaming) -> None:
        """Write notes on any pending calls, and give the answer its real values."""
        scope = cast(Scope, self.scope)
        scope.raise_failure()  # A handler of the application's may have swallowed it.
        _unwrap_guardrails(*result.tool_input_guardrail_results)
        if result.interruptions:
            approvals.annotate(scope, result)
        if result.final_output is not None and scope.policy.reviews_output:
            with scope:  # It has passed. This gives it as guards left it, where history must keep something else.
                passed = await scope.run.output(result.final_output, can_retry=False)
                result.final_output = await scope.run.restore(passed.value)

    async def explain(self, error: Exception) -> Exception:
        """The exception for the caller, given the one that ended the run."""
        if isinstance(error, AgentsException) and error.run_data is not None:
            _unwrap_guardrails(*error.run_data.tool_input_guardrail_results)
        if isinstance(error, ToolInputGuardrailTripwireTriggered):
            _unwrap_guardrails(error)
        if (scope := self.scope) is None or (failure := scope.failure) is None:
            return error
        if scope.step.withheld is not None and scope.session is not None:
            await SessionAccess(scope.session, scope.context).add(
                [{'role': 'assistant', 'content': scope.step.withheld}]
            )
        if isinstance(failure, AgentsException):
            empty = RunErrorDetails([], [], [], scope.step.agent, scope.context or self.context, [], [])
            failure.run_data = getattr(error, 'run_data', None) or empty
            if isinstance(failure, InputGuardrailTripwireTriggered):  # A parallel guard blocked what the SDK had.
                failure.run_data.input, failure.run_data.context_wrapper.turn_input = [], []
        return failure

    async def close(self) -> None:
        if self._owns_provider:
            await sdk_internals.close_model_provider(self._options['run_config'].model_provider)


def _unwrap_guardrails(*records: Any) -> None:
    """Name the application's own tool guardrails in the SDK's records of them, and not their overlays."""
    for record in records:
        record.guardrail = bare(record.guardrail)
