from contextlib import ExitStack

import pytest

from collector_process import Collector


@pytest.fixture(scope="session")
def collector(tmp_path_factory):
    """One collector with the default config. Tests that share it use agent names of their own."""
    with Collector(tmp_path_factory.mktemp("collector")) as shared:
        yield shared


@pytest.fixture
def start_collector(tmp_path_factory):
    """`start_collector(config, *arguments)` gives a collector that ends with the test."""
    with ExitStack() as started:

        def start(config=None, *arguments, **options):
            folder = tmp_path_factory.mktemp("collector")
            return started.enter_context(Collector(folder, config, *arguments, **options))

        yield start
