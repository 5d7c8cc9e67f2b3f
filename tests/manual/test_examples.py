"""The manual's config and alert rule examples are accepted by the real binary."""

import re
import subprocess
from pathlib import Path

from collector_process import BINARY, ROOT, clean_environment

YAML = re.compile(r"^```yaml\n(.*?)^```", re.DOTALL | re.MULTILINE)
FIRST_KEY = re.compile(r"^(\w+):", re.MULTILINE)
# A recording, a fragment of a rule, what needs files, and the configs of other programs.
UNCHECKED = {"format", "match", "tls", "exporters", "apiVersion"}


def test_every_example_passes_its_check(tmp_path: Path) -> None:
    examples = [
        (page.name, key[1], text)
        for page in sorted(ROOT.glob("docs/*.md"))
        for text in YAML.findall(page.read_text())
        if (key := FIRST_KEY.search(text)) and key[1] not in UNCHECKED
    ]
    assert len(examples) > 10
    (tmp_path / "rules").mkdir()
    refused = []
    for page, key, text in examples:
        file = tmp_path / "example.yaml"
        file.write_text(text)
        variables = {
            name: f"https://example.com/{name}" for name in re.findall(r"\$\{env:(\w+)", text)
        }
        command = [BINARY, "alerts" if key == "rules" else "config", "check", file]
        environment = clean_environment() | variables
        checked = subprocess.run(command, env=environment, capture_output=True, text=True)
        if checked.returncode != 0:
            refused.append(f"{page}: {checked.stdout}{checked.stderr}")
    assert refused == []
