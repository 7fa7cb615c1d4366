"""What a policy adds to a run, beside what each SDK's own guardrails add at the same stages."""

from collections.abc import Iterator
from typing import Any

import agents
from langchain.agents.middleware import AgentMiddleware, PIIMiddleware
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai_harness import guardrails as harness

from benchmarks.agent_runs import clients, langchain, openai_agents, pydantic_ai
from benchmarks.agent_runs.features import redacting
from benchmarks.agent_runs.scenarios import SHORT, Run
from benchmarks.agent_runs.timing import take_turns
from benchmarks.measure import Options, Row, duration, times
from handrail import InputGuardrail, OutputGuardrail, Policy, ToolGuardrail


def allow(value: object) -> bool:
    return True


def run(options: Options) -> Iterator[Row]:
    seconds = 0 if options.quick else 4
    yield from _pydantic_ai(seconds)
    yield _openai_agents(seconds)
    yield from _langchain(seconds)
    yield _client(seconds)


def _pydantic_ai(seconds: float) -> Iterator[Row]:
    class Idle(AbstractCapability[Any]):
        pass

    two = [allow, allow]
    tools = [harness.ToolGuardrail(guard=allow, result_guard=allow) for _ in two]  # It takes one guard for each stage.
    peers = {
        'the harness': [harness.InputGuardrail(guard=two), *tools, harness.OutputGuardrail(guard=two)],
        'a capability with no hooks': [Idle()],
    }
    policy = Policy(InputGuardrail(two), ToolGuardrail(two, two), OutputGuardrail(two))
    runs = {name: pydantic_ai.runner(SHORT, None, capabilities) for name, capabilities in peers.items()}
    yield _compare('Pydantic AI, eight trivial guards', pydantic_ai, policy, runs, 0.5, seconds)
    runs = {'the harness': pydantic_ai.runner(SHORT, None, [harness.InputGuardrail(guard=allow)])}
    yield _compare('Pydantic AI, one input guard', pydantic_ai, Policy(InputGuardrail(allow)), runs, 1, seconds)


def _openai_agents(seconds: float) -> Row:
    def passes(*_: Any) -> agents.GuardrailFunctionOutput:
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

    def passes_tool(_: Any) -> agents.ToolGuardrailFunctionOutput:
        return agents.ToolGuardrailFunctionOutput.allow()

    on_agent = {
        'input_guardrails': [agents.InputGuardrail(passes, run_in_parallel=False)],
        'output_guardrails': [agents.OutputGuardrail(passes)],
    }
    on_tool = {
        'tool_input_guardrails': [agents.ToolInputGuardrail[Any](passes_tool)],
        'tool_output_guardrails': [agents.ToolOutputGuardrail[Any](passes_tool)],
    }
    policy = Policy(InputGuardrail(allow), ToolGuardrail(allow, allow), OutputGuardrail(allow))
    runs = {'native guardrails': openai_agents.runner(SHORT, None, on_agent, on_tool)}
    return _compare('OpenAI Agents, four trivial guards', openai_agents, policy, runs, 1, seconds)


def _langchain(seconds: float) -> Iterator[Row]:
    class Idle(AgentMiddleware[Any, Any, Any]):
        async def awrap_model_call(self, request: Any, handler: Any) -> Any:
            return await handler(request)

        awrap_tool_call = awrap_model_call

    kinds = ['email', 'credit_card', 'ip', 'mac_address', 'url']
    five = [PIIMiddleware(kind, apply_to_output=True, apply_to_tool_results=True) for kind in kinds]
    for peers, target in (
        ({'one PIIMiddleware': five[:1], 'a middleware that does nothing': [Idle()]}, 0.5),
        ({'five PIIMiddleware': five}, 0.2),
    ):
        runs = {name: langchain.runner(SHORT, None, middleware) for name, middleware in peers.items()}
        yield _compare('LangChain, both redactors at three stages', langchain, redacting(), runs, target, seconds)


def _client(seconds: float) -> Row:
    """The clients have no guardrails of their own. A run is two requests."""
    runs = {'bare': clients.runner('chat', SHORT, None), 'ours': clients.runner('chat', SHORT, redacting())}
    bare, ours = (each / 2 for each in take_turns(runs, seconds).values())
    case, added = 'Chat Completions, both redactors at three stages, for each request', ours - bare
    return Row(case, f'adds {duration(added)} to {duration(bare)}', '', '', 'under 0.3 ms', added < 0.3e-3)


def _compare(case: str, sdk: Any, policy: Policy, peers: dict[str, Run], target: float, seconds: float) -> Row:
    """The target is a multiple of what the first of `peers` adds."""
    taken = take_turns({'bare': sdk.runner(SHORT, None), 'ours': sdk.runner(SHORT, policy), **peers}, seconds)
    added = {name: each - taken['bare'] for name, each in taken.items()}
    ratio = added['ours'] / added[next(iter(peers))]
    return Row(
        case,
        f'adds {duration(added["ours"])} to {duration(taken["bare"])}',
        ', '.join(f'{name} {duration(added[name])}' for name in peers),
        times(ratio),
        f'at most {target}×',
        ratio <= target,
    )
