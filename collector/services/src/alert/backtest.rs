//! What the rules would have fired over a stretch of the past. Nothing is sent or stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::Time;
use spanwarden_store::Store;
use utoipa::ToSchema;

use super::lifecycle::{Active, advance};
use super::model::{Alert, AlertState, RuleKind};
use super::rule::finding::{Pages, Period};
use super::rule::{Condition, Reading, Rule, sql};
use super::series::Points;

const MAX_LISTED: usize = 200;
/// A week in steps of five minutes. One query gives them all.
const MAX_THRESHOLD_STEPS: u32 = 2016;
/// Each run is counted once for every step that its window spans.
const MAX_STEPS_A_WINDOW: u32 = 60;
/// A week in steps of an hour. Each takes queries of its own.
const MAX_QUERY_STEPS: u32 = 168;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Backtest {
    pub rule: String,
    pub kind: RuleKind,
    /// How many alerts it would have fired.
    pub fired: usize,
    /// The first 200 of them.
    pub alerts: Vec<Alert>,
    /// The time between evaluations, which is more than the rule's own over a long stretch.
    pub step_seconds: Option<u64>,
    /// Why a rule of this kind has no past to test.
    pub skipped: Option<String>,
    pub error: Option<String>,
}

pub struct Stretch {
    pub since: Time,
    pub until: Time,
    /// The config's `evaluation_interval`.
    pub interval: Duration,
}

impl Backtest {
    pub async fn run(store: &Store, rule: &Rule, stretch: &Stretch) -> Self {
        let mut it = Self {
            rule: rule.name.clone(),
            kind: rule.kind(),
            fired: 0,
            alerts: Vec::new(),
            step_seconds: None,
            skipped: None,
            error: None,
        };
        it.error = it.replay(store, rule, stretch).await.err().map(|error| format!("{error:#}"));
        it.trim();
        it
    }

    async fn replay(
        &mut self,
        store: &Store,
        rule: &Rule,
        stretch: &Stretch,
    ) -> anyhow::Result<()> {
        let Stretch { since, until, interval } = *stretch;
        let points = |most: u32, least: Duration| {
            let step = rule.interval.unwrap_or(interval).max(until.since(since) / most).max(least);
            Points::between(since, until, Duration::from_secs(step.as_secs_f64().round() as u64))
        };
        let mut active = Active::new();
        match &rule.condition {
            Condition::Event(_) | Condition::Collector(_) => {
                self.skipped = Some("what it looks for is not stored with the runs".into());
            }
            Condition::Sql(query) if !sql::takes_time(query) => {
                self.skipped = Some("its query must use {now: DateTime} in place of now()".into());
            }
            Condition::Finding(_) => {
                let mut pages = Pages::new(Period::Happened { since, until });
                while let Some(page) = pages.next(store).await? {
                    for alert in page.iter().filter_map(|seen| seen.alert(rule, seen.time)) {
                        let end = alert.expires_at.filter(|end| *end <= until);
                        self.note(end.into_iter().fold(alert, Alert::resolved));
                    }
                }
            }
            Condition::Threshold(threshold) => {
                let points = points(MAX_THRESHOLD_STEPS, threshold.window / MAX_STEPS_A_WINDOW);
                self.step_seconds = Some(points.step.as_secs());
                let readings = threshold.read(store, &rule.matchers, points).await?;
                for (now, reading) in points.times().zip(readings) {
                    self.step(&mut active, rule, reading, now);
                }
            }
            Condition::Sql(_) | Condition::Drift(_) => {
                let points = points(MAX_QUERY_STEPS, Duration::ZERO);
                self.step_seconds = Some(points.step.as_secs());
                for now in points.times() {
                    let reading = rule.read(store, now).await?;
                    self.step(&mut active, rule, reading, now);
                }
            }
        }
        active.into_values().for_each(|tracked| self.note(tracked.alert));
        Ok(())
    }

    fn step(&mut self, active: &mut Active, rule: &Rule, reading: Reading, now: Time) {
        let changed = advance(active, rule, reading, now).into_iter();
        changed
            .filter(|alert| alert.state == AlertState::Resolved)
            .for_each(|alert| self.note(alert));
    }

    fn note(&mut self, alert: Alert) {
        if alert.fired_at.is_some() {
            self.fired += 1;
            self.alerts.push(alert);
        }
        if self.alerts.len() > 2 * MAX_LISTED {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.alerts.sort_by_key(|alert| alert.fired_at);
        self.alerts.truncate(MAX_LISTED);
    }
}
