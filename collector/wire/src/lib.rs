//! OTLP export requests as they travel: protobuf or JSON, plain or compressed.

mod envelope;
pub mod file;
pub mod import;
mod json;
mod json_metrics;
mod json_tree;
mod schema;
mod weigh;

use std::io::Read;

use bytes::Bytes;
use opentelemetry_proto::tonic::logs::v1::LogsData;
use opentelemetry_proto::tonic::metrics::v1::MetricsData;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{SpanId, TraceId, head};
use spanwarden_core::otlp;

pub use envelope::Envelope;

/// The numbers are written to the journal.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Traces = 0,
    Logs = 1,
    Metrics = 2,
}

impl Signal {
    pub const ALL: [Self; 3] = [Self::Traces, Self::Logs, Self::Metrics];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Logs => "logs",
            Self::Metrics => "metrics",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

/// The `*Data` messages have the same wire form as the `Export*ServiceRequest` ones.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Request {
    Traces(TracesData),
    Logs(LogsData),
    Metrics(MetricsData),
}

/// The items of a request that cannot be stored.
#[derive(Debug, Default)]
pub struct Rejected {
    pub count: u64,
    pub message: String,
}

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    TooLarge(String),
}

impl WireError {
    fn too_many_parts() -> Self {
        Self::TooLarge("the request holds more items or attributes than can be read at once; lower the exporter's batch size".into())
    }

    pub fn over(limit: usize) -> Self {
        Self::TooLarge(format!(
            "the request is over {} after decompression; lower the exporter's batch size \
             (OTEL_BSP_MAX_EXPORT_BATCH_SIZE)",
            bytesize::ByteSize(limit as u64)
        ))
    }
}

impl Compression {
    /// Stops as soon as the output passes `limit`.
    pub fn inflate(self, body: &[u8], limit: usize) -> Result<Vec<u8>, WireError> {
        let broken =
            |error| WireError::Malformed(format!("the body is not valid {self:?}: {error}"));
        let reader: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(body)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(body).map_err(broken)?),
        };
        let mut out = Vec::new();
        reader.take(limit as u64 + 1).read_to_end(&mut out).map_err(broken)?;
        if out.len() > limit { Err(WireError::over(limit)) } else { Ok(out) }
    }
}

impl Request {
    /// Reads a body from the network within a budget that follows from `limit`. Also returns it as
    /// protobuf.
    pub fn receive(
        signal: Signal,
        encoding: Encoding,
        mut body: Bytes,
        limit: usize,
    ) -> Result<(Self, Bytes), WireError> {
        if encoding == Encoding::Json {
            body = json::read(&body, signal, weigh::max_memory(limit))?.to_protobuf().into();
        }
        weigh::check(signal, &body, limit)?;
        let error = match Self::decode(signal, &body) {
            Ok(request) => return Ok((request, body)),
            Err(error) => error,
        };
        let reads_as = |other: &Signal| {
            weigh::check(*other, &body, limit).is_ok()
                && Self::decode(*other, &body).is_ok_and(|mut it| it.is_plausible())
        };
        let other = Signal::ALL.into_iter().filter(|other| *other != signal).find(reads_as);
        if other.is_none()
            && let Ok(mended) = Self::decode_mended(signal, &body)
        {
            return Ok(mended);
        }
        Err(Self::explain(signal, other, &body, &error))
    }

    /// Protobuf skips what it does not know, so one signal's bytes may decode as another's.
    fn is_plausible(&mut self) -> bool {
        if let Self::Metrics(data) = &self {
            let scopes = data.resource_metrics.iter().flat_map(|it| &it.scope_metrics);
            return scopes.flat_map(|it| &it.metrics).any(|metric| !metric.name.is_empty());
        }
        self.reject_invalid();
        self.items() > 0
    }

    /// As [`Self::decode`], for protobuf with strings that are not UTF-8. Also returns it mended.
    fn decode_mended(signal: Signal, body: &[u8]) -> Result<(Self, Bytes), prost::DecodeError> {
        let mut body = body.to_vec();
        schema::mend_texts(&mut body, schema::Kind::Request, signal, 0);
        Ok((Self::decode(signal, &body)?, body.into()))
    }

    fn explain(
        signal: Signal,
        other: Option<Signal>,
        body: &[u8],
        error: &prost::DecodeError,
    ) -> WireError {
        let error = error.to_string();
        let likely = match other {
            _ if error.contains("recursion limit") => {
                format!("; it nests deeper than {} levels", schema::MAX_DEPTH)
            }
            Some(other) => format!("; it reads as {0}, which go to /v1/{0}", other.as_str()),
            None if body.starts_with(&[0x1f, 0x8b]) => {
                "; it is gzip, so set Content-Encoding".into()
            }
            None if body.starts_with(b"{") => "; it looks like JSON, so set Content-Type".into(),
            None => String::new(),
        };
        WireError::Malformed(format!(
            "the body is not OTLP {}{likely} ({})",
            signal.as_str(),
            head(&error, 300)
        ))
    }

    /// Reads protobuf that is already known to be within bounds.
    pub fn decode(signal: Signal, body: &[u8]) -> Result<Self, prost::DecodeError> {
        match signal {
            Signal::Traces => otlp::decode_traces(body).map(Self::Traces),
            Signal::Logs => otlp::decode_logs(body).map(Self::Logs),
            Signal::Metrics => MetricsData::decode(body).map(Self::Metrics),
        }
    }

    pub fn to_protobuf(&self) -> Vec<u8> {
        match self {
            Self::Traces(data) => data.encode_to_vec(),
            Self::Logs(data) => data.encode_to_vec(),
            Self::Metrics(data) => data.encode_to_vec(),
        }
    }

    pub fn signal(&self) -> Signal {
        match self {
            Self::Traces(_) => Signal::Traces,
            Self::Logs(_) => Signal::Logs,
            Self::Metrics(_) => Signal::Metrics,
        }
    }

    /// Spans, log records or metrics.
    pub fn items(&self) -> usize {
        match self {
            Self::Traces(data) => data
                .resource_spans
                .iter()
                .flat_map(|it| &it.scope_spans)
                .map(|it| it.spans.len())
                .sum(),
            Self::Logs(data) => data
                .resource_logs
                .iter()
                .flat_map(|it| &it.scope_logs)
                .map(|it| it.log_records.len())
                .sum(),
            Self::Metrics(data) => data
                .resource_metrics
                .iter()
                .flat_map(|it| &it.scope_metrics)
                .map(|it| it.metrics.len())
                .sum(),
        }
    }

    /// Removes the spans that have no identity. OTLP lets a log record keep an invalid id.
    pub fn reject_invalid(&mut self) -> Rejected {
        let mut rejected = Rejected::default();
        let Self::Traces(data) = self else { return rejected };
        for scope in data.resource_spans.iter_mut().flat_map(|it| &mut it.scope_spans) {
            scope.spans.retain(|span| {
                let fault = if TraceId::from_wire(&span.trace_id).is_none() {
                    "trace id is missing, all zeros or not 16 bytes"
                } else if SpanId::from_wire(&span.span_id).is_none() {
                    "span id is missing, all zeros or not 8 bytes"
                } else {
                    return true;
                };
                rejected.count += 1;
                rejected.message = format!(
                    "a span's {fault}: the tracer provider may not be set up, or these are logs or \
                     metrics, which go to /v1/logs and /v1/metrics"
                );
                false
            });
        }
        rejected
    }
}
