//! Runs that use more than their agent's budgets.

use super::rule::Rule;
use super::settings::Budgets;
use crate::model::{Finding, FindingKind, Run, Severity, Step};

const fn rule(id: &'static str, summary: &'static str) -> Rule {
    let hint = "This run is over its budget. Finish now, and say what is done and what is left.";
    Rule::new(id, FindingKind::Budget, Severity::Warning, summary, hint)
}

pub static STEPS: Rule = rule("budget.steps", "The run took more steps than its budget.");
pub static TOOL_CALLS: Rule =
    rule("budget.tool-calls", "The run made more tool calls than its budget.");
pub static DURATION: Rule = rule("budget.duration", "The run went on for longer than its budget.");
pub static TOKENS: Rule = rule("budget.tokens", "The run used more tokens than its budget.");
pub static COST: Rule = rule("budget.cost", "The run cost more than its budget.");

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [&STEPS, &TOOL_CALLS, &DURATION, &TOKENS, &COST].into_iter()
}

/// Each finding is about the step that crossed the line.
pub(super) fn detect(run: &Run, budgets: &Budgets) -> Vec<Finding> {
    let count = |limit: Option<u64>| limit.map(|limit| limit as f64);
    let began = run.summary.start_time;
    let elapsed = |so_far: f64, step: &Step| so_far.max(step.end_time.since(began).as_secs_f64());
    let seconds = budgets.duration.filter(|_| began.0 > 0).map(|limit| limit.as_secs_f64());
    [
        over(run, &STEPS, "steps", count(budgets.steps), |sum, _| sum + 1.0),
        over(run, &TOOL_CALLS, "tool calls", count(budgets.tool_calls), |sum, step| {
            sum + f64::from(step.is_tool())
        }),
        over(run, &DURATION, "seconds", seconds, elapsed),
        over(run, &TOKENS, "tokens", count(budgets.tokens), |sum, step| {
            sum + step.usage.total() as f64
        }),
        over(run, &COST, "USD", budgets.cost_usd, |sum, step| sum + step.cost_usd.unwrap_or(0.0)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn over(
    run: &Run,
    rule: &Rule,
    unit: &str,
    limit: Option<f64>,
    add: impl Fn(f64, &Step) -> f64,
) -> Option<Finding> {
    let limit = limit?;
    let (mut used, mut crossed) = (0.0, None);
    for step in &run.steps {
        used = add(used, step);
        crossed = crossed.or((used > limit).then_some(step.id));
    }
    let crossed = crossed?;
    let used = (used * 1e4).round() / 1e4;
    let message = format!("The run used {used} {unit}, over its budget of {limit}.");
    Some(rule.finding(vec![crossed], &format!("{used} of {limit} {unit}"), message))
}
