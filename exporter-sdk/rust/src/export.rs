//! Exports spans promptly. A span is exported when it ends, so its start goes as a log event.

use std::collections::HashMap;
use std::time::Duration;

use opentelemetry::logs::{AnyValue, LogRecord, Logger, LoggerProvider};
use opentelemetry::{Context, SpanId, Value};
use opentelemetry_otlp::{LogExporter, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::logs::{BatchLogProcessor, SdkLoggerProvider};
use opentelemetry_sdk::trace::{
    BatchSpanProcessor, Span, SpanData, SpanProcessor, TracerProviderBuilder,
};
use opentelemetry_sdk::{Resource, logs, trace};
use reqwest::Url;

use crate::Error;
use crate::setup::{variable, variable_is};

const EXPORT_DELAY: Duration = Duration::from_millis(100);
const AGENT_MARKS: [&str; 3] =
    ["gen_ai.operation.name", "openinference.span.kind", "spanwarden.step.index"];

pub(crate) fn attach(
    provider: TracerProviderBuilder,
    endpoint: Option<&str>,
    api: &str,
    token: Option<&str>,
) -> Result<TracerProviderBuilder, Error> {
    if variable_is("OTEL_SDK_DISABLED", "true") || variable_is("OTEL_TRACES_EXPORTER", "none") {
        return Ok(provider);
    }
    let protocol =
        variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
    if endpoint.is_none() && protocol.is_some_and(|name| name.eq_ignore_ascii_case("grpc")) {
        let advice = "unset OTEL_EXPORTER_OTLP_PROTOCOL, or give the builder an HTTP endpoint";
        return Err(Error::Setup(format!("this SDK exports over HTTP, not gRPC: {advice}")));
    }
    // An empty endpoint leaves the choice to the exporter, which reads `OTEL_*`.
    let url = |signal| match endpoint {
        Some(base) => format!("{}/v1/{signal}", base.trim_end_matches('/')),
        None => String::new(),
    };
    let headers = |signal| {
        let token = token.filter(|_| endpoint.is_some() || goes_to_host_of(api, signal));
        HashMap::from_iter(token.map(|it| ("authorization".to_owned(), format!("Bearer {it}"))))
    };
    let invalid = |error| Error::Setup(format!("cannot export OTLP: {error}"));

    let exporter = SpanExporter::builder().with_http().with_endpoint(url("traces"));
    let exporter = exporter.with_headers(headers("TRACES")).build().map_err(invalid)?;
    let mut batches = trace::BatchConfigBuilder::default();
    if variable("OTEL_BSP_SCHEDULE_DELAY").is_none() {
        batches = batches.with_scheduled_delay(EXPORT_DELAY);
    }
    let spans = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
    let provider = provider.with_span_processor(spans);
    if variable_is("OTEL_LOGS_EXPORTER", "none") {
        return Ok(provider);
    }

    let exporter = LogExporter::builder().with_http().with_endpoint(url("logs"));
    let exporter = exporter.with_headers(headers("LOGS")).build().map_err(invalid)?;
    let mut batches = logs::BatchConfigBuilder::default();
    if variable("OTEL_BLRP_SCHEDULE_DELAY").is_none() {
        batches = batches.with_scheduled_delay(EXPORT_DELAY);
    }
    let starts = BatchLogProcessor::builder(exporter).with_batch_config(batches.build()).build();
    Ok(provider.with_span_processor(Announcer { starts: Some(starts), logs: None }))
}

/// `OTEL_*` may name another vendor's backend, which must not get our token.
fn goes_to_host_of(api: &str, signal: &str) -> bool {
    let host = |url: &str| match Url::parse(url).ok()?.host_str()? {
        "127.0.0.1" | "[::1]" => Some("localhost".to_owned()),
        host => Some(host.to_owned()),
    };
    let own = variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"));
    let endpoint = own.or(variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
    let is_ours = host(endpoint.as_deref().unwrap_or("http://localhost")) == host(api);
    if !is_ours {
        tracing::warn!(
            signal,
            "SPANWARDEN_TOKEN is not sent to an OTLP endpoint that is not on the host of \
             SPANWARDEN_API; if that is a Spanwarden collector, give it to the builder as endpoint"
        );
    }
    is_ours
}

/// `starts` moves into `logs` once the tracer provider has told us its resource.
#[derive(Debug)]
struct Announcer {
    starts: Option<BatchLogProcessor>,
    logs: Option<SdkLoggerProvider>,
}

impl SpanProcessor for Announcer {
    fn set_resource(&mut self, resource: &Resource) {
        if let Some(starts) = self.starts.take() {
            let logs = SdkLoggerProvider::builder().with_resource(resource.clone());
            self.logs = Some(logs.with_log_processor(starts).build());
        }
    }

    fn on_start(&self, span: &mut Span, _parent: &Context) {
        let (Some(logs), Some(span)) = (&self.logs, span.exported_data()) else { return };
        let of_agent = span.attributes.iter().any(|pair| AGENT_MARKS.contains(&pair.key.as_str()));
        let ids = &span.span_context;
        if !of_agent || !ids.is_sampled() {
            return;
        }
        let logger = logs.logger("spanwarden");
        let mut record = logger.create_log_record();
        record.set_event_name("spanwarden.span.start");
        record.set_timestamp(span.start_time);
        record.set_trace_context(ids.trace_id(), ids.span_id(), Some(ids.trace_flags()));
        record.add_attributes(span.attributes.into_iter().map(|pair| (pair.key, any(pair.value))));
        record.add_attribute("spanwarden.span.name", span.name);
        if span.parent_span_id != SpanId::INVALID {
            record.add_attribute("spanwarden.span.parent_id", span.parent_span_id.to_string());
        }
        logger.emit(record);
    }

    fn on_end(&self, _span: SpanData) {}

    fn force_flush(&self) -> OTelSdkResult {
        self.logs.as_ref().map_or(Ok(()), SdkLoggerProvider::force_flush)
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.logs.as_ref().map_or(Ok(()), |logs| logs.shutdown_with_timeout(timeout))
    }
}

fn any(value: Value) -> AnyValue {
    match value {
        Value::Bool(flag) => flag.into(),
        Value::I64(number) => number.into(),
        Value::F64(number) => number.into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
