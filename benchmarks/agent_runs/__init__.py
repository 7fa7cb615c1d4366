"""What each kind of feature adds to a run, under each adapter. Models answer at once, so no I/O hides it."""

import functools
from collections.abc import Callable, Iterator

from benchmarks.agent_runs import clients, fastmcp, langchain, openai_agents, pydantic_ai
from benchmarks.agent_runs.features import policies
from benchmarks.agent_runs.scenarios import Run, Scenario, scenarios
from benchmarks.agent_runs.timing import take_turns
from benchmarks.measure import Options, Row, duration
from handrail import Policy

ADAPTERS: dict[str, Callable[[Scenario, Policy | None], Run]] = {
    'Pydantic AI': pydantic_ai.runner,
    'OpenAI Agents': openai_agents.runner,
    'LangChain': langchain.runner,
    'Chat Completions': functools.partial(clients.runner, 'chat'),
    'Responses': functools.partial(clients.runner, 'responses'),
    'Messages': functools.partial(clients.runner, 'messages'),
    'FastMCP': fastmcp.runner,
}


def run(options: Options) -> Iterator[Row]:
    for scenario in scenarios(50 if options.quick else 1):
        for adapter in ADAPTERS:
            if adapter != 'FastMCP' or not (scenario.is_streamed or scenario.history):
                yield compare(adapter, scenario, 0 if options.quick else 2)


def compare(adapter: str, scenario: Scenario, seconds: float) -> Row:
    features = policies()
    if adapter == 'FastMCP':  # A tool server sees no prompt and no answer.
        features = fastmcp.for_tools(features)
    contenders = {name: ADAPTERS[adapter](scenario, policy) for name, policy in {'': None, **features}.items()}
    taken = take_turns(contenders, seconds)
    added = '; '.join(f'{name} {duration(taken[name] - taken[""])}' for name in features)
    return Row(f'{adapter}, {scenario.name}', f'adds: {added}', f'unguarded {duration(taken[""])}')
