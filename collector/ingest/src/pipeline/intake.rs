//! Sorts the items of journal entries by the trace that they belong to.

use std::collections::hash_map::Entry as Slot;
use std::sync::Arc;

use foldhash::HashMap;
use prost::Message;
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::dialect;
use spanwarden_core::mask::Masker;
use spanwarden_core::model::{Text, Time, TraceId};
use spanwarden_core::otlp::{LogRecord, Origin, Span};
use spanwarden_runtime::status::Status;
use spanwarden_store::rows::{Delivery, LogRow, MetricRow, SpanRow};
use spanwarden_store::{Batch, Rows};
use spanwarden_wire::{Request, Signal};

use crate::journal::{Entry, ITEM_WEIGHT, Position};
use crate::tuning::Tuning;

/// Where a request is in the journal, and when it arrived.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Since {
    pub position: Position,
    pub arrived: Time,
}

/// What has just arrived for one trace.
pub struct Arrivals {
    /// Each with whether it is agent telemetry.
    pub spans: Vec<(Span, bool, Arc<Delivery>)>,
    pub logs: Vec<(LogRecord, Arc<Delivery>)>,
    pub from_agent: bool,
    /// It comes first in its scope, so it may go on from a request that this one has overtaken.
    pub may_lag: bool,
    /// Of the first.
    pub since: Since,
}

#[derive(Default)]
pub struct Intake {
    pub by_trace: HashMap<TraceId, Arrivals>,
}

/// One request, on its way to an [`Intake`].
struct Sorting<'a> {
    since: Since,
    masker: &'a Masker,
    intake: Intake,
    /// Metrics, and the logs of no agent.
    rows: Rows,
}

impl Intake {
    /// What belongs to no trace goes straight into the batch.
    pub fn of(entry: Entry, at: Position, batch: &Batch, tuning: &Tuning, status: &Status) -> Self {
        let mut sorting = Sorting {
            since: Since { position: at, arrived: entry.arrived },
            masker: &tuning.masker,
            intake: Self::default(),
            rows: Rows::default(),
        };
        sorting.add(entry, status);
        sorting.rows.copy_out(&tuning.forwarded, &Content::new(1));
        batch.add(None, sorting.rows);
        sorting.intake
    }

    pub fn append(&mut self, later: Self) {
        for (id, items) in later.by_trace {
            match self.by_trace.entry(id) {
                Slot::Occupied(known) => known.into_mut().append(items),
                Slot::Vacant(slot) => _ = slot.insert(items),
            }
        }
    }
}

impl Sorting<'_> {
    fn add(&mut self, entry: Entry, status: &Status) {
        let masker = self.masker;
        let deliver = |origin: Origin, signal: Signal, items: usize| {
            let from = Delivery::new(origin, entry.arrived, entry.imported, masker);
            status.arrived(&from.service, signal, items);
            Arc::new(from)
        };
        // The three signals nest alike, under different field names.
        macro_rules! scopes {
            ($resources:expr, $scopes:ident, $items:ident, $signal:expr) => {
                $resources.into_iter().flat_map(|group| {
                    group.$scopes.into_iter().map(move |scoped| {
                        let origin = Origin {
                            resource: group.resource.clone(),
                            resource_schema_url: group.schema_url.clone(),
                            scope: scoped.scope,
                            scope_schema_url: scoped.schema_url,
                        };
                        (deliver(origin, $signal, scoped.$items.len()), scoped.$items)
                    })
                })
            };
        }
        match entry.request {
            Request::Traces(data) => {
                for (from, spans) in
                    scopes!(data.resource_spans, scope_spans, spans, Signal::Traces)
                {
                    for (index, span) in spans.into_iter().enumerate() {
                        self.add_span(span, &from, index == 0);
                    }
                }
            }
            Request::Logs(data) => {
                for (from, logs) in
                    scopes!(data.resource_logs, scope_logs, log_records, Signal::Logs)
                {
                    logs.into_iter().for_each(|log| self.add_log(log, &from));
                }
            }
            Request::Metrics(data) => {
                for (from, metrics) in
                    scopes!(data.resource_metrics, scope_metrics, metrics, Signal::Metrics)
                {
                    let rows = metrics.into_iter().flat_map(|it| MetricRow::of(it, &from, masker));
                    self.rows.metrics.extend(rows);
                }
            }
        }
    }

    fn arrivals(&mut self, id: TraceId) -> &mut Arrivals {
        self.intake.by_trace.entry(id).or_insert_with(|| Arrivals::new(self.since))
    }

    fn add_span(&mut self, span: Span, from: &Arc<Delivery>, is_first: bool) {
        let Some(id) = TraceId::from_wire(&span.trace_id) else { return };
        let from_agent = dialect::is_agent_span(&span);
        let arrivals = self.arrivals(id);
        arrivals.from_agent |= from_agent;
        arrivals.may_lag |= is_first;
        arrivals.spans.push((span, from_agent, from.clone()));
    }

    fn add_log(&mut self, mut log: LogRecord, from: &Arc<Delivery>) {
        if let Some(home) = dialect::log_home(&log, &from.origin) {
            let arrivals = self.arrivals(home);
            arrivals.from_agent = true;
            arrivals.logs.push((log, from.clone()));
            return;
        }
        let (mut content, masker) = (Content::new(1), self.masker);
        let hash =
            LogRow::store(&mut log, from, &mut content, Storing { masker, move_texts: false });
        let row = LogRow::new(log, hash, Text::default(), from, &content);
        self.rows.logs.push(row);
    }
}

impl Arrivals {
    pub fn new(since: Since) -> Self {
        Self { spans: Vec::new(), logs: Vec::new(), from_agent: false, may_lag: false, since }
    }

    pub fn append(&mut self, mut later: Self) {
        self.spans.append(&mut later.spans);
        self.logs.append(&mut later.logs);
        self.from_agent |= later.from_agent;
        self.may_lag |= later.may_lag;
    }

    /// As [`Entry::weight`].
    pub fn weight(&self) -> usize {
        let spans = self.spans.iter().map(|(span, ..)| span.encoded_len());
        let logs = self.logs.iter().map(|(log, _)| log.encoded_len());
        spans.chain(logs).map(|bytes| bytes + ITEM_WEIGHT).sum()
    }

    /// The rows of a trace that is no agent's. It needs no memory: its table collapses repeats.
    pub fn into_plain_rows(self, id: TraceId, tuning: &Tuning) -> Rows {
        let masker = &tuning.masker;
        let (mut rows, mut content, id) =
            (Rows::default(), Content::new(1), Text::from(id.to_string()));
        for (mut span, _, from) in self.spans {
            SpanRow::store(&mut span, &mut content, Storing { masker, move_texts: false });
            let row = SpanRow::new(span, id.clone(), None, &from, &content);
            rows.spans.push(row);
        }
        rows.copy_out(&tuning.forwarded, &content);
        rows
    }
}
