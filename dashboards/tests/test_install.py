"""`grafana provision`, the served dashboards, and `grafana push` against a mock of Grafana."""

import base64
import json
import stat
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from browser import Browser, provisioned
from collector_process import ROOT, ApiError

COUNT = len(list((ROOT / "dashboards/json").iterdir()))
LOGINS = ("Bearer service-token", f"Basic {base64.b64encode(b'admin:p@ss').decode()}")


class MockGrafana(BaseHTTPRequestHandler):
    """The routes that `push` uses, after Grafana's HTTP API reference, under the path /sub."""

    def answer(self):
        state = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "null")
        if self.headers["authorization"] not in LOGINS:
            return 401, {"message": "Invalid API key"}
        match self.command, self.path.removeprefix("/sub/api/").split("/"):
            case "GET", ["plugins", plugin, "settings"] if plugin in state.plugins:
                return 200, {"id": plugin}
            case "GET", ["datasources", "uid", uid] if uid in state.sources:
                return 200, {"uid": uid}
            case "GET", ["datasources", "uid", uid, "health"] if uid in state.sources:
                if state.sources[uid]["jsonData"]["host"] == "127.0.0.1":
                    return 200, {"status": "OK", "message": "Data source is working"}
                return 400, {"status": "ERROR", "message": "connection refused"}
            case "POST", ["datasources"] if body["uid"] in state.sources:
                return 409, {"message": "data source with the same name already exists"}
            case ("POST", ["datasources"]) | ("PUT", ["datasources", "uid", _]):
                state.sources[body["uid"]] = body
                return 200, {"message": "Datasource saved"}
            case "GET", ["folders", uid] if uid in state.folders:
                return 200, {"uid": uid}
            case "POST", ["folders"] if body["uid"] not in state.folders:
                state.folders.add(body["uid"])
                return 200, body
            case "POST", ["dashboards", "db"] if body["folderUid"] in state.folders:
                uid = body["dashboard"]["uid"]
                if uid in state.dashboards and not body.get("overwrite"):
                    return 412, {"message": "The dashboard has been changed by someone else"}
                state.dashboards[uid] = body["dashboard"]
                return 200, {"status": "success", "url": f"/sub/d/{uid}/slug"}
        return 404, {"message": "Not found"}

    def do_GET(self):
        status, body = self.answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def grafana():
    with ThreadingHTTPServer(("127.0.0.1", 0), MockGrafana) as server:
        server.plugins = {"grafana-clickhouse-datasource"}
        server.sources, server.folders, server.dashboards = {}, set(), {}
        server.url = f"http://127.0.0.1:{server.server_port}/sub/"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def current(dashboard):
    return {
        it["name"]: it.get("current", {}).get("value") for it in dashboard["templating"]["list"]
    }


def test_the_collector_serves_what_it_provisions(filled, browser, provisioning):
    listed = filled.get("/api/v1/dashboards")["dashboards"]
    assert {it["uid"] for it in listed} == set(browser.dashboards)
    served = filled.get("/api/v1/dashboards/spanwarden-overview")
    assert served["panels"] == browser.dashboards["spanwarden-overview"]["panels"]
    assert current(served)["console"] == filled.api
    assert current(served)["datasource"] == browser.source["uid"]
    with pytest.raises(ApiError, match="404"):
        filled.get("/api/v1/dashboards/other")
    assert stat.S_IMODE((provisioning / "datasources/spanwarden.yaml").stat().st_mode) == 0o640


def test_a_server_is_read_over_http_as_its_read_only_user(filled, spanwarden, tmp_path):
    access = json.loads((filled.data_dir / "engine/access.json").read_text())
    url = f"http://writer:{access['writer_password']}@127.0.0.1:{access['http_port']}"
    config, out = tmp_path / "config.yaml", tmp_path / "out"
    provision = ("grafana", "provision", out, "--config", config, "--data-dir", tmp_path / "data")

    config.write_text("")
    refused = spanwarden(*provision, "--clickhouse-url", url)
    assert refused.returncode == 1 and "clickhouse.reader_user" in refused.stderr

    server = {"url": url, "reader_user": "reader", "reader_password": access["reader_password"]}
    config.write_text(json.dumps({"clickhouse": server}))
    assert spanwarden(*provision).returncode == 0
    assert access["writer_password"] not in (out / "datasources/spanwarden.yaml").read_text()
    with Browser(out) as browser:
        assert browser.open("overview", agent="plain").number("Runs") == 1


def test_provisioning_for_a_container(spanwarden, tmp_path):
    server = {"url": "https://db.example/ch/", "reader_user": "r", "reader_password": "a$b'#"}
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps({"clickhouse": server, "public_url": "https://sw.example/"}))
    provision = ("grafana", "provision", tmp_path, "--config", config, "--readable-by-all")
    assert "without a scheme" in spanwarden(*provision, "--host", "http://db:1").stderr

    done = spanwarden(*provision, "--host", "fd00::1", "--mounted-at", "/etc/grafana/p", "--json")
    assert len(json.loads(done.stdout)["files"]) == COUNT + 2
    (source,) = provisioned(tmp_path / "datasources/spanwarden.yaml")["datasources"]
    reach = [source["jsonData"][it] for it in ("host", "port", "secure", "path")]
    assert reach == ["[fd00::1]", 443, True, "ch"]
    assert source["secureJsonData"] == {"password": "a$b'#"}
    (provider,) = provisioned(tmp_path / "dashboards/spanwarden.yaml")["providers"]
    assert provider["options"]["path"] == "/etc/grafana/p/dashboards/spanwarden"
    runs = json.loads((tmp_path / "dashboards/spanwarden/spanwarden-runs.json").read_text())
    assert current(runs)["console"] == "https://sw.example"
    assert (tmp_path / "datasources/spanwarden.yaml").stat().st_mode & stat.S_IROTH


def test_push_installs_and_can_be_repeated(grafana, spanwarden, tmp_path):
    push = ("grafana", "push", "--data-dir", tmp_path)
    first = spanwarden(*push, "--json", GRAFANA_URL=grafana.url, GRAFANA_TOKEN="service-token")
    assert f"{grafana.url}d/spanwarden-overview/slug" in json.loads(first.stdout)["dashboards"]
    assert len(grafana.dashboards) == COUNT
    assert grafana.sources["spanwarden"]["jsonData"]["username"] == "reader"

    as_admin = grafana.url.replace("//", "//admin:p%40ss@")
    again = spanwarden(*push, "--url", as_admin, "--port", 9000)
    assert again.returncode == 0 and "p%40ss" not in again.stdout
    assert grafana.sources["spanwarden"]["jsonData"]["port"] == 9000

    grafana.sources = {"mine": grafana.sources["spanwarden"]}
    assert spanwarden(*push, "--url", as_admin, "--data-source", "mine").returncode == 0
    assert list(grafana.sources) == ["mine"]
    assert current(grafana.dashboards["spanwarden-run"])["datasource"] == "mine"


def test_push_says_what_is_wrong(grafana, spanwarden, tmp_path):
    def failure(*arguments):
        done = spanwarden("grafana", "push", "--data-dir", tmp_path, *arguments)
        assert done.returncode == 1
        return done.stderr

    allowed = ("--url", grafana.url, "--token", "service-token")
    assert "--token" in failure("--url", grafana.url)
    assert "expected Grafana's URL" in failure("--url", "grafana:3000")
    # The mock connects to nothing; it only fails the check for any other name.
    elsewhere = failure(*allowed, "--host", "db.example")
    assert "connection refused" in elsewhere and "clickhouse.reader_host" in elsewhere
    grafana.plugins.clear()
    assert "plugins install" in failure(*allowed)
