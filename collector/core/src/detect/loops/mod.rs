//! Runs that go in circles.
//!
//! Each lane of a run is read once, front to back. A loop is fixed to its first step at the moment
//! when it is recognised, and later steps only lengthen it, so its finding keeps its id.

mod errors;
mod monologue;
mod moves;
mod repeats;

use super::facts::{Fact, Facts};
use super::rule::Rule;
use super::settings::Settings;
use crate::model::{Finding, FindingKind, Run, Severity};

/// A run that loops more often than this says nothing new by it.
const MAX_FINDINGS: usize = 20;
const MAX_STEPS_LISTED: usize = 50;

const fn rule(
    id: &'static str,
    severity: Severity,
    summary: &'static str,
    hint: &'static str,
) -> Rule {
    Rule::new(id, FindingKind::Loop, severity, summary, hint)
}

pub static REPEAT: Rule = rule(
    "loop.repeat",
    Severity::Warning,
    "The same call got the same result twice running; high from the third time.",
    "You already have this result, and asking again will not change it. Use it or try something else.",
);
pub static CYCLE: Rule = rule(
    "loop.cycle",
    Severity::High,
    "A round of calls got the same results three times, with nothing new between.",
    "These calls keep leading back to each other. Say what you have learned and change your approach.",
);
pub static SAME_ERROR: Rule = rule(
    "loop.same-error",
    Severity::Warning,
    "A tool gave the same error three times running under slightly different arguments; high from the fifth.",
    "Varying the arguments does not help. Read the error and remove its cause, or report that you are blocked.",
);
pub static POLLING: Rule = rule(
    "loop.polling",
    Severity::Warning,
    "Polls brought no news until the polling budget ran out, or came without a pause.",
    "The job is not moving. Wait longer between checks, find out why it is stuck, or report it.",
);
pub static MONOLOGUE: Rule = rule(
    "loop.monologue",
    Severity::High,
    "The model said the same thing over and over and called no tool.",
    "You are repeating yourself. Call a tool, or give your final answer.",
);

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [&REPEAT, &CYCLE, &SAME_ERROR, &POLLING, &MONOLOGUE].into_iter()
}

/// A loop, by the positions of its steps in the run.
struct Loop {
    rule: &'static Rule,
    severity: Severity,
    steps: Vec<usize>,
    /// How many of the first steps were worth taking.
    useful: usize,
    evidence: String,
    /// The start of a sentence, such as "`search` got the same result 5 times".
    what: String,
}

/// All the loops of a run, those that are past the limit on findings too.
pub(super) struct Loops(Vec<Loop>);

/// Also marks the steps that were taken to no gain.
pub(super) fn detect(run: &Run, facts: &mut Facts, settings: &Settings) -> (Vec<Finding>, Loops) {
    let budgets = settings.budgets(&run.summary.agent);
    let mut loops = Vec::new();
    for lane in &facts.lanes {
        let moves = moves::read(run, facts, lane, settings);
        repeats::in_a_row(run, facts, &moves, &mut loops);
        repeats::in_cycles(run, &moves, &mut loops);
        repeats::in_polls(run, &moves, &budgets, &mut loops);
        errors::detect(run, facts, &moves, &mut loops);
        monologue::detect(run, lane, &mut loops);
        mark_stale(&moves, &mut facts.steps);
    }
    loops.iter().for_each(|found| found.mark(facts));
    // The earliest stay, so that none vanishes as the run grows, and so does the worst.
    loops.sort_by_key(|found| found.steps[0]);
    let worst = loops.iter().map(|found| found.severity).max();
    let worst = loops.iter().position(|found| Some(found.severity) == worst);
    let kept = loops.iter().enumerate().filter(|(at, _)| *at < MAX_FINDINGS || Some(*at) == worst);
    (kept.map(|(_, found)| found.finding(run, facts)).collect(), Loops(loops))
}

impl Loops {
    /// The steps of a loop that a person has marked false, or ignores, were not taken in vain.
    pub(super) fn unmark_dismissed(&self, run: &Run, facts: &mut Facts) {
        let is_dismissed = |found: &&Loop| {
            let first = run.steps[found.steps[0]].id;
            run.findings.iter().any(|finding| {
                finding.waste.is_none()
                    && finding.rule == found.rule.id
                    && finding.steps.first() == Some(&first)
            })
        };
        let (dismissed, standing): (Vec<&Loop>, Vec<&Loop>) = self.0.iter().partition(is_dismissed);
        if dismissed.is_empty() {
            return;
        }
        for &index in dismissed.iter().flat_map(|found| &found.steps[1..]) {
            (facts.steps[index].repeats, facts.steps[index].stale) = (None, false);
        }
        // A step can be part of two loops.
        standing.into_iter().for_each(|found| found.mark(facts));
    }
}

/// Looking at something again, when nothing can have changed it, is needless even outside a loop.
fn mark_stale(moves: &[moves::Move], facts: &mut [Fact]) {
    let mut disturbed = 0;
    for made in moves {
        let fact = &mut facts[made.step];
        if made.prompted || !fact.role.only_looks() {
            disturbed = made.step;
        }
        fact.stale = !made.is_new() && !made.poll && made.seen;
        if fact.stale && disturbed <= made.original {
            fact.repeats = Some(made.original);
        }
    }
}

impl Loop {
    fn mark(&self, facts: &mut Facts) {
        for &index in &self.steps[self.useful..] {
            facts.steps[index].repeats = Some(self.steps[0]);
        }
    }

    fn finding(&self, run: &Run, facts: &Facts) -> Finding {
        let waste = facts.waste(run, self.steps[self.useful..].iter().copied());
        let burned = match (waste.tokens, waste.cost_usd) {
            (0, _) => String::new(),
            (tokens, None) => format!(", burning {tokens} tokens"),
            (tokens, Some(cost)) => format!(", burning {tokens} tokens (${cost:.4})"),
        };
        let message = format!("{} from step {}{burned}.", self.what, self.steps[0] + 1);
        let steps = self.steps.iter().take(MAX_STEPS_LISTED).map(|&index| run.steps[index].id);
        Finding {
            severity: self.severity,
            waste: Some(waste),
            ..self.rule.finding(steps.collect(), &self.evidence, message)
        }
    }
}
