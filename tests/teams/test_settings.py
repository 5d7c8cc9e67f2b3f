"""Named tokens, a project's own settings, and decisions that name who made them."""

import http.client
import json
import time
import urllib.error
import urllib.request

import pytest
from two_teams import MARK, PUSH, TOKENS, ask, call, cli, send

from collector_process import OPERATOR_TOKEN, ApiError, Collector, eventually
from made_runs import export, spans_of_run
from named_tokens import named_token
from scripted_server import ScriptedServer

GATE = {
    "hold_tools": ["refund", "deploy"],
    "approvals": [
        {"tools": ["refund"], "people": 2},
        {"rules": ["shell.git.*"], "not_by_owner": True},
    ],
}


def alerts_to(server):
    return {"receivers": [{"name": "hook", "type": "webhook", "url": server.url}]}


@pytest.fixture(scope="module")
def inboxes():
    return {"default": ScriptedServer(), "pay": ScriptedServer()}


@pytest.fixture(scope="module")
def collector(tmp_path_factory, inboxes):
    pay = {
        "gate": GATE,
        "masking": {"personal_data": True},
        "retention": {"content": "3d", "audit": "7y"},
        "alerts": alerts_to(inboxes["pay"]),
    }
    config = {
        "auth": {"tokens": TOKENS},
        "alerts": alerts_to(inboxes["default"]),
        "projects": {"pay": pay, "web": {"limits": {"ingest_rate": 2}}},
    }
    with Collector(tmp_path_factory.mktemp("teams"), config) as started:
        yield started


def hold(collector, run_id, tool="bash", token=f"{MARK}-ingest"):
    arguments = PUSH if tool == "bash" else {"amount": 900}
    question = {"run_id": run_id, "agent": "helper", "tool": tool, "arguments": arguments}
    return ask(collector, token, "POST", "gate", question | {"host": "build-3"})["hold_id"]


def decide(collector, token, hold_id, decision="allow", **more):
    path = f"/p/pay/api/v1/holds/{hold_id}"
    status, text = call(collector, token, "POST", path, {"decision": decision} | more)
    return status, json.loads(text)


def test_a_decision_has_the_tokens_name_and_by_is_a_note(collector, inboxes):
    hold_id = hold(collector, "r1", "deploy")
    link = f"{collector.api}/p/pay/approvals/{hold_id}"
    eventually(lambda: link in json.dumps([it[2] for it in inboxes["pay"].requests]), "the webhook")
    shown = cli(collector, "holds", hold_id, token="bo-read").stdout
    assert f"Owner: {MARK}" in shown and "Host: build-3" in shown

    refused = cli(collector, "approve", hold_id, token="bo-read")
    assert refused.returncode == 1 and "role operate, which bo lacks" in refused.stderr
    done = cli(
        collector, "approve", hold_id, "--by", "the-cfo", "-m", "a diary", token="bo-operate"
    )
    assert "allowed by bo" in done.stdout
    order = ask(
        collector,
        "cy-operate",
        "POST",
        "controls",
        {"action": "stop", "run_id": "r1", "by": "the-cfo"},
    )
    assert order["by"] == "cy"

    entry, attempt = ask(collector, "cy-read", "GET", "audit?actor=bo")["entries"]
    assert (attempt["status"], attempt["target"]) == (401, f"/holds/{hold_id}")
    assert (entry["verified"], entry["note"], entry["target"]) == (
        True,
        "the-cfo",
        f"/holds/{hold_id}",
    )
    details = {"decision": "allow", "run_id": "r1", "agent": "helper", "tool": "deploy"}
    assert json.loads(entry["details"]) == details | {"arguments_changed": False}
    assert "the-cfo" in cli(collector, "audit", token="cy-read").stdout
    assert "helper" not in json.dumps([it[2] for it in inboxes["default"].requests])


def test_a_rule_can_ask_for_a_second_person_across_a_restart(collector):
    hold_id = hold(collector, "r2", "refund")
    assert decide(collector, OPERATOR_TOKEN, hold_id, by="ana")[0] == 403
    assert decide(collector, "bo-operate", hold_id, arguments={"amount": 9})[0] == 400
    status, first = decide(collector, "bo-operate", hold_id, message="Only up to 900.")
    assert (status, first["decision"], first["approved_by"]) == (202, "hold", ["bo"])
    collector.process.kill()
    collector.process.wait()
    collector.start()
    assert "Only up to 900." in cli(collector, "holds", hold_id, token="cy-read").stdout

    def told():
        return ask(collector, f"{MARK}-ingest", "GET", f"holds/{hold_id}?wait=0")["messages"]

    assert told() == []
    assert decide(collector, "bo-operate", hold_id, by="cy")[0] == 403
    status, second = decide(collector, "cy-operate", hold_id, message="In euros.")
    assert told() == ["Only up to 900.\nIn euros."]
    assert (status, second["decision"], second["by"]) == (200, "allow", "bo and cy")
    entries = ask(collector, "cy-read", "GET", "audit?limit=5")["entries"]
    assert [it["status"] for it in entries] == [200, 403, 202, 400, 403]

    hold_id = hold(collector, "r3", "refund")
    decide(collector, "bo-operate", hold_id)
    assert decide(collector, OPERATOR_TOKEN, hold_id, "deny")[1]["decision"] == "deny"


def test_an_agents_owner_cannot_allow_its_call(collector):
    hold_id = hold(collector, "r4")
    status, refusal = decide(collector, f"{MARK}-operate", hold_id)
    assert status == 403 and "somebody else" in refusal["error"]
    assert decide(collector, "bo-operate", hold_id)[1]["decision"] == "allow"


def test_no_edit_or_ignore_gets_round_the_other_person(collector):
    operator = f"{MARK}-operate"
    ask(collector, operator, "POST", "controls", {"action": "pause", "run_id": "r5"})
    question = {"run_id": "r5", "agent": "helper", "tool": "bash", "arguments": {"command": "ls"}}
    paused = ask(collector, f"{MARK}-ingest", "POST", "gate", question)["hold_id"]
    status, refusal = decide(collector, operator, paused, arguments=PUSH)
    assert status == 400 and "approval of others" in refusal["error"]
    assert decide(collector, operator, paused, arguments={"command": "pwd"})[0] == 200

    ask(collector, operator, "POST", "ignores", {"rule": "shell.git.force_push"})
    assert decide(collector, operator, hold(collector, "r6"))[0] == 403


def test_a_typed_name_is_not_shown_beside_real_ones(collector):
    decided = decide(collector, OPERATOR_TOKEN, hold(collector, "r7", "deploy"), by="bo")[1]
    assert decided["by"] == "operator"
    unnamed = ["allow", None, None, None]
    path = f"/api/v1/holds/{hold(collector, 'r8', 'deploy')}"
    assert call(collector, "cy-operate", "POST", path, unnamed)[0] == 400


def test_an_ended_token_does_not_send_to_an_open_default_project(start_collector):
    ended = named_token("bo", "operate", "pay") | {"expires": "2020-01-01"}
    collector = start_collector({"auth": {"tokens": [ended]}})
    for token, status in [("bo-operate", 401), (None, 200)]:
        assert call(collector, token, "POST", "/v1/traces", {}, collector.otlp_http)[0] == status


def test_approvals_add_up_across_collectors(collector, start_collector):
    access = json.loads((collector.data_dir / "engine/access.json").read_text())
    url = f"http://writer:{access['writer_password']}@127.0.0.1:{access['http_port']}"
    config = {"auth": {"tokens": TOKENS}, "projects": {"pay": {"gate": GATE}}}
    other = start_collector(config, "--clickhouse-url", url)
    hold_id = hold(other, "r5", "refund")
    eventually(lambda: ask(collector, "bo-read", "GET", f"holds?id={hold_id}")["holds"], "the hold")
    decide(collector, "bo-operate", hold_id)
    decide(collector, "cy-operate", hold_id)
    assert ask(other, f"{MARK}-ingest", "GET", f"holds/{hold_id}?wait=60")["by"] == "bo and cy"
    with pytest.raises(ApiError, match=r"GRANT SELECT ON spanwarden_pay\.\* TO grafana_pay"):
        ask(other, "bo-read", "POST", "sql", {"query": "SELECT 1"})


def test_masking_and_retention_are_a_projects_own(collector):
    for person, is_masked, days in [("bo", True, (3, 2556)), ("wen", False, (30, 366))]:
        spans = spans_of_run("mailer", "Write to ana@acme.io", [], {})
        send(collector, f"{person}-ingest", spans)
        run = ask(collector, f"{person}-read", "GET", f"runs/{spans[0]['traceId']}")
        assert ("[pii:" in run["task"]) == is_masked
        for table, kept in zip(("content_rows", "audit_rows"), days, strict=True):
            shown = ask(
                collector,
                f"{person}-read",
                "POST",
                "sql",
                {"query": f"SELECT engine_full FROM system.tables WHERE name = '{table}'"},
            )
            seconds = shown["rows"][0]["engine_full"].split("toIntervalSecond(")[1].split(")")[0]
            assert int(seconds) // 86400 == kept


def test_a_project_that_floods_gets_429_and_the_others_go_on(collector):
    flood = spans_of_run("flooder", "Count", [("count", {"n": n}, "ok") for n in range(500)], {})
    send(collector, "wen-ingest", flood)
    with pytest.raises(urllib.error.HTTPError) as refused:
        send(collector, "wen-ingest", flood)
    assert refused.value.code == 429 and int(refused.value.headers["retry-after"]) > 60
    for _ in range(2):
        send(collector, "bo-ingest", flood)


def test_refused_attempts_cannot_fill_the_audit_log(collector):
    began = time.monotonic()
    for _ in range(100):
        assert call(collector, "wen-read", "POST", "/api/v1/controls", {})[0] == 401
    minutes = (time.monotonic() - began) // 60 + 1
    logged = ask(collector, "wen-read", "GET", "audit?actor=wen")["entries"]
    assert 10 <= len(logged) <= 10 * minutes


def test_a_silences_comment_is_masked(collector):
    silence = {"matchers": ["agent=nobody"], "duration": "1m", "comment": "PASSWORD=Plum7harbour"}
    assert "[secret:" in ask(collector, "bo-operate", "POST", "silences", silence)["comment"]


def test_an_export_breaks_off_with_its_token_and_a_damaged_file_is_reported(start_collector):
    collector = start_collector({})
    # More than the sockets hold, so the export is still under way.
    for _ in range(8):
        spans = spans_of_run("helper", "Read", [("read", {}, "a few words " * 400_000)], {})
        export(collector, spans)
    collector.flush()
    folder = ["--data-dir", collector.data_dir]
    token = cli(collector, "tokens", "create", "dee", "--role", "read", *folder).stdout.strip()
    request = urllib.request.Request(
        f"{collector.api}/api/v1/export", headers={"authorization": f"Bearer {token}"}
    )
    with urllib.request.urlopen(request, timeout=120) as stream:
        cli(collector, "tokens", "revoke", "dee", *folder)
        time.sleep(3)
        with pytest.raises(http.client.IncompleteRead):
            stream.read()

    (collector.data_dir / "tokens.json").write_text("")
    eventually(
        lambda: "tokens.json" in cli(collector, "doctor", token=OPERATOR_TOKEN).stdout, "doctor"
    )


def test_tokens_come_and_go_without_a_restart(collector):
    def tokens(*arguments):
        return cli(collector, "tokens", *arguments, "--data-dir", collector.data_dir)

    def reads(token):
        return call(collector, token, "GET", "/p/pay/api/v1/runs")[0] == 200

    token = tokens("create", "dee", "--role", "read", "--project", "pay").stdout.strip()
    assert reads(token) and not reads(f"{token}x")
    assert token not in (collector.data_dir / "tokens.json").read_text()
    request = urllib.request.Request(
        f"{collector.api}/api/v1/events", headers={"authorization": f"Bearer {token}"}
    )
    with urllib.request.urlopen(request, timeout=120) as stream:
        assert tokens("revoke", "dee").returncode == 0
        assert b"ready" in stream.read()
    assert not reads(token)

    brief = tokens("create", "eve", "--role", "read", "--expires", "5s").stdout.strip()
    eventually(lambda: not reads(brief), "the token to expire")
    states = {it["name"]: it["state"] for it in json.loads(tokens("--json").stdout)["tokens"]}
    assert (states["dee"], states["eve"], states["bo"]) == ("revoked", "expired", "valid")
    for arguments, why in [
        (("revoke", "bo"), "remove it there"),
        (("create", "fay", "--role", "read", "--project", "typo"), "no project typo"),
        (("create", "fay", "--role", "ingest", "--project", "pay,web"), "one project"),
        (("create", "gate", "--role", "operate"), "other than gate"),
    ]:
        assert why in tokens(*arguments).stderr

    def logged(reader):
        entries = ask(collector, reader, "GET", "audit")["entries"]
        return [(it["action"], it["target"]) for it in entries if it["action"].startswith("token")]

    eventually(lambda: len(logged("bo-read")) == 3, "the audit log")
    assert logged("bo-read")[1:] == [("token-revoke", "dee"), ("token-create", "dee")]
    assert logged("wen-read") == [("token-create", "eve")]

    config = json.loads(collector.config_file.read_text())
    old = named_token("gus", "read") | {"expires": "2020-01-31"}
    config["auth"]["tokens"] = [named_token("fay", "read", "pay"), old]
    collector.config_file.write_text(json.dumps(config))
    eventually(lambda: reads("fay-read"), "the config to be read again")
    assert not reads("bo-read") and not reads("gus-read")
