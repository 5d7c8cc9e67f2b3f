//! Rules: what each kind looks for, and the alert that it makes of what it finds.

pub mod drift;
mod file;
pub mod finding;
mod spec;
pub mod sql;
mod template;
pub mod threshold;

use std::time::Duration;

use serde::Deserialize;
use spanwarden_core::model::{RUN_LABELS, Severity, Source, Time, head};
use spanwarden_store::Store;
use spanwarden_store::matcher::Matchers;

pub use file::{fingerprint_files, from_text, load};

use super::model::{Alert, AlertState, Labels, RuleKind};
use template::Template;

/// The most alerts that one rule has at a time.
pub const MAX_CASES: usize = 1000;
const MAX_LABEL_BYTES: usize = 300;
const MAX_TEXT_BYTES: usize = 1500;

pub struct Rule {
    pub name: String,
    /// `default`, or its file.
    pub origin: String,
    pub condition: Condition,
    pub matchers: Matchers,
    pub severity: Severity,
    pub labels: Labels,
    pub runbook_url: String,
    summary: Option<Template>,
    description: Option<Template>,
    pub pending_for: Duration,
    pub keep_firing_for: Duration,
    /// How often it is evaluated, if not as the config says.
    pub interval: Option<Duration>,
    /// How long an alert on a finding or an event stays.
    pub resolve_after: Duration,
}

pub enum Condition {
    Finding(finding::Filter),
    Event(EventKind),
    Threshold(Box<threshold::Threshold>),
    Drift(crate::drift::Watch),
    Sql(String),
    Collector(Trouble),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Hold,
    Pattern,
}

impl EventKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hold => "hold",
            Self::Pattern => "pattern",
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    ClickhouseDown,
    JournalFilling,
    DiskFilling,
    ExportsRefused,
    DataDamaged,
}

/// One thing that a rule found.
#[derive(Clone, Default)]
pub struct Case {
    /// What tells it from the rule's other cases.
    pub labels: Labels,
    pub summary: String,
    pub description: String,
    pub value: Option<f64>,
    pub path: String,
}

/// What one evaluation of a rule found.
#[derive(Default)]
pub struct Reading {
    pub cases: Vec<Case>,
    /// The labels of cases about which nothing can be said, whose alerts stay as they are.
    pub undecided: Vec<Labels>,
}

impl Reading {
    pub fn of(cases: impl IntoIterator<Item = Case>) -> Self {
        Self { cases: cases.into_iter().collect(), undecided: Vec::new() }
    }
}

pub fn labels_of<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Labels {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The same for the same labels, on any collector.
pub fn fingerprint(labels: &Labels) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(labels).unwrap_or_default())
}

/// Such as `1h 30m`.
pub fn show_time(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs())).to_string()
}

impl Rule {
    pub fn kind(&self) -> RuleKind {
        match self.condition {
            Condition::Finding(_) => RuleKind::Finding,
            Condition::Event(_) => RuleKind::Event,
            Condition::Threshold(_) => RuleKind::Threshold,
            Condition::Drift(_) => RuleKind::Drift,
            Condition::Sql(_) => RuleKind::Sql,
            Condition::Collector(_) => RuleKind::Collector,
        }
    }

    pub fn finding_filter(&self) -> Option<&finding::Filter> {
        match &self.condition {
            Condition::Finding(filter) => Some(filter),
            _ => None,
        }
    }

    pub fn in_words(&self) -> String {
        let mut words = match &self.condition {
            Condition::Finding(filter) => filter.to_string(),
            Condition::Event(EventKind::Hold) => "a step waits for approval".into(),
            Condition::Event(EventKind::Pattern) => "an error pattern is new or is back".into(),
            Condition::Threshold(threshold) => threshold.to_string(),
            Condition::Drift(_) => "an agent's behaviour changed".into(),
            Condition::Sql(query) => query.split_whitespace().collect::<Vec<_>>().join(" "),
            Condition::Collector(Trouble::ClickhouseDown) => {
                "ClickHouse is away or refuses rows".into()
            }
            Condition::Collector(Trouble::JournalFilling) => "the journal is 80% full".into(),
            Condition::Collector(Trouble::DiskFilling) => "the disk is nearly full".into(),
            Condition::Collector(Trouble::ExportsRefused) => "the journal cannot be written".into(),
            Condition::Collector(Trouble::DataDamaged) => {
                "stored data is damaged or set aside".into()
            }
        };
        if !self.pending_for.is_zero() {
            words += &format!(", for {}", show_time(self.pending_for));
        }
        if !self.matchers.0.is_empty() {
            words += &format!(", where {}", self.matchers);
        }
        words
    }

    /// The labels that its alerts have where they are not empty. A query's columns are not known.
    pub fn label_names(&self) -> Vec<&str> {
        let of_cases = match &self.condition {
            Condition::Finding(_) => {
                let of_run = RUN_LABELS.iter().copied().filter(|label| *label != "user");
                of_run.chain(["kind", "finding", "finding_id", "trace_id"]).collect()
            }
            Condition::Event(kind) => vec!["agent", "source", kind.as_str()],
            Condition::Threshold(threshold) => threshold.by.iter().map(String::as_str).collect(),
            Condition::Drift(_) => vec!["agent", "source", "drift"],
            Condition::Sql(_) => Vec::new(),
            Condition::Collector(_) => vec!["collector"],
        };
        let own = self.labels.keys().map(String::as_str);
        ["alertname", "severity"].into_iter().chain(of_cases).chain(own).collect()
    }

    /// Whether an alert of it that has no label `environment` may be about runs in this one.
    pub fn spans_environment(&self, environment: &str) -> bool {
        let is_watched = match &self.condition {
            Condition::Drift(watch) => ["", environment].contains(&watch.environment.as_str()),
            _ => true,
        };
        is_watched
            && self.matchers.allow("environment", environment)
            && !self.label_names().contains(&"environment")
    }

    pub fn admits(&self, labels: &Labels) -> bool {
        let imported = labels.get("source").is_some_and(|it| it == Source::Import.as_str());
        self.matchers.hold(labels) && (!imported || self.matchers.admit_imports())
    }

    /// Evaluates a rule of a shared kind as of `now`.
    pub async fn read(&self, store: &Store, now: Time) -> anyhow::Result<Reading> {
        match &self.condition {
            Condition::Threshold(threshold) => {
                let points = super::series::Points::only(now);
                Ok(threshold.read(store, &self.matchers, points).await?.next().unwrap_or_default())
            }
            Condition::Sql(query) => sql::read(store, query, now).await,
            Condition::Drift(watch) => drift::read(store, self, watch, now).await,
            _ => Ok(Reading::default()),
        }
    }

    /// The labels of the alert on a case.
    pub fn labels_for(&self, case: &Labels) -> Labels {
        let own = labels_of([("alertname", &*self.name), ("severity", self.severity.as_str())]);
        let all = case.iter().chain(&self.labels).chain(&own);
        all.filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.clone(), head(value, MAX_LABEL_BYTES).to_owned()))
            .collect()
    }

    /// A pending alert on the case.
    pub fn alert(&self, case: Case, now: Time) -> Alert {
        let labels = self.labels_for(&case.labels);
        let label = |name: &str| labels.get(name).cloned().unwrap_or_default();
        let value = case.value.map_or_else(String::new, |value| match &self.condition {
            Condition::Threshold(it) => it.comparison.measure.unit.show(value),
            _ => super::measure::Unit::Number.show(value),
        });
        let text = |template: &Option<Template>, ours: &str| {
            let filled = template.as_ref().map(|it| it.fill(&labels, &value, &case.summary));
            head(filled.as_deref().unwrap_or(ours), MAX_TEXT_BYTES).to_owned()
        };
        Alert {
            id: format!("{:016x}", fingerprint(&labels) ^ now.0),
            rule: self.name.clone(),
            kind: self.kind(),
            state: AlertState::Pending,
            severity: self.severity,
            agent: label("agent"),
            source: case.labels.get("source").and_then(|it| Source::parse(it)).unwrap_or_default(),
            trace_id: label("trace_id"),
            summary: text(&self.summary, &case.summary),
            description: text(&self.description, &case.description),
            value: case.value,
            runbook_url: self.runbook_url.clone(),
            path: case.path,
            silenced: false,
            started_at: now,
            fired_at: None,
            resolved_at: None,
            expires_at: None,
            notified_at: None,
            updated_at: now,
            labels,
        }
    }

    /// A firing alert on something that happened at a moment, and resolves by itself.
    pub fn passing_alert(&self, case: Case, now: Time) -> Alert {
        Alert {
            state: AlertState::Firing,
            fired_at: Some(now),
            expires_at: Some(now.plus(self.resolve_after)),
            ..self.alert(case, now)
        }
    }
}
