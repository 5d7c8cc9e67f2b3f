//! What people ask of alerting. All of it answers, with what this collector knows, when ClickHouse
//! is away: that is when someone wants to see an alert and silence it.

use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::join_all;
use spanwarden_core::model::TraceId;
use spanwarden_store::IDS_PER_QUERY;

use super::Alerting;
use super::dispatch;
use super::model::Alert;
use super::report::{AlertSetup, ReceiverReport, RuleReport, TestResult};

const TIME_LIMIT: Duration = Duration::from_secs(15);

pub(super) async fn from_clickhouse<T>(
    alerting: &Alerting,
    call: impl Future<Output = anyhow::Result<T>>,
) -> Option<T> {
    if !alerting.status.is_clickhouse_up() {
        return None;
    }
    let outcome = tokio::time::timeout(TIME_LIMIT, call).await.ok()?;
    outcome.inspect_err(|error| tracing::warn!("alerts: {error:#}")).ok()
}

pub fn describe(alerting: &Alerting) -> AlertSetup {
    let (alerts, setup) = (&alerting.alerts, alerting.alerts.setup());
    let rules = setup.rules.iter().map(|rule| {
        let schedule = alerts.schedule.lock();
        let outcome = schedule.outcomes.get(&rule.name);
        RuleReport {
            evaluated_at: outcome.map(|it| it.evaluated_at),
            error: outcome.and_then(|it| it.error.clone()),
            ..RuleReport::of(rule)
        }
    });
    let receivers = setup.settings.receivers.iter().map(|receiver| {
        let state = alerts.state.lock();
        let outbox = state.outboxes.get(&receiver.name);
        ReceiverReport {
            name: receiver.name.clone(),
            kind: receiver.kind.as_str().into(),
            queued: outbox.map_or(0, |it| it.len()),
            sent_at: outbox.and_then(|it| it.sent_at),
            error: outbox.and_then(|it| it.error.clone()),
        }
    });
    AlertSetup {
        rules: rules.collect(),
        receivers: receivers.collect(),
        evaluating: alerts.leads(),
        problem: setup.problem.clone(),
    }
}

/// Tests the named receiver, or all.
pub async fn test(alerting: &Alerting, name: Option<&str>) -> Vec<TestResult> {
    let setup = alerting.alerts.setup();
    let chosen =
        setup.settings.receivers.iter().filter(|it| name.is_none_or(|name| it.name == name));
    join_all(chosen.map(|receiver| dispatch::test(alerting, receiver))).await
}

/// Drops the alerts that quote these runs or patterns, but for the stored ones on runs, which go
/// with the runs' other rows.
pub async fn forget(
    alerting: &Alerting,
    runs: &[TraceId],
    patterns: &[String],
) -> anyhow::Result<()> {
    let runs: HashSet<String> = runs.iter().map(TraceId::to_string).collect();
    let quotes = |alert: &Alert| {
        runs.contains(&alert.trace_id)
            || alert.labels.get("pattern").is_some_and(|id| patterns.contains(id))
    };
    alerting.alerts.update(|state, _, _| {
        state.active.retain(|_, tracked| !quotes(&tracked.alert));
        state.unstored.retain(|_, alert| !quotes(alert));
        state.outboxes.values_mut().for_each(|outbox| outbox.withdraw(quotes));
        state.dirty = true;
    });
    for ids in patterns.chunks(IDS_PER_QUERY) {
        for query in alerting.store.on_each_node(include_str!("queries/drop_pattern_alerts.sql")) {
            query.param("ids", ids).execute().await?;
        }
    }
    Ok(())
}
