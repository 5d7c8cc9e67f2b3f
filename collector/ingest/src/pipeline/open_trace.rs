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
/// A run is heavy from this size, or if its last verdict took this long.
const HEAVY_ITEMS: u32 = 1000;
const HEAVY_BYTES: usize = 4 << 20;
const HEAVY_TIME: Duration = Duration::from_millis(100);
const MAX_LINGER: Duration = Duration::from_mins(1);

/// A verdict that is worked out, and is not the run's yet.
struct Prepared {
    /// The memory that it was judged with, and whether it was added to a kept verdict.
    earlier: Text,
    adds_to_kept: bool,
    run: Option<Run>,
    /// The memory that it leaves.
    left: Text,
    row: Option<RunRow>,
}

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
    /// What has become of the draft, if that was judged in the background.
    prepared: Option<Prepared>,
    /// What `closing` was when those were made.
    drafted_closing: bool,
    /// The row of its last verdict, if that was made in the background too.
    prepared_row: Option<RunRow>,
    loading_took: Duration,
    pub judging_took: Duration,
    pub judged: Option<Instant>,
    /// What the last verdict left, if the trace was then full.
    memory: Option<Text>,
    revision: u64,
    /// Its last verdict has the run or a step still running, which closing must correct.
    says_running: bool,
}

impl OpenTrace {
    pub fn new(id: TraceId, stored: StoredTrace, tuning: &Tuning, parts: &Parts) -> Self {
        let began = Instant::now();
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
            prepared: None,
            drafted_closing: false,
            prepared_row: None,
            loading_took: began.elapsed(),
            judging_took: Duration::ZERO,
            judged: None,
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

    fn is_large(&self) -> bool {
        self.trace.items >= HEAVY_ITEMS || self.trace.bytes() >= HEAVY_BYTES
    }

    /// Whether others would notice having to wait for its verdict.
    pub fn is_heavy(&self) -> bool {
        self.is_large() || self.judging_took >= HEAVY_TIME
    }

    /// Whether it can be judged while other traces change and batches are committed. A joined run
    /// rests on other traces, and a restart could not read back one that is too large.
    pub fn stands_alone(&self, tuning: &Tuning) -> bool {
        let is_in_parts = self.trace.gap == Some(Gap::TooLarge) || self.trace.is_full(tuning);
        !self.is_host && !self.is_guest && !is_in_parts
    }

    /// How long a large run that was read back for one late item stays open for the next.
    pub fn linger(&self) -> Duration {
        if !self.reopened || !self.is_large() {
            return Duration::ZERO;
        }
        MAX_LINGER.min((self.loading_took + self.judging_took) * REST_FACTOR)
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

    /// To be called when items are added.
    pub fn drop_draft(&mut self) {
        (self.draft, self.prepared) = (None, None);
    }

    pub fn is_prepared(&self) -> bool {
        self.prepared.is_some()
    }

    /// Does the work of judging it ahead of time, and changes nothing that others see. A turn of a
    /// conversation is only assembled, unless `earlier` says what the turn before it left.
    pub fn prepare(&mut self, earlier: Option<Text>, parts: &Parts, tuning: &Tuning) {
        self.prepared = None;
        self.make_draft(parts, tuning);
        if self.place.is_none() || earlier.is_some() {
            let mut prepared = self.work_out(self.memory_before(earlier), parts, tuning);
            prepared.row = prepared.run.as_ref().map(|run| self.row_of(run));
            self.prepared = Some(prepared);
        }
    }

    /// Judges the run, unless it has a conversation. Its place there is then returned, and
    /// [`Self::judge`] must follow.
    pub fn begin_judging(&mut self, parts: &Parts, tuning: &Tuning) -> Option<Place> {
        self.make_draft(parts, tuning);
        if self.place.is_none() {
            self.judge(None, parts, tuning);
        }
        self.place
    }

    /// Assembles the run and finds its place, unless that is done.
    fn make_draft(&mut self, parts: &Parts, tuning: &Tuning) {
        if self.drafted_closing == self.closing && (self.draft.is_some() || self.is_prepared()) {
            return;
        }
        let began = Instant::now();
        self.drop_draft();
        let assemble = || self.trace.assemble_alone(tuning, self.closing);
        self.draft = guarded(&parts.status, assemble).flatten();
        (self.drafted_closing, self.judging_took) = (self.closing, began.elapsed());
        let place_of = |run: &Run| Place::of(&run.summary, self.trace.has_spans());
        let own = self.draft.as_ref().and_then(place_of);
        // A host's kept run takes in its guests' time, which does no harm.
        self.place = match (self.kept.as_ref().and_then(|kept| place_of(&kept.run)), own) {
            (Some(kept), Some(own)) => Some(Place { end: own.end.max(kept.end), ..kept }),
            (kept, own) => kept.or(own),
        };
    }

    /// Takes what the turn before it left, and returns what it leaves in turn, both as JSON.
    pub fn judge(&mut self, earlier: Option<Text>, parts: &Parts, tuning: &Tuning) -> Text {
        let (earlier, has_kept) = (self.memory_before(earlier), self.kept.is_some());
        let is_alone = self.trace.guests.is_empty();
        let holds =
            |it: &Prepared| is_alone && it.earlier == earlier && it.adds_to_kept == has_kept;
        if self.prepared.take_if(|prepared| !holds(prepared)).is_some() {
            self.make_draft(parts, tuning);
        }
        let Prepared { run, left, row, .. } =
            self.prepared.take().unwrap_or_else(|| self.work_out(earlier, parts, tuning));
        self.says_running = run.as_ref().is_some_and(|run| {
            run.summary.outcome == Outcome::Running || run.steps.iter().any(|step| step.running)
        });
        (self.latest, self.stored, self.prepared_row) = (run.map(Arc::new), None, row);
        (self.stale, self.unsaved) = (false, self.latest.is_some());
        self.memory = self.trace.is_full(tuning).then(|| left.clone());
        let now = Instant::now();
        self.judged = Some(now);
        self.rests_until = now + MIN_REST.max(self.judging_took * REST_FACTOR);
        left
    }

    /// A run that is judged in parts goes on from what its own last part left.
    fn memory_before(&self, earlier: Option<Text>) -> Text {
        let own = self.kept.as_ref().and_then(|kept| kept.memory.clone());
        own.filter(|own| !own.is_empty()).or(earlier).unwrap_or_default()
    }

    fn work_out(&mut self, earlier: Text, parts: &Parts, tuning: &Tuning) -> Prepared {
        let (began, status) = (Instant::now(), &parts.status);
        let mut run = self.draft.take();
        if !self.trace.guests.is_empty() {
            run = guarded(status, || self.trace.assemble(tuning, self.closing)).flatten();
        }
        let mut memory = earlier.clone();
        let is_full = self.trace.is_full(tuning);
        if let Some(run) = &mut run {
            let earlier: Option<Conversation> = serde_json::from_str(&memory).ok();
            let left = self.trace.assess(run, earlier.as_ref(), tuning, &parts.baselines, status);
            if let Some(left) = left.filter(|_| self.place.is_some() || is_full) {
                memory = serde_json::to_string(&left).unwrap_or_default().into();
            }
        }
        if let Some(kept) = &self.kept {
            run = Some(kept.with(run, &self.trace, self.closing));
        } else if let Some(run) = &mut run {
            run.notices.extend(self.trace.gap.map(Gap::notice));
        }
        self.judging_took += began.elapsed();
        Prepared { earlier, adds_to_kept: self.kept.is_some(), run, left: memory, row: None }
    }

    pub fn announce_findings(&mut self, parts: &Parts) {
        let Some(run) = self.latest.as_ref().filter(|_| !self.is_guest) else { return };
        let (news, mut summary) = (self.told.news(run, self.is_host).into_iter(), None);
        for finding in news.filter(|finding| finding.severity >= Severity::Warning) {
            parts.status.findings.get_or_create(&[("kind", finding.kind.as_str())]).inc();
            let run = summary.get_or_insert_with(|| Arc::new(run.summary.clone())).clone();
            parts.events.publish(Event::Finding { run, finding: finding.clone() });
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

    /// Of its last verdict.
    fn row(&mut self) -> Option<RunRow> {
        let prepared = self.prepared_row.take();
        let mut row = prepared.or_else(|| Some(self.row_of(self.latest.as_ref()?)))?;
        (row.arrived, row.revision) = (self.trace.arrived, self.revision);
        row.items = self.trace.items;
        Some(row)
    }

    fn row_of(&self, run: &Run) -> RunRow {
        let mut row = RunRow::new(run, dialect::is_derived(run), self.trace.arrived, self.revision);
        if let Some(kept) = &self.kept {
            row.keep_details_of(&kept.row);
        }
        row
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
