//! The open runs: when each is judged, and when it closes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use spanwarden_core::model::{Time, TraceId};
use spanwarden_store::{Batch, Chunk, StoredTrace, Tally};

use super::background::Background;
use super::conversations::{Conversations, Place};
use super::intake::Arrivals;
use super::open_trace::OpenTrace;
use super::trace::{Gap, guarded};
use super::{Latest, Parts};
use crate::journal::Position;
use crate::tuning::Tuning;

/// Under a backlog, all live judging together rests this many times as long as it took.
pub(super) const BACKLOG_REST_FACTOR: u32 = 8;
/// Runs whose root has come wait for stragglers only while they fit in this.
const FINISHED_BYTES: usize = 8 << 20;
/// Runs differ a hundredfold in cost, so a thread takes only this many at a time.
pub(super) const SHARE: usize = 4;
const CORRECTIONS_AT_ONCE: usize = 256;

/// What conversations may hold, beside the open runs.
pub(super) fn conversations_bytes(tuning: &Tuning) -> usize {
    (tuning.limits.open_runs_memory.0 / 16) as usize
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    Usual,
    /// The run is not kept for readers until it is stored.
    UnderBacklog,
    /// With no event that could raise an alert.
    Rescanned,
    /// For the sake of an earlier turn, which has already had all that follow it corrected.
    Corrected,
    /// The same, where that turn was rescanned.
    CorrectedQuietly,
}

/// A run that other collectors may know more of.
pub struct Closed {
    pub id: TraceId,
    pub tally: Option<Tally>,
    pub place: Option<Place>,
}

pub struct OpenRuns {
    pub(super) parts: Parts,
    /// Its verdicts are only looked at, and nothing may be stored.
    pub is_trial: bool,
    latest: Latest,
    pub(super) traces: HashMap<TraceId, Box<OpenTrace>>,
    /// It has the open runs that are not in `traces`.
    pub background: Background,
    pub conversations: Conversations,
    /// The closed turns that a late one has outdated, by start time.
    pub corrections: BTreeMap<(Time, TraceId), Closing>,
    pub batch: Batch,
    /// The batch before, until it is stored.
    writing: Arc<[Chunk]>,
    rests_until: Instant,
    /// Since the last commit.
    pub closed: Vec<Closed>,
}

impl OpenRuns {
    pub fn new(parts: Parts, latest: Latest) -> Self {
        Self {
            parts,
            is_trial: false,
            latest,
            traces: HashMap::default(),
            background: Background::new(),
            conversations: Conversations::default(),
            corrections: BTreeMap::new(),
            batch: Batch::new(),
            writing: Arc::default(),
            rests_until: Instant::now(),
            closed: Vec::new(),
        }
    }

    pub fn contains(&self, id: &TraceId) -> bool {
        self.traces.contains_key(id)
    }

    pub fn is_empty(&self) -> bool {
        self.traces.is_empty() && self.background.is_idle()
    }

    pub fn has_unsaved(&self) -> bool {
        self.traces.values().any(|open| open.unsaved)
    }

    fn ids(&self, wanted: impl Fn(&OpenTrace) -> bool) -> Vec<TraceId> {
        self.traces.iter().filter(|(_, open)| wanted(open)).map(|(id, _)| *id).collect()
    }

    /// The runs that a restart must pick up again. A turn may still have others to correct.
    pub fn unsettled(&self) -> Vec<TraceId> {
        let mut ids = self.ids(|open| !open.is_final() || open.place.is_some());
        ids.extend(self.background.judging());
        ids.extend(self.corrections.keys().map(|(_, id)| *id));
        ids
    }

    pub fn open(&mut self, traces: Vec<(TraceId, StoredTrace)>, tuning: &Tuning) {
        let open = |(id, stored)| Box::new(OpenTrace::new(id, stored, tuning, &self.parts));
        let opened: Vec<_> = traces.into_par_iter().with_max_len(SHARE).map(open).collect();
        for mut open in opened {
            if let Some(old) = self.traces.get(&open.trace.id) {
                open.succeed(old);
            }
            self.traces.insert(open.trace.id, open);
        }
    }

    /// Reads back as many of the traces as fit in memory at once, and returns how many.
    pub async fn reopen_some(&mut self, ids: &[TraceId], tuning: &Tuning) -> anyhow::Result<usize> {
        self.wait_for(ids).await?;
        let unwritten: Vec<_> = self.unwritten().flat_map(|it| it.known_traces(ids, &[])).collect();
        let (store, max_bytes) = (&self.parts.store, tuning.limits.run_memory());
        let load = || store.load_beside(ids, &unwritten, max_bytes);
        let (mut traces, done) = store.retry(load).await?;
        let ids = &ids[..done];
        // One that does not fit is read back as its last row, which must then be up to date.
        for id in ids {
            self.traces.get_mut(id).into_iter().for_each(|open| open.save(&self.batch));
        }
        for chunk in self.unwritten() {
            chunk.copy_into(ids, &mut traces)?;
        }
        self.open(
            ids.iter().map(|id| (*id, traces.remove(id).unwrap_or_default())).collect(),
            tuning,
        );
        Ok(done)
    }

    pub async fn reopen_all(&mut self, mut ids: &[TraceId], tuning: &Tuning) -> anyhow::Result<()> {
        while !ids.is_empty() {
            ids = &ids[self.reopen_some(ids, tuning).await?..];
        }
        Ok(())
    }

    /// The rows that ClickHouse may not hold yet.
    pub fn unwritten(&mut self) -> impl Iterator<Item = &Chunk> {
        self.writing.iter().chain(self.batch.chunks())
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
    ///
    /// What is before `replay_end` has its trace judged even if none of it is new.
    pub async fn add(
        &mut self,
        arrivals: Vec<(TraceId, Arrivals)>,
        tuning: &Tuning,
        behind: bool,
        replay_end: Position,
    ) -> anyhow::Result<bool> {
        let now = Instant::now();
        let work: Vec<_> =
            arrivals.into_iter().map(|(id, items)| (id, items, self.traces.remove(&id))).collect();
        let (status, batch) = (&self.parts.status, &self.batch);
        let add = |(id, items, open): (TraceId, Arrivals, Option<Box<OpenTrace>>)| {
            let Some(mut open) = open else {
                batch.add(Some(id), guarded(status, || items.into_plain_rows(id, tuning))?);
                return Some((None, None));
            };
            let may_lag = items.may_lag;
            open.stale |= items.since.position < replay_end;
            open.drop_draft();
            // After a panic the trace may count items as stored that are not, so it is read again.
            let rows = guarded(status, || open.trace.add(items, tuning, status))?;
            open.heard = now;
            open.stale |= !rows.spans.is_empty() || !rows.logs.is_empty();
            batch.add(Some(id), rows);
            let is_done = open.trace.has_root() && !open.reopened && !may_lag;
            let is_light = !open.is_heavy() && open.bytes() < FINISHED_BYTES / 8;
            open.closing = behind && is_done && is_light;
            Some(if open.closing && open.begin_judging(&self.parts, tuning).is_none() {
                (None, self.settle(open, Closing::UnderBacklog))
            } else {
                (Some(open), None)
            })
        };
        let added: Vec<_> = work.into_par_iter().with_max_len(SHARE).map(add).collect();
        let whole = added.iter().all(Option::is_some);
        let (mut turns, mut full) = (Vec::new(), Vec::new());
        for (open, closed) in added.into_iter().flatten() {
            self.closed.extend(closed);
            let Some(mut open) = open else { continue };
            if open.closing {
                open.stale = true;
                turns.push(open.trace.id);
            } else if open.trace.is_full(tuning) {
                full.push(open.trace.id);
            }
            self.traces.insert(open.trace.id, open);
        }
        self.close(turns, Closing::UnderBacklog, tuning).await?;
        self.judge_and_tell(full, tuning).await?;
        Ok(whole)
    }

    /// Judges the runs that have changed.
    pub async fn judge_all(&mut self, tuning: &Tuning) -> anyhow::Result<()> {
        self.judge_and_tell(self.ids(|open| open.stale), tuning).await
    }

    /// Judges the runs that have changed, but for the heavy ones. Returns those, whose rest ends.
    pub async fn judge_light(&mut self, tuning: &Tuning) -> anyhow::Result<Vec<TraceId>> {
        let stale = self.ids(|open| open.stale).into_iter();
        let (mut heavy, light): (Vec<_>, _) =
            stale.partition(|id| self.is_for_background(id, tuning));
        for id in &heavy {
            self.traces.entry(*id).and_modify(|open| open.rests_until = Instant::now());
        }
        heavy.extend(self.background.judging());
        self.judge_and_tell(light, tuning).await?;
        Ok(heavy)
    }

    /// Whether the run has changed, and has had no verdict since that time.
    pub fn owes_verdict(&self, id: &TraceId, since: Instant) -> bool {
        let owes = |open: &OpenTrace| open.stale && open.judged < Some(since);
        self.background.is_judging(id) || self.traces.get(id).is_some_and(|open| owes(open))
    }

    /// Judges the runs that have changed, and that a restart could not read back.
    pub async fn judge_parts(&mut self, tuning: &Tuning) -> anyhow::Result<()> {
        let due = self.ids(|open| open.stale && open.trace.gap == Some(Gap::TooLarge));
        self.judge_and_tell(due, tuning).await
    }

    /// Judges the runs that have changed and are rested.
    pub async fn judge_rested(&mut self, tuning: &Tuning, behind: bool) -> anyhow::Result<()> {
        let began = Instant::now();
        if !behind || self.rests_until <= began {
            let due = self.ids(|open| open.stale && open.rests_until <= began);
            let due = self.judge_heavy_aside(due, behind, tuning);
            self.judge_and_tell(due, tuning).await?;
            self.rests_until = Instant::now() + began.elapsed() * BACKLOG_REST_FACTOR;
        }
        Ok(())
    }

    pub async fn judge_and_tell(
        &mut self,
        ids: Vec<TraceId>,
        tuning: &Tuning,
    ) -> anyhow::Result<()> {
        let judged = self.judge(ids, false, tuning).await?;
        self.tell(&judged);
        Ok(())
    }

    /// Makes the latest verdicts of open runs known.
    fn tell(&mut self, ids: &[TraceId]) {
        for id in ids {
            let Some(open) = self.traces.get_mut(id) else { continue };
            if open.latest.is_some() {
                // Readers of the event must find the run. The old one is freed outside the lock.
                let _replaced = self.latest.write().insert(*id, open.latest.clone());
            }
            open.announce(&self.parts, false);
            open.begin_part_if_full();
        }
    }

    /// The runs that have been quiet long enough, and those that must make room.
    pub fn due_to_close(&self, tuning: &Tuning) -> Vec<TraceId> {
        let (timing, limit) = (tuning.runs, tuning.limits.open_runs_memory.0 as usize);
        let elsewhere = self.background.bytes();
        let limit = limit.saturating_sub(elsewhere);
        let now = Instant::now();
        let (mut due, mut lively) = (Vec::new(), Vec::new());
        for (id, open) in &self.traces {
            let finished = open.has_ended();
            let bytes = open.bytes();
            // A large run whose root came first would otherwise be read back for each request.
            let waiting = if finished { bytes.min(FINISHED_BYTES / 8) } else { 0 };
            let patience =
                if finished { timing.close_after.max(open.linger()) } else { timing.idle_timeout };
            if now - open.heard >= patience {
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
        let count = self.traces.len() + self.background.judging().len() - due.len();
        self.parts.status.open_runs.set(count as i64);
        self.parts.status.open_runs_bytes.set((kept + elsewhere) as i64);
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
    pub async fn close(
        &mut self,
        mut ids: Vec<TraceId>,
        how: Closing,
        tuning: &Tuning,
    ) -> anyhow::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        if how == Closing::Usual && self.parts.store.is_shared() {
            self.catch_up(&ids, tuning).await?;
        }
        let mut due = Vec::new();
        for id in &ids {
            let Some(open) = self.traces.get_mut(id) else { continue };
            open.closing = true;
            due.extend((!open.is_final()).then_some(*id));
        }
        let judged = self.judge(due, true, tuning).await?;
        ids.extend(judged.iter().filter(|id| self.traces.get(id).is_some_and(|open| open.closing)));
        let closing: Vec<_> = ids.iter().filter_map(|id| self.traces.remove(id)).collect();
        self.tell(&judged);
        let places = closing.iter().filter_map(|open| open.place).collect();
        let settle = |open| self.settle(open, how);
        let closed: Vec<_> =
            closing.into_par_iter().with_max_len(SHARE).filter_map(settle).collect();
        self.closed.extend(closed);
        match how {
            Closing::Usual | Closing::UnderBacklog => {
                self.follow_up(places, None, Closing::Corrected).await
            }
            Closing::Rescanned => self.follow_up(places, None, Closing::CorrectedQuietly).await,
            Closing::Corrected | Closing::CorrectedQuietly => Ok(()),
        }
    }

    /// Reads again the runs whose root may have gone to another collector, so that closing them
    /// does not replace its verdict with a poorer one.
    async fn catch_up(&mut self, ids: &[TraceId], tuning: &Tuning) -> anyhow::Result<()> {
        let unended = ids.iter().filter_map(|id| self.traces.get(id)).filter(|it| !it.has_ended());
        let tallies: Vec<_> = unended.filter_map(|open| open.tally()).collect();
        let store = &self.parts.store;
        let overtaken = store.retry(|| store.overtaken(&tallies)).await?;
        self.reopen_all(&overtaken, tuning).await?;
        overtaken.iter().for_each(|id| self.touch(id));
        Ok(())
    }

    /// Returns the run's entry for [`Self::closed`], if other collectors may add to it.
    fn settle(&self, mut open: Box<OpenTrace>, how: Closing) -> Option<Closed> {
        if open.unsaved {
            let kept =
                open.latest.clone().filter(|_| how != Closing::UnderBacklog && !open.is_guest);
            let _replaced = self.latest.write().insert(open.trace.id, kept);
        }
        open.save(&self.batch);
        match how {
            Closing::Usual | Closing::UnderBacklog => open.announce(&self.parts, true),
            Closing::Corrected => open.announce_findings(&self.parts),
            Closing::Rescanned | Closing::CorrectedQuietly => {}
        }
        let is_new = matches!(how, Closing::Usual | Closing::UnderBacklog);
        let closed = || Closed { id: open.trace.id, tally: open.tally(), place: open.place };
        (is_new && self.parts.store.is_shared()).then(closed)
    }

    /// The earliest of the turns to correct, as far as they are to be closed alike.
    pub fn take_corrections(&mut self) -> Option<(Vec<TraceId>, Closing)> {
        let how = *self.corrections.first_key_value()?.1;
        let mut ids = Vec::new();
        while ids.len() < CORRECTIONS_AT_ONCE
            && let Some(next) = self.corrections.first_entry().filter(|next| *next.get() == how)
        {
            let id = next.remove_entry().0.1;
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        Some((ids, how))
    }

    pub fn batch_bytes(&mut self) -> usize {
        self.batch.bytes() + self.conversations.unsaved_bytes()
    }

    /// The batch, with a row for each verdict that had none. It must be written next.
    pub fn take_batch(&mut self) -> Arc<[Chunk]> {
        let unsaved: Vec<_> = self.traces.values_mut().filter(|open| open.unsaved).collect();
        unsaved.into_par_iter().with_max_len(SHARE).for_each(|open| open.save(&self.batch));
        self.conversations.save(&self.batch);
        self.writing = self.batch.take().into();
        self.writing.clone()
    }

    pub fn note_written(&mut self) {
        self.writing = Arc::default();
        self.conversations.drop_stored(conversations_bytes(&self.parts.tuning.get()));
    }

    /// Lets go of closed runs, except those whose rows are still to be written.
    pub fn drop_stored(&mut self) {
        let unwritten: HashSet<&TraceId> = self.batch.chunks().flat_map(|it| &it.judged).collect();
        let is_open = |id: &TraceId| self.traces.contains_key(id) || self.background.is_judging(id);
        let gone: Vec<_> = self
            .latest
            .write()
            .extract_if(|id, run| !unwritten.contains(id) && (run.is_none() || !is_open(id)))
            .collect();
        // Freed here, outside the lock that the gate reads under.
        drop(gone);
    }
}
