"""Every relative link in the Markdown files, and every page that the code names, exists."""

import re
import subprocess
from pathlib import Path

from collector_process import ROOT

FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
CODE = re.compile(r"`[^`\n]*`")
LINK = re.compile(r"\]\(([^)\s]+)\)")
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)
SKIPPED_FOLDERS = ("target", "node_modules", ".git", "dist")


def pages() -> list[Path]:
    patterns = ("*.md", "docs/*.md", "proto/*.md", "exporter-sdk/*/README.md")
    return sorted(page for pattern in patterns for page in ROOT.glob(pattern))


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def links(page: Path) -> list[str]:
    return [link for link in LINK.findall(CODE.sub("", prose(page))) if "://" not in link]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = HEADING.findall(prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link: str, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_resolves() -> None:
    found = [(page, link) for page in pages() for link in links(page)]
    assert len(found) > 100
    broken = [(page.name, link) for page, link in found if not resolves(link, page)]
    assert broken == []


def test_the_readme_leads_to_every_page() -> None:
    linked = {link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - linked == set()


def test_the_pages_that_the_code_names_exist() -> None:
    # The detectors' examples and the captures hold made-up paths.
    folders = (*SKIPPED_FOLDERS, "examples", "captures", "tests")
    command = ["grep", "-rIoE", r"(See |`|which )docs/[a-z-]+\.md(#[a-z-]+)?", "."]
    command += [f"--exclude-dir={folder}" for folder in folders]
    found = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True)
    named = [line.partition("docs/") for line in found.stdout.splitlines()]
    readme = ROOT / "README.md"
    assert [(where, page) for where, _, page in named if not resolves(f"docs/{page}", readme)] == []
