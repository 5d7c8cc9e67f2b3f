//! Pages of alerts. While ClickHouse is away, they are of the alerts that this collector holds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Severity, Time};
use spanwarden_runtime::clock;
use spanwarden_store::matcher::Matchers;
use spanwarden_store::runs::parse_time;
use spanwarden_store::{Store, select};
use utoipa::{IntoParams, ToSchema};

use super::model::{Alert, AlertState, RuleKind};
use super::operate::from_clickhouse;
use super::{Alerting, election};

const DEFAULT_LIMIT: usize = 200;
pub const MAX_LIMIT: usize = 5000;
pub(super) const BAD_CURSOR: &str = "cursor: not one that this API gave";

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AlertList {
    pub alerts: Vec<Alert>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
    /// ClickHouse is away, so these are only the alerts that this collector holds.
    pub partial: bool,
}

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
    /// Alerts on runs in this environment, and those that are not about any one environment
    #[arg(long)]
    pub environment: Option<String>,
    /// Matchers on labels, as in a silence, with commas between them
    #[arg(long = "match", value_name = "MATCHERS")]
    #[serde(rename = "match")]
    pub matchers: Option<String>,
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
    /// The `next_cursor` of the page before
    #[arg(long)]
    pub cursor: Option<String>,
    /// newest (active ones first), or severity (firing ones first, then the gravest)
    #[arg(long)]
    pub sort: Option<String>,
}

/// An alert's rank, start and id. The greatest comes first.
type Place = (u8, Time, String);

/// A filter that is known to be good.
pub struct Selection {
    states: Vec<AlertState>,
    rule: String,
    agent: String,
    severity: String,
    trace_id: String,
    since: Time,
    until: Time,
    environment: String,
    /// The rules whose alerts say nothing of that environment unless they name it.
    rules_elsewhere: Vec<String>,
    pub(super) matchers: Matchers,
    by_severity: bool,
    after: Place,
    limit: usize,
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
        let by_severity = match text(&self.sort).to_lowercase().as_str() {
            "" | "newest" => false,
            "severity" => true,
            _ => return Err("sort: expected newest or severity".into()),
        };
        let after = match text(&self.cursor).as_str() {
            "" => (u8::MAX, Time(0), String::new()),
            given => parse_cursor(given).ok_or(BAD_CURSOR)?,
        };
        let matchers = Matchers::from_list(&text(&self.matchers));
        Ok(Selection {
            environment: text(&self.environment),
            rules_elsewhere: Vec::new(),
            matchers: matchers.map_err(|error| format!("match: {error}"))?,
            by_severity,
            after,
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

fn parse_cursor(text: &str) -> Option<Place> {
    let (rank, rest) = text.split_once('_')?;
    let (start, id) = rest.split_once('_')?;
    let start = u64::try_from(start.parse::<i64>().ok()?).ok()?;
    Some((rank.parse().ok()?, Time(start), id.to_owned()))
}

impl Selection {
    /// As `list_alerts.sql` has it.
    fn place(&self, alert: &Alert) -> Place {
        let gravity = Severity::ALL.iter().filter(|it| **it <= alert.severity).count() as u8;
        let rank = match alert.state {
            state if !self.by_severity => u8::from(state != AlertState::Resolved),
            AlertState::Firing => 20 + gravity,
            AlertState::Pending => 10 + gravity,
            AlertState::Resolved => gravity,
        };
        (rank, alert.started_at, alert.id.clone())
    }

    /// What [`Self::stored`] asks of ClickHouse, but for which agents run in the environment.
    fn includes(&self, alert: &Alert) -> bool {
        let texts = [
            (&self.rule, alert.rule.as_str()),
            (&self.agent, &alert.agent),
            (&self.severity, alert.severity.as_str()),
            (&self.trace_id, &alert.trace_id),
        ];
        let is_in_environment = match alert.labels.get("environment") {
            _ if self.environment.is_empty() => true,
            Some(named) => *named == self.environment,
            None => alert.kind != RuleKind::Finding && !self.rules_elsewhere.contains(&alert.rule),
        };
        self.states.contains(&alert.state)
            && texts.iter().all(|(wanted, text)| wanted.is_empty() || wanted == text)
            && is_in_environment
            && self.matchers.hold(&alert.labels)
            && alert.resolved_at.is_none_or(|end| end >= self.since && alert.fired_at.is_some())
            && alert.started_at < self.until
            && self.place(alert) < self.after
    }

    /// One more than the limit, if there are so many.
    async fn stored(&self, store: &Store) -> anyhow::Result<Vec<Alert>> {
        let (mut condition, values) = self.matchers.sql(|label| format!("labels['{label}']"));
        if !self.environment.is_empty() {
            condition += &format!(" AND ({})", include_str!("queries/in_environment.sql"));
        }
        let sql = include_str!("queries/list_alerts.sql").replace("/* condition */", &condition);
        let states: Vec<&str> = self.states.iter().map(|state| state.as_str()).collect();
        let query = (store.query(&sql))
            .param("states", states)
            .param("rule", &self.rule)
            .param("agent", &self.agent)
            .param("severity", &self.severity)
            .param("trace_id", &self.trace_id)
            .param("since", self.since.0)
            .param("until", self.until.0)
            .param("environment", &self.environment)
            .param("rules_elsewhere", &self.rules_elsewhere)
            .param("by_severity", self.by_severity)
            .param("after_rank", self.after.0)
            .param("after_start", self.after.1.0)
            .param("after_id", &self.after.2)
            .param("limit", self.limit + 1);
        select(values.iter().fold(query, |query, (name, value)| query.param(name, value))).await
    }
}

pub async fn list(alerting: &Alerting, mut wanted: Selection) -> AlertList {
    let setup = alerting.alerts.setup();
    let elsewhere = setup.rules.iter().filter(|it| !it.spans_environment(&wanted.environment));
    wanted.rules_elsewhere = elsewhere.map(|rule| rule.name.clone()).collect();
    let stored = from_clickhouse(alerting, async {
        election::store_changes(alerting).await?;
        wanted.stored(&alerting.store).await
    });
    let stored = stored.await;
    let (state, now, partial) = (alerting.alerts.state.lock(), clock::now(), stored.is_none());
    let mut alerts = stored.unwrap_or_else(|| {
        let held = state.active.values().map(|it| &it.alert).chain(state.unstored.values());
        let by_id: BTreeMap<&String, &Alert> = held.map(|alert| (&alert.id, alert)).collect();
        let as_of_now = |alert: &Alert| match alert.expires_at {
            Some(end) if end <= now && alert.resolved_at.is_none() => alert.clone().resolved(end),
            _ => alert.clone(),
        };
        let mut alerts: Vec<Alert> =
            by_id.into_values().map(as_of_now).filter(|alert| wanted.includes(alert)).collect();
        alerts.sort_by_cached_key(|alert| Reverse(wanted.place(alert)));
        alerts
    });
    let more = alerts.len() > wanted.limit;
    alerts.truncate(wanted.limit);
    for alert in alerts.iter_mut().filter(|alert| alert.state != AlertState::Resolved) {
        alert.silenced = state.is_silenced(&alert.labels, now);
    }
    let next_cursor = alerts.last().filter(|_| more).map(|last| {
        let (rank, start, id) = wanted.place(last);
        format!("{rank}_{}_{id}", start.0)
    });
    AlertList { alerts, next_cursor, partial }
}
