"""The Debian package and the archive, unpacked and run outside the checkout."""

import os
import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest
import yaml

import collector_process
from collector_process import BINARY, ROOT, Collector

CAPTURE = ROOT / "collector/tests/captures/langgraph-langfuse/risky/00.traces.binpb"


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def unpacked():
    """Not in pytest's own folders, which it keeps: this is over 2 GB."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        output(ROOT / "scripts/package", "--fast", "--out", ".", BINARY, cwd=folder)
        output("sha256sum", "--check", "SHA256SUMS", cwd=folder)
        (deb,), (archive,) = folder.glob("*.deb"), folder.glob("*.tar.gz")
        output("dpkg-deb", "--raw-extract", deb, folder / "deb")
        (folder / "archive").mkdir()
        output("tar", "xf", archive, "--strip-components=1", "-C", folder / "archive")
        yield folder


@pytest.mark.parametrize("prefix", ["deb/usr", "archive"])
def test_it_serves_a_run_with_no_npm_and_no_cache(unpacked, prefix, tmp_path, monkeypatch):
    binary = unpacked / prefix / "bin/spanwarden"
    monkeypatch.setattr(collector_process, "BINARY", binary)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPANWARDEN_CHDB_LIBRARY", raising=False)
    for name in ("PATH", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    config = yaml.safe_load((unpacked / "deb/etc/spanwarden/config.yaml").read_text())
    with Collector(tmp_path, config) as collector:
        endpoint = f"{collector.otlp_http}/v1/traces"
        headers = {"content-type": "application/x-protobuf"}
        urllib.request.urlopen(
            urllib.request.Request(endpoint, CAPTURE.read_bytes(), headers)
        ).close()
        collector.flush()
        (run,) = collector.get("/api/v1/runs")["runs"]
        assert "risk" in run["flags"]
        assert run["agent"] in output(binary, "show", run["trace_id"], "--api", collector.api)
        assert collector.get("/api/v1/dashboards")["dashboards"]
    assert collector.process.returncode == 0


def test_the_packages_control_files(unpacked):
    (deb,) = unpacked.glob("*.deb")
    assert output(BINARY, "--version").split() == output("dpkg-deb", "--show", deb).split()
    assert "@" not in output("dpkg-deb", "--field", deb)
    (conffile,) = (unpacked / "deb/DEBIAN/conffiles").read_text().split()
    assert (unpacked / "deb" / conffile.lstrip("/")).is_file()


def test_the_unit_is_valid_and_its_user_can_be_made(unpacked, tmp_path):
    unit = (unpacked / "deb/usr/lib/systemd/system/spanwarden.service").read_text()
    assert "\nKillMode=mixed\n" in unit
    here = unit.replace("ExecStart=", f"ExecStart={unpacked}/deb/usr/bin/")
    (tmp_path / "spanwarden.service").write_text(here)
    # It exits with 0 on a key that it does not know, but says so.
    assert output("systemd-analyze", "verify", tmp_path / "spanwarden.service") == ""

    users = unpacked / "deb/usr/lib/sysusers.d/spanwarden.conf"
    planned = output("systemd-sysusers", "--dry-run", f"--root={tmp_path}", users)
    assert f"user '{re.search('^User=(.*)', unit, re.MULTILINE)[1]}'" in planned


def test_the_configs_commented_lines_load(tmp_path):
    config, example = (ROOT / "deploy/systemd/config.yaml").read_text().split("\n#\n")
    (tmp_path / "config.yaml").write_text(config + "\n" + example.replace("# ", ""))
    tokens = dict.fromkeys(re.findall(r"env:(\w+)", example), "token")
    assert len(tokens) == 2
    output(BINARY, "config", "check", tmp_path / "config.yaml", env=os.environ | tokens)
