"""A receiver of alerts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook(ThreadingHTTPServer):
    """Counts the alerts that fire, by rule and trace."""

    def __init__(self) -> None:
        self.fired: list[tuple[str, str]] = []
        fired = self.fired

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                message = json.loads(self.rfile.read(int(self.headers["content-length"])))
                for alert in message["alerts"]:
                    fired.append((alert["rule"], alert["labels"].get("trace_id", "")))
                self.send_response_only(204)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()
