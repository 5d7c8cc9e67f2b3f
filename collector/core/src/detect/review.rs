//! What people say of a run afterwards: that a finding is false, or that the run failed.

use super::{health, quality, raise_step_risks, sum_up};
use crate::model::{Finding, Run, Severity, SpanId, Waste};

const MARK: &str = "Marked false: ";

fn is_due(finding: &Finding, dismissed: &[SpanId]) -> bool {
    dismissed.contains(&finding.id) && !finding.message.starts_with(MARK)
}

/// A false finding stays on the run, so that the verdict can be taken back, and counts for nothing.
pub(super) fn dismiss(run: &mut Run, dismissed: &[SpanId]) {
    for finding in run.findings.iter_mut().filter(|finding| is_due(finding, dismissed)) {
        run.dismissed.push(finding.clone());
        (finding.severity, finding.risk, finding.waste) = (Severity::Info, None, None);
        finding.message.insert_str(0, MARK);
        if let Some(step) =
            run.steps.iter_mut().find(|step| finding.steps.first() == Some(&step.id))
        {
            step.risk = step.risk.and(Some(0));
        }
    }
    if !dismissed.is_empty() {
        raise_step_risks(run);
    }
}

/// Applies the reviews and evaluations to a verdict whose texts are gone, so that the detectors
/// cannot run again.
pub fn reconsider(run: &mut Run, dismissed: &[SpanId]) {
    let reopened: Vec<Finding> =
        run.dismissed.extract_if(.., |it| !dismissed.contains(&it.id)).collect();
    for before in &reopened {
        if let Some(finding) = run.findings.iter_mut().find(|it| it.id == before.id) {
            finding.clone_from(before);
        }
    }
    let known = run.dismissed.len();
    dismiss(run, dismissed);
    let marked = run.dismissed[known..].to_vec();
    for (findings, sign) in [(&reopened, 1), (&marked, -1)] {
        for finding in findings {
            finding.waste.iter().for_each(|waste| add_waste(&mut run.waste, waste, sign));
            quality::reassess(run, finding);
        }
    }
    if !reopened.is_empty() || !marked.is_empty() {
        sum_up(run);
    }
    health::reassess(run);
}

fn add_waste(sum: &mut Waste, part: &Waste, sign: i8) {
    let moved = |sum: f64, part: f64| (sum + f64::from(sign) * part).max(0.0);
    sum.steps = moved(sum.steps.into(), part.steps.into()) as u32;
    sum.tokens = moved(sum.tokens as f64, part.tokens as f64) as u64;
    sum.cost_usd = sum.cost_usd.zip(part.cost_usd).map(|(sum, part)| moved(sum, part));
    sum.duration_ms = moved(sum.duration_ms, part.duration_ms);
}
