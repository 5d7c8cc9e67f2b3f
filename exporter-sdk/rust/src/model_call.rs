use std::fmt::Display;

use opentelemetry::KeyValue;
use opentelemetry::trace::SpanKind;
use serde_json::{Value, json};

use crate::{Error, Scope};

/// An open call to a model. Its span ends with its reply or error, or when it is dropped.
#[must_use]
pub struct ModelCall(Scope);

/// What a model answered, built up from `Reply::default()`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    parts: Vec<Value>,
    reasoning: String,
    usage: Vec<KeyValue>,
}

impl Reply {
    /// What the model said.
    pub fn text(mut self, text: &str) -> Self {
        self.parts.push(json!({"type": "text", "content": text}));
        self
    }

    /// What the model thought.
    pub fn reasoning(mut self, text: &str) -> Self {
        self.parts.push(json!({"type": "reasoning", "content": text}));
        self.reasoning = text.to_owned();
        self
    }

    /// A call that the model asked for.
    pub fn tool_call(mut self, id: &str, name: &str, arguments: &Value) -> Self {
        let call = json!({"type": "tool_call", "id": id, "name": name, "arguments": arguments});
        self.parts.push(call);
        self
    }

    /// All input tokens, and how many of them were cached.
    pub fn input_tokens(self, total: u32, cached: u32) -> Self {
        self.count("gen_ai.usage.input_tokens", total)
            .count("gen_ai.usage.cache_read.input_tokens", cached)
    }

    /// All output tokens, and how many of them were reasoning.
    pub fn output_tokens(self, total: u32, reasoning: u32) -> Self {
        self.count("gen_ai.usage.output_tokens", total)
            .count("gen_ai.usage.reasoning.output_tokens", reasoning)
    }

    fn count(mut self, key: &'static str, tokens: u32) -> Self {
        self.usage.push(KeyValue::new(key, i64::from(tokens)));
        self
    }
}

impl ModelCall {
    pub(crate) fn start(
        parent: &Scope,
        provider: &str,
        model: &str,
        messages: &[Value],
    ) -> Result<Self, Error> {
        let mut attributes = vec![
            KeyValue::new("gen_ai.operation.name", "chat"),
            KeyValue::new("gen_ai.provider.name", provider.to_owned()),
            KeyValue::new("gen_ai.request.model", model.to_owned()),
        ];
        let sent = Value::from_iter(messages.iter().map(conventional));
        attributes.extend(parent.content("gen_ai.input.messages", sent));
        parent.child(format!("chat {model}"), SpanKind::Client, attributes).map(Self)
    }

    /// Ends the call with the model's answer.
    pub fn reply(self, reply: Reply) {
        let asks = reply.parts.iter().any(|part| part["type"] == "tool_call");
        let reason = if asks { "tool_call" } else { "stop" };
        let said = json!([{"role": "assistant", "parts": reply.parts, "finish_reason": reason}]);
        self.0.record(self.0.content("gen_ai.output.messages", said));
        self.0.record(reply.usage);
        self.0.state.lock().reasoning = reply.reasoning;
    }

    /// Ends the call as failed.
    pub fn fail(self, error: impl Display) {
        self.0.record_error(error);
    }
}

pub(crate) fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "parts": [{"type": "text", "content": text}]})
}

/// Gives `{"role", "content"}` its parts. The collector reads other shapes as they are.
fn conventional(given: &Value) -> Value {
    let fields = given.as_object().map_or(0, serde_json::Map::len);
    match (given["role"].as_str(), given["content"].as_str()) {
        (Some(role), Some(text)) if fields == 2 => message(role, text),
        _ => given.clone(),
    }
}
