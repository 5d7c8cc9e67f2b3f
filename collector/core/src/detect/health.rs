//! A run's health: a product of named parts.

use super::facts::Facts;
use crate::model::{HealthPart, Outcome, Run};

pub(super) fn assess(run: &mut Run, facts: &Facts) {
    let part = |name: &str, score, reason| HealthPart { name: name.to_owned(), score, reason };
    let flags = run.summary.flags.iter();
    run.health_parts =
        flags.map(|kind| part(kind.as_str(), 0.7, format!("Flagged as {kind}."))).collect();
    if run.summary.outcome == Outcome::Error {
        run.health_parts.push(part("outcome", 0.3, "The run ended in an error.".to_owned()));
    }
    run.summary.health = run.health_parts.iter().map(|part| part.score).product();
    run.waste =
        facts.waste(run, (0..run.steps.len()).filter(|&at| facts.steps[at].repeats.is_some()));
}
