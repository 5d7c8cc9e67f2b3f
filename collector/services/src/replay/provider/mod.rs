//! The model APIs that a replay speaks. Any recording can be served in any of them.

mod chat;
mod messages;
mod responses;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use foldhash::HashMap;
use serde_json::{Value, json};

use super::recording::{Reply, text_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    /// Anthropic's.
    Messages,
}

/// A request to a model.
pub struct ModelRequest {
    body: Value,
    /// The tool results in it, by call id.
    pub results: HashMap<String, String>,
}

impl ModelRequest {
    pub fn new(body: Value) -> Self {
        let items = ["messages", "input"].into_iter().filter_map(|key| body[key].as_array());
        let with_blocks = items.flatten().flat_map(|item| {
            std::iter::once(item).chain(item["content"].as_array().into_iter().flatten())
        });
        let results = with_blocks.filter_map(tool_result).collect();
        Self { body, results }
    }

    pub fn mentions(&self, text: &str) -> bool {
        fn holds(value: &Value, text: &str) -> bool {
            match value {
                Value::String(string) => string.contains(text),
                Value::Array(items) => items.iter().any(|item| holds(item, text)),
                Value::Object(fields) => fields.values().any(|field| holds(field, text)),
                _ => false,
            }
        }
        holds(&self.body, text)
    }

    fn model<'a>(&'a self, reply: &'a Reply) -> &'a str {
        let asked = self.body["model"].as_str().unwrap_or("replay");
        if reply.name.is_empty() { asked } else { &reply.name }
    }
}

fn tool_result(item: &Value) -> Option<(String, String)> {
    let forms = [("tool_call_id", "content"), ("tool_use_id", "content"), ("call_id", "output")];
    let (id, content) =
        forms.into_iter().find_map(|(id, content)| item[id].as_str().zip(item.get(content)))?;
    let text = match content {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        other => text_of(other),
    };
    Some((id.to_owned(), text))
}

/// Streams come in several pieces, so that the agent's way of joining them is exercised.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let size = (text.len() / 8).max(16);
    let mut rest = text;
    std::iter::from_fn(move || {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(size));
        rest = after;
        (!piece.is_empty()).then_some(piece)
    })
}

fn seconds_now() -> u64 {
    spanwarden_runtime::clock::now().0 / 1_000_000_000
}

impl Api {
    /// By its end, which also covers gateways' and Azure's prefixes.
    pub fn at(path: &str) -> Option<Self> {
        let ends = [
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
            ("/messages", Self::Messages),
        ];
        ends.into_iter().find(|(end, _)| path.ends_with(end)).map(|(_, api)| api)
    }

    /// `number` tells this reply's ids from the others'.
    pub fn answer(self, question: &ModelRequest, reply: &Reply, number: usize) -> Response {
        if let Some(error) = &reply.error {
            let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_GATEWAY);
            return refusal(status, &error.message);
        }
        let whole = match self {
            Self::Chat => chat::whole(question, reply, number),
            Self::Responses => responses::whole(question, reply, number),
            Self::Messages => messages::whole(question, reply, number),
        };
        if question.body["stream"] != true {
            return Json(whole).into_response();
        }
        let named = |event: Value| format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]));
        let stream: String = match self {
            Self::Chat => {
                let chunks = chat::chunks(question, &whole).into_iter().map(|it| it.to_string());
                chunks.chain(["[DONE]".into()]).map(|data| format!("data: {data}\n\n")).collect()
            }
            Self::Responses => responses::events(&whole).into_iter().map(named).collect(),
            Self::Messages => messages::events(&whole).into_iter().map(named).collect(),
        };
        ([(CONTENT_TYPE, "text/event-stream")], stream).into_response()
    }
}

/// An error that both makers' clients read. The header keeps them from retrying by themselves: the
/// recorded call had already failed through all such retries.
pub fn refusal(status: StatusCode, message: &str) -> Response {
    let kind = match status.as_u16() {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let error = json!({"type": kind, "message": message, "param": null, "code": null});
    let body = Json(json!({"type": "error", "error": error}));
    (status, [("x-should-retry", "false")], body).into_response()
}
