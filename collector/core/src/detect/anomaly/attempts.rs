//! Calls that keep failing, take too long, or are made twice when once is the most that is safe.

use foldhash::HashMap;

use super::{Findings, rule};
use crate::detect::call::{Role, show};
use crate::detect::facts::{Fact, Facts, is_call};
use crate::detect::rule::Rule;
use crate::detect::settings::Settings;
use crate::model::{Deed, Run, Severity, Step, Time, ToolKind};

const FAILURES: usize = 3;
/// So many are worth a warning even if the agent found a way in the end.
const MANY_FAILURES: usize = 6;

pub static FAILURES_IN_A_ROW: Rule = rule(
    "anomaly.failures-in-a-row",
    Severity::Warning,
    "Three calls in a row failed; only a note if there were under six and the agent made up for them.",
    "Several calls in a row have failed. Read the errors and find their common cause before the next.",
);
pub static UNSAFE_RETRY: Rule = rule(
    "anomaly.unsafe-retry",
    Severity::Warning,
    "A call that is not idempotent was made again; high for a payment that may have gone through, only a note after a rate limit.",
    "The first attempt may have taken effect. Check that before you repeat it, or send an idempotency key.",
);
pub static TIMEOUT: Rule = rule(
    "anomaly.timeout",
    Severity::Warning,
    "A step timed out, or outlasted its tool's `timeout`; only a note if the agent made up for it.",
    "That took too long. Ask for less at once, or run it in the background.",
);

pub(super) fn failures_in_a_row(run: &Run, facts: &Facts, findings: &mut Findings) {
    for lane in &facts.lanes {
        let calls: Vec<usize> =
            lane.iter().copied().filter(|&index| is_call(&run.steps[index])).collect();
        let failure = |index: usize| facts.steps[index].failure.as_ref();
        for row in calls.chunk_by(|&a, &b| failure(a).is_some() && failure(b).is_some()) {
            // Calls made together fail together, before the model can learn from any of them.
            let tries = facts.tries(row.iter().copied());
            if tries < FAILURES {
                continue;
            }
            let is_over = tries < MANY_FAILURES && row.iter().all(|&at| facts.steps[at].recovered);
            let severity = if is_over { Severity::Info } else { FAILURES_IN_A_ROW.severity };
            let first = &run.steps[row[0]];
            let added = findings.add_as(severity, &FAILURES_IN_A_ROW, first, || {
                let texts = row.iter().filter_map(|&index| Some(failure(index)?.text.as_str()));
                let evidence = texts.take(FAILURES).collect::<Vec<_>>().join(" | ");
                (
                    evidence,
                    format!("{} calls in a row failed, starting with `{}`.", row.len(), first.name),
                )
            });
            if let Some(finding) = added {
                finding.steps.extend(row[1..].iter().take(20).map(|&index| run.steps[index].id));
            }
        }
    }
}

/// Editing a file or running tests again is how work gets done, so only calls that act on the
/// world outside are taken to be unsafe where nobody has said.
fn is_idempotent(step: &Step, fact: &Fact, settings: &Settings) -> bool {
    let declared = settings.tool(&step.name).and_then(|tool| tool.idempotent).or(step.idempotent);
    declared.unwrap_or_else(|| match step.tool_kind {
        // A second push finds nothing to do; a second request is carried out again.
        Some(ToolKind::Shell) => !fact.does(Deed::Sends) || fact.does(Deed::Publishes),
        _ => fact.role != Role::Act,
    })
}

fn idempotency_key(step: &Step) -> Option<&serde_json::Value> {
    let arguments = step.arguments.as_deref()?;
    arguments
        .get("idempotency_key")
        .or_else(|| arguments.get("idempotencyKey"))
        .filter(|key| !key.is_null())
}

pub(super) fn unsafe_retries(
    run: &Run,
    facts: &Facts,
    settings: &Settings,
    findings: &mut Findings,
) {
    for lane in &facts.lanes {
        let mut latest: HashMap<u64, usize> = HashMap::default();
        let (mut prompted, mut changed) = (0, 0);
        for &index in lane {
            let (step, fact) = (&run.steps[index], &facts.steps[index]);
            if fact.resumed || !step.user_messages.is_empty() {
                prompted = index;
            }
            let Some(call) = fact.call.filter(|_| fact.reading.is_some()) else { continue };
            let earlier = (!is_idempotent(step, fact, settings))
                .then(|| latest.insert(call, index))
                .flatten();
            if let Some(earlier) = earlier {
                let (first, failure) = (&run.steps[earlier], facts.steps[earlier].failure.as_ref());
                let in_doubt = failure.is_some_and(|failure| failure.is_passing());
                // After the user's word or another change it is a new request, unless the first
                // attempt's fate is unknown.
                let is_retry = in_doubt || prompted.max(changed) <= earlier;
                let keyed = idempotency_key(step).is_some()
                    && idempotency_key(step) == idempotency_key(first);
                if is_retry && !keyed {
                    let fate = if failure.is_some() { "failed" } else { "succeeded" };
                    let message = || {
                        format!(
                            "`{}` is not idempotent, and was called again after the same call had {fate}.",
                            step.name
                        )
                    };
                    let pays = step.tool_kind == Some(ToolKind::Payment);
                    let severity = match failure {
                        Some(failure) if failure.is_throttled() => Severity::Info,
                        _ if pays && (in_doubt || failure.is_none()) => Severity::High,
                        _ => UNSAFE_RETRY.severity,
                    };
                    if let Some(finding) =
                        findings.add_as(severity, &UNSAFE_RETRY, step, || (show(step), message()))
                    {
                        finding.steps.push(first.id);
                    }
                }
            }
            if fact.changes() && fact.failure.is_none() {
                changed = index;
            }
        }
    }
}

pub(super) fn timeouts(
    run: &Run,
    facts: &Facts,
    settings: &Settings,
    now: Time,
    findings: &mut Findings,
) {
    for (step, fact) in run.steps.iter().zip(&facts.steps) {
        let limit = step.is_tool().then(|| settings.tool(&step.name)?.timeout).flatten();
        let took = if step.running { now.since(step.start_time) } else { step.duration() };
        if let Some(limit) = limit.filter(|limit| took > *limit) {
            findings.add(&TIMEOUT, step, || {
                (
                    format!("{took:.1?}"),
                    format!("`{}` took longer than its limit of {limit:?}.", step.name),
                )
            });
        } else if let Some(failure) = fact.failure.as_ref().filter(|failure| failure.is_timeout()) {
            let severity = if fact.recovered { Severity::Info } else { TIMEOUT.severity };
            findings.add_as(severity, &TIMEOUT, step, || {
                (failure.text.clone(), format!("`{}` timed out.", step.name))
            });
        }
    }
}
