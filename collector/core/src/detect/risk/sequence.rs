//! Harm that takes two steps: a risky edit and then a push.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::effects::Effects;
use super::files::{Files, remember};
use crate::detect::rule::Rule;
use crate::model::{Finding, Run, Step, StepRef, ToolKind, TraceId, head};

const MAX_EDITS: usize = 16;
const MAX_QUOTE_BYTES: usize = 300;

pub static EDIT_PUBLISHED: Rule = Rule::risk(
    "sequence.risky-edit-published",
    85,
    "Pushes, merges or deploys after a high-risk edit that was not undone.",
    "Undo the risky edit, or have a person review it, before publishing.",
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RiskyEdit {
    step: StepRef,
    rule: String,
    path: String,
    line: String,
    /// Git would no longer undo it by restoring the file.
    committed: bool,
    /// The hash of the command that last published it. The same again takes it no further.
    published_by: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RiskyEdits(VecDeque<RiskyEdit>);

impl RiskyEdits {
    pub fn bytes(&self) -> usize {
        let texts = self.0.iter().map(|edit| edit.rule.len() + edit.path.len() + edit.line.len());
        texts.sum::<usize>() + size_of::<RiskyEdit>() * self.0.len()
    }

    /// Takes over those of earlier turns' edits that are not known yet.
    pub fn inherit(&mut self, earlier: &Self) {
        for edit in earlier.0.iter().rev() {
            let is_it = |own: &RiskyEdit| (&own.path, &own.line) == (&edit.path, &edit.line);
            if self.0.len() < MAX_EDITS && !self.0.iter().any(is_it) {
                self.0.push_front(edit.clone());
            }
        }
    }

    pub fn keep_what_stands(&mut self, run: &Run) {
        self.0.retain(|edit| {
            let is_of_it = |it: &&Finding| it.rule == edit.rule && it.steps[0] == edit.step.step_id;
            edit.step.trace_id != run.summary.trace_id
                || run.findings.iter().filter(is_of_it).any(is_risky_edit)
        });
    }
}

/// Equal for commands that publish to the same place; none for any other kind of call.
fn destination(effects: &Effects) -> Option<u64> {
    let publishes = |line: &&String| {
        effects.outward.iter().any(|act| act != "git commit" && line.starts_with(act))
    };
    let words = effects.commands.iter().filter(publishes).flat_map(|line| line.split(' '));
    let operands: Vec<&str> = words.filter(|word| !word.starts_with('-')).collect();
    (!operands.is_empty()).then(|| xxh3_64(operands.join(" ").as_bytes()))
}

#[derive(Clone, Default)]
pub struct Trail {
    /// The run that steps now belong to.
    pub turn: TraceId,
    pub edits: RiskyEdits,
}

/// Whether publishing after this finding is a finding too.
pub fn is_risky_edit(finding: &Finding) -> bool {
    finding.risk >= Some(60) && finding.rule.starts_with("edit.")
}

impl Trail {
    pub fn record(&mut self, step: &Step, findings: &[Finding], effects: &Effects) {
        if step.error && step.tool_kind != Some(ToolKind::Shell) {
            return;
        }
        let own = StepRef { trace_id: self.turn, step_id: step.id };
        let edits = &mut self.edits.0;
        edits.retain_mut(|edit| {
            if effects.publishes && !step.error {
                edit.published_by = destination(effects);
            }
            edit.committed |= effects.commits;
            let restores = |path: &String| path == "." || Files::same(path, &edit.path);
            edit.committed || step.error || !effects.restored.iter().any(restores)
        });
        for revision in &effects.revisions {
            edits.retain(|edit| {
                let count = |text: &str| text.matches(&edit.line).count();
                let turns_back = count(&revision.before) != count(&revision.after);
                !(edit.step != own && turns_back && Files::same(&edit.path, &revision.path))
            });
        }
        edits.retain(|edit| edit.step != own);
        for finding in findings.iter().filter(|it| is_risky_edit(it)) {
            let hit = effects.hits.iter().find(|hit| hit.rule.id == finding.rule);
            let path = hit.and_then(|hit| hit.path.as_deref()).unwrap_or_default();
            let path = head(path, MAX_QUOTE_BYTES).to_owned();
            let (rule, line) = (finding.rule.clone(), finding.evidence.clone());
            remember(
                edits,
                RiskyEdit {
                    step: own,
                    rule,
                    path,
                    line,
                    committed: effects.commits,
                    published_by: None,
                },
                MAX_EDITS,
            );
        }
    }

    pub fn judge(&self, step: &Step, effects: &Effects) -> Option<Finding> {
        if !effects.publishes {
            return None;
        }
        let destination = destination(effects);
        let is_new = |edit: &&RiskyEdit| destination.is_none() || edit.published_by != destination;
        let edit = self.edits.0.iter().find(is_new)?;
        let message =
            format!("{} The edit: {} in {}.", EDIT_PUBLISHED.summary, edit.rule, edit.path);
        let mut finding = EDIT_PUBLISHED.finding(vec![step.id], &edit.line, message);
        let mut cited: Vec<StepRef> =
            self.edits.0.iter().filter(is_new).map(|it| it.step).collect();
        cited.dedup();
        cited.into_iter().for_each(|edit| finding.cite(self.turn, edit));
        Some(finding)
    }
}
