"""A sandboxed workflow whose body a test supplies."""

from typing import Any

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from tests.durable.engines import WORK


@workflow.defn
class AnyWork:
    @workflow.run
    async def run(self, name: str) -> Any:
        return await WORK[name]()
