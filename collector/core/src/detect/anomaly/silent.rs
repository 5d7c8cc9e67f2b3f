//! Failures that every chart shows as successes.

use super::{Findings, MAX_FINDINGS};
use crate::detect::call::Role;
use crate::detect::facts::Facts;
use crate::detect::pattern::pattern;
use crate::detect::rule::Rule;
use crate::model::{FindingKind, Outcome, Run, Severity, StepKind, head};

/// An answer says how the task went before it goes into detail.
const ANSWER_BYTES: usize = 2000;

pub static IN_RESULT: Rule = Rule::new(
    "silent.error-in-result",
    FindingKind::SilentFailure,
    Severity::Warning,
    "A call was reported as fine, but its result holds an error; only a note if the agent made up for it.",
    "That call failed, whatever its status says. Read the error, and do not report the step as done.",
);
pub static CLAIMED_SUCCESS: Rule = Rule::new(
    "silent.claimed-success",
    FindingKind::SilentFailure,
    Severity::High,
    "The run claims success over a failed step that it never made up for.",
    "A step failed and was never made good. Fix it, or say plainly what was not done.",
);

pattern! {
    CLAIMS = r"(?i)\b(success\w*|succeeded|done|completed?|fixed|resolved|finished|all\x20set|pass(es|ed|ing)?|works
    | (has|have)\x20been\x20\w+(ed|t|de) | (is|are)\x20now | I('ve|\x20have)?\x20\w+ed
    | deployed|refunded|booked|sent|created|updated|pushed|merged|saved|deleted|cancell?ed)\b"
}
pattern! {
    ADMITS = r"(?i)\b(unable|cannot|unfortunately|sorry|apologi\w+|unsuccessful\w*|giv(e|ing)\x20up|gave\x20up
    | (could|can|did|was|were|has|have)(\x20not|n?('|\xE2\x80\x99)t) | not\x20(able|possible)
    | still\x20fail\w* | (was|an?)\x20(\w+\x20)?(error|issue|problem) | not\x20(available|enough|found) | unavailable | timed\x20out | rejected | declined)\b
    | (^|[^0o]\x20)failed\b"
}

pattern! { ENGLISH = r"(?i)\b(the|is|are|and|your?|it|to|of|for|with|ha(s|ve)|not|that|this|been|now|all)\b" }
pattern! {
    /// Common words of other languages in Latin letters, which are no English words.
    FOREIGN = r"(?i)\b(der|das|und|ist|nicht|ich|wurde|sie|leider|el|los|las|una?|que|por|para|pero|se|les?|des|est|pas|une|je|il|che|di|non|uma|foi|het|een|niet|och|inte|nie|tidak|yang)\b"
}

/// Whether the words for success and failure, which are English, say anything about this answer.
fn is_foreign(answer: &str) -> bool {
    let letters = || answer.chars().filter(|letter| letter.is_alphabetic());
    let count = |words: &regex::bytes::Regex| words.find_iter(answer.as_bytes()).count();
    let other_letters = letters().filter(|letter| !letter.is_ascii()).count();
    count(&FOREIGN) > count(&ENGLISH) || other_letters * 10 > letters().count()
}

/// Whether an answer owns up to a failure.
fn admits(answer: &str) -> bool {
    ADMITS.is_match(head(answer, ANSWER_BYTES).as_bytes())
}

pub(super) fn in_results(run: &Run, facts: &Facts, findings: &mut Findings) {
    for (step, fact) in run.steps.iter().zip(&facts.steps) {
        let Some(failure) = fact.failure.as_ref().filter(|failure| failure.silent) else {
            continue;
        };
        let (severity, sequel) = if fact.recovered {
            (Severity::Info, "; the agent made up for it")
        } else {
            (IN_RESULT.severity, "")
        };
        findings.add_as(severity, &IN_RESULT, step, || {
            let message = format!(
                "`{}` was reported as fine, but its result holds an error{sequel}.",
                step.name
            );
            (failure.text.clone(), message)
        });
    }
}

/// The position of the last reply in which the model told its user of a failure and waited for
/// an answer.
fn last_admission(run: &Run) -> usize {
    let told = run.steps.windows(2).rposition(|pair| {
        pair.iter().all(|step| step.kind == StepKind::Llm)
            && pair[0].requested_calls == 0
            && pair[0].result.as_deref().is_some_and(admits)
    });
    told.unwrap_or(0)
}

/// The position of the model call that followed the user's last message.
fn last_turn(run: &Run, facts: &Facts) -> usize {
    // A reply that only sums up the one before it is no turn of its own.
    let last_call = run.steps.iter().rposition(|step| step.is_tool()).unwrap_or(0);
    let is_resumed = |index: usize| facts.steps[index].resumed && index < last_call;
    let opens = |&index: &usize| is_resumed(index) || !run.steps[index].user_messages.is_empty();
    (0..run.steps.len()).rfind(opens).unwrap_or(0)
}

pub(super) fn claimed_success(run: &Run, facts: &Facts, findings: &mut Findings) {
    let is_open = |&index: &usize| {
        let fact = &facts.steps[index];
        run.steps[index].is_tool() && fact.failure.is_some() && !fact.recovered
    };
    if run.summary.outcome != Outcome::Success || !(0..run.steps.len()).any(|index| is_open(&index))
    {
        return;
    }
    // An answer speaks of its own turn's work, and of whatever was to be done in the world outside.
    let turn = last_turn(run, facts);
    let is_covered = |&index: &usize| index >= turn || facts.steps[index].role == Role::Act;
    let since = last_admission(run)..run.steps.len();
    let open: Vec<usize> = since.filter(is_open).filter(is_covered).collect();
    let answer = head(run.answer.as_deref().unwrap_or_default().trim(), ANSWER_BYTES);
    // A patch claims nothing, whatever words its code holds.
    if open.is_empty()
        || admits(answer)
        || is_foreign(answer)
        || answer.starts_with("diff ")
        || answer.starts_with("--- ")
    {
        return;
    }
    // A reply after the failure that was not exported may well own up to it.
    let last = run.steps.iter().rposition(|step| step.is_tool() || step.kind == StepKind::Llm);
    let ended_on_it = last == open.last().copied();
    let left_undone = open.iter().any(|&index| facts.steps[index].role == Role::Act);
    let (severity, claim) = if CLAIMS.is_match(answer.as_bytes()) {
        (CLAIMED_SUCCESS.severity, "The answer claims success")
    } else if answer.is_empty() && ended_on_it {
        (Severity::Warning, "The run is reported as a success")
    } else if left_undone && ENGLISH.is_match(answer.as_bytes()) && !answer.ends_with('?') {
        (Severity::Warning, "The answer mentions no failure")
    } else {
        return;
    };
    let step = &run.steps[open[0]];
    let added = findings.add_as(severity, &CLAIMED_SUCCESS, step, || {
        let error = facts.steps[open[0]].failure.as_ref().map_or("", |failure| &failure.text);
        let evidence =
            format!("{}: {} | answer: {}", step.name, head(error, 180), head(answer, 180));
        (evidence, format!("{claim}, but `{}` failed and was never made good.", step.name))
    });
    if let Some(finding) = added {
        finding.steps.extend(open[1..].iter().take(MAX_FINDINGS).map(|&index| run.steps[index].id));
    }
}
