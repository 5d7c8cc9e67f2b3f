//! What to change about an unhealthy behaviour.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Category;
use super::behaviour::{self, Cluster, HEALTHY, SampledRun, least_healthy, mean, tally};
use crate::detect;
use crate::model::{FindingKind, Outcome, Severity, TraceId, named_enum};

const MAX_ADVICE: usize = 5;
/// A cause is critical if it touches this share of the runs, and leaves them below `DIRE` health.
const WIDESPREAD: f64 = 0.25;
const DIRE: f64 = 0.5;
const MIN_MODEL_RUNS: usize = 3;

named_enum! {
    AdviceLevel {
        Critical = "critical",
        Suggested = "suggested",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    pub level: AdviceLevel,
    /// What was seen, with its figures.
    pub problem: String,
    /// What to change.
    pub action: String,
    /// The rule of the findings behind it.
    pub rule: Option<String>,
    /// The error pattern behind it.
    pub pattern_id: Option<String>,
    pub runs: usize,
    pub examples: Vec<TraceId>,
}

/// `all` is the agent's clusters, among which a healthier way may be found.
pub(super) fn for_cluster(runs: &[&SampledRun], all: &[Cluster<'_>]) -> Vec<Advice> {
    let unhealthy: Vec<_> = runs.iter().copied().filter(|run| run.health < HEALTHY).collect();
    let advise = |touched: &[&SampledRun], seen: String, action: String| {
        let widespread = touched.len() as f64 >= WIDESPREAD * runs.len() as f64;
        let critical = widespread && mean(touched, |run| run.health) < DIRE;
        Advice {
            level: if critical { AdviceLevel::Critical } else { AdviceLevel::Suggested },
            problem: format!("In {} of {} runs, {seen}", touched.len(), runs.len()),
            action,
            rule: None,
            pattern_id: None,
            runs: touched.len(),
            examples: least_healthy(touched),
        }
    };
    let mut advice = Vec::new();
    let flagged = tally(&unhealthy, |run| {
        let flagged = run.findings.iter().filter(|it| it.severity >= Severity::Warning);
        flagged.map(|it| (it.kind, it.rule.as_str(), it.step_name.as_str()))
    });
    for ((kind, id, step), touched) in flagged {
        let rule = detect::rules().find(|rule| rule.id == id);
        let place = if step.is_empty() { String::new() } else { format!(" at `{step}`") };
        let seen = format!("{id} fired{place}. {}", rule.map_or("", |rule| rule.summary));
        let mut action = remedy(kind, id, step);
        action.extend(rule.map(|rule| format!(" For the prompt: \"{}\"", rule.hint)));
        let mut entry =
            Advice { rule: Some(id.to_owned()), ..advise(&touched, seen.trim().into(), action) };
        let mut findings = touched.iter().flat_map(|run| &run.findings);
        if findings.any(|it| it.rule == id && it.severity == Severity::Critical) {
            entry.level = AdviceLevel::Critical;
        }
        advice.push(entry);
    }
    let patterns = tally(&unhealthy, |run| {
        let explained = run.errors.iter().filter(|it| !it.pattern_id.is_empty());
        explained.map(|it| (it.pattern_id.as_str(), it.pattern_name.as_str(), it.category))
    });
    for ((id, name, category), touched) in patterns {
        let remedy = error_remedy(category);
        let action = format!("{remedy} `spanwarden patterns show {id}` has examples.");
        let entry = advise(&touched, format!("this error occurred: {name}"), action);
        advice.push(Advice { pattern_id: Some(id.to_owned()), ..entry });
    }
    for (ending, touched) in tally(&unhealthy, |run| ending(run).into_iter()) {
        advice.push(advise(&touched, ending.0.into(), ending.1.into()));
    }
    if advice.is_empty() {
        let action = "Split the task, or give the agent a tool that does more in one call; `spanwarden show` lists what each run lost health to.";
        advice.push(advise(
            &unhealthy,
            "retries, rework and long replies added up.".into(),
            action.into(),
        ));
    }
    advice.sort_by_key(|it| (it.level, Reverse(it.runs)));
    advice.truncate(MAX_ADVICE);
    advice.extend(missing_step(runs, all));
    advice
}

fn remedy(kind: FindingKind, rule: &str, step: &str) -> String {
    let tool = if step.is_empty() { "the tool".to_owned() } else { format!("`{step}`") };
    match (kind, rule) {
        (_, "loop.polling") => {
            format!("Let {tool} wait until the work is done, or give polling a deadline.")
        }
        (_, "loop.monologue") => {
            "End the run when the model repeats itself without calling a tool.".into()
        }
        (_, "anomaly.bad-arguments") => {
            format!("Put an example call and the allowed values in the description of {tool}.")
        }
        (_, "anomaly.unknown-tool") => {
            format!("Offer {tool}, or take what suggests it out of the prompt.")
        }
        (_, "anomaly.unsafe-retry") => {
            format!("Give {tool} an idempotency key, so that a retry cannot act twice.")
        }
        (_, "anomaly.timeout") => format!("Give {tool} more time or less work."),
        (_, "anomaly.truncated-output") => {
            "Raise the model's output limit, or ask for less at a time.".into()
        }
        (_, "anomaly.runaway-context") => "Shorten tool results, and summarise old turns.".into(),
        (_, "silent.claimed-success") => {
            format!("Check the result of {tool} in code before the agent may report success.")
        }
        (FindingKind::Loop, _) => {
            format!("Cap the attempts at {tool}, and have its result say what else to try.")
        }
        (FindingKind::SilentFailure, _) => format!(
            "Have {tool} raise an error when it fails, so that the model and the charts see it."
        ),
        (FindingKind::Risk, _) => {
            format!("Put {tool} behind the gate, or narrow what it is allowed to do.")
        }
        (FindingKind::Secret, _) => format!(
            "Keep credentials out of what {tool} takes and returns, and rotate those that were seen."
        ),
        (FindingKind::Injection, _) => format!(
            "Mark what {tool} returns as untrusted data, and gate the calls that follow it."
        ),
        (FindingKind::Hijack, _) => {
            format!("Require approval for {tool} once the agent has read outside content.")
        }
        (FindingKind::Budget | FindingKind::Outlier, _) => {
            "Limit the run's steps and tokens, and split large tasks.".into()
        }
        (FindingKind::Anomaly, _) => {
            format!("Have the agent stop and report when {tool} keeps going wrong.")
        }
    }
}

fn error_remedy(category: Option<Category>) -> &'static str {
    match category {
        Some(Category::Provider) => {
            "Retry with a growing pause where that is safe, or fall back on another service."
        }
        Some(Category::User) => {
            "Have the agent check the request first, and tell the user what stands in the way."
        }
        Some(Category::Harness) => "Mend the agent's code or its environment.",
        Some(Category::Model) => {
            "Put an example in the tool's description, and have the error say what is allowed."
        }
        Some(Category::Unknown) | None => {
            "Remove its cause, or have the error say what to do instead."
        }
    }
}

/// How a run ended badly, where no finding or pattern says more.
fn ending(run: &SampledRun) -> Option<(&'static str, &'static str)> {
    let weak = |name: &str| run.weak_parts.iter().any(|part| part == name);
    match run.outcome {
        Outcome::Error if run.errors.iter().all(|error| error.pattern_id.is_empty()) => Some((
            "the run ended in an error.",
            "Catch the failure and hand it to the model, so that it can try another way or explain.",
        )),
        _ if weak("evaluation") => Some((
            "an evaluation failed.",
            "Record these runs as a golden suite, and try a change of prompt against it.",
        )),
        Outcome::Success if weak("outcome") => Some((
            "the agent said that it could not do the task.",
            "See which tool or permission it lacked, and add it or route such tasks elsewhere.",
        )),
        _ => None,
    }
}

/// A tool that the nearest healthy behaviour calls, and this one does not.
fn missing_step(runs: &[&SampledRun], all: &[Cluster<'_>]) -> Option<Advice> {
    let own = behaviour::features(runs[0]);
    let healthy =
        all.iter().filter(|it| it.len() >= MIN_MODEL_RUNS && mean(it, |run| run.health) >= HEALTHY);
    let likeness = healthy.map(|it| (behaviour::similarity(&own, &behaviour::features(it[0])), it));
    let (_, model) =
        likeness.filter(|(likeness, _)| *likeness >= 0.4).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let tool =
        model[0].tools.iter().find(|tool| !runs.iter().any(|run| run.tools.contains(tool)))?;
    Some(Advice {
        level: AdviceLevel::Suggested,
        problem: format!(
            "These runs never call `{tool}`. The {} runs that go {} do, with health {:.2}.",
            model.len(),
            behaviour::path_name(model[0]),
            mean(model, |run| run.health)
        ),
        action: format!("If the tasks are alike, have the prompt say when to call `{tool}`."),
        rule: None,
        pattern_id: None,
        runs: runs.len(),
        examples: least_healthy(runs),
    })
}
