//! What people ask of alerting. All of it answers, with what this collector knows, when ClickHouse
//! is away: that is when someone wants to see an alert and silence it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::join_all;
use spanwarden_core::model::TraceId;
use spanwarden_runtime::clock;
use spanwarden_store::IDS_PER_QUERY;

use super::Alerting;
use super::history::{self, Selection};
use super::model::{Alert, AlertState, Silence};
use super::report::{AlertSetup, ReceiverReport, RuleReport, TestResult};
use super::{dispatch, election};

const MAX_SILENCES: usize = 1000;
const TIME_LIMIT: Duration = Duration::from_secs(15);

async fn from_clickhouse<T>(
    alerting: &Alerting,
    call: impl Future<Output = anyhow::Result<T>>,
) -> Option<T> {
    if !alerting.status.is_clickhouse_up() {
        return None;
    }
    let outcome = tokio::time::timeout(TIME_LIMIT, call).await.ok()?;
    outcome.inspect_err(|error| tracing::warn!("alerts: {error:#}")).ok()
}

/// The alerts, and whether the history could be read.
pub async fn list(alerting: &Alerting, wanted: &Selection) -> (Vec<Alert>, bool) {
    let stored = from_clickhouse(alerting, async {
        election::store_changes(alerting).await?;
        history::list(&alerting.store, wanted).await
    });
    let stored = stored.await;
    let (state, now, whole) = (alerting.alerts.state.lock(), clock::now(), stored.is_some());
    let mut alerts = stored.unwrap_or_else(|| {
        let held = state.active.values().map(|it| &it.alert).chain(state.unstored.values());
        let by_id: BTreeMap<&String, &Alert> = held.map(|alert| (&alert.id, alert)).collect();
        let as_of_now = |alert: &Alert| match alert.expires_at {
            Some(end) if end <= now && alert.resolved_at.is_none() => alert.clone().resolved(end),
            _ => alert.clone(),
        };
        let mut alerts: Vec<Alert> =
            by_id.into_values().map(as_of_now).filter(|alert| wanted.includes(alert)).collect();
        alerts.sort_by_key(|alert| (alert.resolved_at.is_some(), Reverse(alert.started_at)));
        alerts.truncate(wanted.limit);
        alerts
    });
    for alert in alerts.iter_mut().filter(|alert| alert.state != AlertState::Resolved) {
        alert.silenced = state.is_silenced(&alert.labels, now);
    }
    (alerts, whole)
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

/// Those that have not ended, the first to end first.
pub async fn silences(alerting: &Alerting) -> Vec<Silence> {
    from_clickhouse(alerting, election::refresh_silences(alerting)).await;
    let mut all: Vec<Silence> = alerting.alerts.state.lock().silences.values().cloned().collect();
    all.retain(|silence| silence.ends_at > clock::now());
    all.sort_by_key(|silence| silence.ends_at);
    all
}

pub async fn add_silence(alerting: &Alerting, silence: Silence) -> Result<(), String> {
    if alerting.alerts.state.lock().silences.len() >= MAX_SILENCES {
        return Err(format!("there are {MAX_SILENCES} silences already; end some"));
    }
    keep(alerting, silence).await;
    Ok(())
}

/// `None` if there is no such silence, or it has ended.
pub async fn end_silence(alerting: &Alerting, id: &str) -> Option<Silence> {
    let mut silence = silences(alerting).await.into_iter().find(|silence| silence.id == id)?;
    silence.ends_at = clock::now();
    silence.updated_at = silence.ends_at.max(silence.updated_at.plus(Duration::from_nanos(1)));
    keep(alerting, silence.clone()).await;
    Some(silence)
}

async fn keep(alerting: &Alerting, silence: Silence) {
    alerting.alerts.update(|state, setup, now| {
        state.keep_silence(silence);
        state.sweep(&setup.settings, now);
    });
    from_clickhouse(alerting, election::store_changes(alerting)).await;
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
