//! The OpenTelemetry SDK's exporters, one set a service.

use std::time::{Duration, SystemTime};

use opentelemetry::logs::{LogRecord, Logger, LoggerProvider};
use opentelemetry::metrics::{Counter, Gauge, Histogram, MeterProvider};
use opentelemetry::trace::SpanContext;
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::{
    LogExporter, MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::logs::{BatchLogProcessor, SdkLogRecord, SdkLogger, SdkLoggerProvider};
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider, Temporality};
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};
use opentelemetry_sdk::{Resource, logs, trace};

use super::agents::AGENTS;
use super::client::Client;

const EXPORT_DELAY: Duration = Duration::from_millis(200);
const METRIC_INTERVAL: Duration = Duration::from_secs(15);
/// Holds a whole backfill, since a full queue drops spans.
const QUEUE: usize = 4096;
const SCOPE: &str = "spanwarden-demo";

/// In the order of [`AGENTS`].
pub struct Exporters(Vec<Service>);

impl Exporters {
    pub fn new(client: &Client) -> anyhow::Result<Self> {
        let temporalities = [Temporality::Delta, Temporality::Cumulative].into_iter().cycle();
        let services = AGENTS.iter().zip(temporalities);
        let services = services.map(|(agent, kind)| Service::new(client, agent.name, kind));
        Ok(Self(services.collect::<anyhow::Result<_>>()?))
    }

    pub fn of(&self, agent: &str) -> &Service {
        &self.0[AGENTS.iter().position(|known| known.name == agent).unwrap_or_default()]
    }

    /// A flush gives up after five seconds, which a busy machine can exceed, while the export goes on.
    pub fn flush(&self) -> anyhow::Result<()> {
        for service in &self.0 {
            (0..24).fold(service.flush(), |flushed, _| flushed.or_else(|_| service.flush()))?;
        }
        Ok(())
    }
}

pub struct Service {
    spans: BatchSpanProcessor,
    logs: SdkLoggerProvider,
    logger: SdkLogger,
    meters: SdkMeterProvider,
    pub tokens: Histogram<u64>,
    pub model_seconds: Histogram<f64>,
    pub tasks: Counter<u64>,
    pub queue_depth: Gauge<u64>,
}

fn to<B: WithExportConfig + WithHttpConfig>(builder: B, client: &Client, signal: &str) -> B {
    builder
        .with_http_client(client.http.clone())
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(format!("{}/v1/{signal}", client.otlp))
}

pub fn scope() -> InstrumentationScope {
    InstrumentationScope::builder(SCOPE).build()
}

/// The SDK keeps attributes in a random order, and a log record that is sent again is known by a
/// hash that includes its resource. So this draws until the order is the usual one.
fn resource(name: &'static str) -> Resource {
    loop {
        let resource = Resource::builder_empty()
            .with_service_name(name)
            .with_attribute(KeyValue::new("spanwarden.source", "demo"))
            .build();
        if resource.iter().map(|(key, _)| key.as_str()).is_sorted() {
            return resource;
        }
    }
}

impl Service {
    fn new(client: &Client, name: &'static str, temporality: Temporality) -> anyhow::Result<Self> {
        let resource = resource(name);

        let exporter = to(SpanExporter::builder().with_http(), client, "traces").build()?;
        let batches = trace::BatchConfigBuilder::default().with_scheduled_delay(EXPORT_DELAY);
        let batches = batches.with_max_queue_size(QUEUE).build();
        let mut spans = BatchSpanProcessor::builder(exporter).with_batch_config(batches).build();
        spans.set_resource(&resource);

        let exporter = to(LogExporter::builder().with_http(), client, "logs").build()?;
        let batches = logs::BatchConfigBuilder::default().with_scheduled_delay(EXPORT_DELAY);
        let records = BatchLogProcessor::builder(exporter).with_batch_config(batches.build());
        let logs = SdkLoggerProvider::builder().with_resource(resource.clone());
        let logs = logs.with_log_processor(records.build()).build();

        let exporter = MetricExporter::builder().with_http().with_temporality(temporality);
        let reader = PeriodicReader::builder(to(exporter, client, "metrics").build()?);
        let reader = reader.with_interval(METRIC_INTERVAL).build();
        let meters =
            SdkMeterProvider::builder().with_resource(resource).with_reader(reader).build();
        let meter = meters.meter(SCOPE);
        let seconds = meter.f64_histogram("gen_ai.client.operation.duration").with_unit("s");
        Ok(Self {
            logger: logs.logger(SCOPE),
            tokens: meter.u64_histogram("gen_ai.client.token.usage").with_unit("{token}").build(),
            model_seconds: seconds.with_boundaries(vec![0.5, 1.0, 2.0, 4.0, 8.0]).build(),
            tasks: meter.u64_counter("agent.tasks").with_unit("{task}").build(),
            queue_depth: meter.u64_gauge("agent.queue.depth").with_unit("{task}").build(),
            spans,
            logs,
            meters,
        })
    }

    pub fn span(&self, span: SpanData) {
        self.spans.on_end(span);
    }

    pub fn log(&self, span: &SpanContext, time: SystemTime, fill: impl FnOnce(&mut SdkLogRecord)) {
        let mut record = self.logger.create_log_record();
        record.set_timestamp(time);
        // Left to the SDK it would differ at each restart, and the record would be stored again.
        record.set_observed_timestamp(time);
        record.set_trace_context(span.trace_id(), span.span_id(), Some(span.trace_flags()));
        fill(&mut record);
        self.logger.emit(record);
    }

    fn flush(&self) -> anyhow::Result<()> {
        self.spans.force_flush()?;
        self.logs.force_flush()?;
        Ok(self.meters.force_flush()?)
    }
}
