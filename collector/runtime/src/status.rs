//! How the collector itself is doing: the source of `/metrics` and of `spanwarden doctor`.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Notice, Time, head};
use spanwarden_wire::{Rejected, Signal};
use utoipa::ToSchema;

use crate::clock;

/// Names come from senders, so each list keeps only its latest entries.
const MAX_ENTRIES: usize = 200;
const MAX_NAME_BYTES: usize = 300;

pub type Labelled = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Default)]
pub struct Status {
    accepted: Labelled,
    refused: Labelled,
    /// The sums of those two, which a family cannot give.
    pub accepted_total: Counter,
    pub refused_total: Counter,
    pub stored: Labelled,
    pub findings: Labelled,
    pub runs_closed: Counter,
    pub duplicates: Counter,
    pub set_aside: Counter,
    pub detector_panics: Counter,
    pub journal_damaged_bytes: Counter,
    pub journal_bytes: Gauge,
    pub journal_limit_bytes: Gauge,
    pub journal_writable: Gauge,
    pub disk_free_bytes: Gauge,
    pub disk_size_bytes: Gauge,
    pub damaged_parts: Gauge,
    pub open_runs: Gauge,
    pub open_runs_bytes: Gauge,
    clickhouse_up: Gauge,
    /// When the oldest request that is not yet in ClickHouse arrived; 0 if there is none.
    pub oldest_unstored: Gauge<u64, AtomicU64>,
    lag_seconds: Gauge<f64, AtomicU64>,
    registry: Mutex<Registry>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    arrivals: BTreeMap<(String, Signal), Tally>,
    refusals: BTreeMap<(String, String), Tally>,
    notices: BTreeMap<(String, String), Tally>,
    problems: BTreeMap<&'static str, String>,
    ending: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub count: u64,
    pub last_seen: Time,
}

/// Something counted since the collector started.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Observation {
    /// A service, a reason for refusal, or an agent.
    pub subject: String,
    /// A signal, or a message.
    pub detail: String,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub version: String,
    pub clickhouse_up: bool,
    /// There is no ClickHouse to be up.
    pub forwards_only: bool,
    pub journal_bytes: i64,
    pub lag_seconds: f64,
    pub open_runs: i64,
    pub runs_seen: u64,
    /// What is wrong now, by part of the collector.
    pub problems: BTreeMap<String, String>,
    pub arrivals: Vec<Observation>,
    pub refusals: Vec<Observation>,
    /// What agents leave out of their telemetry.
    pub notices: Vec<Observation>,
}

fn tally<K: Ord + Clone>(list: &mut BTreeMap<K, Tally>, key: K, count: u64) {
    let entry = list.entry(key).or_default();
    *entry = Tally { count: entry.count + count, last_seen: clock::now() };
    if list.len() > MAX_ENTRIES
        && let Some(oldest) =
            list.iter().min_by_key(|(_, tally)| tally.last_seen).map(|(key, _)| key.clone())
    {
        list.remove(&oldest);
    }
}

fn observations<D>(
    list: &BTreeMap<(String, D), Tally>,
    detail: impl Fn(&D) -> String,
) -> Vec<Observation> {
    list.iter()
        .map(|((subject, of), tally)| Observation {
            subject: subject.clone(),
            detail: detail(of),
            tally: *tally,
        })
        .collect()
}

impl Status {
    pub fn new() -> Self {
        let it =
            Self { registry: Mutex::new(Registry::with_prefix("spanwarden")), ..Self::default() };
        it.register("accepted_items", "Spans, log records and metrics acknowledged", &it.accepted);
        it.register("refused", "Requests refused, and spans rejected for their ids", &it.refused);
        it.register("stored_rows", "Rows written to ClickHouse", &it.stored);
        it.register("findings", "Findings that are warnings or worse", &it.findings);
        it.register("runs_closed", "Runs closed, reopened ones again", &it.runs_closed);
        it.register(
            "duplicates",
            "Spans and log records of agents that were dropped as repeats",
            &it.duplicates,
        );
        it.register("set_aside_batches", "Batches that ClickHouse refused for good", &it.set_aside);
        it.register(
            "detector_panics",
            "Runs that could not be read or judged",
            &it.detector_panics,
        );
        it.register(
            "journal_damaged_bytes",
            "Journal bytes skipped as torn or corrupt",
            &it.journal_damaged_bytes,
        );
        it.register("journal_bytes", "Size of the journal", &it.journal_bytes);
        it.register(
            "journal_limit_bytes",
            "Size at which exports are told to retry",
            &it.journal_limit_bytes,
        );
        it.register("journal_writable", "0 while the disk refuses exports", &it.journal_writable);
        it.register("disk_free_bytes", "Free space under the data folder", &it.disk_free_bytes);
        it.register("disk_size_bytes", "Size of the data folder's disk", &it.disk_size_bytes);
        it.register("damaged_parts", "ClickHouse's parts that are out of use", &it.damaged_parts);
        it.register("open_runs", "Traces held in memory", &it.open_runs);
        it.register("open_runs_bytes", "Memory that they take", &it.open_runs_bytes);
        it.register("clickhouse_up", "1 if ClickHouse answers and takes rows", &it.clickhouse_up);
        it.register(
            "ingest_lag_seconds",
            "Age of the oldest request not yet in ClickHouse",
            &it.lag_seconds,
        );
        it
    }

    /// Adds a metric to `/metrics`, under the prefix `spanwarden_`.
    pub fn register(&self, name: &str, help: &str, metric: &(impl Metric + Clone)) {
        self.registry.lock().register(name, help, metric.clone());
    }

    pub fn accepted(&self, signal: Signal, items: usize) {
        self.accepted.get_or_create(&[("signal", signal.as_str())]).inc_by(items as u64);
        self.accepted_total.inc_by(items as u64);
    }

    pub fn refused(&self, reason: &'static str, message: &str, count: u64) {
        self.refused.get_or_create(&[("reason", reason)]).inc_by(count);
        self.refused_total.inc_by(count);
        tally(
            &mut self.seen.lock().refusals,
            (reason.into(), head(message, 2 * MAX_NAME_BYTES).into()),
            count,
        );
    }

    pub fn rejected(&self, rejected: &Rejected) {
        if rejected.count > 0 {
            self.refused("invalid_id", &rejected.message, rejected.count);
        }
    }

    pub fn arrived(&self, service: &str, signal: Signal, items: usize) {
        tally(
            &mut self.seen.lock().arrivals,
            (head(service, MAX_NAME_BYTES).into(), signal),
            items as u64,
        );
    }

    pub fn noticed(&self, agent: &str, notice: &Notice) {
        tally(
            &mut self.seen.lock().notices,
            (head(agent, MAX_NAME_BYTES).into(), notice.message.clone()),
            1,
        );
    }

    /// Records what is wrong with a part, or that nothing is any more. Logs each change once.
    pub fn report(&self, part: &'static str, problem: Option<String>) {
        let Seen { problems, ending: false, .. } = &mut *self.seen.lock() else { return };
        match problem {
            Some(problem) if problems.get(part) != Some(&problem) => {
                tracing::warn!("{part}: {problem}");
                problems.insert(part, problem);
            }
            None if problems.remove(part).is_some() => tracing::info!("{part}: well again"),
            _ => {}
        }
    }

    pub fn problem(&self, part: &str) -> Option<String> {
        self.seen.lock().problems.get(part).cloned()
    }

    /// Queries that are cut short as the engine stops are no problem to tell of.
    pub fn stop_reporting(&self) {
        self.seen.lock().ending = true;
    }

    /// Whether ClickHouse answered last time, and no call is waiting to be made again.
    pub fn is_clickhouse_up(&self) -> bool {
        self.clickhouse_up.get() == 1
    }

    pub fn set_clickhouse_up(&self, up: bool) {
        self.clickhouse_up.set(up.into());
    }

    pub fn lag_seconds(&self) -> f64 {
        match self.oldest_unstored.get() {
            0 => 0.0,
            oldest => clock::now().since(Time(oldest)).as_secs_f64(),
        }
    }

    pub fn is_keeping_up(&self) -> bool {
        !self.seen.lock().problems.contains_key("clickhouse") && self.lag_seconds() < 10.0
    }

    pub fn snapshot(&self) -> Report {
        let seen = self.seen.lock();
        Report {
            version: env!("CARGO_PKG_VERSION").into(),
            clickhouse_up: self.is_clickhouse_up(),
            forwards_only: false,
            journal_bytes: self.journal_bytes.get(),
            lag_seconds: self.lag_seconds(),
            open_runs: self.open_runs.get(),
            runs_seen: self.runs_closed.get(),
            problems: seen
                .problems
                .iter()
                .map(|(part, text)| ((*part).to_owned(), text.clone()))
                .collect(),
            arrivals: observations(&seen.arrivals, |signal| signal.as_str().into()),
            refusals: observations(&seen.refusals, String::clone),
            notices: observations(&seen.notices, String::clone),
        }
    }

    pub fn prometheus_text(&self) -> Result<String, std::fmt::Error> {
        self.lag_seconds.set(self.lag_seconds());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry.lock())?;
        Ok(text)
    }
}
