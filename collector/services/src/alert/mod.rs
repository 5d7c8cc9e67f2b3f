//! Alerts: rules, their state, and the notifications that they send.
//!
//! Guarantees:
//! - A finding raises one alert a rule. Its id is a hash of both, and is known again after a
//!   restart and by other collectors. Findings whose events were missed are read from ClickHouse.
//! - A review of a finding resolves its alerts before it is answered, whoever raised them.
//! - A notification is delivered at least once: it leaves its outbox, which is on disk, only when
//!   the receiver has answered. One that is sent again after a crash has the same alert ids.
//! - Sending, silences, the heartbeat and alerts on the collector itself need no ClickHouse.
//! - Of the collectors on one ClickHouse, one evaluates thresholds, SQL and drift.

pub mod backtest;
mod dispatch;
mod election;
mod evaluate;
pub mod history;
mod lifecycle;
mod listen;
pub mod listing;
mod measure;
mod metrics;
pub mod model;
mod news;
mod notify;
pub mod operate;
mod outbox;
pub mod report;
pub mod reviews;
pub mod rule;
mod series;
pub mod settings;
pub mod silences;
mod state;
#[cfg(test)]
mod tests;
mod upkeep;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::ensure;
use parking_lot::{Mutex, RwLock};
use spanwarden_core::model::Time;
use spanwarden_ingest::journal::Journal;
use spanwarden_ingest::pipeline::Pipeline;
use spanwarden_ingest::tuning::Live;
use spanwarden_runtime::clock;
use spanwarden_runtime::data_dir;
use spanwarden_runtime::events::Events;
use spanwarden_runtime::status::Status;
use spanwarden_store::Store;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::control::Control;

pub(crate) use listen::hear_for_good;
use rule::Rule;
use settings::Settings;
use state::State;

const STATE_FILE: &str = "alerts.json";
/// For messages on their way at shutdown, and again for the last write to ClickHouse.
const STOP_GRACE: Duration = Duration::from_secs(3);

/// The settings and rules in force.
pub struct Setup {
    pub settings: Settings,
    pub rules: Vec<Arc<Rule>>,
    /// Why the rules are not those of the files as they are now.
    problem: Option<String>,
}

/// No lock here is taken while `state` is held.
pub struct Alerts {
    /// This collector's name among those that share a ClickHouse.
    name: String,
    setup: RwLock<Arc<Setup>>,
    /// The rule files as they were at the start.
    first_files: blake3::Hash,
    state: Mutex<State>,
    file: Mutex<PathBuf>,
    /// Wakes those who save the state and send from it.
    changes: watch::Sender<()>,
    /// Restarts and runs of missed events that are not caught up on yet.
    gaps: AtomicUsize,
    standing: Mutex<election::Standing>,
    beating: tokio::sync::Mutex<()>,
    schedule: Mutex<evaluate::Schedule>,
    sends: TaskTracker,
    metrics: metrics::Metrics,
}

impl Alerts {
    /// Fails on a broken rule file, since at the start there are no old rules to go on with.
    pub fn open(data_dir: &Path, settings: &Settings, status: &Status) -> anyhow::Result<Self> {
        let first_files = rule::fingerprint_files(settings);
        let rules = rule::load(settings)?.into_iter().map(Arc::new).collect();
        let file = data_dir.join(STATE_FILE);
        let saved: Option<State> = data_dir::read_json(&file)?;
        let gaps = AtomicUsize::new(saved.is_some().into());
        let state = saved.unwrap_or_else(|| {
            let mut state = State::default();
            (state.format, state.heard_until) = (state::FORMAT, clock::now());
            state.collector = format!("{:012x}", fastrand::u64(..1 << 48));
            state
        });
        ensure!(
            state.format <= state::FORMAT,
            "{} was written by a newer Spanwarden",
            file.display()
        );
        let metrics = metrics::Metrics::register(status);
        metrics.expect(settings);
        Ok(Self {
            name: state.collector.clone(),
            setup: RwLock::new(Arc::new(Setup {
                settings: settings.clone(),
                rules,
                problem: None,
            })),
            first_files,
            state: Mutex::new(state),
            file: Mutex::new(file),
            changes: watch::Sender::new(()),
            gaps,
            standing: Mutex::default(),
            beating: tokio::sync::Mutex::default(),
            schedule: Mutex::new(evaluate::Schedule::new()),
            sends: TaskTracker::new(),
            metrics,
        })
    }

    pub fn setup(&self) -> Arc<Setup> {
        self.setup.read().clone()
    }

    fn update<T>(&self, change: impl FnOnce(&mut State, &Setup, Time) -> T) -> T {
        let setup = self.setup();
        let mut state = self.state.lock();
        let outcome = change(&mut state, &setup, clock::now());
        if std::mem::take(&mut state.dirty) {
            self.changes.send_replace(());
        }
        outcome
    }

    fn leads(&self) -> bool {
        self.standing.lock().leads_until.is_some_and(|end| Instant::now() < end)
    }

    fn fall_behind(&self) {
        self.gaps.fetch_add(1, Ordering::SeqCst);
    }
}

/// The alerts, and what they are raised from.
pub struct Alerting {
    pub alerts: Alerts,
    pub settings: watch::Receiver<Settings>,
    pub store: Store,
    pub status: Arc<Status>,
    pub journal: Journal,
    pub pipeline: Pipeline,
    pub control: Arc<Control>,
    pub tuning: Live,
    /// Where people reach the console, without a trailing slash.
    pub public_url: String,
}

/// Alerting at work.
pub struct Running {
    alerting: Arc<Alerting>,
    tasks: JoinSet<()>,
}

/// Call this before the pipeline starts, so that no finding goes unheard.
pub fn start(alerting: &Arc<Alerting>, events: &Events) -> Running {
    let mut tasks = JoinSet::new();
    tasks.spawn(listen::follow(alerting.clone(), events.subscribe(None)));
    tasks.spawn(listen::catch_up(alerting.clone()));
    tasks.spawn(election::take_part(alerting.clone()));
    tasks.spawn(evaluate::run(alerting.clone()));
    tasks.spawn(metrics::refresh(alerting.clone()));
    tasks.spawn(dispatch::run(alerting.clone()));
    tasks.spawn(dispatch::heartbeat(alerting.clone()));
    tasks.spawn(news::tell_own(alerting.clone(), events.clone()));
    tasks.spawn(news::tell_others(alerting.clone(), events.clone()));
    tasks.spawn(upkeep::tick(alerting.clone()));
    tasks.spawn(upkeep::reload(alerting.clone()));
    tasks.spawn(upkeep::keep_saved(alerting.clone()));
    Running { alerting: alerting.clone(), tasks }
}

impl Running {
    /// Call this once the pipeline has drained. What is not sent by then goes after the next start.
    pub async fn stop(mut self) {
        let alerts = &self.alerting.alerts;
        self.tasks.shutdown().await;
        alerts.sends.close();
        let _ = timeout(STOP_GRACE, alerts.sends.wait()).await;
        if self.alerting.status.is_clickhouse_up() {
            let _ = timeout(STOP_GRACE, election::leave(&self.alerting)).await;
        }
        if let Err(error) = upkeep::save(alerts) {
            tracing::warn!("{error:#}");
        }
    }
}
