"""Guards every tool of a pydantic-ai agent, those of MCP servers included.

spanwarden.setup("ops-bot")
agent = Agent("openai:gpt-5", name="ops-bot", capabilities=[Instrumentation(), Guard()])
"""

from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

import spanwarden


class Guard(AbstractCapability[Any]):
    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        return await spanwarden.acall_tool(call.tool_name, args, handler, call_id=call.tool_call_id)
