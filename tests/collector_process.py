"""Runs the real `spanwarden` binary for a test, on ports of its own."""

import hashlib
import json
import os
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / os.environ.get("SPANWARDEN_BIN", "target/debug/spanwarden")
OPERATOR_TOKEN = "operator-token-of-the-tests"


def eventually(probe: Callable[[], T | None], what: str, seconds: float = 300) -> T:
    """Polls until `probe` gives something true, and returns that. The deadline is for a hang."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return found


def clean_environment() -> dict[str, str]:
    """This process's environment, less what would point a child at the developer's own servers."""
    ours = ("OTEL_", "SPANWARDEN_", "LANGSMITH_", "LANGCHAIN_")
    return {key: value for key, value in os.environ.items() if not key.startswith(ours)}


class ApiError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"HTTP {status}: {body}")
        self.status = status
        self.body = body


@dataclass
class Process:
    """What Linux says of a running process."""

    pid: int

    def only_child(self) -> "Process":
        """Of a collector, this is its embedded engine."""
        tasks = Path(f"/proc/{self.pid}/task").glob("*/children")
        return Process(int("".join(children.read_text() for children in tasks)))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str) -> float:
        """`VmHWM` is the peak of resident memory, and `VmRSS` its present size."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


class Collector:
    """`with Collector(folder, config) as collector:` serves until the block ends.

    `config` is the config file as a dict, to which the hash of `OPERATOR_TOKEN` is added.
    `arguments` follow `spanwarden serve`. `token` goes with each request that names no other.
    After `stop`, `start` serves the same data on the same ports.
    """

    def __init__(
        self,
        folder: Path,
        config: dict[str, Any] | None = None,
        *arguments: str,
        token: str | None = None,
    ) -> None:
        self.data_dir = folder / "data"
        self.config_file = folder / "spanwarden.yaml"
        self.log_file = folder / "collector.log"
        self.token = token
        self._arguments = arguments
        self._addresses = dict.fromkeys(("otlp_grpc", "otlp_http", "api"), "127.0.0.1:0")
        config = dict(config or {})
        digest = hashlib.sha256(OPERATOR_TOKEN.encode()).hexdigest()
        config["auth"] = {"operate_token_sha256": digest, **config.get("auth", {})}
        folder.mkdir(parents=True, exist_ok=True)
        self.config_file.write_text(json.dumps(config))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def start(self) -> None:
        published = self.data_dir / "addresses.json"
        published.unlink(missing_ok=True)
        command = [str(BINARY), "serve", "--data-dir", str(self.data_dir)]
        command += ["--config", str(self.config_file), *self._arguments]
        for name, address in self._addresses.items():
            command += [f"--{name.replace('_', '-')}", address]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

        def addresses() -> Any:
            if self.process.poll() is not None:
                raise RuntimeError(f"the collector ended:\n{self.log_file.read_text()}")
            try:
                return json.loads(published.read_text())
            except (FileNotFoundError, ValueError):
                return None

        try:
            # The first start on a machine downloads the ClickHouse engine.
            found = eventually(addresses, "the collector to start", seconds=300)
        except BaseException:
            self.stop()
            raise
        self._addresses = {name: found[name] for name in self._addresses}

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise

    @property
    def api(self) -> str:
        return f"http://{self._addresses['api']}"

    @property
    def otlp_http(self) -> str:
        return f"http://{self._addresses['otlp_http']}"

    @property
    def otlp_grpc(self) -> str:
        return f"http://{self._addresses['otlp_grpc']}"

    def environment(self, **more: str) -> dict[str, str]:
        """The environment for an agent that reports to this collector and asks its gate."""
        ours = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.otlp_http, "SPANWARDEN_API": self.api}
        return clean_environment() | ours | more

    def request(self, method: str, path: str, body: Any = None, token: str | None = None) -> Any:
        """The API's JSON answer, or None if it is empty. Raises `ApiError` on 4xx and 5xx."""
        headers = {"content-type": "application/json"}
        if token := token or self.token:
            headers["authorization"] = f"Bearer {token}"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.api + path, data, headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=120) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise ApiError(error.code, error.read().decode()) from None

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", f"{path}?{urllib.parse.urlencode(query)}" if query else path)

    def post(self, path: str, body: Any = None) -> Any:
        return self.request("POST", path, body)

    def operate(self, path: str, body: Any = None) -> Any:
        """Posts as the operator."""
        return self.request("POST", path, body, OPERATOR_TOKEN)

    def flush(self) -> None:
        self.post("/api/v1/flush")

    def sql(self, query: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.post("/api/v1/sql", {"query": query})["rows"]
        return rows

    def runs(self, agent: str) -> list[dict[str, Any]]:
        """Flushes, then gives the agent's runs with their steps and findings, newest first."""
        self.flush()
        listed = self.get("/api/v1/runs", agent=agent)["runs"]
        return [self.get(f"/api/v1/runs/{run['trace_id']}") for run in listed]
