//! Alerts and silences in ClickHouse.

use clickhouse::Row;
use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Severity, Time};
use utoipa::IntoParams;

use super::model::{Alert, AlertState, Silence};
use crate::store::runs::parse_time;
use crate::store::{Store, select};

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
    #[arg(long)]
    pub rule: Option<String>,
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

/// A row that is written twice is harmless, so no write needs to be known as a repeat.
fn fresh_token() -> String {
    fastrand::u128(..).to_string()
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

/// Those that have not ended.
pub async fn silences(store: &Store) -> anyhow::Result<Vec<Silence>> {
    select(store.query("SELECT * FROM silences WHERE ends_at > now64(9) ORDER BY ends_at")).await
}
