//! Failures that every chart shows as successes.

use super::MAX_FINDINGS;
use crate::detect::facts::Facts;
use crate::detect::pattern::pattern;
use crate::detect::rule::Rule;
use crate::model::{Finding, FindingKind, Outcome, Run, Severity, head};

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
    | still\x20fail\w* | (was|an)\x20(error|issue|problem) | timed\x20out | rejected | declined)\b
    | (^|[^0o]\x20)failed\b"
}

/// Whether an answer owns up to a failure.
pub(in crate::detect) fn admits(answer: &str) -> bool {
    ADMITS.is_match(head(answer, ANSWER_BYTES).as_bytes())
}

pub(super) fn in_results(run: &Run, facts: &Facts) -> Vec<Finding> {
    let hidden = |recovered: bool| {
        let steps =
            run.steps.iter().zip(&facts.steps).filter(move |(_, fact)| fact.recovered == recovered);
        steps.filter_map(move |(step, fact)| {
            let failure = fact.failure.as_ref().filter(|failure| failure.silent)?;
            let sequel = if recovered { "; the agent made up for it" } else { "" };
            let message = format!(
                "`{}` was reported as fine, but its result holds an error{sequel}.",
                step.name
            );
            let severity = if recovered { Severity::Info } else { IN_RESULT.severity };
            Some(Finding { severity, ..IN_RESULT.finding(vec![step.id], &failure.text, message) })
        })
    };
    hidden(false).chain(hidden(true)).take(MAX_FINDINGS).collect()
}

pub(super) fn claimed_success(run: &Run, facts: &Facts) -> Option<Finding> {
    if run.summary.outcome != Outcome::Success {
        return None;
    }
    let open =
        run.steps.iter().zip(&facts.steps).filter(|(step, fact)| step.is_tool() && !fact.recovered);
    let open: Vec<_> = open
        .filter_map(|(step, fact)| Some((step, fact.failure.as_ref()?)))
        .take(MAX_FINDINGS)
        .collect();
    let (step, failure) = open.first()?;
    let answer = head(run.answer.as_deref()?.trim(), ANSWER_BYTES);
    if !CLAIMS.is_match(answer.as_bytes()) || admits(answer) {
        return None;
    }
    let evidence =
        format!("{}: {} | answer: {}", step.name, head(&failure.text, 180), head(answer, 180));
    let message =
        format!("The run claims success, but `{}` failed and was never made good.", step.name);
    Some(CLAIMED_SUCCESS.finding(
        open.iter().map(|(step, _)| step.id).collect(),
        &evidence,
        message,
    ))
}
