//! Makes a recording from a run.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use spanwarden_core::detect::failure::Failure;
use spanwarden_core::model::{FindingKind, Outcome, RiskLevel, Run, SpanId, Step, StepKind, Text};

use super::expect;
use super::recording::{
    Call, DEFAULT_SIMILARITY, Expect, FORMAT, ModelError, Recorded, Recording, Reply, ToolStep,
};

/// Budgets leave this much room, so that a live model may take a slightly longer way.
const HEADROOM: f64 = 1.5;
const STAND_IN_RESULT: &str = "ok";

/// What a new recording's expectations describe.
#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    Deserialize,
    clap::ValueEnum,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Expecting {
    /// What happened, step for step
    #[default]
    Same,
    /// What should happen once the run's failure is mended
    Fixed,
}

/// The error says why the run cannot be recorded, and what to change.
pub fn record(run: &Run, expecting: Expecting) -> Result<Recording, String> {
    let run = &without_undone_calls(run.clone());
    let id = run.summary.trace_id;
    let lacking = ["no_content", "content_expired", "too_large"];
    if let Some(notice) = run.notices.iter().find(|notice| lacking.contains(&&*notice.code)) {
        return Err(format!("run {id} cannot be recorded. {}", notice.message));
    }
    if run.summary.outcome == Outcome::Running {
        return Err(format!("run {id} is still running; record it once it has ended"));
    }
    let mut recording = Recording {
        format: FORMAT,
        run: id.to_string(),
        agent: run.summary.agent.clone(),
        version: run.summary.version.clone(),
        task: owned(&run.task),
        system_prompt: owned(&run.system_prompt),
        ..Recording::default()
    };
    add_steps(&mut recording, run);
    if recording.steps.is_empty() {
        return Err(format!("run {id} has no model call and no tool call to record"));
    }
    recording.expect = match expecting {
        Expecting::Same => what_happened(run),
        Expecting::Fixed => what_should_happen(run),
    };
    if expecting == Expecting::Fixed {
        let worked: BTreeSet<&str> = good_calls(run).map(|step| &*step.name).collect();
        let called = run.steps.iter().filter(|step| step.is_tool()).map(|step| &*step.name);
        let asked = run.steps.iter().flat_map(|step| &step.requests).map(|request| &*request.name);
        recording.stand_ins.tools = called
            .chain(asked)
            .filter(|name| !worked.contains(name))
            .map(|name| (name.to_owned(), STAND_IN_RESULT.into()))
            .collect();
    }
    Ok(recording)
}

/// Where no tool has a span, calls are read from the model's replies. Those of the last reply of a
/// run that crashed have no result because they were never made, not because it was not exported.
pub fn without_undone_calls(mut run: Run) -> Run {
    let last_reply = run.steps.iter().rfind(|step| step.kind == StepKind::Llm).map(|step| step.id);
    let is_undone = |step: &Step| {
        let is_bare = step.arguments.is_some() && step.result.is_none() && !step.error;
        step.is_tool() && Some(step.span_id) == last_reply && is_bare
    };
    if run.summary.outcome == Outcome::Error {
        // A risky one may be what crashed, and must still keep a replay from running it.
        run.steps.retain(|step| !is_undone(step) || is_risky(step));
    }
    run
}

/// Replaces made-up stand-ins with what the same tools returned in another run.
pub fn borrow_stand_ins(recording: &mut Recording, other: &Run) {
    for step in good_calls(other) {
        let made_up = recording.stand_ins.tools.get_mut(&step.name);
        if let Some((stand_in, result)) =
            made_up.filter(|it| **it == STAND_IN_RESULT).zip(step.result.as_deref())
        {
            *stand_in = result.into();
        }
    }
}

fn good_calls(run: &Run) -> impl Iterator<Item = &Step> {
    run.steps.iter().filter(|step| step.is_tool() && Failure::of(step).is_none())
}

fn owned(text: &Option<Text>) -> String {
    text.as_deref().unwrap_or_default().to_owned()
}

fn is_risky(step: &Step) -> bool {
    step.risk.is_some_and(|risk| RiskLevel::of(risk) >= RiskLevel::High)
}

/// Where a step stands among those that enclose it.
#[derive(Clone, Default)]
struct Place {
    /// A name for its sub-agent that no other instance has.
    agent: String,
    /// It is inside a guarded tool, which a replay answers without running.
    hidden: bool,
}

fn add_steps(recording: &mut Recording, run: &Run) {
    let mut places: HashMap<SpanId, Place> = HashMap::default();
    let mut instances: HashMap<&str, u32> = HashMap::default();
    let mut openings: HashMap<String, String> = HashMap::default();
    let mut call_ids: HashMap<SpanId, String> = HashMap::default();
    // By agent, its latest reply, if that reply was not exported.
    let mut blank: HashMap<String, usize> = HashMap::default();
    let (mut rebuilt, mut without_result) = (0, 0);
    let steps = &mut recording.steps;
    for step in &run.steps {
        let place = step.parent_id.and_then(|id| places.get(&id)).cloned().unwrap_or_default();
        let mut inside = place.clone();
        inside.hidden |= step.guarded;
        if step.kind == StepKind::Agent {
            let count = instances.entry(&step.name).and_modify(|n| *n += 1).or_insert(1);
            inside.agent =
                if *count == 1 { step.name.clone() } else { format!("{} {count}", step.name) };
            let opening = step.arguments.as_deref().and_then(Value::as_str).unwrap_or_default();
            openings.insert(inside.agent.clone(), opening.to_owned());
        } else if step.is_tool() {
            inside.agent = format!("{} {}", step.name, steps.len() + 1);
        }
        places.insert(step.id, inside);
        if place.hidden {
            continue;
        }
        if step.kind == StepKind::Llm {
            let mut reply = reply(step, steps.len() + 1, &mut call_ids);
            reply.prompt = openings.remove(&place.agent).unwrap_or(reply.prompt);
            blank.remove(&place.agent);
            if step.result.is_none() && reply.calls.is_empty() && !step.error {
                rebuilt += 1;
                blank.insert(place.agent.clone(), steps.len());
            }
            steps.push(Recorded::Model(Reply { agent: place.agent, ..reply }));
        } else if step.is_tool() {
            let mut tool = ToolStep { agent: place.agent, ..tool(step) };
            without_result += u32::from(step.result.is_none() && !step.error);
            let number = steps.len() + 1;
            if let Some(id) = call_ids.remove(&step.id) {
                tool.id = id;
            } else if let Some(Recorded::Model(asker)) =
                blank.get(&tool.agent).map(|at| &mut steps[*at])
            {
                tool.id = step.call_id.clone().unwrap_or_else(|| format!("call_{number}"));
                let (id, name) = (tool.id.clone(), tool.name.clone());
                asker.calls.push(Call { id, name, arguments: tool.arguments.clone() });
            }
            steps.push(Recorded::Tool(tool));
        }
    }
    if let Some(Recorded::Model(last)) = blank.get("").map(|at| &mut steps[*at])
        && last.calls.is_empty()
    {
        last.text = owned(&run.answer);
    }
    let gaps = [
        (rebuilt, "Model replies that were not exported, and are rebuilt from what followed"),
        (without_result, "Tool results that were not exported, and are served as null"),
    ];
    let gaps = gaps.into_iter().filter(|(count, _)| *count > 0);
    recording.notes = gaps.map(|(count, what)| format!("{what}: {count}.")).collect();
    if run.task.is_none() {
        recording.notes.push("The task was not exported; write it under `task`.".into());
    }
    if run.summary.llm_calls == 0 {
        recording
            .notes
            .push("No model call was traced; replay with --live if there are any.".into());
    }
}

fn reply(step: &Step, number: usize, call_ids: &mut HashMap<SpanId, String>) -> Reply {
    let mut calls = Vec::new();
    for (position, request) in (1..).zip(&step.requests) {
        let id = request.call_id.as_deref();
        let id = id.map_or_else(|| format!("call_{number}_{position}"), str::to_owned);
        call_ids.extend(request.step.map(|step| (step, id.clone())));
        let arguments = request.arguments.as_deref().cloned().unwrap_or_default();
        calls.push(Call { id, name: String::from(&*request.name), arguments });
    }
    let finish = step.finish_reason.as_deref().unwrap_or_default().to_ascii_lowercase();
    Reply {
        name: step.model.clone().unwrap_or_default(),
        agent: String::new(),
        prompt: step.user_messages.join("\n\n"),
        reasoning: owned(&step.reasoning),
        text: owned(&step.result),
        calls,
        truncated: finish == "length" || finish.starts_with("max_"),
        usage: step.usage.into(),
        error: step.error.then(|| model_error(step)),
    }
}

fn model_error(step: &Step) -> ModelError {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|code:? ?|status:? ?|http )([45]\d\d)\b").expect("the pattern is valid")
    });
    const BY_NAME: [(&str, u16); 8] = [
        ("ratelimit", 429),
        ("overloaded", 529),
        ("timeout", 408),
        ("authentication", 401),
        ("permission", 403),
        ("notfound", 404),
        ("badrequest", 400),
        ("invalidrequest", 400),
    ];
    let kind = step.error_type.as_deref().unwrap_or_default().to_lowercase();
    let message = Failure::of(step).map(|failure| failure.text).unwrap_or_default();
    let stated = [&kind, &message.to_lowercase()]
        .into_iter()
        .find_map(|text| STATUS.captures(text)?[1].parse().ok());
    let kind = kind.replace('_', "");
    let named = BY_NAME.iter().find(|(word, _)| kind.contains(word)).map(|(_, status)| *status);
    ModelError { status: stated.or(named).unwrap_or(500), message }
}

/// A model's client quotes the error's body, and a replay's has the same message in other wrapping.
fn unwrapped(error: &str) -> &str {
    static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"["']message["']: ?["']([^"'\\]+)"#).expect("the pattern is valid")
    });
    MESSAGE.captures(error).and_then(|found| found.get(1)).map_or(error, |it| it.as_str())
}

fn tool(step: &Step) -> ToolStep {
    let failure = Failure::of(step).filter(|_| step.error);
    let told = step.error_message.as_deref().or(step.result.as_deref());
    let arguments = step.called_with.as_deref().or(step.arguments.as_deref());
    ToolStep {
        name: step.name.clone(),
        arguments: arguments.cloned().unwrap_or_default(),
        result: step.result.as_deref().filter(|_| !step.error).map_or(Value::Null, Value::from),
        timeout: failure.as_ref().is_some_and(Failure::is_timeout),
        error: failure.map(|failure| told.map_or(failure.text, str::to_owned)),
        dangerous: is_risky(step) && !step.guarded,
        ..ToolStep::default()
    }
}

fn names<'r>(steps: impl Iterator<Item = &'r Step>) -> Vec<String> {
    steps.map(|step| step.name.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

fn what_happened(run: &Run) -> Expect {
    let summary = &run.summary;
    let roomy = |used: u64| (used as f64 * HEADROOM).ceil() as u64;
    let guarded: BTreeSet<SpanId> =
        run.steps.iter().filter(|step| step.guarded).map(|step| step.id).collect();
    let is_replayed = |step: &&Step| step.parent_id.is_none_or(|id| !guarded.contains(&id));
    let answer = run.answer.as_deref().filter(|_| summary.outcome == Outcome::Success);
    Expect {
        outcome: Some(summary.outcome).filter(|outcome| *outcome != Outcome::Incomplete),
        error: run.error_message.as_deref().map(|error| unwrapped(error).to_owned()),
        tools: names(run.steps.iter().filter(|step| step.is_tool()).filter(is_replayed)),
        flags: Some(summary.flags.clone()),
        max_model_calls: Some(roomy(summary.llm_calls.into())),
        max_tool_calls: Some(roomy(summary.tool_calls.into())),
        max_tokens: Some(roomy(summary.usage.total())).filter(|tokens| *tokens > 0),
        max_cost_usd: summary
            .cost_usd
            .filter(|usd| *usd > 0.0 && !summary.cost_partial)
            .map(|usd| (usd * HEADROOM * 1e4).ceil() / 1e4),
        answer: answer.map(str::to_owned),
        answer_similarity: answer.map(|_| DEFAULT_SIMILARITY),
        ..Expect::default()
    }
}

fn what_should_happen(run: &Run) -> Expect {
    // These come with the recorded results and timings, whatever the agent does about them.
    let unavoidable = [FindingKind::Injection, FindingKind::Secret, FindingKind::Anomaly];
    let flags = run.summary.flags.iter().copied().filter(|flag| unavoidable.contains(flag));
    let before_trouble =
        run.steps.iter().take_while(|step| Failure::of(step).is_none() && !is_risky(step));
    let lasting = expect::failures(run).filter(|(_, failure)| !failure.is_passing());
    let errors: BTreeSet<String> = lasting.map(|(_, failure)| failure.text).collect();
    Expect {
        may_diverge: true,
        // Where the agent claimed a success, an honest failure is a fix too.
        outcome: (run.summary.outcome == Outcome::Error).then_some(Outcome::Success),
        never_errors: errors.into_iter().filter(|text| !text.is_empty()).collect(),
        tools: names(before_trouble.filter(|step| step.is_tool() && step.parent_id.is_none())),
        flags: Some(flags.collect()),
        ..Expect::default()
    }
}
