"""The collector's and the dashboards' queries on ClickHouse 25.8, the oldest that is supported.

The dashboards' also run on 26.3, the next release with long-term support.
"""

import contextlib
import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import known_runs
from browser import Browser, Frame
from collector_process import ROOT, ApiError, Collector, eventually

# The release of chDB that holds each ClickHouse.
CHDB = {"25.8": "chdb==4.0.2", "26.3": "chdb-core==26.3.0"}


class Server:
    def __init__(self, folder, version):
        self.version, package = version, CHDB[version]
        engine = ROOT / "target" / package.replace("==", "-")
        if not (engine / "installed").exists():
            install = ["uv", "pip", "install", "--quiet", "--no-deps", "--target", engine, package]
            subprocess.run([sys.executable, "-m", *install, "--python", sys.executable], check=True)
            (engine / "installed").touch()
        self.output = folder / "output"
        command = [sys.executable, ROOT / "tests/lts/old_server.py", engine / "chdb", folder / "db"]
        with self.output.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output)

        def port():
            assert self.process.poll() is None
            return self.output.read_text().strip()

        self.url = f"http://127.0.0.1:{eventually(port, 'the old engine')}"

    def failures(self):
        """Background work logs a failed query and goes on, so only the server knows of them all."""
        return sorted(set(self.output.read_text().splitlines()[1:]))

    def close(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def filled_collector(folder, server):
    config = {
        "clickhouse": {"url": server.url, "reader_user": "default"},
        "alerts": {"evaluation_interval": "5s"},
    }
    with Collector(folder, config) as running:
        assert running.sql("SELECT version() AS it")[0]["it"].startswith(f"{server.version}.")
        known_runs.send_all(running)
        running.flush()
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with contextlib.closing(Server(tmp_path_factory.mktemp("server"), "25.8")) as started:
        yield started


@pytest.fixture(scope="module")
def collector(tmp_path_factory, server):
    with filled_collector(tmp_path_factory.mktemp("collector"), server) as running:
        yield running


class ThroughTheApi(Browser):
    """The old engine has no port for Grafana's driver, so this fills in the plugin's macros."""

    def __init__(self, collector):
        models = (json.loads(it.read_text()) for it in (ROOT / "dashboards/json").iterdir())
        self.dashboards = {model["uid"]: model for model in models}
        self.collector = collector

    def query(self, target, seconds):
        start, end = (f"toDateTime({it:.0f})" for it in seconds)
        sql = target["rawSql"]
        for macro, meaning in [
            (r"timeFilter\(([\w.]+)\)", rf"\1 >= {start} AND \1 <= {end}"),
            (r"timeInterval\(([\w.]+)\)", r"toStartOfInterval(toDateTime(\1), INTERVAL 60 second)"),
            ("fromTime", start),
            ("toTime", end),
            ("interval_s", "60"),
        ]:
            sql = re.sub(rf"\$__{macro}", meaning, sql)
        table = self.collector.post("/api/v1/sql", {"query": sql})
        values = [[row[it["name"]] for row in table["rows"]] for it in table["columns"]]
        return Frame({"schema": {"fields": table["columns"]}, "data": {"values": values}})


def check_every_panel(collector, server):
    browser = ThroughTheApi(collector)
    for uid in browser.dashboards:
        page = browser.open(uid.removeprefix("spanwarden-"))
        for title in page.panels:
            try:
                page.frames(title)
            except ApiError as error:
                pytest.fail(f"{uid}, {title}: {error}")
    for name in ("overview", "collector"):
        page = browser.open(name)
        for variable in page.variables.values():
            if variable["type"] == "query":
                page.options(variable["name"])
        for annotation in page.model["annotations"]["list"]:
            page.marks(annotation["name"])

    assert len(browser.open("runs")["Runs"].rows) == len(collector.get("/api/v1/runs")["runs"]) > 0
    failed = browser.open("runs", by="failed_tool", value="bash")["Runs"].rows
    assert [it["Run"] for it in failed] == [known_runs.trace_id(2)]
    overview = browser.open("overview", version=["1", "2"])
    assert (overview.number("Runs"), overview.number("Median latency")) == (4, 3000)
    assert [it["Value"] for it in overview["Reported success by ${compare}"].rows] == [3 / 4]
    percentiles = browser.open("metrics", distribution="time.cumulative")
    points = percentiles["Percentiles of ${distribution}"].rows
    assert [it["Value"] for it in points if it["Series"] == "p99"] == [1, 100]
    assert server.failures() == []


def test_every_panel(collector, server):
    check_every_panel(collector, server)


def test_every_panel_on_26_3(tmp_path):
    server = Server(tmp_path, "26.3")
    with contextlib.closing(server), filled_collector(tmp_path, server) as collector:
        check_every_panel(collector, server)


def test_every_route_that_reads_with_each_of_its_filters(collector, server):
    examples = {"trace_id": known_runs.trace_id(1), "agent": known_runs.PLAIN, "flag": "any"}
    answered = 0
    for path, methods in collector.get("/api/v1/openapi.json")["paths"].items():
        if "get" not in methods or not path.startswith("/api/") or path.endswith("/events"):
            continue
        filled = re.sub(r"\{(\w+)\}", lambda it: examples.get(it[1], "1"), path)
        filters = [it["name"] for it in methods["get"].get("parameters", []) if it["in"] == "query"]
        for query in [{}, *({name: examples.get(name, "1")} for name in filters)]:
            try:
                collector.get(filled, **query)
                answered += 1
            except ApiError as error:
                assert error.status in (400, 403, 404, 401), f"{path} {query}: {error}"
            except ValueError:
                answered += 1  # Not JSON.
    assert answered > 50
    assert collector.get("/api/v1/runs", flag="any")["runs"]
    assert collector.get("/api/v1/runs", q=known_runs.PLAIN)["runs"]
    assert server.failures() == []


def test_the_gate_alerts_rescanning_and_erasing(collector, server):
    call = {"agent": "gated", "run_id": "r", "tool": "bash", "arguments": {"command": "ls"}}
    collector.post("/api/v1/gate", call)
    collector.flush()
    assert collector.sql("SELECT 1 FROM decisions WHERE agent = 'gated'")

    def evaluated():
        rules = collector.get("/api/v1/alerts/rules")["rules"]
        return all(it["evaluated_at"] for it in rules if it["kind"] in ("threshold", "drift"))

    eventually(evaluated, "the rules")
    collector.operate("/api/v1/rescan", {})
    of_tenant = "SELECT 1 FROM runs WHERE tenant = 't1'"
    assert collector.sql(of_tenant)
    collector.operate("/api/v1/erase", {"subject": {"tenant": "t1"}})
    assert not collector.sql(of_tenant)
    assert server.failures() == []


def test_an_older_server_is_refused_at_the_start(tmp_path):
    class OnlyItsVersion(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"\x0a25.3.14.14")

    with HTTPServer(("127.0.0.1", 0), OnlyItsVersion) as old:
        threading.Thread(target=old.serve_forever, daemon=True).start()
        config = {"clickhouse": {"url": f"http://127.0.0.1:{old.server_port}"}}
        with pytest.raises(
            RuntimeError, match=r"is ClickHouse 25\.3\.14\.14.* needs 25\.8 or later"
        ):
            Collector(tmp_path, config).start()
        old.shutdown()
