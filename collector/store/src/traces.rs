//! Reads whole traces back, to reopen, show, rescan or export them.

use std::collections::BTreeMap;

use spanwarden_core::content::Piece;
use spanwarden_core::model::{SpanId, TraceId};

use super::rows::{ContentRow, LogRow, RunRow, SpanRow};
use super::{Chunk, Store};

/// ClickHouse takes a parameter of up to 128 KiB.
pub const IDS_PER_QUERY: usize = 3000;

/// Where the ids of traces and conversations are: a table, the start of its key, and the column.
const ID_COLUMNS: [(&str, &str, &str); 5] = [
    ("span_rows", "service, trace_id", "trace_id"),
    ("log_rows", "service, home", "home"),
    ("content_rows", "service, trace_id", "trace_id"),
    ("run_rows", "trace_id", "trace_id"),
    ("turn_rows", "conversation", "conversation"),
];

/// A trace's rows. A row may be there twice.
#[derive(Default)]
pub struct StoredTrace {
    pub content: Vec<Piece>,
    pub spans: Vec<SpanRow>,
    pub logs: Vec<LogRow>,
    /// Its latest revision.
    pub run: Option<RunRow>,
    /// It has more rows than were read.
    pub truncated: bool,
    /// The findings that someone has marked false.
    pub dismissed: Vec<SpanId>,
}

/// What a collector knew of a trace when it last stored its run.
#[derive(Clone, Copy)]
pub struct Tally {
    pub id: TraceId,
    pub items: u32,
    pub revision: u64,
}

type Traces = BTreeMap<TraceId, StoredTrace>;

fn trace<'a>(traces: &'a mut Traces, id: &str) -> anyhow::Result<&'a mut StoredTrace> {
    Ok(traces.entry(id.parse().map_err(anyhow::Error::msg)?).or_default())
}

pub(crate) fn columns<T: clickhouse::Row>() -> String {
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

    /// At least about as many as [`Self::each_id`] finds distinct ones.
    pub async fn count_ids(&self) -> anyhow::Result<usize> {
        let columns = ID_COLUMNS.map(|(table, _, id)| format!("SELECT {id} AS id FROM {table}"));
        let sql = format!("SELECT uniq(id) FROM ({})", columns.join(" UNION ALL "));
        Ok(self.query(&sql).with_setting("max_threads", "1").fetch_one::<u64>().await? as usize)
    }

    /// Every stored trace and conversation, some more than once.
    pub async fn each_id(&self, mut take: impl FnMut(TraceId)) -> anyhow::Result<()> {
        for (table, key, id) in ID_COLUMNS {
            // Grouped in the order of the key, so that ClickHouse holds few at a time.
            let query = (self.query(&format!("SELECT {id} FROM {table} GROUP BY {key}")))
                .with_setting("optimize_aggregation_in_order", "1")
                .with_setting("max_threads", "1");
            let mut ids = query.fetch::<String>()?;
            while let Some(id) = ids.next().await? {
                id.parse().into_iter().for_each(&mut take);
            }
        }
        Ok(())
    }

    /// Those of the traces that have more items stored, or a later revision that knows of fewer.
    pub async fn overtaken(&self, tallies: &[Tally]) -> anyhow::Result<Vec<TraceId>> {
        let mut overtaken = Vec::new();
        for tallies in tallies.chunks(IDS_PER_QUERY) {
            let ids: Vec<TraceId> = tallies.iter().map(|tally| tally.id).collect();
            let query = self.query(include_str!("queries/tallies.sql")).param("ids", ids);
            let rows = query.fetch_all::<(String, u64, u64, u32)>().await?;
            let stored: BTreeMap<_, _> = rows.iter().map(|row| (row.0.as_str(), row)).collect();
            let is_overtaken = |ours: &&Tally| {
                stored.get(&*ours.id.to_string()).is_some_and(|(_, items, revision, judged)| {
                    *items > ours.items.into() || *revision >= ours.revision && *judged < ours.items
                })
            };
            overtaken.extend(tallies.iter().filter(is_overtaken).map(|tally| tally.id));
        }
        Ok(overtaken)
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
        let (mut traces, whole) = self.load_up_to(&ids[..count], max_bytes_of_one).await?;
        traces.values_mut().for_each(|trace| trace.truncated = !whole);
        Ok((traces, count))
    }

    async fn load_up_to(&self, ids: &[TraceId], max_bytes: u64) -> anyhow::Result<(Traces, bool)> {
        // Read in the reverse of the order of writing, so that what a row refers to is found.
        let runs = self.load_rows("run_rows FINAL", "trace_id", ids, max_bytes, RunRow::bytes);
        let runs = runs.await?;
        let (spans, logs, dismissed) = tokio::try_join!(
            self.load_rows("span_rows", "trace_id", ids, max_bytes, SpanRow::bytes),
            self.load_rows("log_rows", "home", ids, max_bytes, LogRow::bytes),
            self.query(include_str!("queries/dismissed_findings.sql"))
                .param("ids", ids)
                .fetch_all::<(String, String)>(),
        )?;
        let text_bytes = |row: &ContentRow| row.text.len();
        let content =
            self.load_rows("content_rows", "trace_id", ids, max_bytes, text_bytes).await?;
        let whole = runs.1 && content.1 && spans.1 && logs.1;
        let mut traces = Traces::new();
        for row in content.0 {
            trace(&mut traces, &row.trace_id)?.content.push(row.into());
        }
        for row in spans.0 {
            trace(&mut traces, &row.trace_id)?.spans.push(row);
        }
        for row in logs.0 {
            trace(&mut traces, &row.home)?.logs.push(row);
        }
        for row in runs.0 {
            trace(&mut traces, &row.trace_id)?.add_revision(row);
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

impl StoredTrace {
    fn add_revision(&mut self, row: RunRow) {
        if self.run.as_ref().is_none_or(|known| known.revision < row.revision) {
            self.run = Some(row);
        }
    }
}

impl Chunk {
    /// The traces and conversations that have rows here.
    pub fn ids(&self) -> impl Iterator<Item = TraceId> {
        self.traces.iter().copied()
    }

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
            trace(traces, &row.trace_id)?.content.push(row.into());
        }
        for row in self.spans.rows().filter(|row| wanted.contains(&*row.trace_id)) {
            trace(traces, &row.trace_id)?.spans.push(row);
        }
        for row in self.logs.rows().filter(|row| wanted.contains(&*row.home)) {
            trace(traces, &row.home)?.logs.push(row);
        }
        for row in self.runs.rows().filter(|row| wanted.contains(&row.trace_id)) {
            trace(traces, &row.trace_id)?.add_revision(row);
        }
        Ok(())
    }
}
