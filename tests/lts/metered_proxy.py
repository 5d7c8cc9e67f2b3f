"""Stands between a collector and ClickHouse, and notes how many rows each query read."""

import contextlib
import http.client
import json
import re
import threading
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

from old_server import Handler

# The summary is whole only once the query has ended, and a cache would hide the cost of a read.
SETTINGS = "wait_end_of_query=1&use_query_condition_cache=0"
# The head of a part of a form.
FIELD = re.compile(r'\s*--clickhouse\S+\s+Content-Disposition: form-data; name="(\w+)"\s+')


@dataclass
class Read:
    request: str
    rows: int


class MeteredProxy:
    def __init__(self, upstream: str) -> None:
        self.reads: list[Read] = []
        reads = self.reads

        class PassOn(Handler):
            def do_POST(self) -> None:
                body = self.body()
                headers = {k: v for k, v in self.headers.items() if k != "transfer-encoding"}
                with contextlib.closing(
                    http.client.HTTPConnection(urlsplit(upstream).netloc)
                ) as to:
                    to.request("POST", f"{self.path}&{SETTINGS}", body, headers)
                    reply = to.getresponse()
                    answer = reply.read()
                summary = json.loads(reply.headers.get("x-clickhouse-summary", "{}"))
                request = FIELD.sub(r"&\1=", self.path + body.decode(errors="replace"))
                if "INSERT" not in self.path:
                    reads.append(Read(request, int(summary.get("read_rows", 0))))
                with contextlib.suppress(ConnectionError):
                    self.send_response(reply.status)
                    self.send_header("content-length", str(len(answer)))
                    self.end_headers()
                    self.wfile.write(answer)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), PassOn)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()
