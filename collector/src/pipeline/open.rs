//! The open runs: when each is judged, and when it closes.

use std::cmp::Reverse;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use spanwarden_core::model::TraceId;

use super::intake::Arrivals;
use super::open_trace::OpenTrace;
use super::trace::guarded;
use super::{Latest, Parts};
use crate::clock;
use crate::config::Tuning;
use crate::store::{Batch, Sheet, StoredTrace};

/// Under a backlog, all live judging together rests this many times as long as it took.
const BACKLOG_REST_FACTOR: u32 = 8;
/// Runs whose root has come wait for stragglers only while they fit in this.
const FINISHED_BYTES: usize = 8 << 20;
/// Runs differ a hundredfold in cost, so a thread takes only this many at a time.
const SHARE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Closing {
    Usual,
    /// With no event that could raise an alert.
    Quiet,
    /// The run is not kept for readers until it is stored.
    Hasty,
}

pub struct OpenRuns {
    parts: Parts,
    latest: Latest,
    traces: HashMap<TraceId, Box<OpenTrace>>,
    revision: u64,
    rests_until: Instant,
    /// The runs closed since the last commit, each with its number of spans.
    pub closed: Vec<(TraceId, usize)>,
}

impl OpenRuns {
    pub fn new(parts: Parts, latest: Latest) -> Self {
        Self {
            parts,
            latest,
            traces: HashMap::default(),
            revision: 0,
            rests_until: Instant::now(),
            closed: Vec::new(),
        }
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
        let open = |(id, stored)| (id, Box::new(OpenTrace::new(id, stored, tuning, &self.parts)));
        let opened: Vec<_> = traces.into_par_iter().with_max_len(SHARE).map(open).collect();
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
    ///
    /// When the pipeline is `behind`, a finished run would soon have to make room. So it is closed
    /// at once, while it is still in the processor's cache.
    pub fn add(
        &mut self,
        arrivals: Vec<(TraceId, Arrivals)>,
        tuning: &Tuning,
        batch: &Batch,
        behind: bool,
    ) -> bool {
        let (now, revision) = (Instant::now(), self.next_revision());
        let work: Vec<_> =
            arrivals.into_iter().map(|(id, items)| (id, items, self.traces.remove(&id))).collect();
        let status = &self.parts.status;
        let add = |(id, items, open): (TraceId, Arrivals, Option<Box<OpenTrace>>)| {
            let Some(mut open) = open else {
                batch.add(Some(id), guarded(status, || items.into_plain_rows(id, tuning))?);
                return Some((None, None));
            };
            let may_lag = items.may_lag;
            // After a panic the trace may count items as stored that are not, so it is read again.
            let rows = guarded(status, || open.trace.add(items, tuning, status))?;
            open.heard = now;
            open.stale |= !rows.spans.is_empty() || !rows.logs.is_empty();
            batch.add(Some(id), rows);
            let is_done = open.trace.has_root() && !open.reopened && !may_lag;
            Some(if behind && is_done && open.bytes() < FINISHED_BYTES / 8 {
                (None, self.settle(open, tuning, revision, batch, Closing::Hasty))
            } else {
                (Some(open), None)
            })
        };
        let added: Vec<_> = work.into_par_iter().with_max_len(SHARE).map(add).collect();
        let whole = added.iter().all(Option::is_some);
        for (open, closed) in added.into_iter().flatten() {
            self.traces.extend(open.map(|open| (open.trace.id, open)));
            self.closed.extend(closed);
        }
        whole
    }

    /// Judges the runs that have changed.
    pub fn judge_all(&mut self, tuning: &Tuning) {
        self.judge(tuning, |_| true);
    }

    /// Judges the runs that have changed and are rested.
    pub fn judge_rested(&mut self, tuning: &Tuning, behind: bool) {
        let began = Instant::now();
        if !behind || self.rests_until <= began {
            self.judge(tuning, |open| open.rests_until <= began);
            self.rests_until = Instant::now() + began.elapsed() * BACKLOG_REST_FACTOR;
        }
    }

    fn judge(&mut self, tuning: &Tuning, is_due: impl Fn(&OpenTrace) -> bool) {
        let due: Vec<_> =
            self.traces.values_mut().filter(|open| open.stale && is_due(open)).collect();
        due.into_par_iter().with_max_len(SHARE).for_each(|open| {
            open.judge(&self.parts, tuning, false);
            if open.latest.is_some() {
                // Readers of the event must find the run. The old one is freed outside the lock.
                let _replaced = self.latest.write().insert(open.trace.id, open.latest.clone());
            }
            open.announce(&self.parts, false);
        });
    }

    /// The runs that have been quiet long enough, and those that must make room.
    pub fn due_to_close(&self, tuning: &Tuning) -> Vec<TraceId> {
        let (timing, limit) =
            (tuning.config.runs, tuning.config.limits.open_runs_memory.0 as usize);
        let now = Instant::now();
        let (mut due, mut lively) = (Vec::new(), Vec::new());
        for (id, open) in &self.traces {
            let finished = open.trace.has_root();
            let bytes = open.bytes();
            // A large run whose root came first would otherwise be read back for each request.
            let waiting = if finished { bytes.min(FINISHED_BYTES / 8) } else { 0 };
            if now - open.heard >= if finished { timing.close_after } else { timing.idle_timeout } {
                due.push(*id);
            } else {
                lively.push((Reverse(open.heard), *id, bytes, waiting));
            }
        }
        let (all, all_waiting) = lively
            .iter()
            .fold((0, 0), |sum, (.., bytes, waiting)| (sum.0 + bytes, sum.1 + waiting));
        if all > limit || all_waiting > FINISHED_BYTES {
            lively.sort_unstable_by_key(|(heard, ..)| *heard);
        }
        let (mut kept, mut kept_waiting) = (0, 0);
        for (_, id, bytes, waiting) in lively {
            if (waiting > 0 && kept_waiting > FINISHED_BYTES) || (kept > 0 && kept + bytes > limit)
            {
                due.push(id);
            } else {
                kept += bytes;
                kept_waiting += waiting;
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
    pub fn close(&mut self, ids: &[TraceId], tuning: &Tuning, batch: &Batch) {
        self.close_all(ids, tuning, batch, Closing::Usual);
    }

    /// Judges old runs again and closes them, with no event that could raise an alert.
    pub fn close_quietly(&mut self, ids: &[TraceId], tuning: &Tuning, batch: &Batch) {
        ids.iter().for_each(|id| self.touch(id));
        self.close_all(ids, tuning, batch, Closing::Quiet);
    }

    fn close_all(&mut self, ids: &[TraceId], tuning: &Tuning, batch: &Batch, how: Closing) {
        if ids.is_empty() {
            return;
        }
        let revision = self.next_revision();
        let closing: Vec<_> = ids.iter().filter_map(|id| self.traces.remove(id)).collect();
        let settle = |open| self.settle(open, tuning, revision, batch, how);
        let closed: Vec<_> =
            closing.into_par_iter().with_max_len(SHARE).filter_map(settle).collect();
        self.closed.extend(closed);
    }

    /// Returns the run's entry for [`Self::closed`], if other collectors may add to it.
    fn settle(
        &self,
        mut open: Box<OpenTrace>,
        tuning: &Tuning,
        revision: u64,
        batch: &Batch,
        how: Closing,
    ) -> Option<(TraceId, usize)> {
        if !open.is_final() {
            open.judge(&self.parts, tuning, true);
        }
        if open.unsaved {
            let kept = open.latest.clone().filter(|_| how != Closing::Hasty);
            let _replaced = self.latest.write().insert(open.trace.id, kept);
        }
        open.save(revision, batch);
        if how == Closing::Quiet {
            return None;
        }
        open.announce(&self.parts, true);
        (self.parts.store.is_shared() && open.trace.is_whole())
            .then(|| (open.trace.id, open.trace.span_count()))
    }

    /// Adds a row for each open run whose last verdict has none.
    pub fn save(&mut self, batch: &Batch) {
        let revision = self.next_revision();
        let unsaved: Vec<_> = self.traces.values_mut().filter(|open| open.unsaved).collect();
        unsaved.into_par_iter().with_max_len(SHARE).for_each(|open| open.save(revision, batch));
    }

    /// Lets go of closed runs, except those whose rows are still to be written.
    pub fn drop_stored<'a>(&self, waiting: impl Iterator<Item = &'a Sheet>) {
        let unwritten: HashSet<&TraceId> = waiting.flat_map(|sheet| &sheet.judged).collect();
        let gone: Vec<_> = self
            .latest
            .write()
            .extract_if(|id, run| !unwritten.contains(id) && (run.is_none() || !self.contains(id)))
            .collect();
        // Freed here, outside the lock that the gate reads under.
        drop(gone);
    }

    fn next_revision(&mut self) -> u64 {
        self.revision = clock::now().0.max(self.revision + 1);
        self.revision
    }
}
