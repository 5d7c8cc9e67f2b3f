//! What a coding agent tells its hook. The hosts' fields differ in name and do not clash.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use spanwarden_core::model::{Outcome, head};

const MAX_INPUT_BYTES: u64 = 64 << 20;
const MAX_RESULT_BYTES: usize = 1 << 20;
const MAX_PROMPT_BYTES: usize = 256 << 10;
/// Gemini CLI adds to the prompt the files that it mentions, which are not the user's words.
const ATTACHMENTS: &str = "--- Content from referenced files ---";

/// A field of an unexpected type is as one that is absent, so that it cannot spoil the others.
pub struct Event(Value);

pub enum Moment {
    Prompt,
    BeforeCall,
    AfterCall,
    /// Claude Code lists all calls of a reply, with those that it refused or found invalid.
    AfterCalls,
    AfterModel,
    TurnEnd(Outcome),
    SessionEnd,
    Other,
}

pub struct Call {
    pub id: Option<String>,
    pub tool: String,
    pub arguments: Value,
}

pub struct Returned {
    pub text: Option<String>,
    pub error: bool,
    pub took: Option<Duration>,
}

/// A model call, as our plugin for opencode tells it. Times are in milliseconds since 1970.
#[derive(Deserialize)]
pub struct ModelCall {
    pub provider: String,
    pub model: String,
    pub start: u64,
    pub end: u64,
    pub input_tokens: u32,
    pub cache_read_tokens: u32,
    pub cache_write_tokens: u32,
    pub output_tokens: u32,
    pub reasoning_tokens: u32,
    /// The reply, as the GenAI conventions write the parts of a message.
    pub parts: Vec<Value>,
    pub error: Option<String>,
}

impl Event {
    pub fn read(input: impl Read) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        input.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_INPUT_BYTES, "it is over {} MiB", MAX_INPUT_BYTES >> 20);
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let event = Self(spanwarden_core::json::from_slice(json)?);
        event.text(&["hook_event_name"]).context("it has no `hook_event_name`")?;
        Ok(event)
    }

    fn text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.0[key].as_str().filter(|text| !text.is_empty()))
    }

    pub fn moment(&self) -> Moment {
        let name = self.text(&["hook_event_name"]).unwrap_or_default().to_ascii_lowercase();
        match name.as_str() {
            "pretooluse" | "beforetool" => Moment::BeforeCall,
            "posttooluse" | "posttoolusefailure" | "aftertool" => Moment::AfterCall,
            "posttoolbatch" => Moment::AfterCalls,
            "modelcall" => Moment::AfterModel,
            // A sub-agent's prompt is not the user's, nor is its end the run's.
            _ if self.is_from_sub_agent() => Moment::Other,
            "userpromptsubmit" | "beforeagent" | "beforesubmitprompt" => Moment::Prompt,
            "stop" | "afteragent" => Moment::TurnEnd(match self.text(&["status"]) {
                Some("aborted") => Outcome::Incomplete,
                Some("error") => Outcome::Error,
                _ => Outcome::Success,
            }),
            "stopfailure" => Moment::TurnEnd(Outcome::Error),
            "interrupt" => Moment::TurnEnd(Outcome::Incomplete),
            "sessionend" => Moment::SessionEnd,
            _ => Moment::Other,
        }
    }

    pub fn session(&self) -> Option<&str> {
        self.text(&["conversation_id", "session_id"])
    }

    /// Gemini CLI gives none.
    pub fn prompt_id(&self) -> Option<&str> {
        self.text(&["prompt_id", "turn_id", "generation_id"])
    }

    pub fn is_from_sub_agent(&self) -> bool {
        self.text(&["agent_id"]).is_some()
    }

    pub fn folder(&self) -> Option<&str> {
        self.text(&["cwd"]).or_else(|| self.0["workspace_roots"][0].as_str())
    }

    pub fn prompt(&self) -> &str {
        let whole = self.text(&["prompt"]).unwrap_or_default();
        let typed = whole.split_once(ATTACHMENTS).map_or(whole, |(typed, _)| typed);
        head(typed.trim(), MAX_PROMPT_BYTES)
    }

    pub fn reasoning(&self) -> Option<&str> {
        self.text(&["agent_message"])
    }

    pub fn answer(&self) -> Option<&str> {
        Some(head(self.text(&["last_assistant_message", "prompt_response"])?, MAX_RESULT_BYTES))
    }

    /// Why the turn failed.
    pub fn failure(&self) -> Option<&str> {
        self.text(&["error_details", "error"])
    }

    pub fn model_call(&self) -> Option<ModelCall> {
        ModelCall::deserialize(&self.0).ok()
    }

    pub fn call(&self) -> Call {
        call_in(&self.0)
    }

    pub fn returned(&self) -> Returned {
        let given = |keys: [&str; 2]| keys.iter().map(|key| &self.0[key]).find(|it| !it.is_null());
        let error = given(["error", "error_message"]);
        let said = error.or_else(|| given(["tool_response", "tool_output"]));
        let is_nested =
            self.0["hook_event_name"] == "AfterTool" && !self.0["tool_response"]["error"].is_null();
        Returned {
            text: said.map(result_text),
            error: error.is_some() || is_nested,
            took: self.0["duration_ms"].as_u64().map(Duration::from_millis),
        }
    }

    /// A batch does not say how its calls went. One that no other event has told of did not work.
    pub fn batch(&self) -> impl Iterator<Item = (Call, Returned)> {
        self.0["tool_calls"].as_array().into_iter().flatten().map(|told| {
            let text = told.get("tool_response").map(result_text);
            (call_in(told), Returned { text, error: true, took: None })
        })
    }
}

fn call_in(told: &Value) -> Call {
    let tool = told["tool_name"].as_str().unwrap_or_default();
    let arguments = match &told["tool_input"]["command"] {
        // Codex gives a patch under the name that everywhere else means a command line.
        Value::String(patch) if tool == "apply_patch" => json!({ "patch": patch }),
        _ => told["tool_input"].clone(),
    };
    let id = told["tool_use_id"].as_str().filter(|id| !id.is_empty());
    Call { id: id.map(String::from), tool: tool.to_owned(), arguments }
}

fn result_text(response: &Value) -> String {
    head(&text_of(response), MAX_RESULT_BYTES).to_owned()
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
        _ if !parts.is_empty() => {
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
        }
        // Claude Code adds the whole file as it was, which the model is not shown.
        _ if response["structuredPatch"].is_array() && response.get("originalFile").is_some() => {
            format!("Wrote {}", response["filePath"].as_str().unwrap_or("the file"))
        }
        _ => [response, &response["content"], &response["llmContent"]]
            .into_iter()
            .find_map(text_blocks)
            .unwrap_or_else(|| response.to_string()),
    }
}

/// The texts of a list of blocks, as MCP tools and sub-agents return, if it holds nothing else.
fn text_blocks(list: &Value) -> Option<String> {
    let blocks = list.as_array().filter(|blocks| !blocks.is_empty())?;
    let texts: Option<Vec<&str>> = blocks.iter().map(|block| block["text"].as_str()).collect();
    Some(texts?.join("\n"))
}
