import asyncio
import json
import subprocess
import sys
import textwrap

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import spanwarden
from collector_process import clean_environment, eventually


def agent(server, program, **environment):
    addresses = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "SPANWARDEN_API": server.url}
    return subprocess.Popen(
        [sys.executable, "-c", "import spanwarden\n" + textwrap.dedent(program)],
        env=clean_environment() | addresses | environment,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors


def exported_spans(server):
    return [
        (resource.resource, span)
        for path, _, body in server.exports
        if path == "/v1/traces"
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def exported_starts(server):
    return [
        record
        for path, _, body in server.exports
        if path == "/v1/logs"
        for resource in ExportLogsServiceRequest.FromString(body).resource_logs
        for scope in resource.scope_logs
        for record in scope.log_records
    ]


def texts(holder):
    return {pair.key: pair.value.string_value for pair in holder.attributes}


def test_a_killed_agent_leaves_its_trail(server):
    program = """
        spanwarden.setup("from-code")
        with spanwarden.run("ops"):
            with spanwarden.step("look"):
                pass
            with spanwarden.step("wait"):
                input()
    """
    settings = {"OTEL_EXPORTER_OTLP_HEADERS": "x-team=a", "OTEL_SERVICE_NAME": "from-env"}
    with agent(server, program, SPANWARDEN_TOKEN="ingest", **settings) as process:
        eventually(lambda: len(exported_starts(server)) == 3 and exported_spans(server), "exports")
        process.kill()

    [(resource, span)] = exported_spans(server)
    run, look, wait = exported_starts(server)
    assert texts(resource)["service.name"] == "from-env"
    assert look.event_name == "spanwarden.span.start"
    assert (look.trace_id, look.span_id) == (span.trace_id, span.span_id)
    assert look.time_unix_nano == span.start_time_unix_nano
    assert "spanwarden.span.parent_id" not in texts(run)
    assert texts(wait)["spanwarden.span.parent_id"] == run.span_id.hex()
    assert texts(wait)["spanwarden.span.name"] == "wait"
    for _, headers, _ in server.exports:
        assert (headers["authorization"], headers["x-team"]) == ("Bearer ingest", "a")


def test_joins_the_global_provider_and_exports_at_exit(server):
    program = """
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider
        trace.set_tracer_provider(theirs := TracerProvider())
        assert spanwarden.setup() is spanwarden.setup() is theirs
        with trace.get_tracer("web").start_as_current_span("GET /"), spanwarden.run("ops"):
            pass
    """
    finish(agent(server, program, OTEL_BSP_SCHEDULE_DELAY="600000"))
    assert [span.name for _, span in exported_spans(server)] == ["invoke_agent ops", "GET /"]
    assert len(exported_starts(server)) == 1


def test_the_gate_still_works_with_tracing_off(server):
    program = """
        spanwarden.setup()
        for _ in range(2):
            with spanwarden.run("ops"):
                spanwarden.call_tool("a", {}, str), spanwarden.call_tool("b", {}, str)
    """
    finish(agent(server, program, OTEL_SDK_DISABLED="true"))
    first, second, third, _ = (question["run_id"] for question in server.questions)
    assert first == second != third
    assert not server.exports


@pytest.mark.parametrize("setting", ["SPANWARDEN_FAIL", "SPANWARDEN_API"])
def test_a_mistyped_setting_is_an_error(server, setting):
    _, errors = agent(server, "spanwarden.setup()", **{setting: "clsed"}).communicate(timeout=120)
    assert f"ValueError: {setting} must" in errors


def test_scopes_as_decorators_keep_concurrent_runs_apart(spans):
    @spanwarden.step("plan", phase="reasoning")
    async def plan():
        await asyncio.sleep(0)

    @spanwarden.run("ops")
    async def work(fail):
        await plan()
        async with spanwarden.step("act"):
            if fail:
                raise KeyError("gone")

    async def both():
        await asyncio.gather(work(False), work(True), return_exceptions=True)

    asyncio.run(both())
    runs = {}
    for span in spans():
        mark = span.attributes.get("spanwarden.step.index") or span.attributes["spanwarden.outcome"]
        runs.setdefault(span.context.trace_id, []).append(mark)
    assert list(runs.values()) == [[1, 2, "success"], [1, 2, "error"]]


def converse():
    with spanwarden.run("ops", task="private") as run:
        messages = [{"role": "user", "content": "private"}]
        with spanwarden.model_call("gpt-5", messages=messages) as call:
            call.reply("private", reasoning="private", input_tokens=9, output_tokens=0)
        spanwarden.call_tool("read", {"path": "private"}, str)
        run.finish("private", outcome="error")


def test_a_model_call_follows_the_conventions(server, spans):
    converse()
    call, _, run = (span.attributes for span in spans())
    parts = [{"type": "text", "content": "private"}]
    assert json.loads(call["gen_ai.input.messages"]) == [{"role": "user", "parts": parts}]
    assert json.loads(call["gen_ai.output.messages"])[0]["parts"][1:] == parts
    assert (call["gen_ai.usage.input_tokens"], call["gen_ai.usage.output_tokens"]) == (9, 0)
    assert run["spanwarden.outcome"] == "error"
    assert server.questions[0]["reasoning"] == "private"


def test_content_can_be_kept_out_of_spans(server, spans, configure):
    configure(content=False)
    converse()
    assert len(spans()) == 3
    assert "private" not in "".join(span.to_json() for span in spans())
    assert "reasoning" not in server.questions[0]
