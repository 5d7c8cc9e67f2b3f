//! Empties the outboxes, and sends the heartbeat. A slow receiver holds up only itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use spanwarden_core::model::{Severity, Source};
use spanwarden_runtime::clock;
use tokio::time::sleep;

use super::Alerting;
use super::model::{Alert, AlertState, Labels, RuleKind};
use super::outbox::Batch;
use super::report::TestResult;
use super::rule::labels_of;
use super::settings::Receiver;
use super::{Setup, notify};

const IDLE: Duration = Duration::from_mins(1);

pub async fn run(alerting: Arc<Alerting>) {
    let alerts = &alerting.alerts;
    let mut changes = alerts.changes.subscribe();
    loop {
        let (setup, now) = (alerts.setup(), clock::now());
        let mut pause = IDLE;
        for (index, receiver) in setup.settings.receivers.iter().enumerate() {
            let mut state = alerts.state.lock();
            let Some(outbox) = state.outboxes.get_mut(&receiver.name) else { continue };
            match outbox.begin(now) {
                Some(batch) => {
                    alerts.sends.spawn(deliver(alerting.clone(), setup.clone(), index, batch));
                }
                None => pause = outbox.next_due().map_or(pause, |due| pause.min(due.since(now))),
            }
        }
        tokio::select! {
            _ = changes.changed() => {}
            () = sleep(pause) => {}
        }
    }
}

async fn deliver(alerting: Arc<Alerting>, setup: Arc<Setup>, index: usize, batch: Batch) {
    let receiver = &setup.settings.receivers[index];
    let outcome = notify::send(receiver, &batch, &alerting.public_url).await;
    let result = match &outcome {
        Ok(()) => "sent",
        Err(failure) if failure.is_final => "dropped",
        Err(_) => "failed",
    };
    alerting.alerts.metrics.count(&receiver.name, result, batch.alerts.len());
    alerting.alerts.update(|state, _, now| {
        if let Some(outbox) = state.outboxes.get_mut(&receiver.name) {
            outbox.finish(&batch, outcome, notify::pace(receiver.kind), now);
            state.dirty = true;
        }
    });
}

/// Sends one alert now, with no queue and no retry, so that the caller sees what happens.
pub async fn test(alerting: &Alerting, receiver: &Receiver) -> TestResult {
    let now = clock::now();
    let id = format!("{:016x}", fastrand::u64(..));
    let alert = Alert {
        rule: "Test".into(),
        kind: RuleKind::Collector,
        state: AlertState::Firing,
        severity: Severity::Info,
        labels: labels_of([("alertname", "Test"), ("severity", "info"), ("test", &id)]),
        agent: String::new(),
        source: Source::Live,
        trace_id: String::new(),
        summary: format!("A test of the receiver {}. Nothing is wrong.", receiver.name),
        description: String::new(),
        value: None,
        runbook_url: String::new(),
        path: "/alerts".into(),
        silenced: false,
        started_at: now,
        fired_at: Some(now),
        resolved_at: None,
        expires_at: None,
        notified_at: Some(now),
        updated_at: now,
        id,
    };
    let batch = Batch { group: Labels::new(), alerts: vec![alert] };
    let outcome = notify::send(receiver, &batch, &alerting.public_url).await;
    TestResult { receiver: receiver.name.clone(), error: outcome.err().map(|it| it.message) }
}

/// Tells a dead man's switch that this collector is alive.
pub async fn heartbeat(alerting: Arc<Alerting>) {
    let mut last: Option<Instant> = None;
    loop {
        match &alerting.alerts.setup().settings.heartbeat {
            Some(heartbeat) if last.is_none_or(|last| last.elapsed() >= heartbeat.interval) => {
                last = Some(Instant::now());
                let body = json!({
                    "collector": alerting.alerts.name,
                    "url": alerting.public_url,
                    "time": clock::now(),
                    "clickhouse_up": alerting.status.is_clickhouse_up(),
                    "lag_seconds": alerting.status.lag_seconds(),
                });
                let failure = notify::beat(heartbeat, &body).await.err();
                alerting.status.report("heartbeat", failure.map(|failure| failure.message));
            }
            Some(_) => {}
            None => alerting.status.report("heartbeat", None),
        }
        sleep(Duration::from_secs(1)).await;
    }
}
