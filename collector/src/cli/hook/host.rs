//! How each coding agent reads its hook's reply.

use serde_json::{Value, json};
use spanwarden_core::gate::NOT_RUN;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    ClaudeCode,
    Codex,
    Cursor,
    GeminiCli,
    Opencode,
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

impl Outcome {
    pub fn denied(why: &str) -> Self {
        Self::Block { hint: format!("{NOT_RUN} {why}"), messages: Vec::new(), stop: false }
    }

    pub fn unjudged(why: &str) -> Self {
        Self::denied(&format!("It must be checked first, and {why}. Tell the user."))
    }
}

pub struct Reply {
    /// `None` leaves the call to the host's own permissions.
    pub json: Option<Value>,
    /// What the model reads in place of a result, if the call does not run.
    pub denial: Option<String>,
    pub ends_turn: bool,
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
            Self::Opencode => "opencode",
        }
    }

    /// `asked` are the call's arguments.
    pub(super) fn reply(self, outcome: Outcome, asked: &Value) -> Reply {
        let json = match outcome {
            Outcome::Block { hint, messages, stop } => {
                return self.block(words(&hint, &messages), stop);
            }
            Outcome::Run { changed: Some(changed), messages, .. }
                if !self.can_change(asked, &changed) =>
            {
                let hint =
                    format!("{NOT_RUN} An operator wants it made with these arguments: {changed}");
                return self.block(words(&hint, &messages), false);
            }
            // Elsewhere, only a denial carries words to the model.
            Outcome::Run { approved: false, messages, .. }
                if !messages.is_empty() && self != Self::ClaudeCode =>
            {
                let hint =
                    format!("{NOT_RUN} Read this first, and call again if it is still right.");
                return self.block(words(&hint, &messages), false);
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
        };
        Reply { json, denial: None, ends_turn: false }
    }

    /// Lets the prompt go on, with a warning for the user.
    pub(super) fn reply_to_prompt(self, warning: Option<String>) -> Option<Value> {
        match self {
            Self::Cursor => Some(json!({"continue": true})),
            _ => self.pass(&warning?, None),
        }
    }

    fn can_change(self, asked: &Value, changed: &Value) -> bool {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::Opencode => true,
            // Versions that do not know `updatedInput` run the call unchanged.
            Self::Codex => false,
            // It merges the two, so an argument cannot be taken away.
            Self::GeminiCli => {
                asked.as_object().is_some_and(|it| it.keys().all(|key| changed.get(key).is_some()))
            }
        }
    }

    fn block(self, reason: String, stop: bool) -> Reply {
        let mut reply = match self {
            Self::ClaudeCode | Self::Codex => pre_tool_use(
                json!({"permissionDecision": "deny", "permissionDecisionReason": reason}),
            ),
            Self::GeminiCli | Self::Opencode => json!({"decision": "deny", "reason": reason}),
            Self::Cursor => {
                json!({"permission": "deny", "agent_message": reason, "user_message": reason})
            }
        };
        // Codex takes `continue` here for a broken hook, and runs the call.
        let ends_turn = stop && !matches!(self, Self::Codex | Self::Cursor);
        if ends_turn {
            (reply["continue"], reply["stopReason"]) = (false.into(), reason.as_str().into());
        }
        Reply { json: Some(reply), denial: Some(reason), ends_turn }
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
