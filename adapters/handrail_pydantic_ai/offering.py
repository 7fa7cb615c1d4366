"""Which tools a request offers."""

import dataclasses

from pydantic_ai.models import ModelRequestContext

from handrail.run import Run


def offer(run: Run, request: ModelRequestContext) -> None:
    """Take out hidden tools of every kind, and refuse a policy that guards a kind with no hook."""
    parameters, hidden = request.model_request_parameters, run.policy.hidden
    unhooked = {tool.name for tool in parameters.output_tools}
    unhooked.update(name for tool in parameters.native_tools for name in (tool.kind, tool.unique_id))
    run.policy.refuse_unguardable(unhooked)
    names = unhooked.union(tool.name for tool in parameters.function_tools)
    run.offer(names)
    if not hidden.isdisjoint(names):
        request.model_request_parameters = dataclasses.replace(
            parameters,
            function_tools=[tool for tool in parameters.function_tools if tool.name not in hidden],
            output_tools=[tool for tool in parameters.output_tools if tool.name not in hidden],
            native_tools=[tool for tool in parameters.native_tools if hidden.isdisjoint((tool.kind, tool.unique_id))],
        )
