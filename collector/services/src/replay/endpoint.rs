//! What the agent calls during a replay: its model, its tools' results, and the collector's API.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::player::Player;
use super::provider::{self, Api, ModelRequest};
use super::recording::text_of;

const MAX_BODY_BYTES: usize = 64 << 20;

type Shared = Arc<Mutex<Player>>;

pub fn router(player: Shared) -> Router {
    // Only an agent without an SDK asks the gate here, and it would go on to run the real tool.
    let denial = json!({
        "decision": "deny", "risk": null, "reasons": ["This is a replay."], "hold_id": null,
        "hint": "This is a replay, in which no tool may run.", "messages": [], "stop": false,
    });
    Router::new()
        .route("/tool", post(tool))
        .route("/api/v1/gate", post(async || Json(denial)))
        .route("/api/v1/experience", get(async || Json(json!({"text": ""}))))
        .fallback(model)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(player)
}

#[derive(Deserialize)]
struct ToolCall {
    tool: String,
    #[serde(default)]
    arguments: Value,
}

/// The body, whatever its `Content-Type` says.
fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let text = String::from_utf8_lossy(if body.is_empty() { b"{}" } else { body });
    spanwarden_core::json::from_str(&text)
        .map_err(|error| format!("the body is not as expected: {error}"))
}

async fn tool(
    State(player): State<Shared>,
    body: Bytes,
) -> Result<Json<Value>, (StatusCode, Json<Value>)> {
    let error = |status, why| (status, Json(json!({"error": why})));
    let call: ToolCall = read(&body).map_err(|why| error(StatusCode::BAD_REQUEST, why))?;
    let step = player.lock().tool(&call.tool, &call.arguments);
    let step = step.map_err(|why| error(StatusCode::CONFLICT, why))?;
    let result = (!step.result.is_null()).then(|| text_of(&step.result));
    let mut answer = json!({"result": result, "error": step.error, "timeout": step.timeout});
    // For other text, the SDK goes by the tool's return type.
    if !step.result.is_string() || step.result == "null" {
        answer["json"] = true.into();
    }
    Ok(Json(answer))
}

async fn model(State(player): State<Shared>, uri: Uri, body: Bytes) -> Response {
    let mut player = player.lock();
    let Some(api) = Api::at(uri.path()) else {
        let path = spanwarden_core::model::head(uri.path(), 100);
        let message = format!(
            "A replay does not serve {path}: only chat completions, responses and messages."
        );
        if player.notes.len() < 100 {
            player.notes.insert(message.clone());
        }
        return provider::refusal(StatusCode::NOT_FOUND, &message);
    };
    let question = match read(&body) {
        Ok(body) => ModelRequest::new(body),
        Err(why) => return provider::refusal(StatusCode::BAD_REQUEST, &why),
    };
    match player.model(&question) {
        Ok(reply) => api.answer(&question, &reply, player.transcript.len()),
        Err(why) => {
            provider::refusal(StatusCode::BAD_REQUEST, &format!("spanwarden replay: {why}"))
        }
    }
}
