//! The spans and log records behind single steps, as they were received.

use spanwarden_core::content::Content;
use spanwarden_core::model::{Step, TraceId};
use spanwarden_core::otlp::{LogRecord, Origin, Span, log_time};

use super::days::OF_ITEMS;
use super::rows::{LogRow, SpanRow};
use super::traces::columns;
use super::{Store, StoredTrace};

const MAX_LOGS: usize = 1000;

#[derive(Default)]
pub struct Items {
    /// A step that was read from logs has none.
    pub span: Option<Span>,
    /// Oldest first.
    pub logs: Vec<LogRecord>,
    pub origin: Origin,
}

impl Store {
    /// One entry for each of `steps`, from the run's trace and those that are joined into it.
    pub async fn items(&self, id: TraceId, steps: &[&Step]) -> anyhow::Result<Vec<Items>> {
        let sql = format!(
            "SELECT {} FROM log_rows WHERE {OF_ITEMS} AND home = '' AND trace_id IN {{ids: Array(String)}} \
             AND has({{spans: Array(UInt64)}}, span_id) ORDER BY time LIMIT {MAX_LOGS}",
            columns::<LogRow>()
        );
        let spans: Vec<u64> = steps.iter().map(|step| step.span_id.0).collect();
        let logs =
            self.query(&sql).param("ids", vec![id]).param("spans", spans).fetch_all().await?;
        let mut traces = vec![StoredTrace { logs, ..StoredTrace::default() }];
        let joined = self.shares_of(&[id]).await?.into_iter().map(|(guest, _)| guest);
        for id in joined.filter(|guest| *guest != id).chain([id]) {
            traces.extend(self.load_whole(&[id], u64::MAX).await?.0.into_values());
        }
        let keys: Vec<[u64; 2]> = steps.iter().map(|step| [step.span_id.0, step.id.0]).collect();
        let choose = move || {
            let mut all: Vec<Items> = keys.iter().map(|_| Items::default()).collect();
            traces.into_iter().try_for_each(|trace| deal(trace, &keys, &mut all))?;
            for items in &mut all {
                items.logs.sort_by_key(log_time);
                items.logs.truncate(MAX_LOGS);
            }
            Ok(all)
        };
        tokio::task::spawn_blocking(choose).await?
    }
}

/// `keys` are the span's id and the step's own, which for a log record is its hash.
fn deal(trace: StoredTrace, keys: &[[u64; 2]], all: &mut [Items]) -> anyhow::Result<()> {
    let mut content = Content::new(1);
    content.load(trace.content);
    let mut seen = foldhash::HashSet::default();
    for row in trace.logs {
        let owner = keys.iter().position(|it| it[0] == row.span_id || it.contains(&row.hash));
        if let Some(at) = owner.filter(|_| seen.insert(row.hash)) {
            all[at].origin = row.origin.received_origin()?;
            let mut log = row.into_log()?;
            LogRow::restore(&mut log, &content);
            all[at].logs.push(log);
        }
    }
    for row in trace.spans {
        if let Some(at) = keys.iter().position(|it| it[0] == row.span_id) {
            all[at].origin = row.origin.received_origin()?;
            let mut span = row.into_span()?;
            SpanRow::restore(&mut span, &content);
            all[at].span = Some(span);
        }
    }
    Ok(())
}
