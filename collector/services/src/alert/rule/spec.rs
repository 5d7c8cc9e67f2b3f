//! A rule as users write it, and the checks that make it a [`Rule`].

use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;
use spanwarden_core::model::{RUN_LABELS, Severity};
use spanwarden_store::matcher::{Matchers, Texts, is_label_name};

use super::template::Template;
use super::threshold::{NoData, Threshold};
use super::{Condition, EventKind, Rule, Trouble, finding, labels_of};
use crate::alert::model::{Labels, RuleKind};
use crate::alert::settings::{is_web_url, period_problem};

const MAX_NAME_BYTES: usize = 100;
const MAX_LABELS: usize = 32;
const DEFAULT_WINDOW: Duration = Duration::from_mins(15);
const DRIFT_INTERVAL: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub alert: Spanned<String>,
    pub enabled: Option<bool>,

    finding: Option<finding::Spec>,
    event: Option<EventKind>,
    expr: Option<String>,
    drift: Option<crate::drift::Watch>,
    sql: Option<String>,
    collector: Option<Trouble>,

    #[serde(default, rename = "match", alias = "matchers")]
    matchers: Matchers,
    #[serde(default, with = "humantime_serde")]
    window: Option<Duration>,
    by: Option<Texts>,
    min_runs: Option<u64>,
    no_data: Option<NoData>,
    #[serde(default, rename = "for", with = "humantime_serde")]
    pending_for: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    keep_firing_for: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    interval: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    resolve_after: Option<Duration>,

    severity: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    labels: Labels,
    #[serde(default, deserialize_with = "or_empty")]
    annotations: Annotations,
}

/// A key whose entries are all commented out has no value.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Annotations {
    summary: Option<String>,
    description: Option<String>,
    #[serde(alias = "runbook")]
    runbook_url: String,
}

pub fn severity(text: &str) -> Result<Severity, String> {
    Severity::parse(&text.trim().to_lowercase())
        .ok_or_else(|| format!("{text:?} is not one of info, warning, high, critical"))
}

impl Spec {
    /// Reports every problem at once. A group's `interval` is for rules that have none.
    pub fn compile(
        mut self,
        origin: &str,
        group_interval: Option<Duration>,
    ) -> Result<Rule, Vec<String>> {
        let mut problems = self.label_problems();
        let mut noted = |key: &str, problem: String| problems.push(format!("{key}{problem}"));
        let condition = self.condition().map_err(|problem| noted("", problem));
        let named = self.labels.remove("severity");
        if named.is_some() && self.severity.is_some() {
            noted("severity: ", "given twice, here and under labels".into());
        }
        let named = self.severity.as_deref().or(named.as_deref()).unwrap_or("warning");
        let severity = severity(named).map_err(|problem| noted("severity: ", problem));
        let mut template = |key, text: &Option<String>| {
            text.as_deref()?.parse::<Template>().map_err(|problem| noted(key, problem)).ok()
        };
        let summary = template("summary: ", &self.annotations.summary);
        let description = template("description: ", &self.annotations.description);
        let (Ok(condition), Ok(severity)) = (condition, severity) else { return Err(problems) };

        let (interval, resolve_after) = match condition {
            Condition::Drift(_) => (Some(DRIFT_INTERVAL), Duration::ZERO),
            Condition::Event(_) => (None, Duration::from_hours(24)),
            _ => (None, Duration::from_hours(1)),
        };
        let rule = Rule {
            name: self.alert.value.trim().to_owned(),
            origin: origin.to_owned(),
            matchers: self.matchers.clone(),
            labels: self.labels.clone(),
            runbook_url: self.annotations.runbook_url.trim().to_owned(),
            pending_for: self.pending_for.unwrap_or_default(),
            keep_firing_for: self.keep_firing_for.unwrap_or_default(),
            interval: self.interval.or(group_interval).or(interval),
            resolve_after: self.resolve_after.unwrap_or(resolve_after),
            condition,
            severity,
            summary,
            description,
        };
        problems.extend(self.key_problems(&rule));
        problems.extend(self.matchers.problems());
        problems.extend(placeholder_problems(&rule));
        if problems.is_empty() { Ok(rule) } else { Err(problems) }
    }

    pub fn has_condition(&self) -> bool {
        let texts = self.expr.is_some() || self.sql.is_some();
        let moments = self.finding.is_some() || self.event.is_some();
        texts || moments || self.drift.is_some() || self.collector.is_some()
    }

    fn condition(&mut self) -> Result<Condition, String> {
        let threshold = self.expr.as_deref().map(|expr| {
            let mut by = self.by.clone().map_or_else(|| vec!["agent".into()], |by| by.0);
            // Demo runs must never count towards an alert that is sent.
            by.push("source".into());
            Ok(Condition::Threshold(Box::new(Threshold {
                comparison: expr.parse().map_err(|problem| format!("expr: {problem}"))?,
                window: self.window.unwrap_or(DEFAULT_WINDOW),
                min_runs: self.min_runs.unwrap_or(0),
                no_data: self.no_data.unwrap_or_default(),
                by,
            })))
        });
        let sql = self.sql.as_deref().map(|query| match query.trim_end().trim_end_matches(';') {
            "" => Err("sql: it is empty".to_owned()),
            query => Ok(Condition::Sql(query.to_owned())),
        });
        let given = [
            self.finding.take().map(|spec| spec.compile().map(Condition::Finding)),
            self.event.map(Condition::Event).map(Ok),
            threshold,
            self.drift.take().map(|mut watch| {
                watch.imported = self.matchers.admit_imports();
                watch.check().map_err(|problem| format!("drift.{problem}"))?;
                Ok(Condition::Drift(watch))
            }),
            sql,
            self.collector.map(Condition::Collector).map(Ok),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(condition), None) => condition,
            _ => Err("give exactly one of finding, event, expr, drift, sql and collector \
                      (`drift: {}` takes the defaults), or `enabled: false`"
                .into()),
        }
    }

    fn label_problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let name = self.alert.value.trim();
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            problems.push(format!("alert: a name is one line of 1 to {MAX_NAME_BYTES} bytes"));
        }
        if self.labels.len() > MAX_LABELS {
            problems.push(format!("labels: more than {MAX_LABELS}"));
        }
        for (name, value) in &self.labels {
            if !is_label_name(name) {
                problems.push(format!("labels: {name:?} may hold only letters, digits and _"));
            } else if ["alertname", "source", "trace_id"].contains(&name.as_str()) {
                problems.push(format!("labels: {name} is set by the collector"));
            } else if value.contains("{{") {
                problems.push(format!("labels: {name}: only annotations take placeholders"));
            }
        }
        let runbook = self.annotations.runbook_url.trim();
        if !runbook.is_empty() && !is_web_url(runbook) {
            problems.push("runbook_url: expected an http:// or https:// URL".into());
        }
        problems
    }

    /// A key or a label that would do nothing is a mistake, not something to pass over.
    fn key_problems(&self, rule: &Rule) -> Vec<String> {
        use RuleKind::{Collector, Drift, Event, Finding, Sql, Threshold};
        let kind = rule.kind();
        let lasting = kind.is_shared() || kind == Collector;
        let pends = self.pending_for.filter(|time| !time.is_zero());
        let lingers = self.keep_firing_for.filter(|time| !time.is_zero());
        let keys = [
            ("by", self.by.is_some(), None, kind == Threshold),
            ("min_runs", self.min_runs.is_some(), None, kind == Threshold),
            ("no_data", self.no_data.is_some(), None, kind == Threshold),
            ("match", !self.matchers.0.is_empty(), None, !matches!(kind, Sql | Collector)),
            ("window", false, self.window, kind == Threshold),
            ("for", false, pends, lasting),
            ("keep_firing_for", false, lingers, lasting),
            ("interval", false, self.interval, kind.is_shared()),
            ("resolve_after", false, self.resolve_after, !lasting),
        ];
        let mut problems = Vec::new();
        for (key, given, time, applies) in keys {
            if (given || time.is_some()) && !applies {
                problems.push(match (kind, key) {
                    (Drift, "window" | "min_runs") => format!("{key}: goes under `drift`"),
                    _ => format!("{key}: has no meaning in a rule of the kind {}", kind.as_str()),
                });
            } else {
                problems.extend(time.and_then(|time| period_problem(key, time)));
            }
        }
        let known: &[&str] = match kind {
            Finding | Threshold => RUN_LABELS,
            Event | Drift => &["agent", "source"],
            Sql | Collector => return problems,
        };
        let matched = self.matchers.0.iter().map(|matcher| ("match", &matcher.label));
        let grouped = self.by.iter().flat_map(|by| &by.0).map(|label| ("by", label));
        for (key, label) in matched.chain(grouped) {
            if kind == Drift && label == "environment" {
                problems.push(format!("{key}: environment goes under `drift`"));
            } else if !known.contains(&label.as_str()) {
                problems.push(format!("{key}: {label:?} is not one of {}", known.join(", ")));
            }
        }
        problems
    }
}

/// A threshold's alerts have only the labels that it groups by, so any other would print as nothing.
fn placeholder_problems(rule: &Rule) -> Vec<String> {
    let Condition::Threshold(threshold) = &rule.condition else { return Vec::new() };
    let known = rule.labels_for(&labels_of(threshold.by.iter().map(|label| (&**label, "x"))));
    let named = rule.summary.iter().chain(&rule.description).flat_map(Template::labels);
    named
        .filter(|label| !known.contains_key(*label))
        .map(|label| format!("annotations: $labels.{label} is always empty, as it is not in `by`"))
        .collect()
}
