//! OpenAI's chat completions.

use serde_json::{Value, json};

use super::{ModelRequest, pieces, seconds_now};
use crate::replay::recording::{Reply, text_of};

pub fn whole(question: &ModelRequest, reply: &Reply, number: usize) -> Value {
    let has_text = !reply.text.is_empty() || reply.calls.is_empty();
    let mut message =
        json!({"role": "assistant", "content": has_text.then_some(&reply.text), "refusal": null});
    if !reply.reasoning.is_empty() {
        message["reasoning_content"] = json!(reply.reasoning);
    }
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().map(|call| {
            let function = json!({"name": call.name, "arguments": text_of(&call.arguments)});
            json!({"id": call.id, "type": "function", "function": function})
        });
        message["tool_calls"] = calls.collect();
    }
    let finish = match (reply.truncated, reply.calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    };
    let tokens = &reply.usage;
    json!({
        "id": format!("chatcmpl-replay{number}"),
        "object": "chat.completion",
        "created": seconds_now(),
        "model": question.model(reply),
        "choices": [{"index": 0, "message": message, "finish_reason": finish, "logprobs": null}],
        "usage": {
            "prompt_tokens": tokens.input,
            "completion_tokens": tokens.output,
            "total_tokens": tokens.input.saturating_add(tokens.output),
            "prompt_tokens_details": {"cached_tokens": tokens.cached},
            "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
        },
    })
}

pub fn chunks(question: &ModelRequest, whole: &Value) -> Vec<Value> {
    let choice = &whole["choices"][0];
    let message = &choice["message"];
    let mut deltas = vec![json!({"role": "assistant"})];
    for key in ["reasoning_content", "content"] {
        let text = message[key].as_str().unwrap_or_default();
        deltas.extend(pieces(text).map(|piece| json!({key: piece})));
    }
    for (index, call) in message["tool_calls"].as_array().into_iter().flatten().enumerate() {
        let function = json!({"name": call["function"]["name"], "arguments": ""});
        let opening =
            json!({"index": index, "id": call["id"], "type": "function", "function": function});
        let arguments = pieces(call["function"]["arguments"].as_str().unwrap_or_default());
        let rest = arguments.map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        deltas.extend([opening].into_iter().chain(rest).map(|it| json!({"tool_calls": [it]})));
    }
    let chunk = |choices: Value| {
        json!({
            "id": whole["id"],
            "object": "chat.completion.chunk",
            "created": whole["created"],
            "model": whole["model"],
            "choices": choices,
        })
    };
    let of = |delta, finish: &Value| {
        chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish}]))
    };
    let mut chunks: Vec<Value> = deltas.into_iter().map(|delta| of(delta, &Value::Null)).collect();
    chunks.push(of(json!({}), &choice["finish_reason"]));
    if question.body["stream_options"]["include_usage"] == true {
        let mut last = chunk(json!([]));
        last["usage"] = whole["usage"].clone();
        chunks.push(last);
    }
    chunks
}
