//! Alerts and silences in ClickHouse.

use std::collections::BTreeSet;

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Severity, Time};
use spanwarden_runtime::clock;
use spanwarden_store::runs::parse_time;
use spanwarden_store::{Store, fresh_token, select};
use utoipa::IntoParams;

use super::model::{Alert, AlertState, Silence};

const DEFAULT_LIMIT: usize = 200;
const MAX_LIMIT: usize = 5000;

/// Which alerts. An empty value is no filter.
#[derive(Clone, Default, Deserialize, Serialize, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct AlertFilter {
    /// pending, firing, resolved, or active for the first two
    #[arg(long)]
    pub state: Option<String>,
    /// Alerts of this rule
    #[arg(long)]
    pub rule: Option<String>,
    /// Alerts on this agent
    #[arg(long)]
    pub agent: Option<String>,
    /// info, warning, high or critical
    #[arg(long)]
    pub severity: Option<String>,
    /// Alerts on this run
    #[arg(long)]
    pub trace_id: Option<String>,
    /// Active at or after: a time, a date, or an age such as 2h
    #[arg(long)]
    pub since: Option<String>,
    /// Started before: a time, a date, or an age such as 2h
    #[arg(long)]
    pub until: Option<String>,
    /// How many: 200 unless given, and at most 5,000
    #[arg(long, short = 'n')]
    pub limit: Option<String>,
}

/// A filter that is known to be good.
pub struct Selection {
    states: Vec<AlertState>,
    rule: String,
    agent: String,
    severity: String,
    trace_id: String,
    since: Time,
    until: Time,
    pub limit: usize,
}

impl AlertFilter {
    /// The error names the filter that cannot be read.
    pub fn selection(&self) -> Result<Selection, String> {
        use AlertState::{Firing, Pending, Resolved};
        let text = |given: &Option<String>| given.clone().unwrap_or_default();
        let time = |name: &str, given: &Option<String>, default: u64| match text(given).as_str() {
            "" => Ok(Time(default)),
            given => parse_time(given)
                .map(|time| time.min(Time(i64::MAX as u64)))
                .map_err(|error| format!("{name}: {error}")),
        };
        let states = match text(&self.state).to_lowercase().as_str() {
            "" => vec![Pending, Firing, Resolved],
            "active" => vec![Pending, Firing],
            "pending" => vec![Pending],
            "firing" => vec![Firing],
            "resolved" => vec![Resolved],
            _ => return Err("state: expected pending, firing, resolved or active".into()),
        };
        let severity = text(&self.severity).to_lowercase();
        if !severity.is_empty() && Severity::parse(&severity).is_none() {
            return Err("severity: expected info, warning, high or critical".into());
        }
        let limit = match text(&self.limit).as_str() {
            "" => DEFAULT_LIMIT,
            given => given.parse().ok().filter(|n| *n > 0).ok_or("limit: expected 1 to 5000")?,
        };
        Ok(Selection {
            states,
            rule: text(&self.rule),
            agent: text(&self.agent),
            severity,
            trace_id: text(&self.trace_id).to_lowercase(),
            since: time("since", &self.since, 0)?,
            until: time("until", &self.until, i64::MAX as u64)?,
            limit: limit.min(MAX_LIMIT),
        })
    }
}

impl Selection {
    /// What `list` asks of ClickHouse, for the alerts in memory.
    pub fn includes(&self, alert: &Alert) -> bool {
        let texts = [
            (&self.rule, alert.rule.as_str()),
            (&self.agent, &alert.agent),
            (&self.severity, alert.severity.as_str()),
            (&self.trace_id, &alert.trace_id),
        ];
        self.states.contains(&alert.state)
            && texts.iter().all(|(wanted, text)| wanted.is_empty() || wanted == text)
            && alert.resolved_at.is_none_or(|end| end >= self.since && alert.fired_at.is_some())
            && alert.started_at < self.until
    }
}

/// Active ones first, then the newest.
pub async fn list(store: &Store, wanted: &Selection) -> anyhow::Result<Vec<Alert>> {
    let states: Vec<&str> = wanted.states.iter().map(|state| state.as_str()).collect();
    let query = store
        .query(include_str!("queries/list_alerts.sql"))
        .param("states", states)
        .param("rule", &wanted.rule)
        .param("agent", &wanted.agent)
        .param("severity", &wanted.severity)
        .param("trace_id", &wanted.trace_id)
        .param("since", wanted.since.0)
        .param("until", wanted.until.0)
        .param("limit", wanted.limit);
    select(query).await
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
