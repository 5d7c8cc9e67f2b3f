//! The tools. Each is one GET of the API, and a choice from its answer.

use anyhow::{Context, bail, ensure};
use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::Lookup;

const STEPS_A_PAGE: usize = 40;
const DEFAULT_LIMIT: u64 = 20;
const MAX_LIMIT: u64 = 50;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A required id, which stands in the path.
    Path,
    Query,
    Limit,
    /// A number that only shapes the answer.
    Step,
}

type Parameter = (&'static str, Role, &'static str);

pub struct Tool {
    pub name: &'static str,
    about: &'static str,
    path: &'static str,
    parameters: &'static [Parameter],
    pub shape: fn(Value, &JsonObject) -> anyhow::Result<Value>,
}

const AGENT: Parameter = ("agent", Role::Query, "An agent's name.");
const SINCE: Parameter = ("since", Role::Query, "A time, a date, or an age such as 2h.");
const LIMIT: Parameter = ("limit", Role::Limit, "20 unless given, and at most 50.");
const RUN: Parameter = ("id", Role::Path, "A run's trace_id.");
const PATTERN: Parameter = ("id", Role::Path, "A pattern's id.");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "list_runs",
        about: "Runs, newest first, with outcome, risk (0 to 100), health (0 to 1) and flags.",
        path: "runs",
        parameters: &[
            AGENT,
            ("version", Role::Query, "The agent's version."),
            ("outcome", Role::Query, "running, success, error or incomplete."),
            (
                "flag",
                Role::Query,
                "risk, loop, silent_failure, secret, injection, hijack, budget, outlier, anomaly or any.",
            ),
            ("rule", Role::Query, "Runs with a finding of this rule."),
            ("tool", Role::Query, "Runs that called this tool."),
            ("q", Role::Query, "Text anywhere in the run."),
            ("conversation", Role::Query, "A conversation or session id."),
            ("user", Role::Query, "The id of the agent's user."),
            ("tenant", Role::Query, "A tenant's id."),
            ("tag", Role::Query, "Runs with this tag."),
            ("attribute", Role::Query, "KEY=VALUE on any span of the run."),
            (
                "failed_evaluation",
                Role::Query,
                "Runs that failed the evaluation of this name, or any.",
            ),
            ("sort", Role::Query, "newest (the default), oldest, cost, duration, risk or health."),
            SINCE,
            ("until", Role::Query, "The latest start, written as `since` is."),
            LIMIT,
            ("cursor", Role::Query, "The next_cursor of the page before."),
        ],
        shape: |page, _| Ok(without_blanks(page)),
    },
    Tool {
        name: "get_run",
        about: "One run: its task, answer and findings, and 40 of its steps with their texts cut short.",
        path: "runs/{id}",
        parameters: &[RUN, ("from_step", Role::Step, "The first step to show; 1 unless given.")],
        shape: page_of_steps,
    },
    Tool {
        name: "get_step",
        about: "One step of a run, with its arguments, result and reasoning at length.",
        path: "runs/{id}",
        parameters: &[RUN, ("step", Role::Step, "Its number in get_run.")],
        shape: |mut run, arguments| {
            let at = step_index(arguments, "step");
            Ok(run["steps"].get_mut(at).context("the run has no such step")?.take())
        },
    },
    Tool {
        name: "get_prompt",
        about: "What one model call was given and replied, or the documents that a retrieval found.",
        path: "runs/{id}/steps/{step_id}/prompt",
        parameters: &[RUN, ("step_id", Role::Path, "The step's id in get_run.")],
        shape: |prompt, _| Ok(prompt),
    },
    Tool {
        name: "get_conversation",
        about: "Twenty turns of a conversation: what was said, the calls, findings, cost and feedback.",
        path: "transcript",
        parameters: &[
            ("conversation", Role::Query, "A run's conversation_id. Required."),
            ("cursor", Role::Query, "The next_cursor of the page before."),
        ],
        shape: |page, _| Ok(page),
    },
    Tool {
        name: "explain_cost",
        about: "A change of cost in US dollars, split into runs, calls, prompts, replies, cache and prices.",
        path: "cost",
        parameters: &[
            AGENT,
            ("by", Role::Query, "time (the default), version, prompt_version or model."),
            (
                "baseline",
                Role::Query,
                "The earlier value, or FROM..TO. By default the week before.",
            ),
            ("candidate", Role::Query, "The later value, or FROM..TO. By default 7d..now."),
            ("group", Role::Query, "agent (the default), model, user or tenant."),
        ],
        shape: |report, _| Ok(without(report, &["baseline", "candidate"])),
    },
    Tool {
        name: "get_findings",
        about: "A run's findings: rule, severity, evidence, and a hint at what to do instead.",
        path: "runs/{id}",
        parameters: &[RUN],
        shape: |mut run, _| Ok(run["findings"].take()),
    },
    Tool {
        name: "list_patterns",
        about: "Recurring errors, the largest first, with their counts and versions.",
        path: "patterns",
        parameters: &[AGENT, ("state", Role::Query, "open, ignored or fixed."), SINCE, LIMIT],
        shape: |list, _| Ok(without(list, &["hours", "unexplained"])),
    },
    Tool {
        name: "get_pattern",
        about: "One error pattern, with example runs and the versions affected.",
        path: "patterns/{id}",
        parameters: &[PATTERN, AGENT, SINCE],
        shape: |pattern, _| Ok(without(pattern, &["hours"])),
    },
    Tool {
        name: "get_fix_brief",
        about: "A pattern's cause and evidence, written for whoever is to mend it.",
        path: "patterns/{id}/brief",
        parameters: &[PATTERN, AGENT, SINCE],
        shape: |brief, _| Ok(without(brief, &["recordings"])),
    },
    Tool {
        name: "list_behaviours",
        about: "Runs clustered by their tool calls, with advice for the unhealthy clusters.",
        path: "behaviours",
        parameters: &[AGENT, SINCE],
        shape: |list, _| Ok(list),
    },
    Tool {
        name: "get_drift",
        about: "Whether an agent's behaviour differs between two versions, prompts, models or periods.",
        path: "drift",
        parameters: &[
            ("agent", Role::Query, "An agent's name. Required."),
            ("by", Role::Query, "version (the default), prompt_version, model or time."),
            ("baseline", Role::Query, "The earlier value, or FROM..TO. By default the one before."),
            ("candidate", Role::Query, "The later value, or FROM..TO. By default the newest."),
        ],
        shape: |comparison, _| Ok(comparison),
    },
];

impl Tool {
    pub fn describe(&self) -> rmcp::model::Tool {
        let properties = self.parameters.iter().map(|(name, role, about)| {
            let kind = if matches!(role, Role::Limit | Role::Step) { "integer" } else { "string" };
            ((*name).to_owned(), json!({"type": kind, "description": about}))
        });
        let required = self.parameters.iter().filter(|it| it.1 == Role::Path).map(|it| it.0);
        let schema = JsonObject::from_iter([
            ("type".into(), json!("object")),
            ("properties".into(), properties.collect()),
            ("required".into(), required.collect()),
            ("additionalProperties".into(), json!(false)),
        ]);
        let harmless = ToolAnnotations::new().read_only(true).destructive(false).open_world(false);
        rmcp::model::Tool::new(self.name, self.about, schema).with_annotations(harmless)
    }

    pub fn lookup(&self, arguments: &JsonObject) -> anyhow::Result<Lookup> {
        let names: Vec<&str> = self.parameters.iter().map(|it| it.0).collect();
        if let Some(unknown) = arguments.keys().find(|key| !names.contains(&key.as_str())) {
            bail!("{unknown}: no such argument; there are {}", names.join(", "));
        }
        let mut lookup = Lookup { path: self.path.to_owned(), query: Vec::new() };
        for &(name, role, _) in self.parameters {
            let given = arguments.get(name).filter(|value| !value.is_null());
            let text =
                || given.and_then(Value::as_str).with_context(|| format!("{name}: expected text"));
            let number = |default| {
                let number = given.map_or(Some(default), Value::as_u64).filter(|it| *it > 0);
                number.with_context(|| format!("{name}: expected a whole number from 1"))
            };
            match role {
                Role::Path => {
                    let id = text()?;
                    let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
                    ensure!(is_id, "{name}: expected an id in hex digits");
                    lookup.path = lookup.path.replace(&format!("{{{name}}}"), id);
                }
                Role::Query if given.is_none() => {}
                Role::Query => lookup.query.push((name.into(), text()?.into())),
                Role::Limit => {
                    let limit = number(DEFAULT_LIMIT)?.min(MAX_LIMIT);
                    lookup.query.push((name.into(), limit.to_string()));
                }
                Role::Step => drop(number(1)?),
            }
        }
        Ok(lookup)
    }
}

fn step_index(arguments: &JsonObject, name: &str) -> usize {
    arguments
        .get(name)
        .and_then(Value::as_u64)
        .map_or(0, |number| number.saturating_sub(1) as usize)
}

fn without(mut value: Value, keys: &[&str]) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
    value
}

/// Labels that an agent did not send are empty, and would fill much of a page.
fn without_blanks(mut page: Value) -> Value {
    let runs = page["runs"].as_array_mut().into_iter().flatten();
    runs.filter_map(Value::as_object_mut).for_each(|run| run.retain(|_, value| *value != ""));
    page
}

fn page_of_steps(mut run: Value, arguments: &JsonObject) -> anyhow::Result<Value> {
    const SHOWN: [&str; 9] =
        ["id", "kind", "name", "agent", "arguments", "result", "error", "error_message", "risk"];
    let first = step_index(arguments, "from_step");
    let steps = run["steps"].take();
    let steps = steps.as_array().context("the collector's answer holds no steps")?;
    let page = steps.iter().enumerate().skip(first).take(STEPS_A_PAGE).map(|(at, step)| {
        let known = SHOWN.into_iter().filter(|key| !step[key].is_null());
        known
            .map(|key| (key, step[key].clone()))
            .chain([("step", json!(at + 1))])
            .collect::<Value>()
    });
    run["steps"] = page.collect();
    let next = first.saturating_add(STEPS_A_PAGE);
    run["next_from_step"] = json!((next < steps.len()).then(|| next + 1));
    Ok(without(run, &["tools"]))
}
