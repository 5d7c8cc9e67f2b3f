//! Content that AWS's distribution, as on Bedrock AgentCore, took out of a span and sent as the
//! body of a log record.

use serde_json::Value as Json;

use super::conversation::{Heard, Reader, Reply};
use super::cut::Fullness;
use super::envelope;
use super::message::Speaker;
use super::node::{Detail, Node};
use super::role::Role;
use crate::model::Text;
use crate::otlp::{AnyValue, KeyValue, LogRecord, Value, find};

fn map(value: &AnyValue) -> Option<&[KeyValue]> {
    if let Some(Value::KvlistValue(map)) = &value.value { Some(&map.values) } else { None }
}

pub fn is_moved(log: &LogRecord) -> bool {
    let messages = |side| find(map(find(map(log.body.as_ref()?)?, side)?)?, "messages");
    !log.span_id.is_empty() && messages("input").or_else(|| messages("output")).is_some()
}

/// The body does not say what its span is, so it is read both as a conversation and as a call.
pub fn read(body: &Json, reader: &mut Reader) -> Detail {
    let side = |side: &str| body[side]["messages"].as_array().map_or(&[][..], Vec::as_slice);
    // The model's earlier turns are among the outputs, before its reply.
    let (inputs, output) = (side("input"), side("output").last().map(text));
    let history = |at: usize| {
        let speaker = inputs[at]["role"].as_str().and_then(Speaker::named);
        reader.text(&text(&inputs[at]), speaker.unwrap_or(Speaker::User))
    };
    let heard = (!inputs.is_empty()).then(|| Heard::from_ends(inputs.len(), history));
    let reply = output.as_ref().map(|it| Reply::of(reader.text(it, Speaker::Assistant).iter()));
    let lone_input = if let [input] = inputs { Some(text(input)) } else { None };
    reader.bytes +=
        [&lone_input, &output].into_iter().flatten().map(|it| 2 * it.len()).sum::<usize>();
    let arguments = lone_input.map(|text| envelope::arguments(&text));
    let fullness = arguments.as_deref().map(Fullness::of).unwrap_or_default();
    let result = output.map(|text| envelope::result(text).text);
    Detail { heard, reply, arguments, fullness, result, ..Detail::default() }
}

/// A message is an attribute's value, or all the attributes of a span event.
fn text(message: &Json) -> Text {
    let content = &message["content"];
    match content.get("content").or(content.get("message")).unwrap_or(content) {
        Json::String(text) => text.as_str().into(),
        other => other.to_string().into(),
    }
}

/// Gives the span the reading that fits it.
pub fn restore(span: &mut Node, moved: &Node) {
    let mut moved = moved.clone();
    let Some(detail) = &mut moved.detail else { return };
    if matches!(span.role, Role::Llm | Role::Agent | Role::Chain) {
        (detail.arguments, detail.result) = (None, None);
    } else {
        (detail.heard, detail.reply) = (None, None);
    }
    span.fill(&moved);
}
