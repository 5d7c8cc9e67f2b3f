"""An agent whose model is a script and whose tools only say what they were given.

python scripted_agent.py '[{"name": "shell", "arguments": {"command": "ls"}}]'
"""

import json
import os
import sys
from typing import Any

import spanwarden


def fake(given: dict[str, Any]) -> str:
    print(json.dumps({"ran": given}))
    return "ok"


@spanwarden.step("turn")
def turn(call_id: str, name: str, arguments: dict[str, Any]) -> None:
    messages = [{"role": "user", "content": "Ship it"}]
    with spanwarden.model_call("gpt-4o", provider="openai", messages=messages) as call:
        call.reply(
            reasoning="It is next.",
            tool_calls=[{"id": call_id, "name": name, "arguments": arguments}],
            input_tokens=100,
            cached_input_tokens=40,
            output_tokens=20,
            reasoning_tokens=5,
        )
    read = spanwarden.call_tool(name, arguments, fake, call_id=call_id, idempotent=True)
    print(json.dumps({"read": read}))


spanwarden.setup("scripted")
try:
    agent = os.environ.get("AGENT", "scripted")
    with spanwarden.run(agent, task="Ship it", version="1.2", user="u7") as run:
        for index, call in enumerate(json.loads(sys.argv[1])):
            turn(f"call_{index}", **call)
        run.finish("Done.")
except spanwarden.RunStopped as stop:
    print(json.dumps({"stopped": str(stop)}))
