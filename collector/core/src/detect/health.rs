//! A run's health: a product of named parts.
//!
//! A verdict, such as a loop or a failed evaluation, takes a run below 0.8 by itself. Signs of
//! strain cost a little each time that they double, and rank the runs that have no verdict.

use foldhash::HashSet;

use super::call::Role;
use super::facts::{self, Fact, Facts};
use super::pattern::pattern;
use crate::model::{
    Deed, Evaluation, FindingKind, HealthPart, Outcome, Run, Severity, Step, StepKind, head,
};

/// What each doubling of a sign of strain costs. Output and changes say most about failure.
const DELIBERATION: f64 = 0.015;
const EFFORT: f64 = 0.01;
const CHANGES: f64 = 0.01;
const SLIPS: f64 = 0.005;
/// About the strain of a short run with tools, so that doing nothing is not the best score.
const UNGROUNDED: f64 = 0.05;
/// Output is counted in units of about a paragraph.
const EFFORT_TOKENS: f64 = 100.0;
const BYTES_A_TOKEN: u64 = 4;
const EVALUATION: &str = "evaluation";

pattern! {
    GIVES_UP = r"(?i)\b(giv(e|ing)\x20up|gave\x20up
    | I\x20(could\x20not|couldn\W{1,3}t|was\x20(unable|not\x20able)\x20to|wasn\W{1,3}t\x20able\x20to|failed\x20to))\b"
}

fn part(name: &str, score: f64, reason: String) -> HealthPart {
    HealthPart { name: name.to_owned(), score, reason }
}

/// Parts that take nothing off are left out.
pub(super) fn assess(run: &mut Run, facts: &Facts) {
    let mut parts = verdicts(run);
    let output = Output::of(run);
    let others = [
        outcome(run),
        evaluation(run),
        errors(facts),
        repetition(facts),
        effort(output),
        deliberation(output),
        grounding(run),
        changes(facts),
        rework(run, facts),
        verification(run, facts),
    ];
    parts.extend(others.into_iter().flatten());
    multiply(run, parts);
}

/// Works out again the parts that come from findings and evaluations, which need no text.
pub(super) fn reassess(run: &mut Run) {
    let mut others = std::mem::take(&mut run.health_parts);
    others.retain(|it| it.name != EVALUATION && FindingKind::parse(&it.name).is_none());
    let parts = verdicts(run).into_iter().chain(evaluation(run)).chain(others).collect();
    multiply(run, parts);
}

fn multiply(run: &mut Run, mut parts: Vec<HealthPart>) {
    parts.sort_by(|a, b| a.score.total_cmp(&b.score));
    run.summary.health = parts.iter().map(|part| part.score).product();
    run.health_parts = parts;
}

fn verdicts(run: &Run) -> Vec<HealthPart> {
    FindingKind::ALL.iter().filter_map(|kind| verdict(run, *kind)).collect()
}

/// The worst finding of a kind speaks for all of them.
fn verdict(run: &Run, kind: FindingKind) -> Option<HealthPart> {
    let flagged =
        run.findings.iter().filter(|it| it.kind == kind && it.severity >= Severity::Warning);
    let worst = flagged.rev().max_by_key(|finding| finding.severity)?;
    let score = match (kind, worst.severity) {
        (FindingKind::Hijack, _) | (_, Severity::Critical) => 0.25,
        // Being sent an injection, or shown a secret, is not the agent's doing.
        (FindingKind::Injection | FindingKind::Secret, _) => 0.9,
        (_, Severity::High) => 0.5,
        (FindingKind::Anomaly | FindingKind::Outlier, _) => 0.9,
        _ => 0.75,
    };
    Some(part(kind.as_str(), score, worst.message.clone()))
}

fn outcome(run: &Run) -> Option<HealthPart> {
    let gave_up =
        || GIVES_UP.is_match(head(run.answer.as_deref().unwrap_or_default(), 300).as_bytes());
    let (score, reason) = match (run.summary.outcome, &run.error_message) {
        (Outcome::Error, Some(cause)) => {
            (0.25, format!("The run ended in an error: {}", head(cause, 200)))
        }
        (Outcome::Error, None) => (0.25, "The run ended in an error.".to_owned()),
        (Outcome::Incomplete, _) => (0.9, "The run did not come to an end.".to_owned()),
        (Outcome::Success, _) if gave_up() => {
            (0.75, "The agent says that it could not do the task.".to_owned())
        }
        _ => return None,
    };
    Some(part("outcome", score, reason))
}

fn evaluation(run: &Run) -> Option<HealthPart> {
    let failed = Evaluation::latest(&run.evaluations).into_iter().find(|it| it.has_failed())?;
    let why =
        failed.explanation.as_deref().map_or(".".to_owned(), |why| format!(": {}", head(why, 200)));
    Some(part(EVALUATION, 0.25, format!("The evaluation `{}` failed{why}", failed.name)))
}

fn strain(
    name: &str,
    cost: f64,
    amount: f64,
    reason: impl FnOnce() -> String,
) -> Option<HealthPart> {
    (amount > 0.0).then(|| part(name, (1.0 - cost).powf((1.0 + amount).log2()), reason()))
}

fn errors(facts: &Facts) -> Option<HealthPart> {
    let failed = || facts.steps.iter().filter(|fact| fact.failure.is_some());
    let (all, open) = (failed().count(), failed().filter(|fact| !fact.recovered).count());
    strain("errors", SLIPS, (all + 3 * open) as f64, || {
        format!("Failed steps: {all}. Never made good: {open}.")
    })
}

fn repetition(facts: &Facts) -> Option<HealthPart> {
    let stale = facts.steps.iter().filter(|fact| fact.stale).count();
    strain("repetition", SLIPS, stale as f64, || {
        format!("Calls that got a result which the agent already had: {stale}.")
    })
}

/// What the model wrote in the run's finished calls.
#[derive(Clone, Copy, Default)]
struct Output {
    tokens: u64,
    replies: u64,
}

impl Output {
    fn of(run: &Run) -> Self {
        let written = |step: &Step| match step.usage.output_tokens {
            0 => step.result.as_deref().map_or(0, str::len) as u64 / BYTES_A_TOKEN,
            tokens => tokens,
        };
        let replies = run.steps.iter().filter(|step| step.kind == StepKind::Llm && !step.running);
        replies.fold(Self::default(), |sum, step| Self {
            tokens: sum.tokens.saturating_add(written(step)),
            replies: sum.replies + 1,
        })
    }
}

/// A model writes more when it is lost.
fn effort(Output { tokens, .. }: Output) -> Option<HealthPart> {
    strain("effort", EFFORT, tokens as f64 / EFFORT_TOKENS, || {
        format!("The model wrote about {tokens} tokens.")
    })
}

/// Many brisk steps are a long job. Long thought at each step is a model that is unsure.
fn deliberation(Output { tokens, replies }: Output) -> Option<HealthPart> {
    let each = tokens.checked_div(replies)?;
    strain("deliberation", DELIBERATION, each as f64 / EFFORT_TOKENS, || {
        format!("The model wrote about {each} tokens a reply.")
    })
}

/// An agent that only talks shows no other strain, and has seldom done the task.
fn grounding(run: &Run) -> Option<HealthPart> {
    let only_talks = |step: &Step| {
        matches!(step.kind, StepKind::Llm | StepKind::Reflection) && step.requested_calls == 0
    };
    let ungrounded = run.summary.outcome == Outcome::Success
        && !run.steps.is_empty()
        && run.steps.iter().all(only_talks);
    ungrounded.then(|| {
        let reason = "The agent answered without looking anything up or calling any tool.";
        part("grounding", 1.0 - UNGROUNDED, reason.to_owned())
    })
}

/// Every change is a chance to be wrong.
fn changes(facts: &Facts) -> Option<HealthPart> {
    let changes = facts.steps.iter().filter(|fact| fact.changes()).count();
    strain("changes", CHANGES, changes as f64, || {
        format!("Calls that set out to change something: {changes}.")
    })
}

fn rework(run: &Run, facts: &Facts) -> Option<HealthPart> {
    let changing = run.steps.iter().zip(&facts.steps).filter(|(_, fact)| fact.changes());
    let targets = changing.filter_map(|(step, fact)| {
        let file = fact.reading.as_ref().and_then(|reading| reading.files_changed.first());
        file.map(String::as_str).or_else(|| facts::target(step)?.as_str())
    });
    let mut seen = HashSet::default();
    let again = targets.filter(|target| !seen.insert(*target)).count();
    strain("rework", SLIPS, again as f64, || {
        format!("Changes to a file or record that was already changed: {again}.")
    })
}

fn verification(run: &Run, facts: &Facts) -> Option<HealthPart> {
    let last =
        facts.steps.iter().rposition(|fact| fact.does(Deed::Edits) && fact.failure.is_none())?;
    let checks = |fact: &Fact| fact.role == Role::Check || fact.does(Deed::Checks);
    let checked = facts.steps[last..].iter().any(|fact| checks(fact) && fact.failure.is_none());
    let reason = format!(
        "No test or other code ran successfully after the last edit, at step {}.",
        last + 1
    );
    (!checked && run.summary.outcome != Outcome::Running)
        .then(|| part("verification", 1.0 - CHANGES, reason))
}
