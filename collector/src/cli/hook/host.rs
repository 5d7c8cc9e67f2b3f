//! How each coding agent installs a hook and reads its reply. docs/hook.md names the sources.

use std::time::Duration;

use serde_json::{Value, json};
use spanwarden_core::gate::NOT_RUN;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    ClaudeCode,
    Codex,
    Cursor,
    GeminiCli,
}

pub enum Outcome {
    Run {
        hint: String,
        messages: Vec<String>,
        approved: bool,
        changed: Option<Value>,
    },
    Block {
        hint: String,
        messages: Vec<String>,
        stop: bool,
    },
    /// It runs, with this warning for the user.
    Unchecked(String),
}

fn words(hint: &str, messages: &[String]) -> String {
    let messages = messages.iter().map(|message| format!("Message from the operator: {message}"));
    let all = (!hint.is_empty()).then(|| hint.to_owned()).into_iter().chain(messages);
    all.collect::<Vec<_>>().join("\n\n")
}

fn pre_tool_use(mut fields: Value) -> Value {
    fields["hookEventName"] = "PreToolUse".into();
    json!({ "hookSpecificOutput": fields })
}

impl Host {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::GeminiCli => "gemini-cli",
        }
    }

    pub fn settings_file(self) -> &'static str {
        match self {
            Self::ClaudeCode => "~/.claude/settings.json",
            Self::Codex => "~/.codex/hooks.json",
            Self::Cursor => "~/.cursor/hooks.json",
            Self::GeminiCli => "~/.gemini/settings.json",
        }
    }

    pub fn snippet(self, command: &str, patience: Duration, fail_closed: bool) -> Value {
        let timeout = patience.as_secs() * if self == Self::GeminiCli { 1000 } else { 1 };
        let all = json!([{"hooks": [{"type": "command", "command": command, "timeout": timeout}]}]);
        match self {
            Self::ClaudeCode => {
                json!({"hooks": {"PreToolUse": all, "PostToolUse": all, "PostToolUseFailure": all}})
            }
            Self::Codex => json!({"hooks": {"PreToolUse": all, "PostToolUse": all}}),
            Self::GeminiCli => json!({"hooks": {"BeforeTool": all, "AfterTool": all}}),
            Self::Cursor => json!({"version": 1, "hooks": {
                "preToolUse": [{"command": command, "timeout": timeout, "failClosed": fail_closed}],
                "postToolUse": [{"command": command}],
                "postToolUseFailure": [{"command": command}],
            }}),
        }
    }

    /// `None` leaves the call to the host's own permissions. `asked` are the call's arguments.
    pub fn reply(self, outcome: Outcome, asked: &Value) -> Option<Value> {
        match outcome {
            Outcome::Block { hint, messages, stop } => {
                Some(self.block(&words(&hint, &messages), stop))
            }
            Outcome::Run { changed: Some(changed), messages, .. }
                if !self.can_change(asked, &changed) =>
            {
                let hint =
                    format!("{NOT_RUN} An operator wants it made with these arguments: {changed}");
                Some(self.block(&words(&hint, &messages), false))
            }
            // Elsewhere, only a denial carries words to the model.
            Outcome::Run { approved: false, messages, .. }
                if !messages.is_empty() && self != Self::ClaudeCode =>
            {
                let hint =
                    format!("{NOT_RUN} Read this first, and call again if it is still right.");
                Some(self.block(&words(&hint, &messages), false))
            }
            Outcome::Run { hint, messages, changed, .. } if self == Self::ClaudeCode => {
                let mut fields = json!({});
                if let Some(changed) = changed {
                    fields = json!({"permissionDecision": "allow", "updatedInput": changed});
                }
                if !hint.is_empty() || !messages.is_empty() {
                    fields["additionalContext"] = words(&hint, &messages).into();
                }
                (fields != json!({})).then(|| pre_tool_use(fields))
            }
            Outcome::Run { hint, messages, changed, .. } => {
                self.pass(&words(&hint, &messages), changed)
            }
            Outcome::Unchecked(warning) => self.pass(&warning, None),
        }
    }

    fn can_change(self, asked: &Value, changed: &Value) -> bool {
        match self {
            Self::ClaudeCode | Self::Cursor => true,
            // Versions that do not know `updatedInput` run the call unchanged.
            Self::Codex => false,
            // It merges the two, so an argument cannot be taken away.
            Self::GeminiCli => {
                asked.as_object().is_some_and(|it| it.keys().all(|key| changed.get(key).is_some()))
            }
        }
    }

    fn block(self, reason: &str, stop: bool) -> Value {
        let mut reply = match self {
            Self::ClaudeCode | Self::Codex => pre_tool_use(
                json!({"permissionDecision": "deny", "permissionDecisionReason": reason}),
            ),
            Self::GeminiCli => json!({"decision": "deny", "reason": reason}),
            Self::Cursor => {
                json!({"permission": "deny", "agent_message": reason, "user_message": reason})
            }
        };
        // Codex takes `continue` here for a broken hook, and runs the call.
        if stop && matches!(self, Self::ClaudeCode | Self::GeminiCli) {
            (reply["continue"], reply["stopReason"]) = (false.into(), reason.into());
        }
        reply
    }

    /// Lets the call go on, with a note for the user.
    fn pass(self, note: &str, changed: Option<Value>) -> Option<Value> {
        let mut reply = json!({});
        if self == Self::Cursor {
            reply["permission"] = "allow".into();
        } else if !note.is_empty() {
            reply["systemMessage"] = note.into();
        }
        match changed {
            Some(changed) if self == Self::Cursor => reply["updated_input"] = changed,
            Some(changed) => {
                reply["hookSpecificOutput"] =
                    json!({"hookEventName": "BeforeTool", "tool_input": changed});
            }
            None => {}
        }
        (reply != json!({})).then_some(reply)
    }
}
