//! The open runs: when each is judged, and when it closes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use spanwarden_core::dialect;
use spanwarden_core::model::{Run, Severity, TraceId};

use super::intake::Arrivals;
use super::trace::{Trace, guarded};
use super::{Latest, Parts};
use crate::clock;
use crate::config::Tuning;
use crate::events::Event;
use crate::store::rows::RunRow;
use crate::store::{Batch, StoredTrace};

/// A growing run is judged whole each time, so it then rests this many times as long as that took.
/// Its share of a core stays the same however long it gets.
const REST_FACTOR: u32 = 20;
const MIN_REST: Duration = Duration::from_millis(100);
/// Runs whose root has come wait for stragglers only while they fit in this.
const FINISHED_BYTES: usize = 8 << 20;
/// Counted for each trace on top of its own size, which also bounds their number.
const OVERHEAD_BYTES: usize = 4096;

struct OpenTrace {
    trace: Trace,
    heard: Instant,
    rests_until: Instant,
    /// It has changed since it was last judged.
    stale: bool,
    /// Its last verdict has no row yet.
    unsaved: bool,
    latest: Option<Arc<Run>>,
    announced: HashMap<u64, Severity>,
}

impl OpenTrace {
    fn bytes(&self) -> usize {
        self.trace.bytes() + OVERHEAD_BYTES
    }

    /// A verdict on a run without a root says `running`, which closing must correct.
    fn is_final(&self) -> bool {
        !self.stale && (self.latest.is_none() || self.trace.has_root())
    }

    fn judge(&mut self, parts: &Parts, tuning: &Tuning, closed: bool) {
        let began = Instant::now();
        self.latest =
            self.trace.judge(tuning, &parts.baselines, closed, &parts.status).map(Arc::new);
        self.rests_until = Instant::now() + MIN_REST.max(began.elapsed() * REST_FACTOR);
        (self.stale, self.unsaved) = (false, self.latest.is_some());
    }

    fn announce(&mut self, parts: &Parts, closed: bool) {
        let Some(run) = &self.latest else { return };
        let summary = Arc::new(run.summary.clone());
        for finding in &run.findings {
            if self.announced.get(&finding.id.0).is_none_or(|known| *known < finding.severity) {
                self.announced.insert(finding.id.0, finding.severity);
                if finding.severity >= Severity::Warning {
                    parts.status.findings.get_or_create(&[("kind", finding.kind.as_str())]).inc();
                    parts
                        .events
                        .publish(Event::Finding { run: summary.clone(), finding: finding.clone() });
                }
            }
        }
        if closed {
            parts.status.runs_closed.inc();
            run.notices.iter().for_each(|notice| parts.status.noticed(&summary.agent, notice));
        }
        parts.events.publish(Event::Run { run: summary, closed });
    }

    fn take_row(&mut self, revision: u64) -> Option<RunRow> {
        let run = self.latest.as_ref().filter(|_| std::mem::take(&mut self.unsaved))?;
        Some(RunRow::new(run, dialect::is_derived(run), self.trace.arrived, revision))
    }
}

pub struct OpenRuns {
    parts: Parts,
    latest: Latest,
    traces: HashMap<TraceId, Box<OpenTrace>>,
    revision: u64,
    /// The runs closed since the last commit, each with its number of spans.
    pub closed: Vec<(TraceId, usize)>,
}

impl OpenRuns {
    pub fn new(parts: Parts, latest: Latest) -> Self {
        Self { parts, latest, traces: HashMap::default(), revision: 0, closed: Vec::new() }
    }

    pub fn contains(&self, id: &TraceId) -> bool {
        self.traces.contains_key(id)
    }

    pub fn is_empty(&self) -> bool {
        self.traces.is_empty()
    }

    pub fn has_unsaved(&self) -> bool {
        self.traces.values().any(|open| open.unsaved)
    }

    /// The runs that a restart must pick up again.
    pub fn unsettled(&self) -> Vec<TraceId> {
        self.traces.iter().filter(|(_, open)| !open.is_final()).map(|(id, _)| *id).collect()
    }

    pub fn open(&mut self, traces: Vec<(TraceId, StoredTrace)>, tuning: &Tuning) {
        let now = Instant::now();
        let open = |(id, stored): (TraceId, StoredTrace)| {
            let mut announced = HashMap::default();
            for (finding, severity) in &stored.findings {
                let known = announced.entry(*finding).or_insert(Severity::Info);
                *known = Severity::parse(severity).unwrap_or(Severity::Info).max(*known);
            }
            let trace = Trace::load(id, stored, tuning, &self.parts.status);
            (
                id,
                Box::new(OpenTrace {
                    trace,
                    heard: now,
                    rests_until: now,
                    stale: false,
                    unsaved: false,
                    latest: None,
                    announced,
                }),
            )
        };
        let opened: Vec<_> = traces.into_par_iter().map(open).collect();
        self.traces.extend(opened);
    }

    /// Has the trace judged again, though nothing was added to it.
    pub fn touch(&mut self, id: &TraceId) {
        if let Some(open) = self.traces.get_mut(id) {
            open.stale = true;
        }
    }

    pub fn forget(&mut self, id: &TraceId) {
        self.traces.remove(id);
        self.latest.write().remove(id);
    }

    /// Adds each trace's arrivals to it if it is open, else stores them plainly. Returns false if
    /// any were lost to a panic.
    pub fn add(
        &mut self,
        arrivals: Vec<(TraceId, Arrivals)>,
        tuning: &Tuning,
        batch: &mut Batch,
    ) -> bool {
        let (now, status) = (Instant::now(), &self.parts.status);
        let work: Vec<_> =
            arrivals.into_iter().map(|(id, items)| (id, items, self.traces.remove(&id))).collect();
        let add = |(id, items, mut open): (TraceId, Arrivals, Option<Box<OpenTrace>>)| {
            let rows = guarded(status, || match &mut open {
                None => items.into_plain_rows(id, tuning),
                Some(open) => {
                    let rows = open.trace.add(items, tuning, status);
                    open.heard = now;
                    open.stale |= !rows.spans.is_empty() || !rows.logs.is_empty();
                    rows
                }
            });
            (id, rows, open)
        };
        let mut whole = true;
        for (id, rows, open) in work.into_par_iter().map(add).collect::<Vec<_>>() {
            whole &= rows.is_some();
            // After a panic the trace may count items as stored that are not, so it is read again.
            self.traces.extend(open.filter(|_| rows.is_some()).map(|open| (id, open)));
            batch.append(rows.unwrap_or_default());
        }
        whole
    }

    /// Judges the runs that have changed and are rested, or all that have changed.
    pub fn judge(&mut self, tuning: &Tuning, even_resting: bool) {
        let now = Instant::now();
        let mut due: Vec<_> = self
            .traces
            .values_mut()
            .filter(|open| open.stale && (even_resting || open.rests_until <= now))
            .collect();
        due.par_iter_mut().for_each(|open| open.judge(&self.parts, tuning, false));
        for open in due {
            // Readers of the event must find the run.
            self.latest.write().extend(open.latest.clone().map(|run| (run.summary.trace_id, run)));
            open.announce(&self.parts, false);
        }
    }

    /// The runs that have been quiet long enough, and those that must make room.
    pub fn due_to_close(&self, tuning: &Tuning) -> Vec<TraceId> {
        let (timing, limit) =
            (tuning.config.runs, tuning.config.limits.open_runs_memory.0 as usize);
        let now = Instant::now();
        let mut newest_first: Vec<_> =
            self.traces.iter().map(|(id, open)| (open.heard, *id, &**open)).collect();
        newest_first.sort_unstable_by_key(|(heard, ..)| std::cmp::Reverse(*heard));
        let (mut kept, mut kept_finished, mut due) = (0, 0, Vec::new());
        for (heard, id, open) in newest_first {
            let (bytes, finished) = (open.bytes(), open.trace.has_root());
            let quiet =
                now - heard >= if finished { timing.close_after } else { timing.idle_timeout };
            // A large run whose root came first would otherwise be read back for each request.
            let crowded = finished && kept_finished > FINISHED_BYTES;
            if quiet || crowded || (kept > 0 && kept + bytes > limit) {
                due.push(id);
            } else {
                kept += bytes;
                kept_finished += if finished { bytes.min(FINISHED_BYTES / 8) } else { 0 };
            }
        }
        self.parts.status.open_runs.set((self.traces.len() - due.len()) as i64);
        self.parts.status.open_runs_bytes.set(kept as i64);
        due
    }

    pub fn all(&self, only_imported: bool) -> Vec<TraceId> {
        self.traces
            .iter()
            .filter(|(_, open)| !only_imported || !open.trace.live)
            .map(|(id, _)| *id)
            .collect()
    }

    /// Gives the runs their last verdict and adds its row to the batch.
    pub fn close(&mut self, ids: &[TraceId], tuning: &Tuning, batch: &mut Batch) {
        self.settle(ids, tuning, batch, true);
    }

    /// Judges old runs again and closes them, with no event that could raise an alert.
    pub fn close_quietly(&mut self, ids: &[TraceId], tuning: &Tuning, batch: &mut Batch) {
        ids.iter().for_each(|id| self.touch(id));
        self.settle(ids, tuning, batch, false);
    }

    fn settle(&mut self, ids: &[TraceId], tuning: &Tuning, batch: &mut Batch, announce: bool) {
        if ids.is_empty() {
            return;
        }
        let revision = self.next_revision();
        let closing: Vec<_> = ids.iter().filter_map(|id| self.traces.remove(id)).collect();
        if announce && self.parts.store.is_shared() {
            self.closed.extend(
                closing
                    .iter()
                    .filter(|open| open.trace.is_whole())
                    .map(|open| (open.trace.id, open.trace.span_count())),
            );
        }
        let settle = |mut open: Box<OpenTrace>| {
            if !open.is_final() {
                open.judge(&self.parts, tuning, true);
            }
            let row = open.take_row(revision);
            if row.is_some() {
                self.latest
                    .write()
                    .extend(open.latest.clone().map(|run| (run.summary.trace_id, run)));
            }
            if announce {
                open.announce(&self.parts, true);
            }
            row
        };
        batch.add_runs(closing.into_par_iter().filter_map(settle).collect());
    }

    /// Adds a row for each open run whose last verdict has none.
    pub fn save(&mut self, batch: &mut Batch) {
        let revision = self.next_revision();
        let unsaved: Vec<_> = self.traces.values_mut().filter(|open| open.unsaved).collect();
        batch
            .add_runs(unsaved.into_par_iter().filter_map(|open| open.take_row(revision)).collect());
    }

    /// Lets go of closed runs, except those whose rows are still to be written.
    pub fn drop_stored(&self, waiting: &[&Batch]) {
        let unwritten: HashSet<TraceId> = waiting
            .iter()
            .flat_map(|batch| &batch.runs)
            .filter_map(|row| row.trace_id.parse().ok())
            .collect();
        let gone: Vec<_> = self
            .latest
            .write()
            .extract_if(|id, _| !self.contains(id) && !unwritten.contains(id))
            .collect();
        // Freed here, outside the lock that the gate reads under.
        drop(gone);
    }

    fn next_revision(&mut self) -> u64 {
        self.revision = clock::now().0.max(self.revision + 1);
        self.revision
    }
}
