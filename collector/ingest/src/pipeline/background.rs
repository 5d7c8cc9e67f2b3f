//! Reads traces back, and judges heavy runs, beside the pipeline's loop, so that other runs'
//! findings do not wait for them.
//!
//! Nothing here changes what is known or stored. A run comes back with a verdict that the loop then
//! applies as if it had just worked it out, or drops if something that it rests on has changed.
//! Whatever needs a trace at once calls [`OpenRuns::wait_for`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use spanwarden_core::model::{Text, TraceId};
use spanwarden_store::{IDS_PER_QUERY, StoredTrace};
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, spawn_blocking};

use super::open::{BACKLOG_REST_FACTOR, Closing, OpenRuns};
use super::open_trace::OpenTrace;
use crate::tuning::Tuning;

/// Each may hold as much as one run may. With two, a large trace holds up no other.
const MAX_READS: usize = 2;

pub enum Done {
    Read { traces: Vec<OpenTrace>, did_not_fit: Vec<TraceId> },
    Judged(Box<OpenTrace>),
}

pub struct Background {
    tasks: JoinSet<anyhow::Result<Done>>,
    to_read: HashSet<TraceId>,
    reading: HashSet<TraceId>,
    reads: usize,
    /// Each with its size.
    judging: HashMap<TraceId, usize>,
    cores: Arc<Semaphore>,
    /// The runs that are back, and whose verdicts are still to be applied.
    returned: Vec<TraceId>,
    /// Under a backlog, no live verdict is begun before this.
    rests_until: Instant,
}

impl Background {
    pub fn new() -> Self {
        Self {
            tasks: JoinSet::new(),
            to_read: HashSet::default(),
            reading: HashSet::default(),
            reads: 0,
            judging: HashMap::default(),
            // A run takes one at a time, so it never holds up another heavy one by itself.
            cores: Arc::new(Semaphore::new((rayon::current_num_threads() / 2).max(2))),
            returned: Vec::new(),
            rests_until: Instant::now(),
        }
    }

    /// Whether the trace can take no items for now.
    pub fn holds(&self, id: &TraceId) -> bool {
        self.is_judging(id) || self.reading.contains(id) || self.to_read.contains(id)
    }

    pub fn is_judging(&self, id: &TraceId) -> bool {
        self.judging.contains_key(id)
    }

    pub fn judging(&self) -> impl ExactSizeIterator<Item = TraceId> {
        self.judging.keys().copied()
    }

    /// Of the runs that are being judged.
    pub fn bytes(&self) -> usize {
        self.judging.values().sum()
    }

    pub fn is_idle(&self) -> bool {
        self.tasks.is_empty()
    }

    /// The next task to end, for [`OpenRuns::take_back`]. It never comes if there is none.
    /// Cancel-safe.
    pub async fn next(&mut self) -> anyhow::Result<Done> {
        match self.tasks.join_next().await {
            Some(ended) => ended?,
            None => std::future::pending().await,
        }
    }
}

impl OpenRuns {
    /// Has stored traces opened again, these and any that were left over.
    pub fn read_back(&mut self, ids: Vec<TraceId>) -> anyhow::Result<()> {
        self.background.to_read.extend(ids);
        if self.background.to_read.is_empty() || self.background.reads == MAX_READS {
            return Ok(());
        }
        let mut ids: Vec<_> =
            self.background.to_read.extract_if(|_| true).take(IDS_PER_QUERY).collect();
        // These are taken first, so that a row that is written meanwhile is in the one or the other.
        let mut unwritten = BTreeMap::new();
        for chunk in self.unwritten() {
            chunk.copy_into(&ids, &mut unwritten)?;
        }
        self.background.reading.extend(&ids);
        self.background.reads += 1;
        let (parts, runtime) = (self.parts.clone(), tokio::runtime::Handle::current());
        self.background.tasks.spawn_blocking(move || {
            let (store, tuning) = (&parts.store, parts.tuning.get());
            let held: Vec<_> = unwritten.keys().copied().collect();
            let read = store.retry(|| store.load_beside(&ids, &held, tuning.limits.run_memory()));
            let (mut stored, done) = runtime.block_on(read)?;
            let did_not_fit = ids.split_off(done);
            let open = |id| {
                let rows = [stored.remove(&id), unwritten.remove(&id)].into_iter().flatten();
                OpenTrace::new(id, rows.reduce(joined).unwrap_or_default(), &tuning, &parts)
            };
            Ok(Done::Read { traces: ids.into_iter().map(open).collect(), did_not_fit })
        });
        Ok(())
    }

    /// Sends off the heavy ones of the runs that are due to close, and returns the others. So that
    /// memory stays bounded, those for which there is no room are returned too.
    pub fn close_heavy_aside(&mut self, mut due: Vec<TraceId>, tuning: &Tuning) -> Vec<TraceId> {
        due.retain(|id| {
            let needs_verdict = self.traces.get(id).is_some_and(|open| !open.is_final());
            !(needs_verdict && self.is_for_background(id, tuning) && self.send(id, true, tuning))
        });
        due
    }

    /// The same for runs that are due a live verdict. A heavy one that cannot go now can wait.
    pub fn judge_heavy_aside(
        &mut self,
        due: Vec<TraceId>,
        behind: bool,
        tuning: &Tuning,
    ) -> Vec<TraceId> {
        let (heavy, others): (Vec<_>, _) =
            due.into_iter().partition(|id| self.is_for_background(id, tuning));
        if !behind || self.background.rests_until <= Instant::now() {
            for id in heavy {
                self.send(&id, false, tuning);
            }
        }
        others
    }

    pub(super) fn is_for_background(&self, id: &TraceId, tuning: &Tuning) -> bool {
        // A span is forwarded with its verdict, which the next commit would have to wait for.
        self.parts.outbox.is_none()
            && self.traces.get(id).is_some_and(|open| open.is_heavy() && open.stands_alone(tuning))
    }

    /// Returns false if there is no room.
    fn send(&mut self, id: &TraceId, closing: bool, tuning: &Tuning) -> bool {
        let held = self.background.bytes();
        let bytes = held + self.traces.get(id).map_or(0, |open| open.bytes());
        if held > 0 && bytes as u64 > tuning.limits.run_memory() {
            return false;
        }
        let Some(mut open) = self.traces.remove(id) else { return false };
        open.save(&self.batch);
        (open.stale, open.closing) = (true, closing);
        self.prepare(open, None);
        true
    }

    /// `earlier` is what the turn before it left, once it is known that there is a conversation.
    fn prepare(&mut self, mut open: Box<OpenTrace>, earlier: Option<Text>) {
        self.background.judging.insert(open.trace.id, open.bytes());
        let (parts, cores) = (self.parts.clone(), self.background.cores.clone());
        self.background.tasks.spawn(async move {
            let _core = cores.acquire().await?;
            let work = move || {
                open.prepare(earlier, &parts, &parts.tuning.get());
                Done::Judged(open)
            };
            Ok(spawn_blocking(work).await?)
        });
    }

    pub fn take_back(&mut self, done: Done) {
        let background = &mut self.background;
        match done {
            Done::Read { traces, did_not_fit } => {
                background.reads -= 1;
                for open in traces {
                    background.reading.remove(&open.trace.id);
                    self.traces.insert(open.trace.id, Box::new(open));
                }
                for id in did_not_fit {
                    background.reading.remove(&id);
                    background.to_read.insert(id);
                }
            }
            Done::Judged(open) => {
                background.judging.remove(&open.trace.id);
                background.returned.push(open.trace.id);
                background.rests_until = Instant::now() + open.judging_took * BACKLOG_REST_FACTOR;
                self.traces.insert(open.trace.id, open);
            }
        }
    }

    /// Returns once each of the traces is either open here or left alone.
    pub async fn wait_for(&mut self, ids: &[TraceId]) -> anyhow::Result<()> {
        for id in ids {
            while self.background.is_judging(id) || self.background.reading.contains(id) {
                let done = self.background.next().await?;
                self.take_back(done);
            }
            self.background.to_read.remove(id);
        }
        Ok(())
    }

    /// Takes back what is done, and applies the verdicts. A run that has more items waiting, as
    /// `has_news` says, does not close.
    pub async fn apply_finished(
        &mut self,
        has_news: impl Fn(&TraceId) -> bool,
        tuning: &Tuning,
    ) -> anyhow::Result<()> {
        while let Some(ended) = self.background.tasks.try_join_next() {
            self.take_back(ended??);
        }
        while let Some(id) = self.background.returned.pop() {
            let Some(open) = self.traces.get_mut(&id).filter(|open| open.stale) else { continue };
            if open.closing && has_news(&id) {
                open.rests_until = Instant::now();
            } else if let Some(place) = open.place.filter(|_| !open.is_prepared()) {
                let earlier = self.conversations.memory_before(&self.parts.store, place).await?;
                if let Some(open) = self.traces.remove(&id) {
                    self.prepare(open, Some(earlier));
                }
            } else if open.closing {
                self.close(vec![id], Closing::Usual, tuning).await?;
            } else {
                self.judge_and_tell(vec![id], tuning).await?;
            }
        }
        Ok(())
    }
}

fn joined(mut trace: StoredTrace, more: StoredTrace) -> StoredTrace {
    trace.content.extend(more.content);
    trace.spans.extend(more.spans);
    trace.logs.extend(more.logs);
    trace.run = trace.run.into_iter().chain(more.run).max_by_key(|row| row.revision);
    trace
}
