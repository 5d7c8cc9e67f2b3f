//! Alerts and silences. These types are also the JSON of the API and of webhooks.

use serde::{Deserialize, Serialize};
use spanwarden_core::model::{Severity, Source, Time};
pub use spanwarden_store::matcher::Labels;
use spanwarden_store::matcher::Matchers;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleKind {
    Finding,
    /// A hold or a pattern.
    Event,
    Threshold,
    Drift,
    Sql,
    /// The collector's own trouble.
    Collector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertState {
    /// Its condition holds, and has not yet for as long as the rule's `for`.
    Pending,
    Firing,
    Resolved,
}

impl RuleKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Finding => "finding",
            Self::Event => "event",
            Self::Threshold => "threshold",
            Self::Drift => "drift",
            Self::Sql => "sql",
            Self::Collector => "collector",
        }
    }

    /// Whether one collector evaluates it for all that share a ClickHouse.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Threshold | Self::Drift | Self::Sql)
    }
}

impl AlertState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Firing => "firing",
            Self::Resolved => "resolved",
        }
    }
}

/// One spell of one rule for one set of labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alert {
    pub id: String,
    pub rule: String,
    pub kind: RuleKind,
    pub state: AlertState,
    pub severity: Severity,
    /// What routes and silences match: `alertname`, `severity`, and those of the rule and the case.
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// Empty unless it is about one agent.
    pub agent: String,
    /// An alert from `demo` runs is never sent.
    pub source: Source,
    /// Empty unless it is about one run.
    pub trace_id: String,
    /// What happened, in a sentence.
    pub summary: String,
    /// More, such as a finding's evidence. May be empty.
    pub description: String,
    /// What was measured.
    pub value: Option<f64>,
    /// An http or https URL, or empty.
    pub runbook_url: String,
    /// The console's page for the runs behind `summary`, such as `/runs?agent=support`.
    pub path: String,
    /// A silence covers it, or did when it ended.
    pub silenced: bool,
    pub started_at: Time,
    pub fired_at: Option<Time>,
    pub resolved_at: Option<Time>,
    /// When an alert on a finding or an event resolves by itself.
    pub expires_at: Option<Time>,
    /// When it was last queued for its receivers.
    pub notified_at: Option<Time>,
    pub updated_at: Time,
}

/// Keeps the alerts that it matches from being sent. They are still recorded.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Silence {
    pub id: String,
    /// All must hold, such as `alertname="RunLoop"` and `agent=~"support-.*"`.
    #[schema(value_type = Vec<String>)]
    pub matchers: Matchers,
    pub comment: String,
    pub created_by: String,
    pub starts_at: Time,
    pub ends_at: Time,
    pub updated_at: Time,
}

impl Silence {
    pub fn covers(&self, labels: &Labels, now: Time) -> bool {
        (self.starts_at..self.ends_at).contains(&now) && self.matchers.hold(labels)
    }
}
