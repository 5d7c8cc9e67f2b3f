//! Runs that use more than their agent's budgets.

use std::ops::Range;
use std::time::Duration;

use super::pattern::pattern;
use super::rule::Rule;
use super::settings::Budgets;
use crate::model::{Finding, FindingKind, Run, RunSummary, Severity, Step, Time};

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

/// The times during which a run stood still for a person, which count against no budget.
#[derive(Default)]
pub struct Waits {
    /// In order, and apart from each other. Each has the length of those before it.
    spans: Vec<(Range<Time>, Duration)>,
}

impl Waits {
    /// Holds, questions to the user, and the silence before each later message of theirs.
    pub fn of(run: &Run) -> Self {
        let mut spans = run.waits.clone();
        let mut quiet_since = None;
        for step in &run.steps {
            if asks_a_person(step) {
                spans.push(step.start_time..step.end_time);
            }
            if let Some(since) = quiet_since.filter(|_| !step.user_messages.is_empty()) {
                spans.push(since..step.start_time);
            }
            quiet_since = Some(step.end_time);
        }
        spans.sort_unstable_by_key(|span| span.end);
        let mut waits = Self::default();
        spans.into_iter().for_each(|span| waits.add(span));
        waits
    }

    /// Waits are added in the order in which they end.
    pub fn add(&mut self, mut span: Range<Time>) {
        if span.is_empty() {
            return;
        }
        while let Some((last, _)) = self.spans.pop_if(|(last, _)| last.end >= span.start) {
            span = span.start.min(last.start)..span.end.max(last.end);
        }
        let before = self.until(span.start);
        self.spans.push((span, before));
    }

    fn until(&self, time: Time) -> Duration {
        let begun = &self.spans[..self.spans.partition_point(|(span, _)| span.start < time)];
        begun
            .last()
            .map_or(Duration::ZERO, |(span, before)| *before + span.end.min(time).since(span.start))
    }

    /// The time between two moments that was not spent waiting.
    pub fn working_time(&self, from: Time, to: Time) -> Duration {
        to.since(from).saturating_sub(self.until(to).saturating_sub(self.until(from)))
    }

    pub fn bytes(&self) -> usize {
        self.spans.capacity() * size_of::<(Range<Time>, Duration)>()
    }
}

/// How long the run took, less what it waited for people.
pub fn working_time(run: &Run) -> Duration {
    Waits::of(run).working_time(run.summary.start_time, run.summary.end_time)
}

/// The run's summary, with its working time as its duration.
pub(super) fn without_waits(run: &Run) -> RunSummary {
    let RunSummary { start_time, end_time, duration_ms, .. } = run.summary;
    let waited = end_time.since(start_time).saturating_sub(working_time(run));
    RunSummary { duration_ms: duration_ms - waited.as_secs_f64() * 1e3, ..run.summary.clone() }
}

/// Whether the call returns only once a person has answered.
pub fn asks_a_person(step: &Step) -> bool {
    pattern! {
        ASKS = r"(?i)(^|[_.-])(
          ask_?(user|human|follow_?up|question) | human($|_?(input|feedback|approval|review))
        | (request|get|await|wait_?for)_?(user_?input|approval|confirmation|human) | exit_?plan_?mode
        )"
    }
    step.is_tool() && ASKS.is_match(step.name.as_bytes())
}

/// Each finding is about the step that crossed the line.
pub(super) fn detect(run: &Run, budgets: &Budgets) -> Vec<Finding> {
    let count = |limit: Option<u64>| limit.map(|limit| limit as f64);
    let began = run.summary.start_time;
    let ended = run.steps.iter().map(|step| step.end_time).max().unwrap_or(began);
    let limit = budgets.duration.filter(|limit| began.0 > 0 && ended.since(began) > *limit);
    let waits = limit.map(|_| Waits::of(run)).unwrap_or_default();
    let elapsed = |so_far: f64, step: &Step| {
        so_far.max(waits.working_time(began, step.end_time).as_secs_f64())
    };
    let seconds = limit.map(|limit| limit.as_secs_f64());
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
