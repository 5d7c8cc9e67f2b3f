import atexit
import dataclasses
import importlib
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from typing import Any, Literal

from opentelemetry import trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from . import _settings
from ._announce import Announcer
from ._settings import variable
from ._threads import spawn

_EXPORT_DELAY_MILLIS = 100
_EXIT_SECONDS = 5.0

_queues: list[BatchSpanProcessor | BatchLogRecordProcessor] = []


def setup(
    service_name: str | None = None,
    *,
    tracer_provider: TracerProvider | None = None,
    endpoint: str | None = None,
    api: str | None = None,
    token: str | None = None,
    fail: Literal["open", "closed"] | None = None,
) -> TracerProvider:
    """Starts exporting to the collector. Calls after the first change nothing.

    Joins `tracer_provider`, else the global provider if there is one, else installs its own.
    `endpoint` is the OTLP base URL. It, `api`, `token` and `fail` override
    `OTEL_EXPORTER_OTLP_ENDPOINT`, `SPANWARDEN_API`, `SPANWARDEN_TOKEN` and `SPANWARDEN_FAIL`;
    `OTEL_SERVICE_NAME` overrides `service_name`.
    """
    if _settings.installed and isinstance(_settings.installed.provider, TracerProvider):
        return _settings.installed.provider
    settings = _settings.read(api, token, fail)
    provider = tracer_provider or _global_provider(service_name)
    logs = LoggerProvider(provider.resource, shutdown_on_exit=False)

    if variable("OTEL_TRACES_EXPORTER").lower() != "none":
        spans = BatchSpanProcessor(
            _exporter("traces", endpoint, settings),
            schedule_delay_millis=_delay("OTEL_BSP_SCHEDULE_DELAY"),
        )
        provider.add_span_processor(spans)
        _queues.append(spans)
        if variable("OTEL_LOGS_EXPORTER").lower() != "none":
            starts = BatchLogRecordProcessor(
                _exporter("logs", endpoint, settings),
                schedule_delay_millis=_delay("OTEL_BLRP_SCHEDULE_DELAY"),
            )
            logs.add_log_record_processor(starts)
            _queues.append(starts)
    provider.add_span_processor(Announcer(logs.get_logger("spanwarden")))

    # This runs before the provider's own handler, which would wait 30 s for an absent collector.
    atexit.register(_shut_down)
    service = str(provider.resource.attributes.get("service.name", settings.service))
    _settings.installed = dataclasses.replace(settings, service=service, provider=provider)
    return provider


def flush(timeout: float = 5.0) -> None:
    """Exports what is queued, waiting at most `timeout` seconds. A normal exit does this too."""
    _within(timeout, (queue.force_flush for queue in _queues))


def _shut_down() -> None:
    try:
        _within(_EXIT_SECONDS, (queue.shutdown for queue in _queues))
    except RuntimeError:
        # Python 3.12 alone starts no threads at exit, so there the exporter's time-out applies.
        for queue in _queues:
            queue.shutdown()


def _within(seconds: float, jobs: Iterable[Callable[[], object]]) -> None:
    wait([spawn(job) for job in jobs], timeout=seconds)


def _global_provider(service_name: str | None) -> TracerProvider:
    existing = trace.get_tracer_provider()
    if isinstance(existing, TracerProvider):
        return existing
    if not isinstance(existing, trace.ProxyTracerProvider):
        raise TypeError(
            f"cannot join the global {type(existing).__name__}: "
            "pass an OpenTelemetry SDK provider as tracer_provider"
        )
    name = variable("OTEL_SERVICE_NAME") or service_name
    provider = TracerProvider(resource=Resource.create({"service.name": name} if name else {}))
    trace.set_tracer_provider(provider)
    return provider


def _delay(name: str) -> int | None:
    return None if variable(name) else _EXPORT_DELAY_MILLIS


def _exporter(signal: str, endpoint: str | None, settings: _settings.Settings) -> Any:
    headers = settings.headers if endpoint else settings.export_headers(signal)
    protocol = variable(f"OTEL_EXPORTER_OTLP_{signal.upper()}_PROTOCOL") or variable(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    transport = "grpc" if protocol.lower() == "grpc" else "http"
    module, name = {
        "traces": ("trace_exporter", "OTLPSpanExporter"),
        "logs": ("log_exporter", "OTLPLogExporter"),
    }[signal]
    try:
        exporters = importlib.import_module(
            f"opentelemetry.exporter.otlp.proto.{transport}.{module}"
        )
    except ModuleNotFoundError as error:
        error.add_note("OTLP over gRPC needs this package's extra: spanwarden[grpc]")
        raise
    if endpoint and transport == "http":
        endpoint = f"{endpoint.rstrip('/')}/v1/{signal}"
    return getattr(exporters, name)(endpoint=endpoint, headers=headers or None)
