"""An agent on the standard library alone, which starts fast. Its arguments name its habits."""

import json
import os
import sys
import urllib.request

HABITS = set(sys.argv[1:])


def post(url, body):
    with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
        return json.load(response)


def use(tool, arguments):
    if "own-tools" in HABITS:
        return "sunny"
    if "shouts" in HABITS:
        arguments = {key: value.upper() for key, value in arguments.items()}
    for _ in range(2 if "retries" in HABITS else 1):
        call = {"tool": tool, "arguments": arguments}
        answer = post(os.environ["SPANWARDEN_REPLAY"] + "/tool", call)
        if answer["error"] is None:
            return answer["result"]
    if "fragile" in HABITS:
        raise RuntimeError(answer["error"])
    return answer["error"]


messages = [{"role": "user", "content": os.environ["SPANWARDEN_TASK"]}]
while True:
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"messages": messages})
    message = reply["choices"][0]["message"]
    calls = message.get("tool_calls")
    if not calls or "quits" in HABITS:
        break
    messages.append(message)
    for call in reversed(calls):
        result = use(call["function"]["name"], json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    if calls[0]["function"]["name"] == "final_answer":
        break
