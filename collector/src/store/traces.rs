//! Reads whole traces back, to reopen, show, rescan or export them.

use std::collections::BTreeMap;

use spanwarden_core::model::{SpanId, TraceId};

use super::rows::{ContentRow, LogRow, SpanRow};
use super::{Sheet, Store};

/// ClickHouse takes a parameter of up to 128 KiB.
pub const IDS_PER_QUERY: usize = 3000;

/// A trace's rows. A row may be there twice.
#[derive(Default)]
pub struct StoredTrace {
    pub content: Vec<ContentRow>,
    pub spans: Vec<SpanRow>,
    pub logs: Vec<LogRow>,
    /// The ids and severities of the findings that are already known.
    pub findings: Vec<(u64, String)>,
    /// The findings that someone has marked false.
    pub dismissed: Vec<SpanId>,
}

type Traces = BTreeMap<TraceId, StoredTrace>;

fn trace<'a>(traces: &'a mut Traces, id: &str) -> anyhow::Result<&'a mut StoredTrace> {
    Ok(traces.entry(id.parse().map_err(anyhow::Error::msg)?).or_default())
}

fn columns<T: clickhouse::Row>() -> String {
    T::COLUMN_NAMES.join(", ")
}

impl Store {
    /// Which of `agents` have any row, and which of `others` are runs.
    pub async fn known_traces(
        &self,
        agents: &[TraceId],
        others: &[TraceId],
    ) -> anyhow::Result<Vec<TraceId>> {
        let mut known = Vec::new();
        if self.is_absent() {
            return Ok(known);
        }
        for (ids, sql) in [
            (agents, include_str!("queries/known_traces.sql")),
            (others, include_str!("queries/known_runs.sql")),
        ] {
            for ids in ids.chunks(IDS_PER_QUERY) {
                let found: Vec<String> = self.query(sql).param("ids", ids).fetch_all().await?;
                known.extend(found.iter().filter_map(|id| id.parse::<TraceId>().ok()));
            }
        }
        Ok(known)
    }

    /// Those of the traces that have more spans stored than the number given with each.
    pub async fn grown_traces(&self, counted: &[(TraceId, usize)]) -> anyhow::Result<Vec<TraceId>> {
        let mut grown = Vec::new();
        for counted in counted.chunks(IDS_PER_QUERY) {
            let ids: Vec<TraceId> = counted.iter().map(|(id, _)| *id).collect();
            let sql = "SELECT trace_id, uniqExact(span_id) FROM span_rows WHERE trace_id IN {ids: Array(String)} GROUP BY trace_id";
            let stored = BTreeMap::from_iter(
                self.query(sql).param("ids", ids).fetch_all::<(String, u64)>().await?,
            );
            let has_grown = |(id, count): &&(TraceId, usize)| {
                stored.get(&id.to_string()).is_some_and(|stored| *stored > *count as u64)
            };
            grown.extend(counted.iter().filter(has_grown).map(|(id, _)| *id));
        }
        Ok(grown)
    }

    /// Reads as many of the traces as fit in about `max_bytes`, and at least the first, of which no
    /// more than that is read from each table. Returns them and how many of `ids` are done.
    pub async fn load_some(
        &self,
        ids: &[TraceId],
        max_bytes: u64,
    ) -> anyhow::Result<(Traces, usize)> {
        self.load_fewer(ids, max_bytes, max_bytes).await
    }

    /// As [`Self::load_some`], but a trace that alone is over `max_bytes` is read whole.
    pub async fn load_whole(
        &self,
        ids: &[TraceId],
        max_bytes: u64,
    ) -> anyhow::Result<(Traces, usize)> {
        self.load_fewer(ids, max_bytes, u64::MAX).await
    }

    /// Asks for fewer and fewer traces until they fit.
    async fn load_fewer(
        &self,
        ids: &[TraceId],
        max_bytes: u64,
        max_bytes_of_one: u64,
    ) -> anyhow::Result<(Traces, usize)> {
        let mut count = ids.len().min(IDS_PER_QUERY);
        if self.is_absent() {
            return Ok((Traces::new(), count));
        }
        while count > 1 {
            if let (traces, true) = self.load_up_to(&ids[..count], max_bytes).await? {
                return Ok((traces, count));
            }
            count = count.div_ceil(4);
        }
        Ok((self.load_up_to(&ids[..count], max_bytes_of_one).await?.0, count))
    }

    async fn load_up_to(&self, ids: &[TraceId], max_bytes: u64) -> anyhow::Result<(Traces, bool)> {
        let (content, spans, logs, findings, dismissed) =
            tokio::try_join!(
                self.load_rows("content_rows", "trace_id", ids, max_bytes, |row: &ContentRow| row
                    .text
                    .len()),
                self.load_rows("span_rows", "trace_id", ids, max_bytes, SpanRow::bytes),
                self.load_rows("log_rows", "home", ids, max_bytes, LogRow::bytes),
                self.query(include_str!("queries/known_findings.sql"))
                    .param("ids", ids)
                    .fetch_all::<(String, u64, String)>(),
                self.query(include_str!("queries/dismissed_findings.sql"))
                    .param("ids", ids)
                    .fetch_all::<(String, String)>(),
            )?;
        let whole = content.1 && spans.1 && logs.1;
        let mut traces = Traces::new();
        for row in content.0 {
            trace(&mut traces, &row.trace_id)?.content.push(row);
        }
        for row in spans.0 {
            trace(&mut traces, &row.trace_id)?.spans.push(row);
        }
        for row in logs.0 {
            trace(&mut traces, &row.home)?.logs.push(row);
        }
        for (trace_id, id, severity) in findings {
            trace(&mut traces, &trace_id)?.findings.push((id, severity));
        }
        for (trace_id, id) in dismissed {
            trace(&mut traces, &trace_id)?.dismissed.extend(id.parse::<SpanId>());
        }
        Ok((traces, whole))
    }

    async fn load_rows<T: clickhouse::RowOwned + clickhouse::RowRead>(
        &self,
        table: &str,
        key: &str,
        ids: &[TraceId],
        max_bytes: u64,
        size: impl Fn(&T) -> usize,
    ) -> clickhouse::error::Result<(Vec<T>, bool)> {
        let sql =
            format!("SELECT {} FROM {table} WHERE {key} IN {{ids: Array(String)}}", columns::<T>());
        let mut cursor = self.query(&sql).param("ids", ids).fetch::<T>()?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while let Some(row) = cursor.next().await? {
            bytes += size(&row) as u64;
            rows.push(row);
            if bytes > max_bytes {
                return Ok((rows, false));
            }
        }
        Ok((rows, true))
    }
}

impl Sheet {
    /// As [`Store::known_traces`], for rows that ClickHouse may not hold yet.
    pub fn known_traces(&self, agents: &[TraceId], others: &[TraceId]) -> Vec<TraceId> {
        let agents = agents.iter().filter(|id| self.traces.contains(id));
        agents.chain(others.iter().filter(|id| self.judged.contains(id))).copied().collect()
    }

    /// Adds the traces' rows, which ClickHouse may not hold yet.
    pub fn copy_into(&self, ids: &[TraceId], traces: &mut Traces) -> anyhow::Result<()> {
        let wanted: foldhash::HashSet<String> =
            ids.iter().filter(|id| self.traces.contains(id)).map(TraceId::to_string).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        for row in self.content.rows().filter(|row| wanted.contains(&*row.trace_id)) {
            trace(traces, &row.trace_id)?.content.push(row);
        }
        for row in self.spans.rows().filter(|row| wanted.contains(&*row.trace_id)) {
            trace(traces, &row.trace_id)?.spans.push(row);
        }
        for row in self.logs.rows().filter(|row| wanted.contains(&*row.home)) {
            trace(traces, &row.home)?.logs.push(row);
        }
        for row in self.runs.rows().filter(|row| wanted.contains(&row.trace_id)) {
            trace(traces, &row.trace_id)?.findings.extend(row.known_findings());
        }
        Ok(())
    }
}
