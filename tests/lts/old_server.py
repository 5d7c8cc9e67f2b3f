"""ClickHouse's HTTP interface, as far as the collector uses it, in front of an older engine.

The engines of older chDB releases open no port. Run as `old_server.py FOLDER_OF_CHDB DATA`. It
prints its port, and then a line of JSON for each statement that fails.
"""

import contextlib
import email
import importlib
import json
import sys
import tempfile
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

NOT_SETTINGS = {"query", "database", "default_format", "wait_end_of_query"}


def quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


class Engine:
    def __init__(self, package: str, data: str) -> None:
        # The package around it would need pandas and Arrow.
        sys.path.insert(0, package)
        self._module: Any = importlib.import_module("_chdb")
        self._data = data
        self._lock = threading.Lock()
        # The engine lives as long as it has a connection.
        self._first = self._module.connect(data)

    def run(self, parameters: dict[str, str], body: bytes) -> bytes:
        """Each request has a connection of its own, so that its settings end with it."""
        with self._lock, tempfile.NamedTemporaryFile() as rows:
            connection = self._module.connect(self._data)
            try:
                if "database" in parameters:
                    connection.query(f"USE {parameters['database']}", "Null")
                settings = [
                    f"{name} = {quoted(value)}"
                    for name, value in parameters.items()
                    if name not in NOT_SETTINGS
                ]
                if settings:
                    connection.query(f"SET {', '.join(settings)}", "Null")
                if "query" in parameters:
                    rows.write(body)
                    rows.flush()
                    target, _, form = parameters["query"].rpartition(" FORMAT ")
                    statement = f"{target} FROM INFILE {quoted(rows.name)} FORMAT {form}"
                else:
                    statement = body.decode()
                result = connection.query(statement, parameters.get("default_format", "TSV"))
                return bytes(result.bytes())
            finally:
                connection.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    engine: Engine

    def body(self) -> bytes:
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while True:
            size = int(self.rfile.readline(), 16)
            chunks.append(self.rfile.read(size + 2)[:size])
            if not size:
                return b"".join(chunks)

    def do_POST(self) -> None:
        query = urllib.parse.urlsplit(self.path).query
        parameters = dict(urllib.parse.parse_qsl(query, keep_blank_values=True))
        body = self.body()
        if self.headers.get_content_maintype() == "multipart":
            head = f"content-type: {self.headers['content-type']}\r\n\r\n".encode()
            parts: Any = email.message_from_bytes(head + body).get_payload()
            for part in parts:
                name = part.get_param("name", header="content-disposition")
                parameters[name] = part.get_payload(decode=True).decode()
            body = parameters.pop("query").encode()
        try:
            status, reply = 200, self.engine.run(parameters, body)
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
            statement = parameters.get("query") or body.decode()
            print(json.dumps({"error": str(error)[:400], "in": statement}), flush=True)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_arguments: Any) -> None:
        pass


if __name__ == "__main__":
    Handler.engine = Engine(*sys.argv[1:])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
