"""Follows docs/tutorial.md as a reader would, on ports of its own.

A block whose first line is `# NAME` is saved as that file. In a `console` block each `$` line is
run, and the lines under it must appear in its output, in order. Ids, times and `…` match any.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from collector_process import BINARY, ROOT, clean_environment, eventually

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ID = re.compile(r"[0-9a-f]{10}")
TIME = re.compile(r"(\d[\d.]*(ms|s|m))+")
# These only look, so a reader who came too early would run them again.
LOOKS = re.compile(r"cat |grep |spanwarden (runs|show|holds|alerts rules)")
WEBHOOK_PORT = "9099"


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def word_pattern(word: str) -> str:
    if ID.fullmatch(word):
        return rf"(?P<id_{word}>[0-9a-f]+)"
    if TIME.fullmatch(word):
        return r"\S+"
    return r"[^\n]*" if word == "…" else re.escape(word)


def output_pattern(lines: list[str]) -> re.Pattern[str]:
    shown = [line.split() for line in lines if line.strip() not in ("", "…")]
    return re.compile(".*?".join(" +".join(map(word_pattern, words)) for words in shown), re.DOTALL)


class Terminal:
    def __init__(self, folder: Path, started: ExitStack) -> None:
        self.folder = folder
        self.started = started
        self.ids: dict[str, str] = {}
        path = [str(BINARY.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
        self.environment = clean_environment() | {"PATH": os.pathsep.join(path)}

    def enter(self, command: str, shown: list[str]) -> None:
        command = ID.sub(lambda sample: self.ids[f"id_{sample[0]}"], command)
        if command.startswith("spanwarden serve"):
            self.serve(command)
            self.expect("cat serve.log", shown)
        elif command.endswith("&"):
            self.start(command.removesuffix("&"))
        elif assignment := re.match(r"([A-Z_]+)=", command):
            name = assignment[1]
            self.environment[name] = self.run(f'{command} && printf %s "${name}"').stdout
        else:
            self.expect(command, shown)

    def serve(self, command: str) -> None:
        ports = [f"--{name}=127.0.0.1:0" for name in ("otlp-grpc", "otlp-http", "api")]
        collector = self.start(f"{command} {shlex.join(ports)} > serve.log 2>&1")
        published = self.folder / "data/addresses.json"
        eventually(lambda: published.exists() or collector.poll() is not None, "the collector")
        assert published.exists(), (self.folder / "serve.log").read_text()
        addresses = json.loads(published.read_text())
        self.environment["SPANWARDEN_API"] = f"http://{addresses['api']}"
        self.environment["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{addresses['otlp_http']}"

    def start(self, command: str) -> subprocess.Popen[bytes]:
        words = ["bash", "-c", f"exec {command}"]
        process = subprocess.Popen(words, cwd=self.folder, env=self.environment)
        self.started.callback(process.wait, 60)
        self.started.callback(process.terminate)
        return process

    def run(self, command: str) -> subprocess.CompletedProcess[str]:
        words = ["bash", "-c", command]
        return subprocess.run(
            words, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )

    def expect(self, command: str, shown: list[str]) -> None:
        pattern = output_pattern(shown)
        attempts = []

        def attempt() -> re.Match[str] | None:
            time.sleep(0.25 if attempts else 0)  # Each attempt starts a process.
            attempts.append(done := self.run(command))
            return pattern.search(done.stdout) if done.returncode == 0 else None

        found = None
        with suppress(TimeoutError):
            found = eventually(attempt, command, seconds=120) if LOOKS.match(command) else attempt()
        if not found:
            pytest.fail(f"`{command}` printed:\n{attempts[-1].stdout}{attempts[-1].stderr}")
        self.ids |= found.groupdict()


def test_the_tutorial_does_what_it_says(tmp_path: Path) -> None:
    tutorial = (ROOT / "docs/tutorial.md").read_text().replace(WEBHOOK_PORT, free_port())
    with ExitStack() as started:
        terminal = Terminal(tmp_path, started)
        for language, text in BLOCK.findall(tutorial):
            if named := re.match(r"# (\S+)\n", text):
                (tmp_path / named[1]).write_text(text)
            elif language == "console":
                for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    command, *shown = entry.splitlines()
                    terminal.enter(command, shown)
    assert "firing RiskyStep" in (tmp_path / "inbox.log").read_text()
