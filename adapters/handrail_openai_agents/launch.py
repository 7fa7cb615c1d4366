"""What surrounds the SDK's own run, streamed or not."""

from collections.abc import Mapping
from typing import Any

from agents import (
    Agent,
    AgentsException,
    InputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    RunErrorDetails,
    RunResult,
    RunResultStreaming,
    RunState,
)

from handrail import PolicyError
from handrail_openai_agents import intake, pauses
from handrail_openai_agents.endings import guard_error_handlers
from handrail_openai_agents.hooks import GuardHooks
from handrail_openai_agents.model import guard_config, needs_model_seam
from handrail_openai_agents.scope import Scope, policy_of
from handrail_openai_agents.sessions import SessionAccess, guard_session
from handrail_openai_agents.tools import without_passes
from handrail_openai_agents.wiring import check_handoffs


class Launch:
    """Takes the arguments of a `Runner` method, and refuses at once what cannot be enforced."""

    def __init__(self, agent: Agent[Any], given: Any, options: Mapping[str, Any]) -> None:
        policy = policy_of(agent)
        if policy is None:
            raise PolicyError(
                f'Agent {getattr(agent, "name", agent)!r} is not protected. '
                'Give GuardedRunner the agent that protect(agent, policy) returns.'
            )
        if agent.handoffs:
            check_handoffs(agent, policy)
        config = options.get('run_config') or {}
        # As in the SDK, a provider that the run made is closed with it.
        self._owns_provider = isinstance(config, dict) and 'model_provider' not in config
        config = RunConfig(**config) if isinstance(config, dict) else config
        self.scope = scope = Scope(agent, policy, config)
        intake.refuse_live_input(scope)

        context = options.get('context')
        self._deps = context.context if isinstance(context, RunContextWrapper) else context
        self.context = context if isinstance(context, RunContextWrapper) else RunContextWrapper(context)
        self._given: Any = given if isinstance(given, str | RunState) else list(given)
        self._options = {**options, 'hooks': GuardHooks(options.get('hooks')), 'run_config': config}
        scope.session = options.get('session')

    async def prepare(self) -> dict[str, Any]:
        """Judge the input, and return the arguments for the SDK."""
        scope, options, given = self.scope, self._options, self._given
        conversation_id = options.get('conversation_id')
        with scope:
            if isinstance(given, RunState):
                await intake.readmit(scope, given, self._deps, conversation_id)
            else:
                options['context'] = scope.context = self.context
                server_held = bool(conversation_id or options.get('previous_response_id'))
                given = await intake.admit(scope, given, self._deps, conversation_id, server_held)
        if needs_model_seam(scope.policy):
            options['run_config'] = guard_config(scope.config)
        if scope.session is not None and (scope.cleaned or scope.run.is_undecided):
            options['session'] = guard_session(scope.session)
        if options.get('error_handlers') and scope.policy.covers('output'):
            options['error_handlers'] = guard_error_handlers(scope, options['error_handlers'])
        self._given = None
        return {'starting_agent': scope.agent, 'input': given, **options}

    async def finish(self, result: RunResult | RunResultStreaming) -> None:
        scope = self.scope
        if scope.failure is not None:  # A handler of the application's swallowed it.
            raise scope.stop()
        if result.tool_input_guardrail_results or result.tool_output_guardrail_results:
            result.tool_input_guardrail_results = without_passes(result.tool_input_guardrail_results)
            result.tool_output_guardrail_results = without_passes(result.tool_output_guardrail_results)
        if result.interruptions:
            pauses.annotate(scope, result.interruptions)
        if scope.has_answered:
            scope.run.finish()
            result.final_output = await scope.run.restore(result.final_output)

    async def explain(self, error: Exception) -> Exception:
        """The exception for the caller, given the one that ended the run."""
        scope = self.scope
        if (failure := scope.failure) is None:
            return error
        if scope.withheld is not None and scope.session is not None:
            placeholder = [{'role': 'assistant', 'content': scope.withheld}]
            await SessionAccess(scope.session, scope.context).add(placeholder)
        if isinstance(failure, AgentsException):
            failure.run_data = getattr(error, 'run_data', None) or RunErrorDetails(
                [], [], [], scope.agent, scope.context or self.context, [], []
            )
            if isinstance(failure, InputGuardrailTripwireTriggered):  # A parallel guard blocked what the SDK had.
                failure.run_data.input = []
                failure.run_data.context_wrapper.turn_input = []
        return failure

    async def close(self) -> None:
        if self._owns_provider:
            await self.scope.config.model_provider.aclose()
