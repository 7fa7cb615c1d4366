"""Blocks as the SDK's tripwires, and a policy as plain SDK guardrails."""

from typing import Any

import agents
from agents import Agent, GuardrailFunctionOutput, RunContextWrapper

from handrail import Decision, InputBlocked, OutputBlocked, Policy, PolicyError, Stage
from handrail.run import Run
from handrail_openai_agents.items import Transcript, as_items, is_prompt, start_of_news, texts_of


class InputTripwire(InputBlocked, agents.InputGuardrailTripwireTriggered):
    """A blocked prompt, for code that catches either library's exception."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.message, decision=decision)
        verdict = GuardrailFunctionOutput(decision, tripwire_triggered=True)
        guardrail = agents.InputGuardrail[Any](lambda *_: verdict, decision.guard, run_in_parallel=False)
        self.guardrail_result = agents.InputGuardrailResult(guardrail, verdict)
        self.run_data = None


class OutputTripwire(OutputBlocked, agents.OutputGuardrailTripwireTriggered):
    """A blocked answer, for code that catches either library's exception."""

    def __init__(self, decision: Decision, agent: Agent[Any], placeholder: str) -> None:
        super().__init__(decision.message, decision=decision)
        verdict = GuardrailFunctionOutput(decision, tripwire_triggered=True)
        guardrail = agents.OutputGuardrail[Any](lambda *_: verdict, decision.guard)
        self.guardrail_result = agents.OutputGuardrailResult(guardrail, placeholder, agent, verdict)
        self.run_data = None


def as_input_guardrail(policy: Policy, *, run_in_parallel: bool = False) -> agents.InputGuardrail[Any]:
    """The policy's input guards as a tripwire for the stock `Runner`. Every verdict but `allow` trips."""
    _refuse_idle(policy, 'input')

    async def check(context: RunContextWrapper[Any], _: Agent[Any], given: Any) -> GuardrailFunctionOutput:
        items = as_items(given)
        start = start_of_news(items)
        transcript = Transcript(policy)
        transcript.add(items[:start])
        run = Run(policy, deps=context.context, history=transcript)
        decision = None
        for text in (text for item in items[start:] if is_prompt(item) for text in texts_of(item)):
            decision = await run.check('input', text, native=context)
            if decision.action != 'allow':
                break
        return _tripwire_for(decision)

    return agents.InputGuardrail(check, 'handrail', run_in_parallel)


def as_output_guardrail(policy: Policy) -> agents.OutputGuardrail[Any]:
    """The policy's output guards as a tripwire for the stock `Runner`. Every verdict but `allow` trips."""
    _refuse_idle(policy, 'output')

    async def check(context: RunContextWrapper[Any], _: Agent[Any], output: Any) -> GuardrailFunctionOutput:
        transcript = Transcript(policy)
        transcript.add(context.turn_input)
        run = Run(policy, deps=context.context, history=transcript)
        run.history_is_complete = False  # A native guardrail is shown none of this run's calls.
        return _tripwire_for(await run.check('output', output, native=context))

    return agents.OutputGuardrail(check, 'handrail')


def _tripwire_for(decision: Decision | None) -> GuardrailFunctionOutput:
    if decision is None:
        return GuardrailFunctionOutput(None, tripwire_triggered=False)
    return GuardrailFunctionOutput(decision.without_value(), tripwire_triggered=decision.action != 'allow')


def _refuse_idle(policy: Policy, stage: Stage) -> None:
    if policy.masks:
        raise PolicyError('A tripwire cannot put in stand-ins. Use protect(agent, policy) and GuardedRunner.')
    if not policy.covers(stage):
        raise PolicyError(f'as_{stage}_guardrail: the policy has no {stage.title()}Guardrail, so it would never trip.')
