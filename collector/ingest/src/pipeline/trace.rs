//! One trace in memory.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};
use spanwarden_core::content::{Content, Piece, Storing};
use spanwarden_core::detect::Context;
use spanwarden_core::detect::conversation::Conversation;
use spanwarden_core::dialect::Facts;
use spanwarden_core::model::{
    Evaluation, Notice, Outcome, Run, Source, SpanId, Step, Text, Time, TraceId,
};
use spanwarden_core::otlp::{Origin, log_time};
use spanwarden_runtime::clock;
use spanwarden_runtime::status::Status;
use spanwarden_store::rows::{Blob, ContentRow, Delivery, LogRow, MediaRow, RunRow, SpanRow};
use spanwarden_store::{Rows, StoredTrace};

use super::Baselines;
use super::conversations::ALWAYS;
use super::intake::Arrivals;
use crate::tuning::Tuning;

/// Tells this process's pieces of content from any other's.
static WRITER: LazyLock<u32> = LazyLock::new(|| fastrand::u32(1..));

/// Why a trace in memory is not all that its run rests on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// Its earlier items did not fit.
    TooLarge,
    /// Items or texts are no longer stored.
    Expired,
}

impl Gap {
    pub fn notice(self) -> Notice {
        let (code, message) = match self {
            Self::TooLarge => (
                "too_large",
                "This run is too large for limits.open_runs_memory, so it was judged in parts. Every step is counted and judged; loops and budgets are looked for within each part.",
            ),
            Self::Expired => (
                "content_expired",
                "Some of what this run was judged on is past its retention, so its findings stay as they were.",
            ),
        };
        Notice { code: code.into(), message: message.into() }
    }
}

pub struct Trace {
    pub id: TraceId,
    hex_id: Text,
    content: Content,
    facts: Facts,
    /// What other traces tell of the same run.
    pub guests: Vec<Arc<Facts>>,
    spans: HashSet<u64>,
    logs: HashSet<u64>,
    /// The findings that a person has marked false.
    pub dismissed: Vec<SpanId>,
    /// Whether any item came from an agent directly, not from a file.
    pub live: bool,
    /// When its latest item arrived, in seconds.
    pub arrived: u32,
    /// How many spans and log records it ever had.
    pub items: u32,
    /// The time of the earliest item that was added since this was last taken.
    pub news_from: Option<Time>,
    pub gap: Option<Gap>,
    /// What reading back the items in memory would take.
    row_bytes: usize,
    /// An earlier part had the root.
    had_root: bool,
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
    /// A trace as ClickHouse holds it, which may be nothing yet, or as much of that as fits.
    pub fn load(id: TraceId, stored: StoredTrace, tuning: &Tuning, status: &Status) -> Self {
        // Stored items may refer to pieces of this process that have expired.
        let is_new = stored.run.is_none() && stored.spans.is_empty() && stored.logs.is_empty();
        let writer = if is_new { *WRITER } else { fastrand::u32(1..) };
        let mut trace = Self {
            id,
            hex_id: id.to_string().into(),
            content: Content::new(writer),
            facts: Facts::default(),
            guests: Vec::new(),
            spans: HashSet::default(),
            logs: HashSet::default(),
            dismissed: stored.dismissed,
            live: false,
            arrived: 0,
            items: 0,
            news_from: None,
            gap: None,
            row_bytes: 0,
            had_root: false,
        };
        trace.content.load(stored.content);
        let limit = tuning.limits.run_memory() as usize;
        let (mut fits, mut expired) = (true, false);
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
            trace.row_bytes += row.bytes();
            if trace.spans.insert(row.span_id)
                && fits
                && let Ok(span) = row.into_span()
            {
                let events = span.events.iter().flat_map(|event| &event.attributes);
                let mut values =
                    span.attributes.iter().chain(events).filter_map(|pair| pair.value.as_ref());
                expired |= !values.all(|value| trace.content.holds(value));
                guarded(status, || trace.facts.add_span(&span, &origin, &trace.content));
                trace.content.release();
                fits = trace.read_bytes() <= limit;
            }
        }
        for row in stored.logs {
            let (origin, hash) = (origin_of(&row.origin), row.hash);
            trace.note_arrival(row.arrived, row.imported);
            trace.row_bytes += row.bytes();
            if trace.logs.insert(hash)
                && fits
                && let Ok(log) = row.into_log()
            {
                let mut values =
                    log.attributes.iter().filter_map(|pair| pair.value.as_ref()).chain(&log.body);
                expired |= !values.all(|value| trace.content.holds(value));
                guarded(status, || trace.facts.add_log(&log, hash, &origin, &trace.content));
                trace.content.release();
                fits = trace.read_bytes() <= limit;
            }
        }
        let found = (trace.spans.len() + trace.logs.len()) as u32;
        trace.items = found.max(stored.run.as_ref().map_or(0, RunRow::fewest_items));
        if stored.truncated || !fits {
            trace.gap = Some(Gap::TooLarge);
            // Whatever is sent again must be read again, since its texts may not be here.
            (trace.spans, trace.logs) = Default::default();
        } else if expired || found < trace.items {
            trace.gap = Some(Gap::Expired);
        }
        if let Some(run) = stored.run.filter(|_| trace.gap.is_some()) {
            trace.note_arrival(run.arrived, run.is_imported());
        }
        trace
    }

    /// Lets go of all that was read, so that later items are judged as a part of their own.
    pub fn begin_part(&mut self) {
        self.had_root = self.has_root();
        self.content = Content::new(fastrand::u32(1..));
        (self.facts, self.row_bytes) = (Facts::default(), 0);
        self.gap = self.gap.or(Some(Gap::TooLarge));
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
            let step = guarded(status, read).flatten();
            let time = Time(span.end_time_unix_nano);
            let row = SpanRow::new(span, self.hex_id.clone(), step, &from, &self.content);
            self.note_item(time, row.bytes());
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
            guarded(status, || self.facts.add_log(&log, hash, &from.origin, &self.content));
            let time = Time(log_time(&log));
            let row = LogRow::new(log, hash, self.hex_id.clone(), &from, &self.content);
            self.note_item(time, row.bytes());
            rows.logs.push(row);
            self.note_arrival(from.arrived, from.imported);
        }
        status.duplicates.inc_by((offered - rows.spans.len() - rows.logs.len()) as u64);
        rows.copy_out(&tuning.forwarded, &self.content);
        self.content.release();
        rows
    }

    fn note_item(&mut self, time: Time, row_bytes: usize) {
        self.items = self.items.saturating_add(1);
        self.row_bytes += row_bytes;
        self.news_from = Some(self.news_from.map_or(time, |known| known.min(time)));
        self.content.release();
    }

    fn note_arrival(&mut self, arrived: u32, imported: bool) {
        self.arrived = self.arrived.max(arrived);
        self.live |= !imported;
    }

    fn save_content(&mut self, from: &Delivery, rows: &mut Rows) {
        let (pieces, media) = self.content.take_unsaved();
        let (arrived, trace_id) = (from.arrived, &self.hex_id);
        for Piece { id, base, shared, text } in pieces {
            rows.content.push(ContentRow {
                arrived,
                service: from.service.clone(),
                trace_id: trace_id.clone(),
                id,
                text,
                base,
                shared,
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

    fn read_bytes(&self) -> usize {
        self.content.bytes() + self.facts.bytes()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.read_bytes() + 16 * (self.spans.len() + self.logs.len())
    }

    /// Whether it must be judged now, to make room. The first part ends while it can still be read
    /// back whole. Later ones are small, since each commit judges them.
    pub fn is_full(&self, tuning: &Tuning) -> bool {
        let eighths = if self.gap == Some(Gap::TooLarge) { 1 } else { 7 };
        self.read_bytes().max(self.row_bytes) as u64 > tuning.limits.run_memory() / 8 * eighths
    }

    pub fn has_spans(&self) -> bool {
        !self.spans.is_empty()
    }

    pub fn has_root(&self) -> bool {
        self.had_root || self.facts.has_root()
    }

    pub fn evaluations(&self) -> &[Evaluation] {
        self.facts.evaluations()
    }

    /// What the items that ended in that time tell, for the run that this trace is a guest of.
    pub fn share(&self, ended: Range<Time>) -> Arc<Facts> {
        let mut share = Facts::default();
        share.absorb(&self.facts, ended);
        Arc::new(share)
    }

    /// The run without verdicts; `None` if the trace is not a run.
    pub fn assemble(&self, tuning: &Tuning, closed: bool) -> Option<Run> {
        if self.guests.is_empty() {
            return self.assemble_alone(tuning, closed);
        }
        let mut joined = Facts::default();
        for facts in [&self.facts].into_iter().chain(self.guests.iter().map(|it| &**it)) {
            joined.absorb(facts, ALWAYS);
        }
        self.assemble_from(&joined, tuning, closed)
    }

    pub fn assemble_alone(&self, tuning: &Tuning, closed: bool) -> Option<Run> {
        self.assemble_from(&self.facts, tuning, closed)
    }

    fn assemble_from(&self, facts: &Facts, tuning: &Tuning, closed: bool) -> Option<Run> {
        let mut run = facts.assemble(self.id, &tuning.prices, closed)?;
        if !self.live && run.summary.source == Source::Live {
            run.summary.source = Source::Import;
        } else if self.live && self.arrived >= tuning.demo_until {
            run.summary.source = Source::Live;
        }
        Some(run)
    }

    /// The run with its verdicts, as if no turn came before it.
    pub fn judge(
        &self,
        tuning: &Tuning,
        baselines: &Baselines,
        closed: bool,
        status: &Status,
    ) -> Option<Run> {
        let mut run = guarded(status, || self.assemble(tuning, closed))??;
        self.assess(&mut run, None, tuning, baselines, status);
        Some(run)
    }

    /// Fills in the verdicts of its assembled run, and returns what the run leaves to later turns.
    pub fn assess(
        &self,
        run: &mut Run,
        earlier: Option<&Conversation>,
        tuning: &Tuning,
        baselines: &Baselines,
        status: &Status,
    ) -> Option<Conversation> {
        let baseline = baselines.of(&run.summary.agent);
        let context = Context {
            now: clock::now(),
            baseline: baseline.as_deref(),
            dismissed: &self.dismissed,
            earlier,
        };
        let judge = || {
            // The tests' way to a detector's panic, which no release build has.
            debug_assert!(
                std::env::var("SPANWARDEN_PANIC_ON_AGENT").ok().as_ref()
                    != Some(&run.summary.agent)
            );
            tuning.judge.judge(run, context)
        };
        guarded(status, judge).or_else(|| {
            tracing::error!("a detector failed on run {}; it is stored without verdicts", self.id);
            let closed = run.summary.outcome != Outcome::Running;
            *run = guarded(status, || self.assemble(tuning, closed))??;
            let message = "A detector failed on this run, so it is not assessed.";
            run.notices.push(Notice { code: "not_judged".into(), message: message.into() });
            earlier.cloned()
        })
    }
}

/// Gives a stored run the texts of the same run, read again from its spans. The verdicts and costs
/// stay as they were stored, whatever today's rules and prices say.
pub fn add_texts(stored: &mut Run, read: Run, is_whole: bool) {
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
    if is_whole {
        stored.summary.start_time = read.summary.start_time;
        stored.summary.end_time = read.summary.end_time;
    }
    stored.root_span_id = read.root_span_id;
    stored.task = read.task;
    stored.system_prompt = read.system_prompt;
    stored.answer = read.answer;
    stored.tools = read.tools;
    stored.error_message = read.error_message.or(stored.error_message.take());
}
