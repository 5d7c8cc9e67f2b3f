//! The rows that go to ClickHouse together.

use clickhouse::{RowOwned, RowWrite};

use super::Store;
use super::rows::{ContentRow, LogRow, MediaRow, MetricRow, RunRow, SpanRow};
use crate::forward::Outgoing;

/// Enough to single out a few bad rows, without an insert a row when all are bad.
const MAX_SPLITS: usize = 48;

#[derive(Default)]
pub struct Batch {
    pub content: Vec<ContentRow>,
    pub media: Vec<MediaRow>,
    pub spans: Vec<SpanRow>,
    pub logs: Vec<LogRow>,
    pub metrics: Vec<MetricRow>,
    pub runs: Vec<RunRow>,
    /// Copies of the items, where they are forwarded too.
    pub outgoing: Vec<Outgoing>,
    /// Roughly the memory held.
    pub bytes: usize,
}

impl Batch {
    pub fn append(&mut self, mut other: Self) {
        self.content.append(&mut other.content);
        self.media.append(&mut other.media);
        self.spans.append(&mut other.spans);
        self.logs.append(&mut other.logs);
        self.metrics.append(&mut other.metrics);
        self.runs.append(&mut other.runs);
        self.outgoing.append(&mut other.outgoing);
        self.bytes += other.bytes;
    }

    pub fn add_runs(&mut self, mut rows: Vec<RunRow>) {
        self.bytes += rows.iter().map(RunRow::bytes).sum::<usize>();
        self.runs.append(&mut rows);
    }
}

impl Store {
    /// Returns once every row is on ClickHouse's disk, however long it is away. The errors are
    /// those of the tables that refused their rows for good.
    ///
    /// A row goes in only after the rows that it refers to, so a crash leaves no dangling reference.
    pub async fn write(&self, batch: &Batch) -> Vec<anyhow::Error> {
        if self.is_absent() {
            return Vec::new();
        }
        let (content, media) = tokio::join!(
            self.write_table("content_rows", &batch.content),
            self.write_table("media_rows", &batch.media)
        );
        let (spans, logs, metrics) = tokio::join!(
            self.write_table("span_rows", &batch.spans),
            self.write_table("log_rows", &batch.logs),
            self.write_table("metric_rows", &batch.metrics),
        );
        let runs = self.write_table("run_rows", &batch.runs).await;
        [content, media, spans, logs, metrics, runs].into_iter().filter_map(Result::err).collect()
    }

    /// Rows that are refused for good are halved until the good ones among them are in.
    async fn write_table<T: RowOwned + RowWrite>(
        &self,
        table: &'static str,
        rows: &[T],
    ) -> anyhow::Result<()> {
        let mut parts = vec![rows];
        let mut splits = 0;
        let mut outcome = Ok(());
        while let Some(part) = parts.pop().filter(|part| !part.is_empty()) {
            let token = format!("{:032x}", fastrand::u128(..));
            match self.persist(|| async { Ok(self.insert(table, part, &token).await?) }).await {
                Ok(()) => {
                    self.status.stored.get_or_create(&[("table", table)]).inc_by(part.len() as u64);
                }
                Err(_) if part.len() > 1 && splits < MAX_SPLITS => {
                    splits += 1;
                    parts.extend(<[_; 2]>::from(part.split_at(part.len() / 2)));
                }
                Err(error) => outcome = Err(error.context(table)),
            }
        }
        outcome
    }
}
