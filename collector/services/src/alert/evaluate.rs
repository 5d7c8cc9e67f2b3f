//! Evaluates thresholds, SQL and drift, on the collector that leads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use spanwarden_core::model::Time;
use spanwarden_runtime::clock;
use tokio::time::timeout;

use super::Alerting;
use super::model::RuleKind;
use super::rule::Rule;

const TICK: Duration = Duration::from_millis(500);
/// So that one slow query does not hold up the other rules, and many do not swamp ClickHouse.
const AT_ONCE: usize = 3;
const TIME_LIMIT: Duration = Duration::from_mins(2);
/// The pipeline has usually caught up with the journal by then.
const FIRST_WAIT: Duration = Duration::from_secs(15);
/// Drift is looked for this often in a demo's first minutes, while its history comes in.
const DEMO_INTERVAL: Duration = Duration::from_secs(15);
const DEMO_START: Duration = Duration::from_mins(2);

pub struct Outcome {
    pub evaluated_at: Time,
    pub error: Option<String>,
}

/// When each rule was last evaluated, and how that went.
pub struct Schedule {
    started: Instant,
    begun: BTreeMap<String, Instant>,
    pub outcomes: BTreeMap<String, Outcome>,
    /// When the latest stretch of demo runs began, and when its last run came.
    demo: Option<(Instant, Instant)>,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            begun: BTreeMap::new(),
            outcomes: BTreeMap::new(),
            demo: None,
        }
    }

    pub fn hear_demo(&mut self) {
        let now = Instant::now();
        let going_on = self.demo.filter(|(_, last)| last.elapsed() < DEMO_START);
        self.demo = Some((going_on.map_or(now, |(first, _)| first), now));
    }

    /// Has every rule evaluated anew.
    pub fn reset(&mut self) {
        self.begun.clear();
        self.outcomes.clear();
    }

    fn is_due(&self, rule: &Rule, usual: Duration) -> bool {
        let mut interval = rule.interval.unwrap_or(usual);
        if rule.kind() == RuleKind::Drift && self.demo.is_some_and(|it| it.0.elapsed() < DEMO_START)
        {
            interval = interval.min(DEMO_INTERVAL);
        }
        match self.begun.get(&rule.name) {
            Some(begun) => begun.elapsed() >= interval,
            None => self.started.elapsed() >= interval.min(FIRST_WAIT),
        }
    }
}

pub async fn run(alerting: Arc<Alerting>) {
    let alerts = &alerting.alerts;
    let mut running = FuturesUnordered::new();
    let mut busy: Vec<String> = Vec::new();
    loop {
        tokio::select! {
            Some(name) = running.next() => busy.retain(|it| *it != name),
            () = tokio::time::sleep(TICK) => {}
        }
        if !alerts.leads() || !alerting.status.is_clickhouse_up() {
            continue;
        }
        let setup = alerts.setup();
        let mut schedule = alerts.schedule.lock();
        let usual = setup.settings.evaluation_interval;
        let shared =
            setup.rules.iter().filter(|it| it.kind().is_shared() && !busy.contains(&it.name));
        let mut due: Vec<&Arc<Rule>> = shared.filter(|rule| schedule.is_due(rule, usual)).collect();
        due.sort_by_key(|rule| schedule.begun.get(&rule.name).copied());
        for rule in due.into_iter().take(AT_ONCE - busy.len()) {
            schedule.begun.insert(rule.name.clone(), Instant::now());
            busy.push(rule.name.clone());
            running.push(evaluate(&alerting, rule.clone()));
        }
    }
}

/// Returns the rule's name. A failure leaves its alerts as they are.
async fn evaluate(alerting: &Alerting, rule: Arc<Rule>) -> String {
    let alerts = &alerting.alerts;
    // While runs wait in the journal, the window would be empty for no fault of the agent's.
    let lag = Duration::from_secs_f64(alerting.status.lag_seconds());
    let evaluated_at = clock::now();
    let as_of =
        if alerting.status.is_keeping_up() { evaluated_at } else { evaluated_at.minus(lag) };
    let reading = timeout(TIME_LIMIT, rule.read(&alerting.store, as_of)).await;
    let reading = reading.unwrap_or_else(|_| Err(anyhow::anyhow!("it took over two minutes")));
    let is_current = alerts.setup().rules.iter().any(|current| Arc::ptr_eq(current, &rule));
    if is_current && alerts.leads() {
        let applied = reading.map(|reading| {
            alerts.update(|state, setup, _| {
                if state.leading {
                    state.apply(&rule, reading, &setup.settings, evaluated_at);
                }
            });
        });
        let error = applied.err().map(|error| format!("{error:#}"));
        alerts.schedule.lock().outcomes.insert(rule.name.clone(), Outcome { evaluated_at, error });
    }
    rule.name.clone()
}
