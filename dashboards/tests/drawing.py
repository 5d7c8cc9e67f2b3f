"""Draws dashboards in Chromium, with Grafana's front-end packages as built from frontend/."""

import json
import mimetypes
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from playwright.sync_api import Browser as Chromium
from playwright.sync_api import ConsoleMessage

from browser import Browser
from collector_process import ROOT

FRONTEND = ROOT / "dashboards/tests/frontend"
BUNDLE = ROOT / "target/grafana-frontend"
ICONS = FRONTEND / "node_modules/@grafana/ui/dist/public/img/icons"
INTER = FRONTEND / "node_modules/@fontsource-variable/inter/files/inter-latin-wght-normal.woff2"
WIDTH = 1600
# Of a unit of Grafana's grid with its margin, and of the variables above the grid.
ROW, HEADER = 38, 210


def file_at(path: str) -> Path:
    if path.startswith("/d/"):
        return FRONTEND / "index.html"
    if path.startswith("/public/fonts/inter/"):
        return INTER
    if path.startswith("/public/build/img/icons/"):
        return ICONS.joinpath(*path.split("/")[-2:])
    return BUNDLE / Path(path).name


class Handler(BaseHTTPRequestHandler):
    server: "Drawing"

    def do_GET(self) -> None:
        path, browser = urllib.parse.urlsplit(self.path).path, self.server.browser
        if path.startswith("/model/"):
            source = {key: browser.source[key] for key in ("uid", "name", "type")}
            self.reply({"dashboard": browser.dashboards[Path(path).name], "dataSource": source})
        elif (file := file_at(path)).is_file():
            self.send(file.read_bytes(), mimetypes.guess_type(file)[0] or "font/woff2")
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.reply(self.server.browser.ask(asked["target"], asked["seconds"], asked["intervalMs"]))

    def reply(self, value: object) -> None:
        self.send(json.dumps(value).encode(), "application/json")

    def send(self, body: bytes, kind: str) -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("cache-control", "max-age=3600")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments: Any) -> None:
        pass


class Drawing(ThreadingHTTPServer):
    """One tab, and the server behind it. `crashes` are the exceptions that reached the tab."""

    request_queue_size = 64

    def __init__(self, browser: Browser, chromium: Chromium) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.browser = browser
        self.crashes: list[str] = []
        self.tab = chromium.new_page(base_url=f"http://127.0.0.1:{self.server_port}")
        # A deadline for a hang.
        self.tab.set_default_timeout(300_000)
        self.tab.on("pageerror", lambda error: self.crashes.append(error.stack or error.message))
        self.tab.on("console", self.note)

    def note(self, message: ConsoleMessage) -> None:
        """React logs what a panel throws. Some icons and a font are only in Grafana's server."""
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.crashes.append(message.text)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.tab.close()
        self.shutdown()
        self.server_close()

    def open(self, name: str, **variables: str) -> dict[str, Any]:
        start, end = (1000 * it for it in self.browser.last_day)
        query = {"from": start, "to": end} | {f"var-{key}": it for key, it in variables.items()}
        return self.follow(f"/d/spanwarden-{name}?{urllib.parse.urlencode(query)}")

    def follow(self, url: str) -> dict[str, Any]:
        """Draws all of a dashboard, and gives frontend/src/report.ts's panels by title."""
        model = self.browser.dashboards[Path(urllib.parse.urlsplit(url).path).name]
        rows = max(it["gridPos"]["y"] + it["gridPos"]["h"] for it in model["panels"])
        self.tab.set_viewport_size({"width": WIDTH, "height": HEADER + ROW * rows})
        self.crashes.clear()
        self.tab.goto(url)
        ended = self.tab.wait_for_function("window.crashed || window.report?.()", polling=200)
        panels = ended.json_value()
        assert panels is not True, self.crashes
        return {panel["title"]: panel for panel in panels}
