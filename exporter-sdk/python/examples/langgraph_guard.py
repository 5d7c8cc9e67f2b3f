"""Guards every tool of a LangGraph `ToolNode`.

spanwarden.setup("ops-bot")
builder.add_node("tools", ToolNode(tools, wrap_tool_call=guard))
with spanwarden.run("ops-bot", task=task):
    graph.invoke({"messages": [("user", task)]})
"""

import json
from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

import spanwarden

Reply = ToolMessage | Command[Any]


def guard(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Reply]) -> Reply:
    call = request.tool_call
    reply: Reply = ToolMessage("", name=call["name"], tool_call_id=call["id"])

    def run(arguments: dict[str, Any]) -> Any:
        nonlocal reply
        reply = execute(request.override(tool_call={**call, "args": arguments}))
        return reply.content if isinstance(reply, ToolMessage) else reply

    content = spanwarden.call_tool(call["name"], call["args"], run, call_id=call["id"])
    if isinstance(reply, ToolMessage):
        reply.content = content if isinstance(content, str) else json.dumps(content)
    return reply
