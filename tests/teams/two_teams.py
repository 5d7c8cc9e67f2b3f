"""A collector with the projects `pay` and `web`. All that is `pay`'s own has the word `zebra`."""

import base64
import json
import random
import subprocess
import urllib.error
import urllib.request
from contextlib import suppress

from collector_process import BINARY, clean_environment, eventually
from made_runs import Trace, export, spans_of_run
from named_tokens import named_token

MARK = "zebra"
PUSH = {"command": "git push --force origin main"}
TOKENS = [
    named_token(name, role, project)
    for name, project in [(MARK, "pay"), ("bo", "pay"), ("cy", "pay"), ("wen", "web")]
    for role in ("ingest", "read", "operate")
]


def call(collector, token, method, path, body=None, base=None):
    """The status and the text of any reply. Of a stream, what comes before its first pause."""
    headers = {"content-type": "application/json", "last-event-id": "1"}
    headers |= {"authorization": f"Bearer {token}"} if token else {}
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request((base or collector.api) + path, data, headers, method=method)
    try:
        reply = urllib.request.urlopen(request, timeout=2 if path.endswith("/events") else 120)
    except urllib.error.HTTPError as error:
        reply = error
    text = b""
    with reply, suppress(TimeoutError):
        while part := reply.read1():
            text += part
    return reply.status, text.decode(errors="replace")


def ask(collector, token, method, path, body=None):
    return collector.request(method, f"/api/v1/{path}", body, token)


def cli(collector, *arguments, token=""):
    env = clean_environment() | {"SPANWARDEN_API": collector.api, "SPANWARDEN_TOKEN": token}
    env["SPANWARDEN_CONFIG"] = str(collector.config_file)
    return subprocess.run([BINARY, *map(str, arguments)], env=env, capture_output=True, text=True)


def send(collector, token, spans):
    collector.token = token
    try:
        export(collector, spans)
        collector.flush()
    finally:
        collector.token = None


def rich_run(word, version="1"):
    edit = {"path": f"{word}.py", "old_string": f"{word} = 1", "new_string": f"{word} = 2"}
    calls = [
        ("edit_file", edit, "ok"),
        ("bash", {"command": f"{PUSH['command']} # {word}"}, "ok"),
        (f"{word}_lookup", {}, OSError(f"{word} is out of stock")),
    ]
    labels = {"gen_ai.conversation.id": "chat-1", "user.id": word, "gen_ai.agent.version": version}
    labels["deployment.environment.name"] = word
    spans = spans_of_run("helper", f"Feed the {word}", calls, labels)
    picture = base64.b64encode(word.encode() + random.Random(1).randbytes(9000)).decode()
    parts = [
        {"type": "text", "content": f"Feed the {word}"},
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": picture},
    ]
    reply = [{"role": "assistant", "parts": [{"type": "text", "content": f"The {word} is fed"}]}]
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": "100",
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": parts}]),
        "gen_ai.output.messages": json.dumps(reply),
    }
    trace = Trace(5)
    trace.id = spans[0]["traceId"]
    return [*spans, trace.span(4, 1, chat)]


def fill(collector):
    """Gives `pay` something of every kind. Returns their ids, by the route that takes each."""
    agent, operator = f"{MARK}-ingest", f"{MARK}-operate"
    runs = [rich_run(MARK, version) for version in "112233"]
    send(collector, agent, [span for run in runs for span in run])
    time = runs[0][0]["startTimeUnixNano"]
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": MARK}}]}
    record = {"timeUnixNano": time, "body": {"stringValue": MARK}}
    gauge = {"name": MARK, "gauge": {"dataPoints": [{"timeUnixNano": time, "asInt": 1}]}}
    for signal, scoped in [("Logs", {"logRecords": [record]}), ("Metrics", {"metrics": [gauge]})]:
        body = {f"resource{signal}": [{"resource": resource, f"scope{signal}": [scoped]}]}
        sent = call(collector, agent, "POST", f"/v1/{signal.lower()}", body, collector.otlp_http)
        assert sent[0] == 200

    def operate(path, body):
        return ask(collector, operator, "POST", path, body)

    run = ask(collector, operator, "GET", f"runs/{runs[0][0]['traceId']}")
    steps = {step["name"]: step["id"] for step in run["steps"]}
    (chat,) = (step["id"] for step in run["steps"] if step["kind"] == "llm")
    question = {"run_id": "r1", "agent": "helper", "tool": "bash", "arguments": PUSH}
    hold = ask(collector, agent, "POST", "gate", question | {"folder": f"/srv/{MARK}"})
    operate("controls", {"action": "pause", "agent": "sleeper", "message": MARK})
    operate(f"runs/{run['trace_id']}/evaluations", {"name": MARK, "score": 1})
    ids = {
        "trace_id": run["trace_id"],
        "finding_id": run["findings"][0]["id"],
        "step_id": chat,
        "edit_id": steps["edit_file"],
        "hold_id": hold["hold_id"],
        "silences": operate("silences", {"matchers": ['agent="other"'], "comment": MARK})["id"],
        "ignores": operate("ignores", {"rule": "loop.repeat", "reason": MARK})["id"],
        "patterns": operate("patterns", {"name": MARK, "rules": [{"tool": f"{MARK}_lookup"}]})[
            "id"
        ],
    }
    ask(collector, agent, "POST", "flush")
    eventually(lambda: ask(collector, operator, "GET", "alerts")["alerts"], "an alert")
    media = ask(collector, operator, "POST", "sql", {"query": "SELECT hash FROM media_rows"})
    found = ask(collector, operator, "GET", "behaviours")["behaviours"][0]
    return ids | {"hash": media["rows"][0]["hash"], "behaviours": found["id"]}
