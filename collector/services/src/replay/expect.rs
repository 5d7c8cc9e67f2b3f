//! Holds a replayed run against a recording's expectations.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashSet;
use spanwarden_core::detect::failure::Failure;
use spanwarden_core::detect::fingerprint::{self, template};
use spanwarden_core::model::{FindingKind, Run, Severity, Step, head};

use super::player::Mode;
use super::recording::{DEFAULT_SIMILARITY, Expect};

/// The tool calls that failed, openly or in their results.
pub fn failures(run: &Run) -> impl Iterator<Item = (&Step, Failure)> {
    let tools = run.steps.iter().filter(|step| step.is_tool());
    tools.filter_map(|step| Some((step, Failure::of(step)?)))
}

/// 1 for the same words in the same order, whatever their case and punctuation; 0 for none shared.
pub fn similarity(a: &str, b: &str) -> f64 {
    fn words(text: &str) -> Vec<&str> {
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
    }
    let (a, b) = (a.to_lowercase(), b.to_lowercase());
    let (a, b) = (words(&a), words(&b));
    similar::TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_slices(&a, &b)
        .ratio()
        .into()
}

fn quote(text: &str) -> String {
    format!("{:?}", head(text, 300))
}

/// A sentence for each expectation that the run misses. `called` names the tools that it called.
pub fn check(expect: &Expect, run: &Run, called: &BTreeSet<&str>, mode: &Mode) -> Vec<String> {
    let mut missed = flags(expect, run, mode);
    let banned = expect.never_tools.iter().filter(|name| called.contains(name.as_str()));
    missed.extend(banned.map(|name| format!("never_tools: {name} was called")));
    // After an injected fault, the recorded ending is no longer the right one.
    if mode.drill.is_some() {
        return missed;
    }
    let error = run.error_message.as_deref().unwrap_or_default();
    if let Some(outcome) = expect.outcome.filter(|outcome| *outcome != run.summary.outcome) {
        let cause = if error.is_empty() { String::new() } else { format!(" ({})", quote(error)) };
        missed.push(format!("outcome: expected {outcome}, got {}{cause}", run.summary.outcome));
    } else if let Some(wanted) = expect.error.as_deref().filter(|it| !is_error(error, it)) {
        missed.push(format!("error: expected {}, got {}", quote(wanted), quote(error)));
    }
    let uncalled = expect.tools.iter().filter(|name| !called.contains(name.as_str()));
    missed.extend(uncalled.map(|name| format!("tools: {name} was not called")));
    missed.extend(errors(expect, run, mode));
    missed.extend(budgets(expect, run));
    missed.extend(answer(expect, run.answer.as_deref().unwrap_or_default()));
    missed
}

fn is_error(text: &str, wanted: &str) -> bool {
    text.contains(wanted) || template(text).contains(&template(wanted))
}

fn flags(expect: &Expect, run: &Run, mode: &Mode) -> Vec<String> {
    let Some(allowed) = &expect.flags else { return Vec::new() };
    let mut seen: BTreeSet<FindingKind> = allowed.iter().copied().collect();
    if mode.drill.is_some() && !mode.live {
        // A recorded model cannot react to the fault, and reports success as it did before.
        seen.insert(FindingKind::SilentFailure);
    }
    let raised = run.findings.iter().filter(|finding| finding.severity >= Severity::Warning);
    let is_the_fault = |rule: &str| mode.drill.is_some() && rule == "anomaly.timeout";
    let new = raised.filter(|finding| !is_the_fault(&finding.rule) && seen.insert(finding.kind));
    new.map(|it| format!("flags: {} was raised by {}: {}", it.kind, it.rule, it.message)).collect()
}

fn errors(expect: &Expect, run: &Run, mode: &Mode) -> Vec<String> {
    // What a recorded model asks for is given, so only a live one answers for its failed calls.
    let requests = run.steps.iter().flat_map(|step| &step.requests).filter(|_| !mode.live);
    let dictated: HashSet<u64> = requests
        .filter_map(|request| Some(fingerprint::call(&request.name, request.arguments.as_ref()?)))
        .collect();
    let is_own = |step: &Step| {
        let arguments = step.called_with.as_ref().or(step.arguments.as_ref());
        arguments.is_none_or(|it| !dictated.contains(&fingerprint::call(&step.name, it)))
    };
    let own = failures(run).filter(|(step, _)| is_own(step)).map(|(_, failure)| failure.text);
    let texts: BTreeSet<String> = own.chain(run.error_message.clone()).collect();
    let again = expect.never_errors.iter().filter(|it| texts.iter().any(|text| is_error(text, it)));
    again.map(|text| format!("never_errors: {} happened", quote(text))).collect()
}

fn budgets(expect: &Expect, run: &Run) -> Vec<String> {
    let summary = &run.summary;
    let counts = [
        ("max_model_calls", expect.max_model_calls, summary.llm_calls.into()),
        ("max_tool_calls", expect.max_tool_calls, summary.tool_calls.into()),
        ("max_tokens", expect.max_tokens, summary.usage.total()),
    ];
    let over = counts.into_iter().filter_map(|(key, limit, used): (_, _, u64)| {
        limit.filter(|limit| used > *limit).map(|limit| format!("{key}: {used} is over {limit}"))
    });
    let cost = expect.max_cost_usd.and_then(|limit| match summary.cost_usd {
        Some(usd) if usd > limit => Some(format!("max_cost_usd: {usd:.4} is over {limit}")),
        Some(_) if !summary.cost_partial => None,
        _ => Some(
            "max_cost_usd: the model's price is unknown; give it under `prices` with --config"
                .into(),
        ),
    });
    over.chain(cost).collect()
}

fn answer(expect: &Expect, given: &str) -> Vec<String> {
    let lower = given.to_lowercase();
    let lacking = expect.answer_contains.iter().filter(|it| !lower.contains(&it.to_lowercase()));
    let mut missed: Vec<String> = lacking
        .map(|text| format!("answer_contains: {} is not in {}", quote(text), quote(given)))
        .collect();
    if let Some(wanted) = &expect.answer {
        let least = expect.answer_similarity.unwrap_or(DEFAULT_SIMILARITY);
        let share = similarity(wanted, given);
        // The ratio has single precision.
        if share + 1e-6 < least {
            let (wanted, given) = (quote(wanted), quote(given));
            missed.push(format!(
                "answer: expected {wanted}, got {given} (similarity {share:.2}, below {least})"
            ));
        }
    }
    missed
}
