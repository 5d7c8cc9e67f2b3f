//! Alerting's own health, and the named measures, on `/metrics`. A scrape only reads memory.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use spanwarden_core::model::head;
use spanwarden_runtime::clock;
use spanwarden_runtime::status::Status;
use spanwarden_store::matcher::Matchers;

use super::Alerting;
use super::measure::{MEASURES, Measure, Unit};
use super::series::{self, Points, Sample, SeriesQuery};
use super::settings::Settings;

const WINDOW: Duration = Duration::from_mins(15);
/// Those with most runs. Names come from senders, so there must be a limit.
const MAX_AGENTS: usize = 50;
const MAX_NAME_BYTES: usize = 200;
const TIME_LIMIT: Duration = Duration::from_secs(20);

type ByAgent = Family<[(&'static str, String); 1], Gauge<f64, AtomicU64>>;

#[derive(Default)]
pub struct Metrics {
    notifications: Family<[(&'static str, String); 2], Counter>,
    pub queued: Gauge,
    pub failing_rules: Gauge,
    pub rules_loaded: Gauge,
    pub leading: Gauge,
    /// In the order of [`MEASURES`].
    measures: Vec<ByAgent>,
}

impl Metrics {
    pub fn register(status: &Status) -> Self {
        let it = Self {
            measures: MEASURES.iter().map(|_| ByAgent::default()).collect(),
            ..Self::default()
        };
        it.rules_loaded.set(1);
        status.register(
            "alert_notifications",
            "Alerts sent, failed and to be retried, or dropped",
            &it.notifications,
        );
        status.register("alert_notifications_queued", "Alerts that wait to be sent", &it.queued);
        status.register(
            "alert_rules_failing",
            "Rules whose last evaluation failed",
            &it.failing_rules,
        );
        status.register("alert_rules_loaded", "0 while a rule file is broken", &it.rules_loaded);
        status.register(
            "alert_evaluator",
            "1 if this collector evaluates the shared rules",
            &it.leading,
        );
        for (measure, family) in MEASURES.iter().zip(&it.measures) {
            let unit = match measure.unit {
                Unit::Seconds => "_seconds",
                Unit::Dollars => "_usd",
                Unit::Share | Unit::Number => "",
            };
            let help = format!("{}, over the last 15 minutes", measure.help);
            status.register(&format!("agent_{}{unit}", measure.name), &help, family);
        }
        it
    }

    /// Prometheus sees no increase in a counter that appears with its first failure.
    pub fn expect(&self, settings: &Settings) {
        for receiver in &settings.receivers {
            ["sent", "failed", "dropped"].iter().for_each(|it| self.count(&receiver.name, it, 0));
        }
    }

    pub fn count(&self, receiver: &str, result: &str, alerts: usize) {
        let labels = [("receiver", receiver.to_owned()), ("result", result.to_owned())];
        self.notifications.get_or_create(&labels).inc_by(alerts as u64);
    }

    fn show(&self, samples: &[Sample]) {
        for (index, family) in self.measures.iter().enumerate() {
            family.clear();
            for sample in samples {
                if let (Some(agent), Some(Some(value))) =
                    (sample.labels.first(), sample.measured.get(index))
                {
                    family
                        .get_or_create(&[("agent", head(agent, MAX_NAME_BYTES).into())])
                        .set(*value);
                }
            }
        }
    }
}

/// Only the collector that leads shows measures, so that a sum over collectors is right. With
/// ClickHouse away none does: a stale figure would pass for a good one.
pub async fn refresh(alerting: Arc<Alerting>) {
    let alerts = &alerting.alerts;
    let measures: Vec<&Measure> = MEASURES.iter().collect();
    let (by, live) = (["agent".to_owned()], Matchers("source=live".parse().into_iter().collect()));
    let mut last: Option<Instant> = None;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let interval = alerts.setup().settings.evaluation_interval.min(Duration::from_mins(1));
        if !alerts.leads() || !alerting.status.is_clickhouse_up() {
            if last.take().is_some() {
                alerts.metrics.show(&[]);
            }
        } else if last.is_none_or(|last| last.elapsed() >= interval) {
            last = Some(Instant::now());
            let question = SeriesQuery {
                measures: &measures,
                by: &by,
                matchers: &live,
                window: WINDOW,
                points: Points::only(clock::now()),
                limit: MAX_AGENTS,
            };
            let asked =
                tokio::time::timeout(TIME_LIMIT, series::ask(&alerting.store, &question)).await;
            let samples = asked.unwrap_or_else(|late| Err(late.into()));
            alerts.metrics.show(samples.as_deref().unwrap_or_default());
            alerting.status.report("measures", samples.err().map(|error| format!("{error:#}")));
        }
    }
}
