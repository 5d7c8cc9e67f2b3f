//! Empties the outbox, one request at a time and in order.

use std::convert::Infallible;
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
use tokio::sync::mpsc;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use super::{Erasure, Outbox, Settings, Sieve};
use crate::journal::{Position, Record};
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

    /// An erasure breaks off the delivery in hand, which is then made again from what is left.
    pub async fn run(self, mut sent: Position, mut erasures: mpsc::Receiver<Erasure>) {
        loop {
            tokio::select! {
                Err(error) = self.send_all(&mut sent) => {
                    self.outbox.status.report("forward", Some(format!("{error:#}")));
                    sleep(MAX_BACKOFF).await;
                }
                Some(Erasure { sieve, dry_run, done }) = erasures.recv() => {
                    let _ = done.send(self.erase(&mut sent, &sieve, dry_run).await);
                }
            }
        }
    }

    async fn send_all(&self, sent: &mut Position) -> anyhow::Result<Infallible> {
        let journal = &self.outbox.journal;
        let mut reader = journal.reader(*sent);
        loop {
            if timeout(TIDY_AFTER, reader.wait()).await.is_err() {
                journal.seal().await;
                continue;
            }
            if let Some(entry) = block_in_place(|| reader.next_entry())? {
                self.deliver(&entry.request).await?;
            }
            self.pass(sent, reader.position())?;
        }
    }

    fn pass(&self, sent: &mut Position, to: Position) -> anyhow::Result<()> {
        *sent = to;
        block_in_place(|| {
            self.outbox.journal.release(to)?;
            data_dir::write_json(&self.progress, &to)
        })
    }

    /// What stays is moved to the outbox's end, so that the files that held the rest can go.
    async fn erase(
        &self,
        sent: &mut Position,
        sieve: &Sieve,
        dry_run: bool,
    ) -> anyhow::Result<u64> {
        let journal = &self.outbox.journal;
        journal.seal().await;
        let (end, mut reader, mut found) = (journal.end(), journal.reader(*sent), 0);
        while reader.position() < end
            && let Some(mut entry) = block_in_place(|| reader.next_entry())?
        {
            found += sieve(&mut entry.request);
        }
        if dry_run || found == 0 {
            return Ok(found);
        }
        let mut reader = journal.reader(*sent);
        while reader.position() < end
            && let Some(mut entry) = block_in_place(|| reader.next_entry())?
        {
            sieve(&mut entry.request);
            if entry.request.items() > 0 {
                let record = Record::new(&entry, &entry.request.to_protobuf())?;
                journal.append_beyond_limit(record).await?;
            }
            self.pass(sent, reader.position())?;
        }
        self.pass(sent, reader.position())?;
        Ok(found)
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
