//! One trace in memory.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};
use spanwarden_core::content::{Content, Storing};
use spanwarden_core::detect::Context;
use spanwarden_core::dialect::Facts;
use spanwarden_core::model::{Notice, Run, Source, SpanId, Step, Text, TraceId};
use spanwarden_core::otlp::Origin;

use super::Baselines;
use super::intake::Arrivals;
use crate::clock;
use crate::config::Tuning;
use crate::status::Status;
use crate::store::rows::{Blob, ContentRow, Delivery, LogRow, MediaRow, SpanRow};
use crate::store::{Rows, StoredTrace};

/// Tells this process's pieces of content from any other's.
static WRITER: LazyLock<u32> = LazyLock::new(|| fastrand::u32(1..));

pub struct Trace {
    pub id: TraceId,
    hex_id: Text,
    content: Content,
    facts: Facts,
    spans: HashSet<u64>,
    logs: HashSet<u64>,
    dismissed: Vec<SpanId>,
    /// Whether any item came from an agent directly, not from a file.
    pub live: bool,
    /// When its latest item arrived, in seconds.
    pub arrived: u32,
    /// Further items are stored and no longer judged.
    too_large: bool,
    /// Some of the content that its stored items refer to has expired.
    expired: bool,
}

/// Runs code that reads untrusted telemetry, so that a bug in it costs one verdict and no data.
pub fn guarded<T>(status: &Status, work: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).ok();
    if outcome.is_none() {
        status.detector_panics.inc();
    }
    outcome
}

impl Trace {
    /// A trace as ClickHouse holds it, which may be nothing yet.
    pub fn load(id: TraceId, stored: StoredTrace, tuning: &Tuning, status: &Status) -> Self {
        let mut trace = Self {
            id,
            hex_id: id.to_string().into(),
            content: Content::new(*WRITER),
            facts: Facts::default(),
            spans: HashSet::default(),
            logs: HashSet::default(),
            dismissed: stored.dismissed,
            live: false,
            arrived: 0,
            too_large: false,
            expired: false,
        };
        for row in stored.content {
            trace.content.load(row.id, row.text);
        }
        let mut origins: HashMap<Blob, Arc<Origin>> = HashMap::default();
        let mut origin_of = |blob: &Blob| {
            origins
                .entry(blob.clone())
                .or_insert_with(|| Arc::new(blob.origin().unwrap_or_default()))
                .clone()
        };
        for row in stored.spans {
            let origin = origin_of(&row.origin);
            trace.note_arrival(row.arrived, row.imported);
            if trace.spans.insert(row.span_id)
                && let Ok(span) = row.into_span()
            {
                let events = span.events.iter().flat_map(|event| &event.attributes);
                let mut values =
                    span.attributes.iter().chain(events).filter_map(|pair| pair.value.as_ref());
                trace.expired |= !values.all(|value| trace.content.holds(value));
                guarded(status, || trace.facts.add_span(&span, &origin, &trace.content));
            }
        }
        for row in stored.logs {
            let (origin, hash) = (origin_of(&row.origin), row.hash);
            trace.note_arrival(row.arrived, row.imported);
            if trace.logs.insert(hash)
                && let Ok(log) = row.into_log()
            {
                let mut values =
                    log.attributes.iter().filter_map(|pair| pair.value.as_ref()).chain(&log.body);
                trace.expired |= !values.all(|value| trace.content.holds(value));
                guarded(status, || trace.facts.add_log(&log, hash, &origin, &trace.content));
            }
        }
        trace.check_size(tuning);
        trace
    }

    /// The rows of the items that are new.
    pub fn add(&mut self, arrivals: Arrivals, tuning: &Tuning, status: &Status) -> Rows {
        let mut rows = Rows::default();
        let offered = arrivals.spans.len() + arrivals.logs.len();
        for (mut span, from_agent, from) in arrivals.spans {
            if !self.spans.insert(SpanId::from_wire(&span.span_id).unwrap_or_default().0) {
                continue;
            }
            SpanRow::store(
                &mut span,
                &mut self.content,
                Storing { masker: &tuning.masker, move_texts: from_agent },
            );
            let read = || self.facts.add_span(&span, &from.origin, &self.content);
            let step = if self.too_large { None } else { guarded(status, read).flatten() };
            let row = SpanRow::new(span, self.hex_id.clone(), step, &from, &self.content);
            rows.spans.push(row);
            self.note_arrival(from.arrived, from.imported);
            self.save_content(&from, &mut rows);
        }
        for (mut log, from) in arrivals.logs {
            let how = Storing { masker: &tuning.masker, move_texts: true };
            let hash = LogRow::store(&mut log, &from, &mut self.content, how);
            self.save_content(&from, &mut rows);
            if !self.logs.insert(hash) {
                continue;
            }
            if !self.too_large {
                guarded(status, || self.facts.add_log(&log, hash, &from.origin, &self.content));
            }
            let row = LogRow::new(log, hash, self.hex_id.clone(), &from, &self.content);
            rows.logs.push(row);
            self.note_arrival(from.arrived, from.imported);
        }
        status.duplicates.inc_by((offered - rows.spans.len() - rows.logs.len()) as u64);
        rows.copy_out(tuning.config.forwarded(), &self.content);
        self.check_size(tuning);
        rows
    }

    fn note_arrival(&mut self, arrived: u32, imported: bool) {
        self.arrived = self.arrived.max(arrived);
        self.live |= !imported;
    }

    fn save_content(&mut self, from: &Delivery, rows: &mut Rows) {
        let (pieces, media) = self.content.take_unsaved();
        let (arrived, trace_id) = (from.arrived, &self.hex_id);
        for (id, text) in pieces {
            rows.content.push(ContentRow {
                arrived,
                service: from.service.clone(),
                trace_id: trace_id.clone(),
                id,
                text,
            });
        }
        for item in media {
            rows.media.push(MediaRow {
                arrived,
                trace_id: trace_id.clone(),
                hash: hex::encode(item.hash),
                data: item.data.into(),
            });
        }
    }

    fn check_size(&mut self, tuning: &Tuning) {
        self.too_large |= self.bytes() as u64 > tuning.config.limits.run_memory();
        if self.too_large {
            self.content.forget_texts();
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.content.bytes()
            + self.facts.bytes()
            + 16 * (self.spans.len() + self.logs.len())
    }

    /// Whether all that was received is there to judge.
    pub fn is_whole(&self) -> bool {
        !self.expired && !self.too_large
    }

    pub fn span_count(&self) -> usize {
        self.spans.len()
    }

    pub fn has_root(&self) -> bool {
        self.facts.has_root()
    }

    /// The run without verdicts; `None` if the trace is not a run.
    pub fn assemble(&self, tuning: &Tuning, closed: bool) -> Option<Run> {
        let mut run = self.facts.assemble(self.id, &tuning.prices, closed)?;
        if !self.live && run.summary.source == Source::Live {
            run.summary.source = Source::Import;
        } else if self.live && self.arrived >= tuning.demo_until {
            run.summary.source = Source::Live;
        }
        if self.expired {
            let message = "Some of this run's content is past its retention.";
            run.notices.push(Notice { code: "content_expired".into(), message: message.into() });
        }
        if self.too_large {
            let message = "This run outgrew half of limits.open_runs_memory. All of it is stored, and only a part is judged.";
            run.notices.push(Notice { code: "too_large".into(), message: message.into() });
        }
        Some(run)
    }

    pub fn judge(
        &self,
        tuning: &Tuning,
        baselines: &Baselines,
        closed: bool,
        status: &Status,
    ) -> Option<Run> {
        let mut run = guarded(status, || self.assemble(tuning, closed))??;
        let baseline = baselines.of(&run.summary.agent);
        let context = Context {
            now: clock::now(),
            baseline: baseline.as_deref(),
            dismissed: &self.dismissed,
            earlier: None,
        };
        let judge = || {
            // The tests' way to a detector's panic, which no release build has.
            debug_assert!(
                std::env::var("SPANWARDEN_PANIC_ON_AGENT").ok().as_ref()
                    != Some(&run.summary.agent)
            );
            tuning.judge.judge(&mut run, context);
        };
        if guarded(status, judge).is_none() {
            tracing::error!("a detector failed on run {}; it is stored without verdicts", self.id);
            run = self.assemble(tuning, closed)?;
            let message = "A detector failed on this run, so it is not assessed.";
            run.notices.push(Notice { code: "not_judged".into(), message: message.into() });
        }
        Some(run)
    }
}

/// Gives a stored run the texts of the same run, read again from its spans. The verdicts and costs
/// stay as they were stored, whatever today's rules and prices say.
pub fn add_texts(stored: &mut Run, read: Run) {
    let mut by_id: HashMap<SpanId, Step> =
        read.steps.into_iter().map(|step| (step.id, step)).collect();
    for step in &mut stored.steps {
        if let Some(whole) = by_id.remove(&step.id) {
            let kept = std::mem::take(step);
            *step = Step {
                reasoning: whole.reasoning.or(kept.reasoning),
                cost_usd: kept.cost_usd,
                tool_kind: kept.tool_kind,
                risk: kept.risk,
                quality: kept.quality,
                ..whole
            };
        }
    }
    stored.summary.start_time = read.summary.start_time;
    stored.summary.end_time = read.summary.end_time;
    stored.root_span_id = read.root_span_id;
    stored.task = read.task;
    stored.system_prompt = read.system_prompt;
    stored.answer = read.answer;
    stored.tools = read.tools;
    stored.error_message = read.error_message.or(stored.error_message.take());
}
