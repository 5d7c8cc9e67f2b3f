"""Generates the console's API types. As a program, it writes them to their file."""

import json
import subprocess
import tempfile
from pathlib import Path

from collector_process import ROOT, Collector

GENERATOR = ROOT / "collector/console/generator"
TYPES = ROOT / "collector/console/src/api/schema.d.ts"


def generate(collector: Collector) -> str:
    document = json.dumps(collector.get("/api/v1/openapi.json"))
    command = ["node", str(GENERATOR / "generate.mjs")]
    return subprocess.check_output(command, input=document, text=True, timeout=240)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Collector(Path(folder)) as started:
        TYPES.write_text(generate(started))
