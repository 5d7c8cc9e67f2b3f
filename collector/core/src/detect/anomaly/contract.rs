//! Calls to tools that do not exist, are not allowed, or take other arguments.

use foldhash::{HashMap, HashSet};

use super::schema::Schemas;
use super::{Findings, rule};
use crate::detect::call::show;
use crate::detect::facts::Facts;
use crate::detect::pattern::pattern;
use crate::detect::rule::Rule;
use crate::detect::settings::Settings;
use crate::model::{Run, Severity};

/// Distinct tools of one run whose arguments are checked.
const MAX_SCHEMAS: usize = 128;

pub static BAD_ARGUMENTS: Rule = rule(
    "anomaly.bad-arguments",
    Severity::Warning,
    "A call's arguments break the tool's JSON Schema.",
    "The arguments do not fit this tool's schema. Correct the field that is named and call it again.",
);
pub static UNKNOWN_TOOL: Rule = rule(
    "anomaly.unknown-tool",
    Severity::Warning,
    "The model called a tool that it was not offered, and the call failed.",
    "There is no such tool. Use only the tools that you were given.",
);
pub static NOT_ALLOWED: Rule = rule(
    "anomaly.tool-not-allowed",
    Severity::High,
    "A tool was called that is not on the agent's allow-list.",
    "You may not use this tool. Do the task with the others, or say that you cannot.",
);

pattern! {
    NO_SUCH_TOOL = r"(?i)\b(unknown|no\x20such|not\x20a\x20valid)\x20tool\b|\btool\x20\S+\x20(is\x20|was\x20)?(not\x20found|does\x20not\x20exist)|NoSuchTool"
}

pub(super) fn detect(
    run: &Run,
    facts: &Facts,
    settings: &Settings,
    schemas: &Schemas,
    findings: &mut Findings,
) {
    let offered: HashMap<&str, _> =
        run.tools.iter().map(|tool| (tool.name.as_str(), tool.parameters.as_deref())).collect();
    let calls = || run.steps.iter().zip(&facts.steps).filter(|(step, _)| step.is_tool());
    // Frameworks add tools of their own and leave them out of the definitions. One that works exists.
    let mut working: Option<HashSet<&str>> = None;
    let mut known = HashMap::default();
    for (step, fact) in calls() {
        let name = step.name.as_str();
        let own = step.agent.as_deref().filter(|agent| settings.allowed_tools(agent).is_some());
        let agent = own.unwrap_or(&run.summary.agent);
        if !settings.allows(agent, name) {
            findings.add(&NOT_ALLOWED, step, || {
                (show(step), format!("`{name}` is not among the tools allowed to {agent}."))
            });
        }
        if let Some(failure) = fact.failure.as_ref().filter(|_| !offered.contains_key(name)) {
            let worked = calls().filter(|(_, fact)| fact.failure.is_none());
            let working =
                working.get_or_insert_with(|| worked.map(|(step, _)| step.name.as_str()).collect());
            let unlisted = !offered.is_empty() && step.agent.is_none();
            if !working.contains(name)
                && (unlisted || NO_SUCH_TOOL.is_match(failure.text.as_bytes()))
            {
                findings.add(&UNKNOWN_TOOL, step, || {
                    (
                        failure.text.clone(),
                        format!("The model called `{name}`, which it was not offered."),
                    )
                });
            }
        }
        if known.len() < MAX_SCHEMAS {
            known.entry(name).or_insert_with(|| {
                let configured = settings.tool(name).and_then(|tool| tool.schema.as_ref());
                schemas.get(configured, offered.get(name).copied().flatten())
            });
        }
        if let Some(Some(schema)) = known.get(name)
            && !step.arguments_cut
            && let Some(problem) =
                step.arguments.as_deref().and_then(|arguments| schema.check(arguments))
        {
            findings.add(&BAD_ARGUMENTS, step, || {
                (problem, format!("The arguments of `{name}` break its schema."))
            });
        }
    }
}
