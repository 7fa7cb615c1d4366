"""Sends each tool call from the workflow with a ticket, and carries out the receipt that comes back."""

import functools
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic_ai import ModelRetry, RunContext, ToolFailed, ToolsetTool, WrapperToolset
from pydantic_core import to_jsonable_python

from handrail import PolicyError, ToolCallInfo
from handrail.adapter import Arguments, WorkflowRun
from handrail_pydantic_ai.durable.engine import DurableEngine
from handrail_pydantic_ai.durable.interception import with_ticket
from handrail_pydantic_ai.durable.tool_workers import unsealed
from handrail_pydantic_ai.sdk_internals import function_of, is_dbos_workflow, without_validation
from handrail_pydantic_ai.tool_calls import parameters_of
from handrail_pydantic_ai.tool_hooks import GuardedToolRun


@dataclass
class WorkflowToolset(WrapperToolset[Any]):
    """Wraps one toolset that has tools of its own, inside any wrappers that rename them or change their results."""

    engine: DurableEngine
    run: WorkflowRun
    hooks: GuardedToolRun
    is_recorded: bool
    """Whether the SDK runs its tools in activities or steps."""

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call_id = ctx.tool_call_id or ''
        call = ToolCallInfo(self.hooks.calls.step.names.get(call_id, name), tool_args, call_id)
        if not self.run.is_judged_in_worker(call.name):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        refuse_child_workflow(call.name, tool.tool_def.metadata, function_of(tool))
        is_revealed, step = self.run.tool(call.name).is_revealed, self.engine.step_for(tool)
        if runs_in_workflow(tool.tool_def) or not (self.is_recorded or step):
            if is_revealed:
                refuse_reveal_in_workflow(call.name)
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)

        ticket = self.run.result_ticket(call.name) | {'tool': call.name}
        if is_revealed:  # A typed parameter may refuse a stand-in, so the worker validates, with real values.
            tool_args = ticket['arguments'] = self._as_json(call, ctx, tool)
        try:
            if self.is_recorded:
                sent = without_validation(tool) if is_revealed else tool
                sealed = await self.wrapped.call_tool(name, tool_args, with_ticket(ctx, ticket), sent)
            else:
                assert step is not None
                work = functools.partial(self.engine.tools.run, ticket, self.wrapped.call_tool, name, tool_args)
                sealed = await step(lambda own: work(own, tool), ctx)
        except Exception:
            self.hooks.results.judged.add(call_id)  # The worker has cleaned it.
            raise
        receipt, result = unsealed(sealed)
        is_reply = isinstance(result, ModelRetry | ToolFailed)
        self.run.take_result(receipt, call, result.message if is_reply else result)
        self.hooks.results.note_judged(call_id, result)
        if is_reply:
            raise result
        return result

    def _as_json(self, call: ToolCallInfo, ctx: RunContext[Any], tool: ToolsetTool[Any]) -> dict[str, Any]:
        verdict = self.hooks.calls.step.verdicts[call.tool_call_id]
        raw = parameters_of(ctx, call.name, tool).written(Arguments(verdict.raw, verdict.call.args), call.args)
        data: dict[str, Any] = to_jsonable_python(raw)
        return data


def runs_in_workflow(tool: Any) -> bool:
    """Whether a tool, or its definition, has opted out of activities and steps."""
    own = (tool.metadata or {}).get('temporal')
    return own is False or (tool.durable is False and own is None)


def refuse_reveal_in_workflow(name: str) -> NoReturn:
    raise PolicyError(
        f'Tool {name!r} is in `reveal_to` and runs in workflow code, which has no real values. '
        'Let it run in an activity or step.'
    )


def refuse_child_workflow(name: str, metadata: dict[str, Any] | None, function: Any) -> None:
    configs = ((metadata or {}).get(engine) for engine in ('temporal', 'dbos'))
    if is_dbos_workflow(function) or any(isinstance(config, dict) and 'child_workflow' in config for config in configs):
        raise PolicyError(
            f'Tool {name!r} runs as a child workflow, whose raw result the engine records before a guard can see it. '
            'Run it as an activity or step, or leave it out of the guardrails for results and of Pseudonymize.'
        )
