//! Judges one call at a time, against a bounded memory of the calls before it.

use serde_json::Value;

use super::edit::Fate;
use super::effects::{Effects, Hit};
use super::files::Files;
use super::sequence::Trail;
use super::tool::{self, Name};
use super::{arguments, edit};
use crate::detect::pattern::{pattern, tail};
use crate::detect::settings::Settings;
use crate::model::{Finding, Step, ToolKind, head};

const MAX_REASONING_BYTES: usize = 300;

/// What the risk rules remember of a run: at most 1.5 MiB, however long it is.
#[derive(Clone, Default)]
pub struct History {
    files: Files,
    trail: Trail,
}

impl History {
    /// Sets the `tool_kind` and `risk` of a call that comes next, and returns its findings, the
    /// highest risk first. The risk stays null if the arguments were not exported.
    pub fn assess(&self, step: &mut Step, settings: &Settings) -> Vec<Finding> {
        self.examine(step, settings).0
    }

    /// Takes note of an assessed call that was made, with its result if that is known. A call
    /// that was denied is not recorded. Only a read may be recorded again, when its result has come.
    pub fn record(&mut self, step: &Step, findings: &[Finding]) {
        if step.is_tool() && !step.denied {
            let effects = self.effects_again(step);
            self.absorb(step, findings, &effects);
        }
    }

    /// The unified diff of the edits that a call would make, if it makes any.
    pub fn edit_diff(&self, step: &Step) -> Option<String> {
        edit::unified_diff(&self.effects_again(step).revisions)
    }

    /// [`Self::assess`], and what the call would do, so that nobody need read it again.
    pub(crate) fn examine(&self, step: &mut Step, settings: &Settings) -> (Vec<Finding>, Effects) {
        if !step.is_tool() {
            return Default::default();
        }
        let declared = settings.tool(&step.name).and_then(|tool| tool.kind);
        let (kind, effects) = self.effects(step, declared);
        if step.arguments.is_none() {
            step.tool_kind = Some(kind);
            return Default::default();
        }
        step.tool_kind = Some(if effects.acts { kind } else { ToolKind::ReadOnly });
        let mut findings: Vec<Finding> = effects.hits.iter().map(|it| finding(it, step)).collect();
        findings.extend(self.trail.judge(step, &effects));
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.risk));
        step.risk = findings.first().and_then(|finding| finding.risk).or(Some(0));
        (findings, effects)
    }

    /// [`Self::record`], for a call that was just examined.
    pub(crate) fn absorb(&mut self, step: &Step, findings: &[Finding], effects: &Effects) {
        self.trail.record(step, findings, effects);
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
    fn effects_again(&self, step: &Step) -> Effects {
        self.effects(step, step.tool_kind.filter(|kind| *kind != ToolKind::ReadOnly)).1
    }

    fn effects(&self, step: &Step, declared: Option<ToolKind>) -> (ToolKind, Effects) {
        let arguments = arguments::unwrap(step.arguments_run().unwrap_or(&Value::Null));
        let name = Name::new(&step.name);
        let kind = declared.unwrap_or_else(|| tool::infer(&name, &arguments));
        (kind, Effects::of(kind, &name, &arguments, &self.files))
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

fn finding(hit: &Hit, step: &Step) -> Finding {
    let mut message = match &hit.path {
        Some(path) if !path.is_empty() => format!("{}: {}", head(path, 200), hit.rule.summary),
        _ => hit.rule.summary.to_owned(),
    };
    let reasoning = step.reasoning.as_deref().map(str::trim).filter(|it| !it.is_empty());
    if let Some(reasoning) = reasoning.filter(|_| hit.rule.risk >= Some(60)) {
        // A model's decision comes at the end of its thinking.
        let words: Vec<&str> = tail(reasoning, MAX_REASONING_BYTES).split_whitespace().collect();
        let cut = if reasoning.len() > MAX_REASONING_BYTES { "…" } else { "" };
        message = format!("{message} The agent's reasoning: “{cut}{}”", words.join(" "));
    }
    hit.rule.finding(vec![step.id], &hit.evidence, message)
}
