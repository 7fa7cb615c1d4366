"""Builds guarded agents and graphs."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import langchain.agents
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from handrail import Policy, PolicyError
from handrail_langchain.approvals import Approvals
from handrail_langchain.graph import Graph, GuardedGraph
from handrail_langchain.guarded_model import each_model_in
from handrail_langchain.human_in_the_loop import BatchReview, with_deferred_notice
from handrail_langchain.invocation import TOOLS_UNDER, Invocation, Wiring
from handrail_langchain.middleware import ModelGuardrails, Place, ToolGuardrails
from handrail_langchain.middleware_output import judged_update
from handrail_langchain.model_calls import ModelStep, name_of
from handrail_langchain.sdk_internals import follow_hook
from handrail_langchain.structured_output import OutputTypes
from handrail_langchain.tool_calls import ToolStep
from handrail_langchain.unguarded_nodes import UnguardedRuns, is_plain_agent, refuse_unguarded_nodes

G = TypeVar('G', bound=Graph)
Middleware = AgentMiddleware[Any, Any, Any]

_HOOKS = ('.before_agent', '.before_model', '.after_model', '.after_agent')


def create_agent(
    model: str | BaseChatModel,
    tools: Sequence[BaseTool | Callable[..., Any] | dict[str, Any]] | None = None,
    *,
    policy: Policy,
    middleware: Sequence[Middleware] = (),
    trace_content: bool = False,
    **options: Any,
) -> Graph:
    """LangChain's `create_agent` under a policy. It takes the same options.

    A blocked prompt or answer raises. `approve` is an interrupt in the format of `HumanInTheLoopMiddleware`. The
    `thread_id` is the conversation, and `context` is `ctx.deps`. `trace_content` puts messages and replacements into
    Handrail's OpenTelemetry spans.
    """
    _refuse_other_than_a_policy(policy)
    if not isinstance(model, str):
        each_model_in(model, lambda each: each)
    tools, middleware = list(tools or ()), list(middleware)
    policy.refuse_unguardable(name_of(tool) for tool in tools if isinstance(tool, dict))
    types = None if options.get('response_format') is None else OutputTypes(options['response_format'])
    wiring = Wiring(policy, trace_content, is_agent=True, output_tools=types.tool_names if types else frozenset())
    wiring.may_overlap = not _having(middleware, 'before_agent', 'before_model', 'wrap_model_call')
    wiring.loop_entry = next((f'{each.name}.before_model' for each in _having(middleware, 'before_model')), 'model')

    runnable_tools: dict[str, BaseTool] = {}
    per_call = [m for m in middleware if isinstance(m, HumanInTheLoopMiddleware) and m.interrupt_mode == 'per_call']
    for at, each in enumerate(middleware):
        if isinstance(each, HumanInTheLoopMiddleware):
            reviewer = with_deferred_notice(each, wiring)
            middleware[at] = (
                reviewer if each in per_call else BatchReview(reviewer, wiring, runnable_tools).middleware()
            )

    def surround(
        hook: str, kind: Callable[[Wiring, Place, Any], Middleware], step: Callable[[Invocation], Any]
    ) -> None:
        if _having(middleware, hook):
            middleware[:] = [kind(wiring, 'first', step), *middleware, kind(wiring, 'last', step)]
        else:
            middleware.append(kind(wiring, 'only', step))

    surround('wrap_model_call', ModelGuardrails, lambda invocation: ModelStep(invocation, types))
    # With this hook and no tool, LangChain would add a node for tools all the same.
    has_tools = any(not isinstance(tool, dict) for tool in tools) or any(getattr(m, 'tools', ()) for m in middleware)
    if has_tools or _having(middleware, 'wrap_tool_call'):
        surround('wrap_tool_call', ToolGuardrails, lambda each: ToolStep(each, Approvals(each, per_call)))

    graph = langchain.agents.create_agent(model, tools, middleware=middleware, **options)
    for name, node in graph.nodes.items():
        if (policy.reviews_output or wiring.guards_results) and name.endswith(_HOOKS):
            follow_hook(node, functools.partial(judged_update, wiring, types))
    if 'tools' in graph.nodes:
        runnable_tools |= cast(ToolNode, graph.nodes['tools'].bound).tools_by_name
    wiring.tool_names = [*runnable_tools, *(name_of(tool) for tool in tools if isinstance(tool, dict))]
    TOOLS_UNDER[policy] = TOOLS_UNDER.get(policy, frozenset()).union(wiring.tool_names)
    return GuardedGraph.around(graph, wiring)


def protect(graph: G, policy: Policy, *, trace_content: bool = False) -> G:
    """A copy of a compiled graph that judges `messages` before it stores them, and restores stand-ins for its caller.

    It is for a graph that holds agents from `create_agent`. Those guard their own models and tools. Any other agent or
    `ToolNode` in it is a `PolicyError`, if it would escape a guard of the policy. One that a node builds as it runs
    raises that before its model or tool is called.
    """
    _refuse_other_than_a_policy(policy)
    if isinstance(graph, GuardedGraph):
        raise PolicyError('This graph has a policy already. Put all the guardrails into one.')
    if not isinstance(graph, CompiledStateGraph):
        raise PolicyError(f'protect takes a compiled StateGraph, not {type(graph).__name__}. Call compile() first.')
    if 'messages' not in graph.channels:
        raise PolicyError(
            "protect judges the state's `messages`, and this graph has none. Use policy.check on its input."
        )
    if is_plain_agent(graph):
        raise PolicyError("protect guards only a graph's entry. Build this agent with handrail_langchain.create_agent.")
    refuse_unguarded_nodes(graph, policy)
    wiring = Wiring(policy, trace_content)
    guards_tools = policy.hidden or policy.enforces('tool_call') or policy.enforces('tool_result')
    if guards_tools or policy.masks or policy.enforces('output'):
        graph = graph.with_config(callbacks=[UnguardedRuns(wiring)])
    return cast(G, GuardedGraph.around(graph, wiring))


def _refuse_other_than_a_policy(policy: object) -> None:
    if not isinstance(policy, Policy):
        raise PolicyError(f'`policy` takes a Policy, not {type(policy).__name__}. Write Policy(guardrail, ...).')


def _having(middleware: Sequence[Middleware], *hooks: str) -> list[Middleware]:
    """Those that implement one of the hooks, sync or async."""
    names = [*hooks, *(f'a{hook}' for hook in hooks)]
    return [
        m for m in middleware if any(getattr(type(m), name) is not getattr(AgentMiddleware, name) for name in names)
    ]
