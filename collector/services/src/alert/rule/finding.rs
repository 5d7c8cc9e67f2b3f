//! Rules on findings.

use std::fmt;

use serde::Deserialize;
use spanwarden_core::detect::tuning::glob;
use spanwarden_core::model::{
    Finding, FindingKind, RUN_LABELS, RunSummary, Severity, SpanId, Time, TraceId,
};
use spanwarden_store::days::Days;
use spanwarden_store::matcher::Texts;
use spanwarden_store::{Store, select};

use super::{Case, Rule, labels_of, spec};
use crate::alert::model::{Alert, Labels};

const PAGE: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    kind: Texts,
    rule: Texts,
    severity: Texts,
    min_severity: Option<String>,
    min_risk: Option<u8>,
}

/// An empty list is no filter.
pub struct Filter {
    kinds: Vec<FindingKind>,
    rules: Vec<String>,
    severities: Vec<Severity>,
    min_risk: Option<u8>,
}

impl Spec {
    pub fn compile(self) -> Result<Filter, String> {
        let kind = |text: &String| {
            FindingKind::parse(&text.trim().to_lowercase()).ok_or_else(|| {
                format!("finding.kind: {text:?} is not one of {}", listed(FindingKind::ALL, ", "))
            })
        };
        let severity = |text: &String| match spec::severity(text) {
            Ok(Severity::Info) => Err("finding: only a warning or worse can raise an alert".into()),
            other => other.map_err(|problem| format!("finding.severity: {problem}")),
        };
        let mut severities = self.severity.0.iter().map(severity).collect::<Result<Vec<_>, _>>()?;
        if let Some(least) = self.min_severity.as_ref().map(severity).transpose()? {
            if !severities.is_empty() {
                return Err("finding: give severity or min_severity, not both".into());
            }
            severities.extend(Severity::ALL.iter().filter(|severity| **severity >= least));
        }
        if self.min_risk.is_some_and(|risk| !(60..=100).contains(&risk)) {
            return Err("finding.min_risk: must be 60 to 100; a lower risk raises no flag".into());
        }
        let kinds = self.kind.0.iter().map(kind).collect::<Result<_, _>>()?;
        Ok(Filter { kinds, rules: self.rule.0, severities, min_risk: self.min_risk })
    }
}

fn listed(items: &[impl ToString], between: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(between)
}

impl Filter {
    /// The cheap part of the filter, by which most findings are passed over.
    pub fn may_accept(&self, kind: FindingKind, severity: Severity) -> bool {
        (self.kinds.is_empty() || self.kinds.contains(&kind))
            && (self.severities.is_empty() || self.severities.contains(&severity))
    }

    /// Those of its patterns that match none of these ids.
    pub fn unknown_rules(&self, known: &[&str]) -> Vec<&str> {
        let is_known = |pattern: &&str| known.iter().any(|id| glob::matches(pattern, id));
        self.rules.iter().map(String::as_str).filter(|pattern| !is_known(pattern)).collect()
    }

    fn accepts(&self, seen: &Sighting) -> bool {
        self.may_accept(seen.kind, seen.severity)
            && (self.rules.is_empty() || self.rules.iter().any(|it| glob::matches(it, &seen.rule)))
            && seen.risk >= self.min_risk
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a finding")?;
        let parts = [
            ("of kind", listed(&self.kinds, " or ")),
            ("of rule", listed(&self.rules, " or ")),
            ("that is", listed(&self.severities, " or ")),
            ("with a risk of at least", listed(self.min_risk.as_slice(), "")),
        ];
        let mut given = parts.iter().filter(|(_, values)| !values.is_empty());
        given.try_for_each(|(words, values)| write!(f, " {words} {values}"))
    }
}

/// A finding and its run, whether an event told of it or ClickHouse.
#[derive(Deserialize)]
pub struct Sighting {
    trace_id: TraceId,
    id: SpanId,
    pub time: Time,
    kind: FindingKind,
    rule: String,
    severity: Severity,
    risk: Option<u8>,
    message: String,
    evidence: String,
    run: Labels,
}

impl Sighting {
    pub fn new(run: &RunSummary, finding: &Finding, time: Time) -> Self {
        Self {
            trace_id: run.trace_id,
            id: finding.id,
            time,
            kind: finding.kind,
            rule: finding.rule.clone(),
            severity: finding.severity,
            risk: finding.risk,
            message: finding.message.clone(),
            evidence: finding.evidence.clone(),
            run: labels_of(run.labels()),
        }
    }

    /// Its id depends on the rule and the finding alone, which is how a repeat is known.
    pub fn alert(&self, rule: &Rule, now: Time) -> Option<Alert> {
        if !rule.finding_filter()?.accepts(self) || !rule.admits(&self.run) {
            return None;
        }
        let (trace_id, id) = (self.trace_id.to_string(), self.id.to_string());
        let mut labels = self.run.clone();
        // Who the user is has no place in a chat channel.
        labels.remove("user");
        labels.extend(labels_of([
            ("kind", self.kind.as_str()),
            ("finding", &self.rule),
            ("finding_id", &id),
            ("trace_id", &trace_id),
        ]));
        let agent = self.run.get("agent").map_or("", String::as_str);
        let case = Case {
            summary: format!("{agent}: {}", self.message),
            description: self.evidence.clone(),
            value: self.risk.map(f64::from),
            path: format!("/runs/{trace_id}"),
            labels,
        };
        let hash = xxhash_rust::xxh3::xxh3_64(format!("{trace_id}{id}{}", rule.name).as_bytes());
        Some(Alert { id: format!("{hash:016x}"), ..rule.passing_alert(case, now) })
    }
}

pub enum Period {
    /// The findings of runs that were judged since `since`, and heard from since `arrived_since`.
    Judged {
        since: Time,
        arrived_since: Time,
    },
    Happened {
        since: Time,
        until: Time,
    },
}

/// Reads stored findings a page at a time.
pub struct Pages {
    period: Period,
    /// `None` after the last page.
    after: Option<(String, String)>,
}

impl Pages {
    pub fn new(period: Period) -> Self {
        Self { period, after: Some(Default::default()) }
    }

    pub async fn next(&mut self, store: &Store) -> anyhow::Result<Option<Vec<Sighting>>> {
        let Some((trace, id)) = &self.after else { return Ok(None) };
        let (condition, since, other) = match self.period {
            Period::Judged { since, arrived_since } => (
                include_str!("../queries/findings_judged_since.sql").to_owned(),
                since,
                ("arrived_since", arrived_since),
            ),
            Period::Happened { since, until } => (
                Days::between(since, until).condition()
                    + " AND toUnixTimestamp64Nano(time) BETWEEN {since: Int64} AND {until: Int64}",
                since,
                ("until", until),
            ),
        };
        let labels: Vec<_> = RUN_LABELS.iter().map(|name| format!("'{name}', {name}")).collect();
        let sql = include_str!("../queries/findings.sql")
            .replace("/* labels */", &labels.join(", "))
            .replace("/* condition */", &condition);
        let query = store
            .query(&sql)
            .param("after_trace", trace)
            .param("after_id", id)
            .param("since", since.0)
            .param(other.0, other.1.0)
            .param("limit", PAGE);
        let page: Vec<Sighting> = select(query).await?;
        let last = page.last().filter(|_| page.len() == PAGE);
        self.after = last.map(|it| (it.trace_id.to_string(), it.id.to_string()));
        Ok(Some(page))
    }
}
