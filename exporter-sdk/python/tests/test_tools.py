import asyncio
import inspect
import os
import socket
import threading
from dataclasses import dataclass

import pytest

import spanwarden
from scripted_server import ALLOW, DENY, HANG_UP, HOLD
from spanwarden import _gate


@pytest.fixture
def ran():
    return []


@pytest.fixture(params=["sync", "async"])
def push(request, ran):
    """The same fake tool through either wrapper."""

    def push(branch, force=False):
        ran.append((branch, force))
        if branch == "broken":
            raise OSError("no remote")
        return {"pushed": branch}

    async def apush(branch, force=False):
        return push(branch, force)

    if request.param == "sync":
        return spanwarden.tool(push)
    guarded = spanwarden.tool(name="push")(apush)
    return lambda *args, **kwargs: asyncio.run(guarded(*args, **kwargs))


def test_an_allowed_call_is_asked_about_run_and_traced(server, spans, push):
    with spanwarden.run("ops") as run, spanwarden.run("sub-agent"):
        spanwarden.reasoning("Tests pass.")
        assert push("dev", force=True) == {"pushed": "dev"}
    assert server.questions == [
        {
            "run_id": run.id,
            "agent": "ops",
            "tool": "push",
            "arguments": {"branch": "dev", "force": True},
            "host": socket.gethostname(),
            "folder": os.getcwd(),
            "reasoning": "Tests pass.",
            "span_id": f"{spans()[0].context.span_id:016x}",
        }
    ]
    assert server.requests[0][1]["authorization"] == "Bearer ingest"
    span = spans()[0]
    assert f"{span.context.trace_id:032x}" == run.id
    assert span.attributes["gen_ai.tool.call.result"] == '{"pushed": "dev"}'


def test_the_gate_knows_a_result_before_the_caller_does(server, push):
    server.answers = [
        ALLOW,
        DENY,
        HOLD,
        {**ALLOW, "arguments_changed": True, "arguments": {"branch": "fix"}},
    ]
    outer = spanwarden.run("ops", task="Ship it", conversation_id="c7")
    with outer, spanwarden.run("sub-agent", task="A model's words"):
        push("dev")
        del server.questions[0]["span_id"]
        assert server.results == [
            {**server.questions[0], "result": '{"pushed": "dev"}', "error": False}
        ]
        push("main")
        push("main")
        with pytest.raises(OSError, match="no remote"):
            push("broken")
    told = [(it["arguments"]["branch"], it["result"], it["error"]) for it in server.results[1:]]
    assert told == [("fix", '{"pushed": "fix"}', False), ("broken", "no remote", True)]
    said = {(it["conversation_id"], it["user_message"]) for it in server.questions}
    assert said == {("c7", "Ship it")}


def test_a_report_keeps_withheld_content_back_and_never_fails_the_call(server, configure, push):
    configure(content=False)
    server.result_status = 503
    with spanwarden.run("ops", task="Ship it"):
        assert push("dev") == {"pushed": "dev"}
    assert server.results[0].keys() == {
        "run_id",
        "agent",
        "tool",
        "arguments",
        "error",
        "host",
        "folder",
    }


def test_a_denial_is_the_result(server, spans, push, ran):
    server.answers = [HOLD, HOLD, {**DENY, "messages": ["Open a pull request."]}]
    assert push("main") == "Not on main.\n\nMessage from the operator: Open a pull request."
    assert server.requests[-1][0] == "/api/v1/holds/h1?wait=25"
    assert spans()[0].attributes["spanwarden.tool.denied"]
    assert not ran


def test_changed_arguments_replace_the_models(server, push, ran):
    server.answers = [HOLD, {**ALLOW, "arguments_changed": True, "arguments": {"branch": "dev"}}]
    push("main", force=True)
    assert ran == [("dev", False)]


def test_words_for_the_model_outlive_a_call_that_raised(server, spans, push):
    server.answers = [{**ALLOW, "hint": "Try another way.", "messages": ["Hurry."]}]
    with spanwarden.run("ops"):
        with pytest.raises(OSError, match="no remote"):
            push("broken")
        assert push("dev") == (
            '{"pushed": "dev"}\n\nMessage from the operator: Hurry.\n\nTry another way.'
        )
        assert push("dev") == {"pushed": "dev"}
    assert spans()[0].attributes["error.type"] == "OSError"
    assert spans()[1].attributes["gen_ai.tool.call.result"] == '{"pushed": "dev"}'


def test_a_stop_holds_even_if_it_is_caught(server, spans, push, ran):
    server.answers = [{**DENY, "stop": True}]
    with spanwarden.run("ops"):
        for attempt in (
            lambda: push("main"),
            lambda: push("dev"),
            spanwarden.step("next").__enter__,
            spanwarden.model_call("gpt-5").__enter__,
        ):
            with pytest.raises(spanwarden.RunStopped, match="Not on main"):
                attempt()
    assert not ran
    assert [it.attributes.get("spanwarden.tool.denied") for it in spans()] == [True, True, None]
    assert spans()[-1].attributes["spanwarden.outcome"] == "incomplete"
    assert push("dev") == {"pushed": "dev"}


@pytest.mark.parametrize("away", [HANG_UP, (503, {"error": "starting"})])
def test_an_absent_gate_fails_as_configured(server, configure, push, ran, away, caplog):
    server.answers = [away, away]
    assert push("dev") == {"pushed": "dev"}
    assert "runs unchecked" in caplog.text
    configure(fail_closed=True)
    assert "cannot be reached" in push("main")
    assert ran == [("dev", False)]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, {"error": "no token"}), "no token.*SPANWARDEN_TOKEN"),
        ((403, b"<html>"), "SPANWARDEN_TOKEN"),
        ((413, {"error": "too large"}), "too large"),
        (b"<html>", "SPANWARDEN_API"),
        ({"decision": "maybe"}, "unknown"),
    ],
)
def test_a_refusal_never_fails_open(server, push, ran, answer, message):
    server.answers = [answer]
    with pytest.raises(spanwarden.GateError, match=message):
        push("main")
    assert not ran


def test_a_call_too_large_to_ask_about_does_not_run(push, ran):
    with pytest.raises(spanwarden.GateError, match="8 MiB"):
        push("x" * (8 << 20))
    assert not ran


def test_a_hold_waits_out_a_restart_and_never_fails_open(server, push, ran, monkeypatch):
    server.answers = [HOLD, HANG_UP, (503, b""), ALLOW]
    push("dev")
    monkeypatch.setattr(_gate, "_OUTAGE_SECONDS", 0.05)
    server.answers = [HOLD] + [HANG_UP] * 100
    assert "cannot be reached" in push("main")
    assert ran == [("dev", False)]


def test_a_hold_leaves_the_event_loop_free_and_can_be_cancelled(server, spans, ran):
    release = threading.Event()
    server.answers = [HOLD, lambda: release.wait(60) and ALLOW]

    async def work(arguments):
        ran.append(arguments)

    @spanwarden.run("ops")
    async def agent():
        await spanwarden.acall_tool("push", {}, work)

    async def main():
        task = asyncio.create_task(agent())
        while len(server.requests) < 2:
            await asyncio.sleep(0.01)
        task.cancel()
        release.set()
        await asyncio.wait([task])

    asyncio.run(main())
    assert not ran
    assert spans()[-1].attributes["spanwarden.outcome"] == "incomplete"


def test_time_outs(spans):
    release = threading.Event()
    with pytest.raises(spanwarden.ToolTimeout, match=r"slow timed out after 0\.01 s"):
        spanwarden.call_tool("slow", {}, lambda _: release.wait(), timeout=0.01)
    release.set()
    with pytest.raises(spanwarden.ToolTimeout):
        asyncio.run(spanwarden.acall_tool("slow", {}, lambda _: asyncio.sleep(60), timeout=0.01))
    assert [span.attributes["error.type"] for span in spans()] == ["ToolTimeout"] * 2
    assert spanwarden.call_tool("quick", {"n": 1}, lambda given: given["n"], timeout=60) == 1


def test_any_signature_survives_wrapping(server):
    @dataclass
    class Order:
        id: int

    class Shop:
        @spanwarden.tool(omit=["ctx"])
        def refund(self, ctx, order, /, *items, amount, **extra):
            return ctx, order, items, amount, extra

    sent = {"order": {"id": 7}, "items": ["a", "b"], "amount": 90, "note": "n"}
    server.answers = [HOLD, {**ALLOW, "arguments_changed": True, "arguments": sent | {"amount": 9}}]
    result = Shop().refund("context", Order(7), "a", "b", amount=90, note="n")
    assert server.questions[0]["arguments"] == sent
    assert result == ("context", Order(7), ("a", "b"), 9, {"note": "n"})
    assert "amount" in inspect.signature(Shop.refund).parameters


def test_values_that_json_cannot_hold_hide_nothing_from_the_gate(server):
    arguments = {"command": "ls caf\udce9", "limit": float("nan")}
    assert spanwarden.call_tool("shell", arguments, lambda _: {(1, 2): 3}) == {(1, 2): 3}
    assert server.questions[0]["arguments"] == {"command": "ls caf?", "limit": "nan"}


def test_a_generator_cannot_be_a_tool():
    with pytest.raises(TypeError, match="generator"):
        spanwarden.tool(lambda: (yield))


def test_experience(server):
    server.answers = [{"text": "Run the tests."}, HANG_UP, (401, {"error": "no token"})]
    with spanwarden.run("ops"):
        assert spanwarden.experience("fix a&b") == "Run the tests."
    assert server.requests[0][0] == "/api/v1/experience?agent=ops&task=fix+a%26b"
    assert asyncio.run(spanwarden.aexperience("fix")) == ""
    with pytest.raises(spanwarden.GateError):
        spanwarden.experience("fix")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"result": "done"}, "done"),
        ({"result": '{"a": 1}'}, {"a": 1}),
        ({"result": "[not json"}, "[not json"),
        ({"result": "42"}, "42"),
        ({"result": "42", "json": True}, 42),
        ({"result": "[1]", "json": False}, "[1]"),
        ({"result": None, "error": None, "timeout": False}, None),
        ({"result": None, "error": "no remote"}, spanwarden.RecordedError),
        ({"result": None, "timeout": True}, spanwarden.ToolTimeout),
        ((409, {"error": "expected read_file"}), spanwarden.ReplayDiverged),
        ((500, b""), spanwarden.ReplayError),
        ({}, spanwarden.ReplayError),
        (HANG_UP, spanwarden.ReplayError),
    ],
)
def test_a_replay_never_runs_the_tool(server, push, ran, monkeypatch, answer, expected):
    monkeypatch.setenv("SPANWARDEN_REPLAY", server.url + "/")
    server.answers = [answer]
    if isinstance(expected, type):
        with pytest.raises(expected):
            push("main")
    else:
        assert push("main") == expected
    [(path, _, body)] = server.requests
    assert (path, body) == ("/tool", {"tool": "push", "arguments": {"branch": "main"}})
    assert not ran


def test_a_replay_goes_by_the_return_annotation(server, monkeypatch):
    def text() -> str: ...
    def number() -> int: ...

    monkeypatch.setenv("SPANWARDEN_REPLAY", server.url)
    server.answers = [{"result": "{}", "json": True}, {"result": "42"}]
    assert [spanwarden.tool(text)(), spanwarden.tool(number)()] == ["{}", 42]


def test_unparsed_arguments_and_an_unknown_outcome_are_named():
    with pytest.raises(TypeError, match="arguments of push must be a dict"):
        spanwarden.call_tool("push", '{"branch": "dev"}', str)
    with pytest.raises(ValueError, match="not 'failed'"), spanwarden.run("ops") as run:
        run.finish("No luck", "failed")
