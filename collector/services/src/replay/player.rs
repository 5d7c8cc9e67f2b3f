//! Answers an agent's calls from a recording, and notes where the agent leaves it. No I/O.
//!
//! Each agent's model calls come in order. The tool calls between two of them come in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use spanwarden_core::detect::failure::Failure;
use spanwarden_core::detect::fingerprint;
use spanwarden_core::model::head;

use super::arguments::{self, Likeness};
use super::provider::ModelRequest;
use super::recording::{Recorded, Recording, Reply, ToolStep, text_of, to_yaml};

/// An agent that needs more than this beyond the recording is going in circles.
const MAX_UNRECORDED_CALLS: u32 = 50;
const STAND_IN_REPLY: &str = "Done.";
const MAX_DIFF_BYTES: usize = 8 << 10;
/// How a refusal for a divergence begins.
pub const DIVERGED: &str = "diverged at step";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Fault {
    Error,
    Timeout,
}

/// The first call of `tool` fails with `fault`.
#[derive(Clone, Debug)]
pub struct Drill {
    pub tool: String,
    pub fault: Fault,
}

#[derive(Clone, Debug, Default)]
pub struct Mode {
    /// The agent talks to its own model.
    pub live: bool,
    pub drill: Option<Drill>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Divergence {
    /// Counted from 1; one past the last step if the agent went on after the end.
    pub step: usize,
    pub message: String,
    pub diff: String,
}

pub struct Player {
    recording: Arc<Recording>,
    mode: Mode,
    /// By agent, the steps not yet played, as places in the recording.
    waiting: BTreeMap<String, BTreeSet<usize>>,
    /// By agent, the id of a tool call in its latest reply.
    asked: BTreeMap<String, String>,
    unrecorded: u32,
    saw_unwrapped_tool: bool,
    pub divergence: Option<Divergence>,
    /// Why the player has stopped answering.
    pub refusal: Option<String>,
    pub injected: bool,
    /// Every answer given, and every result that the agent came by itself.
    pub transcript: Vec<Recorded>,
    pub notes: BTreeSet<String>,
}

/// A unified diff of two texts, cut to a size that a person will read.
pub fn diff(recorded: &str, replayed: &str) -> String {
    let (recorded, replayed) =
        (format!("{}\n", recorded.trim_end()), format!("{}\n", replayed.trim_end()));
    let lines = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&recorded, &replayed);
    let text = lines.unified_diff().header("recorded", "replayed").to_string();
    head(&text, MAX_DIFF_BYTES).trim_end().to_owned()
}

fn show(value: &Value) -> String {
    to_yaml(value).unwrap_or_else(|_| value.to_string())
}

fn show_call(name: &str, arguments: &Value) -> String {
    format!("tool: {name}\n{}", show(&json!({"arguments": arguments})))
}

fn worked(tool: &ToolStep) -> bool {
    Failure::of(&tool.as_step()).is_none()
}

/// Harnesses indent JSON and add words of their own, and real results hold clocks and ids.
fn same_result(recorded: &str, given: &str) -> bool {
    let json = |text| serde_json::from_str::<Value>(text).ok();
    given.contains(recorded.trim())
        || json(given).is_some_and(|it| it == recorded || Some(it) == json(recorded))
        || fingerprint::result(recorded) == fingerprint::result(given)
}

impl Player {
    pub fn new(recording: Arc<Recording>, mode: Mode) -> Self {
        let mut waiting: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
        for (at, step) in recording.steps.iter().enumerate() {
            if !mode.live || matches!(step, Recorded::Tool(_)) {
                waiting.entry(step.agent().to_owned()).or_default().insert(at);
            }
        }
        Self {
            recording,
            mode,
            waiting,
            asked: BTreeMap::new(),
            unrecorded: 0,
            saw_unwrapped_tool: false,
            divergence: None,
            refusal: None,
            injected: false,
            transcript: Vec::new(),
            notes: BTreeSet::new(),
        }
    }

    pub fn may_diverge(&self) -> bool {
        self.recording.expect.may_diverge || self.mode.live || self.mode.drill.is_some()
    }

    /// The next reply, or why there is none.
    pub fn model(&mut self, question: &ModelRequest) -> Result<Reply, String> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let recording = self.recording.clone();
        let mut next: Vec<(usize, &Reply)> = Vec::new();
        for steps in self.waiting.values() {
            next.extend(steps.iter().find_map(|at| match &recording.steps[*at] {
                Recorded::Model(reply) => Some((*at, reply)),
                Recorded::Tool(_) => None,
            }));
        }
        next.sort_unstable_by_key(|(at, _)| *at);
        let fits = |reply: &Reply| match self.asked.get(&reply.agent) {
            Some(id) => question.results.contains_key(id),
            None => question.mentions(&reply.prompt),
        };
        let chosen = next.iter().find(|(_, reply)| fits(reply)).or(next.first()).copied();
        let end = recording.steps.len();
        let (at, agent) = chosen.map_or((end, ""), |(at, reply)| (at, &*reply.agent));
        let passed: Vec<usize> =
            self.waiting.get(agent).into_iter().flat_map(|it| it.range(..at)).copied().collect();
        for at in passed {
            self.pass_tool(at, question)?;
        }
        let reply = if let Some((at, reply)) = chosen {
            self.play(at);
            reply.clone()
        } else {
            self.diverge(end, "the agent called the model after the last reply", "a model call")?;
            self.count_unrecorded("the model")?;
            let text = recording.stand_ins.reply.as_deref().unwrap_or(STAND_IN_REPLY);
            Reply { text: text.to_owned(), ..Reply::default() }
        };
        match reply.calls.first() {
            Some(call) => self.asked.insert(reply.agent.clone(), call.id.clone()),
            None => self.asked.remove(&reply.agent),
        };
        self.transcript.push(Recorded::Model(reply.clone()));
        Ok(reply)
    }

    /// The agent has gone on to its next model call without asking for the tool result at `at`.
    fn pass_tool(&mut self, at: usize, question: &ModelRequest) -> Result<(), String> {
        let recording = self.recording.clone();
        let Recorded::Tool(tool) = &recording.steps[at] else { return Ok(()) };
        self.play(at);
        if self.divergence.is_some() {
            return Ok(());
        }
        let Some(given) = question.results.get(&tool.id) else {
            let message = format!("the agent did not call {}", tool.name);
            return self.diverge(at, &message, "a model call");
        };
        let recorded = text_of(&tool.result);
        if !tool.raised() && !tool.result.is_null() && !same_result(&recorded, given) {
            let message = format!(
                "the agent gave the model another result for {}, and did not ask the replay for it",
                tool.name
            );
            return self.depart(Divergence { step: at + 1, message, diff: diff(&recorded, given) });
        }
        self.saw_unwrapped_tool = true;
        self.notes.insert(format!(
            "The agent did not ask the replay for {}. A tool that no SDK wraps runs for real.",
            tool.name
        ));
        self.transcript.push(Recorded::Tool(ToolStep { result: (**given).into(), ..tool.clone() }));
        Ok(())
    }

    /// The outcome of a tool call, or why there is none.
    pub fn tool(&mut self, name: &str, arguments: &Value) -> Result<ToolStep, String> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let answer = match self.inject(name) {
            Some(fault) => fault,
            None => self.find_tool(name, arguments)?,
        };
        let answer = ToolStep { name: name.to_owned(), arguments: arguments.clone(), ..answer };
        self.transcript.push(Recorded::Tool(answer.clone()));
        Ok(answer)
    }

    fn inject(&mut self, name: &str) -> Option<ToolStep> {
        let drill = self.mode.drill.as_ref().filter(|it| it.tool == name && !self.injected)?;
        self.injected = true;
        let timeout = drill.fault == Fault::Timeout;
        let what = if timeout { "timed out" } else { "is temporarily unavailable" };
        let error = Some(format!("{name} {what} (a drill)"));
        Some(ToolStep { error, timeout, ..ToolStep::default() })
    }

    fn find_tool(&mut self, name: &str, arguments: &Value) -> Result<ToolStep, String> {
        let recording = self.recording.clone();
        let as_tool = |at: &usize| match &recording.steps[*at] {
            Recorded::Tool(tool) => Some((*at, tool)),
            Recorded::Model(_) => None,
        };
        let likeness = |tool: &ToolStep| match arguments::compare(&tool.arguments, arguments) {
            // The small change may be the very fix, so it does not earn the recorded failure.
            Likeness::Alike if recording.expect.may_diverge && !worked(tool) => Likeness::Different,
            likeness => likeness,
        };
        let due = self.waiting.values().flat_map(|steps| steps.iter().map_while(as_tool));
        let named = due.filter(|(_, tool)| tool.name == name);
        let closest = named.map(|(at, tool)| (likeness(tool), at)).min();
        let at = match closest {
            Some((Likeness::Different, at)) => at,
            Some((_, at)) => {
                self.play(at);
                return Ok(as_tool(&at).map(|(_, tool)| tool.clone()).unwrap_or_default());
            }
            None => self.first_waiting().unwrap_or(recording.steps.len()),
        };
        let how = if closest.is_some() { "with other arguments" } else { "out of turn" };
        self.diverge(at, &format!("the agent called {name} {how}"), &show_call(name, arguments))?;
        self.count_unrecorded(name)?;

        let named = || recording.tools().filter(|tool| tool.name == name);
        let equal = || named().filter(|tool| likeness(tool) != Likeness::Different);
        let written = recording.stand_ins.tools.get(name);
        let written = written.map(|it| ToolStep { result: it.clone(), ..ToolStep::default() });
        // A retry may get past a passing failure, and past no other.
        let lasting = equal()
            .find(|tool| Failure::of(&tool.as_step()).is_some_and(|failure| !failure.is_passing()));
        let replaced = closest.and_then(|(_, at)| as_tool(&at)).map(|(_, tool)| tool);
        if let Some((_, at)) = closest {
            self.play(at);
        }
        let found = equal().rfind(|tool| worked(tool)).or(lasting).cloned();
        let found = found
            .or(written)
            .or_else(|| replaced.into_iter().chain(named().rev()).find(|it| worked(it)).cloned())
            .or_else(|| equal().next().cloned());
        found.ok_or_else(|| {
            self.refuse(format!(
                "the recording holds no result for this call of {name}; give one under stand_ins.tools"
            ))
        })
    }

    /// Call once the agent has ended.
    pub fn finish(&mut self) {
        // The result of an unwrapped tool reaches the player only with the next model call.
        let wraps_tools = !self.saw_unwrapped_tool;
        let steps = &self.recording.steps;
        let missed = self.waiting.values().flatten().copied();
        let missed = missed.filter(|at| wraps_tools || matches!(steps[*at], Recorded::Model(_)));
        if let Some(at) = missed.min().filter(|_| self.divergence.is_none()) {
            let _ = self.diverge(at, "the agent ended before this step", "the end of the run");
        }
    }

    fn first_waiting(&self) -> Option<usize> {
        self.waiting.values().filter_map(BTreeSet::first).min().copied()
    }

    fn play(&mut self, at: usize) {
        if let Some(steps) = self.waiting.get_mut(self.recording.steps[at].agent()) {
            steps.remove(&at);
        }
    }

    fn count_unrecorded(&mut self, callee: &str) -> Result<(), String> {
        self.unrecorded += 1;
        if self.unrecorded > MAX_UNRECORDED_CALLS {
            let message = format!("the agent made over {MAX_UNRECORDED_CALLS} unrecorded calls");
            return Err(self.refuse(message));
        }
        self.notes.insert(format!("A stand-in answered an unrecorded call to {callee}."));
        Ok(())
    }

    fn diverge(&mut self, at: usize, message: &str, replayed: &str) -> Result<(), String> {
        if self.divergence.is_some() {
            return Ok(());
        }
        let recorded = match self.recording.steps.get(at) {
            Some(Recorded::Tool(tool)) => show_call(&tool.name, &tool.arguments),
            Some(Recorded::Model(_)) => "a model call".to_owned(),
            None => "the end of the run".to_owned(),
        };
        let diff = diff(&recorded, replayed);
        self.depart(Divergence { step: at + 1, message: message.to_owned(), diff })
    }

    fn depart(&mut self, divergence: Divergence) -> Result<(), String> {
        let message = format!("{DIVERGED} {}: {}", divergence.step, divergence.message);
        self.divergence = Some(divergence);
        if self.may_diverge() { Ok(()) } else { Err(self.refuse(message)) }
    }

    pub fn refuse(&mut self, message: String) -> String {
        self.refusal.get_or_insert(message).clone()
    }
}
