//! What a coding agent tells its hook. The hosts' fields differ in name and do not clash.

use serde::Deserialize;
use serde_json::Value;
use spanwarden_core::dialect::derived_id;
use spanwarden_core::model::head;

use crate::control::{CallResult, Question};

const MAX_RESULT_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Event {
    hook_event_name: String,
    #[serde(default)]
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
    tool_use_id: Option<String>,
    session_id: Option<String>,
    conversation_id: Option<String>,
    prompt_id: Option<String>,
    turn_id: Option<String>,
    generation_id: Option<String>,
    agent_message: Option<String>,
    #[serde(default, alias = "tool_output")]
    tool_response: Value,
    #[serde(default, alias = "error_message")]
    error: Value,
}

pub enum Moment {
    Before,
    After,
    Other,
}

impl Event {
    pub fn parse(input: &[u8]) -> anyhow::Result<Self> {
        Ok(serde_json::from_slice(input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input))?)
    }

    pub fn moment(&self) -> Moment {
        match self.hook_event_name.to_ascii_lowercase().as_str() {
            "pretooluse" | "beforetool" => Moment::Before,
            "posttooluse" | "posttoolusefailure" | "aftertool" => Moment::After,
            _ => Moment::Other,
        }
    }

    /// A run is one prompt where the host names it, else the session. Its id is made as that of a
    /// run read from logs is, so that decisions show on the run if the agent exports those.
    pub fn question(&self, agent: &str) -> Question {
        let first = |ids: &[&Option<String>]| ids.iter().copied().flatten().next().cloned();
        let session = first(&[&self.conversation_id, &self.session_id]).unwrap_or_default();
        let prompt = first(&[&self.prompt_id, &self.turn_id, &self.generation_id]);
        Question {
            run_id: derived_id(agent, &session, &prompt.unwrap_or_default()).to_string(),
            agent: agent.to_owned(),
            tool: self.tool_name.clone(),
            arguments: self.tool_input.clone(),
            call_id: self.tool_use_id.clone(),
            reasoning: self.agent_message.clone(),
            ..Question::default()
        }
    }

    pub fn result(&self, agent: &str) -> CallResult {
        let nested = &self.tool_response["error"];
        let is_nested = self.hook_event_name == "AfterTool" && !nested.is_null();
        let said = if self.error.is_null() { &self.tool_response } else { &self.error };
        CallResult {
            call: self.question(agent),
            result: (!said.is_null()).then(|| head(&text_of(said), MAX_RESULT_BYTES).to_owned()),
            error: is_nested || !self.error.is_null(),
        }
    }
}

/// What the model reads, out of the host's envelope.
fn text_of(response: &Value) -> String {
    let parts = ["/llmContent", "/file/content", "/stdout", "/stderr"];
    let parts: Vec<&str> = parts.iter().filter_map(|at| response.pointer(at)?.as_str()).collect();
    match response {
        Value::String(text) => match text.parse::<Value>() {
            Ok(envelope) if envelope["stdout"].is_string() => text_of(&envelope),
            _ => text.clone(),
        },
        _ if parts.is_empty() => response.to_string(),
        _ => parts.join("\n"),
    }
}
