//! One open run: its latest verdict, and what has been told and stored of that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use spanwarden_core::detect::conversation::Conversation;
use spanwarden_core::dialect;
use spanwarden_core::model::{Outcome, Run, Severity, Text, TraceId};
use spanwarden_runtime::clock;
use spanwarden_runtime::events::Event;
use spanwarden_store::rows::{JoinRow, RunRow};
use spanwarden_store::{Batch, Rows, StoredTrace, Tally};

use super::Parts;
use super::conversations::{Place, Share};
use super::kept::Kept;
use super::told::Told;
use super::trace::{Gap, Trace, guarded};
use crate::tuning::Tuning;

/// A growing run is judged whole each time, so it then rests this many times as long as that took.
/// Its share of a core stays the same however long it gets.
const REST_FACTOR: u32 = 20;
const MIN_REST: Duration = Duration::from_millis(100);
/// Counted for each trace on top of its own size, which also bounds their number.
const OVERHEAD_BYTES: usize = 4096;

pub struct OpenTrace {
    pub trace: Trace,
    pub heard: Instant,
    pub rests_until: Instant,
    /// It has changed since it was last judged.
    pub stale: bool,
    /// It was read back, so more may well follow its root.
    pub reopened: bool,
    /// Its next verdict is its last.
    pub closing: bool,
    /// Its last verdict has no row yet.
    pub unsaved: bool,
    pub latest: Option<Arc<Run>>,
    pub place: Option<Place>,
    /// Judging it changed what its conversation holds of it.
    pub changed_turn: bool,
    /// Its items are counted in another run, so nothing is told of its own.
    pub is_guest: bool,
    /// One for each of the trace's guests, in the same order.
    pub shares: Vec<Share>,
    pub share_bytes: usize,
    /// It has guests, or had.
    pub is_host: bool,
    pub told: Told,
    pub kept: Option<Kept>,
    /// The revision that it was read back with, until it is judged.
    stored: Option<RunRow>,
    /// Assembled, and waiting for its conversation.
    draft: Option<Run>,
    drafting_took: Duration,
    /// What the last verdict left, if the trace was then full.
    memory: Option<Text>,
    revision: u64,
    /// Its last verdict has the run or a step still running, which closing must correct.
    says_running: bool,
}

impl OpenTrace {
    pub fn new(id: TraceId, stored: StoredTrace, tuning: &Tuning, parts: &Parts) -> Self {
        let (row, reopened) = (stored.run.clone(), !stored.spans.is_empty());
        let mut open = Self {
            trace: Trace::load(id, stored, tuning, &parts.status),
            heard: Instant::now(),
            rests_until: Instant::now(),
            stale: false,
            reopened,
            closing: false,
            unsaved: false,
            latest: None,
            place: None,
            changed_turn: false,
            is_guest: false,
            shares: Vec::new(),
            share_bytes: 0,
            is_host: false,
            told: Told::of(row.iter().flat_map(RunRow::known_findings)),
            kept: None,
            revision: row.as_ref().map_or(0, |row| row.revision),
            stored: row,
            draft: None,
            drafting_took: Duration::ZERO,
            memory: None,
            says_running: false,
        };
        if let Some(gap) = open.trace.gap {
            open.keep_verdict(gap);
        }
        if open.trace.gap == Some(Gap::TooLarge) {
            open.trace.begin_part();
        }
        open
    }

    /// Takes the place of the same trace, which was open while this was read back.
    pub fn succeed(&mut self, old: &Self) {
        self.told.merge(&old.told);
        self.revision = self.revision.max(old.revision);
        self.stale = !old.is_final() || old.unsaved;
        self.heard = old.heard;
    }

    pub fn bytes(&self) -> usize {
        let kept = self.kept.as_ref().map_or(0, Kept::bytes);
        self.trace.bytes() + self.share_bytes + kept + OVERHEAD_BYTES
    }

    pub fn is_final(&self) -> bool {
        !self.stale && !self.says_running
    }

    /// Whether its verdict rests on items that are all here.
    pub fn is_whole(&self) -> bool {
        self.trace.gap.is_none() && self.kept.is_none()
    }

    pub fn has_ended(&self) -> bool {
        self.trace.has_root() || self.is_host && self.latest.is_some() && !self.says_running
    }

    /// From now on, verdicts add to the last one.
    pub fn keep_verdict(&mut self, gap: Gap) {
        if let Some(row) = self.row().or_else(|| self.stored.take()) {
            self.kept = Kept::new(row, gap);
        }
    }

    /// Makes room, if the trace was full when it was last judged.
    pub fn begin_part_if_full(&mut self) {
        let Some(memory) = self.memory.take() else { return };
        self.keep_verdict(Gap::TooLarge);
        if let Some(kept) = &mut self.kept {
            kept.memory = Some(memory);
        }
        self.trace.begin_part();
        // The last verdict holds the texts until there is another.
        (self.stale, self.rests_until) = (true, Instant::now() + MIN_REST);
    }

    /// Judges the run, unless it has a conversation. Its place there is then returned, and
    /// [`Self::judge`] must follow.
    pub fn begin_judging(&mut self, parts: &Parts, tuning: &Tuning) -> Option<Place> {
        let began = Instant::now();
        let assemble = || self.trace.assemble_alone(tuning, self.closing);
        self.draft = self.draft.take().or_else(|| guarded(&parts.status, assemble)?);
        self.drafting_took = began.elapsed();
        let place_of = |run: &Run| Place::of(&run.summary, self.trace.has_spans());
        let own = self.draft.as_ref().and_then(place_of);
        // A host's kept run takes in its guests' time, which does no harm.
        self.place = match (self.kept.as_ref().and_then(|kept| place_of(&kept.run)), own) {
            (Some(kept), Some(own)) => Some(Place { end: own.end.max(kept.end), ..kept }),
            (kept, own) => kept.or(own),
        };
        if self.place.is_none() {
            self.judge(None, parts, tuning);
        }
        self.place
    }

    /// Takes what the turn before it left, and returns what it leaves in turn, both as JSON.
    pub fn judge(&mut self, earlier: Option<Text>, parts: &Parts, tuning: &Tuning) -> Text {
        let (began, status) = (Instant::now(), &parts.status);
        let mut run = self.draft.take();
        if !self.trace.guests.is_empty() {
            run = guarded(status, || self.trace.assemble(tuning, self.closing)).flatten();
        }
        let own = self.kept.as_ref().and_then(|kept| kept.memory.clone());
        let mut memory = own.filter(|own| !own.is_empty()).or(earlier).unwrap_or_default();
        let is_full = self.trace.is_full(tuning);
        if let Some(run) = &mut run {
            let earlier: Option<Conversation> = serde_json::from_str(&memory).ok();
            let left = self.trace.assess(run, earlier.as_ref(), tuning, &parts.baselines, status);
            if let Some(left) = left.filter(|_| self.place.is_some() || is_full) {
                memory = serde_json::to_string(&left).unwrap_or_default().into();
            }
        }
        if let Some(kept) = &self.kept {
            run = Some(kept.with(run, self.trace.evaluations(), self.closing));
        } else if let Some(run) = &mut run {
            run.notices.extend(self.trace.gap.map(Gap::notice));
        }
        self.says_running = run.as_ref().is_some_and(|run| {
            run.summary.outcome == Outcome::Running || run.steps.iter().any(|step| step.running)
        });
        (self.latest, self.stored) = (run.map(Arc::new), None);
        (self.stale, self.unsaved) = (false, self.latest.is_some());
        self.memory = is_full.then(|| memory.clone());
        let took = self.drafting_took + began.elapsed();
        self.rests_until = Instant::now() + MIN_REST.max(took * REST_FACTOR);
        memory
    }

    pub fn announce_findings(&mut self, parts: &Parts) {
        let Some(run) = self.latest.as_ref().filter(|_| !self.is_guest) else { return };
        let news = self.told.news(run, self.is_host).into_iter();
        for finding in news.filter(|finding| finding.severity >= Severity::Warning) {
            parts.status.findings.get_or_create(&[("kind", finding.kind.as_str())]).inc();
            let (run, finding) = (Arc::new(run.summary.clone()), finding.clone());
            parts.events.publish(Event::Finding { run, finding });
        }
    }

    pub fn announce(&mut self, parts: &Parts, closed: bool) {
        self.announce_findings(parts);
        let Some(run) = self.latest.as_ref().filter(|_| !self.is_guest) else { return };
        if closed {
            parts.status.runs_closed.inc();
            run.notices.iter().for_each(|notice| parts.status.noticed(&run.summary.agent, notice));
        }
        parts.events.publish(Event::Run { run: Arc::new(run.summary.clone()), closed });
    }

    fn row(&self) -> Option<RunRow> {
        let run = self.latest.as_ref()?;
        let mut row = RunRow::new(run, dialect::is_derived(run), self.trace.arrived, self.revision);
        row.items = self.trace.items;
        if let Some(kept) = &self.kept {
            row.keep_details_of(&kept.row);
        }
        Some(row)
    }

    /// Adds a row for its last verdict, unless that has one.
    pub fn save(&mut self, batch: &Batch) {
        if !std::mem::take(&mut self.unsaved) {
            return;
        }
        // The clock may have stepped back, or be behind that of the last collector to write.
        self.revision = clock::now().0.max(self.revision + 1);
        let join = |guest: TraceId, ended_from, ended_before| JoinRow {
            arrived: self.trace.arrived,
            revision: self.revision,
            covered_by: self.trace.id.to_string(),
            trace_id: guest.to_string(),
            ended_from,
            ended_before,
        };
        let mut joins: Vec<_> =
            self.shares.iter().map(|it| join(it.guest, it.ended.start.0, it.ended.end.0)).collect();
        if self.is_host && joins.is_empty() && self.kept.is_none() {
            joins.push(join(self.trace.id, 0, 0));
        }
        batch.add(Some(self.trace.id), Rows { run: self.row(), joins, ..Rows::default() });
    }

    /// `None` if reading it back would not give it all.
    pub fn tally(&self) -> Option<Tally> {
        let tally = Tally { id: self.trace.id, items: self.trace.items, revision: self.revision };
        self.trace.gap.is_none().then_some(tally)
    }
}
