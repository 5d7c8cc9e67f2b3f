//! What one call is for, as far as loops and recovery need to know.

use serde_json::Value;

use super::pattern::pattern;
use super::risk::arguments::{COMMAND, PATH, field, main};
use super::settings::Settings;
use crate::model::{Step, ToolKind, head};

/// A command line is read this far; what follows is mostly a file's content.
const COMMAND_BYTES: usize = 300;
/// A longer result is content, not a status.
const STATUS_BYTES: usize = 600;
const SHOWN_BYTES: usize = 120;

pattern! { WAIT_NAME = r"(?i)(^|[_.-])(sleep|wait|delay|pause)([_.-]|$)" }
pattern! {
    WAIT_COMMAND = r"(^|[;&|]|\bdo\x20)\s*(sleep|wait|watch|Start-Sleep|kubectl\x20wait|gh\x20run\x20watch)\b"
}
pattern! { STROKE = r"(?i)scroll|swipe|(^|_|key)press|page_?(down|up)|^key$" }
pattern! { STATUS_NAME = r"(?i)status|poll|progress|health|heartbeat|(check|get)_?(job|build|task|run|operation)" }
pattern! {
    STATUS_COMMAND = r"\b(status|squeue|qstat|pgrep|jobs|kubectl\x20get|docker\x20(ps|logs)|gh\x20(run|pr\x20checks)|healthz?)\b|^(ps|tail)\x20"
}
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

/// The start of a command line, or of a list of words such as `["bash", "-c", LINE]`.
fn line(command: &Value) -> Option<&str> {
    let line = match command.as_array().map(Vec::as_slice) {
        Some([_, flag, line]) if *flag == "-c" || *flag == "-lc" => line,
        Some([program, ..]) => program,
        _ => command,
    };
    line.as_str().map(|line| head(line.trim_start(), COMMAND_BYTES))
}

fn command(arguments: &Value) -> Option<&str> {
    line(field(arguments, COMMAND).unwrap_or(arguments))
}

/// Whether the call only lets time pass, or does so first.
pub fn is_wait(tool: &str, arguments: &Value) -> bool {
    WAIT_NAME.is_match(tool.as_bytes())
        || command(arguments).is_some_and(|line| WAIT_COMMAND.is_match(line.as_bytes()))
}

/// Whether the call scrolls or presses a key: each moves on, though all get the same answer.
pub(super) fn is_stroke(step: &Step) -> bool {
    let action = step.arguments.as_deref().and_then(|it| it.get("action")?.as_str());
    STROKE.is_match(action.unwrap_or(&step.name).as_bytes())
}

/// Whether the call waits for, or asks after, work that is still under way. `result` is what it
/// answered, now or last time.
pub fn is_poll(settings: &Settings, tool: &str, arguments: &Value, result: Option<&str>) -> bool {
    if let Some(polling) = settings.tool(tool).and_then(|tool| tool.polling) {
        return polling;
    }
    let result = result.unwrap_or_default().as_bytes();
    if is_wait(tool, arguments) || (result.len() <= STATUS_BYTES && UNDER_WAY.is_match(result)) {
        return true;
    }
    let asks = STATUS_NAME.is_match(tool.as_bytes())
        || command(arguments).is_some_and(|line| {
            STATUS_COMMAND.is_match(line.as_bytes()) && !line.contains("git status")
        });
    let is_record = result.len() > STATUS_BYTES && result.starts_with(b"{");
    asks && !is_record && !SETTLED.is_match(&result[..result.len().min(STATUS_BYTES)])
}

/// The part that a call plays in its run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// Shows what a file holds, so that errors in its result are somebody else's.
    View,
    /// Looks something up.
    Read,
    /// Changes a file.
    Edit,
    /// Runs code, such as tests or a build.
    Check,
    /// Changes something outside the workspace.
    Act,
    #[default]
    Other,
}

pattern! {
    /// What comes before the program that a command line is about.
    PREAMBLE = r"^(\s*((cd|export|source|\.|conda\x20activate)\x20[^;&\n]*(&&|;|\n)|\#[^\n]*\n|\w+=\S*\x20|(sudo|time|env|timeout\x20\d+\w?)\x20))*\s*"
}
pattern! {
    WRITES_FILE = r"^(sed|perl)\x20(-\w+\x20)*-\w*i | ^(cat|echo|printf)\b[^\n|&]*[^2|&]>>?\x20*[\w./~$] | ^(patch|apply_patch|tee|git\x20apply)\b"
}
pattern! {
    VIEWS = r"^(cat|head|tail|less|sed|awk|nl|[ef]?grep|rg|ls|find|tree|wc|diff|jq|which|test|echo|journalctl|git\x20(diff|log|show|grep|blame|status)|(kubectl|docker)\x20logs)\b"
}
pattern! {
    RUNS_CODE = r"^(\./|(\S*/)?(python[\d.]*|pytest|tox|node|npm|npx|yarn|pnpm|bun|deno|cargo|go|make|mvn|gradle|java|ruby|rspec|bundle|php|dotnet|uv|tsc|ruff|mypy|eslint|jest|pre-commit|bash|sh)\b)"
}
pattern! {
    PUBLISHES = r"^(git\x20(push|commit|merge)|gh\x20(pr|release)\x20(create|merge)|(npm|cargo)\x20publish|docker\x20push|(kubectl|terraform)\x20apply|helm\x20(install|upgrade))\b"
}
pattern! { CHECK_NAME = r"(?i)(^|[_.-])(run_?tests?|tests?$|pytest|lint|build$|compile|verify|validate)" }
pattern! { VIEW_NAME = r"(?i)file|grep|(^|[_.-])(read|view|cat|open|logs?)([_.-]|$)" }

/// A shell's command line from its main program on.
pub(super) fn program(step: &Step) -> Option<&str> {
    let arguments = step.arguments.as_deref()?;
    let line = match step.tool_kind {
        Some(ToolKind::Shell) => {
            line(arguments.get("command").or_else(|| main(arguments, COMMAND))?)?
        }
        _ => return None,
    };
    line.get(PREAMBLE.find(line.as_bytes()).map_or(0, |found| found.end())..)
}

/// The file that a shell command writes: it is the last one named on the first line, or, for a
/// script that spans lines, the last word.
pub(super) fn edited_file(step: &Step) -> Option<&str> {
    if step.tool_kind != Some(ToolKind::Shell) {
        return None;
    }
    let whole = step.arguments.as_deref()?.get("command")?.as_str()?.trim();
    let line = if whole.starts_with("sed") { whole } else { whole.lines().next()? };
    line.split_whitespace().rev().take(3).find(|word| word.contains(['.', '/']))
}

fn names_file(arguments: &Value) -> bool {
    field(arguments, PATH).or_else(|| field(arguments, COMMAND)).is_some()
}

impl Role {
    pub(super) fn of(step: &Step) -> Self {
        let name = step.name.as_bytes();
        match step.tool_kind {
            Some(ToolKind::Shell) => Self::of_command(program(step).unwrap_or_default().as_bytes()),
            Some(ToolKind::FileEdit) => Self::Edit,
            Some(ToolKind::Code) => Self::Check,
            _ if CHECK_NAME.is_match(name) && !name.starts_with(b"get") => Self::Check,
            Some(ToolKind::Payment | ToolKind::Message | ToolKind::Write) => Self::Act,
            Some(ToolKind::ReadOnly | ToolKind::Unknown) | None if VIEW_NAME.is_match(name) => {
                Self::View
            }
            Some(ToolKind::ReadOnly) if step.arguments.as_deref().is_some_and(names_file) => {
                Self::View
            }
            Some(ToolKind::ReadOnly) | None => Self::Read,
            Some(ToolKind::Sql | ToolKind::Http) if super::risk::has_side_effects(step) => {
                Self::Act
            }
            Some(ToolKind::Sql | ToolKind::Http) => Self::Read,
            Some(ToolKind::Unknown) => Self::Other,
        }
    }

    fn of_command(line: &[u8]) -> Self {
        let roles = [
            (&WRITES_FILE, Self::Edit),
            (&VIEWS, Self::View),
            (&PUBLISHES, Self::Act),
            (&RUNS_CODE, Self::Check),
        ];
        roles.iter().find(|(form, _)| form.is_match(line)).map_or(Self::Other, |(_, role)| *role)
    }

    pub(super) fn changes(self) -> bool {
        matches!(self, Self::Edit | Self::Act)
    }

    pub(super) fn only_looks(self) -> bool {
        matches!(self, Self::View | Self::Read)
    }
}

/// A call on one short line, for evidence.
pub(super) fn show(step: &Step) -> String {
    let arguments = step.arguments.as_deref().map(Value::to_string).unwrap_or_default();
    let cut = if arguments.len() > SHOWN_BYTES { "…" } else { "" };
    format!("{}({}{cut})", step.name, head(&arguments, SHOWN_BYTES))
}
