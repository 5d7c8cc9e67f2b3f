//! The pipeline's loop: read, sort into traces, judge, write.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use rayon::prelude::*;
use spanwarden_core::model::{Time, TraceId};
use spanwarden_store::StoredTrace;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::commit::{Checkpoint, Commit};
use super::intake::Intake;
use super::open::{Closed, Closing, OpenRuns};
use super::trace::guarded;
use super::waiting::Waiting;
use super::{Latest, Order, Parts};
use crate::journal::{Position, Reader};
use crate::tuning::Tuning;

/// The weight taken in at once. Larger rounds cost memory, and are no faster.
const ROUND_BYTES: usize = 4 << 20;
/// With this weight of items waiting for their traces, no more is taken in.
const WAITING_BYTES: usize = 24 << 20;
/// After a short round, the wait that lets a trickle of requests share the next one.
const ROUND_PAUSE: Duration = Duration::from_millis(20);
const TICK: Duration = Duration::from_millis(100);
/// ClickHouse asks for about one insert a second.
const BATCH_AGE: Duration = Duration::from_secs(1);
const BATCH_BYTES: usize = 24 << 20;
/// The journal holds secrets unmasked, so a segment does not stay open for long.
const SEGMENT_AGE: Duration = Duration::from_mins(1);
/// Correcting turns rests this many times as long as it took, unless this many are waiting.
const CORRECTION_REST_FACTOR: u32 = 4;
const MAX_CORRECTIONS: usize = 10_000;

struct Writing {
    oldest: Option<Time>,
    closed: Vec<Closed>,
    task: JoinHandle<anyhow::Result<()>>,
}

pub(super) struct Worker {
    parts: Parts,
    runs: OpenRuns,
    reader: Reader,
    waiting: Waiting,
    /// Requests before this were acknowledged by an earlier process, which may have stored their
    /// spans and died before it stored their runs.
    replay_end: Position,
    batch_from: Position,
    /// When the batch's first request arrived.
    batch_oldest: Option<Time>,
    batch_incomplete: bool,
    writing: Option<Writing>,
    /// Runs of the checkpoint that are not open again yet.
    resuming: Vec<TraceId>,
    /// Closed and stored runs, to which another collector may have added meanwhile.
    to_recheck: Vec<Closed>,
    /// The last checkpoint lists runs that were only still to be rechecked.
    lists_closed: bool,
    corrects_from: Instant,
    last_commit: Instant,
    last_seal: Instant,
}

impl Worker {
    pub fn new(parts: Parts, latest: Latest, checkpoint: &Checkpoint) -> Self {
        Self {
            runs: OpenRuns::new(parts.clone(), latest),
            reader: parts.journal.reader(checkpoint.journal),
            waiting: Waiting::default(),
            replay_end: parts.journal.end(),
            batch_from: checkpoint.journal,
            batch_oldest: None,
            batch_incomplete: false,
            writing: None,
            resuming: Vec::new(),
            to_recheck: Vec::new(),
            lists_closed: false,
            corrects_from: Instant::now(),
            last_commit: Instant::now(),
            last_seal: Instant::now(),
            parts,
        }
    }

    pub async fn run(
        mut self,
        resume: Vec<TraceId>,
        mut orders: mpsc::Receiver<(Order, oneshot::Sender<()>)>,
    ) -> anyhow::Result<()> {
        self.resuming = HashSet::from_iter(resume).into_iter().collect();
        while !self.resuming.is_empty() {
            let (ids, tuning) = (self.resuming.clone(), self.parts.tuning.get());
            let done = self.runs.reopen_some(&ids, &tuning).await?;
            self.resuming.drain(..done).for_each(|id| self.runs.touch(&id));
            self.keep_up(&tuning, true).await?;
        }
        let mut was_idle = false;
        loop {
            let idle = self.runs.is_empty() && self.writing.is_none() && !self.has_work();
            if idle && !was_idle {
                // The allocator returns free memory to the system only while it is being used.
                rayon::broadcast(|_| mimalloc::collect(false));
                mimalloc::collect(true);
            }
            was_idle = idle;
            let order = tokio::select! {
                order = orders.recv() => match order {
                    None => return Ok(()),
                    order => order,
                },
                woken = self.wait(if idle { BATCH_AGE } else { TICK }) => woken.map(|()| None)?,
            };
            if let Some((order, done)) = order {
                self.carry_out(order).await?;
                let _ = done.send(());
            } else if (1..ROUND_BYTES / 4).contains(&self.round().await?) {
                tokio::time::sleep(ROUND_PAUSE).await;
            }
        }
    }

    /// Until there is something for a round to do, or the time is over. Cancel-safe.
    async fn wait(&mut self, longest: Duration) -> anyhow::Result<()> {
        let has_room = self.waiting.weight() < WAITING_BYTES;
        tokio::select! {
            () = self.reader.wait(), if has_room => {}
            done = self.runs.background.next() => self.runs.take_back(done?),
            () = tokio::time::sleep(longest) => {}
        }
        Ok(())
    }

    /// Every item before this is in a batch.
    fn taken_in(&self) -> Position {
        self.waiting.since().map_or(self.reader.position(), |since| since.position)
    }

    async fn carry_out(&mut self, order: Order) -> anyhow::Result<()> {
        if matches!(order, Order::Forget(_)) {
            self.parts.journal.seal().await;
        }
        let end = self.parts.journal.end();
        while self.taken_in() < end {
            self.wait(TICK).await?;
            self.round().await?;
        }
        let tuning = self.parts.tuning.get();
        match order {
            Order::Store => self.judge_all(&tuning).await?,
            Order::Close { only_imported } => {
                self.finish_judging(&tuning).await?;
                self.runs.close(self.runs.all(only_imported), Closing::Usual, &tuning).await?;
            }
            Order::Forget(ids) => {
                self.runs.wait_for(&ids).await?;
                ids.iter().for_each(|id| self.runs.forget(id));
                self.settle_up(&tuning).await?;
                let store = &self.parts.store;
                store.retry(|| store.forget_memories(&ids)).await?;
                self.runs.conversations.held.clear();
            }
            Order::Rejudge(ids) => self.rejudge(&ids, Closing::Rescanned, &tuning).await?,
        }
        self.settle_up(&tuning).await
    }

    /// Gives each run that has changed a verdict, and goes on with others while heavy ones get theirs.
    async fn judge_all(&mut self, tuning: &Tuning) -> anyhow::Result<()> {
        let asked = Instant::now();
        let mut heavy = self.runs.judge_light(tuning).await?;
        while !heavy.is_empty() {
            self.wait(ROUND_PAUSE).await?;
            self.round().await?;
            heavy.retain(|id| self.runs.owes_verdict(id, asked));
        }
        Ok(())
    }

    /// Applies the verdicts that are being worked out in the background, and begins no others.
    async fn finish_judging(&mut self, tuning: &Tuning) -> anyhow::Result<()> {
        loop {
            self.runs.apply_finished(|id| self.waiting.has(id), tuning).await?;
            let Some(id) = self.runs.background.judging().next() else { return Ok(()) };
            self.runs.wait_for(&[id]).await?;
        }
    }

    /// Stores all that there is, and all that follows from it.
    async fn settle_up(&mut self, tuning: &Tuning) -> anyhow::Result<()> {
        loop {
            while !self.runs.corrections.is_empty() {
                self.correct(tuning).await?;
            }
            self.commit_and_wait().await?;
            if self.to_recheck.is_empty() {
                return Ok(());
            }
            self.recheck(tuning).await?;
        }
    }

    async fn commit_and_wait(&mut self) -> anyhow::Result<()> {
        if self.has_work() {
            self.commit().await?;
        }
        self.finish_writing().await
    }

    /// A trace or a conversation can reach two collectors, as when an agent calls a service with a
    /// sidecar of its own. Whichever stores its part last sees the other's, and judges the whole.
    async fn recheck(&mut self, tuning: &Tuning) -> anyhow::Result<()> {
        let (closed, store) = (std::mem::take(&mut self.to_recheck), &self.parts.store);
        if closed.is_empty() {
            return Ok(());
        }
        let tallies: Vec<_> = closed.iter().filter_map(|it| it.tally).collect();
        let overtaken = store.retry(|| store.overtaken(&tallies)).await?;
        let places: Vec<_> = closed.iter().filter_map(|it| it.place).collect();
        let places = store.retry(|| store.written_by_others(&places, |it| it.conversation)).await?;
        self.runs.follow_up(places, Some(Instant::now()), Closing::Corrected).await?;
        self.rejudge(&overtaken, Closing::Usual, tuning).await
    }

    /// Judges the first of the turns that a late one has outdated.
    async fn correct(&mut self, tuning: &Tuning) -> anyhow::Result<()> {
        let began = Instant::now();
        if let Some((ids, how)) = self.runs.take_corrections() {
            self.rejudge(&ids, how, tuning).await?;
            self.corrects_from = Instant::now() + began.elapsed() * CORRECTION_REST_FACTOR;
        }
        Ok(())
    }

    async fn rejudge(
        &mut self,
        ids: &[TraceId],
        how: Closing,
        tuning: &Tuning,
    ) -> anyhow::Result<()> {
        self.runs.wait_for(ids).await?;
        let (open, closed): (Vec<_>, Vec<_>) = ids.iter().partition(|id| self.runs.contains(id));
        // An open run is read again too, for what people have said of its findings.
        for id in &open {
            self.runs.reopen_some(&[*id], tuning).await?;
            self.runs.touch(id);
        }
        self.runs.judge_and_tell(open, tuning).await?;
        let mut rest = &closed[..];
        while !rest.is_empty() {
            let loaded;
            (loaded, rest) = rest.split_at(self.runs.reopen_some(rest, tuning).await?);
            loaded.iter().for_each(|id| self.runs.touch(id));
            self.runs.close(loaded.to_vec(), how, tuning).await?;
            if self.runs.batch_bytes() >= BATCH_BYTES {
                let waiting = self.resuming.len();
                self.resuming.extend(rest);
                self.commit().await?;
                self.resuming.truncate(waiting);
            }
        }
        Ok(())
    }

    /// Takes in what the journal has, up to a round's worth, and returns how much that was.
    async fn round(&mut self) -> anyhow::Result<usize> {
        let tuning = self.parts.tuning.get();
        self.runs.apply_finished(|id| self.waiting.has(id), &tuning).await?;
        let mut intake = self.waiting.release(|id| self.runs.background.holds(id));
        let bytes = self.read_into(&mut intake, &tuning)?;
        let behind = bytes >= ROUND_BYTES / 2;

        let stored = self.open_new(&intake, &tuning).await?;
        self.runs.read_back(stored)?;
        self.waiting.hold(&mut intake, |id| self.runs.background.holds(id));
        let arrivals = intake.by_trace.into_iter().collect();
        self.batch_incomplete |= !self.runs.add(arrivals, &tuning, behind, self.replay_end).await?;
        self.keep_up(&tuning, behind).await?;
        Ok(bytes)
    }

    /// Adds a round's worth of requests, which all cores sort by trace, and returns their weight.
    fn read_into(&mut self, intake: &mut Intake, tuning: &Tuning) -> anyhow::Result<usize> {
        let room = if self.waiting.weight() < WAITING_BYTES { ROUND_BYTES } else { 0 };
        let (mut entries, mut bytes, mut at) = (Vec::new(), 0, self.reader.position());
        while bytes < room
            && let Some(entry) = self.reader.next_entry()?
        {
            bytes += entry.weight();
            self.batch_oldest.get_or_insert(entry.arrived);
            entries.push((entry, std::mem::replace(&mut at, self.reader.position())));
        }
        let waited = intake.by_trace.values().map(|items| items.since.arrived);
        self.batch_oldest = waited.chain(self.batch_oldest).min();
        self.report();
        let (status, batch) = (&*self.parts.status, &self.runs.batch);
        let sort = |(entry, at)| guarded(status, || Intake::of(entry, at, batch, tuning, status));
        let sorted: Vec<_> = entries.into_par_iter().with_max_len(1).map(sort).collect();
        self.batch_incomplete |= sorted.iter().any(Option::is_none);
        intake.by_trace.reserve(sorted.iter().flatten().map(|it| it.by_trace.len()).sum());
        sorted.into_iter().flatten().for_each(|request| intake.append(request));
        Ok(bytes)
    }

    /// Opens the agents' traces that have no past, and returns the traces that have one.
    async fn open_new(&mut self, intake: &Intake, tuning: &Tuning) -> anyhow::Result<Vec<TraceId>> {
        let (mut agents, mut others) = (Vec::new(), Vec::new());
        let is_open = |id| self.runs.contains(id) || self.runs.background.holds(id);
        for (id, arrivals) in intake.by_trace.iter().filter(|(id, _)| !is_open(*id)) {
            if arrivals.from_agent { agents.push(*id) } else { others.push(*id) }
        }
        if agents.is_empty() && others.is_empty() {
            return Ok(Vec::new());
        }
        let store = &self.parts.store;
        let stored = store.retry(|| store.known_traces(&agents, &others)).await?;
        let mut known = HashSet::from_iter(stored);
        for chunk in self.runs.unwritten() {
            known.extend(chunk.known_traces(&agents, &others));
        }
        let new = agents.into_iter().filter(|id| !known.contains(id));
        self.runs.open(new.map(|id| (id, StoredTrace::default())).collect(), tuning);
        Ok(known.into_iter().collect())
    }

    /// Judges, closes and writes whatever is due.
    async fn keep_up(&mut self, tuning: &Tuning, behind: bool) -> anyhow::Result<()> {
        let due = self.runs.close_heavy_aside(self.runs.due_to_close(tuning), tuning);
        self.runs.close(due, Closing::Usual, tuning).await?;
        self.runs.judge_rested(tuning, behind).await?;
        if self.corrects_from <= Instant::now() {
            self.correct(tuning).await?;
        }
        while self.runs.corrections.len() > MAX_CORRECTIONS {
            self.correct(tuning).await?;
        }
        if self.writing.as_ref().is_some_and(|writing| writing.task.is_finished()) {
            self.finish_writing().await?;
        }
        self.recheck(tuning).await?;
        let aged = self.writing.is_none() && self.last_commit.elapsed() >= BATCH_AGE;
        if self.runs.batch_bytes() >= BATCH_BYTES || (aged && self.has_work()) {
            self.commit().await?;
        } else if aged {
            self.runs.drop_stored();
        }
        if self.last_seal.elapsed() >= SEGMENT_AGE {
            self.last_seal = Instant::now();
            self.parts.journal.seal().await;
        }
        Ok(())
    }

    fn has_work(&mut self) -> bool {
        self.reader.position() > self.batch_from
            || self.runs.batch_bytes() > 0
            || self.lists_closed
            || !self.runs.corrections.is_empty()
            || self.runs.has_unsaved()
            || !self.runs.closed.is_empty()
    }

    /// Starts writing the batch, once the one before it is written.
    async fn commit(&mut self) -> anyhow::Result<()> {
        let tuning = self.parts.tuning.get();
        if self.parts.outbox.is_some() {
            // A span is forwarded once, so its verdict cannot wait.
            self.runs.judge_all(&tuning).await?;
        } else {
            self.runs.judge_parts(&tuning).await?;
        }
        self.finish_writing().await?;
        let batch = self.runs.take_batch();
        let to_recheck = self.to_recheck.iter().chain(&self.runs.closed).map(|closed| closed.id);
        let to_recheck: Vec<_> = to_recheck.collect();
        self.lists_closed = !to_recheck.is_empty();
        let open = [self.runs.unsettled(), self.resuming.clone(), to_recheck].concat();
        let taken_in = self.taken_in();
        let commit = Commit {
            batch,
            from: std::mem::replace(&mut self.batch_from, taken_in),
            to: self.reader.position(),
            checkpoint: Checkpoint::new(taken_in, open),
            incomplete: std::mem::take(&mut self.batch_incomplete),
        };
        // It copies megabytes and syncs files, which is no work for an async thread.
        let (parts, runtime) = (self.parts.clone(), tokio::runtime::Handle::current());
        let task = tokio::task::spawn_blocking(move || runtime.block_on(commit.carry_out(&parts)));
        self.writing = Some(Writing {
            oldest: self.batch_oldest.take(),
            closed: std::mem::take(&mut self.runs.closed),
            task,
        });
        self.last_commit = Instant::now();
        Ok(())
    }

    async fn finish_writing(&mut self) -> anyhow::Result<()> {
        if let Some(writing) = self.writing.take() {
            writing.task.await??;
            self.to_recheck.extend(writing.closed);
            self.runs.note_written();
        }
        self.runs.drop_stored();
        self.report();
        Ok(())
    }

    fn report(&mut self) {
        let status = &self.parts.status;
        let oldest = self.writing.as_ref().and_then(|writing| writing.oldest).or(self.batch_oldest);
        let oldest = oldest.into_iter().chain(self.waiting.since().map(|it| it.arrived)).min();
        status.oldest_unstored.set(oldest.map_or(0, |time| time.0));
        let skipped = self.reader.take_skipped_bytes();
        if skipped > 0 {
            status.journal_damaged_bytes.inc_by(skipped);
            tracing::warn!(
                "skipped {skipped} torn or corrupt bytes of the journal; after a crash, that is a request that was never acknowledged"
            );
        }
    }
}
