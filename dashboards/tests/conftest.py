import subprocess

import pytest

import known_runs
from browser import Browser
from collector_process import BINARY, Collector, clean_environment, eventually

PRICES = {"prices": {"known-model": {"input": 1, "output": 10}}}


@pytest.fixture(scope="session")
def spanwarden():
    def run(*arguments, **environment):
        command = [BINARY, *map(str, arguments)]
        ours = {it: value for it, value in clean_environment().items() if "GRAFANA" not in it}
        return subprocess.run(command, capture_output=True, text=True, env=ours | environment)

    return run


@pytest.fixture(scope="session")
def provisioning(tmp_path_factory):
    return tmp_path_factory.mktemp("provisioning")


@pytest.fixture(scope="session")
def filled(tmp_path_factory, provisioning, spanwarden):
    """A collector with the demo's day and the known runs, restarted since it was provisioned."""
    folder = tmp_path_factory.mktemp("collector")
    with Collector(folder, PRICES, "--demo") as demo:
        eventually(lambda: "runs are sent" in demo.log_file.read_text(), "the demo", seconds=600)
        known_runs.send_all(demo)
        demo.flush()
        sampled = "SELECT 1 FROM collector_samples WHERE accepted > 0"
        eventually(lambda: demo.sql(sampled), "a sample", seconds=300)
        eventually(lambda: demo.sql("SELECT 1 FROM holds"), "the demo's held call", seconds=300)
        fired = "SELECT 1 FROM alerts WHERE fired_at IS NOT NULL"
        eventually(lambda: demo.sql(fired), "an alert", seconds=300)
        explained = "SELECT 1 FROM errors WHERE pattern_id != ''"
        eventually(lambda: demo.sql(explained), "a pattern", seconds=300)
        done = spanwarden("grafana", "provision", provisioning, "--data-dir", demo.data_dir)
        assert done.returncode == 0, done.stderr
    # Without the demo, so that nothing moves under the tests.
    with Collector(folder, PRICES) as still:
        still.flush()
        yield still


@pytest.fixture(scope="session")
def browser(filled, provisioning):
    with Browser(provisioning) as connected:
        yield connected
