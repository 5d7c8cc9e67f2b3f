"""Nothing of one project can be had, or changed, with another's token."""

import asyncio
import json
import re
import urllib.parse

import mcp
import pytest
from two_teams import MARK, TOKENS, ask, call, cli, fill, rich_run, send

from collector_process import BINARY, Collector, eventually

OWN, FOREIGN = f"{MARK}-operate", "wen-operate"
CALL = {"run_id": "r1", "agent": "helper", "tool": "ls", "arguments": {}}

# Each route of the API, with what to send it. To `pay`'s own token these show the mark.
SHOWING = {
    "GET alerts": "",
    "GET audit": "",
    "GET behaviours": "",
    "GET behaviours/{id}/brief": "",
    "GET controls": "",
    "GET conversations": "",
    "GET cost": "?group=user",
    "GET decisions": "",
    "GET events": "",
    "GET export": "",
    "GET holds": "",
    "GET holds/{hold_id}": "",
    "GET ignores": "",
    "GET me": "",
    "GET normals": "?agent=helper",
    "GET overview/attention": "",
    "GET overview/labels": "",
    "GET patterns": "",
    "GET patterns/{id}": "",
    "GET patterns/{id}/brief": "",
    "GET runs": "",
    "GET runs/{trace_id}": "",
    "GET runs/{trace_id}/media/{hash}": "",
    "GET runs/{trace_id}/recording": "",
    "GET runs/{trace_id}/steps/{step_id}/diff": "",
    "GET runs/{trace_id}/steps/{step_id}/prompt": "",
    "GET runs/{trace_id}/steps/{step_id}/telemetry": "",
    "GET silences": "",
    "GET status": "",
    "GET transcript": "?conversation=chat-1",
    "POST sql": {"query": "SELECT * FROM spanwarden.runs"},
}
# These give counts or settings. They must answer the same before `pay` is filled and after.
COUNTING = {
    "GET /metrics": "",
    "GET alerts/rules": "",
    "GET dashboards": "",
    "GET dashboards/{uid}": "",
    "GET drift": "?agent=helper&baseline=1&candidate=2",
    "GET drift/current": "",
    "GET experience": "?agent=helper",
    "GET inspection": "",
    "GET judges": "",
    "GET overview": "",
    "GET overview/endpoints": "",
    "GET silences/preview": "?matchers=agent%3Dhelper",
    "POST alerts/backtest": {},
    "POST rescan": {},
}
# These change something. After them, `pay` must be as it was.
CHANGING = {
    "DELETE ignores/{id}": None,
    "DELETE patterns/{id}": None,
    "DELETE silences/{id}": None,
    "PATCH patterns/{id}": {"name": "taken"},
    "POST alerts/test": {},
    "POST controls": {"action": "resume", "agent": "sleeper"},
    "POST erase": {"subject": {"conversation": "chat-1"}},
    "POST flush": {},
    "POST gate": CALL,
    "POST gate/results": CALL,
    "POST holds/{hold_id}": {"decision": "allow"},
    "POST ignores": {"rule": "loop.repeat"},
    "POST import/{signal}": {"resourceSpans": []},
    "POST inspection": {},
    "POST judges/{name}/dry-run": {},
    "POST normals/reset": {"agent": "helper"},
    "POST patterns": {"name": "new", "rules": [{"tool": "ls"}]},
    "POST patterns/{id}/merge": {"patterns": ["a"]},
    "POST patterns/{id}/unmerge": {"patterns": ["a"]},
    "POST runs/{trace_id}/evaluations": {"name": "taken", "score": 0},
    "POST silences": {"matchers": ['agent="helper"']},
    "POST stored-turns": [],
    "PUT runs/{trace_id}/findings/{finding_id}/review": {"verdict": "false"},
}
OPEN = {"GET /healthz": "", "GET /readyz": "", "POST sign-out": {}}
ROUTES = SHOWING | COUNTING | CHANGING | OPEN


def request(collector, token, route, ids, prefix=""):
    method, template = route.split()
    fixed = {"uid": "spanwarden-overview", "signal": "traces", "name": "solved"}
    known = fixed | ids | {"id": ids.get(template.split("/")[0])}
    known |= {"step_id": ids.get("edit_id")} if template.endswith("diff") else {}
    path = prefix + ("" if template[0] == "/" else "/api/v1/") + template.format_map(known)
    given = ROUTES[route]
    if method == "GET":
        return call(collector, token, method, path + given)
    return call(collector, token, method, path, given)


def timeless(fields):
    clocked = re.compile("_at$|^(since|until|times|series|evaluating)$")
    return {key: value for key, value in fields.items() if not clocked.search(key)}


def counts(collector):
    """Without the times, and the metrics that follow the clock or the disk."""
    replies = {}
    for route in COUNTING:
        status, text = request(collector, FOREIGN, route, {})
        if route.endswith("metrics"):
            kept = re.findall(r"^\w*(?:items|runs|gate|findings).*", text, re.MULTILINE)
            replies[route] = status, sorted(kept)
        else:
            text = re.sub(r"\d{4}-\d\d-\d\dT[\d:.%A]+Z", "", text)
            replies[route] = status, json.loads(text, object_hook=timeless)
    return replies


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("teams"), {"auth": {"tokens": TOKENS}}) as collector:
        before = counts(collector)
        ids = fill(collector)
        yield collector, ids, (before, counts(collector))


def test_the_walk_covers_every_route(site):
    paths = site[0].get("/api/v1/openapi.json")["paths"]
    routes = {
        f"{it.upper()} {path.removeprefix('/api/v1/')}" for path in paths for it in paths[path]
    }
    assert routes == set(ROUTES)


def test_no_route_shows_another_project(site):
    collector, ids, (before, after) = site
    assert [it for it in SHOWING if MARK not in request(collector, OWN, it, ids)[1]] == []
    assert after == before
    for token in (FOREIGN, None, "bo"):
        shown = [it for it in SHOWING if MARK in request(collector, token, it, ids)[1]]
        assert shown == [], token


def test_no_route_of_another_project_answers(site):
    collector, ids, _ = site
    for project in ("pay", "default", "absent"):
        answered = {
            it for it in ROUTES if request(collector, FOREIGN, it, ids, f"/p/{project}")[0] != 401
        }
        assert answered == {*OPEN, "GET me"}, project


def test_no_route_changes_another_project(site):
    collector, ids, _ = site
    lists = ["controls", "holds?id=", "ignores", "silences", "patterns", "runs", "audit"]

    def state():
        ask(collector, OWN, "POST", "flush")
        text = json.dumps(
            [ask(collector, OWN, "GET", it) for it in [*lists, f"runs/{ids['trace_id']}"]]
        )
        return re.sub(r'"abandoned_at": [^,}]*', "", text)

    before = state()
    replies = {route: request(collector, FOREIGN, route, ids) for route in CHANGING}
    assert {status for status, _ in replies.values()} <= {200, 404, 409}
    assert [route for route, (_, text) in replies.items() if MARK in text] == []
    assert state() == before


async def over_mcp(collector, token, run_id):
    server = mcp.StdioServerParameters(
        command=str(BINARY), args=["mcp", "--api", collector.api], env={"SPANWARDEN_TOKEN": token}
    )
    calls = {"list_runs": {}, "get_run": {"id": run_id}, "list_patterns": {}}
    async with mcp.Client(server) as client:
        return [MARK in str(await client.call_tool(*it)) for it in calls.items()]


def test_mcp_reads_only_its_tokens_project(site):
    collector, ids, _ = site
    assert all(asyncio.run(over_mcp(collector, f"{MARK}-read", ids["trace_id"])))
    assert not any(asyncio.run(over_mcp(collector, "wen-read", ids["trace_id"])))


def engine_query(collector, project, sql):
    """As a Grafana that is provisioned for the project."""
    folder = collector.config_file.parent / f"grafana-{project}"
    if not folder.exists():
        done = cli(
            collector,
            "grafana",
            "provision",
            folder,
            "--project",
            project,
            "--data-dir",
            collector.data_dir,
        )
        assert done.returncode == 0, done.stderr
    (file,) = (folder / "datasources").iterdir()
    (source,) = json.loads(file.read_text().split("\n", 1)[1])["datasources"]
    port = json.loads((collector.data_dir / "engine/access.json").read_text())["http_port"]
    login = {
        "user": source["jsonData"]["username"],
        "password": source["secureJsonData"]["password"],
        "database": source["jsonData"]["defaultDatabase"],
    }
    path = f"/?{urllib.parse.urlencode(login | {'query': sql})}"
    return call(collector, None, "GET", path, base=f"http://127.0.0.1:{port}")


def test_clickhouse_keeps_a_reader_to_its_project(site):
    collector, _, _ = site
    tables = engine_query(collector, "pay", "SHOW TABLES")[1].split()
    marked = [
        it for it in tables if MARK in engine_query(collector, "pay", f"SELECT * FROM {it}")[1]
    ]
    assert {"runs", "steps", "logs", "metric_points", "otel_traces", "holds", "audit"} <= set(
        marked
    )
    for project in ("web", "default"):
        for table in tables:
            assert MARK not in engine_query(collector, project, f"SELECT * FROM {table}")[1]
            status, text = engine_query(collector, project, f"SELECT * FROM spanwarden_pay.{table}")
            assert status != 200 and "ACCESS_DENIED" in text, table
    for sql in [
        "SELECT * FROM spanwarden_pay.runs",
        "SELECT * FROM merge(REGEXP('.*'), '^run_rows$')",
        "SELECT * FROM remote('127.0.0.1', spanwarden_pay.runs)",
        "SELECT DISTINCT database FROM system.parts",
        "SELECT DISTINCT database FROM system.tables",
        "SELECT * FROM system.processes",
        "SELECT last_error_message FROM system.errors",
    ]:
        status, text = call(collector, FOREIGN, "POST", "/api/v1/sql", {"query": sql})
        assert MARK not in text and (status == 400 or "spanwarden_pay" not in text), sql


def test_a_project_has_dashboards_of_its_own(site):
    collector, _, _ = site
    listed = {it: ask(collector, it, "GET", "dashboards")["dashboards"] for it in (OWN, FOREIGN)}
    uids = [it["uid"] for dashboards in listed.values() for it in dashboards]
    assert len(set(uids)) == len(uids) and max(map(len, uids)) <= 40
    texts = [
        json.dumps(ask(collector, OWN, "GET", f"dashboards/{it['uid']}")) for it in listed[OWN]
    ]
    assert set(re.findall(r"FROM (spanwarden\w*)\.", "".join(texts))) == {"spanwarden_pay"}
    assert set(re.findall(r"/d/([\w-]+)", "".join(texts))) <= {it["uid"] for it in listed[OWN]}
    assert all(f"{collector.api}/p/pay" in text for text in texts)


def test_the_same_ids_in_two_projects_are_two_runs(site):
    collector, ids, _ = site
    claim = {"key": "spanwarden.project", "value": {"stringValue": "pay"}}
    spans = [
        it | {"traceId": ids["trace_id"], "attributes": [*it["attributes"], claim]}
        for it in rich_run("okapi")
    ]
    send(collector, "wen-ingest", spans)
    for token, word, other in [(OWN, MARK, "okapi"), (FOREIGN, "okapi", MARK)]:
        for path in (f"runs/{ids['trace_id']}", "transcript?conversation=chat-1"):
            text = json.dumps(ask(collector, token, "GET", path))
            assert word in text and other not in text
        listed = cli(collector, "runs", token=token).stdout
        assert word in listed and other not in listed
    refused = call(collector, "wen-ingest", "POST", "/p/pay/v1/traces", {}, collector.otlp_http)
    assert refused[0] == 401

    collector.stop()
    collector.start()
    ask(collector, FOREIGN, "POST", "erase", {"subject": {"run": ids["trace_id"]}})
    assert (
        eventually(lambda: ask(collector, OWN, "GET", f"runs/{ids['trace_id']}"), "the run")["user"]
        == MARK
    )
