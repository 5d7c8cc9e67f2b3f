//! Things that went wrong in a run without being dangerous or circular.

mod silent;

use super::facts::Facts;
use super::rule::Rule;
use crate::model::{Finding, Run};

/// Findings of one rule in one run.
const MAX_FINDINGS: usize = 10;

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [&silent::IN_RESULT, &silent::CLAIMED_SUCCESS].into_iter()
}

pub(super) fn detect(run: &Run, facts: &Facts) -> Vec<Finding> {
    let mut findings = silent::in_results(run, facts);
    findings.extend(silent::claimed_success(run, facts));
    findings
}
