//! Gives back what was received, secrets and media aside.

use std::collections::{BTreeSet, HashSet};

use bytes::Bytes;
use clickhouse::Row;
use foldhash::HashMap;
use prost::Message;
use serde::Deserialize;
use spanwarden_core::content::Content;
use spanwarden_core::model::TraceId;
use spanwarden_wire::{Envelope, Signal};
use tokio::sync::mpsc::Sender;

use super::rows::{Blob, LogRow, SpanRow};
use super::{Store, StoredTrace};

/// The size of each request, well under the 4 MiB that gRPC servers take by default.
const REQUEST_BYTES: usize = 2 << 20;
const LOAD_BYTES: u64 = 32 << 20;
const IDS_PER_PAGE: usize = 50_000;

#[derive(Row, Deserialize)]
struct StoredMetric {
    origin: Blob,
    #[serde(with = "serde_bytes")]
    metric: Vec<u8>,
}

/// Gathers the items of one signal into requests.
pub struct Export {
    store: Store,
    signal: Signal,
    out: Sender<(Signal, Envelope)>,
    items: HashMap<Blob, Vec<Bytes>>,
    bytes: usize,
}

impl Export {
    pub fn new(store: Store, signal: Signal, out: Sender<(Signal, Envelope)>) -> Self {
        Self { store, signal, out, items: HashMap::default(), bytes: 0 }
    }

    pub async fn everything(mut self) -> anyhow::Result<()> {
        match self.signal {
            Signal::Traces => self.all_traces("span_rows", "trace_id").await?,
            Signal::Logs => {
                self.all_traces("log_rows", "home").await?;
                self.plain_logs(None).await?;
            }
            Signal::Metrics => self.metrics().await?,
        }
        self.send().await
    }

    /// Up to a page of traces, and those that are joined into their runs. Metrics belong to none.
    pub async fn traces(mut self, ids: &[TraceId]) -> anyhow::Result<()> {
        let joined = self.store.shares_of(ids).await?.into_iter().map(|(guest, _)| guest);
        let ids = &Vec::from_iter(BTreeSet::from_iter(ids.iter().copied().chain(joined)));
        if self.signal != Signal::Metrics {
            self.add_traces(ids).await?;
        }
        if self.signal == Signal::Logs {
            self.plain_logs(Some(ids)).await?;
        }
        self.send().await
    }

    async fn all_traces(&mut self, table: &str, key: &str) -> anyhow::Result<()> {
        let sql = format!(
            "SELECT DISTINCT {key} FROM {table} WHERE {key} > {{after: String}} ORDER BY {key} LIMIT {IDS_PER_PAGE}"
        );
        let mut after = String::new();
        loop {
            let mut page: Vec<String> =
                self.store.query(&sql).param("after", &after).fetch_all().await?;
            self.add_traces(&page.iter().filter_map(|id| id.parse().ok()).collect::<Vec<_>>())
                .await?;
            let Some(last) = page.pop() else { return Ok(()) };
            after = last;
        }
    }

    async fn add_traces(&mut self, mut ids: &[TraceId]) -> anyhow::Result<()> {
        while !ids.is_empty() {
            let (traces, done) = self.store.load_whole(ids, LOAD_BYTES).await?;
            ids = &ids[done..];
            for trace in traces.into_values() {
                self.add_trace(trace).await?;
            }
        }
        Ok(())
    }

    async fn add_trace(&mut self, trace: StoredTrace) -> anyhow::Result<()> {
        let mut content = Content::new(1);
        content.load(trace.content);
        let mut seen = HashSet::new();
        if self.signal == Signal::Logs {
            for row in trace.logs.into_iter().filter(|row| seen.insert(row.hash)) {
                self.add_log(row, &content).await?;
                content.release();
            }
            return Ok(());
        }
        for row in trace.spans.into_iter().filter(|row| seen.insert(row.span_id)) {
            let origin = row.origin.clone();
            let mut span = row.into_span()?;
            SpanRow::restore(&mut span, &content);
            content.release();
            self.add(origin, span.encode_to_vec()).await?;
        }
        Ok(())
    }

    async fn add_log(&mut self, row: LogRow, content: &Content) -> anyhow::Result<()> {
        let origin = row.origin.clone();
        let mut log = row.into_log()?;
        LogRow::restore(&mut log, content);
        self.add(origin, log.encode_to_vec()).await
    }

    /// The records that are no agent's: all of them, or those of the given traces.
    async fn plain_logs(&mut self, ids: Option<&[TraceId]>) -> anyhow::Result<()> {
        let columns = LogRow::COLUMN_NAMES.join(", ");
        let only = if ids.is_some() { "AND trace_id IN {ids: Array(String)}" } else { "" };
        let query = self
            .store
            .query(&format!("SELECT {columns} FROM log_rows FINAL WHERE home = '' {only}"));
        let mut rows = query.param("ids", ids.unwrap_or_default()).fetch::<LogRow>()?;
        let content = Content::new(1);
        while let Some(row) = rows.next().await? {
            self.add_log(row, &content).await?;
        }
        Ok(())
    }

    async fn metrics(&mut self) -> anyhow::Result<()> {
        let mut rows = self
            .store
            .query("SELECT origin, metric FROM metric_rows FINAL")
            .fetch::<StoredMetric>()?;
        while let Some(row) = rows.next().await? {
            self.add(row.origin, row.metric).await?;
        }
        Ok(())
    }

    async fn add(&mut self, origin: Blob, item: Vec<u8>) -> anyhow::Result<()> {
        if self.bytes + item.len() > REQUEST_BYTES {
            self.send().await?;
        }
        self.bytes += item.len();
        self.items.entry(origin).or_default().push(item.into());
        Ok(())
    }

    async fn send(&mut self) -> anyhow::Result<()> {
        if self.items.is_empty() {
            return Ok(());
        }
        let mut request = Envelope::default();
        for (origin, items) in std::mem::take(&mut self.items) {
            request.add(origin.received_origin()?, items);
        }
        self.bytes = 0;
        Ok(self.out.send((self.signal, request)).await?)
    }
}
