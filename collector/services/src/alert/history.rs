//! Alerts and silences in ClickHouse.

use std::collections::BTreeSet;

use clickhouse::Row;
use serde::Serialize;
use spanwarden_core::model::{SpanId, Time, TraceId};
use spanwarden_runtime::clock;
use spanwarden_store::{Store, fresh_token, select};

use super::model::{Alert, Silence};

/// The alerts that one finding raised.
pub async fn of_finding(
    store: &Store,
    run: TraceId,
    finding: SpanId,
) -> anyhow::Result<Vec<Alert>> {
    let sql = "SELECT * FROM alerts WHERE kind = 'finding' AND trace_id = {run: String} \
        AND labels['finding_id'] = {finding: String}";
    select(store.query(sql).param("run", run).param("finding", finding)).await
}

/// The active alerts that the leading collector answers for, oldest first.
pub async fn shared_active(store: &Store) -> anyhow::Result<Vec<Alert>> {
    select(store.query(include_str!("queries/shared_alerts.sql"))).await
}

/// Those of the ids that are stored.
pub async fn known(store: &Store, ids: &[&str]) -> anyhow::Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    // A parameter travels in the URL.
    for ids in ids.chunks(1000) {
        let query = store.query("SELECT id FROM alert_rows WHERE id IN {ids: Array(String)}");
        found.extend(query.param("ids", ids).fetch_all::<String>().await?);
    }
    Ok(found)
}

#[derive(Row, Serialize)]
struct AlertRow {
    arrived: u32,
    id: String,
    rule: String,
    kind: &'static str,
    state: &'static str,
    severity: &'static str,
    labels: Vec<(String, String)>,
    agent: String,
    source: &'static str,
    trace_id: String,
    summary: String,
    description: String,
    value: Option<f64>,
    runbook_url: String,
    path: String,
    silenced: bool,
    started_at: u64,
    fired_at: Option<u64>,
    resolved_at: Option<u64>,
    expires_at: Option<u64>,
    notified_at: Option<u64>,
    updated_at: u64,
}

pub async fn write_alerts(store: &Store, alerts: &[Alert]) -> anyhow::Result<()> {
    let arrived = (clock::now().0 / 1_000_000_000) as u32;
    let nanos = |time: Option<Time>| time.map(|time| time.0);
    let row = |alert: Alert| AlertRow {
        arrived,
        id: alert.id,
        rule: alert.rule,
        kind: alert.kind.as_str(),
        state: alert.state.as_str(),
        severity: alert.severity.as_str(),
        labels: alert.labels.into_iter().collect(),
        agent: alert.agent,
        source: alert.source.as_str(),
        trace_id: alert.trace_id,
        summary: alert.summary,
        description: alert.description,
        value: alert.value,
        runbook_url: alert.runbook_url,
        path: alert.path,
        silenced: alert.silenced,
        started_at: alert.started_at.0,
        fired_at: nanos(alert.fired_at),
        resolved_at: nanos(alert.resolved_at),
        expires_at: nanos(alert.expires_at),
        notified_at: nanos(alert.notified_at),
        updated_at: alert.updated_at.0,
    };
    let rows: Vec<AlertRow> = alerts.iter().cloned().map(row).collect();
    Ok(store.insert("alert_rows", &rows, &fresh_token()).await?)
}

#[derive(Row, Serialize)]
struct SilenceRow {
    id: String,
    matchers: Vec<String>,
    comment: String,
    created_by: String,
    starts_at: u64,
    ends_at: u64,
    updated_at: u64,
}

pub async fn write_silences(store: &Store, silences: &[Silence]) -> anyhow::Result<()> {
    let row = |silence: &Silence| SilenceRow {
        id: silence.id.clone(),
        matchers: silence.matchers.0.iter().map(ToString::to_string).collect(),
        comment: silence.comment.clone(),
        created_by: silence.created_by.clone(),
        starts_at: silence.starts_at.0,
        ends_at: silence.ends_at.0,
        updated_at: silence.updated_at.0,
    };
    let rows: Vec<SilenceRow> = silences.iter().map(row).collect();
    Ok(store.insert("silence_rows", &rows, &fresh_token()).await?)
}

/// Those that have not ended, and those of `known` in any case, since they may have been cut short.
pub async fn silences(store: &Store, known: &[String]) -> anyhow::Result<Vec<Silence>> {
    let sql = "SELECT * FROM silences WHERE ends_at > now64(9) OR id IN {known: Array(String)}";
    select(store.query(sql).param("known", known)).await
}
