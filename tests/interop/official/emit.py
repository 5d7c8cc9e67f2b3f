"""Sends what test_official_sdks.py expects with the official Python SDK, as `OTEL_*` says."""

import os

from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode

if os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"] == "grpc":
    from opentelemetry.exporter.otlp.proto.grpc import log_exporter, metric_exporter, trace_exporter
else:
    from opentelemetry.exporter.otlp.proto.http import log_exporter, metric_exporter, trace_exporter

traces = TracerProvider()
traces.add_span_processor(BatchSpanProcessor(trace_exporter.OTLPSpanExporter()))
logs = LoggerProvider()
logs.add_log_record_processor(BatchLogRecordProcessor(log_exporter.OTLPLogExporter()))
metrics = MeterProvider(
    [PeriodicExportingMetricReader(metric_exporter.OTLPMetricExporter())],
    views=[View(instrument_name="weight", aggregation=ExponentialBucketHistogramAggregation())],
)

tracer = traces.get_tracer("shop")
attributes = {"item": "café ☕", "count": 3, "price": 1.5, "gift": True}
with (
    tracer.start_as_current_span("checkout", kind=SpanKind.SERVER, attributes=attributes),
    tracer.start_as_current_span("charge") as charge,
):
    charge.add_event("retry")
    charge.set_status(StatusCode.ERROR, "declined")
    logs.get_logger("shop").emit(body="card declined", severity_number=SeverityNumber.WARN)

meter = metrics.get_meter("shop")
meter.create_counter("orders").add(7, {"region": "eu"})
meter.create_gauge("queue").set(2.5)
for name in ("latency", "weight"):
    histogram = meter.create_histogram(name)
    histogram.record(4)
    histogram.record(30)
