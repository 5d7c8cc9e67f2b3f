//! Takes OTLP exports in, and acknowledges them once they are in the journal.

pub mod grpc;
pub mod http;
mod langfuse;
mod rate;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{Extensions, HeaderMap};
use http_body_util::BodyExt;
use spanwarden_runtime::caller::{Caller, Role};
use spanwarden_runtime::clock;
use spanwarden_runtime::status::Status;
use spanwarden_wire::{Compression, Encoding, Rejected, Request, Signal, WireError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use self::rate::Rate;
use crate::journal::{AppendError, Entry, Handover, Journal, Record};
use crate::tuning::Limits;

const RETRY_AFTER: Duration = Duration::from_secs(1);
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// Decoded requests wait in memory for the pipeline, up to this weight.
const HANDOVER_BYTES: usize = 8 << 20;
/// Slowing a sender this much is cheaper than reading its request back from disk.
const HANDOVER_WAIT: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    WrongPath(String),
    #[error("this collector needs its ingest token: send the header `Authorization: Bearer TOKEN`")]
    Unauthenticated,
    /// Clients retry this and the next.
    #[error("this project is over its limits.ingest_rate of {per_second} items a second; retry")]
    TooFast { per_second: u32, wait: Duration },
    #[error("{0}; retry")]
    Unavailable(String),
}

impl Refusal {
    fn reason(&self) -> &'static str {
        match self {
            Self::Wire(WireError::Malformed(_)) => "malformed",
            Self::Wire(WireError::TooLarge(_)) => "too_large",
            Self::Unsupported(_) => "unsupported",
            Self::WrongPath(_) => "wrong_path",
            Self::Unauthenticated => "unauthenticated",
            Self::TooFast { .. } => "rate_limited",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// In whole seconds, as HTTP has them.
    fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::TooFast { wait, .. } => Some(Duration::from_secs(wait.as_secs() + 1)),
            Self::Unavailable(_) => Some(RETRY_AFTER),
            _ => None,
        }
    }

    fn code(&self) -> tonic::Code {
        match self {
            Self::Wire(WireError::Malformed(_)) => tonic::Code::InvalidArgument,
            Self::Wire(WireError::TooLarge(_)) | Self::TooFast { .. } => {
                tonic::Code::ResourceExhausted
            }
            Self::Unsupported(_) | Self::WrongPath(_) => tonic::Code::Unimplemented,
            Self::Unauthenticated => tonic::Code::Unauthenticated,
            Self::Unavailable(_) => tonic::Code::Unavailable,
        }
    }
}

impl From<AppendError> for Refusal {
    fn from(error: AppendError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

/// The three `Export*ServiceResponse` messages have this one wire form.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    pub partial_success: Option<PartialSuccess>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct PartialSuccess {
    #[prost(int64, tag = "1")]
    pub rejected: i64,
    #[prost(string, tag = "2")]
    pub error_message: String,
}

impl From<Rejected> for ExportResponse {
    fn from(Rejected { count, message }: Rejected) -> Self {
        let partial = PartialSuccess { rejected: count as i64, error_message: message };
        Self { partial_success: (count > 0).then_some(partial) }
    }
}

/// An export as it came off the wire.
struct Upload {
    signal: Signal,
    encoding: Encoding,
    compression: Option<Compression>,
    imported: bool,
    body: Bytes,
}

pub struct Receiver {
    journal: Journal,
    rate: Option<Rate>,
    status: Arc<Status>,
    max_request_bytes: usize,
    /// Bytes of bodies being read or waiting for a core.
    reading: Arc<Semaphore>,
    decoding: Arc<Semaphore>,
    handover: Arc<Semaphore>,
}

impl Receiver {
    pub fn new(journal: Journal, status: Arc<Status>, limits: &Limits) -> Arc<Self> {
        let max_request_bytes = limits.request_size.0 as usize;
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Arc::new(Self {
            journal,
            rate: limits.ingest_rate.map(|rate| Rate::new(rate, Instant::now())),
            status,
            max_request_bytes,
            reading: Arc::new(Semaphore::new((2 * max_request_bytes).max(32 << 20))),
            decoding: Arc::new(Semaphore::new(cores.clamp(2, 8))),
            handover: Arc::new(Semaphore::new(HANDOVER_BYTES)),
        })
    }

    /// Memory is claimed as bytes arrive, so a slow client holds only what it has sent.
    async fn read_body(
        &self,
        mut body: Body,
        framing: usize,
    ) -> Result<(Bytes, OwnedSemaphorePermit), Refusal> {
        if let Some(rate) = &self.rate
            && let Some(wait) = rate.wait(Instant::now())
        {
            // A client that is cut off while it sends would not see the reply.
            let _ = timeout(BODY_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} })
                .await;
            return Err(Refusal::TooFast { per_second: rate.per_second.get(), wait });
        }
        let limit = self.max_request_bytes + framing;
        let busy = |_| Refusal::Unavailable("too many large requests are in flight".into());
        let read = async {
            let declared = body.size_hint().lower() as usize;
            let mut held = self.reading.clone().try_acquire_many_owned(0).map_err(busy)?;
            let mut bytes = Vec::new();
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| {
                    Refusal::Unavailable(format!("the body broke off: {error}"))
                })?;
                let Ok(chunk) = frame.into_data() else { continue };
                if declared.max(bytes.len() + chunk.len()) > limit {
                    return Err(WireError::over(self.max_request_bytes).into());
                }
                held.merge(
                    self.reading
                        .clone()
                        .try_acquire_many_owned(chunk.len() as u32)
                        .map_err(busy)?,
                );
                // The declared length is believed only so far as the client has made good on it.
                let expected = declared.min(32 * (bytes.len() + chunk.len()));
                if bytes.capacity() < bytes.len() + chunk.len() {
                    bytes.reserve(expected.saturating_sub(bytes.len()));
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok((bytes.into(), held))
        };
        let late =
            |_| Refusal::Unavailable(format!("the body took over {BODY_TIMEOUT:?} to arrive"));
        timeout(BODY_TIMEOUT, read).await.map_err(late)?
    }

    async fn accept(&self, upload: Upload) -> Result<Rejected, Refusal> {
        let failed = |error: &dyn std::fmt::Display| Refusal::Unavailable(error.to_string());
        let core = self.decoding.clone().acquire_owned().await.map_err(|error| failed(&error))?;
        let limit = self.max_request_bytes;
        let decoding = tokio::task::spawn_blocking(move || (decode(upload, limit), core));
        let (decoded, core) = decoding.await.map_err(|error| failed(&error))?;
        let (entry, record, rejected) = decoded?;
        self.status.rejected(&rejected);
        let (signal, items) = (entry.request.signal(), entry.request.items());
        if items == 0 {
            return Ok(rejected);
        }
        // The core is held until the decoded request is either counted or dropped.
        let handover = self.claim_handover(entry).await;
        drop(core);
        self.journal.append(record, handover).await?;
        self.status.accepted(signal, items);
        self.rate.iter().for_each(|rate| rate.charge(items, Instant::now()));
        Ok(rejected)
    }

    async fn claim_handover(&self, entry: Entry) -> Option<Handover> {
        let wait = if self.status.is_keeping_up() { HANDOVER_WAIT } else { Duration::ZERO };
        let claim = self
            .handover
            .clone()
            .acquire_many_owned(entry.weight().clamp(2048, HANDOVER_BYTES) as u32);
        let permit = timeout(wait, claim).await.ok()?.ok()?;
        Some(Handover { entry, _permit: permit })
    }

    fn count(&self, refusal: &Refusal) {
        self.status.refused(refusal.reason(), &refusal.to_string(), 1);
    }
}

fn authenticate(request: &Extensions) -> Result<(), Refusal> {
    let may_ingest = request.get::<Caller>().is_some_and(|caller| caller.may(Role::Ingest));
    if may_ingest { Ok(()) } else { Err(Refusal::Unauthenticated) }
}

fn decode(upload: Upload, limit: usize) -> Result<(Entry, Record, Rejected), Refusal> {
    let body = match upload.compression {
        Some(compression) if !upload.body.is_empty() => {
            compression.inflate(&upload.body, limit)?.into()
        }
        _ => upload.body,
    };
    let (mut request, body) = Request::receive(upload.signal, upload.encoding, body, limit)?;
    let rejected = request.reject_invalid();
    let entry =
        Entry { request, arrived: clock::now(), imported: upload.imported, bytes: body.len() };
    let record =
        Record::new(&entry, &body).map_err(|error| Refusal::Unavailable(error.to_string()))?;
    Ok((entry, record, rejected))
}

/// The value of `Content-Encoding` or `grpc-encoding`.
fn compression(headers: &HeaderMap, name: &str) -> Result<Option<Compression>, Refusal> {
    let value =
        headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    match value.as_deref().map(str::trim) {
        None | Some("" | "identity") => Ok(None),
        Some("gzip" | "x-gzip") => Ok(Some(Compression::Gzip)),
        Some("zstd") => Ok(Some(Compression::Zstd)),
        Some(other) => Err(Refusal::Unsupported(format!(
            "{name} {other:?} is not supported; use gzip or zstd"
        ))),
    }
}
