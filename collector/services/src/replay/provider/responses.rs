//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{ModelRequest, pieces, seconds_now};
use crate::replay::recording::{Reply, text_of};

pub fn whole(question: &ModelRequest, reply: &Reply, number: usize) -> Value {
    let mut output = Vec::new();
    if !reply.reasoning.is_empty() {
        let summary = json!([{"type": "summary_text", "text": reply.reasoning}]);
        output.push(json!({"id": format!("rs_{number}"), "type": "reasoning", "summary": summary}));
    }
    if !reply.text.is_empty() || reply.calls.is_empty() {
        output.push(json!({
            "id": format!("msg_{number}"),
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}],
        }));
    }
    output.extend(reply.calls.iter().enumerate().map(|(position, call)| {
        json!({
            "id": format!("fc_{number}_{position}"),
            "type": "function_call",
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": text_of(&call.arguments),
        })
    }));
    let tokens = &reply.usage;
    json!({
        "id": format!("resp_replay{number}"),
        "object": "response",
        "created_at": seconds_now(),
        "status": if reply.truncated { "incomplete" } else { "completed" },
        "incomplete_details": reply.truncated.then(|| json!({"reason": "max_output_tokens"})),
        "error": null,
        "model": question.model(reply),
        "output": output,
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "total_tokens": tokens.input.saturating_add(tokens.output),
            "input_tokens_details":
                {"cached_tokens": tokens.cached, "cache_write_tokens": tokens.cache_write},
            "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        },
    })
}

/// `base` with the fields of `changes`.
fn with(base: &Value, changes: Value) -> Value {
    let mut merged = base.clone();
    if let (Some(fields), Value::Object(changes)) = (merged.as_object_mut(), changes) {
        fields.extend(changes);
    }
    merged
}

pub fn events(whole: &Value) -> Vec<Value> {
    let mut events = Vec::new();
    let mut emit = |kind: &str, fields: Value| {
        let head = json!({"type": format!("response.{kind}"), "sequence_number": events.len()});
        events.push(with(&fields, head));
    };
    let empty = json!({"status": "in_progress", "output": [], "usage": null});
    let begun = json!({"response": with(whole, empty)});
    emit("created", begun.clone());
    emit("in_progress", begun);
    for (index, item) in whole["output"].as_array().into_iter().flatten().enumerate() {
        let place = json!({"output_index": index, "item_id": item["id"]});
        let item_event = |item: &Value| json!({"output_index": index, "item": item});
        let (list, place, part_name, text_name) = match item["type"].as_str() {
            Some("reasoning") => {
                let place = with(&place, json!({"summary_index": 0}));
                ("summary", place, "reasoning_summary_part", "reasoning_summary_text")
            }
            Some("message") => {
                let place = with(&place, json!({"content_index": 0, "logprobs": []}));
                ("content", place, "content_part", "output_text")
            }
            _ => {
                let opening = with(item, json!({"arguments": "", "status": "in_progress"}));
                emit("output_item.added", item_event(&opening));
                for piece in pieces(item["arguments"].as_str().unwrap_or_default()) {
                    emit("function_call_arguments.delta", with(&place, json!({"delta": piece})));
                }
                let done = json!({"arguments": item["arguments"], "name": item["name"]});
                emit("function_call_arguments.done", with(&place, done));
                emit("output_item.done", item_event(item));
                continue;
            }
        };
        let part = &item[list][0];
        let opening = with(item, json!({list: [], "status": "in_progress"}));
        emit("output_item.added", item_event(&opening));
        let blank = with(part, json!({"text": ""}));
        emit(&format!("{part_name}.added"), with(&place, json!({"part": blank})));
        for piece in pieces(part["text"].as_str().unwrap_or_default()) {
            emit(&format!("{text_name}.delta"), with(&place, json!({"delta": piece})));
        }
        emit(&format!("{text_name}.done"), with(&place, json!({"text": part["text"]})));
        emit(&format!("{part_name}.done"), with(&place, json!({"part": part})));
        emit("output_item.done", item_event(item));
    }
    emit(&text_of(&whole["status"]), json!({"response": whole}));
    events
}
