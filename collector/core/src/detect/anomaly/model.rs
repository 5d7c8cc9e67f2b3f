//! Model calls that were cut short or whose context ran away.

use super::{Findings, rule};
use crate::detect::facts::Facts;
use crate::detect::rule::Rule;
use crate::detect::settings::Budgets;
use crate::model::{Run, Severity, Step, StepKind};

/// A context that more than doubles, by this many tokens at once, has swallowed something whole.
const LEAP_TOKENS: u64 = 100_000;

pub static TRUNCATED: Rule = rule(
    "anomaly.truncated-output",
    Severity::Warning,
    "A model's reply was cut off at its token limit.",
    "Your reply was cut off. Give the rest, or do the work in smaller pieces.",
);
pub static RUNAWAY_CONTEXT: Rule = rule(
    "anomaly.runaway-context",
    Severity::Warning,
    "A model's input passed `context_tokens`, or more than doubled by 100,000 tokens in one step.",
    "The context is growing out of hand. Summarise what you know, and ask tools for less.",
);

pub(in crate::detect) fn is_truncated(step: &Step) -> bool {
    let cut = ["length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"];
    step.finish_reason
        .as_deref()
        .is_some_and(|reason| cut.iter().any(|cut| reason.eq_ignore_ascii_case(cut)))
}

pub(super) fn detect(run: &Run, facts: &Facts, budgets: &Budgets, findings: &mut Findings) {
    for lane in &facts.lanes {
        // The largest so far, since small side calls come between those of the main conversation.
        let (mut largest, mut reported) = (0, false);
        for step in
            lane.iter().map(|&index| &run.steps[index]).filter(|step| step.kind == StepKind::Llm)
        {
            if is_truncated(step) {
                findings.add(&TRUNCATED, step, || {
                    let evidence = format!(
                        "finish reason: {}",
                        step.finish_reason.as_deref().unwrap_or_default()
                    );
                    (
                        evidence,
                        format!("The reply of {} was cut off at its token limit.", step.name),
                    )
                });
            }
            let input = step.usage.input_tokens;
            let leapt = largest > 0 && input.saturating_sub(largest) > largest.max(LEAP_TOKENS);
            if !reported && (leapt || budgets.context_tokens.is_some_and(|limit| input > limit)) {
                reported = true;
                findings.add(&RUNAWAY_CONTEXT, step, || {
                    (
                        format!("{largest} → {input} input tokens"),
                        format!("The context grew to {input} tokens."),
                    )
                });
            }
            largest = largest.max(input);
        }
    }
}
