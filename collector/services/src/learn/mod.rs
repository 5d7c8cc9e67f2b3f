//! Error patterns and behaviours, kept up to date from the stored runs.
//!
//! Guarantees:
//! - Counts come from the latest revision of each run. All that is stored is each pattern's
//!   definition, and the pattern that each bucket belongs to.
//! - After a flush, the API answers as of that flush. Otherwise a pass follows soon after a run
//!   closes, and none runs while nothing does.
//! - A pass reads the runs that are new. All are read at the start, after an edit, an erasure or a
//!   rescan, and a few times a day.
//! - What a person decided is never overwritten by a pattern that a collector finds.

pub mod behaviours;
pub mod edit;
pub mod erase;
pub mod inspection;
mod merges;
mod pass;
pub mod patterns;
mod tables;
mod tallies;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use spanwarden_ingest::journal::Journal;
use spanwarden_ingest::pipeline::{Parts, Pipeline};
use spanwarden_ingest::tuning::Live;
use spanwarden_runtime::clock;
use spanwarden_runtime::events::Events;
use spanwarden_runtime::status::Status;
use spanwarden_store::Store;
use tokio::sync::{Mutex, MutexGuard, Notify, watch};

use crate::alert::Alerting;

const MIN_PAUSE: Duration = Duration::from_secs(10);
/// The pause is at least this many times as long as the last pass.
const PAUSE_FACTOR: u32 = 30;

pub struct Learner {
    pub(crate) store: Store,
    pub(crate) pipeline: Pipeline,
    journal: Journal,
    tuning: Live,
    events: Events,
    alerting: Arc<Alerting>,
    status: Arc<Status>,
    pub inspection: watch::Receiver<inspection::Settings>,
    /// No flush has come since the last pass began.
    fresh: AtomicBool,
    woken: Notify,
    tallies: Mutex<tallies::Tallies>,
    /// How often old runs or rules have changed, which only a sweep of all errors notices.
    history: AtomicU64,
    /// Every run that this collector judged before this time is in ClickHouse.
    stored_until: AtomicU64,
    /// Held by a pass, and by an edit.
    turn: Mutex<()>,
    /// Held by a round of inspection.
    inspecting: Mutex<()>,
    samples: behaviours::Samples,
}

impl Learner {
    pub fn new(
        parts: Parts,
        pipeline: Pipeline,
        alerting: Arc<Alerting>,
        inspection: watch::Receiver<inspection::Settings>,
    ) -> Self {
        Self {
            store: parts.store,
            pipeline,
            journal: parts.journal,
            tuning: parts.tuning,
            events: parts.events,
            alerting,
            status: parts.status,
            inspection,
            fresh: AtomicBool::default(),
            woken: Notify::default(),
            tallies: Mutex::default(),
            history: AtomicU64::default(),
            stored_until: AtomicU64::new(clock::now().0),
            turn: Mutex::default(),
            inspecting: Mutex::default(),
            samples: behaviours::Samples::default(),
        }
    }

    /// Old runs or rules have changed, so the next pass reads all errors.
    pub fn history_changed(&self) {
        self.history.fetch_add(1, Ordering::SeqCst);
    }

    /// Stored runs have changed. The flush that says so does not wait for the pass.
    pub fn runs_changed(&self) {
        self.fresh.store(false, Ordering::SeqCst);
        self.samples.clear();
        self.woken.notify_one();
    }
}

/// Makes the pass that is due, or waits for the one under way. No other starts until the guard is dropped.
async fn catch_up(learner: &Learner) -> anyhow::Result<MutexGuard<'_, ()>> {
    /// A request may be dropped in mid-pass, which must leave the pass due.
    struct Unfinished<'a>(Option<&'a AtomicBool>);
    impl Drop for Unfinished<'_> {
        fn drop(&mut self) {
            self.0.inspect(|fresh| fresh.store(false, Ordering::SeqCst));
        }
    }
    let turn = learner.turn.lock().await;
    if !learner.fresh.swap(true, Ordering::SeqCst) {
        let mut unfinished = Unfinished(Some(&learner.fresh));
        pass::run(learner, pass::Cause::NewRuns).await?;
        unfinished.0 = None;
    }
    Ok(turn)
}

/// Runs passes for as long as the collector does.
pub async fn follow(learner: Arc<Learner>) {
    let (mut seen, mut pause, mut failed) = (0, MIN_PAUSE, false);
    loop {
        let woken = tokio::time::timeout(pause, learner.woken.notified()).await.is_ok();
        let closed = learner.status.runs_closed.get();
        if !woken && closed == seen && !failed {
            continue;
        }
        // A run is counted as closed before its row is stored.
        let asked = clock::now();
        if learner.pipeline.store().await.is_ok() {
            learner.stored_until.store(asked.0, Ordering::SeqCst);
            learner.fresh.fetch_and(woken, Ordering::SeqCst);
        }
        if !woken {
            seen = closed;
        }
        let began = Instant::now();
        let problem = catch_up(&learner).await.err().map(|error| format!("{error:#}"));
        failed = problem.is_some();
        pause = if failed { MIN_PAUSE } else { MIN_PAUSE.max(PAUSE_FACTOR * began.elapsed()) };
        learner.status.report("patterns", problem);
    }
}
