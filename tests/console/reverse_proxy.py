"""A reverse proxy on loopback, as the docs ask for one: a host of its own, and no buffering."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

HOP_BY_HOP = {"host", "connection", "keep-alive", "transfer-encoding"}


class ReverseProxy(ThreadingHTTPServer):
    """Set `upstream` to HOST:PORT. Like nginx, it sends that as the request's `Host`."""

    upstream = ""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.url = f"http://localhost:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.shutdown()
        self.server_close()


class Forwarder(BaseHTTPRequestHandler):
    server: ReverseProxy

    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {k: v for k, v in self.headers.items() if k.lower() not in HOP_BY_HOP}
        upstream = http.client.HTTPConnection(self.server.upstream)
        # Either end may hang up in the middle of the event stream.
        hung_up = contextlib.suppress(ConnectionError, http.client.IncompleteRead)
        with contextlib.closing(upstream), hung_up:
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in HOP_BY_HOP:
                    self.send_header(name, value)
            self.end_headers()
            while piece := reply.read1():
                self.wfile.write(piece)

    do_GET = do_POST = do_PUT = do_DELETE = forward
