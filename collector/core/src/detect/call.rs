//! What one call is for, as far as loops and recovery need to know.

use serde_json::Value;

use super::pattern::pattern;
use super::risk;
use super::settings::Settings;
use crate::model::{Deed, Reading, Step, StepKind, ToolKind, head};

/// A longer result is content, not a status.
const STATUS_BYTES: usize = 600;
const SHOWN_BYTES: usize = 120;

pattern! {
    UNDER_WAY = r#"(?i)
      \b(status|state|phase)\W{1,6}(running|pending|queued|in.progress|processing|waiting|starting|building|provisioning)\b
    | ^\W*(running|pending|queued|in.progress|processing|waiting)\W*$
    | \b(still|is)\x20(running|pending|queued|in.progress|processing|building)\b | \bnot\x20(ready|finished|done)\b
    "#
}
pattern! {
    SETTLED = r"(?i)\b(done|completed?|succeeded|finished|failed|cancell?ed|delivered|shipped|not\x20found)\b"
}

/// Whether the call waits for, or asks after, work that is still under way. `result` is what it
/// answered, now or last time.
pub fn polls(settings: &Settings, step: &Step, result: Option<&str>) -> bool {
    if let Some(polling) = settings.tool(&step.name).and_then(|tool| tool.polling) {
        return polling;
    }
    let (reading, result) = (risk::reading(step), result.unwrap_or_default().as_bytes());
    if reading.does(Deed::Waits) || (result.len() <= STATUS_BYTES && UNDER_WAY.is_match(result)) {
        return true;
    }
    let is_record = result.len() > STATUS_BYTES && result.starts_with(b"{");
    reading.does(Deed::Polls)
        && !is_record
        && !SETTLED.is_match(&result[..result.len().min(STATUS_BYTES)])
}

/// The part that a call plays in its run: the foremost of the things that it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// Shows what a file or a log holds, so that errors in its result are somebody else's.
    View,
    /// Looks something up.
    Read,
    /// Changes a file.
    Edit,
    /// Runs code, such as tests or a build.
    Check,
    /// Commits, or changes something outside the workspace.
    Act,
    /// Any other command, which prepares or tidies up and is seldom the task itself.
    Chore,
    #[default]
    Other,
}

impl Role {
    pub(super) fn of(step: &Step, reading: &Reading) -> Self {
        let is_command = !reading.programs.is_empty();
        let may_change = reading.has_side_effects();
        match step.tool_kind {
            _ if !reading.acts.is_empty() => Self::Act,
            Some(ToolKind::FileEdit) => Self::Edit,
            _ if reading.does(Deed::Checks) => Self::Check,
            Some(ToolKind::Code) => Self::Check,
            _ if !may_change && (is_command || reading.does(Deed::Views)) => {
                if reading.hosts.is_empty() { Self::View } else { Self::Read }
            }
            _ if !may_change => Self::Read,
            Some(ToolKind::Shell) if reading.does(Deed::Runs) && reading.understood => Self::Check,
            Some(ToolKind::Shell) if reading.does(Deed::Edits) => Self::Edit,
            Some(ToolKind::Shell) => Self::Chore,
            Some(ToolKind::Unknown) | None => Self::Other,
            _ if reading.does(Deed::Strokes) => Self::Chore,
            _ => Self::Act,
        }
    }

    pub(super) fn only_looks(self) -> bool {
        matches!(self, Self::View | Self::Read)
    }
}

/// Whether the step is a model's reply that asks for no call, and so ends its turn.
pub(super) fn is_reply(step: &Step) -> bool {
    step.kind == StepKind::Llm && step.requested_calls == 0 && step.result.as_deref() != Some("")
}

/// A call on one short line, for evidence.
pub(super) fn show(step: &Step) -> String {
    let arguments = step.arguments.as_deref().map(Value::to_string).unwrap_or_default();
    let cut = if arguments.len() > SHOWN_BYTES { "…" } else { "" };
    format!("{}({}{cut})", step.name, head(&arguments, SHOWN_BYTES))
}
