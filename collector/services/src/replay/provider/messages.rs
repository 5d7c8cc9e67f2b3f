//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{ModelRequest, pieces};
use crate::replay::recording::{Reply, text_of};

pub fn whole(question: &ModelRequest, reply: &Reply, number: usize) -> Value {
    let mut content = Vec::new();
    // An agent that did not ask for thinking takes the first block for the text.
    let thinks = question.body["thinking"]["type"].as_str().is_some_and(|kind| kind != "disabled");
    if thinks && !reply.reasoning.is_empty() {
        content
            .push(json!({"type": "thinking", "thinking": reply.reasoning, "signature": "replay"}));
    }
    if !reply.text.is_empty() || reply.calls.is_empty() {
        content.push(json!({"type": "text", "text": reply.text}));
    }
    content.extend(reply.calls.iter().map(|call| {
        let input = match &call.arguments {
            named @ Value::Object(_) => named.clone(),
            bare => json!({"input": bare}),
        };
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    }));
    let stop = match (reply.truncated, reply.calls.is_empty()) {
        (true, _) => "max_tokens",
        (false, true) => "end_turn",
        (false, false) => "tool_use",
    };
    let tokens = &reply.usage;
    json!({
        "id": format!("msg_replay{number}"),
        "type": "message",
        "role": "assistant",
        "model": question.model(reply),
        "content": content,
        "stop_reason": stop,
        "stop_sequence": null,
        "usage": {
            "input_tokens": tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.cache_write),
            "cache_read_input_tokens": tokens.cached,
            "cache_creation_input_tokens": tokens.cache_write,
            "output_tokens": tokens.output,
        },
    })
}

pub fn events(whole: &Value) -> Vec<Value> {
    let mut begun = whole.clone();
    begun["content"] = json!([]);
    begun["stop_reason"] = Value::Null;
    begun["usage"]["output_tokens"] = json!(0);
    let mut events = vec![json!({"type": "message_start", "message": begun})];
    for (index, block) in whole["content"].as_array().into_iter().flatten().enumerate() {
        let (field, blank, kind, key) = match block["type"].as_str() {
            Some("thinking") => ("thinking", json!(""), "thinking_delta", "thinking"),
            Some("text") => ("text", json!(""), "text_delta", "text"),
            _ => ("input", json!({}), "input_json_delta", "partial_json"),
        };
        let mut opening = block.clone();
        opening[field] = blank;
        events
            .push(json!({"type": "content_block_start", "index": index, "content_block": opening}));
        let text = text_of(&block[field]);
        let signature =
            block.get("signature").map(|it| json!({"type": "signature_delta", "signature": it}));
        for delta in pieces(&text).map(|piece| json!({"type": kind, key: piece})).chain(signature) {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": whole["stop_reason"], "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": whole["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}
