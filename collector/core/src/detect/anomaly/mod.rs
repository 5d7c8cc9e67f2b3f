//! Things that went wrong in a run without being dangerous or circular.

mod attempts;
mod contract;
mod model;
pub(super) mod schema;
mod silent;

use foldhash::HashMap;

use super::facts::Facts;
use super::rule::Rule;
use super::settings::Settings;
use crate::model::{Finding, FindingKind, Run, Severity, Step, Time};
pub use attempts::{FAILURES_IN_A_ROW, TIMEOUT, UNSAFE_RETRY};
pub use contract::{BAD_ARGUMENTS, NOT_ALLOWED, UNKNOWN_TOOL};
pub(super) use model::is_truncated;
pub use model::{RUNAWAY_CONTEXT, TRUNCATED};
pub use silent::{CLAIMED_SUCCESS, IN_RESULT};

/// Findings of one rule and severity in one run.
const MAX_FINDINGS: usize = 10;

const fn rule(
    id: &'static str,
    severity: Severity,
    summary: &'static str,
    hint: &'static str,
) -> Rule {
    Rule::new(id, FindingKind::Anomaly, severity, summary, hint)
}

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [
        &IN_RESULT,
        &CLAIMED_SUCCESS,
        &FAILURES_IN_A_ROW,
        &UNSAFE_RETRY,
        &TIMEOUT,
        &BAD_ARGUMENTS,
        &UNKNOWN_TOOL,
        &NOT_ALLOWED,
        &TRUNCATED,
        &RUNAWAY_CONTEXT,
    ]
    .into_iter()
}

pub(super) fn detect(
    run: &Run,
    facts: &Facts,
    settings: &Settings,
    schemas: &schema::Schemas,
    now: Time,
) -> Vec<Finding> {
    let mut findings = Findings::default();
    silent::in_results(run, facts, &mut findings);
    silent::claimed_success(run, facts, &mut findings);
    attempts::failures_in_a_row(run, facts, &mut findings);
    attempts::unsafe_retries(run, facts, settings, &mut findings);
    attempts::timeouts(run, facts, settings, now, &mut findings);
    contract::detect(run, facts, settings, schemas, &mut findings);
    model::detect(run, facts, &settings.budgets(&run.summary.agent), &mut findings);
    findings.kept
}

/// Counts severities apart, so that notes never crowd out a warning.
#[derive(Default)]
struct Findings {
    kept: Vec<Finding>,
    counts: HashMap<(&'static str, Severity), usize>,
}

impl Findings {
    /// `describe` gives the evidence and the message, and is called only if there is room.
    fn add(
        &mut self,
        rule: &Rule,
        step: &Step,
        describe: impl FnOnce() -> (String, String),
    ) -> Option<&mut Finding> {
        self.add_as(rule.severity, rule, step, describe)
    }

    fn add_as(
        &mut self,
        severity: Severity,
        rule: &Rule,
        step: &Step,
        describe: impl FnOnce() -> (String, String),
    ) -> Option<&mut Finding> {
        let count = self.counts.entry((rule.id, severity)).or_default();
        if *count == MAX_FINDINGS {
            return None;
        }
        *count += 1;
        let (evidence, message) = describe();
        self.kept.push(Finding { severity, ..rule.finding(vec![step.id], &evidence, message) });
        self.kept.last_mut()
    }
}
