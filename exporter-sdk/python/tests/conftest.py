import dataclasses
import os

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import spanwarden
from scripted_server import ScriptedServer
from spanwarden import _gate, _settings


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted
        scripted.shutdown()


@pytest.fixture
def provider():
    return TracerProvider(shutdown_on_exit=False)


@pytest.fixture(autouse=True)
def spans(server, provider, monkeypatch):
    """Sets the SDK up afresh against `server`, and gives a function that lists finished spans."""
    for key in list(os.environ):
        if key.startswith(("OTEL_", "SPANWARDEN_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(key)
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    monkeypatch.setattr(_settings, "installed", None)
    monkeypatch.setattr(_gate, "_RETRY_SECONDS", 0.01)
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    spanwarden.setup(tracer_provider=provider, api=server.url, token="ingest")
    return exporter.get_finished_spans


@pytest.fixture
def configure(spans):
    def change(**settings):
        _settings.installed = dataclasses.replace(_settings.installed, **settings)

    return change
