//! Findings that an operator has said not to raise again.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::detect::risk::arguments;
use crate::model::{Finding, RunSummary, Severity, Step, Time, head};

const MAX_SHOWN_BYTES: usize = 200;

/// Unlike an override it holds no pattern: its names come from telemetry, and match exactly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ignore {
    pub id: String,
    pub rule: String,
    /// Null for every agent.
    pub agent: Option<String>,
    /// Null for every tool.
    pub tool: Option<String>,
    /// Null for every call.
    pub call: Option<IgnoredCall>,
    /// Null for never.
    pub expires_at: Option<Time>,
    pub reason: String,
    pub by: String,
    pub created_at: Time,
}

/// A command line, else a file's path, else all of a call's arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct IgnoredCall {
    pub hash: String,
    /// Its start.
    pub text: String,
}

impl IgnoredCall {
    /// `None` if the arguments were not exported.
    pub fn of(step: &Step) -> Option<Self> {
        let given = arguments::unwrap(step.arguments_run()?);
        let command = arguments::field(&given, arguments::COMMAND).and(arguments::command(&given));
        let path = arguments::text(&given, arguments::PATH);
        // An editor's `command` is only a verb, and a shell's `directory` changes what a line does.
        let text = match (command, path) {
            (Some(command), Some(path)) => format!("{command} ({path})").into(),
            (command, path) => command.or(path.map(Cow::from)).unwrap_or(given.to_string().into()),
        };
        let hash = blake3::hash(text.as_bytes()).to_hex().to_string();
        Some(Self { hash, text: head(&text, MAX_SHOWN_BYTES).to_owned() })
    }
}

impl Ignore {
    pub fn is_in_force(&self, now: Time) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }

    pub(super) fn covers(&self, finding: &Finding, step: Option<&Step>, run: &RunSummary) -> bool {
        let is_call = |call: &IgnoredCall| step.and_then(IgnoredCall::of).as_ref() == Some(call);
        self.rule == finding.rule
            && self.agent.as_ref().is_none_or(|agent| *agent == run.agent)
            && self.tool.as_ref().is_none_or(|tool| step.is_some_and(|step| step.name == *tool))
            && self.call.as_ref().is_none_or(is_call)
    }

    /// The finding stays on its run, so that what is being ignored can be seen.
    pub(super) fn quieten(&self, finding: &mut Finding) {
        finding.severity = Severity::Info;
        finding.risk = finding.risk.and(Some(0));
        finding.waste = None;
        finding.message = format!("Ignored by {}: {}", self.by, finding.message);
    }
}
