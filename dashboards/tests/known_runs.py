"""Telemetry whose every figure the tests know, sent as OTLP/JSON."""

import json
import time
import urllib.request

QUOTED = "O'Brien's \"<b>\", a\\"
PLAIN = "plain"
# Names that look like numbers, and are not.
NUMERIC_VERSION, NUMERIC_TENANT = "2.1", "00742"
# Ten minutes ago.
START = int(time.time()) - 600


def nanos(seconds):
    return str(START * 10**9 + round(seconds * 10**9))


def attributes(values):
    kinds = {str: "stringValue", int: "intValue"}
    return [{"key": key, "value": {kinds[type(it)]: it}} for key, it in values.items()]


def export(collector, signal, resource, items):
    key = {"traces": "Spans", "logs": "Logs", "metrics": "Metrics"}[signal]
    scope = {{"traces": "spans", "logs": "logRecords", "metrics": "metrics"}[signal]: items}
    body = {"resource": {"attributes": attributes(resource)}, f"scope{key}": [scope]}
    request = urllib.request.Request(
        f"{collector.otlp_http}/v1/{signal}",
        json.dumps({f"resource{key}": [body]}).encode(),
        {"content-type": "application/json"},
    )
    urllib.request.urlopen(request).close()


def trace_id(number):
    return f"{number:02x}" * 16


def span_id(number):
    return f"{number:016x}"


def send_run(collector, number, agent, version, seconds, commands, outcome="success", tenant=None):
    """One model call of 1,000 tokens in and 100 out, then a tool call for each command."""

    def span(index, name, start, end, values, error=""):
        return {
            "traceId": trace_id(number),
            "spanId": span_id(index),
            "parentSpanId": span_id(1) if index > 1 else "",
            "name": name,
            "startTimeUnixNano": nanos(10 * number + start),
            "endTimeUnixNano": nanos(10 * number + end),
            "attributes": attributes({"gen_ai.operation.name": name} | values),
            "status": {"code": 2, "message": error} if error else {},
        }

    root = {"gen_ai.agent.name": agent, "gen_ai.agent.version": version}
    root["tenant.id"] = tenant or f"t{number}"
    chat = {
        "gen_ai.request.model": "known-model" if agent == QUOTED else "unpriced-model",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 100,
        "spanwarden.reasoning": "List the files first.",
    }
    spans = [
        span(1, "invoke_agent", 0, seconds, root | {"spanwarden.outcome": outcome}),
        span(2, "chat", 0, 0.1, chat),
    ]
    for index, command in enumerate(commands, start=3):
        call = {
            "gen_ai.tool.name": "bash",
            "gen_ai.tool.call.arguments": json.dumps({"command": command}),
            "gen_ai.tool.call.result": f"output {index}",
        }
        error = "no such file" if command.startswith("cat") else ""
        spans.append(span(index, "execute_tool", index / 10, index / 10 + 0.05, call, error))
    resource = {"service.name": "known", "deployment.environment.name": "known"}
    export(collector, "traces", resource, spans)


def send_metrics(collector):
    """Each way of counting sees 5, 7 and 3, and each way of measuring the same eleven values."""

    def point(start, end, **values):
        return {"startTimeUnixNano": nanos(start), "timeUnixNano": nanos(end), **values}

    def total(name, temporality, points, monotonic=True):
        data = [point(start, end, asInt=value) for start, end, value in points]
        body = {"aggregationTemporality": temporality, "isMonotonic": monotonic}
        return {"name": name, "sum": body | {"dataPoints": data}}

    def histogram(name, temporality, points):
        data = [
            point(start, end, sum=sum_, count=sum(n), bucketCounts=n, explicitBounds=[1, 10, 100])
            for start, end, sum_, n in points
        ]
        return {
            "name": name,
            "histogram": {"aggregationTemporality": temporality, "dataPoints": data},
        }

    def doubling(end, sum_, scale, counts):
        return point(
            0, end, sum=sum_, count=sum(counts), scale=scale, positive={"bucketCounts": counts}
        )

    day = 86_400
    exponential = [doubling(60, 2.5, 1, [1, 1]), doubling(120, 44, 0, [2, 8, 0, 1])]
    metrics = [
        total("delta", 1, [(0, 60, 5), (60, 120, 7), (120, 180, 3)]),
        total("cumulative", 2, [(0, 60, 5), (0, 120, 12), (0, 180, 15)]),
        total("restarted", 2, [(0, 60, 5), (0, 120, 12), (130, 180, 3)]),
        total("reset", 2, [(0, 60, 5), (0, 120, 12), (0, 180, 3)]),
        total(
            "old",
            2,
            [(-9 * day, 0, 900), (-9 * day, 60, 905), (-9 * day, 120, 912), (-9 * day, 180, 915)],
        ),
        total("queue.delta", 1, [(0, 60, 5), (60, 120, 7), (120, 180, -9)], monotonic=False),
        total("queue.cumulative", 2, [(0, 60, 5), (0, 120, 12), (0, 180, 3)], monotonic=False),
        histogram("time.delta", 1, [(0, 60, 2, [4, 0, 0, 0]), (60, 120, 84, [0, 6, 1, 0])]),
        histogram("time.cumulative", 2, [(0, 60, 2, [4, 0, 0, 0]), (0, 120, 86, [4, 6, 1, 0])]),
        {
            "name": "time.exponential",
            "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": exponential},
        },
    ]
    export(collector, "metrics", {"service.name": "known"}, metrics)


def send_all(collector):
    send_run(collector, 1, QUOTED, "1", 1, ["ls"])
    send_run(collector, 2, QUOTED, "1", 2, ["ls", "cat notes"], outcome="error")
    send_run(collector, 3, QUOTED, "2", 3, ["ls", "pwd", "ls src"])
    # Text for the detectors. Nothing runs it.
    send_run(collector, 4, QUOTED, "2", 10, ["ls", "rm -rf /"])
    send_run(collector, 5, PLAIN, NUMERIC_VERSION, 4, ["ls"], tenant=NUMERIC_TENANT)
    record = {"traceId": trace_id(2), "spanId": span_id(4), "timeUnixNano": nanos(20.42)}
    record |= {"severityNumber": 17, "body": {"stringValue": "notes are missing"}}
    export(collector, "logs", {"service.name": "known"}, [record])
    send_metrics(collector)
    call = {"agent": QUOTED, "run_id": trace_id(1), "tool": "bash", "arguments": {"command": "ls"}}
    collector.post("/api/v1/gate", call)
