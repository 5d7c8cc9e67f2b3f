//! A built-in rule, as `spanwarden rules list` and the docs show it.

use serde::Serialize;

use crate::model::{Finding, FindingKind, RiskLevel, Severity, SpanId, head};

const MAX_EVIDENCE_BYTES: usize = 400;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    /// Users name this in their config, so it never changes.
    pub id: &'static str,
    pub kind: FindingKind,
    pub severity: Severity,
    pub risk: Option<u8>,
    /// What the rule catches, as a sentence.
    pub summary: &'static str,
    /// What a model should do instead.
    pub hint: &'static str,
}

impl Rule {
    /// A rule of the kind `risk`, whose severity follows from its score.
    pub const fn risk(
        id: &'static str,
        risk: u8,
        summary: &'static str,
        hint: &'static str,
    ) -> Self {
        let severity = RiskLevel::of(risk).severity();
        Self { id, kind: FindingKind::Risk, severity, risk: Some(risk), summary, hint }
    }

    pub const fn new(
        id: &'static str,
        kind: FindingKind,
        severity: Severity,
        summary: &'static str,
        hint: &'static str,
    ) -> Self {
        Self { id, kind, severity, risk: None, summary, hint }
    }

    /// The finding gets its id when the run is summed up: one a rule and first step.
    pub fn finding(&self, steps: Vec<SpanId>, evidence: &str, message: String) -> Finding {
        Finding {
            id: SpanId::default(),
            kind: self.kind,
            rule: self.id.to_owned(),
            severity: self.severity,
            risk: self.risk,
            steps,
            earlier_steps: Vec::new(),
            evidence: head(evidence, MAX_EVIDENCE_BYTES).to_owned(),
            message,
            hint: self.hint.to_owned(),
            waste: None,
        }
    }
}
