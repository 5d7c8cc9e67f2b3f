//! Empties the outbox, one request at a time and in order.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use prost::Message;
use reqwest::StatusCode;
use reqwest::header::{
    CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER,
};
use spanwarden_runtime::data_dir;
use spanwarden_runtime::outbound;
use spanwarden_wire::Request;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use super::{Outbox, Settings};
use crate::journal::{Position, Reader};
use crate::receive::ExportResponse;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_mins(5);
/// After this much quiet, what has been sent is deleted.
const TIDY_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Sender {
    url: String,
    headers: HeaderMap,
    client: reqwest::Client,
    outbox: Outbox,
    progress: PathBuf,
}

pub(super) fn headers(settings: &Settings) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &settings.headers {
        let value = HeaderValue::from_str(value.expose())
            .with_context(|| format!("the value of {name} cannot be sent"))?;
        headers.insert(
            HeaderName::try_from(name)
                .with_context(|| format!("{name:?} is not a header's name"))?,
            value,
        );
    }
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
    headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    Ok(headers)
}

impl Sender {
    pub fn new(settings: &Settings, outbox: Outbox, progress: PathBuf) -> anyhow::Result<Self> {
        let url = settings.url.trim_end_matches('/').trim_end_matches("/v1/traces").to_owned();
        Ok(Self {
            headers: headers(settings)?,
            client: outbound::client_for(&url)?,
            url,
            outbox,
            progress,
        })
    }

    pub async fn run(self, from: Position) {
        let mut reader = self.outbox.journal.reader(from);
        loop {
            if let Err(error) = self.step(&mut reader).await {
                self.outbox.status.report("forward", Some(format!("{error:#}")));
                sleep(MAX_BACKOFF).await;
            }
        }
    }

    async fn step(&self, reader: &mut Reader) -> anyhow::Result<()> {
        let journal = &self.outbox.journal;
        if timeout(TIDY_AFTER, reader.wait()).await.is_err() {
            journal.seal().await;
            return Ok(());
        }
        if let Some(entry) = block_in_place(|| reader.next_entry())? {
            self.deliver(&entry.request).await?;
        }
        block_in_place(|| {
            journal.release(reader.position())?;
            data_dir::write_json(&self.progress, &reader.position())
        })
    }

    async fn deliver(&self, request: &Request) -> anyhow::Result<()> {
        let body = block_in_place(|| {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&request.to_protobuf())?;
            gzip.finish().map(Bytes::from)
        })?;
        let mut backoff = Duration::from_millis(100);
        while let Err(Retry { why, after }) = self.attempt(request, body.clone()).await {
            let problem = format!("requests wait in the outbox, because of this: {why}");
            self.outbox.status.report("forward", Some(problem));
            sleep(after.clamp(backoff, MAX_RETRY_AFTER)).await;
            backoff = MAX_BACKOFF.min(2 * backoff);
        }
        Ok(())
    }

    /// OTLP retries only 429, 502, 503 and 504. A wrong token or path is retried here too, since
    /// someone can mend it while the data waits; only a request that is itself at fault is given up.
    async fn attempt(&self, request: &Request, body: Bytes) -> Result<(), Retry> {
        let (signal, items) = (request.signal().as_str(), request.items());
        let call = self.client.post(format!("{}/v1/{signal}", self.url));
        let call = call.headers(self.headers.clone()).timeout(REQUEST_TIMEOUT).body(body);
        let reply = call.send().await.map_err(|error| Retry {
            why: format!("{:#}", anyhow::Error::from(error.without_url())),
            after: Duration::ZERO,
        })?;
        let (refused, problem) = match reply.status() {
            status if status.is_success() => {
                let reply = ExportResponse::decode(reply.bytes().await.unwrap_or_default());
                let partial = reply.unwrap_or_default().partial_success;
                (partial.map_or(0, |partial| partial.rejected.max(0) as usize), None)
            }
            status @ (StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) => {
                (items, Some(format!("the receiver refused a request with {status}")))
            }
            status => {
                let asked = reply.headers().get(RETRY_AFTER);
                let seconds = asked.and_then(|value| value.to_str().ok()?.parse().ok());
                let why = format!("{status} for {signal}{}", likely_mistake(status));
                return Err(Retry { why, after: Duration::from_secs(seconds.unwrap_or(0)) });
            }
        };
        self.outbox.count("refused", refused);
        self.outbox.count("sent", items.saturating_sub(refused));
        self.outbox.status.report("forward", problem);
        Ok(())
    }
}

struct Retry {
    why: String,
    /// What the receiver asked for.
    after: Duration,
}

fn likely_mistake(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 | 403 => "; check forward.headers",
        404 | 405 | 415 => "; forward.url must be OTLP over HTTP, not gRPC, and take this signal",
        _ => "",
    }
}
