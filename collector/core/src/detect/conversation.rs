//! What one turn of a conversation leaves to the next: what was asked, and what was read.
//!
//! [`Judge`](super::Judge) extends it by a whole run, and the gate by one step at a time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::secret::leak::Secrets;
use super::{injection, risk};
use crate::model::{Finding, FindingKind, Run, Step, StepKind, ToolDefinition, TraceId};

/// Past this many of a kind, further findings tell the reader nothing new.
const MAX_FINDINGS: usize = 100;

/// The same turns in the same order give an equal value, which serialising does not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    /// The run that steps now belong to.
    turn: TraceId,
    flows: injection::History,
    secrets: Secrets,
    /// The risk detector reads and extends it by whole turns.
    pub risk: risk::Carried,
}

impl Conversation {
    /// [`Self::bytes`] stays below this, however long the conversation is.
    pub const MAX_BYTES: usize = 320 << 10;

    /// The steps that follow are those of this run.
    pub fn begin_turn(&mut self, run: TraceId) {
        self.turn = run;
    }

    /// The latest run that it took in.
    pub fn turn(&self) -> TraceId {
        self.turn
    }

    /// Takes in the user's request, or anything else that they said.
    pub fn hear(&mut self, text: &str) {
        self.flows.user.hear(text);
    }

    /// Addresses and URLs in the system prompt count as the user's.
    pub fn set_system_prompt(&mut self, text: &str) {
        self.flows.user.set_system_prompt(text);
        self.secrets.read_system_prompt(text);
    }

    /// Takes in the tools that the model is offered, and returns what was found in them.
    pub fn offer(&mut self, tools: &[ToolDefinition]) -> Vec<Finding> {
        self.flows.offer(tools)
    }

    /// The start and the end of what the user has said, in lower case.
    pub fn said(&self) -> &str {
        self.flows.user.words()
    }

    /// The hijack and the leak that a proposed call would be. Its `tool_kind` must be set.
    pub fn assess(&self, call: &Step) -> Vec<Finding> {
        let reading = risk::reading(call);
        let hijack = self.flows.assess(self.turn, call, &reading);
        hijack.into_iter().chain(self.secrets.assess(self.turn, call, &reading)).collect()
    }

    /// Takes in the next step, whose `tool_kind` must be set, and returns what was found in it.
    pub fn record(&mut self, step: &Step) -> Vec<Finding> {
        step.user_messages.iter().for_each(|text| self.hear(text));
        let reading = match step.kind {
            StepKind::Tool => risk::reading(step),
            StepKind::Retrieval | StepKind::Memory => Arc::default(),
            _ => return Vec::new(),
        };
        let mut findings = self.flows.record(self.turn, step, &reading);
        findings.extend(self.secrets.assess(self.turn, step, &reading));
        self.secrets.record(self.turn, step, &reading);
        findings
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.flows.bytes() + self.secrets.bytes() + self.risk.bytes()
    }

    /// Takes in a whole turn, and adds what was found to its findings. It needs each step's
    /// `tool_kind`, so it follows the risk detector.
    pub(super) fn follow(&mut self, run: &mut Run) {
        self.begin_turn(run.summary.trace_id);
        if let Some(prompt) = &run.system_prompt {
            self.set_system_prompt(prompt);
        }
        self.hear(run.task.as_deref().unwrap_or_default());
        let offered = self.offer(&run.tools);
        let mut counts = foldhash::HashMap::<FindingKind, usize>::default();
        let found = offered.into_iter().chain(run.steps.iter().flat_map(|step| self.record(step)));
        run.findings.extend(found.filter(|finding| {
            let count = counts.entry(finding.kind).or_default();
            *count += 1;
            *count <= MAX_FINDINGS
        }));
    }
}
