//! Passes the masked stream on over OTLP/HTTP, with our verdicts on its spans.
//!
//! A batch's requests enter a journal of their own, the outbox, before the checkpoint moves. So
//! delivery is at least once, and a receiver that is away holds up neither storage nor alerts.

mod sender;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use prost::Message;
use serde::Deserialize;
use spanwarden_runtime::clock;
use spanwarden_runtime::data_dir;
use spanwarden_runtime::secret::Secret;
use spanwarden_runtime::status::{Labelled, Status};
use spanwarden_store::{Chunk, outgoing};
use spanwarden_wire::{Request, Signal};
use tokio::sync::{mpsc, oneshot};

use crate::journal::{Entry, Journal, Position, Record};

const ROOM_POLL: Duration = Duration::from_millis(500);

/// The `forward` section of the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// As `OTEL_EXPORTER_OTLP_ENDPOINT`: `/v1/traces` and so on are added.
    pub url: String,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// Most trace stores take nothing but traces.
    #[serde(default = "only_traces")]
    pub signals: Vec<Signal>,
    /// Store nothing, and start no ClickHouse.
    #[serde(default)]
    pub only: bool,
}

fn only_traces() -> Vec<Signal> {
    vec![Signal::Traces]
}

impl Settings {
    pub fn problem(&self) -> Option<String> {
        let is_http =
            url::Url::parse(&self.url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !is_http {
            return Some(
                "forward.url: expected an OTLP/HTTP address, such as http://tempo:4318".into(),
            );
        }
        if self.signals.is_empty() {
            return Some("forward.signals: name at least one of traces, logs and metrics".into());
        }
        sender::headers(self).err().map(|error| format!("forward.headers: {error}"))
    }
}

/// Takes items out of a request, and returns how many.
pub type Sieve = Box<dyn Fn(&mut Request) -> u64 + Send + Sync>;

struct Erasure {
    sieve: Sieve,
    dry_run: bool,
    done: oneshot::Sender<anyhow::Result<u64>>,
}

#[derive(Clone)]
pub struct Outbox {
    journal: Journal,
    erasures: mpsc::Sender<Erasure>,
    /// With no other copy, a full outbox stops the pipeline, so that senders are told to retry.
    must_not_drop: bool,
    items: Labelled,
    status: Arc<Status>,
}

impl Outbox {
    /// Opens the outbox, and starts sending what is in it.
    pub fn start(
        settings: &Settings,
        data_dir: &Path,
        max_bytes: u64,
        status: Arc<Status>,
    ) -> anyhow::Result<Self> {
        let progress = data_dir.join("outbox.json");
        let sent: Position = data_dir::read_json(&progress)?.unwrap_or_default();
        let journal = Journal::open(&data_dir.join("outbox"), max_bytes, sent)?;
        let ((erasures, queue), items) = (mpsc::channel(1), Labelled::default());
        let outbox = Self { journal, erasures, must_not_drop: settings.only, items, status };
        outbox.status.register(
            "forwarded_items",
            "Items passed on, refused by the receiver, or dropped",
            &outbox.items,
        );
        tokio::spawn(sender::Sender::new(settings, outbox.clone(), progress)?.run(sent, queue));
        Ok(outbox)
    }

    /// Returns once the batch's items are on disk, or counted as dropped.
    pub async fn post(&self, batch: &[Chunk]) -> anyhow::Result<()> {
        for (signal, envelope) in outgoing::requests(batch)? {
            let protobuf = envelope.encode_to_vec();
            let request = Request::decode(signal, &protobuf)?;
            let entry =
                Entry { request, arrived: clock::now(), imported: false, bytes: protobuf.len() };
            let problem = loop {
                match self.journal.append(Record::new(&entry, &protobuf)?, None).await {
                    Ok(_) => break None,
                    Err(_) if self.must_not_drop => tokio::time::sleep(ROOM_POLL).await,
                    Err(error) => {
                        self.count("dropped", entry.request.items());
                        break Some(format!("some items are stored and not forwarded: {error}"));
                    }
                }
            };
            self.status.report("outbox", problem);
        }
        Ok(())
    }

    /// Counts the unsent items that the sieve takes out and, unless `dry_run`, deletes them.
    pub async fn erase(&self, sieve: Sieve, dry_run: bool) -> anyhow::Result<u64> {
        let (done, result) = oneshot::channel();
        let _ = self.erasures.send(Erasure { sieve, dry_run, done }).await;
        result.await.context("forwarding has stopped")?.context("cannot erase from the outbox")
    }

    fn count(&self, outcome: &'static str, items: usize) {
        self.items.get_or_create(&[("outcome", outcome)]).inc_by(items as u64);
    }
}
