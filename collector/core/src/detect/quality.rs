//! Whether each step was reasonable, correct and necessary, and what the run wasted.

use foldhash::HashMap;

use super::anomaly::{self, BAD_ARGUMENTS, NOT_ALLOWED, UNKNOWN_TOOL, UNSAFE_RETRY};
use super::call::Role;
use super::facts::{Fact, Facts, is_call};
use crate::model::{Finding, FindingKind, Quality, Run, Severity, SpanId, Step, StepKind, head};

/// Whether the finding says that its first step should not have been taken.
fn objects(finding: &Finding) -> bool {
    let breaches = [&BAD_ARGUMENTS, &NOT_ALLOWED, &UNKNOWN_TOOL, &UNSAFE_RETRY];
    finding.severity >= Severity::Warning
        && (matches!(finding.kind, FindingKind::Risk | FindingKind::Hijack)
            || breaches.iter().any(|rule| rule.id == finding.rule))
}

pub(super) fn assess(run: &mut Run, facts: &Facts) {
    let mut objections: HashMap<SpanId, &str> = HashMap::default();
    for finding in run.findings.iter().filter(|finding| objects(finding)) {
        if let Some(first) = finding.steps.first() {
            objections.entry(*first).or_insert(&finding.message);
        }
    }
    for (step, fact) in run.steps.iter_mut().zip(&facts.steps).filter(|(step, _)| !step.running) {
        step.quality = quality(step, fact, objections.get(&step.id).copied());
    }
    // A test that fails has told the agent something, and a failed sub-agent has steps of its own.
    let wasted = facts.steps.iter().zip(&run.steps).enumerate().filter(|(_, (fact, step))| {
        fact.repeats.is_some()
            || (fact.failure.is_some() && fact.role != Role::Check && step.kind != StepKind::Agent)
    });
    run.waste = facts.waste(run, wasted.map(|(index, _)| index));
}

/// Follows the review of a finding, given as it was found, where the steps' texts are gone.
pub(super) fn reassess(run: &mut Run, reviewed: &Finding) {
    let first = reviewed.steps.first().filter(|_| objects(reviewed));
    let Some(step) = run.steps.iter_mut().find(|step| Some(&step.id) == first) else { return };
    let on_step = || run.findings.iter().filter(|it| it.steps.first() == first);
    let objection = on_step().find(|it| objects(it)).map(|it| it.message.as_str());
    let reason = &step.quality.reason;
    let rest = on_step().chain([reviewed]).find_map(|it| reason.strip_prefix(&it.message));
    let reasons = [objection.unwrap_or_default(), rest.unwrap_or(reason).trim_start()];
    step.quality.reason = reasons.join(" ").trim().to_owned();
    step.quality.reasonable = Some(objection.is_none());
}

fn quality(step: &Step, fact: &Fact, objection: Option<&str>) -> Quality {
    let fault = match &fact.failure {
        Some(failure) if failure.text.is_empty() => Some("It failed.".to_owned()),
        Some(failure) if failure.silent => {
            Some(format!("Its result holds an error: {}", head(&failure.text, 120)))
        }
        Some(failure) => Some(format!("It failed: {}", head(&failure.text, 120))),
        None => anomaly::is_truncated(step).then(|| "Its reply was cut off.".to_owned()),
    };
    let repetition =
        fact.repeats.map(|first| format!("It brought nothing new since step {}.", first + 1));
    let (asked, answered) = (step.arguments.is_some(), step.result.is_some());
    let verdict =
        |against: bool, seen: bool| if against { Some(false) } else { seen.then_some(true) };
    let reasons = [objection, repetition.as_deref(), fault.as_deref()];
    Quality {
        reasonable: verdict(objection.is_some(), asked),
        // Whether a model's words are true is beyond what a trace shows.
        correct: verdict(fault.is_some(), answered && is_call(step) && !step.denied),
        necessary: verdict(repetition.is_some(), answered && (asked || !is_call(step))),
        reason: reasons.into_iter().flatten().collect::<Vec<_>>().join(" "),
    }
}
