//! Reads whole traces back, to reopen, show, rescan or export them.

use std::collections::BTreeMap;

use foldhash::HashSet;
use spanwarden_core::content::Piece;
use spanwarden_core::model::{SpanId, TraceId};
use spanwarden_runtime::clock;

use super::rows::{ContentRow, LogRow, RunRow, SpanRow};
use super::{Chunk, Store, days};

/// ClickHouse takes a parameter of up to 128 KiB.
pub const IDS_PER_QUERY: usize = 3000;

const DAY: u32 = 86_400;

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
    /// Which of `agents` are runs or have recent items, and which of `others` are recent runs.
    pub async fn known_traces(
        &self,
        agents: &[TraceId],
        others: &[TraceId],
    ) -> anyhow::Result<Vec<TraceId>> {
        let mut known = Vec::new();
        if self.is_absent() {
            return Ok(known);
        }
        self.catch_up().await?;
        let agents = Vec::from_iter(agents.iter().filter(|id| self.seen.may_be_stored(id)));
        let others = Vec::from_iter(others.iter().filter(|id| self.seen.may_be_run(id)));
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

    /// Those of the traces that have more items stored, or a later revision that knows of fewer.
    pub async fn overtaken(&self, tallies: &[Tally]) -> anyhow::Result<Vec<TraceId>> {
        let mut overtaken = Vec::new();
        let tallies = self.written_by_others(tallies, |tally| tally.id).await?;
        for tallies in tallies.chunks(IDS_PER_QUERY) {
            let ids: Vec<TraceId> = tallies.iter().map(|tally| tally.id).collect();
            let sql = include_str!("queries/tallies.sql").replace("/* days */", days::OF_ITEMS);
            let query = self.query(&sql).param("ids", ids);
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
        self.load_fewer(ids, &HashSet::default(), max_bytes, max_bytes).await
    }

    /// As [`Self::load_some`], where the caller holds rows of `unwritten` that are still to be
    /// written. Those that have no others are not looked for.
    pub async fn load_beside(
        &self,
        ids: &[TraceId],
        unwritten: &[TraceId],
        max_bytes: u64,
    ) -> anyhow::Result<(Traces, usize)> {
        if !unwritten.is_empty() {
            self.catch_up().await?;
        }
        let absent = unwritten.iter().filter(|id| !self.seen.may_be_stored(id)).copied().collect();
        self.load_fewer(ids, &absent, max_bytes, max_bytes).await
    }

    /// As [`Self::load_some`], but a trace that alone is over `max_bytes` is read whole.
    pub async fn load_whole(
        &self,
        ids: &[TraceId],
        max_bytes: u64,
    ) -> anyhow::Result<(Traces, usize)> {
        self.load_fewer(ids, &HashSet::default(), max_bytes, u64::MAX).await
    }

    /// As [`Self::load_some`], for one run whose latest row was just read.
    pub async fn load_run(&self, row: RunRow, max_bytes: u64) -> anyhow::Result<Traces> {
        let id = row.trace_id.parse().map_err(anyhow::Error::msg)?;
        let (mut traces, whole) = self.load_behind(vec![row], &[id], max_bytes).await?;
        traces.values_mut().for_each(|trace| trace.truncated = !whole);
        Ok(traces)
    }

    /// Asks for fewer and fewer traces until they fit.
    async fn load_fewer(
        &self,
        ids: &[TraceId],
        absent: &HashSet<TraceId>,
        max_bytes: u64,
        max_bytes_of_one: u64,
    ) -> anyhow::Result<(Traces, usize)> {
        let mut count = ids.len().min(IDS_PER_QUERY);
        if self.is_absent() {
            return Ok((Traces::new(), count));
        }
        let first = |count: usize| {
            Vec::from_iter(ids[..count].iter().filter(|id| !absent.contains(id)).copied())
        };
        while count > 1 {
            if let (traces, true) = self.load_up_to(&first(count), max_bytes).await? {
                return Ok((traces, count));
            }
            count = count.div_ceil(4);
        }
        let (mut traces, whole) = self.load_up_to(&first(count), max_bytes_of_one).await?;
        traces.values_mut().for_each(|trace| trace.truncated = !whole);
        Ok((traces, count))
    }

    async fn load_up_to(&self, ids: &[TraceId], max_bytes: u64) -> anyhow::Result<(Traces, bool)> {
        if ids.is_empty() {
            return Ok((Traces::new(), true));
        }
        // Read in the reverse of the order of writing, so that what a row refers to is found.
        let latest = "run_rows FINAL WHERE trace_id IN {ids: Array(String)}";
        let (runs, runs_fit) = self.load_rows(latest, ids, 0, max_bytes, RunRow::bytes).await?;
        let (traces, rest_fits) = self.load_behind(runs, ids, max_bytes).await?;
        Ok((traces, runs_fit && rest_fits))
    }

    /// Items are looked for in the days that their runs point to, and in all if some are not there.
    async fn load_behind(
        &self,
        runs: Vec<RunRow>,
        ids: &[TraceId],
        max_bytes: u64,
    ) -> anyhow::Result<(Traces, bool)> {
        let mut traces = Traces::new();
        for row in runs {
            trace(&mut traces, &row.trace_id)?.add_revision(row);
        }
        let now = (clock::now().0 / 1_000_000_000) as u32;
        let began = |id| traces.get(id).and_then(|it| it.run.as_ref()).map(RunRow::began);
        let earliest = ids.iter().map(|id| began(id).unwrap_or(now - DAY)).min();
        let mut since = earliest.unwrap_or_default().saturating_sub(DAY);

        let mut items_fit = self.load_items(&mut traces, ids, since, max_bytes).await?;
        let is_whole = |id| traces.get(id).is_some_and(|it| it.has_all_items(since));
        if items_fit && since > 0 && !ids.iter().all(is_whole) {
            since = 0;
            items_fit = self.load_items(&mut traces, ids, since, max_bytes).await?;
        }

        let texts =
            "content_rows WHERE arrived >= {since: UInt32} AND trace_id IN {ids: Array(String)}";
        let text_bytes = |row: &ContentRow| row.text.len();
        let dismissed =
            self.query(include_str!("queries/dismissed_findings.sql")).param("ids", ids);
        let ((content, texts_fit), dismissed) = tokio::try_join!(
            self.load_rows(texts, ids, since, max_bytes, text_bytes),
            dismissed.fetch_all::<(String, String)>(),
        )?;
        for row in content {
            trace(&mut traces, &row.trace_id)?.content.push(row.into());
        }
        for (trace_id, id) in dismissed {
            trace(&mut traces, &trace_id)?.dismissed.extend(id.parse::<SpanId>());
        }
        Ok((traces, items_fit && texts_fit))
    }

    /// Replaces the traces' spans and log records, and returns whether all fit.
    async fn load_items(
        &self,
        traces: &mut Traces,
        ids: &[TraceId],
        since: u32,
        max_bytes: u64,
    ) -> anyhow::Result<bool> {
        for trace in traces.values_mut() {
            (trace.spans, trace.logs) = Default::default();
        }
        let spans =
            "span_rows WHERE arrived >= {since: UInt32} AND trace_id IN {ids: Array(String)}";
        let logs = "log_rows WHERE arrived >= {since: UInt32} AND home IN {ids: Array(String)}";
        let ((spans, spans_fit), (logs, logs_fit)) = tokio::try_join!(
            self.load_rows(spans, ids, since, max_bytes, SpanRow::bytes),
            self.load_rows(logs, ids, since, max_bytes, LogRow::bytes),
        )?;
        for row in spans {
            trace(traces, &row.trace_id)?.spans.push(row);
        }
        for row in logs {
            trace(traces, &row.home)?.logs.push(row);
        }
        Ok(spans_fit && logs_fit)
    }

    /// `from` is what follows `FROM`, with the parameters `ids` and `since`.
    async fn load_rows<T: clickhouse::RowOwned + clickhouse::RowRead>(
        &self,
        from: &str,
        ids: &[TraceId],
        since: u32,
        max_bytes: u64,
        size: impl Fn(&T) -> usize,
    ) -> clickhouse::error::Result<(Vec<T>, bool)> {
        let query = self.query(&format!("SELECT {} FROM {from}", columns::<T>()));
        let mut cursor = query.param("ids", ids).param("since", since).fetch::<T>()?;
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
    /// Whether its items, read from the second `since` on, are all that are stored.
    fn has_all_items(&self, since: u32) -> bool {
        let spans = self.spans.iter().map(|row| (row.arrived, row.span_id));
        let items = spans.chain(self.logs.iter().map(|row| (row.arrived, row.hash)));
        let Some(run) = &self.run else {
            // Nothing counts them, so a day without any must come before the first.
            return items.map(|(arrived, _)| arrived).min() >= Some(since + DAY);
        };
        let judged = items.filter(|(arrived, _)| *arrived <= run.arrived).map(|(_, id)| id);
        run.items > 0 && HashSet::from_iter(judged).len() >= run.items as usize
    }

    fn add_revision(&mut self, row: RunRow) {
        if self.run.as_ref().is_none_or(|known| known.revision < row.revision) {
            self.run = Some(row);
        }
    }
}

impl Chunk {
    /// As [`Store::known_traces`], for rows that ClickHouse may not hold yet.
    pub fn known_traces(&self, agents: &[TraceId], others: &[TraceId]) -> Vec<TraceId> {
        let agents = agents.iter().filter(|id| self.traces.contains(id));
        agents.chain(others.iter().filter(|id| self.judged.contains(id))).copied().collect()
    }

    /// Adds the traces' rows, which ClickHouse may not hold yet.
    pub fn copy_into(&self, ids: &[TraceId], traces: &mut Traces) -> anyhow::Result<()> {
        let wanted: HashSet<String> =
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
