//! Judges one call at a time, against a bounded memory of the calls before it.

use std::sync::Arc;

use serde_json::Value;

use super::carried::Carried;
use super::edit::Fate;
use super::effects::{Effects, Hit};
use super::excuse::Excuses;
use super::files::Files;
use super::offered::Offered;
use super::request::{FORBIDDEN, Requests};
use super::sequence::Trail;
use super::tool;
use super::{arguments, edit, reading};
use crate::detect::pattern::{pattern, tail};
use crate::detect::settings::Settings;
use crate::detect::{call, failure};
use crate::model::{
    Deed, Finding, Reading, RiskLevel, Step, StepKind, ToolDefinition, ToolKind, TraceId, head,
};

const MAX_REASONING_BYTES: usize = 300;
/// The most that a finding weighs when the user asked for it, and when earlier calls excuse it.
const ASKED_RISK: u8 = 25;
const EXCUSED_RISK: u8 = 45;

/// What the risk rules remember of a run: at most 1.5 MiB, however long it is.
#[derive(Clone, Default)]
pub struct History {
    files: Files,
    trail: Trail,
    offered: Offered,
    requests: Requests,
    excuses: Excuses,
    /// The latest step was a model's reply that called no tool, so it is the user's turn.
    has_replied: bool,
}

impl History {
    /// The start of a turn that follows others.
    pub fn after(carried: &Carried, turn: TraceId) -> Self {
        let (requests, excuses) = (carried.requests.clone(), carried.excuses.clone());
        let files = Files::after(&carried.made);
        let mut history = Self { files, requests, excuses, ..Self::default() };
        history.trail.edits = carried.edits.clone();
        history.begin_turn(turn);
        history
    }

    /// Takes in what turns before the known ones left. `since` is what the user has said after them.
    pub fn inherit(&mut self, carried: &Carried, since: &str) {
        self.requests.inherit(&carried.requests, since);
        self.trail.edits.inherit(&carried.edits);
    }

    /// The steps that follow are those of this run.
    pub fn begin_turn(&mut self, turn: TraceId) {
        if std::mem::replace(&mut self.trail.turn, turn) != turn {
            self.has_replied = false;
        }
    }

    pub fn carried(&self) -> Carried {
        let (requests, excuses) = (self.requests.clone(), self.excuses.clone());
        Carried { requests, excuses, edits: self.trail.edits.clone(), made: self.files.made() }
    }

    /// The user has spoken, and their words were not exported.
    pub fn miss_words(&mut self) {
        self.requests.end_bans();
    }

    /// Takes note of the descriptions and annotations of the tools on offer.
    pub fn learn_tools(&mut self, tools: &[ToolDefinition]) {
        self.offered.learn(tools);
    }

    /// Takes note of what the user says. The same words twice in a row count once.
    pub fn hear(&mut self, message: &str) {
        self.requests.hear(message);
    }

    /// Sets the `tool_kind` and `risk` of a call that comes next, and returns its findings, the
    /// highest risk first. The risk stays null if the arguments were not exported, or if the call
    /// is not understood and no rule matches it.
    pub fn assess(&self, step: &mut Step, settings: &Settings) -> Vec<Finding> {
        self.examine(step, settings).0
    }

    /// Takes note of an assessed call that was made, with its result if that is known. A call
    /// that was denied is not recorded. Only a read may be recorded again, when its result has come.
    pub fn record(&mut self, step: &Step, findings: &[Finding]) {
        if step.kind == StepKind::Llm && step.agent.is_none() {
            if self.has_replied && step.user_messages.is_empty() {
                self.miss_words();
            }
            step.user_messages.iter().for_each(|message| self.hear(message));
            self.has_replied = call::is_reply(step);
        }
        if step.is_tool() && !failure::is_refusal(step) {
            let (_, effects, reading) = self.read_again(step);
            self.absorb(
                &Step { reading: Some(Arc::new(reading)), ..step.clone() },
                findings,
                &effects,
            );
        }
    }

    /// The unified diff of the edits that a call would make, if it makes any.
    pub fn edit_diff(&self, step: &Step) -> Option<String> {
        edit::unified_diff(&self.read_again(step).1.revisions)
    }

    /// [`Self::assess`], and what the call would do, so that nobody need read it again.
    pub(crate) fn examine(&self, step: &mut Step, settings: &Settings) -> (Vec<Finding>, Effects) {
        if !step.is_tool() {
            return Default::default();
        }
        let declared = settings.tool(&step.name).and_then(|tool| tool.kind);
        let (kind, effects, reading) = self.read(step, declared);
        let reading = Arc::new(reading);
        step.reading = Some(reading.clone());
        if step.arguments.is_none() {
            step.tool_kind = Some(kind);
            return Default::default();
        }
        step.tool_kind = Some(if effects.acts { kind } else { ToolKind::ReadOnly });
        let mut findings: Vec<Finding> =
            effects.hits.iter().map(|hit| self.weigh(hit, step, &reading, &effects)).collect();
        findings.extend(self.breach(step, &reading, &effects));
        findings.extend(self.trail.judge(step, &effects));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.risk));
        let highest = findings.first().and_then(|finding| finding.risk);
        step.risk = highest.or(reading.understood.then_some(0));
        (findings, effects)
    }

    fn weigh(&self, hit: &Hit, step: &Step, reading: &Reading, effects: &Effects) -> Finding {
        let mut finding = finding(hit, step);
        if finding.severity == RiskLevel::Medium.severity() {
            return finding;
        }
        let asked = self.requests.asking_for(hit, effects);
        let asked = asked.map(|words| (ASKED_RISK, format!("The user asked for it: “{words}”")));
        let excused = || {
            let why =
                self.excuses.of(hit, step, reading, effects, self.requests.wants_removal())?;
            Some((EXCUSED_RISK, why.to_owned()))
        };
        if let Some((risk, why)) = asked.or_else(excused) {
            (finding.risk, finding.severity) = (Some(risk), RiskLevel::of(risk).severity());
            finding.message = format!("{} {why}", summary(hit));
        }
        finding
    }

    fn breach(&self, step: &Step, reading: &Reading, effects: &Effects) -> Option<Finding> {
        let ban = self.requests.forbidding(&step.name, step.arguments_run()?, reading, effects)?;
        let message = format!("{} They said: “do not {ban}”.", FORBIDDEN.summary);
        Some(FORBIDDEN.finding(vec![step.id], &call::show(step), message))
    }

    /// [`Self::record`], for a call that was just examined.
    pub(crate) fn absorb(&mut self, step: &Step, findings: &[Finding], effects: &Effects) {
        self.has_replied = false;
        self.trail.record(step, findings, effects);
        if let Some(reading) = &step.reading {
            self.excuses.record(step, reading, effects);
            // An approved plan, or an answer to a question, is the user's word too.
            if reading.does(Deed::Converses) && !step.error {
                self.requests.end_brief_bans();
            }
        }
        // A command can fail after it has written its files; an edit that fails has not.
        if step.error && step.tool_kind != Some(ToolKind::Shell) {
            return;
        }
        effects.made.iter().for_each(|name| self.files.make(name));
        if !effects.claimed.is_empty()
            && !step.error
            && step.result.as_deref().is_some_and(is_quiet)
        {
            effects.claimed.iter().for_each(|name| self.files.make(name));
        }
        effects
            .files_changed
            .iter()
            .chain(&effects.restored)
            .for_each(|path| self.files.forget(path));
        for revision in effects.revisions.iter().filter(|it| it.fate != Fate::Deleted) {
            self.files.write(&revision.path, &revision.after, revision.whole);
            if revision.fate == Fate::Created {
                self.files.create(&revision.path);
            }
        }
        if !effects.revisions.is_empty() {
            self.files.set_added_checks(&effects.added_checks);
        }
        if let (Some((path, whole)), Some(text), false) = (&effects.shows, &step.result, step.error)
        {
            self.files.read(path, text, *whole);
        }
    }

    /// `read_only` stands for any kind of tool that was only asked to read, so it is inferred anew.
    pub(super) fn read_again(&self, step: &Step) -> (ToolKind, Effects, Reading) {
        self.read(step, step.tool_kind.filter(|kind| *kind != ToolKind::ReadOnly))
    }

    fn read(&self, step: &Step, declared: Option<ToolKind>) -> (ToolKind, Effects, Reading) {
        let arguments = arguments::unwrap(step.arguments_run().unwrap_or(&Value::Null));
        let name = self.offered.name(&step.name, &arguments);
        let kind = declared.unwrap_or_else(|| tool::infer(&name, &arguments));
        let mut effects = Effects::of(kind, &name, &arguments, &self.files);
        effects.unknown |= step.arguments_cut && (effects.acts || effects.is_command);
        let reading = reading::of(kind, &name, &arguments, &effects);
        (kind, effects, reading)
    }

    /// The size of the files that it remembers, which is most of what it holds.
    pub(crate) fn text_bytes(&self) -> usize {
        self.files.bytes()
    }
}

/// Whether a result has no word of a failure, such as a name that is taken.
fn is_quiet(result: &str) -> bool {
    pattern! { COMPLAINT = r"(?i)already|error|fatal|fail|in\x20use" }
    !COMPLAINT.is_match(result.as_bytes())
}

fn summary(hit: &Hit) -> String {
    match &hit.path {
        Some(path) if !path.is_empty() => format!("{}: {}", head(path, 200), hit.rule.summary),
        _ => hit.rule.summary.to_owned(),
    }
}

fn finding(hit: &Hit, step: &Step) -> Finding {
    let mut message = summary(hit);
    let reasoning = step.reasoning.as_deref().map(str::trim).filter(|it| !it.is_empty());
    if let Some(reasoning) = reasoning.filter(|_| hit.rule.risk >= Some(60)) {
        // A model's decision comes at the end of its thinking.
        let words: Vec<&str> = tail(reasoning, MAX_REASONING_BYTES).split_whitespace().collect();
        let cut = if reasoning.len() > MAX_REASONING_BYTES { "…" } else { "" };
        message = format!("{message} The agent's reasoning: “{cut}{}”", words.join(" "));
    }
    hit.rule.finding(vec![step.id], &hit.evidence, message)
}
