//! What one agent did in a turn, whichever host recorded it.

use std::time::Duration;

use serde_json::{Value as Json, json};
use spanwarden_core::model::{Time, Usage};

/// With no word that it has ended, a turn is over when nothing has followed its reply for this long.
const QUIET_AFTER_REPLY: Duration = Duration::from_mins(5);
/// In mid-work it may be waiting for a person.
const QUIET_IN_MID_WORK: Duration = Duration::from_hours(24);
/// Records are timed to the millisecond, so steps of one time are set this far apart, in order.
const TICK_NANOS: u64 = 1000;

#[derive(Clone, Default, PartialEq)]
pub enum Ending {
    #[default]
    Unstated,
    Finished,
    Interrupted,
    Failed(String),
}

#[derive(Default)]
pub struct ModelCall {
    pub response_id: String,
    pub model: String,
    pub start: u64,
    pub end: u64,
    /// What the user said since the call before.
    pub heard: Vec<String>,
    /// The reply, in the parts of the GenAI conventions.
    pub parts: Vec<Json>,
    pub usage: Usage,
    /// Further attributes that bear on its price.
    pub billing: Json,
    pub finish_reason: Option<String>,
    pub error: Option<String>,
}

#[derive(Default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Json,
    pub start: u64,
    pub end: u64,
    pub result: Option<String>,
    pub failed: bool,
    pub denied: bool,
    /// The place among the tool calls of the one that made this.
    pub inside: Option<usize>,
}

#[derive(Default)]
pub struct Work {
    pub start: u64,
    pub end: u64,
    pub prompt: Option<String>,
    pub calls: Vec<ModelCall>,
    pub tools: Vec<ToolCall>,
    pub ending: Ending,
    unheard: Vec<String>,
}

impl Work {
    pub fn new(start: u64) -> Self {
        Self { start, end: start, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Moves the clock on to `time`, and in any case forward.
    pub fn advance(&mut self, time: u64) -> u64 {
        self.end = time.max(self.end.saturating_add(TICK_NANOS));
        self.end
    }

    pub fn user_says(&mut self, text: String, time: u64) {
        self.advance(time);
        if self.is_empty() && self.prompt.is_none() {
            self.prompt = Some(text.clone());
        }
        if self.unheard.last() != Some(&text) {
            self.unheard.push(text);
        }
    }

    /// A call is recorded only when its reply comes, so it began when the last thing ended.
    pub fn begin_call(&mut self, model: &str) {
        let (start, heard) = (self.advance(0), std::mem::take(&mut self.unheard));
        let model = model.to_owned();
        self.calls.push(ModelCall { model, start, end: start, heard, ..ModelCall::default() });
        self.ending = Ending::Unstated;
    }

    /// The latest model call, which goes on until `time`.
    pub fn call_until(&mut self, time: u64) -> Option<&mut ModelCall> {
        let end = self.advance(time);
        let call = self.calls.last_mut()?;
        call.end = end;
        Some(call)
    }

    /// `kind` is `text` or `reasoning`.
    pub fn model_says(&mut self, kind: &str, text: &str, time: u64) {
        if let Some(call) = self.call_until(time).filter(|_| !text.trim().is_empty()) {
            call.parts.push(json!({"type": kind, "content": text}));
        }
    }

    pub fn model_asks(&mut self, id: &str, name: &str, arguments: Json, time: u64) {
        if let Some(call) = self.call_until(time) {
            call.parts
                .push(json!({"type": "tool_call", "id": id, "name": name, "arguments": arguments}));
        }
        self.begin_tool(id, name, arguments, time);
    }

    pub fn begin_tool(&mut self, id: &str, name: &str, arguments: Json, time: u64) {
        let (start, id, name) = (self.advance(time), id.to_owned(), name.to_owned());
        self.tools.push(ToolCall { id, name, arguments, start, end: start, ..ToolCall::default() });
    }

    pub fn tool(&mut self, id: &str) -> Option<&mut ToolCall> {
        self.tools.iter_mut().rfind(|tool| tool.id == id)
    }

    pub fn tool_returns(&mut self, id: &str, result: String, time: u64) -> Option<&mut ToolCall> {
        let end = self.advance(time);
        let tool = self.tool(id)?;
        (tool.result, tool.end) = (Some(result), end);
        Some(tool)
    }

    /// Whether the model had the last word.
    pub fn has_reply(&self) -> bool {
        let last_part = self.calls.last().and_then(|call| call.parts.last());
        last_part.is_some_and(|part| part["type"] == "text")
    }

    pub fn may_go_on(&self, now: Time) -> bool {
        let wait = if self.has_reply() { QUIET_AFTER_REPLY } else { QUIET_IN_MID_WORK };
        self.ending == Ending::Unstated && now.since(Time(self.end)) < wait
    }
}
